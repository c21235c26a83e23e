//! Multiplies activations by a model's quantized weights, in bytes.
//!
//! A token's result does not depend on the other tokens of its batch, or on the number of threads.

mod input;
mod job;
mod matrix;
mod order;
mod queue;
pub(crate) mod rowwise;

use std::ops::Range;

use bytemuck::cast_slice;

use self::input::InputBlock;
use self::job::{BAND, FEW_TOKENS, Job, Sums};
use self::matrix::{BLOCK, Bytes, Interleaved, Nibbles};
pub use self::matrix::{Encoding, Weights};
use self::order::{Chunk, Order};
use self::queue::Queue;
use crate::pool::{PoolThread, SharedSlice};
use crate::scratch::lines_for;
use crate::simd::{Isa, Line, Simd, dispatch};

/// A matrix, and where its results go.
#[derive(Clone, Copy, Debug)]
pub struct Product<'a> {
    /// The matrix, or one for each expert.
    pub weights: Weights<'a>,
    /// `[token][row]`.
    pub output: SharedSlice<'a, f32>,
}

impl Product<'_> {
    fn bands(&self) -> usize {
        self.weights.rows.div_ceil(BAND)
    }
}

/// The products of several matrices with the same tokens, which are rounded once.
#[derive(Clone, Copy)]
pub struct Multiplication<'a> {
    /// Activations in a token, and weights in a row: a positive multiple of 32.
    pub columns: usize,
    /// At least one.
    pub tokens: usize,
    /// What to compute.
    pub products: &'a [Product<'a>],
    /// In a mixture of experts, gives each token's expert. A token that has none gets zeros.
    pub experts: Option<&'a (dyn Fn(usize) -> Option<usize> + Sync)>,
}

/// One thread's view of a multiplication under way.
struct Work<'a> {
    isa: Isa,
    blocks: usize,
    order: Order,
    /// The thread's own.
    sums: &'a mut Sums,
    /// By place in the order.
    units: SharedSlice<'a, f32>,
    /// `[chunk][block][token]`.
    inputs: SharedSlice<'a, InputBlock>,
}

impl Multiplication<'_> {
    /// Lines of scratch that [`Self::run`] needs with at most `threads`.
    pub fn scratch_lines(columns: usize, tokens: usize, threads: usize) -> usize {
        threads
            + lines_for::<Sums>(threads)
            + lines_for::<f32>(tokens)
            + lines_for::<InputBlock>(tokens * columns / BLOCK)
    }

    /// Writes every product. A token with an activation that is not finite gets NaN.
    ///
    /// `input` gives a token's activations. One thread calls it for each token, and all calls end
    /// before any output is written.
    ///
    /// # Safety
    /// Every thread of the pool makes this call with the same arguments, and nothing else uses
    /// `scratch` or the outputs until all have returned.
    pub unsafe fn run<'i>(
        &self,
        isa: Isa,
        thread: PoolThread,
        scratch: SharedSlice<Line>,
        input: &dyn Fn(usize) -> &'i [f32],
    ) {
        let (counters, rest) = scratch.split(thread.count);
        let (sums, rest) = rest.split(thread.count);
        let (units, rest) = rest.split(self.tokens);
        let (inputs, _) = rest.split(self.tokens * self.columns / BLOCK);
        let mut work = Work {
            isa,
            blocks: self.columns / BLOCK,
            order: match self.experts {
                Some(expert_of) => Order::routed(self.tokens, expert_of),
                None => Order::Dense(self.tokens),
            },
            // SAFETY: each thread has its own.
            sums: &mut unsafe { sums.piece(thread.index, 1) }[0],
            units,
            inputs,
        };
        let (chunks, bands) = (
            work.order.chunks(),
            self.products.iter().map(Product::bands).sum::<usize>(),
        );
        let queue = Queue {
            thread,
            counters,
            jobs: chunks * bands,
            // Long runs read memory faster, and short ones leave more for a faster core to take.
            eighths: if self.tokens <= FEW_TOKENS { 7 } else { 2 },
        };

        queue.reset();
        for place in thread.share(self.tokens) {
            let input = &input(work.order.token_at(place))[..self.columns];
            // SAFETY: threads have different places.
            dispatch!(isa, s => unsafe { work.round(s, place, input) });
        }
        (thread.barrier)();
        queue.drain(|jobs| {
            // Jobs count bands within products within chunks.
            let mut first = jobs.start / bands * bands;
            for chunk in jobs.start / bands..jobs.end.div_ceil(bands) {
                for product in self.products {
                    let own = jobs.start.saturating_sub(first)..jobs.end.saturating_sub(first);
                    let rows = own.start * BAND..product.weights.rows.min(own.end * BAND);
                    if !rows.is_empty() {
                        // SAFETY: the inputs were finished at the barrier, and each job comes once.
                        unsafe { work.multiply(product, rows, work.order.chunk(chunk)) };
                    }
                    first += product.bands();
                }
            }
        });
    }
}

impl Work<'_> {
    /// # Safety
    /// Nothing else uses this place's part of the scratch.
    #[inline(always)]
    unsafe fn round<S: Simd>(&self, s: S, place: usize, input: &[f32]) {
        let blocks = cast_slice(input);
        let (unit, chunk) = (input::unit(s, blocks), self.order.chunk_at(place).places);
        let first = chunk.start * self.blocks + place - chunk.start;
        // SAFETY: the caller's promise.
        unsafe {
            self.units.piece(place, 1)[0] = unit;
            input::round(
                s,
                blocks,
                unit,
                #[inline(always)]
                |index, block| self.inputs.piece(first + index * chunk.len(), 1)[0] = block,
            );
        }
    }

    /// # Safety
    /// Nothing writes the rounded inputs, or uses these results.
    unsafe fn multiply(&mut self, product: &Product, rows: Range<usize>, chunk: Chunk) {
        let (Chunk { places, expert }, blocks, all) = (chunk, self.blocks, product.weights);
        let output = |index| {
            let token = self.order.token_at(places.start + index);
            // SAFETY: the caller's promise.
            unsafe {
                product
                    .output
                    .piece(token * all.rows + rows.start, rows.len())
            }
        };
        let Some(expert) = expert else {
            return (0..places.len()).for_each(|index| output(index).fill(0.0));
        };
        let size = all.rows * all.encoding.row_bytes(blocks * BLOCK);
        let bytes = &all.bytes[expert * size..][..size];
        let job = Job {
            weights: &Weights { bytes, ..all },
            rows: rows.clone(),
            blocks,
            // SAFETY: the caller's promise.
            inputs: unsafe {
                &*self
                    .inputs
                    .read_only(places.start * blocks, places.len() * blocks)
            },
            // SAFETY: the same.
            units: unsafe { &*self.units.read_only(places.start, places.len()) },
            output,
        };
        dispatch!(self.isa, s => match all.encoding {
            Encoding::Q8_0 => job.run::<_, Bytes, 1>(s, self.sums),
            Encoding::Q4_0 => job.run::<_, Nibbles, 1>(s, self.sums),
            Encoding::Q4_0x8 => job.run::<_, Interleaved, 4>(s, self.sums),
        });
    }
}
