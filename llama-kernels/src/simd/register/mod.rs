//! Operations on one hardware register, for the weight kernels.
//!
//! These kernels give each lane a row of weights and fill the register file with sums, so they
//! work at the hardware's own width. As with [`Simd`], holding a back end's value proves that the
//! CPU has its instructions.

#[cfg(target_arch = "aarch64")]
pub(crate) mod neon;
mod operators;
pub(crate) mod scalar;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86;

use bytemuck::{Pod, Zeroable, bytes_of_mut, cast_slice_mut};

pub(crate) use self::operators::{Float, Int};
use super::Simd;

/// 16 bytes of activations, which meet four registers of weights.
pub(crate) type Quad = [u32; 4];

/// Up to 2,048 entries, and room to read the last one as a word.
pub(crate) type ShortTable = [u16; 2049];

pub(crate) trait Register: Copy {
    /// 32-bit lanes, read as floats, integers, shorts or bytes.
    type V: Pod;
    type Wide: Simd;

    const LANES: usize;
    /// Registers of rows, by tokens, whose sums fit in the register file.
    const TILE: [usize; 2];
    /// Whether [`Self::dot_bytes`] takes unsigned weights, so that signed ones have 128 added.
    const BIASED: bool;
    /// Whether [`Self::dot_bytes`] leaves two 16-bit sums in each lane.
    const PAIR_SUMS: bool = false;
    /// Whether one token's weights are read as a long run of rows for each lane. Zen 3 fetches
    /// several runs faster than one, and Zen 5 one prefetched run faster than 16.
    const READS_STRIPES: bool = true;
    /// Whether to multiply bytes with [`Self::dot_matrix`].
    const MATRIX_UNIT: bool = false;

    fn wide(self) -> Self::Wide;
    /// As [`Simd::outlined`].
    fn outlined<R>(self, body: impl FnOnce() -> R) -> R;

    fn splat(self, x: u32) -> Self::V;
    fn and(self, a: Self::V, b: Self::V) -> Self::V;
    fn or(self, a: Self::V, b: Self::V) -> Self::V;
    fn xor(self, a: Self::V, b: Self::V) -> Self::V;
    fn shl(self, a: Self::V, bits: u32) -> Self::V;
    fn shr(self, a: Self::V, bits: u32) -> Self::V;
    fn shr_signed(self, a: Self::V, bits: u32) -> Self::V;
    /// Wraps, as does all integer arithmetic here.
    fn add_ints(self, a: Self::V, b: Self::V) -> Self::V;
    fn mul_ints(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a * b + c` in each 16 bits.
    fn mul_add_shorts(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;
    /// `table[index]` for each byte. Indices are below 16.
    fn lookup(self, table: &[u8; 16], index: Self::V) -> Self::V;

    fn add(self, a: Self::V, b: Self::V) -> Self::V;
    fn mul(self, a: Self::V, b: Self::V) -> Self::V;
    fn div(self, a: Self::V, b: Self::V) -> Self::V;
    /// `a * b + c`.
    fn mul_add(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;
    fn max(self, a: Self::V, b: Self::V) -> Self::V;
    fn to_float(self, a: Self::V) -> Self::V;
    /// To the nearest integer.
    fn round(self, a: Self::V) -> Self::V;
    /// The f16 in the low half of each lane, as a float.
    fn widen_f16(self, a: Self::V) -> Self::V;

    /// Reads four words from each of [`Self::LANES`] rows. Register `i` has word `i` of every row.
    ///
    /// # Safety
    /// 16 bytes are readable at `first + lane * stride`, for every lane.
    unsafe fn transpose(self, first: *const u8, stride: usize) -> [Self::V; 4];

    /// Adds to each lane the dot product of its four weights with the signed bytes of `input[word]`.
    fn dot_bytes(self, sum: Self::V, weights: Self::V, input: &Quad, word: usize) -> Self::V;
    /// The same for two signed shorts, after [`Self::arrange_shorts`].
    fn dot_shorts(self, sum: Self::V, weights: Self::V, input: &Quad, word: usize) -> Self::V;

    /// [`Self::transpose`] for eight words.
    ///
    /// # Safety
    /// The same, for 32 bytes.
    #[inline(always)]
    unsafe fn transpose_eight(self, first: *const u8, stride: usize) -> [Self::V; 8] {
        // SAFETY: the caller's promise.
        let ([a, b, c, d], [e, f, g, h]) = unsafe {
            (
                self.transpose(first, stride),
                self.transpose(first.add(16), stride),
            )
        };
        [a, b, c, d, e, f, g, h]
    }

    /// `table[index % N]` for each 16 bits. `N` is a power of two from 64 to 2,048.
    #[inline(always)]
    fn lookup_shorts<const N: usize>(self, table: &ShortTable, mut index: Self::V) -> Self::V {
        for short in cast_slice_mut::<_, u16>(bytes_of_mut(&mut index)) {
            *short = table[usize::from(*short) % N];
        }
        index
    }

    /// Puts a register of shorts in the order that [`Self::dot_shorts`] takes.
    #[inline(always)]
    fn arrange_shorts(self, weights: Self::V) -> Self::V {
        weights
    }

    /// Puts 16 columns of bytes in the order that [`Self::dot_matrix`] takes, if it is used.
    #[inline(always)]
    fn arrange_bytes(self, weights: [Self::V; 4]) -> [Self::V; 4] {
        weights
    }

    /// Adds the products of 16 columns with two tokens, in an order that [`Self::by_token`] undoes.
    #[inline(always)]
    fn dot_matrix(self, sums: [Self::V; 2], _: [Self::V; 4], _: [&Quad; 2]) -> [Self::V; 2] {
        sums
    }

    #[inline(always)]
    fn by_token(self, sums: [Self::V; 2]) -> [Self::V; 2] {
        sums
    }

    #[inline(always)]
    fn int(self, x: u32) -> Int<Self> {
        Int(self, self.splat(x))
    }

    #[inline(always)]
    fn float(self, x: f32) -> Float<Self> {
        Float(self, self.splat(x.to_bits()))
    }

    #[inline(always)]
    fn zero(self) -> Self::V {
        Self::V::zeroed()
    }
}
