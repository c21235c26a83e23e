//! AVX2 with FMA and F16C: two registers a vector.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Floats, Halves, Line, Simd, intrinsics, prefetch_x86};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Avx2(());

type F = [__m256; 2];
type I = [__m256i; 2];

/// Evaluates an expression on each half of the named vectors.
macro_rules! halves {
    ($($name:ident),* => $half:expr) => {
        [{ $(let $name = $name[0];)* $half }, { $(let $name = $name[1];)* $half }]
    };
}

/// Hides a running sum from the optimiser, which would regroup the additions and run out of registers.
#[target_feature(enable = "avx2")]
#[inline]
pub(super) fn pinned(mut sum: __m256i) -> __m256i {
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {0} */", inout(ymm_reg) sum, options(pure, nomem, nostack, preserves_flags))
    };
    sum
}

impl Avx2 {
    pub(super) fn detect() -> Option<Self> {
        (is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("f16c"))
        .then_some(Self(()))
    }

    intrinsics! {
        fn dot<const FULL: bool>(sum: __m256i, unsigned: __m256i, signed: __m256i) -> __m256i {
            let pairs = _mm256_maddubs_epi16(unsigned, signed);
            pinned(if FULL { _mm256_add_epi32(sum, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1))) } else { _mm256_add_epi16(sum, pairs) })
        }
    }
}

impl Simd for Avx2 {
    type F = F;
    type I = I;

    const PAIR_SUMS: bool = true;

    #[inline(always)]
    fn outlined<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,f16c")]
        #[inline(never)]
        fn call<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `detect` found these features.
        unsafe { call(body) }
    }

    #[inline(always)]
    fn dot_keys<const FULL: bool>(self, sum: I, query: I, keys: I) -> I {
        halves!(sum, query, keys => self.dot::<FULL>(sum, keys, query))
    }

    #[inline(always)]
    fn dot_values<const FULL: bool>(self, sum: I, weights: I, values: I) -> I {
        halves!(sum, weights, values => self.dot::<FULL>(sum, weights, values))
    }

    intrinsics! {
        fn splat(x: f32) -> F { [_mm256_set1_ps(x); 2] }
        fn load(from: &Floats) -> F { cast(*from) }
        fn floats(a: F) -> Floats { cast(a) }
        fn load_f16(from: &Halves) -> F {
            let a: [__m128i; 2] = cast(*from);
            halves!(a => _mm256_cvtph_ps(a))
        }
        fn load_bf16(from: &Halves) -> F {
            let a: [__m128i; 2] = cast(*from);
            cast(halves!(a => _mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(a))))
        }
        fn to_f16(a: F) -> Halves { cast(halves!(a => _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(a))) }
        fn add(a: F, b: F) -> F { halves!(a, b => _mm256_add_ps(a, b)) }
        fn sub(a: F, b: F) -> F { halves!(a, b => _mm256_sub_ps(a, b)) }
        fn mul(a: F, b: F) -> F { halves!(a, b => _mm256_mul_ps(a, b)) }
        fn div(a: F, b: F) -> F { halves!(a, b => _mm256_div_ps(a, b)) }
        fn sqrt(a: F) -> F { halves!(a => _mm256_sqrt_ps(a)) }
        fn mul_add(a: F, b: F, c: F) -> F { halves!(a, b, c => _mm256_fmadd_ps(a, b, c)) }
        fn max(a: F, b: F) -> F { halves!(a, b => _mm256_max_ps(a, b)) }
        fn min(a: F, b: F) -> F { halves!(a, b => _mm256_min_ps(a, b)) }
        fn abs(a: F) -> F { halves!(a => _mm256_andnot_ps(_mm256_set1_ps(-0.0), a)) }
        fn floor(a: F) -> F { halves!(a => _mm256_floor_ps(a)) }
        fn select_gt(a: F, b: F, then: F, otherwise: F) -> F {
            halves!(a, b, then, otherwise => _mm256_blendv_ps(otherwise, then, _mm256_cmp_ps::<_CMP_GT_OQ>(a, b)))
        }
        fn any_gt(a: F, b: F) -> bool {
            let [low, high] = halves!(a, b => _mm256_cmp_ps::<_CMP_GT_OQ>(a, b));
            _mm256_movemask_ps(_mm256_or_ps(low, high)) != 0
        }
        fn swap<const DISTANCE: usize>(a: F) -> F {
            match DISTANCE {
                1 => halves!(a => _mm256_permute_ps::<0b10_11_00_01>(a)),
                2 => halves!(a => _mm256_permute_ps::<0b01_00_11_10>(a)),
                4 => halves!(a => _mm256_permute2f128_ps::<1>(a, a)),
                _ => [a[1], a[0]],
            }
        }
        fn exchange<const DISTANCE: usize>(a: F, b: F) -> [F; 2] {
            match DISTANCE {
                1 => [
                    halves!(a, b => _mm256_blend_ps::<0xaa>(a, _mm256_moveldup_ps(b))),
                    halves!(a, b => _mm256_blend_ps::<0xaa>(_mm256_movehdup_ps(a), b)),
                ],
                2 => [halves!(a, b => _mm256_shuffle_ps::<0x44>(a, b)), halves!(a, b => _mm256_shuffle_ps::<0xee>(a, b))],
                4 => [halves!(a, b => _mm256_permute2f128_ps::<0x20>(a, b)), halves!(a, b => _mm256_permute2f128_ps::<0x31>(a, b))],
                _ => [[a[0], b[0]], [a[1], b[1]]],
            }
        }
        fn to_bytes(a: [F; 4]) -> I {
            let [a, b, c, d] = a;
            let low = halves!(a, b => _mm256_packs_epi32(_mm256_cvtps_epi32(a), _mm256_cvtps_epi32(b)));
            let high = halves!(c, d => _mm256_packs_epi32(_mm256_cvtps_epi32(c), _mm256_cvtps_epi32(d)));
            let order = cast([[0u8, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15]; 2]);
            halves!(low, high => _mm256_shuffle_epi8(_mm256_packus_epi16(low, high), order))
        }
        fn splat_pair(from: &[f32; 8], pair: usize) -> F {
            [_mm256_set1_ps(from[2 * pair]), _mm256_set1_ps(from[2 * pair + 1])]
        }
        fn round(a: F) -> I { halves!(a => _mm256_cvtps_epi32(a)) }
        fn to_float(a: I) -> F { halves!(a => _mm256_cvtepi32_ps(a)) }
        fn cast_to_float(a: I) -> F { cast(a) }

        fn splat_int(x: u32) -> I { [_mm256_set1_epi32(x as i32); 2] }
        fn load_line(from: &Line) -> I { cast(*from) }
        fn line(a: I) -> Line { cast(a) }
        fn and(a: I, b: I) -> I { halves!(a, b => _mm256_and_si256(a, b)) }
        fn or(a: I, b: I) -> I { halves!(a, b => _mm256_or_si256(a, b)) }
        fn xor(a: I, b: I) -> I { halves!(a, b => _mm256_xor_si256(a, b)) }
        fn shl(a: I, bits: u32) -> I { halves!(a => _mm256_sll_epi32(a, _mm_cvtsi32_si128(bits as i32))) }
        fn shr(a: I, bits: u32) -> I { halves!(a => _mm256_srl_epi32(a, _mm_cvtsi32_si128(bits as i32))) }
        fn shr_signed(a: I, bits: u32) -> I { halves!(a => _mm256_sra_epi32(a, _mm_cvtsi32_si128(bits as i32))) }
        fn bytes_gt(a: I, b: I) -> I { halves!(a, b => _mm256_cmpgt_epi8(a, b)) }
        fn sub_bytes(a: I, b: I) -> I { halves!(a, b => _mm256_sub_epi8(a, b)) }
        fn is_zero(a: I) -> bool {
            let both = _mm256_or_si256(a[0], a[1]);
            _mm256_testz_si256(both, both) != 0
        }
        fn slide(before: I, a: I) -> I {
            let before = [before[1], a[0]];
            halves!(before, a => _mm256_alignr_epi8::<12>(a, _mm256_permute2x128_si256::<0x21>(before, a)))
        }
        fn lookup(table: &[u8; 16], index: I) -> I {
            halves!(index => _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(cast(*table)), index))
        }
        fn widen(sum: I) -> I { halves!(sum => _mm256_madd_epi16(sum, _mm256_set1_epi16(1))) }
        fn narrow(a: I, b: I) -> [u8; 32] {
            let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a[0], a[1]), _mm256_packs_epi32(b[0], b[1]));
            cast(_mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)))
        }
        fn prefetch(address: *const u8) -> () { prefetch_x86(address) }
    }
}
