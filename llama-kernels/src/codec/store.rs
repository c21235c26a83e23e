//! Arrays of tiles, and the rows that go in and out of them.

use std::ops::Range;

use super::batch::{Batch, Place, Tiles};
use super::conditioning::Conditioning;
use super::rope::{ConditionedRope, RopePair};
use super::rows::Codec;
use crate::format::layout::{Layout, Packing, SLAB, TILE};
use crate::format::table::{KvType, Side};
use crate::pool::{PoolThread, SharedSlice};
use crate::simd::{Floats, Isa, LANES, Line, dispatch};

/// Float rows by token and head.
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    /// Starts at the first row.
    pub floats: &'a [f32],
    /// Floats from one token to the next.
    pub token_stride: usize,
    /// Floats from one head to the next.
    pub head_stride: usize,
}

impl<'a> Rows<'a> {
    /// Rows with nothing between them.
    pub fn contiguous(floats: &'a [f32], heads: usize, head_size: usize) -> Self {
        Self {
            floats,
            token_stride: heads * head_size,
            head_stride: head_size,
        }
    }

    /// One row.
    #[inline(always)]
    pub fn row(&self, token: usize, head: usize, head_size: usize) -> &'a [f32] {
        &self.floats[token * self.token_stride + head * self.head_stride..][..head_size]
    }
}

/// The shape of a store: `[stream][head][tile]`, where a tile holds its keys and then its values.
///
/// Cells are numbered through all the streams: `stream * cells() + cell`.
#[derive(Clone, Copy, Debug)]
pub struct StoreShape {
    /// The layout of keys.
    pub keys: &'static Layout,
    /// The layout of values, unless only keys are stored.
    pub values: Option<&'static Layout>,
    /// KV heads.
    pub heads: usize,
    /// Tiles of each head in each stream.
    pub tiles: usize,
}

impl StoreShape {
    /// For keys and values of these types and head sizes, if the types serve them.
    pub fn new(types: [KvType; 2], sizes: [usize; 2], heads: usize, cells: usize) -> Option<Self> {
        Some(Self {
            keys: Layout::of(types[0], Side::Keys, sizes[0])?,
            values: Some(Layout::of(types[1], Side::Values, sizes[1])?),
            heads,
            tiles: cells / TILE,
        })
    }

    /// The layout of a side that is stored.
    #[inline(always)]
    pub fn layout(&self, side: Side) -> &'static Layout {
        match side {
            Side::Keys => self.keys,
            Side::Values => self.values.expect("the store holds values"),
        }
    }

    /// The sides that are stored.
    pub fn layouts(&self) -> impl Iterator<Item = &'static Layout> + use<> {
        std::iter::once(self.keys).chain(self.values)
    }

    /// Cells in a stream.
    pub fn cells(&self) -> usize {
        self.tiles * TILE
    }

    /// Lines in a tile, both sides together.
    pub fn tile_lines(&self) -> usize {
        self.keys.lines + self.values.map_or(0, |values| values.lines)
    }

    /// Lines in a stream.
    pub fn stream_lines(&self) -> usize {
        self.heads * self.tiles * self.tile_lines()
    }

    /// Floats of conditioning for each head: that of its keys, then that of its values.
    pub fn conditioning_floats(&self) -> usize {
        self.layouts()
            .map(|layout| Conditioning::ARRAYS * layout.head_size)
            .sum()
    }

    /// The same layouts with room for `cells` in a stream.
    pub fn with_cells(&self, cells: usize) -> Self {
        Self {
            tiles: cells.div_ceil(TILE),
            ..*self
        }
    }

    /// The same heads and cells in f16.
    pub fn exact(&self) -> Self {
        let exact = |layout: &Layout| {
            Layout::of(KvType::F16, layout.side, layout.head_size).expect("f16 serves every head")
        };
        Self {
            keys: exact(self.keys),
            values: self.values.map(exact),
            ..*self
        }
    }

    /// The keys alone, in f16.
    pub fn exact_keys(&self) -> Self {
        Self {
            values: None,
            ..self.exact()
        }
    }

    /// One side of the tile that holds `cell`.
    fn tile_of(&self, side: Side, head: usize, cell: usize) -> Range<usize> {
        self.tile(side, head, cell / self.cells(), cell % self.cells() / TILE)
    }

    #[inline(always)]
    fn tile(&self, side: Side, head: usize, stream: usize, tile: usize) -> Range<usize> {
        let before = side as usize * self.keys.lines;
        let first = ((stream * self.heads + head) * self.tiles + tile) * self.tile_lines() + before;
        first..first + self.layout(side).lines
    }

    /// An f16 side is not conditioned, and `floats` may then be empty.
    fn conditioning<'a>(&self, floats: &'a [f32], side: Side, head: usize) -> Conditioning<'a> {
        let layout = self.layout(side);
        if layout.packing.is_none() {
            return Conditioning::new(&[]);
        }
        let before = side as usize * Conditioning::ARRAYS * self.keys.head_size;
        Conditioning::new(
            &floats[head * self.conditioning_floats() + before..]
                [..Conditioning::ARRAYS * layout.head_size],
        )
    }
}

/// Stored rows, for reading.
#[derive(Clone, Copy, Debug)]
pub struct Store<'a> {
    /// Their shape.
    pub shape: StoreShape,
    /// Their tiles.
    pub lines: &'a [Line],
    /// The conditioning of each head.
    pub conditioning: &'a [f32],
}

impl<'a> Store<'a> {
    #[inline(always)]
    pub(crate) fn tile(&self, side: Side, head: usize, stream: usize, tile: usize) -> &'a [Line] {
        &self.lines[self.shape.tile(side, head, stream, tile)]
    }

    pub(crate) fn conditioning(&self, side: Side, head: usize) -> Conditioning<'a> {
        self.shape.conditioning(self.conditioning, side, head)
    }

    /// Decodes cells into `out`, as `[cell][head][value]`.
    pub fn read(&self, isa: Isa, side: Side, cells: impl Iterator<Item = usize>, out: &mut [f32]) {
        let layout = self.shape.layout(side);
        let (heads, slabs) = (self.shape.heads, layout.head_size / SLAB);
        let (mut codec, out) = (Codec::new(layout), out.as_chunks_mut().0);
        let cells = cells.take(out.len() / (heads * slabs)).enumerate();
        let place = |(token, cell)| Place {
            token,
            head: 0,
            tile: self.shape.tile_of(side, 0, cell).start,
            cell: cell % TILE,
        };
        let places: Vec<_> = cells.map(place).collect();
        for batch in Batch::cut(layout, &places) {
            for head in 0..heads {
                let lines = &self.lines[head * self.shape.tiles * self.shape.tile_lines()..];
                let (conditioning, out) = (
                    self.conditioning(side, head),
                    &mut out[(batch.places[0].token * heads + head) * slabs..],
                );
                decode(
                    isa,
                    &mut codec,
                    batch,
                    conditioning,
                    lines,
                    out,
                    heads * slabs,
                );
            }
        }
    }

    /// Copies cells bit for bit into a store of the same layouts and heads. Each pair is a cell
    /// here and a cell there.
    pub fn copy_cells(&self, pairs: &[(usize, usize)], shape: &StoreShape, lines: &mut [Line]) {
        let same_run = |a: &(usize, usize), b: &(usize, usize)| {
            *b == (a.0 + 1, a.1 + 1) && !b.0.is_multiple_of(TILE) && !b.1.is_multiple_of(TILE)
        };
        for run in pairs.chunk_by(same_run) {
            for head in 0..shape.heads {
                for layout in shape.layouts() {
                    let from = &self.lines[self.shape.tile_of(layout.side, head, run[0].0)];
                    let to = &mut lines[shape.tile_of(layout.side, head, run[0].1)];
                    if run.len() == TILE {
                        to.copy_from_slice(from);
                    } else {
                        run.iter().for_each(|cells| {
                            layout.copy_cell(from, cells.0 % TILE, to, cells.1 % TILE)
                        });
                    }
                }
            }
        }
    }
}

/// Not generic, so that it is compiled here and not in a caller's unoptimised build.
fn decode(
    isa: Isa,
    codec: &mut Codec,
    batch: Batch,
    conditioning: Conditioning,
    lines: &[Line],
    out: &mut [Floats],
    stride: usize,
) {
    dispatch!(isa, s => codec.decode(s, batch, lines, conditioning, out, stride));
}

/// Stored rows, for a pool to write.
#[derive(Clone, Copy, Debug)]
pub struct StoreWriter<'a> {
    /// Their shape.
    pub shape: StoreShape,
    /// Their tiles.
    pub lines: SharedSlice<'a, Line>,
    /// The conditioning of each head.
    pub conditioning: &'a [f32],
}

impl StoreWriter<'_> {
    /// Encodes the rows of token `t` into `cells[t]`, or skips them if that is negative.
    ///
    /// # Safety
    /// Every thread of the pool makes this call with the same arguments, and nothing else uses
    /// this side of the store until all have returned.
    pub unsafe fn write(
        &self,
        isa: Isa,
        thread: PoolThread,
        side: Side,
        rows: Rows,
        cells: &[i64],
    ) {
        let (shape, layout) = (&self.shape, self.shape.layout(side));
        let row = |place: &Place| rows.row(place.token, place.head, layout.head_size);
        let conditioning = |head| shape.conditioning(self.conditioning, side, head);
        let (mut codec, mut places) = (None, Vec::new());
        let mut encode = |places: &mut Vec<Place>| {
            for batch in Batch::cut(layout, places) {
                let codec = codec.get_or_insert_with(|| Codec::new(layout));
                // SAFETY: this thread owns these tiles.
                let tiles = unsafe { Tiles::new(batch, self.lines) };
                dispatch!(isa, s => codec.encode(s, tiles, row, conditioning));
            }
            places.clear();
        };
        self.assigned_tiles(thread, side, cells, |assigned| {
            places.extend_from_slice(assigned);
            // Memory must not grow with the batch, since a failure to allocate would abort.
            if places.len() >= TILE {
                encode(&mut places);
            }
        });
        encode(&mut places);
    }

    /// Decodes the keys of `cells`, applies RoPE to every head, and encodes them again.
    ///
    /// # Safety
    /// As for [`Self::write`]. No thread waits at the barrier.
    pub unsafe fn apply_rope(
        &self,
        isa: Isa,
        thread: PoolThread,
        cells: &[i64],
        pairs: &[RopePair],
    ) {
        let (layout, mut codec) = (self.shape.keys, Codec::new(self.shape.keys));
        let of_head = |head| self.shape.conditioning(self.conditioning, Side::Keys, head);
        let pairs: Vec<_> = (0..self.shape.heads)
            .map(|head| ConditionedRope::all(pairs, of_head(head), layout.head_size))
            .collect();
        self.assigned_tiles(thread, Side::Keys, cells, |places| {
            let pairs = &pairs[places[0].head];
            // SAFETY: this thread owns the tile.
            let tile = unsafe { self.lines.piece(places[0].tile, layout.lines) };
            places.iter_mut().for_each(|place| place.tile = 0);
            for batch in Batch::cut(layout, places) {
                dispatch!(isa, s => codec.apply_rope(s, batch, tile, pairs));
            }
        });
    }

    /// Visits this thread's places, a tile at a time. Cells share words, so a tile has one owner.
    fn assigned_tiles(
        &self,
        thread: PoolThread,
        side: Side,
        cells: &[i64],
        mut visit: impl FnMut(&mut [Place]),
    ) {
        let (heads, mut places, mut tokens) = (self.shape.heads, Vec::new(), 0..0);
        // A few rows cost as much as a whole batch, so their heads stay together. A trellis is
        // searched row by row.
        let has_trellis = |packing: &Packing| packing.parts[0].code.trellis.is_some();
        let together = match &self.shape.layout(side).packing {
            Some(packing) if !has_trellis(packing) => (LANES / cells.len().max(1)).max(1),
            _ => 1,
        };
        let groups = heads.div_ceil(together);
        for run in cells.chunk_by(|a, b| a.div_euclid(TILE as i64) == b.div_euclid(TILE as i64)) {
            tokens = tokens.end..tokens.end + run.len();
            let Ok(cell) = usize::try_from(run[0]) else {
                continue;
            };
            let first = cell / TILE * (groups | 1) + side as usize * groups;
            let is_own = |head: &usize| (first + head / together) % thread.count == thread.index;
            for head in (0..heads).filter(is_own) {
                let tile = self.shape.tile_of(side, head, cell).start;
                places.clear();
                places.extend(tokens.clone().zip(run).map(|(token, &cell)| Place {
                    token,
                    head,
                    tile,
                    cell: cell as usize % TILE,
                }));
                visit(&mut places);
            }
        }
    }

    /// Fills the last tile of every head with zeros, so that its unwritten cells are finite.
    ///
    /// # Safety
    /// As for [`Self::write`], for the whole store.
    pub unsafe fn clear_last_tiles(&self, thread: PoolThread, streams: usize) {
        let lines = self.shape.tile_lines();
        for head in thread.share(streams * self.shape.heads) {
            // SAFETY: threads have different heads.
            unsafe {
                self.lines
                    .piece(((head + 1) * self.shape.tiles - 1) * lines, lines)
            }
            .fill([0; 16]);
        }
        (thread.barrier)();
    }
}
