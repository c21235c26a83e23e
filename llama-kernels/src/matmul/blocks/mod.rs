//! Unpacks the blocks of each quantized type. Nothing else in the kernels knows a type's layout.
//!
//! Weights are read where they lie. Each lane of a register takes one row, so the code of a type
//! is the scalar code for one of its blocks, with four weights in each 32-bit word.

pub(super) mod codebook;
pub(super) mod k_quants;
pub(super) mod simple;

use std::marker::PhantomData;

use self::codebook::Codebook;
use crate::simd::{Float, Int, Register};

/// Columns in a [`Group`].
pub(super) const GROUP: usize = 32;

/// What the bytes of a [`Group`] mean.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Levels {
    /// A weight is `scale * level`, and no level's magnitude is above this. Levels have 128 added
    /// if the back end is [`Register::BIASED`].
    Signed(u8),
    /// A weight is `scale * level + minimum`, with levels from 0 to this.
    Unsigned(u8),
}

impl Levels {
    /// From the lowest level to the highest.
    #[inline(always)]
    pub fn range(self) -> f32 {
        match self {
            Self::Signed(peak) => 2.0 * f32::from(peak),
            Self::Unsigned(top) => f32::from(top),
        }
    }
}

/// What the kernels need to know of a type.
#[derive(Clone, Copy)]
pub(super) struct Format {
    /// Weights in a block.
    pub columns: usize,
    /// The size of a block.
    pub bytes: usize,
    pub levels: Levels,
    /// Columns that share a scale: 16 or 32.
    pub span: usize,
    /// Columns that share a scale after [`super::panel::Strip::merge_scales`]. The finer a type's
    /// levels, the fewer can do so before the rounding shows in a model's output.
    pub merged_span: usize,
}

/// 32 columns.
#[derive(Clone, Copy)]
pub(super) struct Group<R: Register> {
    pub levels: [Int<R>; 8],
    /// For each half. They are equal if [`Format::span`] is 32, as are the minima.
    pub scales: [Float<R>; 2],
    pub minima: [Float<R>; 2],
}

impl<R: Register> Group<R> {
    #[inline(always)]
    fn signed(levels: [Int<R>; 8], scales: [Float<R>; 2]) -> Self {
        let minima = [scales[0].0.float(0.0); 2];
        Self {
            levels,
            scales,
            minima,
        }
    }

    /// The levels of the first or second 16 columns.
    #[inline(always)]
    pub fn quad(&self, half: usize) -> [R::V; 4] {
        each!(i => self.levels[4 * half + i].1)
    }
}

pub(super) trait Layout: Sized {
    const FORMAT: Format;

    /// Hands each of the block's groups to `emit` with its number, in any order.
    fn unpack<R: Register>(block: Block<R, Self>, emit: impl FnMut(usize, Group<R>));
}

/// The same block of as many evenly spaced rows as a register has lanes.
pub(super) struct Block<'a, R, L> {
    r: R,
    /// From the first row's block to the end of the last row's.
    bytes: &'a [u8],
    stride: usize,
    codebook: &'a Codebook,
    layout: PhantomData<L>,
}

impl<'a, R: Register, L: Layout> Block<'a, R, L> {
    /// `bytes` starts with the first row's block, and rows are `stride` bytes apart.
    #[inline(always)]
    pub fn new(r: R, bytes: &'a [u8], stride: usize, codebook: &'a Codebook) -> Self {
        assert!(stride <= isize::MAX as usize / R::LANES);
        Self {
            r,
            bytes: &bytes[..(R::LANES - 1) * stride + L::FORMAT.bytes],
            stride,
            codebook,
            layout: PhantomData,
        }
    }

    /// Four or eight words from byte `first`.
    #[inline(always)]
    fn words<const N: usize>(&self, first: usize) -> [Int<R>; N] {
        assert!((N == 4 || N == 8) && first + 4 * N <= L::FORMAT.bytes);
        let (r, start) = (self.r, self.bytes.as_ptr().wrapping_add(first));
        // SAFETY: the words are inside the block, as just checked, and `new` checked each row's.
        unsafe {
            if N == 4 {
                let words = r.transpose(start, self.stride);
                each!(i => Int(r, words[i]))
            } else {
                let words = r.transpose_eight(start, self.stride);
                each!(i => Int(r, words[i]))
            }
        }
    }

    /// The f16 that starts the block.
    #[inline(always)]
    fn first_f16(&self) -> Float<R> {
        self.words::<4>(0)[0].f16()
    }

    /// The word that ends the block.
    #[inline(always)]
    fn last_word(&self) -> Int<R> {
        self.words::<4>(L::FORMAT.bytes - 16)[3]
    }
}

/// Flips the bits that become the top bits of biased levels, where the back end takes signed ones.
#[inline(always)]
fn unbias<R: Register>(word: Int<R>, top_bits: u8) -> Int<R> {
    word ^ if R::BIASED {
        0
    } else {
        0x0101_0101 * u32::from(top_bits)
    }
}

/// A table of signed levels, as the back end takes them.
#[inline(always)]
fn table<R: Register>(levels: [i8; 16]) -> [u8; 16] {
    let bias = u128::from_ne_bytes([if R::BIASED { 0x80 } else { 0 }; 16]);
    (bytemuck::cast::<_, u128>(levels) ^ bias).to_ne_bytes()
}

/// [`std::array::from_fn`] without a closure, which might not be compiled for the back end.
macro_rules! each {
    ($i:ident => $value:expr) => {{
        let $i = 0;
        let mut all = [$value; _];
        for $i in 1..all.len() {
            all[$i] = $value;
        }
        all
    }};
}

/// A loop that is certainly unrolled, so that its shifts are constants.
macro_rules! unrolled {
    ($i:ident in [$($value:literal),*] $body:block) => {
        $({
            let $i: usize = $value;
            $body
        })*
    };
}

pub(super) use {each, unrolled};
