//! Moves the bits of up to sixteen rows between their tiles and lanes.
//!
//! A *column* is sixteen cells whose keys share vectors in a tile, and moves a vector at a time.
//! Any other batch moves a row at a time.

use bytemuck::{cast, cast_slice, cast_slice_mut};
use half::f16;

use crate::format::layout::{LINES_OF_HALVES, Layout, Packing, SLAB, TILE};
use crate::format::table::Side;
use crate::pool::SharedSlice;
use crate::simd::lanes::QUADS;
use crate::simd::{Floats, Halves, LANES, Line, Simd};

/// A row, and where it is stored.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub token: usize,
    pub head: usize,
    /// The first line of the tile.
    pub tile: usize,
    /// Within the tile.
    pub cell: usize,
}

/// The row of each lane.
#[derive(Clone, Copy)]
pub(crate) struct Batch<'a> {
    layout: &'a Layout,
    pub places: &'a [Place],
    pub is_column: bool,
}

impl<'a> Batch<'a> {
    /// Cuts places into batches, and keeps columns whole.
    pub fn cut(layout: &'a Layout, mut rest: &'a [Place]) -> impl Iterator<Item = Self> {
        let follows =
            |pair: &[Place]| pair[1].tile == pair[0].tile && pair[1].cell == pair[0].cell + 1;
        let starts_column = move |places: &[Place]| {
            places.first_chunk::<LANES>().is_some_and(|places| {
                places[0].cell.is_multiple_of(LANES) && places.windows(2).all(follows)
            })
        };
        std::iter::from_fn(move || {
            let most = rest.len().min(LANES);
            let column = (0..most).find(|&first| starts_column(&rest[first..]));
            let places = rest.split_off(..column.filter(|&first| first > 0).unwrap_or(most))?;
            (most > 0).then_some(Self {
                layout,
                places,
                is_column: layout.side == Side::Keys && column == Some(0),
            })
        })
    }

    #[inline(always)]
    fn tile<'l>(self, lines: &'l [Line], place: &Place) -> &'l [Line] {
        &lines[place.tile..][..self.layout.lines]
    }

    /// Reads f16 rows.
    #[inline(always)]
    pub fn halves<S: Simd>(self, s: S, lines: &[Line], out: &mut [Floats]) {
        let first = &self.places[0];
        if self.is_column {
            let columns = cast_slice::<_, [Halves; 4]>(self.tile(lines, first));
            for (out, columns) in out.iter_mut().zip(columns) {
                *out = s.floats(s.load_f16(&columns[first.cell / LANES]));
            }
            return;
        }
        for (slab, out) in out.as_chunks_mut::<SLAB>().0.iter_mut().enumerate() {
            let mut halves = [[0; LANES]; SLAB];
            for (lane, place) in self.places.iter().enumerate() {
                let tile = cast_slice::<_, u16>(self.tile(lines, place));
                for value in 0..SLAB {
                    halves[value][lane] =
                        tile[self.layout.half_index(place.cell, slab * SLAB + value)];
                }
            }
            for (out, halves) in out.iter_mut().zip(&halves) {
                *out = s.floats(s.load_f16(halves));
            }
        }
    }

    #[inline(always)]
    pub fn scales(self, lines: &[Line], packing: &Packing, block: usize) -> Halves {
        let (first, mut scales) = (&self.places[0], [0; LANES]);
        if self.is_column {
            return packing.scales(self.tile(lines, first))[block].as_chunks().0
                [first.cell / LANES];
        }
        for (scale, place) in scales.iter_mut().zip(self.places) {
            *scale = packing.scales(self.tile(lines, place))[block][place.cell];
        }
        scales
    }

    #[inline(always)]
    pub fn symbols<S: Simd>(self, s: S, lines: &[Line], packing: &Packing, out: &mut [Line]) {
        let (first, out) = (&self.places[0], out.as_chunks_mut().0);
        if self.is_column {
            for part in &packing.parts {
                part.column(
                    s,
                    self.tile(lines, first),
                    first.cell / LANES,
                    &mut out[part.slabs.clone()],
                );
            }
            return;
        }
        for (part, slab) in packing.slabs() {
            for (lane, place) in self.places.iter().enumerate() {
                let own = part.symbols(self.layout.side, self.tile(lines, place), slab, place.cell);
                for (quad, word) in out[slab].iter_mut().zip(cast::<_, [u32; QUADS]>(own)) {
                    quad[lane] = word;
                }
            }
        }
    }
}

/// The tiles of a batch, for writing.
pub(crate) struct Tiles<'a> {
    pub batch: Batch<'a>,
    lines: SharedSlice<'a, Line>,
}

impl<'a> Tiles<'a> {
    /// # Safety
    /// Nothing else uses the tiles of these places while the result lives.
    pub unsafe fn new(batch: Batch<'a>, lines: SharedSlice<'a, Line>) -> Self {
        Self { batch, lines }
    }

    #[inline(always)]
    fn tile(&mut self, lane: usize) -> (&mut [Line], usize) {
        let place = &self.batch.places[lane];
        // SAFETY: promised to `new`, and the borrow keeps this the only piece.
        (
            unsafe { self.lines.piece(place.tile, self.batch.layout.lines) },
            place.cell,
        )
    }

    /// Writes one ordinary row as f16.
    #[inline(always)]
    pub fn set_row<S: Simd>(&mut self, s: S, lane: usize, row: &[f32]) {
        let layout = self.batch.layout;
        let (tile, cell) = self.tile(lane);
        let tile = cast_slice_mut::<_, u16>(tile);
        for (slab, values) in row.as_chunks().0.iter().enumerate() {
            if layout.side == Side::Values {
                tile[layout.half_index(cell, slab * SLAB)..][..SLAB]
                    .copy_from_slice(&to_halves(s, values));
                continue;
            }
            for (value, half) in to_halves(s, values).into_iter().enumerate() {
                tile[layout.half_index(cell, slab * SLAB + value)] = half;
            }
        }
    }

    /// Writes keys as f16.
    #[inline(always)]
    pub fn set_halves<S: Simd>(&mut self, s: S, keys: &[Floats]) {
        for (slab, keys) in keys.as_chunks::<SLAB>().0.iter().enumerate() {
            let mut halves = [[0; LANES]; SLAB];
            for value in 0..SLAB {
                halves[value] = to_halves(s, &keys[value]);
            }
            self.set_by_cell(slab * SLAB, &halves);
        }
    }

    #[inline(always)]
    pub fn set_scales(&mut self, packing: &Packing, block: usize, scales: Halves) {
        self.set_by_cell(packing.scales_line / LINES_OF_HALVES + block, &[scales]);
    }

    /// Sees a tile as arrays of a half for each cell, and writes to those from `first`.
    #[inline(always)]
    fn set_by_cell<const N: usize>(&mut self, first: usize, halves: &[Halves; N]) {
        let Batch {
            places, is_column, ..
        } = self.batch;
        for lane in 0..if is_column { 1 } else { places.len() } {
            let (tile, cell) = self.tile(lane);
            let arrays = cast_slice_mut::<_, [u16; TILE]>(tile)[first..][..N]
                .iter_mut()
                .zip(halves);
            if is_column {
                arrays.for_each(|(array, halves)| array.as_chunks_mut().0[cell / LANES] = *halves);
            } else {
                arrays.for_each(|(array, halves)| array[cell] = halves[lane]);
            }
        }
    }

    #[inline(always)]
    pub fn set_symbols<S: Simd>(&mut self, s: S, packing: &Packing, symbols: &[Line]) {
        let (symbols, side) = (symbols.as_chunks::<QUADS>().0, self.batch.layout.side);
        if self.batch.is_column {
            let (tile, cell) = self.tile(0);
            for part in &packing.parts {
                part.set_column(s, tile, cell / LANES, &symbols[part.slabs.clone()]);
            }
            return;
        }
        for lane in 0..self.batch.places.len() {
            let (tile, cell) = self.tile(lane);
            for (part, slab) in packing.slabs() {
                let own = cast(symbols[slab].each_ref().map(|quad| quad[lane]));
                part.set_symbols(side, tile, slab, cell, own);
            }
        }
    }
}

#[inline(always)]
fn to_halves<S: Simd>(s: S, values: &Floats) -> Halves {
    s.to_f16(s.clamp(s.load(values), f16::MAX.to_f32_const()))
}
