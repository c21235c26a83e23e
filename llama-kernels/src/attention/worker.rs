//! One thread's walk over the tiles of a job.

use std::f32::consts::LOG2_E;
use std::ops::{Range, RangeInclusive};

use super::expand::{Cells, Expanded, Prefetcher};
use super::mask::{HIDDEN, TileMask, Visibility};
use super::product::{ByteScores, ByteSums, HalfScores, HalfSums, HalfTile, Product};
use super::query::{self, Run};
use super::schedule::{Job, MAX_ROWS, Schedule};
use super::softmax::{self, Partial, Row};
use super::{Attention, Segment};
use crate::format::layout::{Packing, SLAB, TILE};
use crate::format::table::Side;
use crate::scratch::Arena;
use crate::simd::lanes::{self, QUADS};
use crate::simd::{Floats, LANES, Line, Simd, outlined};

/// Rows that pass through each step together. Their steps overlap in the processor, and their
/// scores stay in its nearest cache.
const BATCH: usize = LANES;

/// Evaluates `$body` with a constant that says whether levels use the whole byte.
macro_rules! with_fullness {
    ($packing:expr, $full:ident => $body:expr) => {
        if $packing.is_full() {
            const $full: bool = true;
            $body
        } else {
            const $full: bool = false;
            $body
        }
    };
}

pub(super) struct Worker<'a> {
    attention: &'a Attention<'a>,
    rows: &'a mut [Row],
    /// A [`Partial`] for each row.
    sums: &'a mut [Floats],
    /// These three are by batch, with its rows side by side.
    float_queries: &'a mut [Floats],
    byte_queries: &'a mut [[Line; QUADS]],
    runs: &'a mut [Run],
    run_count: usize,
    /// A batch before its rotation, and after.
    plain: &'a mut [Floats],
    rotated: &'a mut [Floats],
    keys: Expanded<'a>,
    values: Expanded<'a>,
    /// Products with the keys, which float weights then replace.
    scores: &'a mut [Cells],
    /// `[block][row]`.
    byte_weights: &'a mut [Line],
    weight_steps: [f32; BATCH],
}

/// The tile at hand.
struct Tile<'a> {
    segment: &'a Segment<'a>,
    job: &'a Job,
    first_token: usize,
    number: usize,
    keys: &'a [Line],
    values: &'a [Line],
    /// By the job's token.
    visibility: &'a [Visibility],
    bit: u64,
}

impl Tile<'_> {
    #[inline(always)]
    fn mask(&self, token: usize) -> &TileMask {
        &self
            .segment
            .mask
            .row(self.job.stream, self.first_token + token)[self.number]
    }

    /// The runs of 16 cells outside which these tokens see nothing. Much of a tile of the exact
    /// window is hidden.
    #[inline(always)]
    fn seen_columns(&self, tokens: RangeInclusive<usize>) -> Range<usize> {
        let mut seen = 0u32;
        for token in tokens {
            let visibility = self.visibility[token];
            if visibility.open & self.bit != 0 {
                return 0..4;
            } else if visibility.seen & self.bit != 0 {
                for (column, mask) in self.mask(token).iter().enumerate() {
                    seen |= u32::from(*mask != [HIDDEN; LANES]) << column;
                }
            }
        }
        seen.trailing_zeros() as usize..(u32::BITS - seen.leading_zeros()) as usize
    }
}

impl<'a> Worker<'a> {
    pub fn lines(attention: &Attention) -> usize {
        Arena::count(|arena| Worker::in_arena(attention, arena))
    }

    pub fn new(attention: &'a Attention, scratch: &'a mut [Line]) -> Self {
        Self::in_arena(attention, &mut Arena::new(scratch))
    }

    fn in_arena(attention: &'a Attention, arena: &mut Arena<'a>) -> Self {
        let cache = &attention.segments[0];
        let key_layout = cache.keys.shape.keys;
        let keys = Expanded::new(arena, key_layout);
        let values = Expanded::new(arena, cache.values.shape.layout(Side::Values));
        let rows = Schedule::most_rows(attention);
        let batches = rows.div_ceil(BATCH);
        let key_slabs = key_layout
            .packing
            .as_ref()
            .map_or(0, |packing| packing.slabs);
        let value_slabs = attention.value_size() / SLAB;
        Self {
            attention,
            rows: arena.take(rows),
            sums: arena.take(rows * attention.partial_len()),
            float_queries: arena.take(batches * key_layout.head_size),
            byte_queries: arena.take(batches * key_slabs),
            runs: arena.take(batches * key_slabs),
            run_count: 0,
            plain: arena.take(key_layout.head_size.max(value_slabs * SLAB)),
            rotated: arena.take(key_slabs.max(value_slabs) * SLAB),
            keys,
            values,
            scores: arena.take(BATCH),
            byte_weights: arena.take(value_slabs * BATCH),
            weight_steps: [0.0; BATCH],
        }
    }

    /// Returns a [`Partial`] for each row of the job.
    #[inline(always)]
    pub fn run<S: Simd>(&mut self, s: S, job: &Job) -> &[Floats] {
        let (attention, len) = (self.attention, self.attention.partial_len());
        let first_token = job.token_and_head(attention, 0).0;
        for row in 0..job.rows.len() {
            let (token, head) = job.token_and_head(attention, row);
            self.rows[row] = Row::new(
                token - first_token,
                softmax::slope(attention.max_bias, head, attention.heads),
            );
        }
        self.sums[..job.rows.len() * len].fill([0.0; SLAB]);

        for (index, segment) in attention.segments.iter().enumerate() {
            if index == 0 || job.is_last {
                let tiles = if index == 0 {
                    job.tiles.clone()
                } else {
                    0..segment.mask.cells / TILE
                };
                outlined!(s, self.walk(s, job, segment, tiles));
            }
        }
        let sums = &mut self.sums[..job.rows.len() * len];
        for (partial, row) in sums.chunks_exact_mut(len).zip(&*self.rows) {
            partial[len - 1] = Partial::trailer(s, row);
        }
        sums
    }

    #[inline(always)]
    fn walk<S: Simd>(&mut self, s: S, job: &Job, segment: &Segment, tiles: Range<usize>) {
        let first_token = job.token_and_head(self.attention, 0).0;
        let mut visibility = [Visibility::default(); MAX_ROWS];
        let visibility = &mut visibility[..=self.rows[job.rows.len() - 1].token as usize];
        let stream = segment.first_stream + job.stream;
        let mut started = false;
        for first in tiles.clone().step_by(Visibility::TILES) {
            let run = first..tiles.end.min(first + Visibility::TILES);
            let mut seen = 0;
            for (token, visibility) in visibility.iter_mut().enumerate() {
                *visibility = Visibility::scan(
                    s,
                    &segment.mask.row(job.stream, first_token + token)[run.clone()],
                );
                seen |= visibility.seen;
            }
            for number in run.filter(|number| seen >> (number - first) & 1 == 1) {
                if !std::mem::replace(&mut started, true) {
                    outlined!(s, self.prepare_queries(s, job, segment));
                }
                let [keys, values] = [(&segment.keys, Side::Keys), (&segment.values, Side::Values)]
                    .map(|(store, side)| store.tile(side, job.kv_head, stream, number));
                let tile = Tile {
                    segment,
                    job,
                    first_token,
                    number,
                    keys,
                    values,
                    visibility,
                    bit: 1 << (number - first),
                };
                outlined!(s, self.attend(s, &tile));
            }
        }
        if started && let Some(packing) = value_packing(segment) {
            outlined!(s, self.rotate_sums_back(s, job, segment, packing));
        }
    }

    #[inline(always)]
    fn prepare_queries<S: Simd>(&mut self, s: S, job: &Job, segment: &Segment) {
        let (attention, layout) = (self.attention, segment.keys.shape.keys);
        let scale = attention.scale * LOG2_E;
        self.run_count = layout
            .packing
            .as_ref()
            .map_or(0, |packing| query::runs::<S>(packing).count());
        let size = layout.head_size;
        for (batch, rows) in self.rows[..job.rows.len()].chunks_mut(BATCH).enumerate() {
            let query = |lane: usize| {
                let (token, head) = job.token_and_head(attention, batch * BATCH + lane);
                attention
                    .queries
                    .row(job.stream * attention.tokens + token, head, size)
            };
            let queries = match layout.packing {
                Some(_) => &mut self.plain[..size],
                None => &mut self.float_queries[batch * size..][..size],
            };
            lanes::gather(s, rows.len(), query, queries);
            let (mut steps, mut offsets) = ([1.0; BATCH], [0.0; BATCH]);
            if let Some(packing) = &layout.packing {
                let conditioning = segment.keys.conditioning(Side::Keys, job.kv_head);
                let rotated = &mut self.rotated[..packing.slabs * SLAB];
                offsets = s.floats(conditioning.condition_queries(s, queries, rotated));
                packing.rotate(s, rotated);
                divide_by_units(s, packing, rotated);
                let bytes = self.byte_queries[batch * packing.slabs..].as_flattened_mut();
                let runs = &mut self.runs[batch * self.run_count..];
                steps = s.floats(query::quantize(s, packing, rotated, bytes, runs));
            }
            for (lane, row) in rows.iter_mut().enumerate() {
                (row.factor, row.offset) = (steps[lane] * scale, offsets[lane] * scale);
            }
        }
    }

    #[inline(always)]
    fn rotate_sums_back<S: Simd>(&mut self, s: S, job: &Job, segment: &Segment, packing: &Packing) {
        let (conditioning, len) = (
            segment.values.conditioning(Side::Values, job.kv_head),
            self.attention.partial_len(),
        );
        let size = packing.slabs * SLAB;
        let (plain, rotated) = (&mut self.plain[..size], &mut self.rotated[..size]);
        let batches = self.rows[..job.rows.len()].chunks(BATCH);
        for (rows, sums) in batches.zip(self.sums.chunks_mut(BATCH * len)) {
            let mut totals = [0.0; BATCH];
            for (total, row) in totals.iter_mut().zip(rows) {
                *total = s.reduce_sum(s.load(&row.total));
            }
            lanes::gather(
                s,
                rows.len(),
                |lane| sums[lane * len..].as_flattened(),
                rotated,
            );
            divide_by_units(s, packing, rotated);
            packing.rotate_back(s, rotated);
            conditioning.restore(s, rotated, s.load(&totals), plain);
            lanes::scatter(s, rows.len(), plain, sums, len);
        }
    }

    #[inline(always)]
    fn attend<S: Simd>(&mut self, s: S, tile: &Tile) {
        let segment = tile.segment;
        let packed_side = if segment.keys.shape.keys.packing.is_some() {
            tile.keys
        } else {
            tile.values
        };
        let mut ahead = Prefetcher::after(packed_side, segment.values.shape.tile_lines());
        if let Some(packing) = &segment.keys.shape.keys.packing {
            self.keys
                .fill(s, packing, Side::Keys, tile.keys, &mut ahead);
        }
        let mut largest_scales = [[0.0; SLAB]; 4];
        if let Some(packing) = value_packing(segment) {
            self.values
                .fill(s, packing, Side::Values, tile.values, &mut ahead);
            for scales in &*self.values.scales {
                for (largest, scales) in largest_scales.iter_mut().zip(scales) {
                    *largest = s.floats(s.max(s.load(scales), s.load(largest)));
                }
            }
        }
        for first in (0..tile.job.rows.len()).step_by(BATCH) {
            let rows = first..tile.job.rows.len().min(first + BATCH);
            let tokens = self.rows[first].token as usize..=self.rows[rows.end - 1].token as usize;
            let columns = tile.seen_columns(tokens);
            if !columns.is_empty() {
                self.score(s, tile, rows.clone(), columns.clone(), &mut ahead);
                if value_packing(segment).is_some_and(|packing| !packing.is_full()) {
                    outlined!(s, self.weigh::<S, true>(s, tile, rows.clone()));
                } else {
                    outlined!(s, self.weigh::<S, false>(s, tile, rows.clone()));
                }
                if let Some(packing) = value_packing(segment) {
                    outlined!(
                        s,
                        self.round_weights(s, packing, rows.len(), &largest_scales)
                    );
                }
                self.add_values(s, tile, rows, columns, &mut ahead);
            }
        }
    }

    #[inline(always)]
    fn score<S: Simd>(
        &mut self,
        s: S,
        tile: &Tile,
        rows: Range<usize>,
        columns: Range<usize>,
        ahead: &mut Prefetcher,
    ) {
        let (shape, batch, out) = (
            &tile.segment.keys.shape,
            rows.start / BATCH,
            &mut *self.scores,
        );
        // The mask hides the other columns, provided that they are finite.
        for column in (0..4).filter(|column| !columns.contains(column)) {
            out[..rows.len()]
                .iter_mut()
                .for_each(|row| row[column] = [0.0; LANES]);
        }
        let Some(packing) = &shape.keys.packing else {
            let queries = &self.float_queries[batch * shape.keys.head_size..];
            HalfScores {
                keys: HalfTile::new(tile.keys, shape.tile_lines()),
                queries,
                out,
            }
            .cover(s, rows.len(), columns);
            return;
        };
        let (keys, scales, run_count) = (&*self.keys.slabs, &*self.keys.scales, self.run_count);
        let (queries, runs) = (
            &self.byte_queries[batch * packing.slabs..],
            &self.runs[batch * run_count..][..run_count],
        );
        *ahead = with_fullness!(packing, FULL => {
            let product = ByteScores::<FULL> { keys, scales, queries, runs, out, ahead: *ahead };
            product.cover(s, rows.len(), columns).ahead
        });
    }

    #[inline(always)]
    fn weigh<S: Simd, const ROUGH: bool>(&mut self, s: S, tile: &Tile, rows: Range<usize>) {
        let (len, softcap) = (self.attention.partial_len(), self.attention.softcap);
        let sums = self.sums[rows.start * len..].chunks_exact_mut(len);
        let scores = &mut self.scores[..rows.len()];
        for ((row, sums), scores) in self.rows[rows].iter_mut().zip(sums).zip(&mut *scores) {
            let token = row.token as usize;
            let masked = tile.visibility[token].open & tile.bit == 0;
            let mask = masked.then(|| tile.mask(token));
            row.weigh::<S, ROUGH>(s, scores, softcap, mask, sums);
        }
    }

    #[inline(always)]
    fn round_weights<S: Simd>(
        &mut self,
        s: S,
        packing: &Packing,
        rows: usize,
        largest_scales: &Cells,
    ) {
        let scores = &self.scores[..rows];
        let steps = softmax::weight_steps(s, scores, largest_scales, packing.is_full());
        let factors = s.floats(s.div(s.splat(1.0), steps));
        self.weight_steps = s.floats(steps);
        let blocks = self.byte_weights.as_chunks_mut::<BATCH>().0;
        for (bytes, scales) in blocks.iter_mut().zip(&*self.values.scales) {
            for ((bytes, weights), factor) in bytes.iter_mut().zip(scores).zip(factors) {
                *bytes = softmax::weight_bytes(s, weights, scales, factor);
            }
        }
    }

    #[inline(always)]
    fn add_values<S: Simd>(
        &mut self,
        s: S,
        tile: &Tile,
        rows: Range<usize>,
        columns: Range<usize>,
        ahead: &mut Prefetcher,
    ) {
        let out_stride = self.attention.partial_len();
        let out = &mut self.sums[rows.start * out_stride..];
        let Some(packing) = value_packing(tile.segment) else {
            let values = HalfTile::new(tile.values, tile.segment.values.shape.tile_lines());
            HalfSums {
                values,
                cells: columns.start * LANES..columns.end * LANES,
                weights: self.scores,
                out,
                out_stride,
            }
            .cover(s, rows.len(), 0..out_stride - 1);
            return;
        };
        let (values, steps) = (&*self.values.slabs, &self.weight_steps);
        let blocks = self.byte_weights.as_chunks::<BATCH>().0;
        for (slabs, weights) in packing.blocks.iter().zip(blocks) {
            *ahead = with_fullness!(packing, FULL => {
                let product = ByteSums::<FULL> { values, weights, steps, out, out_stride, ahead: *ahead };
                product.cover(s, rows.len(), slabs.clone()).ahead
            });
        }
    }
}

#[inline(always)]
fn value_packing<'a>(segment: &Segment<'a>) -> Option<&'a Packing> {
    segment.values.shape.layout(Side::Values).packing.as_ref()
}

/// Levels are a code's unit times the rotated values.
#[inline(always)]
fn divide_by_units<S: Simd>(s: S, packing: &Packing, rows: &mut [Floats]) {
    for part in &packing.parts {
        let values = &mut rows[part.slabs.start * SLAB..part.slabs.end * SLAB];
        lanes::scale(s, values, 1.0 / part.code.unit);
    }
}
