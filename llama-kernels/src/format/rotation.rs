//! Fixed random rotations, which make a row's values look like draws from one normal.
//!
//! Saved rows depend on these constants, so they come from our own generator and from arithmetic
//! that rounds alike on every platform.

use std::ops::Range;

use crate::simd::lanes::load_quad;
use crate::simd::{Floats, LANES, Simd};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Rotation {
    /// Random signs, then a Hadamard transform of each part.
    Hadamard,
    /// The same on every 32 values.
    Hadamard32,
    /// Two copies of the row, each with its own signs and Hadamard transform.
    Sketch,
    Givens,
    Rotor,
    Quaternion,
}

/// One orthogonal factor of a rotation.
#[derive(Clone, Debug)]
pub(crate) enum Step {
    /// On a power of two of slabs. The signs also carry the normalisation.
    Hadamard {
        first_slab: usize,
        signs: Vec<Floats>,
    },
    /// A block-diagonal matrix: `diagonals[d][i]` is the entry in row `i` and column `i + d - REACH`.
    Banded { diagonals: Vec<Vec<f32>> },
}

pub(super) const REACH: usize = 3;

impl Rotation {
    pub(crate) fn copies(self) -> usize {
        if self == Self::Sketch { 2 } else { 1 }
    }

    /// How many neighbours a local rotation mixes; 0 for the others.
    fn group(self) -> usize {
        match self {
            Self::Givens => 2,
            Self::Rotor => 3,
            Self::Quaternion => 4,
            _ => 0,
        }
    }

    /// Whether an outlier stays among a few neighbours.
    pub(crate) fn is_local(self) -> bool {
        self.group() > 0
    }

    /// The factors for a row whose parts cover these slabs.
    pub(crate) fn steps(self, parts: &[Range<usize>]) -> Vec<Step> {
        let slabs = parts.last().map_or(0, |part| part.end);
        let every = |size: usize| {
            (0..slabs)
                .step_by(size)
                .map(|first| first..slabs.min(first + size))
                .collect()
        };
        let mut random = SplitMix(0x6c6c_616d_612d_7273);
        let spans: Vec<_> = match self {
            Self::Hadamard => parts.to_vec(),
            Self::Hadamard32 => every(2),
            Self::Sketch => every(slabs / 2),
            _ => return vec![banded(slabs, self.group(), &mut random)],
        };
        spans
            .into_iter()
            .flat_map(|span| hadamards(span, &mut random))
            .collect()
    }
}

/// A span that is no power of two gets two transforms, which overlap.
fn hadamards(span: Range<usize>, random: &mut SplitMix) -> Vec<Step> {
    let slabs = 1 << span.len().ilog2();
    let magnitude = 1.0 / ((slabs * LANES) as f32).sqrt();
    let mut starts = vec![span.start, span.end - slabs];
    starts.dedup();
    let mut step = |first_slab| {
        let signs =
            (0..slabs).map(|_| std::array::from_fn(|_| magnitude.copysign(random.uniform())));
        Step::Hadamard {
            first_slab,
            signs: signs.collect(),
        }
    };
    starts.into_iter().map(&mut step).collect()
}

fn banded(slabs: usize, group: usize, random: &mut SplitMix) -> Step {
    let width = slabs * LANES;
    let mut diagonals = vec![vec![0.0; width]; 2 * REACH + 1];
    for first in (0..width).step_by(group) {
        let size = group.min(width - first);
        let matrix = small_rotation(size, random);
        for row in 0..size {
            for column in 0..size {
                diagonals[REACH + column - row][first + row] = matrix[row][column];
            }
        }
    }
    Step::Banded { diagonals }
}

/// A random rotation of up to four dimensions, in the top left corner.
#[rustfmt::skip]
fn small_rotation(size: usize, random: &mut SplitMix) -> [[f32; 4]; 4] {
    let [w, x, y, z] = random.unit_vector(if size == 3 { 4 } else { size });
    if size == 3 {
        // The rotor's sandwich product q v q*.
        [[1.0 - 2.0 * (y * y + z * z), 2.0 * (x * y - w * z), 2.0 * (x * z + w * y), 0.0],
         [2.0 * (x * y + w * z), 1.0 - 2.0 * (x * x + z * z), 2.0 * (y * z - w * x), 0.0],
         [2.0 * (x * z - w * y), 2.0 * (y * z + w * x), 1.0 - 2.0 * (x * x + y * y), 0.0],
         [0.0; 4]]
    } else {
        // Multiplication from the left by a unit quaternion, complex number or sign.
        [[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]]
    }
}

struct SplitMix(u64);

impl SplitMix {
    /// In [-1, 1).
    fn uniform(&mut self) -> f32 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let z = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (z >> 40) as f32 / (1 << 23) as f32 - 1.0
    }

    fn unit_vector(&mut self, size: usize) -> [f32; 4] {
        loop {
            let point: [f32; 4] =
                std::array::from_fn(|i| if i < size { self.uniform() } else { 0.0 });
            let length = point.iter().map(|x| x * x).sum::<f32>().sqrt();
            if (0.1..=1.0).contains(&length) {
                return point.map(|x| x / length);
            }
        }
    }
}

impl Step {
    /// Multiplies rows by this factor, or by its transpose.
    #[inline(always)]
    pub(super) fn apply<S: Simd, const TRANSPOSED: bool>(
        &self,
        s: S,
        rotation: Rotation,
        rows: &mut [Floats],
    ) {
        match self {
            Self::Hadamard { first_slab, signs } => {
                let signs = signs.as_flattened();
                let span = &mut rows[first_slab * LANES..][..signs.len()];
                // The stages commute, so the signs join whichever end the nearest two are at.
                if TRANSPOSED {
                    far_stages(s, span);
                }
                for (values, signs) in span.as_chunks_mut().0.iter_mut().zip(signs.as_chunks().0) {
                    let x = match TRANSPOSED {
                        true => signed(s, two_stages(s, load_quad(s, values)), signs),
                        false => two_stages(s, signed(s, load_quad(s, values), signs)),
                    };
                    for i in 0..4 {
                        values[i] = s.floats(x[i]);
                    }
                }
                if !TRANSPOSED {
                    far_stages(s, span);
                }
            }
            Self::Banded { diagonals } => {
                // The last block may be smaller than the rest.
                let mut first = 0;
                macro_rules! blocks {
                    ($($size:literal)*) => {$(
                        if $size <= rotation.group() {
                            first = multiply_blocks::<S, TRANSPOSED, $size>(s, diagonals, rows, first);
                        }
                    )*};
                }
                blocks!(4 3 2 1);
                debug_assert_eq!(first, rows.len());
            }
        }
    }
}

#[inline(always)]
fn signed<S: Simd>(s: S, mut x: [S::F; 4], signs: &[f32; 4]) -> [S::F; 4] {
    for i in 0..4 {
        x[i] = s.mul(x[i], s.splat(signs[i]));
    }
    x
}

/// The Hadamard transform of four values.
#[inline(always)]
fn two_stages<S: Simd>(s: S, [a, b, c, d]: [S::F; 4]) -> [S::F; 4] {
    let (a, b, c, d) = (s.add(a, b), s.sub(a, b), s.add(c, d), s.sub(c, d));
    [s.add(a, c), s.add(b, d), s.sub(a, c), s.sub(b, d)]
}

/// The stages of a Hadamard transform that join values four or more apart.
#[inline(always)]
fn far_stages<S: Simd>(s: S, values: &mut [Floats]) {
    let mut distance = 4;
    while 4 * distance <= values.len() {
        let mut rest = &mut *values;
        while let Some(group) = rest.split_off_mut(..4 * distance) {
            let (low, high) = group.split_at_mut(2 * distance);
            let ((a, b), (c, d)) = (low.split_at_mut(distance), high.split_at_mut(distance));
            for ((a, b), (c, d)) in a.iter_mut().zip(b).zip(c.iter_mut().zip(d)) {
                let x = two_stages(s, [s.load(a), s.load(b), s.load(c), s.load(d)]);
                (*a, *b, *c, *d) = (
                    s.floats(x[0]),
                    s.floats(x[1]),
                    s.floats(x[2]),
                    s.floats(x[3]),
                );
            }
        }
        distance *= 4;
    }
    let (low, high) = values.split_at_mut(distance);
    for (low, high) in low.iter_mut().zip(high) {
        let (a, b) = (s.load(low), s.load(high));
        (*low, *high) = (s.floats(s.add(a, b)), s.floats(s.sub(a, b)));
    }
}

/// Multiplies each whole group of `N` from `first` by its block, and returns where they end.
#[inline(always)]
fn multiply_blocks<S: Simd, const TRANSPOSED: bool, const N: usize>(
    s: S,
    diagonals: &[Vec<f32>],
    values: &mut [Floats],
    mut first: usize,
) -> usize {
    for group in values[first..].as_chunks_mut::<N>().0 {
        let inputs = *group;
        for row in 0..N {
            let mut sum = s.zero();
            for column in 0..N {
                let (i, j) = if TRANSPOSED {
                    (column, row)
                } else {
                    (row, column)
                };
                sum = s.mul_add(
                    s.load(&inputs[column]),
                    s.splat(diagonals[REACH + j - i][first + i]),
                    sum,
                );
            }
            group[row] = s.floats(sum);
        }
        first += N;
    }
    first
}
