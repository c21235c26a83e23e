//! NEON: four registers a vector, with or without the dot-product instructions.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use bytemuck::cast;

use super::{Floats, Halves, Line, Simd, intrinsics};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Neon<const DOT: bool>(());

type F = [float32x4_t; 4];
type I = [uint32x4_t; 4];

/// Evaluates an expression on each quarter of the named vectors.
macro_rules! quarters {
    ($($name:ident),* => $quarter:expr) => {[
        { $(let $name = $name[0];)* $quarter },
        { $(let $name = $name[1];)* $quarter },
        { $(let $name = $name[2];)* $quarter },
        { $(let $name = $name[3];)* $quarter },
    ]};
}

/// One instruction on registers, for those whose intrinsics are not stable in our oldest Rust.
/// Operand 0 is the result, and after `+=` it is an input too.
macro_rules! instruction {
    ($sum:ident += $text:literal, $($input:expr),*) => {{
        let mut sum = $sum;
        asm!($text, inout(vreg) sum, $(in(vreg) $input,)* options(pure, nomem, nostack, preserves_flags));
        sum
    }};
    ($result:ty = $text:literal, $input:expr) => {{
        let result: $result;
        asm!($text, lateout(vreg) result, in(vreg) $input, options(pure, nomem, nostack));
        result
    }};
}

pub(super) use instruction;

#[inline]
#[target_feature(enable = "dotprod")]
fn dot<const SIGNED: bool>(sum: uint32x4_t, a: uint32x4_t, b: uint32x4_t) -> uint32x4_t {
    // SAFETY: the function has the feature, and the instructions touch only their operands.
    unsafe {
        if SIGNED {
            instruction!(sum += "sdot {:v}.4s, {:v}.16b, {:v}.16b", a, b)
        } else {
            instruction!(sum += "udot {:v}.4s, {:v}.16b, {:v}.16b", a, b)
        }
    }
}

impl<const DOT: bool> Neon<DOT> {
    pub(super) fn detect() -> Option<Self> {
        (is_aarch64_feature_detected!("neon") && (!DOT || is_aarch64_feature_detected!("dotprod")))
            .then_some(Self(()))
    }

    intrinsics! {
        fn signed_dot(sum: uint32x4_t, a: uint32x4_t, b: uint32x4_t) -> uint32x4_t {
            if DOT { return dot::<true>(sum, a, b); }
            let (a, b) = (cast(a), cast(b));
            // Queries stop at -127, so a pair of products fits in 16 bits.
            let pairs = vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));
            cast(vpadalq_s16(cast(sum), pairs))
        }
        fn unsigned_dot<const FULL: bool>(sum: uint32x4_t, a: uint32x4_t, b: uint32x4_t) -> uint32x4_t {
            if DOT { return dot::<false>(sum, a, b); }
            let (a, b) = (cast(a), cast(b));
            let (low, high) = (vmull_u8(vget_low_u8(a), vget_low_u8(b)), vmull_high_u8(a, b));
            if FULL {
                vaddq_u32(sum, vpaddq_u32(vpaddlq_u16(low), vpaddlq_u16(high)))
            } else {
                vpadalq_u16(sum, vpaddq_u16(low, high))
            }
        }
    }
}

impl<const DOT: bool> Simd for Neon<DOT> {
    type F = F;
    type I = I;

    // Both operands of a product have the same signedness.
    const UNSIGNED_KEYS: bool = false;
    const UNSIGNED_VALUES: bool = true;

    #[inline(always)]
    fn outlined<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "dotprod")]
        #[inline(never)]
        fn with_dot<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        #[inline(never)]
        fn plain<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        if DOT {
            // SAFETY: `detect` found this feature.
            unsafe { with_dot(body) }
        } else {
            plain(body)
        }
    }

    #[inline(always)]
    fn dot_keys<const FULL: bool>(self, sum: I, query: I, keys: I) -> I {
        quarters!(sum, query, keys => self.signed_dot(sum, query, keys))
    }

    #[inline(always)]
    fn dot_values<const FULL: bool>(self, sum: I, weights: I, values: I) -> I {
        quarters!(sum, weights, values => self.unsigned_dot::<FULL>(sum, weights, values))
    }

    intrinsics! {
        fn splat(x: f32) -> F { [vdupq_n_f32(x); 4] }
        fn load(from: &Floats) -> F { cast(*from) }
        fn floats(a: F) -> Floats { cast(a) }
        fn load_f16(from: &Halves) -> F {
            let [low, high]: [uint16x8_t; 2] = cast(*from);
            [
                instruction!(float32x4_t = "fcvtl {:v}.4s, {:v}.4h", low),
                instruction!(float32x4_t = "fcvtl2 {:v}.4s, {:v}.8h", low),
                instruction!(float32x4_t = "fcvtl {:v}.4s, {:v}.4h", high),
                instruction!(float32x4_t = "fcvtl2 {:v}.4s, {:v}.8h", high),
            ]
        }
        fn load_bf16(from: &Halves) -> F {
            let a: [uint16x4_t; 4] = cast(*from);
            cast(quarters!(a => vshll_n_u16::<16>(a)))
        }
        fn to_f16(a: F) -> Halves { cast(quarters!(a => instruction!(uint16x4_t = "fcvtn {:v}.4h, {:v}.4s", a))) }
        fn add(a: F, b: F) -> F { quarters!(a, b => vaddq_f32(a, b)) }
        fn sub(a: F, b: F) -> F { quarters!(a, b => vsubq_f32(a, b)) }
        fn mul(a: F, b: F) -> F { quarters!(a, b => vmulq_f32(a, b)) }
        fn div(a: F, b: F) -> F { quarters!(a, b => vdivq_f32(a, b)) }
        fn sqrt(a: F) -> F { quarters!(a => vsqrtq_f32(a)) }
        fn mul_add(a: F, b: F, c: F) -> F { quarters!(a, b, c => vfmaq_f32(c, a, b)) }
        fn max(a: F, b: F) -> F { quarters!(a, b => vmaxnmq_f32(a, b)) }
        fn min(a: F, b: F) -> F { quarters!(a, b => vminnmq_f32(a, b)) }
        fn abs(a: F) -> F { quarters!(a => vabsq_f32(a)) }
        fn floor(a: F) -> F { quarters!(a => vrndmq_f32(a)) }
        fn select_gt(a: F, b: F, then: F, otherwise: F) -> F {
            quarters!(a, b, then, otherwise => vbslq_f32(vcgtq_f32(a, b), then, otherwise))
        }
        fn any_gt(a: F, b: F) -> bool { any_set(quarters!(a, b => vcgtq_f32(a, b))) }
        fn swap<const DISTANCE: usize>(a: F) -> F {
            match DISTANCE {
                1 => quarters!(a => vrev64q_f32(a)),
                2 => quarters!(a => vextq_f32::<2>(a, a)),
                4 => [a[1], a[0], a[3], a[2]],
                _ => [a[2], a[3], a[0], a[1]],
            }
        }
        fn splat_pair(from: &[f32; 8], pair: usize) -> F {
            let (low, high) = (vdupq_n_f32(from[2 * pair]), vdupq_n_f32(from[2 * pair + 1]));
            [low, low, high, high]
        }
        fn round(a: F) -> I { cast(quarters!(a => vcvtnq_s32_f32(a))) }
        fn to_float(a: I) -> F { quarters!(a => vcvtq_f32_s32(cast(a))) }
        fn cast_to_float(a: I) -> F { cast(a) }

        fn splat_int(x: u32) -> I { [vdupq_n_u32(x); 4] }
        fn load_line(from: &Line) -> I { cast(*from) }
        fn line(a: I) -> Line { cast(a) }
        fn and(a: I, b: I) -> I { quarters!(a, b => vandq_u32(a, b)) }
        fn or(a: I, b: I) -> I { quarters!(a, b => vorrq_u32(a, b)) }
        fn xor(a: I, b: I) -> I { quarters!(a, b => veorq_u32(a, b)) }
        fn shl(a: I, bits: u32) -> I { quarters!(a => vshlq_u32(a, vdupq_n_s32(bits as i32))) }
        fn shr(a: I, bits: u32) -> I { quarters!(a => vshlq_u32(a, vdupq_n_s32(-(bits as i32)))) }
        fn shr_signed(a: I, bits: u32) -> I { cast(quarters!(a => vshlq_s32(cast(a), vdupq_n_s32(-(bits as i32))))) }
        fn bytes_gt(a: I, b: I) -> I { cast(quarters!(a, b => vcgtq_s8(cast(a), cast(b)))) }
        fn sub_bytes(a: I, b: I) -> I { cast(quarters!(a, b => vsubq_u8(cast(a), cast(b)))) }
        fn is_zero(a: I) -> bool { !any_set(a) }
        fn slide(before: I, a: I) -> I {
            let before = [before[3], a[0], a[1], a[2]];
            quarters!(before, a => vextq_u32::<3>(before, a))
        }
        fn lookup(table: &[u8; 16], index: I) -> I { quarters!(index => cast(vqtbl1q_u8(cast(*table), cast(index)))) }
        fn prefetch(address: *const u8) -> () {
            asm!("prfm pldl1keep, [{}]", in(reg) address, options(readonly, nostack, preserves_flags));
        }
    }
}

#[inline]
#[target_feature(enable = "neon")]
fn any_set(a: I) -> bool {
    vmaxvq_u32(vorrq_u32(vorrq_u32(a[0], a[1]), vorrq_u32(a[2], a[3]))) != 0
}
