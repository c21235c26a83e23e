//! Rounds a token's activations to bytes or shorts, a stretch at a time.
//!
//! AVX2 is fastest when it adds eight products in 16 bits before it widens them, and arbitrary
//! bytes would overflow that. So each set of activations that shares a sum gets its own step, just
//! coarse enough that no weights can overflow it. Widening multiplies anyway, and applies the step.

use bytemuck::{Pod, Zeroable, cast, cast_slice_mut};

use super::method::STRETCH;
use crate::simd::{Floats, Line, Quad, Register, Simd};

/// One token's activations in a stretch.
pub(super) type Quads = [Quad; STRETCH];

/// What goes with a token's quad. Only the first of each span has all its fields.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Summary {
    /// What 1 stands for in the span's integer sum.
    pub scale: f32,
    /// The sum of the span's rounded activations, which multiplies the weights' minimum.
    pub total: f32,
    /// What a sum starts from, to cancel the bias of the weights: the span's, or with
    /// [`Register::PAIR_SUMS`] the quad's two.
    pub start: u32,
    /// With [`Register::PAIR_SUMS`], the steps of the quad's two sums.
    pub steps: u32,
}

/// The largest byte. Two that AVX2 adds with saturation keep to it too, plus 1 for their rounding.
const PEAK: f32 = 127.0;
/// Eight magnitudes add up to this, and 4 more once rounded: 255 × 128 fits in 16 bits.
const TOTAL: f32 = 251.0;
/// The most units in a step. The 32 sums of a stretch then fit in 32 bits.
const UNITS: f32 = 2000.0;
/// The length of a stretch of shorts as a vector, so that no dot product of two can overflow.
const LENGTH: f32 = 32_700.0;
/// Keeps reciprocals finite.
const TINY: f32 = 1e-32;

/// The largest magnitude but never 0, or NaN unless every value is finite.
#[inline(always)]
pub(super) fn peak<S: Simd>(s: S, values: &[Floats]) -> f32 {
    let (mut largest, mut poison) = (s.zero(), s.zero());
    for values in values {
        let x = s.load(values);
        (largest, poison) = (s.max(s.abs(x), largest), s.mul_add(x, s.zero(), poison));
    }
    // Lanes that are not 0 are NaN, whose exponent has every bit set.
    let is_finite = s.is_zero(s.shl(s.load_line(&cast(s.floats(poison))), 1));
    if is_finite {
        s.reduce_max(largest) + TINY
    } else {
        f32::NAN
    }
}

/// Rounds up to a stretch of activations, with one scale for each `span` quads, and hands
/// `summarize` each quad that needs a summary.
#[inline(always)]
pub(super) fn to_bytes<R: Register>(
    r: R,
    values: &[Floats],
    span: usize,
    quads: &mut Quads,
    mut summarize: impl FnMut(usize, Summary),
) {
    let s = r.wide();
    let mut levels = [s.splat_int(0); STRETCH];
    for (index, values) in values.chunks(span).enumerate() {
        let per_peak = if R::PAIR_SUMS {
            8.0 / TOTAL / UNITS
        } else {
            1.0 / PEAK
        };
        let scale = peak(s, values) * per_peak;
        let (first, per_scale) = (index * span, s.splat(1.0 / scale));
        let (mut total, mut head) = (s.zero(), Summary::zeroed());
        for (quad, values) in (first..).zip(values) {
            let x = s.mul(s.load(values), per_scale);
            let step = if R::PAIR_SUMS {
                step(s, x)
            } else {
                s.splat(1.0)
            };
            levels[quad] = s.round(if R::PAIR_SUMS { s.div(x, step) } else { x });
            let rounded = s.to_float(levels[quad]);
            total = s.mul_add(rounded, step, total);
            if R::PAIR_SUMS {
                let start = s.mul(within_sums!(s.add(rounded)), s.splat(-128.0));
                let summary = Summary {
                    start: both_sums(s.line(s.round(start))),
                    steps: both_sums(s.line(s.round(step))),
                    ..Summary::zeroed()
                };
                if quad == first {
                    head = summary;
                } else {
                    summarize(quad, summary);
                }
            }
        }
        let total = s.reduce_sum(total);
        if !R::PAIR_SUMS {
            head.start = (total * -128.0) as i32 as u32;
        }
        (head.scale, head.total) = (scale, total * scale);
        summarize(first, head);
    }
    let pairs = cast_slice_mut(quads).iter_mut().take(values.len() / 2);
    for (bytes, &[low, high]) in pairs.zip(levels.as_chunks().0) {
        *bytes = s.narrow(low, high);
    }
}

/// Combines the lanes whose products end in the same 16-bit sum: two bytes of each word.
macro_rules! within_sums {
    ($s:ident.$combine:ident($x:expr)) => {{
        let x = $x;
        let x = $s.$combine(x, $s.swap::<8>(x));
        let x = $s.$combine(x, $s.swap::<4>(x));
        $s.$combine(x, $s.swap::<1>(x))
    }};
}
use within_sums;

/// The step of each lane's sum, in whole units.
#[inline(always)]
fn step<S: Simd>(s: S, x: S::F) -> S::F {
    let peak = within_sums!(s.max(s.max(s.abs(x), s.abs(s.add(x, s.swap::<1>(x))))));
    let total = within_sums!(s.add(s.abs(x)));
    let step = s.max(
        s.mul(peak, s.splat(1.0 / PEAK)),
        s.mul(total, s.splat(1.0 / TOTAL)),
    );
    s.add(s.floor(step), s.splat(1.0))
}

#[inline(always)]
fn both_sums(lanes: Line) -> u32 {
    lanes[0] & 0xffff | lanes[2] << 16
}

/// Rounds up to a stretch of activations or of one row's weights, and returns their scale. Each
/// word gets a value and the one 16 columns on. Values are divided by `size` before they are squared.
#[inline(always)]
pub(super) fn to_shorts<S: Simd>(s: S, values: &[Floats], size: f32, quads: &mut Quads) -> f32 {
    let (per_size, mut squares) = (s.splat(1.0 / size), s.zero());
    for values in values {
        let x = s.mul(s.load(values), per_size);
        squares = s.mul_add(x, x, squares);
    }
    let scale = size * (s.reduce_sum(squares).sqrt() * (1.0 / LENGTH)) + TINY;
    let per_scale = s.splat(1.0 / scale);
    for (line, [low, high]) in cast_slice_mut(quads).iter_mut().zip(values.as_chunks().0) {
        let low = s.and(s.round(s.mul(s.load(low), per_scale)), s.splat_int(0xffff));
        *line = s.line(s.or(low, s.shl(s.round(s.mul(s.load(high), per_scale)), 16)));
    }
    scale
}
