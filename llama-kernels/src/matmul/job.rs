//! Some rows of a matrix times a chunk of tokens, in the order that suits the number of tokens.
//!
//! A tile of weights stays in registers while the tokens pass by, so weights are never copied.

use std::ops::Range;

use super::Weights;
use super::input::InputBlock;
use super::matrix::{GROUP, Group};
use crate::simd::{Floats, Line, Simd, outlined};

/// Groups whose sums are kept at once.
const GROUPS: usize = 4;
/// Their rows.
pub(super) const BAND: usize = GROUPS * GROUP;
/// The most tokens in a job.
pub(super) const CHUNK: usize = 128;
/// Up to this many tokens, reading the weights takes much of the time.
pub(super) const FEW_TOKENS: usize = 16;
/// With more, a band's groups take turns at this many blocks, whose inputs stay in the cache.
const SPAN: usize = 32;
/// Addresses this far apart compete for a place in the first-level cache.
const CACHE_WAY: usize = 4096;

/// `[group][token]`, two sums a row.
pub(super) type Sums = [Floats; GROUPS * CHUNK];

pub(super) struct Job<'a, Output> {
    pub weights: &'a Weights<'a>,
    /// Starts at a multiple of [`BAND`].
    pub rows: Range<usize>,
    pub blocks: usize,
    /// `[block][token]`.
    pub inputs: &'a [InputBlock],
    /// By token.
    pub units: &'a [f32],
    /// Gives a token's results for `rows`.
    pub output: Output,
}

impl<'a, 'o, Output: Fn(usize) -> &'o mut [f32]> Job<'a, Output> {
    /// With few tokens, `N` groups are read side by side.
    #[inline(always)]
    pub fn run<S: Simd, G: Group<'a>, const N: usize>(&self, s: S, sums: &mut Sums) {
        match self.units.len() {
            // These sums stay in registers.
            1 => outlined!(s, self.in_stripes::<S, G, N>(s, &mut [[0.0; _]; N], 1)),
            tokens @ ..=FEW_TOKENS => outlined!(s, self.in_stripes::<S, G, N>(s, sums, tokens)),
            _ => {
                for first in self.rows.clone().step_by(BAND) {
                    outlined!(s, self.band::<S, G>(s, first, sums));
                }
            }
        }
    }

    /// Cuts the rows into stripes and reads down all of them together. A core fetches several
    /// long runs of memory nearly twice as fast as one, or as neighbouring rows.
    #[inline(always)]
    fn in_stripes<S: Simd, G: Group<'a>, const N: usize>(
        &self,
        s: S,
        sums: &mut [Floats],
        tokens: usize,
    ) {
        let (stripes, sums) = (N * GROUP / G::TOGETHER, &mut sums[..N * tokens]);
        let mut stripe = self
            .rows
            .len()
            .div_ceil(stripes)
            .next_multiple_of(G::TOGETHER);
        if (stripe * self.blocks * G::TILE_BYTES / GROUP).is_multiple_of(CACHE_WAY)
            && stripe > 8 * G::TOGETHER
        {
            stripe += G::TOGETHER;
        }
        for first in (0..stripe).step_by(G::TOGETHER) {
            let row = |lane: usize| first + lane / G::TOGETHER * stripe + lane % G::TOGETHER;
            let mut groups = [G::new(self.weights, self.blocks, |lane| {
                self.rows.start + row(lane)
            }); N];
            for index in 1..N {
                groups[index] = G::new(self.weights, self.blocks, |lane| {
                    self.rows.start + row(index * GROUP + lane)
                });
            }
            sums.fill([0.0; _]);
            for block in 0..self.blocks {
                for index in 0..N {
                    self.add(
                        s,
                        &groups[index],
                        block,
                        &mut sums[index * tokens..][..tokens],
                    );
                }
            }
            for token in 0..tokens {
                let output = (self.output)(token);
                for index in 0..N {
                    let totals =
                        totals(&sums[index * tokens + token], self.units[token] * G::FACTOR);
                    for lane in 0..GROUP {
                        if let Some(output) = output.get_mut(row(index * GROUP + lane)) {
                            *output = totals[lane];
                        }
                    }
                }
            }
        }
    }

    /// Computes the band at row `first`, and meanwhile asks for the weights of the next.
    #[inline(always)]
    fn band<S: Simd, G: Group<'a>>(&self, s: S, first: usize, sums: &mut Sums) {
        let (tokens, rows) = (self.units.len(), BAND.min(self.rows.end - first));
        let sums = &mut sums[..rows.div_ceil(GROUP) * tokens];
        sums.fill([0.0; _]);
        let next = (first + BAND) / GROUP * self.blocks * G::TILE_BYTES;
        let mut ahead = self.weights.bytes.as_ptr().wrapping_add(next);
        for span in (0..self.blocks).step_by(SPAN) {
            for (index, sums) in sums.chunks_exact_mut(tokens).enumerate() {
                let group = G::new(self.weights, self.blocks, |lane| {
                    first + index * GROUP + lane
                });
                for block in span..self.blocks.min(span + SPAN) {
                    for offset in (0..G::TILE_BYTES).step_by(size_of::<Line>()) {
                        s.prefetch(ahead.wrapping_add(offset));
                    }
                    ahead = ahead.wrapping_add(G::TILE_BYTES);
                    self.add(s, &group, block, sums);
                }
            }
        }
        for (token, unit) in self.units.iter().enumerate() {
            let output = &mut (self.output)(token)[first - self.rows.start..][..rows];
            let (whole, rest) = output.as_chunks_mut();
            let totals = |index: usize| totals(&sums[index * tokens + token], unit * G::FACTOR);
            for (index, output) in whole.iter_mut().enumerate() {
                *output = totals(index);
            }
            if !rest.is_empty() {
                rest.copy_from_slice(&totals(whole.len())[..rest.len()]);
            }
        }
    }

    /// Adds one block of a group to each token's sums.
    #[inline(always)]
    fn add<S: Simd>(&self, s: S, group: &impl Group<'a>, block: usize, sums: &mut [Floats]) {
        let (tile, tokens) = (group.tile(s, block), sums.len());
        for (input, sums) in self.inputs[block * tokens..][..tokens].iter().zip(sums) {
            tile.multiply(s, input, sums);
        }
    }
}

#[inline(always)]
fn totals(sums: &Floats, factor: f32) -> [f32; GROUP] {
    let mut totals = [0.0; GROUP];
    for row in 0..GROUP {
        totals[row] = (sums[2 * row] + sums[2 * row + 1]) * factor;
    }
    totals
}
