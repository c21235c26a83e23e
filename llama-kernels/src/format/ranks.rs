//! Finds which of a code's positive levels is nearest to a magnitude, with byte shuffles.

use crate::simd::Simd;

/// Magnitudes in a bin. The sixteenth also takes all greater ones.
const BIN: usize = 8;

/// The search for one code, on magnitudes that are bytes of one step.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Ranks {
    /// By bin: the rank of its least magnitude.
    first: [u8; 16],
    /// By rank: its greatest magnitude, less 128.
    last: [u8; 16],
    /// Whether a bin holds more than two ranks. None holds more than four.
    crowded: bool,
}

impl Ranks {
    /// Byte `m` stands for the level `(m + offset) / steps`.
    pub const fn new(positive: &[i8], steps: f32, offset: f32) -> Self {
        let (mut first, mut last, mut crowded) = ([0; 16], [127; 16], false);
        let (mut rank, mut magnitude) = (0, 0);
        while magnitude < 256 {
            let bin = if magnitude < 16 * BIN {
                magnitude / BIN
            } else {
                15
            };
            let twice = 2.0 * (magnitude as f32 + offset) / steps;
            while rank + 1 < positive.len() && twice > (positive[rank] + positive[rank + 1]) as f32
            {
                last[rank] = (magnitude - 1) as u8 ^ 0x80;
                rank += 1;
            }
            if magnitude == bin * BIN {
                first[bin] = rank as u8;
            }
            assert!(rank - (first[bin] as usize) < 4);
            crowded |= rank - first[bin] as usize > 1;
            magnitude += 1;
        }
        Self {
            first,
            last,
            crowded,
        }
    }

    /// What [`Self::find`] needs of magnitudes beside themselves, whatever the code.
    #[inline(always)]
    pub fn bins<S: Simd>(s: S, magnitudes: S::I) -> S::I {
        let limited = s.or(magnitudes, s.bytes_gt(s.splat_int(0), magnitudes));
        s.and(s.shr(limited, BIN.ilog2()), s.splat_byte(15))
    }

    #[inline(always)]
    pub fn find<S: Simd>(&self, s: S, magnitudes: S::I, bins: S::I) -> S::I {
        let signed = s.xor(magnitudes, s.splat_byte(0x80));
        let ranks = self.climb(s, signed, s.lookup(&self.first, bins));
        if self.crowded {
            self.climb(s, signed, self.climb(s, signed, ranks))
        } else {
            ranks
        }
    }

    /// Adds one to the ranks that are too low.
    #[inline(always)]
    fn climb<S: Simd>(&self, s: S, signed: S::I, ranks: S::I) -> S::I {
        s.sub_bytes(ranks, s.bytes_gt(signed, s.lookup(&self.last, ranks)))
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::cast;

    use super::*;
    use crate::format::code::{SCALE_CANDIDATES, TRIAL_STEPS};
    use crate::simd::dispatch;
    use crate::{Code, Isa, KvType, Layout, Side};

    fn check(code: &Code, ranks: &Ranks, steps: f32, offset: f32) {
        let positive = &code.levels()[code.levels().len() / 2..];
        for isa in Isa::available() {
            for byte in 0..=255 {
                let found: [u8; 64] = cast(dispatch!(isa, s => {
                    let bytes = s.splat_byte(byte);
                    s.line(ranks.find(s, bytes, Ranks::bins(s, bytes)))
                }));
                let miss =
                    |level: i8| ((f32::from(byte) + offset) / steps - f32::from(level)).abs();
                let nearest = |rank: u8| {
                    let own = positive[usize::from(rank)];
                    positive
                        .iter()
                        .all(|&other| other == own || miss(own) + 1e-4 < miss(other))
                };
                assert!(found.into_iter().all(nearest), "{isa}: {byte} in {code:?}");
            }
        }
    }

    #[test]
    fn every_byte_gets_its_nearest_level() {
        let layouts = KvType::ALL
            .iter()
            .filter_map(|&kind| Layout::of(kind, Side::Keys, 64));
        let parts = layouts
            .flat_map(|layout| &layout.packing)
            .flat_map(|packing| &packing.parts);
        for code in parts.map(|part| part.code).filter(|code| !code.is_byte()) {
            check(code, &code.ranks, 2.0, 0.5);
            for (ranks, candidate) in code.trial_ranks.iter().zip(SCALE_CANDIDATES) {
                check(code, ranks, TRIAL_STEPS * candidate / code.unit, 0.0);
            }
        }
    }
}
