//! Plain arrays, for any CPU. This is also the clearest statement of each operation.

use std::array::from_fn;

use bytemuck::cast;
use half::{bf16, f16};

use super::{Floats, Halves, LANES, Line, Simd};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Portable;

type F = Floats;
type I = [u32; LANES];

/// Defines trait methods by the value of each lane.
macro_rules! lanewise {
    ($(fn $name:ident $(<const $c:ident: $ct:ty>)? ($($arg:ident: $ty:ty),*) -> $ret:ty { |$i:pat_param| $lane:expr })*) => {$(
        #[inline]
        fn $name $(<const $c: $ct>)? (self, $($arg: $ty),*) -> $ret {
            from_fn(|$i| $lane)
        }
    )*};
}

#[inline]
pub(super) fn dot(sum: u32, unsigned: u32, signed: u32) -> u32 {
    let pairs = unsigned.to_le_bytes().into_iter().zip(signed.to_le_bytes());
    sum.wrapping_add_signed(pairs.map(|(u, s)| i32::from(u) * i32::from(s as i8)).sum())
}

impl Simd for Portable {
    type F = F;
    type I = I;

    #[inline(never)]
    fn outlined<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    lanewise! {
        fn splat(x: f32) -> F { |_| x }
        fn load(from: &Floats) -> F { |i| from[i] }
        fn floats(a: F) -> Floats { |i| a[i] }
        fn load_f16(from: &Halves) -> F { |i| f16::from_bits(from[i]).to_f32() }
        fn load_bf16(from: &Halves) -> F { |i| bf16::from_bits(from[i]).to_f32() }
        fn to_f16(a: F) -> Halves { |i| f16::from_f32(a[i]).to_bits() }
        fn add(a: F, b: F) -> F { |i| a[i] + b[i] }
        fn sub(a: F, b: F) -> F { |i| a[i] - b[i] }
        fn mul(a: F, b: F) -> F { |i| a[i] * b[i] }
        fn div(a: F, b: F) -> F { |i| a[i] / b[i] }
        fn sqrt(a: F) -> F { |i| a[i].sqrt() }
        fn mul_add(a: F, b: F, c: F) -> F { |i| a[i] * b[i] + c[i] }
        fn max(a: F, b: F) -> F { |i| if a[i] > b[i] { a[i] } else { b[i] } }
        fn min(a: F, b: F) -> F { |i| if a[i] < b[i] { a[i] } else { b[i] } }
        fn floor(a: F) -> F { |i| a[i].floor() }
        fn select_gt(a: F, b: F, then: F, otherwise: F) -> F { |i| if a[i] > b[i] { then[i] } else { otherwise[i] } }
        fn swap<const DISTANCE: usize>(a: F) -> F { |i| a[i ^ DISTANCE] }
        fn splat_pair(from: &[f32; 8], pair: usize) -> F { |i| from[2 * pair + i / 8] }
        fn round(a: F) -> I { |i| a[i].round_ties_even() as i32 as u32 }
        fn to_float(a: I) -> F { |i| a[i] as i32 as f32 }
        fn cast_to_float(a: I) -> F { |i| f32::from_bits(a[i]) }

        fn splat_int(x: u32) -> I { |_| x }
        fn and(a: I, b: I) -> I { |i| a[i] & b[i] }
        fn or(a: I, b: I) -> I { |i| a[i] | b[i] }
        fn xor(a: I, b: I) -> I { |i| a[i] ^ b[i] }
        fn shl(a: I, bits: u32) -> I { |i| a[i] << bits }
        fn shr(a: I, bits: u32) -> I { |i| a[i] >> bits }
        fn shr_signed(a: I, bits: u32) -> I { |i| (a[i] as i32 >> bits) as u32 }
        fn slide(before: I, a: I) -> I { |i| if i == 0 { before[LANES - 1] } else { a[i - 1] } }
        fn dot_keys<const FULL: bool>(sum: I, query: I, keys: I) -> I { |i| dot(sum[i], keys[i], query[i]) }
        fn dot_values<const FULL: bool>(sum: I, weights: I, values: I) -> I { |i| dot(sum[i], weights[i], values[i]) }
    }

    #[inline]
    fn any_gt(self, a: F, b: F) -> bool {
        a.iter().zip(b).any(|(&a, b)| a > b)
    }

    #[inline]
    fn load_line(self, from: &Line) -> I {
        *from
    }

    #[inline]
    fn line(self, a: I) -> Line {
        a
    }

    #[inline]
    fn is_zero(self, a: I) -> bool {
        a == [0; LANES]
    }

    #[inline]
    fn bytes_gt(self, a: I, b: I) -> I {
        let [a, b]: [[i8; 64]; 2] = cast([a, b]);
        cast::<[i8; 64], I>(from_fn(|i| -i8::from(a[i] > b[i])))
    }

    #[inline]
    fn sub_bytes(self, a: I, b: I) -> I {
        let [a, b]: [[u8; 64]; 2] = cast([a, b]);
        cast::<[u8; 64], I>(from_fn(|i| a[i].wrapping_sub(b[i])))
    }

    #[inline]
    fn lookup(self, table: &[u8; 16], index: I) -> I {
        let entry = |i: u8| {
            if i < 0x80 {
                table[usize::from(i & 15)]
            } else {
                0
            }
        };
        cast(cast::<I, [u8; 64]>(index).map(entry))
    }
}
