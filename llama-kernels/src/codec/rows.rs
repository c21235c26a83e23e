//! Encodes and decodes the rows of up to sixteen cells at a time.

use super::batch::{Batch, Place, Tiles};
use super::conditioning::Conditioning;
use super::quantize::Quantizer;
use super::rope::ConditionedRope;
use super::trellis::Search;
use crate::format::layout::{Layout, SLAB};
use crate::pool::SharedSlice;
use crate::scratch::{Arena, Lines};
use crate::simd::lanes::{self, QUAD, QUADS};
use crate::simd::{Floats, LANES, Line, Simd, outlined};

/// A layout, with the memory that coding its rows needs.
pub(crate) struct Codec<'a> {
    layout: &'a Layout,
    memory: Lines,
    searches: Vec<Search>,
}

/// Rows side by side, at each stage.
struct Stages<'a> {
    plain: &'a mut [Floats],
    rotated: &'a mut [Floats],
    symbols: &'a mut [Line],
    levels: &'a mut [Line],
}

impl<'a> Stages<'a> {
    #[inline(always)]
    fn new(layout: &Layout, memory: &'a mut [Line]) -> Self {
        Self::in_arena(layout, &mut Arena::new(memory))
    }

    #[inline(always)]
    fn in_arena(layout: &Layout, arena: &mut Arena<'a>) -> Self {
        let slabs = layout.packing.as_ref().map_or(0, |packing| packing.slabs);
        Self {
            plain: arena.take(layout.head_size),
            rotated: arena.take(slabs * SLAB),
            symbols: arena.take(slabs * QUADS),
            levels: arena.take(slabs * QUADS),
        }
    }
}

impl<'a> Codec<'a> {
    pub(crate) fn new(layout: &'a Layout) -> Self {
        Self {
            layout,
            memory: Lines::new(Arena::count(|arena| Stages::in_arena(layout, arena))),
            searches: Vec::new(),
        }
    }

    /// Encodes a batch, whose heads may differ.
    #[inline(always)]
    pub(crate) fn encode<'r, S: Simd>(
        &mut self,
        s: S,
        mut tiles: Tiles,
        row: impl Fn(&Place) -> &'r [f32],
        conditioning: impl Fn(usize) -> Conditioning<'r>,
    ) {
        let (layout, places) = (self.layout, tiles.batch.places);
        let (stages, head) = (Stages::new(layout, &mut self.memory), places[0].head);
        if layout.packing.is_none() && !tiles.batch.is_column {
            for (lane, place) in places.iter().enumerate() {
                tiles.set_row(s, lane, row(place));
            }
            return;
        }
        if places.iter().all(|place| place.head == head) {
            lanes::gather(s, places.len(), |lane| row(&places[lane]), stages.plain);
            conditioning(head).condition(s, stages.plain, stages.rotated);
        } else {
            stages.rotated.fill([0.0; LANES]);
            for (lane, place) in places.iter().enumerate() {
                conditioning(place.head).condition_lane(row(place), lane, stages.rotated);
            }
        }
        self.store(s, tiles);
    }

    /// Decodes a batch of one head, into rows of `out` that start `stride` vectors apart.
    #[inline(always)]
    pub(crate) fn decode<S: Simd>(
        &mut self,
        s: S,
        batch: Batch,
        lines: &[Line],
        conditioning: Conditioning,
        out: &mut [Floats],
        stride: usize,
    ) {
        self.load(s, batch, lines);
        let Stages { plain, rotated, .. } = Stages::new(self.layout, &mut self.memory);
        conditioning.restore(s, rotated, s.splat(1.0), plain);
        lanes::scatter(s, batch.places.len(), plain, out, stride);
    }

    /// Decodes, applies RoPE to and encodes a batch whose places all lie in `tile`, which is their line 0.
    #[inline(always)]
    pub(crate) fn apply_rope<S: Simd>(
        &mut self,
        s: S,
        batch: Batch,
        tile: &mut [Line],
        pairs: &[ConditionedRope],
    ) {
        self.load(s, batch, tile);
        let stages = Stages::new(self.layout, &mut self.memory);
        let rows = if self.layout.packing.is_some() {
            stages.rotated
        } else {
            stages.plain
        };
        for pair in pairs {
            pair.apply(s, rows);
        }
        // SAFETY: the tile is borrowed.
        self.store(s, unsafe { Tiles::new(batch, SharedSlice::new(tile)) });
    }

    /// Stores the conditioned rows, or for f16 the plain ones.
    #[inline(always)]
    fn store<S: Simd>(&mut self, s: S, mut tiles: Tiles) {
        let stages = Stages::new(self.layout, &mut self.memory);
        let Some(packing) = &self.layout.packing else {
            return outlined!(s, tiles.set_halves(s, stages.plain));
        };
        outlined!(s, packing.rotate(s, stages.rotated));
        let mut quantizer = Quantizer {
            packing,
            rows: tiles.batch.places.len(),
            values: stages.rotated.as_chunks().0,
            symbols: stages.symbols,
            levels: stages.levels,
            searches: &mut self.searches,
        };
        for (block, slabs) in packing.blocks.iter().enumerate() {
            tiles.set_scales(packing, block, outlined!(s, quantizer.block(s, slabs)));
        }
        outlined!(s, tiles.set_symbols(s, packing, stages.symbols));
    }

    /// The reverse of [`Self::store`].
    #[inline(always)]
    fn load<S: Simd>(&mut self, s: S, batch: Batch, lines: &[Line]) {
        let stages = Stages::new(self.layout, &mut self.memory);
        let Some(packing) = &self.layout.packing else {
            return outlined!(s, batch.halves(s, lines, stages.plain));
        };
        outlined!(s, {
            batch.symbols(s, lines, packing, stages.symbols);
            for (code, quads) in packing.codes_in(&(0..packing.slabs)) {
                code.to_levels(s, &stages.symbols[quads.clone()], &mut stages.levels[quads]);
            }
            let rotated = stages.rotated.as_chunks_mut::<QUAD>().0;
            for (block, slabs) in packing.blocks.iter().enumerate() {
                let scales = s.load_bf16(&batch.scales(lines, packing, block));
                for (code, quads) in packing.codes_in(slabs) {
                    let scales = s.mul(scales, s.splat(1.0 / code.unit));
                    for (levels, out) in
                        stages.levels[quads.clone()].iter().zip(&mut rotated[quads])
                    {
                        for (level, out) in lanes::widen_quad(s, levels).into_iter().zip(out) {
                            *out = s.floats(s.mul(level, scales));
                        }
                    }
                }
            }
            packing.rotate_back(s, stages.rotated);
        });
    }
}
