//! The inner loop: a few registers of rows times a few tokens, with the sums in registers.

use std::ops::Range;

use super::blocks::each;
use super::input::{Quads, Summary};
use super::method::STRETCH;
use super::panel::{STRIPS, Strip};
use crate::simd::{Float, Register};

/// The most tokens in a tile.
const TOKENS: usize = 8;

/// What the weights of a tile are. These are the values of a const parameter.
pub(super) const SIGNED: u8 = 0;
pub(super) const WITH_MINIMA: u8 = 1;
pub(super) const SHORTS: u8 = 2;

/// One stretch of the activations of some tokens.
#[derive(Clone, Copy)]
pub(super) struct Inputs<'a> {
    /// By token.
    quads: &'a [Quads],
    /// `[quad][token]`, from the first of `quads`. Every quad is there for each of them.
    summaries: &'a [Summary],
    /// The distance between a token's summaries.
    stride: usize,
}

impl<'a> Inputs<'a> {
    /// Takes one stretch out of `[stretch][token]` and `[stretch][quad][token]`.
    #[inline(always)]
    pub fn new(
        quads: &'a [Quads],
        summaries: &'a [Summary],
        stretch: usize,
        tokens: usize,
    ) -> Self {
        Self {
            quads: &quads[stretch * tokens..][..tokens],
            summaries: &summaries[stretch * tokens * STRETCH..][..tokens * STRETCH],
            stride: tokens,
        }
    }

    #[inline(always)]
    pub fn tokens(self, first: usize, count: usize) -> Self {
        Self {
            quads: &self.quads[first..][..count],
            summaries: &self.summaries[first..],
            stride: self.stride,
        }
    }

    #[inline(always)]
    pub fn quads(&self) -> &'a [Quads] {
        self.quads
    }

    #[inline(always)]
    fn summaries(&self, quad: usize) -> &[Summary] {
        assert!(quad < STRETCH);
        let first = quad * self.stride;
        // SAFETY: `new` took every quad's summaries, and `tokens` keeps those of its tokens.
        unsafe {
            self.summaries
                .get_unchecked(first..first + self.quads.len())
        }
    }
}

/// Where a tile reads its weights, by register of rows and by quad.
pub(super) trait Source<R: Register> {
    fn quad(&self, strip: usize, quad: usize) -> &[R::V; 4];
    fn scale(&self, strip: usize, quad: usize) -> R::V;
    fn minimum(&self, strip: usize, quad: usize) -> R::V;
}

impl<R: Register> Source<R> for [Strip<R::V>; STRIPS] {
    #[inline(always)]
    fn quad(&self, strip: usize, quad: usize) -> &[R::V; 4] {
        &self[strip].quads[quad]
    }

    #[inline(always)]
    fn scale(&self, strip: usize, quad: usize) -> R::V {
        self[strip].scales[quad]
    }

    #[inline(always)]
    fn minimum(&self, strip: usize, quad: usize) -> R::V {
        self[strip].minima[quad]
    }
}

/// Adds the products of one span to `sums`, which is `[token][strip]`. `strips` and the number of
/// tokens must be constants where this is inlined.
#[inline(always)]
pub(super) fn add_span<R: Register, const KIND: u8>(
    r: R,
    weights: &impl Source<R>,
    strips: usize,
    inputs: Inputs,
    span: Range<usize>,
    sums: &mut [R::V],
) {
    assert!(span.start < span.end && span.end <= STRETCH);
    let tokens = inputs.quads.len();
    let pair_sums = R::PAIR_SUMS && KIND != SHORTS;
    let biased = R::BIASED && KIND == SIGNED;
    let head = inputs.summaries(span.start);
    let mut dots = [[r.zero(); TOKENS]; STRIPS];
    if biased && !pair_sums {
        start(r, &mut dots, strips, head);
    }
    for quad in span.clone() {
        if pair_sums {
            let (summaries, mut pairs) = (inputs.summaries(quad), [[r.zero(); TOKENS]; STRIPS]);
            if biased {
                start(r, &mut pairs, strips, summaries);
            }
            add_quad::<R, KIND>(r, weights, strips, inputs, quad, &mut pairs);
            for token in 0..tokens {
                let steps = [summaries[token].steps; 4];
                for strip in 0..strips {
                    dots[strip][token] =
                        r.dot_shorts(dots[strip][token], pairs[strip][token], &steps, 0);
                }
            }
        } else {
            add_quad::<R, KIND>(r, weights, strips, inputs, quad, &mut dots);
        }
    }
    for token in 0..tokens {
        for strip in 0..strips {
            let mut dot = dots[strip][token];
            if R::MATRIX_UNIT && KIND != SHORTS && tokens > 1 {
                dot = r.by_token(dots[strip].as_chunks().0[token / 2])[token % 2];
            }
            let product = Float(r, r.to_float(dot)) * head[token].scale;
            let sum = &mut sums[token * strips + strip];
            *sum = r.mul_add(product.1, weights.scale(strip, span.start), *sum);
            if KIND == WITH_MINIMA {
                let total = r.float(head[token].total).1;
                *sum = r.mul_add(total, weights.minimum(strip, span.start), *sum);
            }
        }
    }
}

#[inline(always)]
fn start<R: Register>(
    r: R,
    sums: &mut [[R::V; TOKENS]; STRIPS],
    strips: usize,
    summaries: &[Summary],
) {
    for token in 0..summaries.len() {
        for strip in 0..strips {
            sums[strip][token] = r.splat(summaries[token].start);
        }
    }
}

#[inline(always)]
fn add_quad<R: Register, const KIND: u8>(
    r: R,
    weights: &impl Source<R>,
    strips: usize,
    inputs: Inputs,
    quad: usize,
    sums: &mut [[R::V; TOKENS]; STRIPS],
) {
    let tokens = inputs.quads.len();
    if R::MATRIX_UNIT && KIND != SHORTS && tokens > 1 {
        for strip in 0..strips {
            let weights = r.arrange_bytes(*weights.quad(strip, quad));
            for pair in 0..tokens.div_ceil(2) {
                let both = each!(i => &inputs.quads[(2 * pair + i).min(tokens - 1)][quad]);
                let sums = &mut sums[strip].as_chunks_mut().0[pair];
                *sums = r.dot_matrix(*sums, weights, both);
            }
        }
        return;
    }
    for word in 0..4 {
        for token in 0..tokens {
            for strip in 0..strips {
                let (sum, input) = (&mut sums[strip][token], &inputs.quads[token][quad]);
                let weights = weights.quad(strip, quad)[word];
                *sum = if KIND == SHORTS {
                    r.dot_shorts(*sum, weights, input, word)
                } else {
                    r.dot_bytes(*sum, weights, input, word)
                };
            }
        }
    }
}
