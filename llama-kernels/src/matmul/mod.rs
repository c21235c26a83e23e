//! Multiplies activations by a model's weights, in integers.
//!
//! A token's result does not depend on the values of the other tokens, or on the number of threads.
//! A batch of more than [`FEW_TOKENS`] rounds more coarsely than a smaller one.

mod blocks;
mod encoding;
mod floats;
mod input;
mod job;
mod method;
mod order;
mod panel;
mod queue;
mod tile;

use std::ops::Range;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};

pub use self::blocks::codebook::Codebook;
pub use self::encoding::Encoding;
use self::input::{Quads, Summary};
use self::job::{BAND, Job, WORKSPACE_LINES};
use self::method::{FEW_TOKENS, Method, STRETCH};
use self::order::{Chunk, Order};
use self::queue::Queue;
use crate::pool::{PoolThread, SharedSlice};
use crate::scratch::lines_for;
use crate::simd::register::scalar::Scalar;
use crate::simd::{Isa, LANES, Line, Register, dispatch_register};

/// A matrix, and where its results go.
#[derive(Clone, Copy, Debug)]
pub struct Product<'a> {
    /// The matrix, or one for each expert. Rows follow each other without gaps.
    pub weights: &'a [u8],
    /// How many rows a matrix has: at least [`Self::MIN_ROWS`].
    pub rows: usize,
    /// `[token][row]`.
    pub output: SharedSlice<'a, f32>,
}

impl Product<'_> {
    /// A matrix fills the lanes of the widest register.
    pub const MIN_ROWS: usize = LANES;

    fn bands(&self) -> usize {
        self.rows.div_ceil(BAND)
    }
}

/// The products of several matrices with the same tokens, which are rounded once.
#[derive(Clone, Copy)]
pub struct Multiplication<'a> {
    /// How every matrix is stored.
    pub encoding: Encoding,
    /// The grid of that encoding, or [`Codebook::EMPTY`].
    pub codebook: &'a Codebook,
    /// Activations in a token, and weights in a row: a positive multiple of
    /// [`Encoding::block_columns`].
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
    multiplication: &'a Multiplication<'a>,
    isa: Isa,
    order: Order,
    /// The thread's own.
    workspace: &'a mut [Line],
    /// The stretches that a token has room for.
    stretches: usize,
    /// `[chunk][stretch][token]`.
    quads: SharedSlice<'a, Quads>,
    /// `[chunk][stretch][quad][token]`.
    summaries: SharedSlice<'a, Summary>,
}

/// The most stretches that a token's activations take. An expert may get only a few tokens.
fn stretches(encoding: Encoding, columns: usize) -> usize {
    columns.div_ceil(STRETCH * Method::new(Scalar, encoding, 1).quad_columns())
}

impl Multiplication<'_> {
    /// Lines of scratch that [`Self::run`] needs with at most `threads`.
    pub fn scratch_lines(
        encoding: Encoding,
        columns: usize,
        tokens: usize,
        threads: usize,
    ) -> usize {
        let stretches = tokens * stretches(encoding, columns);
        threads * (1 + WORKSPACE_LINES)
            + lines_for::<Quads>(stretches)
            + lines_for::<Summary>(stretches * STRETCH)
    }

    /// Writes every product. Where a weight or an activation is not finite, nor is the result.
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
        let (workspaces, rest) = rest.split(thread.count * WORKSPACE_LINES);
        let stretches = stretches(self.encoding, self.columns);
        let (quads, rest) = rest.split(self.tokens * stretches);
        let (summaries, _) = rest.split(self.tokens * stretches * STRETCH);
        let mut work = Work {
            multiplication: self,
            isa,
            order: match self.experts {
                Some(expert_of) => Order::routed(self.tokens, expert_of),
                None => Order::Dense(self.tokens),
            },
            // SAFETY: each thread has its own.
            workspace: unsafe { workspaces.piece(thread.index * WORKSPACE_LINES, WORKSPACE_LINES) },
            stretches,
            quads,
            summaries,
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
            unsafe { dispatch_register!(isa, r => work.round(r, place, input)) };
        }
        (thread.barrier)();
        queue.drain(|jobs| {
            // Jobs count bands within products within chunks.
            let mut first = jobs.start / bands * bands;
            for chunk in jobs.start / bands..jobs.end.div_ceil(bands) {
                for product in self.products {
                    let own = jobs.start.saturating_sub(first)..jobs.end.saturating_sub(first);
                    let rows = own.start * BAND..product.rows.min(own.end * BAND);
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
    unsafe fn round<R: Register>(&self, r: R, place: usize, input: &[f32]) {
        let chunk = self.order.chunk_at(place).places;
        let (token, tokens) = (place - chunk.start, chunk.len());
        let method = Method::new(r, self.multiplication.encoding, tokens);
        for (stretch, values) in input.chunks(STRETCH * method.quad_columns()).enumerate() {
            let first = chunk.start * self.stretches + stretch * tokens;
            // SAFETY: the caller's promise.
            let quads = &mut unsafe { self.quads.piece(first + token, 1) }[0];
            let summarize = |quad: usize, summary| {
                let index = first * STRETCH + quad * tokens + token;
                // SAFETY: the same.
                unsafe { self.summaries.piece(index, 1)[0] = summary };
            };
            match method {
                Method::Bytes { span, .. } => {
                    input::to_bytes(r, cast_slice(values), span, quads, summarize)
                }
                Method::Shorts => {
                    let (s, values) = (r.wide(), cast_slice(values));
                    let scale = input::to_shorts(s, values, input::peak(s, values), quads);
                    summarize(
                        0,
                        Summary {
                            scale,
                            ..Summary::zeroed()
                        },
                    );
                }
                Method::Floats => cast_slice_mut(quads)[..values.len()].copy_from_slice(values),
            }
        }
    }

    /// # Safety
    /// Nothing writes the rounded inputs, or uses these results.
    unsafe fn multiply(&mut self, product: &Product, rows: Range<usize>, chunk: Chunk) {
        let Chunk { places, expert } = chunk;
        let output = |index| {
            let first = self.order.token_at(places.start + index) * product.rows + rows.start;
            // SAFETY: the caller's promise.
            unsafe { product.output.piece(first, rows.len()) }
        };
        let Some(expert) = expert else {
            return (0..places.len()).for_each(|index| output(index).fill(0.0));
        };
        let &Multiplication {
            encoding,
            codebook,
            columns,
            ..
        } = self.multiplication;
        let row_bytes = encoding.row_bytes(columns);
        let (first, count) = (places.start * self.stretches, places.len() * self.stretches);
        let job = |method| Job {
            encoding,
            codebook,
            method,
            weights: &product.weights[expert * product.rows * row_bytes..]
                [..product.rows * row_bytes],
            row_bytes,
            columns,
            rows: rows.clone(),
            tokens: places.len(),
            // SAFETY: the caller's promise.
            quads: unsafe { &*self.quads.read_only(first, count) },
            // SAFETY: the same.
            summaries: unsafe { &*self.summaries.read_only(first * STRETCH, count * STRETCH) },
            output: &output,
        };
        dispatch_register!(self.isa, r => job(Method::new(r, encoding, places.len())).run(r, self.workspace));
    }
}
