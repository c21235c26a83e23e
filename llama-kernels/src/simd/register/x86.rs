//! The 512-bit registers of AVX-512, and the 256-bit ones of AVX2 and AVX-VNNI.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Quad, Register, ShortTable};
use crate::simd::avx2::{Avx2, pinned};
use crate::simd::avx512::Avx512;
use crate::simd::{Simd, intrinsics};

/// Transposes four registers within each 128 bits.
macro_rules! transpose_fours {
    ($rows:expr, $low32:ident, $high32:ident, $low64:ident, $high64:ident) => {{
        let [a, b, c, d] = $rows;
        let (e, f, g, h) = ($low32(a, b), $low32(c, d), $high32(a, b), $high32(c, d));
        [$low64(e, f), $high64(e, f), $low64(g, h), $high64(g, h)]
    }};
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Zmm(pub Avx512);

type Z = __m512i;

impl Zmm {
    intrinsics! {
        fn fours(rows: [Z; 4]) -> [Z; 4] {
            transpose_fours!(rows, _mm512_unpacklo_epi32, _mm512_unpackhi_epi32, _mm512_unpacklo_epi64, _mm512_unpackhi_epi64)
        }
    }
}

impl Register for Zmm {
    type V = Z;
    type Wide = Avx512;

    const LANES: usize = 16;
    const TILE: [usize; 2] = [2, 8];
    const READS_STRIPES: bool = false;
    const BIASED: bool = true;

    #[inline(always)]
    fn wide(self) -> Avx512 {
        self.0
    }

    #[inline(always)]
    fn outlined<R>(self, body: impl FnOnce() -> R) -> R {
        self.0.outlined(body)
    }

    #[inline(always)]
    unsafe fn transpose(self, first: *const u8, stride: usize) -> [Z; 4] {
        let mut rows = [self.zero(); 4];
        // SAFETY: the caller's promise, and `self` proves the instructions.
        unsafe {
            for i in 0..4 {
                let at = first.add(i * stride);
                let mut four = _mm512_castsi128_si512(_mm_loadu_si128(at.cast()));
                four = _mm512_inserti32x4::<1>(four, _mm_loadu_si128(at.add(4 * stride).cast()));
                four = _mm512_inserti32x4::<2>(four, _mm_loadu_si128(at.add(8 * stride).cast()));
                four = _mm512_inserti32x4::<3>(four, _mm_loadu_si128(at.add(12 * stride).cast()));
                rows[i] = opaque(four);
            }
        }
        self.fours(rows)
    }

    #[inline(always)]
    unsafe fn transpose_eight(self, first: *const u8, stride: usize) -> [Z; 8] {
        let (mut halves, mut words) = ([[self.zero(); 4]; 2], [self.zero(); 8]);
        // SAFETY: the caller's promise, and `self` proves the instructions.
        unsafe {
            for half in 0..2 {
                for i in 0..4 {
                    let at = first.add((8 * half + i) * stride);
                    let low = _mm512_castsi256_si512(_mm256_loadu_si256(at.cast()));
                    let high = _mm256_loadu_si256(at.add(4 * stride).cast());
                    halves[half][i] = opaque(_mm512_inserti64x4::<1>(low, high));
                }
            }
            let (low, high) = (self.fours(halves[0]), self.fours(halves[1]));
            for i in 0..4 {
                words[i] = _mm512_shuffle_i32x4::<0b10_00_10_00>(low[i], high[i]);
                words[i + 4] = _mm512_shuffle_i32x4::<0b11_01_11_01>(low[i], high[i]);
            }
        }
        words
    }

    /// Looks in each 64 entries, and lets the higher bits of an index choose among the results.
    /// That is several times as fast as a gather.
    #[inline(always)]
    fn lookup_shorts<const N: usize>(self, table: &ShortTable, index: Z) -> Z {
        let (pages, _) = table.as_chunks::<64>();
        let mut found = [self.zero(); 32];
        // SAFETY: `self` proves the instructions.
        unsafe {
            for page in 0..N / 64 {
                let [low, high]: [Z; 2] = cast(pages[page]);
                found[page] = _mm512_permutex2var_epi16(low, index, high);
            }
            for bit in 6..N.ilog2() {
                let upper = _mm512_test_epi16_mask(index, _mm512_set1_epi16(1 << bit));
                for i in 0..N >> (bit + 1) {
                    found[i] = _mm512_mask_blend_epi16(upper, found[2 * i], found[2 * i + 1]);
                }
            }
        }
        found[0]
    }

    intrinsics! {
        fn splat(x: u32) -> Z { _mm512_set1_epi32(x as i32) }
        fn and(a: Z, b: Z) -> Z { _mm512_and_si512(a, b) }
        fn or(a: Z, b: Z) -> Z { _mm512_or_si512(a, b) }
        fn xor(a: Z, b: Z) -> Z { _mm512_xor_si512(a, b) }
        fn shl(a: Z, bits: u32) -> Z { _mm512_sllv_epi32(a, _mm512_set1_epi32(bits as i32)) }
        fn shr(a: Z, bits: u32) -> Z { _mm512_srlv_epi32(a, _mm512_set1_epi32(bits as i32)) }
        fn shr_signed(a: Z, bits: u32) -> Z { _mm512_srav_epi32(a, _mm512_set1_epi32(bits as i32)) }
        fn add_ints(a: Z, b: Z) -> Z { _mm512_add_epi32(a, b) }
        fn mul_ints(a: Z, b: Z) -> Z { _mm512_mullo_epi32(a, b) }
        fn mul_add_shorts(a: Z, b: Z, c: Z) -> Z { _mm512_add_epi16(_mm512_mullo_epi16(a, b), c) }
        fn lookup(table: &[u8; 16], index: Z) -> Z { _mm512_shuffle_epi8(_mm512_broadcast_i32x4(cast(*table)), index) }
        fn add(a: Z, b: Z) -> Z { cast(_mm512_add_ps(cast(a), cast(b))) }
        fn mul(a: Z, b: Z) -> Z { cast(_mm512_mul_ps(cast(a), cast(b))) }
        fn div(a: Z, b: Z) -> Z { cast(_mm512_div_ps(cast(a), cast(b))) }
        fn mul_add(a: Z, b: Z, c: Z) -> Z { cast(_mm512_fmadd_ps(cast(a), cast(b), cast(c))) }
        fn max(a: Z, b: Z) -> Z { cast(_mm512_max_ps(cast(a), cast(b))) }
        fn to_float(a: Z) -> Z { cast(_mm512_cvtepi32_ps(a)) }
        fn round(a: Z) -> Z { _mm512_cvtps_epi32(cast(a)) }
        fn widen_f16(a: Z) -> Z { cast(_mm512_cvtph_ps(_mm512_cvtepi32_epi16(a))) }
        fn dot_bytes(sum: Z, weights: Z, input: &Quad, word: usize) -> Z {
            _mm512_dpbusd_epi32(sum, weights, _mm512_set1_epi32(input[word] as i32))
        }
        fn dot_shorts(sum: Z, weights: Z, input: &Quad, word: usize) -> Z {
            opaque(_mm512_dpwssd_epi32(sum, weights, _mm512_set1_epi32(input[word] as i32)))
        }
    }
}

/// Hides a value from the optimiser, which would rewrite the instructions around it into more.
#[target_feature(enable = "avx512f")]
#[inline]
fn opaque(mut value: Z) -> Z {
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {0} */", inout(zmm_reg) value, options(pure, nomem, nostack, preserves_flags))
    };
    value
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Ymm<const VNNI: bool>(Avx2);

type Y = __m256i;

impl Ymm<false> {
    pub fn new(avx2: Avx2) -> Self {
        Self(avx2)
    }
}

impl Ymm<true> {
    pub fn detect() -> Option<Self> {
        let avx2 = Avx2::detect()?;
        is_x86_feature_detected!("avxvnni").then_some(Self(avx2))
    }
}

impl<const VNNI: bool> Register for Ymm<VNNI> {
    type V = Y;
    type Wide = Avx2;

    const LANES: usize = 8;
    const TILE: [usize; 2] = if VNNI { [2, 6] } else { [2, 4] };
    const BIASED: bool = true;
    const PAIR_SUMS: bool = !VNNI;

    #[inline(always)]
    fn wide(self) -> Avx2 {
        self.0
    }

    #[inline(always)]
    fn outlined<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,f16c,avxvnni")]
        #[inline(never)]
        fn with_vnni<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        if VNNI {
            // SAFETY: `detect` found these features.
            unsafe { with_vnni(body) }
        } else {
            self.0.outlined(body)
        }
    }

    #[inline(always)]
    unsafe fn transpose(self, first: *const u8, stride: usize) -> [Y; 4] {
        let mut rows = [self.zero(); 4];
        // SAFETY: the caller's promise, and `self` proves the instructions.
        unsafe {
            for i in 0..4 {
                let at = first.add(i * stride);
                rows[i] = pinned(_mm256_loadu2_m128i(at.add(4 * stride).cast(), at.cast()));
            }
            transpose_fours!(
                rows,
                _mm256_unpacklo_epi32,
                _mm256_unpackhi_epi32,
                _mm256_unpacklo_epi64,
                _mm256_unpackhi_epi64
            )
        }
    }

    #[inline(always)]
    fn lookup_shorts<const N: usize>(self, table: &ShortTable, index: Y) -> Y {
        let (table, mask) = (table[..=N].as_ptr().cast(), self.splat(N as u32 - 1));
        // SAFETY: `self` proves the instructions, and a word at an index below `N` is in the table.
        unsafe {
            let low = _mm256_i32gather_epi32::<2>(table, self.and(index, mask));
            let high = _mm256_i32gather_epi32::<2>(table, self.and(self.shr(index, 16), mask));
            _mm256_blend_epi16::<0xaa>(low, self.shl(high, 16))
        }
    }

    intrinsics! {
        fn splat(x: u32) -> Y { _mm256_set1_epi32(x as i32) }
        fn and(a: Y, b: Y) -> Y { _mm256_and_si256(a, b) }
        fn or(a: Y, b: Y) -> Y { _mm256_or_si256(a, b) }
        fn xor(a: Y, b: Y) -> Y { _mm256_xor_si256(a, b) }
        fn shl(a: Y, bits: u32) -> Y { _mm256_sllv_epi32(a, _mm256_set1_epi32(bits as i32)) }
        fn shr(a: Y, bits: u32) -> Y { _mm256_srlv_epi32(a, _mm256_set1_epi32(bits as i32)) }
        fn shr_signed(a: Y, bits: u32) -> Y { _mm256_srav_epi32(a, _mm256_set1_epi32(bits as i32)) }
        fn add_ints(a: Y, b: Y) -> Y { _mm256_add_epi32(a, b) }
        fn mul_ints(a: Y, b: Y) -> Y { _mm256_mullo_epi32(a, b) }
        fn mul_add_shorts(a: Y, b: Y, c: Y) -> Y { _mm256_add_epi16(_mm256_mullo_epi16(a, b), c) }
        fn lookup(table: &[u8; 16], index: Y) -> Y { _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(cast(*table)), index) }
        fn add(a: Y, b: Y) -> Y { cast(_mm256_add_ps(cast(a), cast(b))) }
        fn mul(a: Y, b: Y) -> Y { cast(_mm256_mul_ps(cast(a), cast(b))) }
        fn div(a: Y, b: Y) -> Y { cast(_mm256_div_ps(cast(a), cast(b))) }
        fn mul_add(a: Y, b: Y, c: Y) -> Y { cast(_mm256_fmadd_ps(cast(a), cast(b), cast(c))) }
        fn max(a: Y, b: Y) -> Y { cast(_mm256_max_ps(cast(a), cast(b))) }
        fn to_float(a: Y) -> Y { cast(_mm256_cvtepi32_ps(a)) }
        fn round(a: Y) -> Y { _mm256_cvtps_epi32(cast(a)) }
        fn widen_f16(a: Y) -> Y {
            let low = _mm256_shuffle_epi8(a, cast([[0u8, 1, 4, 5, 8, 9, 12, 13]; 4]));
            cast(_mm256_cvtph_ps(_mm256_castsi256_si128(_mm256_permute4x64_epi64::<0b10_00>(low))))
        }
        fn dot_bytes(sum: Y, weights: Y, input: &Quad, word: usize) -> Y {
            let input = _mm256_set1_epi32(input[word] as i32);
            if VNNI { return _mm256_dpbusd_avx_epi32(sum, weights, input); }
            pinned(_mm256_add_epi16(sum, _mm256_maddubs_epi16(weights, input)))
        }
        fn dot_shorts(sum: Y, weights: Y, input: &Quad, word: usize) -> Y {
            let input = _mm256_set1_epi32(input[word] as i32);
            pinned(if VNNI { _mm256_dpwssd_avx_epi32(sum, weights, input) } else { _mm256_add_epi32(sum, _mm256_madd_epi16(weights, input)) })
        }
    }
}
