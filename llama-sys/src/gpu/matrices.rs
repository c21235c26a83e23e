//! Plans the attention of a batch on cooperative matrices. Tiles are unpacked to halves a chunk at a
//! time, once for all the rows that read them, and each chunk adds to the same partials.

use std::ops::Range;

use llama_kernels::{KvType, Layout, ShaderFormat, Side, TILE};

use super::dispatch::{Dispatch, Kernel, Plan};
use super::lookup::lookups;
use super::sharing::{SHORT_CODES, cores, reduction_bytes};
use super::task::{MATRIX_TOKENS, Partials, Pass, RUN, SMALLEST_MATRIX, Segment, Task};
use crate::kv::Failure;
use crate::*;

/// M, N and K of the matrices of `fragments.glsl`.
const FRAGMENTS: [usize; 3] = [16, 8, 16];
/// Of a workgroup, and about what a core has registers for. They share each tile in its cache.
const SUBGROUPS: usize = 8;
/// Each split costs every row a partial.
const FEWEST_TILES: usize = 8;

/// How `attend_matrix.comp` shares a task out.
pub(super) struct Matrices<'a> {
    task: &'a Task<'a>,
    sides: [usize; 3],
    subgroups: usize,
    /// Workgroups for the rows of one KV head of one stream.
    row_groups: usize,
    partials: Partials,
}

impl<'a> Matrices<'a> {
    /// `None` unless the task is a batch and the device has matrices.
    pub fn new(limits: &lrs_gpu_limits, task: &'a Task<'a>) -> Option<Self> {
        let suits = |side| [SMALLEST_MATRIX, MATRIX_TOKENS].contains(side);
        if task.passes.is_empty() || !limits.matrix.iter().all(suits) {
            return None;
        }
        let sides = if limits.fragments {
            FRAGMENTS
        } else {
            limits.matrix
        };
        let jobs = task.padded_tokens / sides[0] * task.group();
        let wanted = if jobs < SUBGROUPS {
            SUBGROUPS / 2
        } else {
            SUBGROUPS
        };
        let subgroups = wanted.min(limits.threads / limits.subgroup);
        let row_groups = jobs.div_ceil(subgroups);
        let splits = |pass: &Pass| {
            let workgroups = SUBGROUPS / subgroups * cores(limits);
            let wanted = task.splits(&task.segments[pass.segments.start], row_groups, workgroups);
            wanted.min(chunk_tiles(pass).div_ceil(FEWEST_TILES))
        };
        Some(Self {
            task,
            sides,
            subgroups,
            row_groups,
            partials: Partials(task.passes.iter().map(splits).collect()),
        })
    }

    fn segment(&self, pass: usize) -> &Segment {
        &self.task.segments[self.task.passes[pass].segments.start]
    }

    fn arguments(&self, number: usize, chunk: Range<usize>) -> Vec<usize> {
        let (task, pass) = (self.task, &self.task.passes[number]);
        let mut arguments = task.arguments(
            self.segment(number),
            [pass.unpacked; 2],
            [pass.tiles, chunk.len().div_ceil(self.partials.0[number])],
            task.place_of(&self.partials, number),
        );
        arguments.extend(pass.inputs.into_iter().chain([chunk.start, chunk.end]));
        arguments
    }
}

/// The tiles of each of the fewest equal chunks that fit.
fn chunk_tiles(pass: &Pass) -> usize {
    pass.tiles.div_ceil(pass.tiles.div_ceil(pass.unpacked[2]))
}

/// F16 rows as wide as the format's. Kernels that read no codes then share their pipelines.
fn plain(format: &'static ShaderFormat) -> &'static ShaderFormat {
    let [keys, values] = Side::BOTH.map(|side| Layout::of(KvType::F16, side, format.width(side)));
    keys.map_or(format, |keys| ShaderFormat::of(keys, values))
}

impl Plan<'_> {
    pub(super) fn attend_on_matrices(&mut self, matrices: &Matrices) -> Result<Partials, Failure> {
        let passes = &matrices.task.passes;
        (0..passes.len()).try_for_each(|pass| self.prepare(matrices, pass))?;
        for round in 0.. {
            let chunks = passes.iter().map(|pass| {
                let tiles = chunk_tiles(pass);
                round * tiles..pass.tiles.min((round + 1) * tiles)
            });
            let chunks: Vec<_> = (0..)
                .zip(chunks)
                .filter(|(_, chunk)| !chunk.is_empty())
                .collect();
            if chunks.is_empty() {
                break;
            }
            if round > 0 {
                self.wait();
            }
            for (pass, chunk) in &chunks {
                self.unpack(matrices.task, &passes[*pass], chunk)?;
            }
            self.wait();
            for (pass, chunk) in chunks {
                self.attend_to_chunk(matrices, pass, chunk)?;
            }
        }
        Ok(matrices.partials.clone())
    }

    /// Turns the queries of a pass, and summarizes its mask.
    fn prepare(&mut self, matrices: &Matrices, pass: usize) -> Result<(), Failure> {
        const THREADS: usize = 64;
        let (task, segment) = (matrices.task, matrices.segment(pass));
        let (queries, mask) = (Some(task.node.queries), Some(segment.mask));
        let tensors = [None, None, task.node.bases, queries, mask, None];
        let (arguments, block_tokens) = (&matrices.arguments(pass, 0..0), matrices.sides[0]);
        self.add(Dispatch {
            kernel: Kernel::Prepare,
            format: segment.format,
            threads: THREADS,
            constants: &[],
            tensors,
            arguments,
            grid: [task.heads, task.padded_tokens / 4, task.streams],
            shared_bytes: 16 * segment.format.width(Side::Keys) + reduction_bytes(THREADS),
        })?;
        let runs = task.passes[pass].tiles.div_ceil(RUN);
        self.add(Dispatch {
            kernel: Kernel::Summarize,
            format: plain(segment.format),
            threads: RUN * TILE / 8,
            constants: &[block_tokens],
            tensors,
            arguments,
            grid: [runs, task.padded_tokens / block_tokens, task.streams],
            shared_bytes: 4,
        })
    }

    fn unpack(&mut self, task: &Task, pass: &Pass, chunk: &Range<usize>) -> Result<(), Failure> {
        let mut end = 0;
        for segment in &task.segments[pass.segments.clone()] {
            let start = end;
            end += segment.tiles;
            let tiles = start.max(chunk.start)..end.min(chunk.end);
            if tiles.is_empty() {
                continue;
            }
            let [keys, values] = Side::BOTH.map(|side| segment.place(side, tiles.start - start));
            let [first, tile_lines, room] = pass.unpacked;
            let result = [
                first + (tiles.start - chunk.start) * tile_lines,
                tile_lines,
                room,
            ];
            let lookups = lookups(segment.format, &SHORT_CODES);
            let stores = segment.stores.map(|store| Some(store.tensor));
            self.add(Dispatch {
                kernel: Kernel::Unpack,
                format: segment.format,
                threads: self.limits.threads.min(256),
                constants: &[&lookups[..], &[self.limits.fragments.into()]].concat(),
                tensors: [stores[0], stores[1], None, None, None, None],
                arguments: &[keys, values, result].concat(),
                grid: [task.stored_heads(), tiles.len(), 1],
                shared_bytes: 4 * lookups[0],
            })?;
        }
        Ok(())
    }

    fn attend_to_chunk(
        &mut self,
        matrices: &Matrices,
        pass: usize,
        chunk: Range<usize>,
    ) -> Result<(), Failure> {
        let Matrices {
            task,
            sides: [m, n, k],
            subgroups,
            row_groups,
            ..
        } = *matrices;
        let segment = matrices.segment(pass);
        self.add(Dispatch {
            kernel: Kernel::AttendMatrix,
            format: plain(segment.format),
            threads: subgroups * self.limits.subgroup,
            constants: &[subgroups, m, n, k, self.limits.fragments.into()],
            tensors: [None, None, None, None, Some(segment.mask), None],
            arguments: &matrices.arguments(pass, chunk),
            grid: [task.stored_heads(), matrices.partials.0[pass], row_groups],
            shared_bytes: 2 * subgroups * m * (TILE + 8),
        })
    }
}
