//! Reads quantized weights where they lie, eight rows by 32 columns at a time.

use bytemuck::{cast, cast_slice};

use super::input::InputBlock;
use crate::simd::{Floats, Simd};

/// Columns that share a scale.
pub(super) const BLOCK: usize = 32;
/// Rows that share a vector, two lanes each.
pub(super) const GROUP: usize = 8;

/// How a matrix of weights is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// For each 32 columns, an f16 scale and 32 signed bytes.
    Q8_0,
    /// An f16 scale and 16 bytes: 16 columns in the low halves, then 16 in the high, each plus 8.
    Q4_0,
    /// The same for eight rows at once: their scales, their first eight bytes, then their last
    /// eight. Each half of a byte is signed. llama.cpp loads `Q4_0` like this on x86.
    Q4_0x8,
}

impl Encoding {
    /// The bytes in a row of `columns` weights.
    pub const fn row_bytes(self, columns: usize) -> usize {
        columns / BLOCK * if let Self::Q8_0 = self { 34 } else { 18 }
    }
}

/// A matrix whose rows follow each other without gaps.
#[derive(Clone, Copy, Debug)]
pub struct Weights<'a> {
    /// How it is stored.
    pub encoding: Encoding,
    /// How many rows it has: a multiple of 8 for [`Encoding::Q4_0x8`].
    pub rows: usize,
    /// All of them.
    pub bytes: &'a [u8],
}

/// One block of eight rows, in registers.
pub(super) struct Tile<S: Simd> {
    /// Vector `i` has columns `8 * i..8 * i + 8` of each row, as [`Simd::dot_keys`] takes them.
    bytes: [S::I; 4],
    scales: S::F,
}

impl<S: Simd> Tile<S> {
    #[inline(always)]
    fn new(s: S, bytes: [S::I; 4], scales: [u16; GROUP]) -> Self {
        let scales = s.load_f16_twice(scales);
        Self { bytes, scales }
    }

    #[inline(always)]
    fn from_bytes(s: S, mut bytes: [S::I; 4], scales: [u16; GROUP]) -> Self {
        if S::UNSIGNED_KEYS {
            for bytes in &mut bytes {
                *bytes = s.xor(*bytes, s.splat_byte(0x80));
            }
        }
        Self::new(s, bytes, scales)
    }

    /// Four bits become the top of a byte, 16 times their value. They are `signed` or have an offset.
    #[inline(always)]
    fn from_nibbles(s: S, [first, last]: [S::I; 2], signed: bool, scales: [u16; GROUP]) -> Self {
        let flip = s.splat_byte(if signed == S::UNSIGNED_KEYS { 0x88 } else { 0 });
        let (first, last) = (s.xor(first, flip), s.xor(last, flip));
        let mut bytes = [s.shl(first, 4), s.shl(last, 4), first, last];
        for bytes in &mut bytes {
            *bytes = s.and(*bytes, s.splat_byte(0xf0));
        }
        Self::new(s, bytes, scales)
    }

    /// Adds the products with one token's block to `sums`, whose lanes pair up by row.
    #[inline(always)]
    pub fn multiply(&self, s: S, input: &InputBlock, sums: &mut Floats) {
        let mut sum = s.repeat(&input.starts);
        for i in 0..4 {
            sum = s.dot_keys::<false>(sum, s.repeat(&input.bytes[i]), self.bytes[i]);
        }
        let products = s.weigh(sum, s.repeat(&input.steps));
        *sums = s.floats(s.mul_add(products, self.scales, s.load(sums)));
    }
}

/// Eight rows in one encoding.
pub(super) trait Group<'a>: Copy {
    /// How many rows are stored as one, and so must be neighbours in a group.
    const TOGETHER: usize;
    /// The bytes that one tile is read from.
    const TILE_BYTES: usize;
    /// A weight is its tile's byte and scale times this.
    const FACTOR: f32;

    /// `row` says which rows. For those past the end of the matrix, others stand in.
    fn new(weights: &Weights<'a>, blocks: usize, row: impl Fn(usize) -> usize) -> Self;
    fn tile<S: Simd>(&self, s: S, block: usize) -> Tile<S>;
}

/// Rows that are stored one by one, in blocks of `N` bytes.
#[derive(Clone, Copy)]
pub(super) struct Plain<'a, const N: usize>([&'a [[u8; N]]; GROUP]);
pub(super) type Bytes<'a> = Plain<'a, { Encoding::Q8_0.row_bytes(BLOCK) }>;
pub(super) type Nibbles<'a> = Plain<'a, { Encoding::Q4_0.row_bytes(BLOCK) }>;

impl<const N: usize> Plain<'_, N> {
    const HAS_BYTES: bool = N > BLOCK;

    #[inline(always)]
    fn columns<S: Simd>(&self, s: S, block: usize, half: usize) -> [S::I; 2] {
        let mut rows = [&[0; 16]; GROUP];
        for row in 0..GROUP {
            rows[row] = &self.0[row][block][2..].as_chunks().0[half];
        }
        s.split_rows(rows)
    }
}

impl<'a, const N: usize> Group<'a> for Plain<'a, N> {
    const TOGETHER: usize = 1;
    const TILE_BYTES: usize = GROUP * N;
    const FACTOR: f32 = if Self::HAS_BYTES { 1.0 } else { 1.0 / 16.0 };

    #[inline(always)]
    fn new(weights: &Weights<'a>, blocks: usize, row: impl Fn(usize) -> usize) -> Self {
        let (all, mut rows) = (weights.bytes.as_chunks().0, [&[][..]; GROUP]);
        for lane in 0..GROUP {
            rows[lane] = &all[row(lane).min(weights.rows - 1) * blocks..][..blocks];
        }
        Self(rows)
    }

    #[inline(always)]
    fn tile<S: Simd>(&self, s: S, block: usize) -> Tile<S> {
        let mut scales = [0; GROUP];
        for row in 0..GROUP {
            scales[row] = u16::from_le_bytes(self.0[row][block].as_chunks().0[0]);
        }
        let [a, b] = self.columns(s, block, 0);
        if !Self::HAS_BYTES {
            return Tile::from_nibbles(s, [a, b], false, scales);
        }
        let [c, d] = self.columns(s, block, 1);
        Tile::from_bytes(s, [a, b, c, d], scales)
    }
}

/// [`Encoding::Q4_0x8`], as runs of 16 bytes.
#[derive(Clone, Copy)]
pub(super) struct Interleaved<'a>(&'a [[[u8; 16]; 9]]);

impl<'a> Group<'a> for Interleaved<'a> {
    const TOGETHER: usize = GROUP;
    const TILE_BYTES: usize = Nibbles::TILE_BYTES;
    const FACTOR: f32 = Nibbles::FACTOR;

    #[inline(always)]
    fn new(weights: &Weights<'a>, blocks: usize, row: impl Fn(usize) -> usize) -> Self {
        Self(&cast_slice(weights.bytes)[row(0).min(weights.rows - 1) / GROUP * blocks..][..blocks])
    }

    #[inline(always)]
    fn tile<S: Simd>(&self, s: S, block: usize) -> Tile<S> {
        let [scales, nibbles @ ..] = self.0[block];
        let [first, last] = cast(nibbles);
        let nibbles = [s.load_line(&first), s.load_line(&last)];
        Tile::from_nibbles(s, nibbles, true, cast(scales))
    }
}
