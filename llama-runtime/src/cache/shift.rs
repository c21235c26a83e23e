//! Context shift: the keys of moved cells are decoded, rotated by RoPE and encoded again.

use llama_kernels::{Side, try_collect, try_vec};
use llama_sys as sys;

use super::layers::{Cache, Layer};
use super::rope::Rope;
use super::route::require;
use crate::ggml::{Device, Graph, Scheduler, Tensor, checked};
use crate::ops::{Expand, Shift, StoreTensor, Write};
use crate::{Result, backend};

/// Cells in one graph, if any layer must expand them. This bounds the scratch memory.
const CHUNK: usize = 512;

/// One store of a layer that has RoPE.
struct Target {
    layer: i32,
    device: Device,
    rope: Rope,
    store: StoreTensor,
    conditioning: Option<Tensor>,
}

/// A graph that rotates some cells of each target, all by one distance.
struct ShiftGraph {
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
        let first = self.layers.values().next();
        let cells = first.map_or(0, |layer| layer.cache.shape.cells());
        let slots = self.windows.first().map_or(0, |window| window.cells.len());
        let in_cache = self.moves(cells, |_, cell| Some(cell as u32))?;
        let in_window = self.moves(slots, |stream, slot| self.windows[stream].cells[slot])?;
        // SAFETY: the caller's promise.
        unsafe {
            self.rotate(context, &in_cache, |layer| {
                Some((layer.cache, layer.conditioning))
            })?;
            self.rotate(context, &in_cache, |layer| Some((layer.prompt_keys?, None)))?;
            self.rotate(context, &in_window, |layer| Some((layer.window?, None)))
        }
    }

    /// How far each cell of a store has moved, in order of that distance. `held` gives the cache's
    /// cell behind each of a stream's `cells`.
    fn moves(
        &self,
        cells: usize,
        held: impl Fn(usize, usize) -> Option<u32>,
    ) -> Result<Vec<(i32, i64)>> {
        let moved = |index: usize| {
            let (stream, cell) = (index / cells, held(index / cells, index % cells)?);
            // SAFETY: llama.cpp's cache is alive, and has these cells.
            let distance = unsafe { sys::lrs_cell_shift(self.cells, stream, cell) };
            (distance != 0).then_some((distance, index as i64))
        };
        let mut moves = try_collect((0..self.streams * cells).filter_map(moved))?;
        moves.sort_unstable();
        Ok(moves)
    }

    /// # Safety
    /// As for [`Self::shift`].
    unsafe fn rotate(
        &self,
        context: *mut sys::llama_context,
        moves: &[(i32, i64)],
        select: impl Fn(&Layer) -> Option<(StoreTensor, Option<Tensor>)>,
    ) -> Result<()> {
        let target = |(&number, layer): (_, &Layer)| {
            let (store, conditioning) = select(layer)?;
            Some(Target {
                layer: number,
                device: layer.device,
                rope: layer.rope?,
                store,
                conditioning,
            })
        };
        let targets: Vec<_> = self.layers.iter().filter_map(target).collect();
        if targets.is_empty() {
            return Ok(());
        }
        let in_place = |target: &Target| backend::of(target.device).runs_shift();
        let expands = !targets.iter().all(in_place);
        let chunk = if expands { CHUNK } else { usize::MAX };
        let runs = moves.chunk_by(|a, b| a.0 == b.0);
        for moves in runs.flat_map(|run| run.chunks(chunk)) {
            let cells = try_collect(moves.iter().map(|&(_, cell)| cell))?;
            let distances = try_vec(moves[0].0, moves.len())?;
            // SAFETY: the context's graph has room for several nodes for each of the model's tensors.
            unsafe {
                let shift = ShiftGraph::begin(context, moves.len())?;
                for target in &targets {
                    match in_place(target) {
                        true => shift.add_in_place(target),
                        false => shift.add_expanded(target, self.streams)?,
                    }
                }
                checked(sys::lrs_graph_allocate(context, &shift.graph.0))?;
                shift.cells.write(0, &cells)?;
                shift.distances.write(0, &distances)?;
                checked(sys::lrs_graph_compute(context, &shift.graph.0))?;
            }
        }
        Ok(())
    }
}

impl ShiftGraph {
    /// # Safety
    /// `context` builds no other graph while the result lives.
    unsafe fn begin(context: *mut sys::llama_context, count: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let mut raw = std::mem::zeroed();
            checked(sys::lrs_graph_begin(context, &mut raw))?;
            let graph = Graph::new(raw);
            // ggml reuses the last graph's places for leaves by index, without checking them.
            // So the two that it allocates come first in every one of these graphs.
            let [cells, distances] = [sys::GGML_TYPE_I64, sys::GGML_TYPE_I32]
                .map(|element| graph.schedule(graph.input(element, [count])));
            let scheduler = Scheduler::new(sys::lrs_scheduler(context));
            Ok(Self {
                graph,
                scheduler,
                cells,
                distances,
            })
        }
    }

    /// Rotates `rows` in place, on the target's device.
    fn rope(&self, target: &Target, rows: Tensor, distances: Tensor) -> Tensor {
        let rotated = target.rope.apply(self.graph, rows, distances);
        let rotated = rotated.expect("a cache is shifted only if its RoPE fits its heads");
        for node in [rows, rotated] {
            self.scheduler.pin(node, target.device);
        }
        rotated
    }

    /// [`Expand`], llama.cpp's RoPE, and [`Write`].
    fn add_expanded(&self, target: &Target, streams: usize) -> Result<()> {
        let (store, conditioning) = (target.store, target.conditioning);
        let expand = Expand {
            store,
            side: Side::Keys,
            cells: Some(self.cells),
            conditioning,
            first_stream: 0,
        };
        let keys = expand.build(self.graph, sys::GGML_TYPE_F32, self.cells.size()[0], 1);
        let rotated = self.rope(target, keys, self.distances);
        require(target.device, target.layer, rotated, "rotate the keys")?;
        let write = Write {
            shape: store.shape,
            store: Some(store.tensor),
            rows: [Some(keys), None],
            cells: self.cells,
            conditioning,
            after: Some(rotated),
        };
        self.graph.schedule(write.build(self.graph, streams));
        Ok(())
    }

    /// llama.cpp rotates one head of ones, from which [`Shift`] reads the angles.
    fn add_in_place(&self, target: &Target) {
        let (graph, size) = (self.graph, target.store.shape.keys.head_size as i64);
        // SAFETY: the tensors are alive, and there is a first distance.
        let (one, ones, distance) = unsafe {
            let one = graph.make(|context| sys::ggml_arange(context, 1.0, 2.0, 1.0));
            let ones =
                graph.make(|context| sys::ggml_repeat_4d(context, one.as_ptr(), size, 1, 1, 1));
            let distance =
                graph.make(|context| sys::ggml_view_1d(context, self.distances.as_ptr(), 1, 0));
            (one, ones, distance)
        };
        let shift = Shift {
            store: target.store,
            cells: self.cells,
            angles: self.rope(target, ones, distance),
            conditioning: target.conditioning,
        };
        for node in [one, graph.schedule(shift.build(graph))] {
            self.scheduler.pin(node, target.device);
        }
    }
}
