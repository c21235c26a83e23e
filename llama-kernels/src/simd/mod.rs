//! The vector operations that every kernel is written in.
//!
//! A vector is always 16 floats or 64 bytes; narrower hardware uses several registers. Holding a
//! back end's value proves that the CPU has its instructions, so the operations are safe.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod isa;
pub(crate) mod lanes;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
pub(crate) mod register;

use bytemuck::cast;

pub use isa::Isa;
pub(crate) use isa::{Backend, dispatch, dispatch_register, outlined};
pub(crate) use register::{Float, Int, Quad, Register, ShortTable};

pub(crate) const LANES: usize = 16;
pub(crate) type Floats = [f32; LANES];
pub(crate) type Halves = [u16; LANES];
/// 64 bytes: one vector, and the unit in which rows are stored.
pub type Line = [u32; LANES];

pub(crate) trait Simd: Copy {
    /// 16 floats.
    type F: Copy;
    /// 16 integers of 32 bits, or 64 bytes.
    type I: Copy;

    /// How many vectors of running sums fit in registers beside their operands.
    const ACCUMULATORS: usize = 4;
    /// Whether dot products add byte pairs in 16 bits. Callers then keep those sums in range.
    const PAIR_SUMS: bool = false;
    /// Whether [`Self::dot_keys`] takes keys with an offset that makes them unsigned.
    const UNSIGNED_KEYS: bool = true;
    /// The same for [`Self::dot_values`].
    const UNSIGNED_VALUES: bool = false;

    /// Calls `body` as a function of its own, compiled for this back end. `body` and everything
    /// between it and the operations must be `#[inline(always)]`.
    fn outlined<R>(self, body: impl FnOnce() -> R) -> R;

    fn splat(self, x: f32) -> Self::F;
    fn load(self, from: &Floats) -> Self::F;
    fn floats(self, a: Self::F) -> Floats;
    fn load_f16(self, from: &Halves) -> Self::F;
    fn load_bf16(self, from: &Halves) -> Self::F;
    fn to_f16(self, a: Self::F) -> Halves;
    fn add(self, a: Self::F, b: Self::F) -> Self::F;
    fn sub(self, a: Self::F, b: Self::F) -> Self::F;
    fn mul(self, a: Self::F, b: Self::F) -> Self::F;
    fn div(self, a: Self::F, b: Self::F) -> Self::F;
    fn sqrt(self, a: Self::F) -> Self::F;
    /// `a * b + c`.
    fn mul_add(self, a: Self::F, b: Self::F, c: Self::F) -> Self::F;
    /// Gives `b` where `a` is NaN, as does [`Self::min`].
    fn max(self, a: Self::F, b: Self::F) -> Self::F;
    fn min(self, a: Self::F, b: Self::F) -> Self::F;
    fn floor(self, a: Self::F) -> Self::F;
    /// `if a > b { then } else { otherwise }` in each lane.
    fn select_gt(self, a: Self::F, b: Self::F, then: Self::F, otherwise: Self::F) -> Self::F;
    fn any_gt(self, a: Self::F, b: Self::F) -> bool;
    /// Exchanges lane `i` with lane `i ^ DISTANCE`, for a distance of 1, 2, 4 or 8.
    fn swap<const DISTANCE: usize>(self, a: Self::F) -> Self::F;
    /// Eight lanes of `from[2 * pair]`, then eight of `from[2 * pair + 1]`.
    fn splat_pair(self, from: &[f32; 8], pair: usize) -> Self::F;
    /// Rounds to the nearest integer, ties to even.
    fn round(self, a: Self::F) -> Self::I;
    fn to_float(self, a: Self::I) -> Self::F;
    fn cast_to_float(self, a: Self::I) -> Self::F;

    fn splat_int(self, x: u32) -> Self::I;
    fn load_line(self, from: &Line) -> Self::I;
    fn line(self, a: Self::I) -> Line;
    fn and(self, a: Self::I, b: Self::I) -> Self::I;
    fn or(self, a: Self::I, b: Self::I) -> Self::I;
    fn xor(self, a: Self::I, b: Self::I) -> Self::I;
    fn shl(self, a: Self::I, bits: u32) -> Self::I;
    fn shr(self, a: Self::I, bits: u32) -> Self::I;
    fn shr_signed(self, a: Self::I, bits: u32) -> Self::I;
    /// All ones in each signed byte of `a` that is greater than that of `b`.
    fn bytes_gt(self, a: Self::I, b: Self::I) -> Self::I;
    /// `a - b` in each byte, with wrapping.
    fn sub_bytes(self, a: Self::I, b: Self::I) -> Self::I;
    fn is_zero(self, a: Self::I) -> bool;
    /// The last lane of `before`, then the first 15 of `a`.
    fn slide(self, before: Self::I, a: Self::I) -> Self::I;
    /// `table[index]` for each byte. An index is below 16, or has its top bit set and gives 0.
    fn lookup(self, table: &[u8; 16], index: Self::I) -> Self::I;

    /// Adds to each lane the dot product of its four key bytes with four signed query bytes.
    /// Keys span 7 bits unless `FULL`.
    fn dot_keys<const FULL: bool>(self, sum: Self::I, query: Self::I, keys: Self::I) -> Self::I;
    /// Adds to each lane the dot product of its four value bytes with four unsigned weights.
    /// Values span 7 bits unless `FULL`.
    fn dot_values<const FULL: bool>(
        self,
        sum: Self::I,
        weights: Self::I,
        values: Self::I,
    ) -> Self::I;

    /// With [`Self::PAIR_SUMS`], dot products that are not `FULL` leave two 16-bit sums in each
    /// lane. This adds them.
    #[inline(always)]
    fn widen(self, sum: Self::I) -> Self::I {
        sum
    }

    /// Exchanges each lane `i + DISTANCE` of `a` with lane `i` of `b`, where `i & DISTANCE` is 0.
    #[inline(always)]
    fn exchange<const DISTANCE: usize>(self, a: Self::F, b: Self::F) -> [Self::F; 2] {
        let high = self.load(&std::array::from_fn(|lane| (lane & DISTANCE) as f32));
        [
            self.select_gt(high, self.zero(), self.swap::<DISTANCE>(b), a),
            self.select_gt(high, self.zero(), b, self.swap::<DISTANCE>(a)),
        ]
    }

    /// Byte `i` of each lane is that lane of `a[i]`, rounded and limited to 0..=255. Magnitudes are
    /// below 2³¹.
    #[inline(always)]
    fn to_bytes(self, a: [Self::F; 4]) -> Self::I {
        let mut bytes = self.splat_int(0);
        for i in 0..4 {
            let limited = self.min(self.max(a[i], self.zero()), self.splat(255.0));
            bytes = self.or(bytes, self.shl(self.round(limited), 8 * i as u32));
        }
        bytes
    }

    #[inline(always)]
    fn splat_byte(self, x: u8) -> Self::I {
        self.splat_int(u32::from_ne_bytes([x; 4]))
    }

    /// As [`Self::lookup`] in two tables, between which the top bit of an index chooses.
    #[inline(always)]
    fn lookup_either(self, tables: &[[u8; 16]; 2], index: Self::I) -> Self::I {
        let flipped = self.xor(index, self.splat_byte(0x80));
        self.or(
            self.lookup(&tables[0], index),
            self.lookup(&tables[1], flipped),
        )
    }

    /// The lanes of both vectors as bytes. Each lane fits a signed byte.
    #[inline(always)]
    fn narrow(self, a: Self::I, b: Self::I) -> [u8; 32] {
        let lanes: [u32; 32] = cast([self.line(a), self.line(b)]);
        let mut bytes = [0; 32];
        for lane in 0..32 {
            bytes[lane] = lanes[lane] as u8;
        }
        bytes
    }

    /// Asks for the cache line at `address`, which need not be valid.
    #[inline(always)]
    fn prefetch(self, address: *const u8) {
        let _ = address;
    }

    #[inline(always)]
    fn zero(self) -> Self::F {
        self.splat(0.0)
    }

    #[inline(always)]
    fn abs(self, a: Self::F) -> Self::F {
        self.max(a, self.sub(self.zero(), a))
    }

    /// Limits magnitudes to `limit`; NaN becomes finite too.
    #[inline(always)]
    fn clamp(self, a: Self::F, limit: f32) -> Self::F {
        self.min(self.max(a, self.splat(-limit)), self.splat(limit))
    }

    #[inline(always)]
    fn reduce_max(self, a: Self::F) -> f32 {
        let a = self.max(a, self.swap::<8>(a));
        let a = self.max(a, self.swap::<4>(a));
        let a = self.max(a, self.swap::<2>(a));
        self.floats(self.max(a, self.swap::<1>(a)))[0]
    }

    #[inline(always)]
    fn reduce_sum(self, a: Self::F) -> f32 {
        let a = self.add(a, self.swap::<8>(a));
        let a = self.add(a, self.swap::<4>(a));
        let a = self.add(a, self.swap::<2>(a));
        self.floats(self.add(a, self.swap::<1>(a)))[0]
    }

    /// 2ˣ for x below 127, to a relative 3e-6, or 2e-3 if `ROUGH`. Minus infinity gives exactly 0.
    #[inline(always)]
    fn exp2<const ROUGH: bool>(self, x: Self::F) -> Self::F {
        // Adding this rounds to an integer, and leaves that in the lowest bits as an exponent.
        let shift = self.splat((3 << 22 | 127) as f32);
        let x = self.max(x, self.splat(-127.0));
        let shifted = self.add(x, shift);
        let power = self.cast_to_float(self.shl(self.load_line(&cast(self.floats(shifted))), 23));
        self.mul(
            exp2_fraction::<Self, ROUGH>(self, self.sub(x, self.sub(shifted, shift))),
            power,
        )
    }
}

/// Minimax polynomials for 2ˣ on [-½, ½].
#[inline(always)]
fn exp2_fraction<S: Simd, const ROUGH: bool>(s: S, x: S::F) -> S::F {
    let coefficients: &[f32] = if ROUGH {
        &[2.384_289e-1, 7.034_48e-1, 1.000_443]
    } else {
        &[
            9.570_102e-3,
            5.591_786e-2,
            2.402_474e-1,
            6.931_218e-1,
            9.999_993e-1,
        ]
    };
    let mut sum = s.splat(coefficients[0]);
    for &coefficient in &coefficients[1..] {
        sum = s.mul_add(sum, x, s.splat(coefficient));
    }
    sum
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn prefetch_x86(address: *const u8) {
    use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
    // SAFETY: every x86-64 CPU has the instruction, and it never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
}

/// Defines trait methods whose bodies are intrinsics of the back end.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! intrinsics {
    ($(fn $name:ident $(<const $c:ident: $ct:ty>)? ($($arg:ident: $ty:ty),*) -> $ret:ty $body:block)*) => {$(
        #[inline(always)]
        fn $name $(<const $c: $ct>)? (self, $($arg: $ty),*) -> $ret {
            // SAFETY: `self` exists only on a CPU with these instructions, and each pointer comes
            // from a reference to all the bytes that are read.
            #[allow(unused_unsafe)]
            unsafe { $body }
        }
    )*};
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use intrinsics;
