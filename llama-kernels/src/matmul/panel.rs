//! Weights unpacked for the tokens to pass by: one stretch of the rows of a tile.

use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};

use super::blocks::{Format, Group, Levels, each};
use super::floats::widen;
use super::input::{Quads, to_shorts};
use super::method::STRETCH;
use crate::simd::{Float, Int, LANES, Register, Simd};

/// The most registers of rows in a tile.
pub(super) const STRIPS: usize = 4;

/// The part of a panel for one register of rows. Scales and minima are at the first quad of
/// each span.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Strip<V> {
    pub quads: [[V; 4]; STRETCH],
    pub scales: [V; STRETCH],
    pub minima: [V; STRETCH],
}

// SAFETY: the fields are arrays of one plain type, so there is no padding.
unsafe impl<V: Pod> Zeroable for Strip<V> {}
// SAFETY: the same.
unsafe impl<V: Pod> Pod for Strip<V> {}

impl<V: Pod> Strip<V> {
    /// Keeps a group as it is.
    #[inline(always)]
    pub fn put<R: Register<V = V>>(&mut self, format: Format, index: usize, group: Group<R>) {
        for half in 0..2 {
            let quad = (2 * index + half) % STRETCH;
            self.quads[quad] = group.quad(half);
            if half == 0 || format.span == 16 {
                self.scales[quad] = group.scales[half].1;
                if let Levels::Unsigned(_) = format.levels {
                    self.minima[quad] = group.minima[half].1;
                }
            }
        }
    }

    /// Rounds each row's weights to signed bytes, with one scale for each
    /// [`Format::merged_span`]. Sums then stay integers for that long, and need no minima.
    #[inline(always)]
    pub fn merge_scales<R: Register<V = V>>(&mut self, r: R, format: Format, quads: usize) {
        let (old, new) = (format.span / 16, format.merged_span / 16);
        let signed_bias = if R::BIASED { 0 } else { 0x8080_8080 };
        for first in (0..quads).step_by(new) {
            let span = first..quads.min(first + new).min(STRETCH);
            let (mut peak, mut poison) = (r.float(1e-30), r.float(0.0));
            for quad in span.clone().step_by(old) {
                let (scale, lowest) = self.line(r, format, quad);
                let highest = scale.mul_add(r.float(format.levels.range()), lowest);
                peak = peak.max(lowest.abs().max(highest.abs()));
                poison = highest.mul_add(r.float(0.0), poison);
            }
            // The new level is the high byte of `old * factor + term`, in 16 bits.
            let per_step = r.float(127.0 * 256.0) / peak;
            for quad in span.step_by(old) {
                let factor = (Float(r, self.scales[quad]) * per_step).round();
                let (term, flip) = match format.levels {
                    Levels::Signed(_) => (factor * 128u32.wrapping_neg(), signed_bias),
                    Levels::Unsigned(_) => ((Float(r, self.minima[quad]) * per_step).round(), 0),
                };
                let term = term + (0x8080 ^ signed_bias & 0x8000);
                let [factor, term] = [
                    factor.with_high(factor << 16).1,
                    term.with_high(term << 16).1,
                ];
                for word in self.quads[quad..][..old].as_flattened_mut() {
                    let levels = Int(r, *word) ^ flip;
                    let [even, odd] = each!(i => Int(r, r.mul_add_shorts(((levels >> (8 * i)) & 0x00ff_00ff).1, factor, term)));
                    *word = (((even >> 8) & 0x00ff_00ff) | (odd & 0xff00_ff00)).1;
                }
            }
            self.scales[first] = peak.mul_add(r.float(1.0 / 127.0), poison).1;
        }
    }

    /// A quad's scale, and the weight that its lowest level stands for.
    #[inline(always)]
    fn line<R: Register<V = V>>(&self, r: R, format: Format, quad: usize) -> (Float<R>, Float<R>) {
        let scale = Float(r, self.scales[quad]);
        match format.levels {
            Levels::Signed(peak) => (scale, scale * -f32::from(peak)),
            Levels::Unsigned(_) => (scale, Float(r, self.minima[quad])),
        }
    }

    /// Rounds `columns` floats of each row to shorts. Rows are `stride` bytes apart.
    #[inline(always)]
    pub fn put_floats<R: Register<V = V>, const BF16: bool>(
        &mut self,
        r: R,
        bytes: &[u8],
        stride: usize,
        columns: usize,
    ) {
        let s = r.wide();
        let (mut rows, mut scales) = ([Quads::zeroed(); LANES], [0.0; LANES]);
        for row in 0..R::LANES {
            let mut values = [[0.0; LANES]; STRETCH / 2];
            let stored = bytes[row * stride..][..2 * columns].as_chunks().0;
            for (values, stored) in values.iter_mut().zip(stored) {
                *values = s.floats(widen::<_, BF16>(s, stored));
            }
            scales[row] = to_shorts(s, &values, 1.0, &mut rows[row]);
        }
        self.scales[0] = pod_read_unaligned(&bytes_of(&scales)[..size_of::<V>()]);
        for quad in 0..STRETCH {
            let first = bytes_of(&rows)[16 * quad..].as_ptr();
            // SAFETY: `rows` has this quad for every lane.
            let words = unsafe { r.transpose(first, size_of::<Quads>()) };
            self.quads[quad] = each!(i => r.arrange_shorts(words[i]));
        }
    }
}
