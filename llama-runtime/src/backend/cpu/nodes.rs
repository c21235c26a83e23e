//! Runs our nodes on the CPU backend's threads.

use bytemuck::Pod;
use llama_kernels::{Attention, Isa, Mask, PoolThread, Segment, Side, Store, StoreWriter, TILE};
use llama_sys as sys;

use super::{custom, isa};
use crate::ggml::Tensor;
use crate::ops::{Attend, Expand, Node, StoreTensor, Write};

pub(crate) static KERNELS: sys::lrs_cpu_kernels = sys::lrs_cpu_kernels {
    scratch_size: Some(scratch_size),
    compute: Some(compute),
};

/// Reads the data of a node's sources, or stands in for it while the graph is only planned.
#[derive(Clone, Copy)]
struct Sources {
    allocated: bool,
}

impl Sources {
    fn data<'a, T: Pod>(self, tensor: impl Into<Option<Tensor>>) -> &'a [T] {
        // SAFETY: only `compute` sets `allocated`, when sources are on the host and do not change.
        tensor
            .into()
            .filter(|_| self.allocated)
            .map_or(&[], |tensor| unsafe { tensor.data() })
    }

    fn store<'a>(self, store: StoreTensor, bases: Option<Tensor>) -> Store<'a> {
        Store {
            shape: store.shape,
            lines: self.data(store.tensor),
            bases: self.data(bases),
        }
    }

    fn mask<'a>(self, mask: Tensor, first: usize, cells: usize) -> Mask<'a> {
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
        let keys = self.store(node.prompt_keys.unwrap_or(node.cache), node.bases);
        let mask = self.mask(node.mask, 0, cells);
        let mut segments = [Segment {
            keys,
            values: self.store(node.cache, node.bases),
            first_stream: node.first_stream,
            mask,
        }; 3];
        let (mut count, mut first_cell) = (1, 0);
        for (copies, first_stream) in [(node.window, node.first_stream), (node.fresh, 0)] {
            if let (Some(copies), Some(mask)) = (copies, node.copies_mask) {
                let (store, cells) = (self.store(copies, None), copies.shape.cells());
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
    let Some(Node::Attend(node)) = unsafe { Tensor::new(node) }.and_then(Node::of) else {
        return 0;
    };
    let lines = Sources { allocated: false }
        .with_attention(&node, |attention| attention.scratch_lines(threads));
    custom::scratch_bytes(lines)
}

unsafe extern "C" fn compute(node: *const sys::ggml_tensor, threads: *const sys::lrs_pool_thread) {
    // SAFETY: ggml passes a live node and pool.
    let (output, threads) = unsafe { (Tensor::new(node), &*threads) };
    let (Some(output), Ok(isa)) = (output, isa()) else {
        unreachable!("a cache is only made with an instruction set")
    };
    let sources = Sources { allocated: true };
    // SAFETY: every thread of the pool is here with this node, whose output and scratch are theirs.
    unsafe {
        custom::join(threads, |thread, scratch| {
            match Node::of(output).expect("the node has our mark") {
                Node::Write(node) => write(isa, thread, sources, &node, output),
                Node::Expand(node) => expand(isa, thread, sources, &node, output),
                Node::Attend(node) => sources.with_attention(&node, |attention| {
                    attention.run(isa, thread, scratch, output.shared())
                }),
            }
        });
    }
}

/// # Safety
/// The whole pool makes this call, and has the output to itself. So too for [`expand`].
unsafe fn write(isa: Isa, thread: PoolThread, sources: Sources, node: &Write, output: Tensor) {
    // SAFETY: the caller's promise.
    unsafe {
        let writer = StoreWriter {
            shape: node.shape,
            lines: output.shared(),
            bases: sources.data(node.bases),
        };
        if node.store.is_none() {
            writer.clear_last_tiles(thread, output.size()[3]);
        }
        for (side, rows) in Side::BOTH.into_iter().zip(node.rows) {
            if let Some(rows) = rows {
                writer.write(
                    isa,
                    thread,
                    side,
                    rows.rows(sources.data(rows)),
                    sources.data(node.cells),
                );
            }
        }
    }
}

unsafe fn expand(isa: Isa, thread: PoolThread, sources: Sources, node: &Expand, output: Tensor) {
    let [size, heads, cells, streams] = output.size();
    let (store, listed, width) = (
        sources.store(node.store, node.bases),
        sources.data::<i64>(node.cells),
        size * heads,
    );
    let cell = |row: usize| match listed.get(row) {
        Some(&cell) => cell as usize,
        None => (node.first_stream + row / cells) * store.shape.cells() + row % cells,
    };
    let share = thread.share(cells * streams);
    // SAFETY: threads have different rows.
    unsafe {
        if output.raw().type_ == sys::GGML_TYPE_F32 {
            return store.read(
                isa,
                node.side,
                share.clone().map(cell),
                output
                    .shared()
                    .piece(share.start * width, share.len() * width),
            );
        }
        let mut floats = vec![0.0; TILE * width];
        for first in share.clone().step_by(TILE) {
            let rows = first..share.end.min(first + TILE);
            let halves = output.shared().piece(first * width, rows.len() * width);
            store.read(isa, node.side, rows.map(cell), &mut floats);
            sys::ggml_cpu_fp32_to_fp16(floats.as_ptr(), halves.as_mut_ptr(), halves.len() as i64);
        }
    }
}
