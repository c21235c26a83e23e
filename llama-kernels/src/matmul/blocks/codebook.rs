//! The IQ1, IQ2 and IQ3 types, which store indices into a grid of 4 or 8 weights, and signs.

use super::{Block, Format, Group, Layout, Levels, each, table};
use crate::simd::{Float, Int, Register, ShortTable};

/// A type's grid, packed so that an entry takes 16 bits.
#[derive(Debug)]
pub struct Codebook {
    /// Each weight of an entry is an index into `levels`.
    entries: ShortTable,
    /// Eight levels, then the same eight when the weight's sign bit is set.
    levels: [i8; 16],
}

impl Codebook {
    /// For the types that have no grid.
    pub const EMPTY: Self = Self {
        entries: [0; _],
        levels: [0; _],
    };

    /// Packs llama.cpp's grid, whose entries have `width` weights, 4 or 8.
    ///
    /// # Panics
    /// If it is not one of the grids of the IQ1, IQ2 and IQ3 types.
    pub fn new(grid: &[i8], width: usize) -> Self {
        let mut values = grid.to_vec();
        values.sort_unstable();
        values.dedup();
        assert!(values.len() <= if width == 4 { 8 } else { 4 });
        let mut codebook = Self::EMPTY;
        for (code, &value) in values.iter().enumerate() {
            // IQ1's grid has its own signs. Its sign bit moves a weight down an eighth, not up.
            [codebook.levels[code], codebook.levels[code + 8]] = if values[0] < 0 {
                [8 * value + 1, 8 * value - 1]
            } else {
                [value, -value]
            };
        }
        for (index, weights) in grid.chunks(width).enumerate() {
            for (column, weight) in weights.iter().enumerate() {
                let code = values.partition_point(|value| value < weight) as u16;
                let place = column % 2 * 8 + column / 2 * (16 / width);
                codebook.entries[index] |= code << place;
            }
        }
        codebook
    }
}

impl<R: Register, L: Layout> Block<'_, R, L> {
    /// Four entries of a grid of `N`, each spread over a word's bytes. The indices are two in each
    /// word of `pairs`: the first and third, then the second and fourth.
    #[inline(always)]
    fn entries<const N: usize>(&self, pairs: [Int<R>; 2], bits: usize) -> [Int<R>; 4] {
        let (r, grid) = (self.r, &self.codebook.entries);
        let found: [_; 2] = each!(i => Int(r, r.lookup_shorts::<N>(grid, pairs[i].1)));
        each!(i => if i < 2 {
            found[i].with_high(found[i] << (16 - bits))
        } else {
            (found[i - 2] >> 16).with_high(found[i - 2] >> bits)
        })
    }

    /// A group's codes from a grid with eight weights in an entry.
    #[inline(always)]
    fn eights<const N: usize>(&self, pairs: [Int<R>; 2]) -> [Int<R>; 8] {
        let entries = self.entries::<N>(pairs, 2);
        each!(i => entries[i / 2].field(i % 2 * 4, 2, 0))
    }

    /// The same with four.
    #[inline(always)]
    fn fours<const N: usize>(&self, pairs: [[Int<R>; 2]; 2]) -> [Int<R>; 8] {
        let entries: [_; 2] = each!(i => self.entries::<N>(pairs[i], 4));
        each!(i => entries[i / 4][i % 4].field(0, 3, 0))
    }

    /// `codes` have their signs in bit 3.
    #[inline(always)]
    fn group(&self, codes: [Int<R>; 8], scales: [Float<R>; 2]) -> Group<R> {
        let table = table::<R>(self.codebook.levels);
        Group::signed(each!(i => codes[i].lookup(&table)), scales)
    }

    /// `signs` has a bit for each weight.
    #[inline(always)]
    fn signed_group(&self, codes: [Int<R>; 8], signs: Int<R>, scales: [Float<R>; 2]) -> Group<R> {
        self.group(each!(i => codes[i] | signs.spread(4 * i, 3)), scales)
    }
}

const fn format(bytes: usize, peak: u8, span: usize) -> Format {
    Format {
        columns: 256,
        bytes,
        levels: Levels::Signed(peak),
        span,
        merged_span: 256,
    }
}

/// Four indices, as [`Block::entries`] takes them. Their low bytes are in `low`, and `high` has
/// `width` more bits for each, `step` apart.
#[inline(always)]
fn pairs<R: Register>(low: Int<R>, high: Int<R>, width: usize, step: usize) -> [Int<R>; 2] {
    let high = (high << 8).with_high(high << (24 - 2 * step));
    let mask = 0x0100_0100 * ((1 << width) - 1);
    each!(i => ((low >> (8 * i)) & 0x00ff_00ff) | ((high >> (step * i)) & mask))
}

/// The same for indices that have one byte.
#[inline(always)]
fn byte_pairs<R: Register>(indices: Int<R>) -> [Int<R>; 2] {
    pairs(indices, indices, 0, 0)
}

/// Adds the eighth sign to each byte of seven: the number of negative weights is even.
#[inline(always)]
fn with_parity<R: Register>(signs: Int<R>) -> Int<R> {
    let parity = each!(i => (usize::count_ones(i) as u8) << 7);
    signs | (signs ^ (signs >> 4)).field(0, 4, 0).lookup(&parity)
}

/// The 32 signs and the scale of a word that has four times seven signs, and then a nibble.
#[inline(always)]
fn signs_and_scale<R: Register>(word: Int<R>, unit: Float<R>) -> (Int<R>, [Float<R>; 2]) {
    let bytes: [_; 4] = each!(i => (word << i) & (0x7f << (8 * i)));
    let signs = with_parity(bytes[0] | bytes[1] | bytes[2] | bytes[3]);
    (signs, [odd_multiple(word >> 28, unit); 2])
}

/// Every one of these types stores a scale of `2n + 1` units as `n`.
#[inline(always)]
fn odd_multiple<R: Register>(n: Int<R>, unit: Float<R>) -> Float<R> {
    n.to_float().mul_add(unit + unit, unit)
}

/// An f16 unit, then for each group four indices and a word of signs and scale.
pub(in crate::matmul) struct Iq2Xxs;

impl Layout for Iq2Xxs {
    const FORMAT: Format = format(66, 43, 32);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let unit = block.first_f16() * 0.125;
        let words = [block.words::<8>(2), block.words::<8>(34)];
        for (group, &[indices, rest]) in words.as_flattened().as_chunks().0.iter().enumerate() {
            let (signs, scales) = signs_and_scale(rest, unit);
            let codes = block.eights::<256>(byte_pairs(indices));
            emit(group, block.signed_group(codes, signs, scales));
        }
    }
}

/// An f16 unit, 32 times an index of 9 bits with seven signs, and 16 nibbles of scales.
pub(in crate::matmul) struct Iq2Xs;

impl Layout for Iq2Xs {
    const FORMAT: Format = format(74, 43, 16);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let (unit, tail) = (block.first_f16() * 0.125, block.words::<4>(58));
        let words = [block.words::<8>(2), block.words::<8>(34)];
        for (group, &[a, b]) in words.as_flattened().as_chunks().0.iter().enumerate() {
            let (even, odd) = (a.with_high(b << 16), (a >> 16).with_high(b));
            let signs = with_parity(((even >> 9) & 0x007f_007f) | ((odd >> 1) & 0x7f00_7f00));
            let codes = block.eights::<512>([even & 0x01ff_01ff, odd & 0x01ff_01ff]);
            let nibbles = tail[2 + group / 4] >> (group % 4 * 8);
            let scales = each!(i => odd_multiple(nibbles.bits(4 * i, 4), unit));
            emit(group, block.signed_group(codes, signs, scales));
        }
    }
}

/// An f16 unit, the low bytes of 32 indices, 256 signs, 2 more bits of each index, and 16 nibbles
/// of scales.
pub(in crate::matmul) struct Iq2S;

impl Layout for Iq2S {
    const FORMAT: Format = format(82, 43, 16);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let (unit, tail) = (block.first_f16() * 0.125, block.words::<4>(66));
        let (low, signs) = (block.words::<8>(2), block.words::<8>(34));
        for group in 0..8 {
            let [high, nibbles] = each!(i => tail[2 * i + group / 4] >> (group % 4 * 8));
            let codes = block.eights::<1024>(pairs(low[group], high, 2, 2));
            let scales = each!(i => odd_multiple(nibbles.bits(4 * i, 4), unit));
            emit(group, block.signed_group(codes, signs[group], scales));
        }
    }
}

/// An f16 unit, 64 indices, and a word of signs and scale for each group.
pub(in crate::matmul) struct Iq3Xxs;

impl Layout for Iq3Xxs {
    const FORMAT: Format = format(98, 62, 32);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let (unit, rest) = (block.first_f16() * 0.25, block.words::<8>(66));
        let words = [block.words::<8>(2), block.words::<8>(34)];
        for (group, &[a, b]) in words.as_flattened().as_chunks().0.iter().enumerate() {
            let (signs, scales) = signs_and_scale(rest[group], unit);
            let codes = block.fours::<256>([byte_pairs(a), byte_pairs(b)]);
            emit(group, block.signed_group(codes, signs, scales));
        }
    }
}

/// An f16 unit, the low bytes of 64 indices, their ninth bits, 256 signs, and 8 nibbles of scales.
pub(in crate::matmul) struct Iq3S;

impl Layout for Iq3S {
    const FORMAT: Format = format(110, 15, 32);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let (unit, nibbles) = (block.first_f16(), block.last_word());
        let (high, signs) = (block.words::<4>(66), block.words::<8>(74));
        let words = [block.words::<8>(2), block.words::<8>(34)];
        for (group, &[a, b]) in words.as_flattened().as_chunks().0.iter().enumerate() {
            let high = high[group / 4] >> (group % 4 * 8);
            let codes = block.fours::<512>([pairs(a, high, 1, 1), pairs(b, high >> 4, 1, 1)]);
            let scale = odd_multiple(nibbles.bits(4 * group, 4), unit);
            emit(group, block.signed_group(codes, signs[group], [scale; 2]));
        }
    }
}

/// Bit `index` of `word`, as the sign of four codes.
#[inline(always)]
fn shared_sign<R: Register>(word: Int<R>, index: usize) -> Int<R> {
    word.signed_bits(index, 1) & 0x0808_0808
}

/// An f16 unit, and the low bytes of 32 indices. Then for each group 3 more bits of each index,
/// a scale of 3 bits, and a sign.
pub(in crate::matmul) struct Iq1S;

impl Layout for Iq1S {
    const FORMAT: Format = format(50, 9, 32);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let unit = block.first_f16() * 0.125;
        let (low, rest) = (block.words::<8>(2), block.words::<4>(34));
        for group in 0..8 {
            let rest = rest[group / 2] >> (group % 2 * 16);
            let codes = block.eights::<2048>(pairs(low[group], rest, 3, 3));
            let codes = each!(i => codes[i] | shared_sign(rest, 15));
            emit(
                group,
                block.group(codes, [odd_multiple(rest.bits(12, 3), unit); 2]),
            );
        }
    }
}

/// The low bytes of 32 indices, and for each 3 more bits and a sign. Then four times four scales
/// of 3 bits with a nibble of the f16 unit.
pub(in crate::matmul) struct Iq1M;

impl Layout for Iq1M {
    const FORMAT: Format = format(56, 9, 16);

    #[inline(always)]
    fn unpack<R: Register>(block: Block<R, Self>, mut emit: impl FnMut(usize, Group<R>)) {
        let (low, high, tail) = (
            block.words::<8>(0),
            block.words::<4>(32),
            block.words::<4>(40),
        );
        let nibbles: [_; 4] = each!(i => tail[2 + i / 2].bits(12 + i % 2 * 16, 4) << (4 * i));
        let unit = (nibbles[0] | nibbles[1] | nibbles[2] | nibbles[3]).f16() * 0.125;
        for group in 0..8 {
            let high = high[group / 2] >> (group % 2 * 16);
            let codes = block.eights::<2048>(pairs(low[group], high, 3, 4));
            let codes = each!(i => codes[i] | shared_sign(high, i / 2 * 4 + 3));
            let scales = tail[2 + group / 4] >> (group / 2 % 2 * 16 + group % 2 * 6);
            let scales = each!(i => odd_multiple(scales.bits(3 * i, 3), unit));
            emit(group, block.group(codes, scales));
        }
    }
}
