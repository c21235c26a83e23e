//! NEON's registers, with the dot-product instructions and optionally i8mm.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use bytemuck::cast;

use super::{Quad, Register};
use crate::simd::neon::{Neon, instruction};
use crate::simd::{Simd, intrinsics};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Vreg<const I8MM: bool>(Neon<true>);

type V = uint32x4_t;

impl Vreg<false> {
    pub fn new(neon: Neon<true>) -> Self {
        Self(neon)
    }
}

impl Vreg<true> {
    pub fn detect() -> Option<Self> {
        let neon = Neon::detect()?;
        is_aarch64_feature_detected!("i8mm").then_some(Self(neon))
    }
}

#[inline]
#[target_feature(enable = "dotprod")]
fn dot_word(sum: V, weights: V, input: V, word: usize) -> V {
    // SAFETY: the function has the feature, and the instructions touch only their operands.
    unsafe {
        match word {
            0 => instruction!(sum += "sdot {:v}.4s, {:v}.16b, {:v}.4b[0]", weights, input),
            1 => instruction!(sum += "sdot {:v}.4s, {:v}.16b, {:v}.4b[1]", weights, input),
            2 => instruction!(sum += "sdot {:v}.4s, {:v}.16b, {:v}.4b[2]", weights, input),
            _ => instruction!(sum += "sdot {:v}.4s, {:v}.16b, {:v}.4b[3]", weights, input),
        }
    }
}

/// Two tokens by two rows, over eight columns.
#[inline]
#[target_feature(enable = "i8mm")]
fn dot_pairs(sum: V, tokens: V, rows: V) -> V {
    // SAFETY: the function has the feature, and the instruction touches only its operands.
    unsafe { instruction!(sum += "smmla {:v}.4s, {:v}.16b, {:v}.16b", tokens, rows) }
}

impl<const I8MM: bool> Vreg<I8MM> {
    intrinsics! {
        fn zip_words(a: V, b: V) -> [V; 2] { [vzip1q_u32(a, b), vzip2q_u32(a, b)] }
        fn zip_halves(a: V, b: V) -> [V; 2] { cast([vzip1q_u64(cast(a), cast(b)), vzip2q_u64(cast(a), cast(b))]) }
    }
}

impl<const I8MM: bool> Register for Vreg<I8MM> {
    type V = V;
    type Wide = Neon<true>;

    const LANES: usize = 4;
    const TILE: [usize; 2] = [4, 4];
    const BIASED: bool = false;
    const MATRIX_UNIT: bool = I8MM;

    #[inline(always)]
    fn wide(self) -> Neon<true> {
        self.0
    }

    #[inline(always)]
    fn outlined<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "dotprod,i8mm")]
        #[inline(never)]
        fn with_i8mm<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        if I8MM {
            // SAFETY: `detect` found these features.
            unsafe { with_i8mm(body) }
        } else {
            self.0.outlined(body)
        }
    }

    #[inline(always)]
    unsafe fn transpose(self, first: *const u8, stride: usize) -> [V; 4] {
        let mut rows = [self.zero(); 4];
        for i in 0..4 {
            // SAFETY: the caller's promise.
            rows[i] = unsafe { first.add(i * stride).cast::<V>().read_unaligned() };
        }
        let [a, b] = self.zip_words(rows[0], rows[1]);
        let [c, d] = self.zip_words(rows[2], rows[3]);
        cast([self.zip_halves(a, c), self.zip_halves(b, d)])
    }

    #[inline(always)]
    fn arrange_bytes(self, weights: [V; 4]) -> [V; 4] {
        let [a, b, c, d] = weights;
        if I8MM {
            cast([self.zip_words(a, b), self.zip_words(c, d)])
        } else {
            weights
        }
    }

    #[inline(always)]
    fn dot_matrix(self, mut sums: [V; 2], weights: [V; 4], inputs: [&Quad; 2]) -> [V; 2] {
        let tokens = self.zip_halves(cast(*inputs[0]), cast(*inputs[1]));
        for i in 0..if I8MM { 4 } else { 0 } {
            // SAFETY: `detect` found the feature.
            sums[i % 2] = unsafe { dot_pairs(sums[i % 2], tokens[i / 2], weights[i]) };
        }
        sums
    }

    #[inline(always)]
    fn by_token(self, sums: [V; 2]) -> [V; 2] {
        self.zip_halves(sums[0], sums[1])
    }

    intrinsics! {
        fn splat(x: u32) -> V { vdupq_n_u32(x) }
        fn and(a: V, b: V) -> V { vandq_u32(a, b) }
        fn or(a: V, b: V) -> V { vorrq_u32(a, b) }
        fn xor(a: V, b: V) -> V { veorq_u32(a, b) }
        fn shl(a: V, bits: u32) -> V { vshlq_u32(a, vdupq_n_s32(bits as i32)) }
        fn shr(a: V, bits: u32) -> V { vshlq_u32(a, vdupq_n_s32(-(bits as i32))) }
        fn shr_signed(a: V, bits: u32) -> V { cast(vshlq_s32(cast(a), vdupq_n_s32(-(bits as i32)))) }
        fn add_ints(a: V, b: V) -> V { vaddq_u32(a, b) }
        fn mul_ints(a: V, b: V) -> V { vmulq_u32(a, b) }
        fn mul_add_shorts(a: V, b: V, c: V) -> V { cast(vmlaq_u16(cast(c), cast(a), cast(b))) }
        fn lookup(table: &[u8; 16], index: V) -> V { cast(vqtbl1q_u8(cast(*table), cast(index))) }
        fn add(a: V, b: V) -> V { cast(vaddq_f32(cast(a), cast(b))) }
        fn mul(a: V, b: V) -> V { cast(vmulq_f32(cast(a), cast(b))) }
        fn div(a: V, b: V) -> V { cast(vdivq_f32(cast(a), cast(b))) }
        fn mul_add(a: V, b: V, c: V) -> V { cast(vfmaq_f32(cast(c), cast(a), cast(b))) }
        fn max(a: V, b: V) -> V { cast(vmaxq_f32(cast(a), cast(b))) }
        fn to_float(a: V) -> V { cast(vcvtq_f32_s32(cast(a))) }
        fn round(a: V) -> V { cast(vcvtnq_s32_f32(cast(a))) }
        fn widen_f16(a: V) -> V { instruction!(V = "fcvtl {:v}.4s, {:v}.4h", vmovn_u32(a)) }
        fn dot_bytes(sum: V, weights: V, input: &Quad, word: usize) -> V { dot_word(sum, weights, cast(*input), word) }
        fn arrange_shorts(weights: V) -> V {
            cast(vqtbl1q_u8(cast(weights), cast([0u8, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15])))
        }
        fn dot_shorts(sum: V, weights: V, input: &Quad, word: usize) -> V {
            let (weights, input): (int16x8_t, int16x8_t) = (cast(weights), cast(*input));
            let [first, second] = match word {
                0 => [vdupq_laneq_s16::<0>(input), vdupq_laneq_s16::<1>(input)],
                1 => [vdupq_laneq_s16::<2>(input), vdupq_laneq_s16::<3>(input)],
                2 => [vdupq_laneq_s16::<4>(input), vdupq_laneq_s16::<5>(input)],
                _ => [vdupq_laneq_s16::<6>(input), vdupq_laneq_s16::<7>(input)],
            };
            cast(vmlal_high_s16(vmlal_s16(cast(sum), vget_low_s16(weights), vget_low_s16(first)), weights, second))
        }
    }
}
