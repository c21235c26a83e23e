//! Rounds a token's activations to bytes.
//!
//! AVX2 is fastest when it adds eight products in 16 bits before it widens them, and arbitrary
//! bytes would overflow that. So each set of activations that shares a sum gets its own step, just
//! coarse enough that no weights can overflow it. Widening multiplies anyway, and applies the step.

use bytemuck::{Pod, Zeroable, cast};

use crate::simd::{Floats, Line, Simd};

/// 32 activations. Bytes `8 * i..8 * i + 8` meet the same bytes of eight rows of weights.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct InputBlock {
    pub bytes: [[u32; 2]; 4],
    /// What each sum starts from, to cancel the offset that makes weights unsigned.
    pub starts: [u32; 2],
    /// Each sum's step in the token's unit, as [`Simd::weigh`] takes it.
    pub steps: [u32; 2],
}

/// The largest byte. Two that AVX2 adds with saturation keep to it too, plus 1 for their rounding.
const PEAK: f32 = 127.0;
/// Eight magnitudes add up to this, and 4 more once rounded: 255 × 128 fits in 16 bits.
const TOTAL: f32 = 251.0;
/// The most units in a step, a little short of what 16 bits hold.
const UNITS: f32 = 32_000.0;
/// Blocks whose steps are found before any of them is rounded.
const BATCH: usize = 8;
/// Keeps the reciprocals of steps finite.
const SMALLEST_UNIT: f32 = 1e-36;

/// The unit of which all the token's steps are multiples. NaN unless every activation is finite.
#[inline(always)]
pub(super) fn unit<S: Simd>(s: S, token: &[[Floats; 2]]) -> f32 {
    let (mut largest, mut poison) = ([s.zero(); 2], [s.zero(); 2]);
    for block in token {
        for half in 0..2 {
            let x = s.load(&block[half]);
            largest[half] = s.max(s.abs(x), largest[half]);
            poison[half] = s.mul_add(x, s.zero(), poison[half]);
        }
    }
    let unit = s.reduce_max(s.max(largest[0], largest[1])) * (8.0 / TOTAL / UNITS);
    unit.max(SMALLEST_UNIT) + s.reduce_sum(s.add(poison[0], poison[1]))
}

/// Combines the lanes whose products end in the same sum.
macro_rules! within_sums {
    ($s:ident.$combine:ident($low:expr, $high:expr)) => {{
        let x = $s.$combine($low, $high);
        let x = $s.$combine(x, $s.swap::<8>(x));
        let x = $s.$combine(x, $s.swap::<1>(x));
        if S::PAIR_SUMS {
            x
        } else {
            $s.$combine(x, $s.swap::<2>(x))
        }
    }};
}

/// Rounds a token's blocks, and hands each to `store` with its number.
#[inline(always)]
pub(super) fn round<S: Simd>(
    s: S,
    token: &[[Floats; 2]],
    unit: f32,
    mut store: impl FnMut(usize, InputBlock),
) {
    let per_unit = s.splat(1.0 / unit);
    // One block's work is a long chain, so each half of it is done for several blocks in turn.
    for (batch, blocks) in token.chunks(BATCH).enumerate() {
        let mut steps = [[s.zero(); 2]; BATCH];
        for (steps, block) in steps.iter_mut().zip(blocks) {
            let step = step(s, block, per_unit);
            *steps = [step, s.div(per_unit, step)];
        }
        for (index, block) in blocks.iter().enumerate() {
            store(
                batch * BATCH + index,
                InputBlock::new(s, block, steps[index]),
            );
        }
    }
}

/// The step of each lane's sum, in whole units.
#[inline(always)]
fn step<S: Simd>(s: S, block: &[Floats; 2], per_unit: S::F) -> S::F {
    let (low, high) = (
        s.mul(s.load(&block[0]), per_unit),
        s.mul(s.load(&block[1]), per_unit),
    );
    let peak = within_sums!(s.max(peak(s, low), peak(s, high)));
    let mut step = s.mul(peak, s.splat(1.0 / PEAK));
    if S::PAIR_SUMS {
        let total = within_sums!(s.add(s.abs(low), s.abs(high)));
        step = s.max(step, s.mul(total, s.splat(1.0 / TOTAL)));
    }
    s.add(s.floor(step), s.splat(1.0))
}

impl InputBlock {
    #[inline(always)]
    fn new<S: Simd>(s: S, block: &[Floats; 2], [step, per_step]: [S::F; 2]) -> Self {
        let (low, high) = (
            s.round(s.mul(s.load(&block[0]), per_step)),
            s.round(s.mul(s.load(&block[1]), per_step)),
        );
        let sum = within_sums!(s.add(s.to_float(low), s.to_float(high)));
        let offset = if S::UNSIGNED_KEYS { 128.0 } else { 0.0 };
        Self {
            bytes: cast(s.narrow(low, high)),
            starts: by_sum::<S>(s.line(s.round(s.mul(sum, s.splat(-offset))))),
            steps: by_sum::<S>(if S::PAIR_SUMS {
                s.line(s.round(step))
            } else {
                cast(s.floats(step))
            }),
        }
    }
}

#[inline(always)]
fn peak<S: Simd>(s: S, x: S::F) -> S::F {
    if S::PAIR_SUMS {
        s.max(s.abs(x), s.abs(s.add(x, s.swap::<1>(x))))
    } else {
        s.abs(x)
    }
}

/// One lane for each sum of a row: four of 16 bits, or two of 32.
#[inline(always)]
fn by_sum<S: Simd>(lanes: Line) -> [u32; 2] {
    if S::PAIR_SUMS {
        cast([
            lanes[0] as u16,
            lanes[2] as u16,
            lanes[4] as u16,
            lanes[6] as u16,
        ])
    } else {
        [lanes[0], lanes[4]]
    }
}
