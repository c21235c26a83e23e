//! Chooses the kernel for a few rows and a segment of cells, and shares the work among workgroups.

use llama_kernels::{Packing, Side, TILE};
use llama_sys as sys;

use super::dispatch::Kernel;
use super::lookup::lookups;
use super::task::{Segment, Task};

/// Of a workgroup that takes a few rows.
const THREADS: usize = 128;
/// The codes whose table of pairs is small enough to need no copies.
pub(super) const SHORT_CODES: [usize; 3] = [1, 2, 3];

/// The longest row of `attend_fragments.comp`.
pub(super) const MOST_SLABS: usize = 8;

/// How a segment is divided among workgroups.
pub(super) struct Partition {
    pub kernel: Kernel,
    pub threads: usize,
    pub constants: Vec<usize>,
    pub shared_bytes: usize,
    /// Workgroups for the rows of one KV head of one stream.
    pub row_groups: usize,
    pub split_tiles: usize,
}

/// The compute units of a device, or a guess if it does not tell.
pub(super) fn cores(limits: &sys::lrs_gpu_limits) -> usize {
    if limits.cores == 0 { 16 } else { limits.cores }
}

/// The shared memory of `reduce.glsl`.
pub(super) fn reduction_bytes(threads: usize) -> usize {
    16 * (threads + 8)
}

impl Partition {
    /// Takes the fastest kernel that suits the task and fits the device.
    pub fn new(limits: &sys::lrs_gpu_limits, task: &Task, segment: &Segment) -> Self {
        let choice = Choice {
            limits,
            task,
            segment,
        };
        choice.on_fragments().unwrap_or_else(|| choice.on_vectors())
    }
}

struct Choice<'a> {
    limits: &'a sys::lrs_gpu_limits,
    task: &'a Task<'a>,
    segment: &'a Segment,
}

impl Choice<'_> {
    fn fits(&self, shared_bytes: usize) -> bool {
        shared_bytes <= self.limits.shared_bytes
    }

    fn split_tiles(&self, row_groups: usize, groups_on_a_core: usize) -> usize {
        let groups = groups_on_a_core * cores(self.limits);
        let splits = self.task.splits(self.segment, row_groups, groups);
        self.segment.tiles.div_ceil(splits)
    }

    fn both_sides(&self, test: impl Fn(&Packing) -> bool) -> bool {
        Side::BOTH
            .into_iter()
            .all(|side| self.segment.format.packing(side).is_some_and(&test))
    }

    /// The quads of rows that are wanted in a workgroup. A group of four keeps its tokens apart, so
    /// that more batches share a pipeline.
    fn quads(&self) -> usize {
        let group = self.task.group();
        if self.task.tokens * group > 4 && group != 4 {
            2
        } else {
            1
        }
    }

    fn row_groups(&self, quads: usize) -> usize {
        (self.task.tokens * self.task.group()).div_ceil(4 * quads)
    }

    /// `attend.glsl`, which any device can run.
    fn on_vectors(&self) -> Partition {
        let (format, halves) = (
            self.segment.format,
            self.limits.halves && self.both_sides(|_| true),
        );
        let (kernel, real, paired) = match halves {
            true => (Kernel::AttendHalf, 2, &SHORT_CODES[..]),
            false => (Kernel::Attend, 4, &[][..]),
        };
        let (lookups, key_width) = (lookups(format, paired), format.width(Side::Keys));
        let shared_bytes = |quads: usize, tiles: usize| {
            let vectors = quads * (key_width + format.blocks(Side::Values) * tiles * TILE);
            let rest = reduction_bytes(THREADS) + 4 * tiles + 64;
            16 * key_width.max(4 * THREADS * quads) + real * (4 * vectors + 2 * lookups[0]) + rest
        };
        let quads = if self.fits(shared_bytes(self.quads(), 1)) {
            self.quads()
        } else {
            1
        };
        let row_groups = self.row_groups(quads);
        let split_tiles = self.split_tiles(row_groups, 8);
        // Few sizes, since each is another pipeline to compile.
        let suits = |&tiles: &usize| {
            tiles <= split_tiles.next_power_of_two() && self.fits(shared_bytes(quads, tiles))
        };
        let tiles = [THREADS / 16, 2].into_iter().find(suits).unwrap_or(1);
        Partition {
            kernel,
            threads: THREADS,
            constants: [&lookups[..], &[quads, tiles, self.task.group()]].concat(),
            shared_bytes: shared_bytes(quads, tiles),
            row_groups,
            split_tiles: split_tiles.next_multiple_of(tiles),
        }
    }

    /// `attend_fragments.comp`. Filling its tables does not pay for the shortest caches.
    fn on_fragments(&self) -> Option<Partition> {
        const FEWEST_TILES: usize = 4;
        let is_plain = |packing: &Packing| {
            let mut codes = packing.parts.iter().map(|part| part.code);
            packing.slabs <= MOST_SLABS
                && packing.blocks.len() == 1
                && codes.all(|code| code.trellis.is_none() && !code.is_byte())
        };
        if !self.limits.fragments
            || self.segment.tiles <= FEWEST_TILES
            || !self.both_sides(is_plain)
        {
            return None;
        }
        let format = self.segment.format;
        let quads = self.row_groups(1).min(2);
        // As many as a core has registers for.
        let subgroups = if quads == 1 { 12 } else { 8 };
        let rest = 16 * format.width(Side::Keys) + 32 * quads * subgroups + 64;
        let shared_bytes = |entries: usize| 4 * 32 * entries + rest;
        let mut lookups = [&[1, 2, 3, 4][..], &[1, 2, 4]]
            .into_iter()
            .map(|paired| lookups(format, paired))
            .find(|lookups| self.fits(shared_bytes(lookups[0])))?;
        // The sums of the subgroups take the place of the tables.
        lookups[0] = lookups[0].max(subgroups * format.width(Side::Values) / 8);
        let row_groups = self.row_groups(quads);
        Some(Partition {
            kernel: Kernel::AttendFragments,
            threads: 32 * subgroups,
            constants: [&lookups[..], &[quads, 0, self.task.group()]].concat(),
            shared_bytes: shared_bytes(lookups[0]),
            row_groups,
            split_tiles: self.split_tiles(row_groups, 1).max(FEWEST_TILES),
        })
    }
}
