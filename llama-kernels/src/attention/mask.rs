//! The additive f16 mask, and the summary that lets most tiles skip it.

use bytemuck::{cast, cast_slice};

use crate::format::layout::TILE;
use crate::simd::{Halves, Simd};

/// Minus infinity as an f16.
pub const HIDDEN: u16 = 0xfc00;

/// The f16 numbers that are added to scores, by stream, token and cell.
#[derive(Clone, Copy, Debug)]
pub struct Mask<'a> {
    /// Starts at the first token's row.
    pub halves: &'a [u16],
    /// Cells in a row: a multiple of [`TILE`].
    pub cells: usize,
    /// Halves from one token to the next.
    pub token_stride: usize,
    /// Halves from one stream to the next.
    pub stream_stride: usize,
}

pub(super) type TileMask = [Halves; 4];

impl<'a> Mask<'a> {
    #[inline(always)]
    pub(super) fn row(&self, stream: usize, token: usize) -> &'a [TileMask] {
        cast_slice(
            &self.halves[stream * self.stream_stride + token * self.token_stride..][..self.cells],
        )
    }
}

/// What one token sees of up to 64 tiles, a bit for each. Reading a row in runs like this is much
/// cheaper than visiting every token's row at each tile.
#[derive(Clone, Copy, Default)]
pub(super) struct Visibility {
    /// Some cell is not hidden.
    pub seen: u64,
    /// The mask is all zeros.
    pub open: u64,
}

impl Visibility {
    pub const TILES: usize = 64;

    #[inline(always)]
    pub fn scan<S: Simd>(s: S, tiles: &[TileMask]) -> Self {
        let hidden = s.splat_int(u32::from(HIDDEN) * 0x1_0001);
        let mut visibility = Self::default();
        for (tile, mask) in tiles.iter().enumerate() {
            let [a, b] = cast::<_, [[u32; TILE / 4]; 2]>(*mask);
            let (a, b) = (s.load_line(&a), s.load_line(&b));
            visibility.open |= u64::from(s.is_zero(s.or(a, b))) << tile;
            visibility.seen |=
                u64::from(!s.is_zero(s.or(s.xor(a, hidden), s.xor(b, hidden)))) << tile;
        }
        visibility
    }
}
