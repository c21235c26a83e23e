//! Multiplies a few tokens by `F16` or `BF16` weights, in floats.

use bytemuck::{cast, cast_ref};

use super::input::Quads;
use super::job::{Job, Prefetcher};
use crate::simd::{Floats, LANES, Simd, outlined};

/// Vectors of floats in a stretch.
const VECTORS: usize = size_of::<Quads>() / size_of::<Floats>();
/// The most rows, and the most tokens, in a tile.
const SIDE: usize = 4;

#[inline(always)]
pub(super) fn widen<S: Simd, const BF16: bool>(s: S, stored: &[u8; 2 * LANES]) -> S::F {
    if BF16 {
        s.load_bf16(&cast(*stored))
    } else {
        s.load_f16(&cast(*stored))
    }
}

#[inline(always)]
pub(super) fn multiply<S: Simd, const BF16: bool>(s: S, job: &Job) {
    let side = const { S::ACCUMULATORS.isqrt() };
    for first in job.rows.clone().step_by(side) {
        let mut token = 0;
        while token < job.tokens {
            token += if job.tokens - token >= side {
                outlined!(
                    s,
                    tile::<S, BF16>(s, job, first, token, const { S::ACCUMULATORS.isqrt() })
                )
            } else {
                outlined!(s, tile::<S, BF16>(s, job, first, token, 1))
            };
        }
    }
}

/// Returns `tokens`, which must be a constant where this is inlined.
#[inline(always)]
fn tile<S: Simd, const BF16: bool>(
    s: S,
    job: &Job,
    first_row: usize,
    first_token: usize,
    tokens: usize,
) -> usize {
    let (side, vectors) = (const { S::ACCUMULATORS.isqrt() }, job.columns / LANES);
    let mut rows = [&[][..]; SIDE];
    for row in 0..side {
        let index = (first_row + row).min(job.rows.end - 1);
        rows[row] = &job.row(index).as_chunks().0[..vectors];
    }
    let mut ahead = Prefetcher::new(job.row(first_row), side * job.row_bytes);
    let mut sums = [[s.zero(); SIDE]; SIDE];
    for stretch in 0..vectors.div_ceil(VECTORS) {
        let inputs = job.inputs(stretch).tokens(first_token, tokens).quads();
        if first_token == 0 {
            ahead.fetch(s, side * VECTORS * 2 * LANES);
        }
        for vector in stretch * VECTORS..vectors.min((stretch + 1) * VECTORS) {
            for row in 0..side {
                let weights = widen::<S, BF16>(s, &rows[row][vector]);
                for token in 0..tokens {
                    let input =
                        s.load(&cast_ref::<_, [Floats; VECTORS]>(&inputs[token])[vector % VECTORS]);
                    sums[token][row] = s.mul_add(weights, input, sums[token][row]);
                }
            }
        }
    }
    for token in 0..tokens {
        let output = &mut (job.output)(first_token + token)[first_row - job.rows.start..];
        for row in 0..side {
            if let Some(output) = output.get_mut(row) {
                *output = s.reduce_sum(sums[token][row]);
            }
        }
    }
    tokens
}
