//! The two matrix products of attention, on bytes and on halves.
//!
//! Each keeps `R` rows × `C` vectors of sums in registers. A row's operand is broadcast, and the
//! tile is laid out so that no sum ever runs across lanes.

use std::ops::Range;

use bytemuck::cast_slice;

use super::expand::{Cells, Prefetcher, Slab, level_offset};
use super::query::Run;
use crate::format::layout::TILE;
use crate::format::table::Side;
use crate::simd::lanes::QUADS;
use crate::simd::{Floats, Halves, LANES, Line, Simd, outlined};

/// Rows that are multiplied together.
pub(super) const GROUP: usize = 4;

pub(super) trait Product: Sized {
    /// Computes `R` rows from `row`, which starts a group, by `C` vectors from `column`.
    fn compute<S: Simd, const R: usize, const C: usize>(&mut self, s: S, row: usize, column: usize);

    /// Takes the operands by value, so that they stay in registers while sums are stored.
    #[inline(always)]
    fn cover<S: Simd>(self, s: S, rows: usize, columns: Range<usize>) -> Self {
        let whole = rows - rows % GROUP;
        let this = self.groups::<S, GROUP>(s, 0..whole, columns.clone());
        match rows % GROUP {
            0 => this,
            1 => this.groups::<S, 1>(s, whole..rows, columns),
            2 => this.groups::<S, 2>(s, whole..rows, columns),
            _ => this.groups::<S, 3>(s, whole..rows, columns),
        }
    }

    #[inline(always)]
    fn groups<S: Simd, const R: usize>(
        self,
        s: S,
        rows: Range<usize>,
        columns: Range<usize>,
    ) -> Self {
        if rows.is_empty() {
            return self;
        }
        outlined!(s, {
            let (mut this, mut rows, columns) = (self, rows, columns);
            while !rows.is_empty() {
                this.across::<S, R>(s, rows.start, columns.clone());
                rows.start += GROUP;
            }
            this
        })
    }

    #[inline(always)]
    fn across<S: Simd, const R: usize>(&mut self, s: S, row: usize, mut columns: Range<usize>) {
        macro_rules! take {
            ($($width:literal)*) => {$(
                if const { R * $width <= S::ACCUMULATORS } {
                    while columns.len() >= $width {
                        self.compute::<S, R, $width>(s, row, columns.start);
                        columns.start += $width;
                    }
                }
            )*};
        }
        take!(4 2 1);
    }
}

/// One step of a product: adds `row[r] * column[c]` to each of the `R` × `C` sums.
macro_rules! add_outer_product {
    ($sums:ident, |$r:ident| $row:expr, |$c:ident| $column:expr, |$sum:ident, $a:ident, $b:ident| $mul_add:expr) => {{
        let mut columns = $sums[0];
        for $c in 0..C {
            columns[$c] = $column;
        }
        for $r in 0..R {
            let $a = $row;
            for c in 0..C {
                let ($sum, $b) = ($sums[$r][c], columns[c]);
                $sums[$r][c] = $mul_add;
            }
        }
    }};
}

#[inline(always)]
fn widened<S: Simd, const FULL: bool>(s: S, sum: S::I) -> S::F {
    s.to_float(if FULL { sum } else { s.widen(sum) })
}

/// Byte queries × expanded keys. A column is 16 cells.
pub(super) struct ByteScores<'a, const FULL: bool> {
    pub keys: &'a [Slab],
    /// By block.
    pub scales: &'a [Cells],
    /// By slab, side by side.
    pub queries: &'a [[Line; QUADS]],
    pub runs: &'a [Run],
    pub out: &'a mut [Cells],
    pub ahead: Prefetcher,
}

impl<const FULL: bool> Product for ByteScores<'_, FULL> {
    #[inline(always)]
    fn compute<S: Simd, const R: usize, const C: usize>(
        &mut self,
        s: S,
        row: usize,
        column: usize,
    ) {
        assert!(column <= 4 - C && row <= LANES - R);
        let (keys, scales) = (self.keys, self.scales);
        let queries = &self.queries[..keys.len()];
        let out = &mut self.out[row..][..R];
        for run in self.runs {
            let slabs = run.first_slab..run.end_slab;
            let mut sums = [[s.splat_int(0); C]; R];
            for r in 0..R {
                sums[r] = [s.splat_int(run.starts[row + r]); C];
            }
            for (keys, query) in keys[slabs.clone()].iter().zip(&queries[slabs]) {
                self.ahead.advance(s, C * if FULL { 3 } else { 2 });
                for quad in 0..4 {
                    add_outer_product!(
                        sums,
                        |r| s.splat_int(query[quad][row + r]),
                        |c| s.load_line(&keys[quad * 4 + column + c]),
                        |sum, query, keys| s.dot_keys::<FULL>(sum, query, keys)
                    );
                }
            }
            let scales = &scales[run.block];
            for r in 0..R {
                for c in 0..C {
                    let (out, scale) = (&mut out[r][column + c], s.load(&scales[column + c]));
                    let sum = widened::<S, FULL>(s, sums[r][c]);
                    *out = s.floats(match run.first_slab {
                        0 => s.mul(sum, scale),
                        _ => s.mul_add(sum, scale, s.load(out)),
                    });
                }
            }
        }
    }
}

/// Byte weights × one block of expanded values. A column is a slab.
pub(super) struct ByteSums<'a, const FULL: bool> {
    pub values: &'a [Slab],
    /// By row, as is `steps`.
    pub weights: &'a [Line],
    pub steps: &'a [f32],
    pub out: &'a mut [Floats],
    pub out_stride: usize,
    pub ahead: Prefetcher,
}

impl<const FULL: bool> Product for ByteSums<'_, FULL> {
    #[inline(always)]
    fn compute<S: Simd, const R: usize, const C: usize>(
        &mut self,
        s: S,
        row: usize,
        column: usize,
    ) {
        let (values, weights) = (&self.values[column..][..C], &self.weights[row..][..R]);
        let mut sums = [[s.splat_int(0); C]; R];
        let offset = i32::from(level_offset::<S>(Side::Values, FULL));
        if offset != 0 {
            for r in 0..R {
                let (weights, ones) = (s.load_line(&weights[r]), s.splat_byte(1));
                let totals = s.line(s.dot_values::<true>(s.splat_int(0), weights, ones));
                let total = totals.iter().sum::<u32>() as i32;
                sums[r] = [s.splat_int((-offset * total) as u32); C];
            }
        }
        self.ahead.advance(s, 4 * C);
        for word in 0..LANES {
            add_outer_product!(
                sums,
                |r| s.splat_int(weights[r][word]),
                |c| s.load_line(&values[c][word]),
                |sum, weights, values| s.dot_values::<FULL>(sum, weights, values)
            );
        }
        for (r, &step) in self.steps[row..][..R].iter().enumerate() {
            let out = &mut self.out[(row + r) * self.out_stride + column..][..C];
            for c in 0..C {
                out[c] = s.floats(s.mul_add(
                    widened::<S, FULL>(s, sums[r][c]),
                    s.splat(step),
                    s.load(&out[c]),
                ));
            }
        }
    }
}

/// One side of an f16 tile, which is converted as it is read.
#[derive(Clone, Copy)]
pub(super) struct HalfTile<'a> {
    halves: &'a [Halves],
    /// Bytes to the same place in the next tile.
    stride: usize,
}

impl<'a> HalfTile<'a> {
    pub fn new(tile: &'a [Line], tile_lines: usize) -> Self {
        Self {
            halves: cast_slice(tile),
            stride: tile_lines * size_of::<Line>(),
        }
    }

    #[inline(always)]
    fn load<S: Simd>(self, s: S, halves: &Halves) -> S::F {
        s.prefetch(halves.as_ptr().cast::<u8>().wrapping_add(self.stride));
        s.load_f16(halves)
    }
}

/// Float queries × f16 keys. A column is 16 cells.
pub(super) struct HalfScores<'a> {
    pub keys: HalfTile<'a>,
    /// Side by side.
    pub queries: &'a [Floats],
    pub out: &'a mut [Cells],
}

impl Product for HalfScores<'_> {
    #[inline(always)]
    fn compute<S: Simd, const R: usize, const C: usize>(
        &mut self,
        s: S,
        row: usize,
        column: usize,
    ) {
        assert!(column <= 4 - C && row <= LANES - R);
        let keys: &[[Halves; 4]] = self.keys.halves.as_chunks().0;
        let mut sums = [[s.zero(); C]; R];
        for (keys, query) in keys.iter().zip(self.queries) {
            add_outer_product!(
                sums,
                |r| s.splat(query[row + r]),
                |c| self.keys.load(s, &keys[column + c]),
                |sum, query, keys| s.mul_add(query, keys, sum)
            );
        }
        for r in 0..R {
            for c in 0..C {
                self.out[row + r][column + c] = s.floats(sums[r][c]);
            }
        }
    }
}

/// Float weights × f16 values. A column is a slab.
pub(super) struct HalfSums<'a> {
    pub values: HalfTile<'a>,
    /// Those whose weights may not be zero.
    pub cells: Range<usize>,
    pub weights: &'a [Cells],
    pub out: &'a mut [Floats],
    pub out_stride: usize,
}

impl Product for HalfSums<'_> {
    #[inline(always)]
    fn compute<S: Simd, const R: usize, const C: usize>(
        &mut self,
        s: S,
        row: usize,
        column: usize,
    ) {
        let weights = &self.weights[row..][..R];
        let slabs = self.values.halves.len() / TILE;
        let mut sums = [[s.zero(); C]; R];
        for r in 0..R {
            for c in 0..C {
                sums[r][c] = s.load(&self.out[(row + r) * self.out_stride + column + c]);
            }
        }
        for cell in self.cells.start..self.cells.end.min(TILE) {
            let values = &self.values.halves[cell * slabs + column..][..C];
            add_outer_product!(
                sums,
                |r| s.splat(weights[r].as_flattened()[cell]),
                |c| self.values.load(s, &values[c]),
                |sum, weight, values| s.mul_add(weight, values, sum)
            );
        }
        for r in 0..R {
            for c in 0..C {
                self.out[(row + r) * self.out_stride + column + c] = s.floats(sums[r][c]);
            }
        }
    }
}
