//! Chooses the symbols and scales of sixteen rotated rows, side by side.
//!
//! Scales are compared on magnitudes rounded to bytes, which is four times less work than on
//! floats. The symbols at the winning scale are exactly the nearest.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::trellis::Search;
use crate::format::code::{Code, SCALE_CANDIDATES, TRIAL_STEPS};
use crate::format::layout::Packing;
use crate::format::ranks::Ranks;
use crate::format::table::ScaleRule;
use crate::simd::lanes::{QUAD, QUADS, load_quad, magnitudes, round_quad, widen_quad};
use crate::simd::{Floats, Halves, LANES, Line, Simd, outlined};

/// The rows at hand. Each slice has an entry for each quad.
pub(crate) struct Quantizer<'a> {
    pub packing: &'a Packing,
    /// Lanes that are in use.
    pub rows: usize,
    pub values: &'a [[Floats; QUAD]],
    pub symbols: &'a mut [Line],
    pub levels: &'a mut [Line],
    pub searches: &'a mut Vec<Search>,
}

impl Quantizer<'_> {
    /// Chooses the symbols of a block of slabs, and returns each row's scale as a bf16.
    #[inline(always)]
    pub fn block<S: Simd>(&mut self, s: S, block: &Range<usize>) -> Halves {
        let rule = self.packing.scale_rule;
        if rule == ScaleRule::Largest {
            return self.round_to_bytes(s, block.start * QUADS..block.end * QUADS);
        }
        // Bits go where errors matter, so a finer code's values count for more.
        let (mut squares, mut weighted) = (s.zero(), s.zero());
        for (code, quads) in self.packing.codes_in(block) {
            let mut sum = s.zero();
            for values in &self.values[quads] {
                let y = load_quad(s, values);
                sum = s.add(sum, dot(s, y, y));
            }
            squares = s.add(squares, sum);
            weighted = s.mul_add(sum, s.splat(1.0 / code.error), weighted);
        }
        let mean = s.mul(squares, s.splat(1.0 / (block.len() * LANES) as f32));
        let mut scale = s.max(s.sqrt(mean), s.splat(1e-20));
        if self
            .packing
            .codes_in(block)
            .all(|(code, _)| code.trellis.is_none() && code.bits > 1)
        {
            scale = s.mul(scale, self.best_multiple(s, block, scale));
        }

        let mut products = Products::new(s);
        for (code, quads) in self.packing.codes_in(block) {
            let factor = s.div(s.splat(code.unit), scale);
            let (values, symbols) = (
                &self.values[quads.clone()],
                &mut self.symbols[quads.clone()],
            );
            if code.trellis.is_some() {
                let (search, factors) = (Search::of(code, self.searches), s.floats(factor));
                for (lane, &factor) in factors[..self.rows].iter().enumerate() {
                    let row = values.as_flattened().iter().map(|x| x[lane] * factor);
                    let store = |index: usize, symbol| {
                        cast_slice_mut(&mut symbols[index / QUAD])[lane * QUAD + index % QUAD] =
                            symbol;
                    };
                    outlined!(s, search.run(s, row, store));
                }
            } else {
                choose_nearest(s, code, values, factor, symbols);
            }
            let levels = &mut self.levels[quads];
            code.to_levels(s, symbols, levels);
            // Restoring a row's length needs no product with it.
            let cross = match rule {
                ScaleRule::Length => s.zero(),
                _ => cross(s, values, levels),
            };
            products.add(s, code, cross, level_squares(s, levels));
        }
        let Products { cross, squares } = products;
        to_bf16(s.floats(match rule {
            ScaleRule::Length => s.sqrt(s.div(weighted, squares)),
            ScaleRule::Unbiased => s.div(weighted, s.max(cross, s.splat(1e-30))),
            ScaleRule::Closest | ScaleRule::Largest => s.div(cross, squares),
        }))
    }

    #[inline(always)]
    fn round_to_bytes<S: Simd>(&mut self, s: S, quads: Range<usize>) -> Halves {
        let (values, mut largest) = (&self.values[quads.clone()], s.splat(1e-30));
        for values in values {
            let [a, b, c, d] = magnitudes(s, values);
            largest = s.max(s.max(s.max(a, b), s.max(c, d)), largest);
        }
        // Rounding the scale moves the largest level by less than half a step.
        let scales = to_bf16(s.floats(s.div(largest, s.splat(127.0))));
        let factor = s.div(s.splat(1.0), s.load_bf16(&scales));
        for (values, symbols) in values.iter().zip(&mut self.symbols[quads]) {
            *symbols = s.line(round_quad(s, values, factor, 0.0));
        }
        scales
    }

    /// The candidate whose levels explain the most of each row.
    #[inline(always)]
    fn best_multiple<S: Simd>(&mut self, s: S, block: &Range<usize>, rms: S::F) -> S::F {
        let (factor, quads) = (
            s.div(s.splat(TRIAL_STEPS), rms),
            block.start * QUADS..block.end * QUADS,
        );
        // Neither symbols nor levels have been chosen yet, so their memory is free.
        let (bytes, bins) = (&mut *self.levels, &mut *self.symbols);
        for quad in quads {
            let mut scaled = magnitudes(s, &self.values[quad]);
            for x in &mut scaled {
                *x = s.mul(*x, factor);
            }
            let rounded = s.to_bytes(scaled);
            (bytes[quad], bins[quad]) = (s.line(rounded), s.line(Ranks::bins(s, rounded)));
        }
        let (mut best, mut multiple) = (s.zero(), s.splat(1.0));
        for (index, candidate) in SCALE_CANDIDATES.into_iter().enumerate() {
            let mut products = Products::new(s);
            for (code, quads) in self.packing.codes_in(block) {
                let [cross, squares] =
                    try_scale(s, code, index, &bytes[quads.clone()], &bins[quads]);
                products.add(s, code, cross, squares);
            }
            let explained = s.div(s.mul(products.cross, products.cross), products.squares);
            multiple = s.select_gt(explained, best, s.splat(candidate), multiple);
            best = s.max(explained, best);
        }
        multiple
    }
}

/// `⟨y, c⟩` and `⟨c, c⟩` for values `y` and levels `c`, weighted by the precision of each code.
struct Products<S: Simd> {
    cross: S::F,
    squares: S::F,
}

impl<S: Simd> Products<S> {
    #[inline(always)]
    fn new(s: S) -> Self {
        Self {
            cross: s.zero(),
            squares: s.zero(),
        }
    }

    /// Takes sums over the integer levels of one code.
    #[inline(always)]
    fn add(&mut self, s: S, code: &Code, cross: S::F, squares: S::F) {
        let weight = 1.0 / (code.unit * code.error);
        self.cross = s.mul_add(cross, s.splat(weight), self.cross);
        self.squares = s.mul_add(squares, s.splat(weight / code.unit), self.squares);
    }
}

/// `⟨y, c⟩` and `⟨c, c⟩` for byte magnitudes, and their nearest levels at one candidate.
#[inline(always)]
fn try_scale<S: Simd>(
    s: S,
    code: &Code,
    candidate: usize,
    magnitudes: &[Line],
    bins: &[Line],
) -> [S::F; 2] {
    let (ranks, positive) = (code.trial_ranks[candidate], code.positive_levels());
    let (mut cross, mut squares) = (s.splat_int(0), s.splat_int(0));
    for (bytes, bins) in magnitudes.iter().zip(bins) {
        let bytes = s.load_line(bytes);
        let levels = s.lookup(&positive, ranks.find(s, bytes, s.load_line(bins)));
        cross = s.dot_values::<true>(cross, bytes, levels);
        squares = s.dot_values::<true>(squares, levels, levels);
    }
    [s.to_float(cross), s.to_float(squares)]
}

/// Levels are whole, so the half-level in which a value lies tells which of them is nearest.
#[inline(always)]
fn choose_nearest<S: Simd>(
    s: S,
    code: &Code,
    values: &[[Floats; QUAD]],
    factor: S::F,
    symbols: &mut [Line],
) {
    let (ranks, factor) = (code.ranks, s.add(factor, factor));
    let (positive, all) = (
        s.splat_byte(1 << (code.bits - 1)),
        s.splat_byte((1 << code.bits) - 1),
    );
    for (values, symbols) in values.iter().zip(symbols) {
        let halves = round_quad(s, values, factor, -0.5);
        let negative = s.bytes_gt(s.splat_int(0), halves);
        let magnitudes = s.xor(halves, negative);
        let ranks = ranks.find(s, magnitudes, Ranks::bins(s, magnitudes));
        *symbols = s.line(s.xor(s.or(ranks, positive), s.and(negative, all)));
    }
}

#[inline(always)]
fn cross<S: Simd>(s: S, values: &[[Floats; QUAD]], levels: &[Line]) -> S::F {
    let mut sum = s.zero();
    for (values, levels) in values.iter().zip(levels) {
        sum = s.add(sum, dot(s, load_quad(s, values), widen_quad(s, levels)));
    }
    sum
}

#[inline(always)]
fn level_squares<S: Simd>(s: S, levels: &[Line]) -> S::F {
    let mut sum = s.splat_int(0);
    for levels in levels {
        let levels = s.load_line(levels);
        let negative = s.bytes_gt(s.splat_int(0), levels);
        let magnitudes = s.sub_bytes(s.xor(levels, negative), negative);
        sum = s.dot_values::<true>(sum, magnitudes, magnitudes);
    }
    s.to_float(sum)
}

#[inline(always)]
fn dot<S: Simd>(s: S, a: [S::F; QUAD], b: [S::F; QUAD]) -> S::F {
    let mut sum = s.mul(a[0], b[0]);
    for i in 1..QUAD {
        sum = s.mul_add(a[i], b[i], sum);
    }
    sum
}

/// Rounds finite numbers to the nearest, ties to even. `half`'s version would not be vectorised.
#[inline(always)]
fn to_bf16(floats: Floats) -> Halves {
    let mut halves = [0; LANES];
    for lane in 0..LANES {
        let bits = floats[lane].to_bits();
        halves[lane] = (bits.wrapping_add(0x7fff + (bits >> 16 & 1)) >> 16) as u16;
    }
    halves
}
