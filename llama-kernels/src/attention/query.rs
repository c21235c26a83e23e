//! Rounds rotated queries to bytes. They stay side by side, and a product broadcasts their words.

use std::ops::Range;

use bytemuck::cast;

use super::expand::level_offset;
use crate::format::layout::Packing;
use crate::format::table::Side;
use crate::simd::lanes::{QUAD, QUADS, magnitudes, round_quad};
use crate::simd::{Floats, LANES, Line, Simd};

/// Whether a back end keeps 16-bit sums of these levels until a run ends.
#[inline(always)]
pub(super) fn sums_are_narrow<S: Simd>(full: bool) -> bool {
    S::PAIR_SUMS && !full
}

/// Slabs whose products are summed as integers before they are scaled.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Run {
    /// What each row's sums start from, to cancel the offset of unsigned keys.
    pub starts: Line,
    pub first_slab: usize,
    pub end_slab: usize,
    pub block: usize,
}

#[inline(always)]
pub(super) fn runs<S: Simd>(packing: &Packing) -> impl Iterator<Item = (usize, Range<usize>)> {
    let longest = if sums_are_narrow::<S>(packing.is_full()) {
        2
    } else {
        packing.slabs
    };
    packing
        .blocks
        .iter()
        .enumerate()
        .flat_map(move |(block, slabs)| {
            slabs
                .clone()
                .step_by(longest)
                .map(move |first| (block, first..slabs.end.min(first + longest)))
        })
}

/// Writes a line of `bytes` for each quad, and returns the size of each row's step.
#[inline(always)]
pub(super) fn quantize<S: Simd>(
    s: S,
    packing: &Packing,
    queries: &[Floats],
    bytes: &mut [Line],
    out: &mut [Run],
) -> S::F {
    let (queries, narrow) = (
        queries.as_chunks().0,
        sums_are_narrow::<S>(packing.is_full()),
    );
    let step = least_step(s, packing, queries);
    let factor = s.div(s.splat(1.0), step);
    let offset = s.splat_byte(level_offset::<S>(Side::Keys, packing.is_full()));
    for ((block, slabs), run) in runs::<S>(packing).zip(out) {
        let mut excess = s.splat_int(0);
        for quad in slabs.start * QUADS..slabs.end * QUADS {
            let rounded = round_quad(s, &queries[quad], factor, 0.0);
            bytes[quad] = s.line(rounded);
            excess = match narrow {
                true => s.dot_keys::<false>(excess, rounded, offset),
                false => s.dot_keys::<true>(excess, rounded, offset),
            };
        }
        *run = Run {
            starts: match narrow {
                true => cast(cast::<_, [u16; 2 * LANES]>(s.line(excess)).map(u16::wrapping_neg)),
                false => s.line(excess).map(u32::wrapping_neg),
            },
            first_slab: slabs.start,
            end_slab: slabs.end,
            block,
        };
    }
    step
}

/// The finest step at which no byte, and no 16-bit sum of products, can overflow.
#[inline(always)]
fn least_step<S: Simd>(s: S, packing: &Packing, queries: &[[Floats; QUAD]]) -> S::F {
    let mut step = s.splat(1e-30);
    for (_, slabs) in runs::<S>(packing) {
        let (mut peak, mut sums) = (s.zero(), [s.zero(); 2]);
        for quad in &queries[slabs.start * QUADS..slabs.end * QUADS] {
            let [a, b, c, d] = magnitudes(s, quad);
            let pairs = [s.add(a, b), s.add(c, d)];
            // A pair meets keys of up to 255, and 128 * 255 fits.
            let bounded = if S::PAIR_SUMS && packing.is_full() {
                pairs
            } else {
                [s.max(a, b), s.max(c, d)]
            };
            peak = s.max(s.max(bounded[0], bounded[1]), peak);
            sums = [s.add(sums[0], pairs[0]), s.add(sums[1], pairs[1])];
        }
        step = s.max(s.mul(peak, s.splat(1.0 / 127.0)), step);
        if sums_are_narrow::<S>(packing.is_full()) {
            // 16 values meet levels of up to 63. Rounding adds at most 8, and 520 * 63 fits.
            step = s.max(s.mul(s.max(sums[0], sums[1]), s.splat(1.0 / 511.0)), step);
        }
    }
    step
}
