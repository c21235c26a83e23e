//! Flash attention over tiles.
//!
//! A *row* is one query head of one token. A job takes up to 128 rows that share a KV head and
//! walks that head's tiles in memory order. Each tile is expanded to bytes once for all the rows.

mod expand;
mod mask;
mod product;
mod query;
mod schedule;
mod softmax;
pub(crate) mod window;
mod worker;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bytemuck::{cast_slice, cast_slice_mut};

pub use mask::{HIDDEN, Mask};

use crate::codec::store::{Rows, Store};
use crate::format::layout::SLAB;
use crate::format::table::Side;
use crate::pool::{PoolThread, SharedSlice};
use crate::simd::{Floats, Isa, Line, dispatch};
use schedule::Schedule;
use softmax::Partial;
use worker::Worker;

/// Cells that queries attend to.
#[derive(Clone, Copy, Debug)]
pub struct Segment<'a> {
    /// Where the keys are.
    pub keys: Store<'a>,
    /// Where the values are; usually the same store.
    pub values: Store<'a>,
    /// The stream of these stores that the first stream of queries reads.
    pub first_stream: usize,
    /// Which cells each token sees.
    pub mask: Mask<'a>,
}

/// One attention operation: `softmax(cap(scale * q·k) + slope * mask) · v`.
#[derive(Clone, Copy, Debug)]
pub struct Attention<'a> {
    /// The tokens of each stream in turn.
    pub queries: Rows<'a>,
    /// Streams of queries.
    pub streams: usize,
    /// Tokens in each stream.
    pub tokens: usize,
    /// Query heads, a multiple of the KV heads.
    pub heads: usize,
    /// The cache, then any f16 stores of the residual window. Only the first segment may be coded.
    pub segments: &'a [Segment<'a>],
    /// Multiplies every score.
    pub scale: f32,
    /// Scores are squashed into ± this, unless it is zero.
    pub softcap: f32,
    /// ALiBi's largest bias, or zero.
    pub max_bias: f32,
    /// For each head, the score of a cell that has no value.
    pub sinks: Option<&'a [f32]>,
}

impl Attention<'_> {
    fn kv_heads(&self) -> usize {
        self.segments[0].keys.shape.heads
    }

    /// Query heads that share a KV head.
    fn group(&self) -> usize {
        self.heads / self.kv_heads()
    }

    pub(crate) fn value_size(&self) -> usize {
        self.segments[0].values.shape.layout(Side::Values).head_size
    }

    /// Vectors in a row's [`Partial`].
    fn partial_len(&self) -> usize {
        self.value_size() / SLAB + 1
    }

    /// Lines of scratch that [`Self::run`] needs with at most `threads`. Only shapes are read, and
    /// the number of cells plays no part.
    pub fn scratch_lines(&self, threads: usize) -> usize {
        1 + threads * Worker::lines(self)
            + Schedule::most_partials(self, threads) * self.partial_len()
    }

    /// How many times [`Self::run`] waits at the barrier.
    pub fn barriers(&self, threads: usize) -> usize {
        1 + usize::from(Schedule::new(self, threads).splits > 1)
    }

    /// Writes the output as `[stream][token][head][value]`. A row that sees no cell gets zeros.
    ///
    /// # Safety
    /// Every thread of the pool makes this call with the same arguments, and nothing else uses
    /// `scratch` or `output` until all have returned.
    pub unsafe fn run(
        &self,
        isa: Isa,
        thread: PoolThread,
        scratch: SharedSlice<Line>,
        output: SharedSlice<f32>,
    ) {
        let schedule = Schedule::new(self, thread.count);
        let (own_lines, len) = (Worker::lines(self), self.partial_len());
        let partials_line = 1 + thread.count * own_lines;
        // SAFETY: the first line is only ever used through this atomic.
        let next_job =
            unsafe { AtomicU32::from_ptr(scratch.read_only(0, 1).cast::<u32>().cast_mut()) };
        // SAFETY: each thread has its own lines.
        let mut worker = Worker::new(self, unsafe {
            scratch.piece(1 + thread.index * own_lines, own_lines)
        });

        let finish =
            |job: &schedule::Job, row: usize, partials: &mut dyn Iterator<Item = &[Floats]>| {
                let (token, head) = job.token_and_head(self, row);
                let first =
                    ((job.stream * self.tokens + token) * self.heads + head) * self.value_size();
                // SAFETY: each row is finished once, by one thread.
                let out = unsafe { output.piece(first, self.value_size()) }
                    .as_chunks_mut()
                    .0;
                let sink = self.sinks.map(|sinks| sinks[head]);
                dispatch!(isa, s => softmax::merge(s, partials.map(Partial), sink, out));
            };

        if thread.index == 0 {
            next_job.store(thread.count as u32, Relaxed);
        }
        (thread.barrier)();
        let mut index = thread.index;
        while index < schedule.jobs() {
            let job = schedule.job(index);
            let partials = dispatch!(isa, s => worker.run(s, &job));
            if schedule.splits == 1 {
                for (row, partial) in partials.chunks_exact(len).enumerate() {
                    finish(&job, row, &mut std::iter::once(partial));
                }
            } else {
                // SAFETY: each job has its own lines.
                let kept = unsafe {
                    scratch.piece(partials_line + index * schedule.rows * len, partials.len())
                };
                cast_slice_mut(kept).copy_from_slice(partials);
            }
            index = next_job.fetch_add(1, Relaxed) as usize;
        }
        if schedule.splits == 1 {
            return;
        }

        (thread.barrier)();
        for merged in thread.share(schedule.jobs() / schedule.splits * schedule.rows) {
            let (first_job, row) = (
                merged / schedule.rows * schedule.splits,
                merged % schedule.rows,
            );
            let job = schedule.job(first_job);
            let mut partials = (first_job..first_job + schedule.splits).map(|index| {
                // SAFETY: all writes ended at the barrier.
                cast_slice(unsafe {
                    &*scratch.read_only(partials_line + (index * schedule.rows + row) * len, len)
                })
            });
            if row < job.rows.len() {
                finish(&job, row, &mut partials);
            }
        }
    }
}
