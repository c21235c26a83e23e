//! Runs our nodes on the CPU backend's threads.

use std::sync::Once;

use bytemuck::Pod;
use llama_kernels::{
    Attention, Isa, Line, Mask, PoolThread, RopePair, Segment, SharedSlice, Side, Store,
    StoreShape, StoreWriter, TILE,
};
use llama_sys as sys;

use super::{custom, finite, isa};
use crate::backend::Backend;
use crate::ggml::Tensor;
use crate::ops::{Attend, Expand, Node, Shift, StoreTensor, Write};
use crate::{Result, catch};

pub(crate) struct Cpu;

impl Backend for Cpu {
    fn name(&self) -> &'static str {
        "CPU"
    }

    fn register(&self) -> Result<()> {
        static KERNELS: sys::lrs_cpu_kernels = sys::lrs_cpu_kernels {
            scratch_size: Some(scratch_size),
            compute: Some(compute),
        };
        static ONCE: Once = Once::new();
        // SAFETY: none of our nodes has run yet.
        ONCE.call_once(|| unsafe { sys::lrs_cpu_register(&KERNELS) });
        Ok(())
    }

    fn runs_shift(&self) -> bool {
        true
    }
}

/// Reads the data of a node's sources. Without a node all data is empty, which serves for planning.
#[derive(Clone, Copy, Default)]
struct Sources<'a>(Option<&'a Tensor>);

impl<'a> Sources<'a> {
    /// # Safety
    /// The node's sources are in host memory, and nothing writes those that are read during `'a`.
    unsafe fn of(node: &'a Tensor) -> Self {
        Self(Some(node))
    }

    fn data<T: Pod>(self, tensor: impl Into<Option<Tensor>>) -> &'a [T] {
        let Some((node, tensor)) = self.0.zip(tensor.into()) else {
            return &[];
        };
        assert!(node.sources().any(|source| source == tensor));
        // SAFETY: promised to `of`.
        unsafe { tensor.data() }
    }

    /// # Safety
    /// Only the pool uses `output` during `'a`.
    unsafe fn writer(
        self,
        output: Tensor,
        shape: StoreShape,
        conditioning: Option<Tensor>,
    ) -> StoreWriter<'a> {
        StoreWriter {
            shape,
            // SAFETY: the caller's promise.
            lines: unsafe { output.shared() },
            conditioning: self.data(conditioning),
        }
    }

    fn store(self, store: StoreTensor, conditioning: Option<Tensor>) -> Store<'a> {
        Store {
            shape: store.shape,
            lines: self.data(store.tensor),
            conditioning: self.data(conditioning),
        }
    }

    fn mask(self, mask: Tensor, first: usize, cells: usize) -> Mask<'a> {
        let [_, token_stride, _, stream_stride] =
            mask.raw().nb.map(|bytes| bytes / size_of::<u16>());
        Mask {
            halves: self.data(mask).get(first..).unwrap_or_default(),
            cells,
            token_stride,
            stream_stride,
        }
    }

    fn with_attention<R>(self, node: &Attend, work: impl FnOnce(Attention) -> R) -> R {
        let [cells, tokens, _, streams] = node.mask.size();
        let keys = self.store(node.prompt_keys.unwrap_or(node.cache), node.conditioning);
        let mask = self.mask(node.mask, 0, cells);
        let mut segments = [Segment {
            keys,
            values: self.store(node.cache, node.conditioning),
            first_stream: node.first_stream,
            mask,
        }; 3];
        let (mut count, mut first_cell) = (1, 0);
        for (exact, first_stream) in [(node.window, node.first_stream), (node.batch_kv, 0)] {
            if let (Some(exact), Some(mask)) = (exact, node.window_mask) {
                let (store, cells) = (self.store(exact, None), exact.shape.cells());
                segments[count] = Segment {
                    keys: store,
                    values: store,
                    first_stream,
                    mask: self.mask(mask, first_cell, cells),
                };
                (count, first_cell) = (count + 1, first_cell + cells);
            }
        }
        work(Attention {
            queries: node.queries.rows(self.data(node.queries)),
            streams,
            tokens,
            heads: node.queries.size()[1],
            segments: &segments[..count],
            scale: node.scale,
            softcap: node.softcap,
            max_bias: node.max_bias,
            sinks: node.sinks.map(|sinks| self.data(sinks)),
        })
    }
}

unsafe extern "C" fn scratch_size(node: *const sys::ggml_tensor, threads: usize) -> usize {
    // SAFETY: ggml passes a live node.
    let lines = || match unsafe { Tensor::new(node) }.and_then(Node::of) {
        Some(Node::Attend(node)) => {
            Sources::default().with_attention(&node, |attention| attention.scratch_lines(threads))
        }
        Some(Node::Expand(node)) => threads * expansion_lines(&node),
        _ => 0,
    };
    // With too little scratch the node fails when it runs.
    catch(|| Ok(lines())).map_or(0, custom::scratch_bytes)
}

unsafe extern "C" fn compute(node: *const sys::ggml_tensor, threads: *const sys::lrs_pool_thread) {
    // SAFETY: every thread of the pool is here with this live node, whose sources are finished.
    // Its output and the scratch are theirs. All that is outside `join` is the same for each.
    unsafe {
        let (output, threads) = (Tensor::new(node), &*threads);
        let run = || {
            let (output, isa) = (output.expect("ggml passes a node"), isa()?);
            let sources = Sources::of(&output);
            let node = Node::of(output);
            let inputs = match &node {
                Some(Node::Write(node)) => node.rows,
                Some(Node::Attend(node)) => [Some(node.queries), None],
                Some(_) => [None; 2],
                // One of ggml's products with quantized weights, which ggml goes on to compute.
                None => [output.source(1), None],
            };
            for input in inputs.into_iter().flatten() {
                finite::require_finite(threads, input.rows(sources.data(input)), input.size());
            }
            let Some(node) = node else { return Ok(()) };
            match node {
                Node::Write(node) => {
                    custom::join(threads, node.store.is_none().into(), |thread, _| {
                        write(isa, thread, sources, &node, output)
                    })
                }
                Node::Expand(node) => custom::join(threads, 0, |thread, scratch| {
                    expand(isa, thread, scratch, sources, &node, output)
                }),
                Node::Shift(node) => custom::join(threads, 0, |thread, _| {
                    let writer = sources.writer(output, node.store.shape, node.conditioning);
                    let pairs = rope_pairs(sources, &node);
                    writer.apply_rope(isa, thread, sources.data(node.cells), &pairs)
                }),
                Node::Attend(node) => sources.with_attention(&node, |attention| {
                    let barriers = attention.barriers(threads.count);
                    custom::join(threads, barriers, |thread, scratch| {
                        attention.run(isa, thread, scratch, output.shared())
                    })
                }),
            }
            Ok(())
        };
        if catch(run).is_err() {
            sys::lrs_pool_fail(threads.pool);
        }
    }
}

/// RoPE has made each pair of ones `cos - sin` and `cos + sin`.
fn rope_pairs(sources: Sources, node: &Shift) -> Vec<RopePair> {
    let rotated = sources.data::<f32>(node.angles);
    let first = node.angles.raw().view_offs / size_of::<f32>();
    let pairs = rotated.len() / 2;
    let mode = node.angles.rope_params().map(|params| params.mode as u32);
    let pair = |pair| {
        let channels = match mode {
            Some(sys::GGML_ROPE_TYPE_NORMAL) => [2 * pair, 2 * pair + 1],
            _ => [pair, pairs + pair],
        };
        let [real, imaginary] = channels.map(|channel| rotated[channel]);
        RopePair {
            channels: channels.map(|channel| first + channel),
            cos: (imaginary + real) / 2.0,
            sin: (imaginary - real) / 2.0,
        }
    };
    (0..pairs).map(pair).collect()
}

/// # Safety
/// The whole pool makes this call, and has the output and any scratch to itself. So too for [`expand`].
unsafe fn write(isa: Isa, thread: PoolThread, sources: Sources, node: &Write, output: Tensor) {
    // SAFETY: the caller's promise.
    unsafe {
        let writer = sources.writer(output, node.shape, node.conditioning);
        if node.store.is_none() {
            writer.clear_last_tiles(thread, output.size()[3]);
        }
        for (side, rows) in Side::BOTH.into_iter().zip(node.rows) {
            if let Some(rows) = rows {
                let rows = rows.rows(sources.data(rows));
                writer.write(isa, thread, side, rows, sources.data(node.cells));
            }
        }
    }
}

/// The scratch of one thread: a tile of every head, as floats.
fn expansion_lines(node: &Expand) -> usize {
    let shape = node.store.shape;
    TILE * shape.heads * shape.layout(node.side).head_size * size_of::<f32>() / size_of::<Line>()
}

unsafe fn expand(
    isa: Isa,
    thread: PoolThread,
    scratch: SharedSlice<Line>,
    sources: Sources,
    node: &Expand,
    output: Tensor,
) {
    let [size, heads, cells, streams] = output.size();
    let store = sources.store(node.store, node.conditioning);
    let (listed, width) = (sources.data::<i64>(node.cells), size * heads);
    let cell = |row: usize| match listed.get(row) {
        Some(&cell) => cell as usize,
        None => (node.first_stream + row / cells) * store.shape.cells() + row % cells,
    };
    let share = thread.share(cells * streams);
    // SAFETY: threads have different rows.
    unsafe {
        if output.raw().type_ == sys::GGML_TYPE_F32 {
            let (first, len) = (share.start * width, share.len() * width);
            let floats = output.shared().piece(first, len);
            return store.read(isa, node.side, share.map(cell), floats);
        }
        let lines = expansion_lines(node);
        let floats = bytemuck::cast_slice_mut(scratch.piece(thread.index * lines, lines));
        for first in share.clone().step_by(TILE) {
            let rows = first..share.end.min(first + TILE);
            let halves = output.shared().piece(first * width, rows.len() * width);
            store.read(isa, node.side, rows.map(cell), floats);
            sys::ggml_cpu_fp32_to_fp16(floats.as_ptr(), halves.as_mut_ptr(), halves.len() as i64);
        }
    }
}
