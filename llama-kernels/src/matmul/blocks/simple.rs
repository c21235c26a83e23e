//! Types with blocks of 32 weights, and `IQ4_XS`, which groups eight of them.

use super::{Block, Format, Group, Layout, Levels, each, table, unbias, unrolled};
use crate::simd::{Float, Int, Register};

const fn format(bytes: usize, levels: Levels, merged_span: usize) -> Format {
    Format {
        columns: 32,
        bytes,
        levels,
        span: 32,
        merged_span,
    }
}

/// The low halves of 16 bytes, then their high halves, moved to bit `to`.
#[inline(always)]
fn nibbles<R: Register>(words: [Int<R>; 4], to: usize) -> [Int<R>; 8] {
    each!(i => words[i % 4].field(i / 4 * 4, 4, to))
}

#[inline(always)]
fn look_up_nibbles<R: Register>(words: [Int<R>; 4], levels: [i8; 16]) -> [Int<R>; 8] {
    let (indices, table) = (nibbles(words, 0), table::<R>(levels));
    each!(i => indices[i].lookup(&table))
}

/// A group whose f16 scale and f16 minimum are in `header`.
#[inline(always)]
fn with_minimum<R: Register>(levels: [Int<R>; 8], header: Int<R>) -> Group<R> {
    Group {
        levels,
        scales: [header.f16(); 2],
        minima: [(header >> 16).f16(); 2],
    }
}

/// An f16 scale, and 32 signed bytes.
pub(in crate::matmul) struct Q8_0;

impl Layout for Q8_0 {
    const FORMAT: Format = format(34, Levels::Signed(128), 32);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let bytes = block.words::<8>(2);
        let levels = each!(i => unbias(bytes[i] ^ 0x8080_8080, 0x80));
        emit(0, Group::signed(levels, [block.first_f16(); 2]));
    }
}

/// An f16 scale, and nibbles that have 8 added.
pub(in crate::matmul) struct Q4_0;

impl Layout for Q4_0 {
    const FORMAT: Format = format(18, Levels::Signed(128), 128);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let bytes = block.words::<4>(2);
        let levels = nibbles(each!(i => unbias(bytes[i], 0x88)), 4);
        let scale = block.first_f16() * (1.0 / 16.0);
        emit(0, Group::signed(levels, [scale; 2]));
    }
}

/// An f16 scale, an f16 minimum, and nibbles.
pub(in crate::matmul) struct Q4_1;

impl Layout for Q4_1 {
    const FORMAT: Format = format(20, Levels::Unsigned(15), 128);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let levels = nibbles(block.words(4), 0);
        emit(0, with_minimum(levels, block.words::<4>(0)[0]));
    }
}

/// An f16 scale, the fifth bit of each level, and nibbles. Levels have 16 added.
pub(in crate::matmul) struct Q5_0;

impl Layout for Q5_0 {
    const FORMAT: Format = format(22, Levels::Signed(128), 64);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let ([first, second, ..], low) = (block.words::<4>(0), nibbles(block.words(6), 3));
        let high = unbias((first >> 16) | (second << 16), 0xff);
        let levels = each!(i => low[i] | high.spread(4 * i, 7));
        emit(0, Group::signed(levels, [first.f16() * (1.0 / 8.0); 2]));
    }
}

/// An f16 scale, an f16 minimum, the fifth bit of each level, and nibbles.
pub(in crate::matmul) struct Q5_1;

impl Layout for Q5_1 {
    const FORMAT: Format = format(24, Levels::Unsigned(31), 64);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let ([header, high, ..], low) = (block.words::<4>(0), nibbles(block.words(8), 0));
        let levels = each!(i => low[i] | high.spread(4 * i, 4));
        emit(0, with_minimum(levels, header));
    }
}

/// A power of two in one byte, and 4-bit floats: a sign, two bits of exponent and one of fraction.
pub(in crate::matmul) struct Mxfp4;

impl Layout for Mxfp4 {
    const FORMAT: Format = format(17, Levels::Signed(12), 128);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let doubled = [0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12];
        let power = block.words::<4>(0)[0].bits(0, 8) << 23;
        let levels = look_up_nibbles(block.words(1), doubled);
        emit(0, Group::signed(levels, [Float(block.r, power.1) * 0.5; 2]));
    }
}

/// The levels that a nibble of the IQ4 types stands for.
const NONLINEAR: [i8; 16] = [
    -127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113,
];

/// An f16 scale, and nibbles.
pub(in crate::matmul) struct Iq4Nl;

impl Layout for Iq4Nl {
    const FORMAT: Format = format(18, Levels::Signed(127), 128);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let levels = look_up_nibbles(block.words(2), NONLINEAR);
        emit(0, Group::signed(levels, [block.first_f16(); 2]));
    }
}

/// An f16 scale, the high 2 bits and then the low 4 of eight scales that have 32 added, and nibbles.
pub(in crate::matmul) struct Iq4Xs;

impl Layout for Iq4Xs {
    const FORMAT: Format = Format {
        columns: 256,
        ..format(136, Levels::Signed(127), 256)
    };

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let [header, low, ..] = block.words::<4>(0);
        let (unit, high) = (header.f16(), header ^ 0xaaaa_0000);
        unrolled!(pair in [0, 1, 2, 3] {
            let words = block.words::<8>(8 + 32 * pair);
            unrolled!(half in [0, 1] {
                let group = 2 * pair + half;
                let scale = low.bits(4 * group, 4) | (high.signed_bits(16 + 2 * group, 2) << 4);
                let levels = look_up_nibbles(each!(i => words[4 * half + i]), NONLINEAR);
                emit(group, Group::signed(levels, [scale.to_float() * unit; 2]));
            });
        });
    }
}
