//! AVX-512 with VNNI: one register a vector.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Floats, Halves, Line, Simd, exp2_fraction, intrinsics, prefetch_x86};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Avx512(());

impl Avx512 {
    pub(super) fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl")
            && is_x86_feature_detected!("avx512vnni"))
        .then_some(Self(()))
    }
}

type F = __m512;
type I = __m512i;

const ROUND_NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC;
const ROUND_DOWN: i32 = _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC;

impl Simd for Avx512 {
    type F = F;
    type I = I;

    const ACCUMULATORS: usize = 16;

    #[inline(always)]
    fn outlined<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni")]
        #[inline(never)]
        fn call<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `detect` found these features.
        unsafe { call(body) }
    }

    #[inline(always)]
    fn exp2<const ROUGH: bool>(self, x: F) -> F {
        // SAFETY: `detect` found these instructions.
        unsafe {
            let fraction = exp2_fraction::<Self, ROUGH>(self, _mm512_reduce_ps::<ROUND_NEAREST>(x));
            _mm512_scalef_ps(fraction, _mm512_roundscale_ps::<ROUND_NEAREST>(x))
        }
    }

    intrinsics! {
        fn splat(x: f32) -> F { _mm512_set1_ps(x) }
        fn load(from: &Floats) -> F { cast(*from) }
        fn floats(a: F) -> Floats { cast(a) }
        fn load_f16(from: &Halves) -> F { _mm512_cvtph_ps(cast(*from)) }
        fn load_bf16(from: &Halves) -> F { cast(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(cast(*from)))) }
        fn to_f16(a: F) -> Halves { cast(_mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(a)) }
        fn add(a: F, b: F) -> F { _mm512_add_ps(a, b) }
        fn sub(a: F, b: F) -> F { _mm512_sub_ps(a, b) }
        fn mul(a: F, b: F) -> F { _mm512_mul_ps(a, b) }
        fn div(a: F, b: F) -> F { _mm512_div_ps(a, b) }
        fn sqrt(a: F) -> F { _mm512_sqrt_ps(a) }
        fn mul_add(a: F, b: F, c: F) -> F { _mm512_fmadd_ps(a, b, c) }
        fn max(a: F, b: F) -> F { _mm512_max_ps(a, b) }
        fn min(a: F, b: F) -> F { _mm512_min_ps(a, b) }
        fn floor(a: F) -> F { _mm512_roundscale_ps::<ROUND_DOWN>(a) }
        fn select_gt(a: F, b: F, then: F, otherwise: F) -> F {
            _mm512_mask_blend_ps(_mm512_cmp_ps_mask::<_CMP_GT_OQ>(a, b), otherwise, then)
        }
        fn any_gt(a: F, b: F) -> bool { _mm512_cmp_ps_mask::<_CMP_GT_OQ>(a, b) != 0 }
        fn swap<const DISTANCE: usize>(a: F) -> F {
            match DISTANCE {
                1 => _mm512_permute_ps::<0b10_11_00_01>(a),
                2 => _mm512_permute_ps::<0b01_00_11_10>(a),
                4 => _mm512_shuffle_f32x4::<0b10_11_00_01>(a, a),
                _ => _mm512_shuffle_f32x4::<0b01_00_11_10>(a, a),
            }
        }
        fn splat_pair(from: &[f32; 8], pair: usize) -> F {
            let first = 2 * pair as i32;
            let index = _mm512_mask_set1_epi32(_mm512_set1_epi32(first), 0xff00, first + 1);
            _mm512_permutexvar_ps(index, _mm512_castps256_ps512(cast(*from)))
        }
        fn round(a: F) -> I { _mm512_cvtps_epi32(a) }
        fn to_float(a: I) -> F { _mm512_cvtepi32_ps(a) }
        fn cast_to_float(a: I) -> F { cast(a) }

        fn splat_int(x: u32) -> I { _mm512_set1_epi32(x as i32) }
        fn load_line(from: &Line) -> I { cast(*from) }
        fn line(a: I) -> Line { cast(a) }
        fn and(a: I, b: I) -> I { _mm512_and_si512(a, b) }
        fn or(a: I, b: I) -> I { _mm512_or_si512(a, b) }
        fn xor(a: I, b: I) -> I { _mm512_xor_si512(a, b) }
        fn shl(a: I, bits: u32) -> I { _mm512_sll_epi32(a, _mm_cvtsi32_si128(bits as i32)) }
        fn shr(a: I, bits: u32) -> I { _mm512_srl_epi32(a, _mm_cvtsi32_si128(bits as i32)) }
        fn shr_signed(a: I, bits: u32) -> I { _mm512_sra_epi32(a, _mm_cvtsi32_si128(bits as i32)) }
        fn bytes_gt(a: I, b: I) -> I { _mm512_movm_epi8(_mm512_cmpgt_epi8_mask(a, b)) }
        fn sub_bytes(a: I, b: I) -> I { _mm512_sub_epi8(a, b) }
        fn is_zero(a: I) -> bool { _mm512_test_epi32_mask(a, a) == 0 }
        fn slide(before: I, a: I) -> I { _mm512_alignr_epi32::<15>(a, before) }
        fn lookup(table: &[u8; 16], index: I) -> I {
            _mm512_shuffle_epi8(_mm512_broadcast_i32x4(cast(*table)), index)
        }
        fn dot_keys<const FULL: bool>(sum: I, query: I, keys: I) -> I {
            _mm512_dpbusd_epi32(sum, keys, query)
        }
        fn dot_values<const FULL: bool>(sum: I, weights: I, values: I) -> I {
            _mm512_dpbusd_epi32(sum, weights, values)
        }
        fn prefetch(address: *const u8) -> () { prefetch_x86(address) }
    }
}
