//! The K types: blocks of 256 weights, with a small integer scale for each 16 or 32.

use super::{Block, Format, Group, Layout, Levels, each, unbias, unrolled};
use crate::simd::{Float, Int, Register};

const fn format(bytes: usize, levels: Levels, span: usize, merged_span: usize) -> Format {
    Format {
        columns: 256,
        bytes,
        levels,
        span,
        merged_span,
    }
}

/// The first 16 bytes of `Q4_K` and `Q5_K`: f16 units for the scales and for the negated minima,
/// then eight of each in 6 bits.
struct Header<R: Register> {
    units: [Float<R>; 2],
    /// A byte for each group.
    scales: [Int<R>; 2],
    minima: [Int<R>; 2],
}

impl<R: Register> Header<R> {
    #[inline(always)]
    fn new([units, scales, minima, low]: [Int<R>; 4]) -> Self {
        Self {
            units: [units.f16(), (units >> 16).f16() * -1.0],
            scales: [
                scales.field(0, 6, 0),
                low.field(0, 4, 0) | scales.field(6, 2, 4),
            ],
            minima: [
                minima.field(0, 6, 0),
                low.field(4, 4, 0) | minima.field(6, 2, 4),
            ],
        }
    }

    #[inline(always)]
    fn group(&self, index: usize, levels: [Int<R>; 8]) -> Group<R> {
        let (word, first) = (index / 4, index % 4 * 8);
        Group {
            levels,
            scales: [self.scales[word].bits(first, 8).to_float() * self.units[0]; 2],
            minima: [self.minima[word].bits(first, 8).to_float() * self.units[1]; 2],
        }
    }
}

/// A [`Header`], then 32 bytes for each two groups.
pub(in crate::matmul) struct Q4K;

impl Layout for Q4K {
    const FORMAT: Format = format(144, Levels::Unsigned(15), 32, 256);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let header = Header::new(block.words(0));
        unrolled!(pair in [0, 1, 2, 3] {
            let words = block.words::<8>(16 + 32 * pair);
            unrolled!(half in [0, 1] {
                let levels = each!(i => words[i].field(4 * half, 4, 0));
                emit(2 * pair + half, header.group(2 * pair + half, levels));
            });
        });
    }
}

/// As `Q4_K`, with 32 bytes of fifth bits after the header.
pub(in crate::matmul) struct Q5K;

impl Layout for Q5K {
    const FORMAT: Format = format(176, Levels::Unsigned(31), 32, 256);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let (header, high) = (Header::new(block.words(0)), block.words::<8>(16));
        unrolled!(pair in [0, 1, 2, 3] {
            let low = block.words::<8>(48 + 32 * pair);
            unrolled!(half in [0, 1] {
                let group = 2 * pair + half;
                let levels = each!(i => low[i].field(4 * half, 4, 0) | high[i].field(group, 1, 4));
                emit(group, header.group(group, levels));
            });
        });
    }
}

/// Low nibbles, high pairs of bits, 16 signed scales and their f16 unit. Levels have 32 added.
pub(in crate::matmul) struct Q6K;

impl Layout for Q6K {
    const FORMAT: Format = format(210, Levels::Signed(128), 16, 128);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let (scales, unit) = (
            block.words::<4>(192),
            (block.last_word() >> 16).f16() * 0.25,
        );
        unrolled!(half in [0, 1] {
            let high = block.words::<8>(128 + 32 * half);
            let high: [_; 8] = each!(i => unbias(high[i], 0xaa));
            unrolled!(odd in [0, 1] {
                let low = block.words::<8>(64 * half + 32 * odd);
                unrolled!(nibble in [0, 1] {
                    let quarter = 2 * nibble + odd;
                    let levels = each!(i => low[i].field(4 * nibble, 4, 2) | high[i].field(2 * quarter, 2, 6));
                    let word = scales[2 * half + nibble];
                    let scales = each!(i => word.signed_bits(16 * odd + 8 * i, 8).to_float() * unit);
                    emit(4 * half + quarter, Group::signed(levels, scales));
                });
            });
        });
    }
}

/// Third bits, pairs of low bits, 16 scales of 6 bits and their f16 unit. Levels have 4 added,
/// and scales 32.
pub(in crate::matmul) struct Q3K;

impl Layout for Q3K {
    const FORMAT: Format = format(110, Levels::Signed(128), 16, 256);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let tail = block.words::<4>(94);
        let packed: [_; 3] = each!(i => (tail[i] >> 16) | (tail[i + 1] << 16));
        let scales: [_; 4] = each!(i => packed[i % 2].field(i / 2 * 4, 4, 0) | (packed[2] ^ 0xaaaa_aaaa).field(2 * i, 2, 4));
        let (unit, high) = ((tail[3] >> 16).f16() * (1.0 / 32.0), block.words::<8>(0));
        let high: [_; 8] = each!(i => unbias(high[i], 0xff));
        unrolled!(half in [0, 1] {
            let low = block.words::<8>(32 + 32 * half);
            unrolled!(quarter in [0, 1, 2, 3] {
                let group = 4 * half + quarter;
                let levels = each!(i => low[i].field(2 * quarter, 2, 5) | high[i].field(group, 1, 7));
                let scales = each!(i => scales[group / 2].signed_bits(group % 2 * 16 + 8 * i, 6).to_float() * unit);
                emit(group, Group::signed(levels, scales));
            });
        });
    }
}

/// 16 bytes of a scale and a negated minimum each, pairs of bits, and the two f16 units.
pub(in crate::matmul) struct Q2K;

impl Layout for Q2K {
    const FORMAT: Format = format(84, Levels::Unsigned(3), 16, 256);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let (bytes, units) = (block.words::<4>(0), block.last_word());
        let units = [units.f16(), (units >> 16).f16() * -1.0];
        unrolled!(half in [0, 1] {
            let words = block.words::<8>(16 + 32 * half);
            unrolled!(quarter in [0, 1, 2, 3] {
                let (word, first) = (bytes[2 * half + quarter / 2], quarter % 2 * 16);
                let group = Group {
                    levels: each!(i => words[i].field(2 * quarter, 2, 0)),
                    scales: each!(i => word.bits(first + 8 * i, 4).to_float() * units[0]),
                    minima: each!(i => word.bits(first + 8 * i + 4, 4).to_float() * units[1]),
                };
                emit(4 * half + quarter, group);
            });
        });
    }
}
