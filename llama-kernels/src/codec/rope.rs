//! RoPE on stored keys, without undoing their conditioning.

use super::conditioning::Conditioning;
use crate::format::layout::LIMIT;
use crate::simd::{Floats, Simd};

/// RoPE's rotation of one pair of a head's channels.
#[derive(Clone, Copy, Debug)]
pub struct RopePair {
    /// The real part and the imaginary part.
    pub channels: [usize; 2],
    /// The angle's cosine.
    pub cos: f32,
    /// Its sine.
    pub sin: f32,
}

/// What a [`RopePair`] does to two positions of a conditioned row.
pub(crate) struct ConditionedRope {
    positions: [usize; 2],
    /// For each result: the factor of each position, and a constant.
    terms: [[f32; 3]; 2],
}

impl ConditionedRope {
    /// An empty conditioning leaves every channel as it is.
    pub fn all(pairs: &[RopePair], conditioning: Conditioning, head_size: usize) -> Vec<Self> {
        let mut by_channel: Vec<_> = (0..head_size).map(|channel| (channel, 0.0, 1.0)).collect();
        for (position, (channel, mean, gain)) in conditioning.entries().enumerate() {
            by_channel[channel] = (position, mean, gain);
        }
        let convert = |&RopePair { channels, cos, sin }: &RopePair| {
            let [(a, mean_a, gain_a), (b, mean_b, gain_b)] =
                channels.map(|channel| by_channel[channel]);
            let moved_a = (cos - 1.0) * mean_a - sin * mean_b;
            let moved_b = (cos - 1.0) * mean_b + sin * mean_a;
            Self {
                positions: [a, b],
                terms: [
                    [cos, -sin * gain_a / gain_b, moved_a * gain_a],
                    [sin * gain_b / gain_a, cos, moved_b * gain_b],
                ],
            }
        };
        pairs.iter().map(convert).collect()
    }

    /// The rows are side by side.
    #[inline(always)]
    pub fn apply<S: Simd>(&self, s: S, rows: &mut [Floats]) {
        let (x, y) = (
            s.load(&rows[self.positions[0]]),
            s.load(&rows[self.positions[1]]),
        );
        for i in 0..2 {
            let [of_x, of_y, constant] = self.terms[i];
            let sum = s.mul_add(
                x,
                s.splat(of_x),
                s.mul_add(y, s.splat(of_y), s.splat(constant)),
            );
            rows[self.positions[i]] = s.floats(s.clamp(sum, LIMIT));
        }
    }
}
