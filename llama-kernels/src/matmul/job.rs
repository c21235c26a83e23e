//! Some rows of a matrix times a chunk of tokens.
//!
//! One token meets each group of weights as it is unpacked. More tokens pass by a panel, so that
//! they share the unpacking.

use std::ops::Range;

use bytemuck::{bytes_of, cast_slice, pod_align_to_mut};

use super::blocks::codebook::Codebook;
use super::blocks::{Block, Format, GROUP, Group, Layout, Levels, each};
use super::encoding::{Encoding, ForLayout};
use super::floats;
use super::input::{Quads, Summary};
use super::method::{Method, STRETCH};
use super::panel::{STRIPS, Strip};
use super::tile::{Inputs, SHORTS, SIGNED, Source, WITH_MINIMA, add_span};
use crate::simd::{Line, Register, Simd, outlined};

/// Threads share out rows in these steps. No tile has more.
pub(super) const BAND: usize = 32;
/// The most tokens in a job.
pub(super) const CHUNK: usize = 256;

/// How far ahead of its reading a lane asks for the bytes of its stripe.
const STRIPE_LEAD: usize = 768;

/// A thread's own memory: a panel, the sums of a chunk, and a line to align them with.
pub(super) const WORKSPACE_LINES: usize =
    (size_of::<[Strip<Line>; STRIPS]>() + size_of::<[[f32; BAND]; CHUNK]>()) / size_of::<Line>()
        + 1;

pub(super) struct Job<'a, 'o> {
    pub encoding: Encoding,
    pub codebook: &'a Codebook,
    pub method: Method,
    /// The whole matrix.
    pub weights: &'a [u8],
    pub row_bytes: usize,
    pub columns: usize,
    pub rows: Range<usize>,
    pub tokens: usize,
    /// `[stretch][token]`.
    pub quads: &'a [Quads],
    /// `[stretch][quad][token]`.
    pub summaries: &'a [Summary],
    /// Gives a token's results for `rows`.
    pub output: &'a dyn Fn(usize) -> &'o mut [f32],
}

/// Asks for weights in the order of their addresses, well before a tile reads its rows side by
/// side. The processor's own prefetcher does not follow runs that short.
pub(super) struct Prefetcher(*const u8);

impl Prefetcher {
    /// Rows that are shorter than this are too close to hide the latency of memory.
    const LEAST_DISTANCE: usize = 8192;

    /// For a kernel that is about to read the first `current` bytes of `weights`.
    #[inline(always)]
    pub fn new(weights: &[u8], current: usize) -> Self {
        Self(
            weights
                .as_ptr()
                .wrapping_add(current.max(Self::LEAST_DISTANCE)),
        )
    }

    #[inline(always)]
    pub fn fetch(&mut self, s: impl Simd, bytes: usize) {
        for line in 0..bytes.div_ceil(size_of::<Line>()) {
            s.prefetch(self.0.wrapping_add(line * size_of::<Line>()));
        }
        self.0 = self.0.wrapping_add(bytes);
    }
}

impl Job<'_, '_> {
    #[inline(always)]
    pub fn run<R: Register>(&self, r: R, workspace: &mut [Line]) {
        let s = r.wide();
        match (self.method, self.encoding) {
            (Method::Floats, Encoding::Bf16) => floats::multiply::<_, true>(s, self),
            (Method::Floats, _) => floats::multiply::<_, false>(s, self),
            (Method::Bytes { merged: false, .. }, _) if self.tokens == 1 => {
                self.encoding.with_layout(OneToken(r, self));
            }
            _ => {
                let registers = pod_align_to_mut::<_, R::V>(workspace.as_flattened_mut()).1;
                let (panel, sums) = registers.split_at_mut(size_of::<[Strip<u8>; STRIPS]>());
                let panel = &mut bytemuck::cast_slice_mut(panel)[0];
                for first in self.rows.clone().step_by(R::TILE[0] * R::LANES) {
                    self.band(r, first, panel, &mut sums[..self.tokens * R::TILE[0]]);
                }
            }
        }
    }

    /// From this row to the end of the matrix.
    #[inline(always)]
    pub fn row(&self, index: usize) -> &[u8] {
        &self.weights[index * self.row_bytes..]
    }

    #[inline(always)]
    pub fn inputs(&self, stretch: usize) -> Inputs<'_> {
        Inputs::new(self.quads, self.summaries, stretch, self.tokens)
    }

    /// Where a register that is meant for rows from `first` starts. It ends inside the matrix.
    #[inline(always)]
    fn first_lane<R: Register>(&self, first: usize) -> usize {
        let rows = self.weights.len() / self.row_bytes;
        first.min(rows - R::LANES)
    }

    /// How many rows each lane reads in turn for one token, or 0 if lanes take neighbouring rows.
    #[inline(always)]
    fn stripe<R: Register>(&self) -> usize {
        // Addresses this far apart compete for a place in the first-level cache.
        const CACHE_WAY: usize = 4096;
        let stripe = if R::READS_STRIPES {
            self.rows.len() / R::LANES
        } else {
            0
        };
        stripe - usize::from(stripe > 1 && (stripe * self.row_bytes).is_multiple_of(CACHE_WAY))
    }

    /// Writes the results of the register that is meant for rows from `first`.
    #[inline(always)]
    fn write<R: Register>(&self, output: &mut [f32], first: usize, sums: &R::V) {
        let lanes: &[f32] = cast_slice(bytes_of(sums));
        let output = output
            .get_mut(first - self.rows.start..)
            .unwrap_or_default();
        match output.get_mut(..R::LANES) {
            Some(output) => output.copy_from_slice(lanes),
            None => output.copy_from_slice(&lanes[R::LANES - output.len()..]),
        }
    }

    /// Computes one tile's worth of rows from `first`, for every token.
    #[inline(always)]
    fn band<R: Register>(
        &self,
        r: R,
        first: usize,
        panel: &mut [Strip<R::V>; STRIPS],
        sums: &mut [R::V],
    ) {
        let (strips, stretch_columns) = (R::TILE[0], STRETCH * self.method.quad_columns());
        let rows: [_; STRIPS] = each!(i => self.row(self.first_lane::<R>(first + i * R::LANES)));
        let mut ahead = Prefetcher::new(rows[0], strips * R::LANES * self.row_bytes);
        sums.fill(r.zero());
        for (stretch, column) in (0..self.columns).step_by(stretch_columns).enumerate() {
            let columns = stretch_columns.min(self.columns - column);
            let [offset, bytes] = [column, columns].map(|columns| self.encoding.row_bytes(columns));
            for (strip, rows) in panel.iter_mut().zip(rows).take(strips) {
                self.unpack(r, &rows[offset..], columns, strip);
            }
            let pass = Pass {
                panel,
                inputs: self.inputs(stretch),
                quads: columns / self.method.quad_columns(),
                span: self.method.span(),
                bytes: bytes * strips * R::LANES,
            };
            match self.method {
                Method::Bytes { minima: false, .. } => pass.run::<R, SIGNED>(r, &mut ahead, sums),
                Method::Bytes { minima: true, .. } => {
                    pass.run::<R, WITH_MINIMA>(r, &mut ahead, sums)
                }
                Method::Shorts | Method::Floats => pass.run::<R, SHORTS>(r, &mut ahead, sums),
            }
        }
        for (token, sums) in sums.chunks_exact(strips).enumerate() {
            let output = (self.output)(token);
            for strip in 0..strips {
                self.write::<R>(output, first + strip * R::LANES, &sums[strip]);
            }
        }
    }

    /// Fills a strip with `columns` of the rows that start at `bytes`.
    #[inline(always)]
    fn unpack<R: Register>(&self, r: R, bytes: &[u8], columns: usize, strip: &mut Strip<R::V>) {
        let stride = self.row_bytes;
        match self.encoding {
            Encoding::F16 => outlined!(r, strip.put_floats::<R, false>(r, bytes, stride, columns)),
            Encoding::Bf16 => outlined!(r, strip.put_floats::<R, true>(r, bytes, stride, columns)),
            quantized => quantized.with_layout(Unpack {
                r,
                job: self,
                bytes,
                columns,
                strip,
            }),
        }
    }
}

struct Unpack<'a, 'o, R: Register> {
    r: R,
    job: &'a Job<'a, 'o>,
    bytes: &'a [u8],
    columns: usize,
    strip: &'a mut Strip<R::V>,
}

impl<R: Register> ForLayout for Unpack<'_, '_, R> {
    #[inline(always)]
    fn run<L: Layout>(self) {
        outlined!(self.r, {
            let Self {
                r,
                job,
                bytes,
                columns,
                strip,
            } = self;
            for block in 0..columns / L::FORMAT.columns {
                let first = block * L::FORMAT.columns / GROUP;
                L::unpack(
                    Block::new(
                        r,
                        &bytes[block * L::FORMAT.bytes..],
                        job.row_bytes,
                        job.codebook,
                    ),
                    #[inline(always)]
                    |index, group| strip.put(L::FORMAT, first + index, group),
                );
            }
            if let Method::Bytes { merged: true, .. } = job.method {
                strip.merge_scales(r, L::FORMAT, columns / 16);
            }
        });
    }
}

/// Every token passing by a panel.
struct Pass<'a, V> {
    panel: &'a [Strip<V>; STRIPS],
    inputs: Inputs<'a>,
    quads: usize,
    span: usize,
    /// How much of the next band to ask for meanwhile.
    bytes: usize,
}

impl<V: bytemuck::Pod> Pass<'_, V> {
    #[inline(always)]
    fn run<R: Register<V = V>, const KIND: u8>(
        &self,
        r: R,
        ahead: &mut Prefetcher,
        sums: &mut [V],
    ) {
        let tokens = self.inputs.quads().len();
        let spans = tokens.div_ceil(R::TILE[1]) * self.quads.div_ceil(self.span);
        let (mut first, bytes) = (0, self.bytes.div_ceil(spans));
        macro_rules! tiles {
            ($count:expr) => {
                outlined!(r, {
                    while tokens - first >= $count {
                        self.tile::<R, KIND>(r, first, $count, ahead, bytes, sums);
                        first += $count;
                    }
                })
            };
        }
        while first < tokens {
            match tokens - first {
                rest if rest >= R::TILE[1] => tiles!(R::TILE[1]),
                1 => tiles!(1),
                2 => tiles!(2),
                3 => tiles!(3),
                _ => tiles!(4),
            }
        }
    }

    #[inline(always)]
    fn tile<R: Register<V = V>, const KIND: u8>(
        &self,
        r: R,
        first: usize,
        tokens: usize,
        ahead: &mut Prefetcher,
        bytes: usize,
        sums: &mut [V],
    ) {
        let (inputs, strips) = (self.inputs.tokens(first, tokens), R::TILE[0]);
        let sums = &mut sums[first * strips..][..tokens * strips];
        let mut start = 0;
        while start < self.quads {
            let end = self.quads.min(start + self.span);
            ahead.fetch(r.wide(), bytes);
            add_span::<R, KIND>(r, self.panel, strips, inputs, start..end, sums);
            start = end;
        }
    }
}

struct OneToken<'a, 'o, R>(R, &'a Job<'a, 'o>);

impl<R: Register> ForLayout for OneToken<'_, '_, R> {
    #[inline(always)]
    fn run<L: Layout>(self) {
        outlined!(self.0, {
            let Self(r, job) = self;
            let output = (job.output)(0);
            let stripe = job.stripe::<R>();
            let rest = job.rows.start + stripe * R::LANES..job.rows.end;
            for pass in 0..stripe + rest.len().div_ceil(R::LANES) {
                let (first, step) = match pass.checked_sub(stripe) {
                    None => (job.rows.start + pass, stripe),
                    Some(band) => (rest.start + band * R::LANES, 1),
                };
                let rows = job.row(job.first_lane::<R>(first));
                let mut ahead = Prefetcher::new(rows, R::LANES * job.row_bytes);
                let mut sum = [r.zero()];
                for block in 0..job.columns / L::FORMAT.columns {
                    let first = block * L::FORMAT.columns / GROUP;
                    let inputs = Inputs::new(job.quads, job.summaries, 2 * first / STRETCH, 1);
                    L::unpack(
                        Block::new(
                            r,
                            &rows[block * L::FORMAT.bytes..],
                            step * job.row_bytes,
                            job.codebook,
                        ),
                        #[inline(always)]
                        |index, group| {
                            if !R::READS_STRIPES {
                                let bytes = L::FORMAT.bytes * GROUP / L::FORMAT.columns;
                                ahead.fetch(r.wide(), R::LANES * bytes);
                            } else if L::FORMAT.columns > GROUP && index < R::LANES {
                                // A large block is read out of order, which misleads the processor.
                                let lane = index * step * job.row_bytes + block * L::FORMAT.bytes;
                                let next = rows.as_ptr().wrapping_add(lane + STRIPE_LEAD);
                                Prefetcher(next).fetch(r.wide(), L::FORMAT.bytes);
                            }
                            let quad = 2 * (first + index) % STRETCH;
                            add_group(r, L::FORMAT, group, inputs, quad, &mut sum);
                        },
                    );
                }
                if pass < stripe {
                    let lanes: &[f32] = cast_slice(&sum);
                    for lane in 0..R::LANES {
                        output[pass + lane * stripe] = lanes[lane];
                    }
                } else {
                    job.write::<R>(output, first, &sum[0]);
                }
            }
        });
    }
}

/// A group that is still in registers.
struct Unpacked<R: Register>([[R::V; 4]; 2], Group<R>);

impl<R: Register> Source<R> for Unpacked<R> {
    #[inline(always)]
    fn quad(&self, _: usize, quad: usize) -> &[R::V; 4] {
        &self.0[quad % 2]
    }

    #[inline(always)]
    fn scale(&self, _: usize, quad: usize) -> R::V {
        self.1.scales[quad % 2].1
    }

    #[inline(always)]
    fn minimum(&self, _: usize, quad: usize) -> R::V {
        self.1.minima[quad % 2].1
    }
}

#[inline(always)]
fn add_group<R: Register>(
    r: R,
    format: Format,
    group: Group<R>,
    inputs: Inputs,
    quad: usize,
    sum: &mut [R::V],
) {
    let (weights, span) = (
        Unpacked(each!(half => group.quad(half)), group),
        format.span / 16,
    );
    for index in 0..2 / span {
        let quads = quad + index..quad + index + span;
        match format.levels {
            Levels::Signed(_) => add_span::<R, SIGNED>(r, &weights, 1, inputs, quads, sum),
            Levels::Unsigned(_) => add_span::<R, WITH_MINIMA>(r, &weights, 1, inputs, quads, sum),
        }
    }
}
