//! One lane, for any CPU. This is also the clearest statement of each operation.

use bytemuck::cast;
use half::f16;

use super::{Quad, Register};
use crate::simd::portable::{Portable, dot};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Scalar;

/// Defines trait methods whose bodies read the arguments as the given types.
macro_rules! scalars {
    ($(fn $name:ident($($arg:ident: $ty:ty),*) $body:block)*) => {$(
        #[inline]
        fn $name(self, $($arg: u32),*) -> u32 {
            $(let $arg: $ty = cast($arg);)*
            cast($body)
        }
    )*};
}

impl Register for Scalar {
    type V = u32;
    type Wide = Portable;

    const LANES: usize = 1;
    const TILE: [usize; 2] = [2, 2];
    const BIASED: bool = true;

    fn wide(self) -> Portable {
        Portable
    }

    #[inline(never)]
    fn outlined<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    scalars! {
        fn splat(x: u32) { x }
        fn and(a: u32, b: u32) { a & b }
        fn or(a: u32, b: u32) { a | b }
        fn xor(a: u32, b: u32) { a ^ b }
        fn shl(a: u32, bits: u32) { a << bits }
        fn shr(a: u32, bits: u32) { a >> bits }
        fn shr_signed(a: i32, bits: u32) { a >> bits }
        fn add_ints(a: u32, b: u32) { a.wrapping_add(b) }
        fn mul_ints(a: u32, b: u32) { a.wrapping_mul(b) }
        fn mul_add_shorts(a: [u16; 2], b: [u16; 2], c: [u16; 2]) {
            [0, 1].map(|i| a[i].wrapping_mul(b[i]).wrapping_add(c[i]))
        }
        fn add(a: f32, b: f32) { a + b }
        fn mul(a: f32, b: f32) { a * b }
        fn div(a: f32, b: f32) { a / b }
        fn mul_add(a: f32, b: f32, c: f32) { a * b + c }
        fn max(a: f32, b: f32) { a.max(b) }
        fn to_float(a: i32) { a as f32 }
        fn round(a: f32) { a.round_ties_even() as i32 }
        fn widen_f16(a: [u16; 2]) { f16::from_bits(a[0]).to_f32() }
    }

    #[inline]
    fn lookup(self, table: &[u8; 16], index: u32) -> u32 {
        cast(index.to_le_bytes().map(|i| table[usize::from(i & 15)]))
    }

    #[inline]
    unsafe fn transpose(self, first: *const u8, _: usize) -> [u32; 4] {
        // SAFETY: the caller's promise.
        unsafe { first.cast::<[u32; 4]>().read_unaligned() }
    }

    #[inline]
    fn dot_bytes(self, sum: u32, weights: u32, input: &Quad, word: usize) -> u32 {
        dot(sum, weights, input[word])
    }

    #[inline]
    fn dot_shorts(self, sum: u32, weights: u32, input: &Quad, word: usize) -> u32 {
        let [a, b] = cast::<_, [[i16; 2]; 2]>([weights, input[word]]).map(|x| x.map(i32::from));
        sum.wrapping_add_signed((a[0] * b[0]).wrapping_add(a[1] * b[1]))
    }
}
