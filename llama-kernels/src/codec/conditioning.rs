//! Conditioning: centring, balancing and ranking a head's channels before they are rotated.
//!
//! A channel with deviation σ, whose errors count with weight w, is stored as
//! `(x - mean) * √(w / σ)`. That gain minimises the weighted error of a code which spreads its
//! noise evenly. For keys, w is the RMS of the queries in that channel.

use super::statistics::ChannelStatistics;
use crate::format::layout::{LIMIT, Layout, SLAB};
use crate::simd::{Floats, Simd};

/// Keeps a channel that was quiet in calibration from getting an extreme gain.
fn floored(values: impl Iterator<Item = f32>) -> Vec<f32> {
    let values: Vec<f32> = values.collect();
    let mut sorted = values.clone();
    sorted.sort_by(f32::total_cmp);
    let floor = (0.1 * sorted[sorted.len() / 2])
        .max(1e-4 * sorted[sorted.len() - 1])
        .max(1e-6);
    values.into_iter().map(|value| value.max(floor)).collect()
}

/// The conditioning of one side of one head: three arrays as long as the head. Position `i` of
/// a conditioned row is `(x[channel[i]] - mean[i]) * gain[i]`.
#[derive(Clone, Copy, Debug)]
pub struct Conditioning<'a> {
    channel: &'a [f32],
    mean: &'a [f32],
    gain: &'a [f32],
}

impl<'a> Conditioning<'a> {
    /// Floats for each channel.
    pub const ARRAYS: usize = 3;

    /// Views what [`Self::fit`] made.
    pub fn new(floats: &'a [f32]) -> Self {
        let (channel, rest) = floats.split_at(floats.len() / Self::ARRAYS);
        let (mean, gain) = rest.split_at(channel.len());
        Self {
            channel,
            mean,
            gain,
        }
    }

    /// The arrays `channel`, `mean` and `gain`, one after another.
    pub fn fit(layout: &Layout, channels: &[ChannelStatistics]) -> Vec<f32> {
        let size = layout.head_size;
        assert_eq!(channels.len(), size);
        let deviation = floored(channels.iter().map(|channel| channel.deviation));
        let weight = floored(channels.iter().map(|channel| channel.weight));
        let parts = layout
            .packing
            .as_ref()
            .map_or(&[][..], |packing| &packing.parts);
        let local = layout
            .packing
            .as_ref()
            .is_some_and(|packing| packing.rotation.is_local());

        let mut order: Vec<usize> = (0..size).collect();
        if parts.len() > 1 {
            order.sort_by(|&a, &b| {
                (deviation[b] * weight[b]).total_cmp(&(deviation[a] * weight[a]))
            });
        }
        // A local rotation cannot even out the channels, so their gains must.
        let balance = |c: usize| {
            if local {
                1.0 / deviation[c]
            } else {
                (weight[c] / deviation[c]).sqrt()
            }
        };
        let mut gain: Vec<f32> = order.iter().map(|&c| balance(c)).collect();
        // Parts share a scale, so each is brought to unit variance.
        for part in parts {
            let span = part.slabs.start * SLAB..size.min(part.slabs.end * SLAB);
            let energy: f32 = span
                .clone()
                .map(|i| (gain[i] * deviation[order[i]]).powi(2))
                .sum();
            let factor = (span.len() as f32 / energy).sqrt();
            gain[span].iter_mut().for_each(|gain| *gain *= factor);
        }
        let numbers = order.iter().map(|&c| c as f32);
        numbers
            .chain(order.iter().map(|&c| channels[c].mean))
            .chain(gain)
            .collect()
    }

    /// The channel, mean and gain of each position.
    #[inline(always)]
    pub(crate) fn entries(self) -> impl Iterator<Item = (usize, f32, f32)> + use<'a> {
        let conditions = self.mean.iter().zip(self.gain);
        self.channel
            .iter()
            .zip(conditions)
            .map(|(&channel, (&mean, &gain))| (channel as u16 as usize, mean, gain))
    }

    /// Conditions rows that are to be stored. Here and below, rows are side by side.
    #[inline(always)]
    pub(crate) fn condition<S: Simd>(self, s: S, rows: &[Floats], out: &mut [Floats]) {
        for (out, (channel, mean, gain)) in out.iter_mut().zip(self.entries()) {
            let centred = s.sub(s.load(&rows[channel]), s.splat(mean));
            *out = s.floats(s.clamp(s.mul(centred, s.splat(gain)), LIMIT));
        }
    }

    /// The same from an ordinary row to one lane.
    #[inline(always)]
    #[allow(clippy::manual_clamp)] // That would keep a NaN.
    pub(crate) fn condition_lane(self, row: &[f32], lane: usize, out: &mut [Floats]) {
        for (out, (channel, mean, gain)) in out.iter_mut().zip(self.entries()) {
            out[lane] = ((row[channel] - mean) * gain).max(-LIMIT).min(LIMIT);
        }
    }

    /// The counterpart for queries: the product of one with a row is that of `out` with the
    /// conditioned row, plus the number returned.
    #[inline(always)]
    pub(crate) fn condition_queries<S: Simd>(
        self,
        s: S,
        queries: &[Floats],
        out: &mut [Floats],
    ) -> S::F {
        let mut offset = s.zero();
        for (out, (channel, mean, gain)) in out.iter_mut().zip(self.entries()) {
            let query = s.load(&queries[channel]);
            *out = s.floats(s.mul(query, s.splat(1.0 / gain)));
            offset = s.mul_add(query, s.splat(mean), offset);
        }
        offset
    }

    /// Converts weighted sums of conditioned rows into sums of the rows. The weights add to `total`.
    #[inline(always)]
    pub(crate) fn restore<S: Simd>(self, s: S, sums: &[Floats], total: S::F, out: &mut [Floats]) {
        for (x, (channel, mean, gain)) in sums.iter().zip(self.entries()) {
            let mean = s.mul(s.splat(mean), total);
            out[channel] = s.floats(s.mul_add(s.load(x), s.splat(1.0 / gain), mean));
        }
    }
}
