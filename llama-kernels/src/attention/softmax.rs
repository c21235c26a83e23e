//! Online softmax in base 2, and the rounding of its weights to bytes.

use std::f32::consts::LOG2_E;

use super::expand::Cells;
use super::mask::TileMask;
use super::query::sums_are_narrow;
use crate::simd::lanes;
use crate::simd::{Floats, LANES, Line, Simd};

/// Finite, so that subtracting it from a hidden score gives no NaN.
const NO_SCORE: f32 = -1e30;
/// A score may pass the reference by this much before sums are rescaled, which makes that rare.
const HEADROOM: f32 = 8.0;

/// The running state of one row.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Row {
    /// The weights so far, not yet added across lanes.
    pub total: Floats,
    /// The score that has weight 1.
    pub reference: f32,
    /// A score is `product * factor + offset`.
    pub factor: f32,
    pub offset: f32,
    /// Multiplies the mask.
    pub slope: f32,
    /// The row's token, counted from the job's first.
    pub token: u32,
    padding: [u32; 11],
}

impl Row {
    pub fn new(token: usize, slope: f32) -> Self {
        Self {
            reference: NO_SCORE,
            slope: slope * LOG2_E,
            token: token as u32,
            ..bytemuck::Zeroable::zeroed()
        }
    }

    /// Converts a tile's products into weights. `sums` is rescaled if the reference moves. `ROUGH`
    /// is for values whose own error is far greater than that of [`Simd::exp2`].
    #[inline(always)]
    pub fn weigh<S: Simd, const ROUGH: bool>(
        &mut self,
        s: S,
        products: &mut Cells,
        softcap: f32,
        mask: Option<&TileMask>,
        sums: &mut [Floats],
    ) {
        // Most tiles are plain, and leave the reference where it is.
        let mut x = self.scores(s, products, self.offset - self.reference);
        if softcap != 0.0 || mask.is_some() || s.any_gt(highest(s, x), s.splat(HEADROOM)) {
            x = self.adjusted_scores(s, products, softcap, mask, sums);
        }
        for i in 0..4 {
            x[i] = s.exp2::<ROUGH>(x[i]);
            products[i] = s.floats(x[i]);
        }
        self.total = s.floats(s.add(
            s.load(&self.total),
            s.add(s.add(x[0], x[1]), s.add(x[2], x[3])),
        ));
    }

    #[inline(always)]
    fn scores<S: Simd>(&self, s: S, products: &Cells, offset: f32) -> [S::F; 4] {
        let mut x = [s.zero(); 4];
        for i in 0..4 {
            x[i] = s.mul_add(s.load(&products[i]), s.splat(self.factor), s.splat(offset));
        }
        x
    }

    /// The capped and masked scores less the reference, which first moves if it must.
    #[inline(always)]
    fn adjusted_scores<S: Simd>(
        &mut self,
        s: S,
        products: &Cells,
        softcap: f32,
        mask: Option<&TileMask>,
        sums: &mut [Floats],
    ) -> [S::F; 4] {
        let mut x = self.scores(s, products, self.offset);
        if softcap != 0.0 {
            for x in &mut x {
                *x = squash(s, *x, softcap * LOG2_E);
            }
        }
        if let Some(mask) = mask {
            for i in 0..4 {
                x[i] = s.mul_add(s.load_f16(&mask[i]), s.splat(self.slope), x[i]);
            }
        }
        let top = highest(s, x);
        if s.any_gt(top, s.splat(self.reference + HEADROOM)) {
            let reference = s.reduce_max(top);
            let shrink = s.exp2::<false>(s.splat(self.reference - reference));
            for sum in sums.iter_mut().chain([&mut self.total]) {
                *sum = s.floats(s.mul(s.load(sum), shrink));
            }
            self.reference = reference;
        }
        for x in &mut x {
            *x = s.sub(*x, s.splat(self.reference));
        }
        x
    }
}

#[inline(always)]
fn highest<S: Simd>(s: S, x: [S::F; 4]) -> S::F {
    s.max(s.max(x[0], x[1]), s.max(x[2], x[3]))
}

/// `cap * tanh(x / cap)`.
#[inline(always)]
fn squash<S: Simd>(s: S, x: S::F, cap: f32) -> S::F {
    let exp = s.exp2::<false>(s.min(s.mul(x, s.splat(2.0 * LOG2_E / cap)), s.splat(60.0)));
    s.sub(
        s.splat(cap),
        s.div(s.splat(2.0 * cap), s.add(exp, s.splat(1.0))),
    )
}

/// For each of up to 16 rows, the size of one step of its byte weights: the finest at which no
/// byte, and no 16-bit sum of products, can overflow. `scales` is each cell's largest.
#[inline(always)]
pub(super) fn weight_steps<S: Simd>(s: S, rows: &[Cells], scales: &Cells, full: bool) -> S::F {
    let mut pairs = [s.zero(); LANES];
    for (pairs, weights) in pairs.iter_mut().zip(rows) {
        let [a, b, c, d] = scaled(s, weights, scales);
        *pairs = s.max(s.add(a, b), s.add(c, d));
    }
    let mut steps = s.mul(
        lanes::reduce_each::<S, true>(s, &pairs),
        s.splat(1.0 / 255.0),
    );
    if sums_are_narrow::<S>(full) {
        // 32 weights meet levels of up to 63. Rounding adds at most 16, and 520 * 63 fits.
        let sums = lanes::reduce_each::<S, false>(s, &pairs);
        steps = s.max(s.mul(sums, s.splat(1.0 / 503.0)), steps);
    }
    s.max(steps, s.splat(1e-30))
}

/// `weights * scales * factor` as bytes: word `j` has the cells `j`, `16 + j`, `32 + j` and `48 + j`.
#[inline(always)]
pub(super) fn weight_bytes<S: Simd>(s: S, weights: &Cells, scales: &Cells, factor: f32) -> Line {
    let mut scaled = scaled(s, weights, scales);
    for x in &mut scaled {
        *x = s.mul(*x, s.splat(factor));
    }
    s.line(s.to_bytes(scaled))
}

#[inline(always)]
fn scaled<S: Simd>(s: S, weights: &Cells, scales: &Cells) -> [S::F; 4] {
    let mut scaled = [s.zero(); 4];
    for i in 0..4 {
        scaled[i] = s.mul(s.load(&weights[i]), s.load(&scales[i]));
    }
    scaled
}

/// A row's result over some of the cells: its weighted sum of values, then a vector that starts
/// with the reference score and the total weight.
#[derive(Clone, Copy)]
pub(super) struct Partial<'a>(pub &'a [Floats]);

impl Partial<'_> {
    #[inline(always)]
    pub fn trailer<S: Simd>(s: S, row: &Row) -> Floats {
        let mut trailer = [0.0; 16];
        (trailer[0], trailer[1]) = (row.reference, s.reduce_sum(s.load(&row.total)));
        trailer
    }
}

/// Combines the partial results of one row into its output.
#[inline(always)]
pub(super) fn merge<'a, S: Simd>(
    s: S,
    partials: impl Iterator<Item = Partial<'a>>,
    sink: Option<f32>,
    out: &mut [Floats],
) {
    let (mut reference, mut total) = sink.map_or((NO_SCORE, 0.0), |sink| {
        ((sink * LOG2_E).clamp(NO_SCORE, f32::INFINITY), 1.0)
    });
    out.fill([0.0; 16]);
    for Partial(partial) in partials {
        let [own_reference, own_total, ..] = partial[out.len()];
        let higher = reference.max(own_reference);
        let (old, new) = ((reference - higher).exp2(), (own_reference - higher).exp2());
        for (out, sum) in out.iter_mut().zip(partial) {
            *out = s.floats(s.mul_add(s.load(out), s.splat(old), s.mul(s.load(sum), s.splat(new))));
        }
        (reference, total) = (higher, total * old + own_total * new);
    }
    let inverse = s.splat(if total == 0.0 { 0.0 } else { 1.0 / total });
    for out in out {
        *out = s.floats(s.mul(s.load(out), inverse));
    }
}

/// ALiBi's slope for a head, as llama.cpp defines it.
pub(super) fn slope(max_bias: f32, head: usize, heads: usize) -> f32 {
    if max_bias <= 0.0 {
        return 1.0;
    }
    let whole = 1 << heads.ilog2();
    let steps = if head < whole {
        head as f32 + 1.0
    } else {
        (head - whole) as f32 + 0.5
    };
    (-max_bias * steps / whole as f32).exp2()
}
