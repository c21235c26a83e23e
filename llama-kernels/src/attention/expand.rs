//! Expands a packed tile to one byte for each level.

use bytemuck::cast_ref;

use crate::format::code::Trellis;
use crate::format::layout::{Layout, Packing, Part, Plane};
use crate::format::table::Side;
use crate::scratch::Arena;
use crate::simd::{Floats, Halves, LANES, Line, Simd, outlined};

/// The 16 vectors of a slab.
pub(super) type Slab = [Line; 16];
/// One float for each cell of a tile.
pub(super) type Cells = [Floats; 4];

/// One side of a tile, ready to be multiplied.
pub(super) struct Expanded<'a> {
    pub slabs: &'a mut [Slab],
    /// By block.
    pub scales: &'a mut [Cells],
}

/// What a back end's dot products want added to every level.
#[inline(always)]
pub(super) fn level_offset<S: Simd>(side: Side, full: bool) -> u8 {
    let unsigned = if side == Side::Keys {
        S::UNSIGNED_KEYS
    } else {
        S::UNSIGNED_VALUES
    };
    u8::from(unsigned) * if full { 128 } else { 64 }
}

/// Asks for the next tile a few lines at a time, since a burst would stall the work at hand.
#[derive(Clone, Copy)]
pub(super) struct Prefetcher {
    next: *const Line,
    end: *const Line,
}

impl Prefetcher {
    /// For the tile that follows the one at `tile`.
    pub fn after(tile: &[Line], tile_lines: usize) -> Self {
        let next = tile.as_ptr().wrapping_add(tile_lines);
        Self {
            next,
            end: next.wrapping_add(tile_lines),
        }
    }

    #[inline(always)]
    pub fn advance<S: Simd>(&mut self, s: S, lines: usize) {
        if self.next < self.end {
            for line in 0..lines {
                s.prefetch(self.next.wrapping_add(line).cast());
            }
            self.next = self.next.wrapping_add(lines);
        }
    }
}

impl<'a> Expanded<'a> {
    /// Empty for f16.
    pub fn new(arena: &mut Arena<'a>, layout: &Layout) -> Self {
        let packing = layout.packing.as_ref();
        Self {
            slabs: arena.take(packing.map_or(0, |packing| packing.slabs)),
            scales: arena.take(packing.map_or(0, |packing| packing.blocks.len())),
        }
    }

    #[inline(always)]
    pub fn fill<S: Simd>(
        &mut self,
        s: S,
        packing: &Packing,
        side: Side,
        tile: &[Line],
        ahead: &mut Prefetcher,
    ) {
        let offset = level_offset::<S>(side, packing.is_full());
        for part in &packing.parts {
            let slabs = &mut self.slabs[part.slabs.clone()];
            let tables = part.code.shuffle_tables(offset);
            macro_rules! unpack {
                ($bits:literal, $levels:literal) => {
                    outlined!(
                        s,
                        unpack::<S, $bits, $levels>(s, part, tile, &tables, offset, slabs, ahead)
                    )
                };
            }
            match (part.code.bits, part.code.trellis.is_some()) {
                (1, false) => unpack!(1, true),
                (2, false) => unpack!(2, true),
                (3, false) => unpack!(3, true),
                (4, false) => unpack!(4, true),
                (5, false) => unpack!(5, true),
                (8, false) => unpack!(8, true),
                (2, true) => unpack!(2, false),
                (3, true) => unpack!(3, false),
                _ => unreachable!("no format has such a code"),
            }
            match (&part.code.trellis, side) {
                (None, _) => {}
                (Some(trellis), Side::Keys) => {
                    outlined!(s, follow::<S, true>(s, trellis, &tables[0], slabs))
                }
                (Some(trellis), Side::Values) => {
                    outlined!(s, follow::<S, false>(s, trellis, &tables[0], slabs))
                }
            }
        }
        for (floats, halves) in self.scales.iter_mut().zip(packing.scales(tile)) {
            for (floats, halves) in floats.iter_mut().zip(cast_ref::<_, [Halves; 4]>(halves)) {
                *floats = s.floats(s.load_bf16(halves));
            }
        }
    }
}

/// Repeats a statement with a constant `$index` of 0 to 15, so that shifts are immediate.
macro_rules! for_each_vector {
    ($index:ident => $body:expr) => {
        for_each_vector!($index => $body; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    ($index:ident => $body:expr; $($value:literal)*) => {
        $({ let $index: usize = $value; $body })*
    };
}

/// Writes the symbols of a part, or with `LEVELS` their levels.
#[inline(always)]
fn unpack<S: Simd, const BITS: usize, const LEVELS: bool>(
    s: S,
    part: &Part,
    tile: &[Line],
    tables: &[[u8; 16]; 2],
    offset: u8,
    slabs: &mut [Slab],
    ahead: &mut Prefetcher,
) {
    let tables = *tables;
    let offset = s.splat_byte(offset);
    for (slab, lines) in slabs
        .iter_mut()
        .zip(tile[part.first_line..].chunks_exact(2 * BITS))
    {
        ahead.advance(s, BITS.div_ceil(2));
        for_each_vector!(vector => slab[vector] = s.line(unpack_vector::<S, BITS, LEVELS>(s, lines, vector, &tables, offset)));
    }
}

#[inline(always)]
fn unpack_vector<S: Simd, const BITS: usize, const LEVELS: bool>(
    s: S,
    lines: &[Line],
    vector: usize,
    tables: &[[u8; 16]; 2],
    offset: S::I,
) -> S::I {
    if BITS == 8 {
        return s.xor(s.load_line(&lines[vector]), offset);
    }
    let (low, top) = const { Plane::of(BITS) };
    let mut symbols = plane_at(s, lines, low, vector, 0);
    if let Some(top) = top {
        // A fifth bit picks the table: a shuffle gives zero where bit 7 is set.
        symbols = s.or(
            symbols,
            plane_at(
                s,
                lines,
                top,
                vector,
                if BITS == 5 { 7 } else { top.first_bit },
            ),
        );
    }
    if BITS == 5 {
        s.lookup_either(tables, symbols)
    } else if LEVELS {
        s.lookup(&tables[0], symbols)
    } else {
        symbols
    }
}

/// One plane of a vector, moved to `bit` of each byte.
#[inline(always)]
fn plane_at<S: Simd>(s: S, lines: &[Line], plane: Plane, vector: usize, bit: usize) -> S::I {
    let (line, from) = plane.locate(vector);
    let packed = s.load_line(&lines[line]);
    let moved = if from >= bit {
        s.shr(packed, (from - bit) as u32)
    } else {
        s.shl(packed, (bit - from) as u32)
    };
    s.and(moved, s.splat_byte((plane.mask() << bit) as u8))
}

/// Replaces trellis symbols by their levels. A row's values run through the bytes of every fourth
/// vector for keys, and through the lanes of every sixteenth for values.
#[inline(always)]
fn follow<S: Simd, const KEYS: bool>(
    s: S,
    trellis: &Trellis,
    levels: &[u8; 16],
    slabs: &mut [Slab],
) {
    let (vectors, stride) = (slabs.as_flattened_mut(), if KEYS { 4 } else { LANES });
    for first in 0..stride {
        trellis.follow::<S, KEYS>(s, levels, vectors[first..].iter_mut().step_by(stride));
    }
}
