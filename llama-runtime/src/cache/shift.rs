//! Context shift: the keys of moved cells are decoded, turned by RoPE and encoded again.
//!
//! On the CPU one node does all three to sixteen keys at a time. Other devices run `Expand`,
//! llama.cpp's RoPE and `Write`.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};

use llama_kernels::{PoolThread, Side, StoreShape, StoreWriter, Turn};
use llama_sys as sys;

use super::layers::{Cache, Layer};
use crate::Result;
use crate::backend::cpu::isa;
use crate::ggml::{Device, Graph, Scheduler, Tensor, checked};
use crate::ops::{Expand, StoreTensor, Write};

/// Cells in one graph, unless all layers are on the CPU. This bounds the scratch memory.
const CHUNK: usize = 512;

/// The cells of a store, counted through its streams, by how far their tokens moved.
type Moves = BTreeMap<i32, Vec<i64>>;

/// One store of a layer.
struct Target {
    layer: i32,
    device: Device,
    store: StoreTensor,
    bases: Option<Tensor>,
}

/// A graph that turns some cells of each target, all by one distance.
struct Turning {
    cache: *const sys::lrs_cells,
    raw: sys::lrs_graph,
    graph: Graph,
    scheduler: Scheduler,
    cells: Tensor,
    /// For each cell.
    distances: Tensor,
}

impl Cache {
    /// # Safety
    /// `context` owns this cache and is updating its memory.
    pub unsafe fn shift(&self, context: *mut sys::llama_context) -> Result<()> {
        let cells = self
            .layers
            .values()
            .next()
            .map_or(0, |layer| layer.cache.shape.cells());
        let in_cache = self.moves(
            (0..self.streams)
                .flat_map(|stream| (0..cells as u32).map(move |cell| (stream, Some(cell)))),
        );
        let in_window = self.moves(
            self.windows
                .iter()
                .enumerate()
                .flat_map(|(stream, window)| window.cells.iter().map(move |&cell| (stream, cell))),
        );
        // SAFETY: the caller's promise.
        unsafe {
            self.turn(context, &in_cache, |layer| Some((layer.cache, layer.bases)))?;
            self.turn(context, &in_cache, |layer| Some((layer.prompt_keys?, None)))?;
            self.turn(context, &in_window, |layer| Some((layer.window?, None)))
        }
    }

    /// `held` gives the stream and cache cell behind each cell of a store.
    fn moves(&self, held: impl Iterator<Item = (usize, Option<u32>)>) -> Moves {
        let distances = held.map(|(stream, cell)| {
            // SAFETY: llama.cpp's cache is alive, and has these cells.
            cell.map_or(0, |cell| unsafe {
                sys::lrs_cell_shift(self.cells, stream, cell)
            })
        });
        let mut moves = Moves::new();
        for (cell, distance) in (0..).zip(distances).filter(|&(_, distance)| distance != 0) {
            moves.entry(distance).or_default().push(cell);
        }
        moves
    }

    /// # Safety
    /// As for [`Self::shift`].
    unsafe fn turn(
        &self,
        context: *mut sys::llama_context,
        moves: &Moves,
        select: impl Fn(&Layer) -> Option<(StoreTensor, Option<Tensor>)>,
    ) -> Result<()> {
        let targets = self.layers.iter().filter_map(|(&number, layer)| {
            select(layer).map(|(store, bases)| Target {
                layer: number,
                // SAFETY: the device is registered.
                device: unsafe { Device::new(layer.device) },
                store,
                bases,
            })
        });
        let targets: Vec<_> = targets.collect();
        let on_cpu = targets.iter().all(|target| target.device.is_cpu());
        for (&distance, cells) in moves.iter().filter(|_| !targets.is_empty()) {
            for cells in cells.chunks(if on_cpu { cells.len() } else { CHUNK }) {
                // SAFETY: the context's graph has room for several nodes for each of the model's
                // tensors, and the targets outlive its run.
                unsafe {
                    let turning = Turning::begin(context, self.cells, cells.len())?;
                    for target in &targets {
                        if target.device.is_cpu() {
                            turning.add_on_cpu(target);
                        } else {
                            turning.add_on_device(target, self.streams)?;
                        }
                    }
                    if sys::ggml_graph_n_nodes(turning.raw.nodes) == 0 {
                        return Ok(());
                    }
                    checked(sys::lrs_graph_allocate(context, &turning.raw))?;
                    turning.cells.write(0, cells)?;
                    turning.distances.write(0, &vec![distance; cells.len()])?;
                    checked(sys::lrs_graph_compute(context, &turning.raw))?;
                }
            }
        }
        Ok(())
    }
}

impl Turning {
    /// # Safety
    /// `context` owns `cache`, and builds no other graph while the result lives.
    unsafe fn begin(
        context: *mut sys::llama_context,
        cache: *const sys::lrs_cells,
        count: usize,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let mut raw = std::mem::zeroed();
            checked(sys::lrs_graph_begin(context, &mut raw))?;
            let graph = Graph::new(raw);
            // ggml reuses the last graph's places for leaves by index, without checking them.
            // So the two that it allocates come first in every one of these graphs.
            let [cells, distances] = [sys::GGML_TYPE_I64, sys::GGML_TYPE_I32]
                .map(|element| graph.schedule(graph.input(element, [count, 1, 1, 1])));
            let scheduler = Scheduler::new(sys::lrs_scheduler(context));
            Ok(Self {
                cache,
                raw,
                graph,
                scheduler,
                cells,
                distances,
            })
        }
    }

    /// Turns `rows` in place on the target's device, unless its layer has no RoPE.
    fn rope(&self, target: &Target, rows: Tensor, distances: Tensor) -> Option<Tensor> {
        // SAFETY: the cache has this layer, and the tensors belong to the graph.
        let turned = unsafe {
            Tensor::new(sys::lrs_rope(
                self.cache,
                &self.raw,
                target.layer,
                rows.as_ptr(),
                distances.as_ptr(),
            ))
        }?;
        for node in [rows, turned] {
            self.scheduler.pin(node, target.device);
        }
        Some(turned)
    }

    fn add_on_device(&self, target: &Target, streams: usize) -> Result<()> {
        let &Target {
            layer,
            device,
            store,
            bases,
        } = target;
        let expand = Expand {
            store,
            side: Side::Keys,
            cells: Some(self.cells),
            bases,
            first_stream: 0,
        };
        let keys = expand.build(self.graph, sys::GGML_TYPE_F32, self.cells.size()[0], 1);
        if let after @ Some(turned) = self.rope(target, keys, self.distances) {
            if !device.supports(turned) {
                return Err(format!("{device} cannot turn the keys of layer {layer}"));
            }
            let write = Write {
                shape: store.shape,
                store: Some(store.tensor),
                rows: [Some(keys), None],
                cells: self.cells,
                bases,
                after,
            };
            self.graph.schedule(write.build(self.graph, streams));
        }
        Ok(())
    }

    /// llama.cpp turns one head of ones, from which [`turn_on_cpu`] reads the angles.
    ///
    /// # Safety
    /// The target outlives the graph's run.
    unsafe fn add_on_cpu(&self, target: &Target) {
        let (graph, shape) = (self.graph, &target.store.shape);
        // SAFETY: the tensors are alive, and the shape is by the caller's promise.
        unsafe {
            let one = graph.make(|context| sys::ggml_arange(context, 1.0, 2.0, 1.0));
            let size = shape.keys.head_size as i64;
            let ones =
                graph.make(|context| sys::ggml_repeat_4d(context, one.as_ptr(), size, 1, 1, 1));
            let distance =
                graph.make(|context| sys::ggml_view_1d(context, self.distances.as_ptr(), 1, 0));
            let Some(turned) = self.rope(target, ones, distance) else {
                return;
            };
            let sources = [turned, self.cells].into_iter().chain(target.bases);
            let mut sources: Vec<_> = sources.map(Tensor::as_ptr).collect();
            let node = graph.make(|context| {
                let (store, count) = (target.store.tensor.as_ptr(), sources.len() as c_int);
                let shape = std::ptr::from_ref(shape).cast_mut().cast();
                sys::ggml_custom_inplace(
                    context,
                    store,
                    sources.as_mut_ptr(),
                    count,
                    Some(turn_on_cpu),
                    sys::GGML_N_TASKS_MAX,
                    shape,
                )
            });
            for node in [one, graph.schedule(node)] {
                self.scheduler.pin(node, target.device);
            }
        }
    }
}

unsafe extern "C" fn turn_on_cpu(
    node: *mut sys::ggml_tensor,
    index: c_int,
    count: c_int,
    shape: *mut c_void,
) {
    // SAFETY: every thread of the backend is here with a node of `add_on_cpu`, whose sources are
    // on the host and finished.
    unsafe {
        let node = Tensor::new(node).expect("ggml passes a node");
        let (Some(rope), Some(cells), Ok(isa)) = (node.source(1), node.source(2), isa()) else {
            unreachable!("the node has its sources, and a cache has an instruction set")
        };
        let (turned, mode) = (rope.data::<f32>(), rope.raw().op_params[2] as u32);
        let pairs = turned.len() / 2;
        let turns = (0..pairs).map(|pair| {
            let channels = match mode {
                sys::GGML_ROPE_TYPE_NORMAL => [2 * pair, 2 * pair + 1],
                _ => [pair, pairs + pair],
            };
            // They are cos - sin and cos + sin.
            let [real, imaginary] = channels.map(|channel| turned[channel]);
            Turn {
                channels,
                cos: (imaginary + real) / 2.0,
                sin: (imaginary - real) / 2.0,
            }
        });
        let writer = StoreWriter {
            shape: *shape.cast::<StoreShape>(),
            lines: node.shared(),
            bases: node.source(3).map_or(&[], |bases| bases.data()),
        };
        let thread = PoolThread {
            index: index as usize,
            count: count as usize,
            barrier: &|| (),
        };
        writer.turn(isa, thread, cells.data(), &turns.collect::<Vec<_>>());
    }
}
