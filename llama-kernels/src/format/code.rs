//! Codes: how a few bits stand for a number.
//!
//! Levels are small integers, so that attention multiplies them as bytes. They stay within ±63
//! to leave room for 16-bit sums; only the 8-bit code uses the whole byte.

use super::ranks::Ranks;
use crate::simd::{Line, Simd};

/// Multiples of a block's RMS that are tried as its scale.
pub(crate) const SCALE_CANDIDATES: [f32; 5] = [0.8, 0.9, 0.98, 1.08, 1.22];
/// While they are compared, magnitudes are bytes with this many steps to the RMS. No byte
/// may lie midway between two levels, where a GPU could round the other way.
pub(crate) const TRIAL_STEPS: f32 = 47.5;

/// A set of levels for values that are roughly normal.
#[derive(Debug, PartialEq)]
pub struct Code {
    /// Bits stored for each value.
    pub bits: usize,
    /// The level of one standard deviation.
    pub unit: f32,
    /// The mean squared error on a standard normal.
    pub error: f32,
    /// Present when a level also depends on the two symbols before it.
    pub trellis: Option<Trellis>,
    level_count: usize,
    table: [i8; 32],
    /// On magnitudes in half-levels, rounded down.
    pub(crate) ranks: Ranks,
    /// By candidate, on magnitudes in [`TRIAL_STEPS`].
    pub(crate) trial_ranks: [Ranks; SCALE_CANDIDATES.len()],
}

/// Symbol `s`, after `a` and before that `b`, has level number `2s ^ last[a] ^ before_last[b]`.
/// A part starts after two zeros.
#[derive(Debug, PartialEq)]
pub struct Trellis {
    /// What the previous symbol contributes.
    pub last: [u8; 16],
    /// What the one before it contributes.
    pub before_last: [u8; 16],
}

impl Trellis {
    pub(crate) fn level_number(&self, symbol: usize, last: usize, before_last: usize) -> usize {
        (2 * symbol) ^ usize::from(self.last[last] ^ self.before_last[before_last])
    }

    /// Replaces symbols by their `levels`. A row's values run through the bytes of a lane if the
    /// rows are `SIDE_BY_SIDE`, and otherwise through the same byte of every lane.
    #[inline(always)]
    pub(crate) fn follow<'a, S: Simd, const SIDE_BY_SIDE: bool>(
        &self,
        s: S,
        levels: &[u8; 16],
        lines: impl Iterator<Item = &'a mut Line>,
    ) {
        let (last, before_last, levels) = (self.last, self.before_last, *levels);
        let (mut older_before, mut history_before) = (s.splat_int(0), s.splat_int(0));
        for line in lines {
            let symbols = s.load_line(line);
            let older = s.lookup(&before_last, symbols);
            let history = s.xor(
                s.lookup(&last, symbols),
                delay::<S, SIDE_BY_SIDE>(s, older_before, older),
            );
            let number = s.xor(
                s.shl(symbols, 1),
                delay::<S, SIDE_BY_SIDE>(s, history_before, history),
            );
            *line = s.line(s.lookup(&levels, number));
            (older_before, history_before) = (older, history);
        }
    }
}

/// Gives each value the byte of the value before it in its row.
#[inline(always)]
fn delay<S: Simd, const SIDE_BY_SIDE: bool>(s: S, before: S::I, now: S::I) -> S::I {
    if SIDE_BY_SIDE {
        s.or(s.shl(now, 8), s.shr(before, 24))
    } else {
        s.slide(before, now)
    }
}

impl Code {
    /// The levels in ascending order. Empty for the 8-bit code, whose symbol is its signed level.
    pub fn levels(&self) -> &[i8] {
        &self.table[..self.level_count]
    }

    /// Whether symbols are signed bytes.
    pub fn is_byte(&self) -> bool {
        self.bits == 8
    }

    /// The levels plus `offset`, as two tables for a byte shuffle.
    #[inline(always)]
    pub(crate) fn shuffle_tables(&self, offset: u8) -> [[u8; 16]; 2] {
        bytemuck::cast(self.table.map(|level| offset.wrapping_add_signed(level)))
    }

    /// The positive levels, as a table for a byte shuffle.
    #[inline(always)]
    pub(crate) fn positive_levels(&self) -> [u8; 16] {
        bytemuck::cast(self.table[self.level_count / 2..].as_chunks::<16>().0[0])
    }

    /// Writes the signed levels of a part's symbols. The rows are side by side.
    #[inline(always)]
    pub(crate) fn to_levels<S: Simd>(&self, s: S, symbols: &[Line], levels: &mut [Line]) {
        let tables = self.shuffle_tables(0);
        if self.trellis.is_some() || self.is_byte() {
            levels.copy_from_slice(symbols);
            if let Some(trellis) = &self.trellis {
                trellis.follow::<S, true>(s, &tables[0], levels.iter_mut());
            }
            return;
        }
        for (symbols, levels) in symbols.iter().zip(levels) {
            let symbols = s.load_line(symbols);
            *levels = s.line(if self.bits == 5 {
                let top = s.shl(s.and(symbols, s.splat_byte(16)), 3);
                s.lookup_either(&tables, s.or(s.and(symbols, s.splat_byte(15)), top))
            } else {
                s.lookup(&tables[0], symbols)
            });
        }
    }

    const fn scalar(positive: &[i8], unit: f32, error: f32) -> Self {
        let (mut table, mut i) = ([0; 32], 0);
        while i < positive.len() {
            table[positive.len() + i] = positive[i];
            table[positive.len() - 1 - i] = -positive[i];
            i += 1;
        }
        let ranks = Ranks::new(positive, 2.0, 0.5);
        let (mut trial_ranks, mut i) = ([ranks; _], 0);
        while i < SCALE_CANDIDATES.len() {
            trial_ranks[i] = Ranks::new(positive, TRIAL_STEPS * SCALE_CANDIDATES[i] / unit, 0.0);
            i += 1;
        }
        let level_count = 2 * positive.len();
        Self {
            bits: level_count.ilog2() as usize,
            unit,
            error,
            trellis: None,
            level_count,
            table,
            ranks,
            trial_ranks,
        }
    }

    /// Reaches the same levels with one bit less.
    const fn through_trellis(self, last: &[u8], before_last: &[u8]) -> Self {
        let mut trellis = Trellis {
            last: [0; 16],
            before_last: [0; 16],
        };
        trellis
            .last
            .split_at_mut(last.len())
            .0
            .copy_from_slice(last);
        trellis
            .before_last
            .split_at_mut(last.len())
            .0
            .copy_from_slice(before_last);
        Self {
            bits: self.bits - 1,
            trellis: Some(trellis),
            ..self
        }
    }
}

// Lloyd–Max levels, scaled so that the largest is 63.
pub(crate) const LLOYD1: &Code = &Code::scalar(&[63], 78.96, 0.3634);
pub(crate) const LLOYD2: &Code = &Code::scalar(&[19, 63], 41.71, 0.1175);
pub(crate) const LLOYD3: &Code = &Code::scalar(&[7, 22, 39, 63], 29.28, 0.0345);
pub(crate) const LLOYD4: &Code = &Code::scalar(&[3, 9, 15, 22, 29, 37, 48, 63], 23.06, 0.0095);
pub(crate) const LLOYD5: &Code = &Code::scalar(
    &[1, 4, 6, 9, 12, 14, 17, 20, 23, 27, 30, 35, 39, 45, 52, 63],
    19.31,
    0.0026,
);

pub(crate) const UNIFORM4: &Code = &Code::scalar(&[4, 12, 20, 28, 36, 44, 52, 60], 23.87, 0.0115);
pub(crate) const BYTE: &Code = &Code {
    bits: 8,
    level_count: 0,
    table: [0; 32],
    ..Code::scalar(&[1], 1.0, 0.00003)
};

// The best of a random search over trellises, each with its levels refined by Lloyd's algorithm.
pub(crate) const TRELLIS2: &Code =
    &Code::scalar(&[6, 20, 36, 63], 34.0, 0.0842).through_trellis(&[0, 7, 2, 5], &[0, 6, 4, 2]);
pub(crate) const TRELLIS3: &Code = &Code::scalar(&[3, 8, 13, 19, 26, 34, 46, 63], 25.67, 0.0225)
    .through_trellis(&[0, 3, 8, 11, 14, 13, 12, 13], &[0, 14, 10, 4, 2, 12, 8, 6]);
