//! Plans the attention of a batch on cooperative matrices. Tiles are unpacked to halves a chunk at a
//! time, once for all the rows that read them, and each chunk adds to the same partials.

use std::ops::Range;

use llama_kernels::{KvType, Layout, ShaderFormat, Side, TILE};
use llama_sys as sys;

use super::dispatch::{Dispatch, DispatchList, Kernel};
use super::lookup::lookups;
use super::partition::{SHORT_CODES, cores, reduction_bytes};
use super::task::{Batch, MATRIX_TOKENS, Partials, RUN, SMALLEST_MATRIX, Segment, Task, TilePlace};
use crate::Result;

/// M, N and K of the matrices of `fragments.glsl`.
const FRAGMENTS: [usize; 3] = [16, 8, 16];
/// Of a workgroup, and about what a core has registers for. They share each tile in its cache.
const SUBGROUPS: usize = 8;
/// Each split costs every row a partial.
const FEWEST_TILES: usize = 8;
/// Of a workgroup that rotates four rows.
const ROTATION_THREADS: usize = 64;

/// How `attend_matrix.comp` shares a task out.
pub(super) struct Matrices<'a> {
    task: &'a Task<'a>,
    batch: &'a Batch,
    cache: &'a Segment,
    fragments: usize,
    sides: [usize; 3],
    subgroups: usize,
    /// Workgroups for the rows of one KV head of one stream.
    row_groups: usize,
    chunk_tiles: usize,
    splits: usize,
}

impl<'a> Matrices<'a> {
    /// `None` unless the task is a batch and the device has matrices.
    pub fn new(limits: &sys::lrs_gpu_limits, task: &'a Task<'a>) -> Option<Self> {
        let suits = |side| [SMALLEST_MATRIX, MATRIX_TOKENS].contains(side);
        let batch = task
            .batch
            .as_ref()
            .filter(|_| limits.matrix.iter().all(suits))?;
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
        let (cache, row_groups) = (&task.segments[0], jobs.div_ceil(subgroups));
        // The fewest equal chunks that fit.
        let chunk_tiles = batch
            .tiles
            .div_ceil(batch.tiles.div_ceil(batch.unpacked[2]));
        let splits = task.splits(cache, row_groups, SUBGROUPS / subgroups * cores(limits));
        Some(Self {
            task,
            batch,
            cache,
            fragments: limits.fragments.into(),
            sides,
            subgroups,
            row_groups,
            chunk_tiles,
            splits: splits.min(chunk_tiles.div_ceil(FEWEST_TILES)),
        })
    }

    fn partials(&self) -> Partials {
        Partials(vec![self.splits])
    }

    /// The push constants of `segment.glsl`.
    fn arguments(&self, chunk: &Range<usize>) -> Vec<usize> {
        let mut arguments = self.task.arguments(
            self.cache,
            [self.batch.unpacked; 2],
            [self.batch.tiles, chunk.len().div_ceil(self.splits)],
            self.task.place_of(&self.partials(), 0),
        );
        arguments.extend(self.batch.inputs);
        arguments.extend([self.cache.tiles, chunk.start, chunk.end]);
        arguments
    }

    /// Where a chunk's tiles go, after the first `skipped`.
    fn unpacked(&self, skipped: usize) -> TilePlace {
        let [first, tile_lines, room] = self.batch.unpacked;
        [first + skipped * tile_lines, tile_lines, room]
    }

    /// F16 rows as wide as the cache's. Kernels that read no codes then share their pipelines.
    fn plain_format(&self) -> &'static ShaderFormat {
        let format = self.cache.format;
        let [keys, values] =
            Side::BOTH.map(|side| Layout::of(KvType::F16, side, format.width(side)));
        keys.map_or(format, |keys| ShaderFormat::of(keys, values))
    }

    /// A kernel's own constants, and the last of all, which is that of `squares.glsl`.
    fn constants(&self, own: &[usize]) -> Vec<usize> {
        let mut constants = own.to_vec();
        constants.resize(
            sys::LRS_GPU_CONSTANTS as usize - 2 - self.cache.format.constants.len(),
            0,
        );
        constants.push(self.fragments);
        constants
    }
}

impl DispatchList<'_> {
    pub(super) fn attend_on_matrices(&mut self, matrices: &Matrices) -> Result<Partials> {
        let (tiles, in_cache) = (matrices.batch.tiles, matrices.cache.tiles);
        self.prepare(matrices)?;
        for first in (0..tiles).step_by(matrices.chunk_tiles) {
            let end = tiles.min(first + matrices.chunk_tiles);
            let border = in_cache.clamp(first, end);
            if first < border {
                self.unpack(matrices, first..border)?;
            }
            if border < end {
                self.unpack_window(matrices, border - in_cache..end - in_cache, border - first)?;
            }
            self.wait();
            self.attend_to_chunk(matrices, first..end)?;
            self.wait();
        }
        Ok(matrices.partials())
    }

    /// Rotates the queries, and summarizes the mask.
    fn prepare(&mut self, matrices: &Matrices) -> Result<()> {
        let Matrices {
            task,
            batch,
            cache,
            sides: [block_tokens, ..],
            ..
        } = *matrices;
        let (node, arguments) = (task.node, &matrices.arguments(&(0..0)));
        self.add(Dispatch {
            kernel: Kernel::Prepare,
            format: cache.format,
            threads: ROTATION_THREADS,
            constants: &[],
            tensors: [
                None,
                None,
                node.conditioning,
                Some(node.queries),
                None,
                None,
            ],
            arguments,
            grid: [task.heads, task.padded_tokens / 4, task.streams],
            shared_bytes: 16 * cache.format.width(Side::Keys) + reduction_bytes(ROTATION_THREADS),
        })?;
        self.add(Dispatch {
            kernel: Kernel::Summarize,
            format: matrices.plain_format(),
            threads: RUN * TILE / 8,
            constants: &[block_tokens],
            tensors: [None, None, None, node.window_mask, Some(node.mask), None],
            arguments,
            grid: [
                batch.tiles.div_ceil(RUN),
                task.padded_tokens / block_tokens,
                task.streams,
            ],
            shared_bytes: 4,
        })
    }

    fn unpack(&mut self, matrices: &Matrices, tiles: Range<usize>) -> Result<()> {
        let cache = matrices.cache;
        let [keys, values] = Side::BOTH.map(|side| cache.place(side, tiles.start));
        let lookups = lookups(cache.format, &SHORT_CODES);
        let stores = cache.stores.map(|store| Some(store.tensor));
        self.add(Dispatch {
            kernel: Kernel::Unpack,
            format: cache.format,
            threads: self.limits.threads.min(256),
            constants: &matrices.constants(&lookups),
            tensors: [stores[0], stores[1], None, None, None, None],
            arguments: &[matrices.unpacked(0), keys, values].concat(),
            grid: [matrices.task.stored_heads(), tiles.len(), 1],
            shared_bytes: 4 * lookups[0],
        })
    }

    /// `tiles` count from the window's first, and follow `skipped` of the cache's in their chunk.
    fn unpack_window(
        &mut self,
        matrices: &Matrices,
        tiles: Range<usize>,
        skipped: usize,
    ) -> Result<()> {
        let (task, format) = (matrices.task, matrices.cache.format);
        // Without `batch_kv`, the second is not read.
        let [window, batch_kv] = [1, task.segments.len() - 1].map(|number| &task.segments[number]);
        let places = [
            matrices.unpacked(skipped),
            window.place(Side::Keys, tiles.start),
            batch_kv.place(Side::Keys, tiles.start.saturating_sub(window.tiles)),
        ];
        let sizes = [task.kv_heads, window.tiles.saturating_sub(tiles.start)];
        let [window, batch_kv] = [window, batch_kv].map(|exact| Some(exact.stores[0].tensor));
        self.add(Dispatch {
            kernel: Kernel::UnpackWindow,
            format,
            threads: ROTATION_THREADS,
            constants: &matrices.constants(&[]),
            tensors: [window, batch_kv, task.node.conditioning, None, None, None],
            arguments: &[places.as_flattened(), &sizes].concat(),
            grid: [task.stored_heads(), tiles.len(), 2 * TILE / 4],
            shared_bytes: 16 * format.widest(),
        })
    }

    fn attend_to_chunk(&mut self, matrices: &Matrices, chunk: Range<usize>) -> Result<()> {
        let Matrices {
            task,
            sides: [m, n, k],
            subgroups,
            row_groups,
            splits,
            ..
        } = *matrices;
        self.add(Dispatch {
            kernel: Kernel::AttendMatrix,
            format: matrices.plain_format(),
            threads: subgroups * self.limits.subgroup,
            constants: &matrices.constants(&[subgroups, m, n, k]),
            tensors: [
                None,
                None,
                None,
                task.node.window_mask,
                Some(task.node.mask),
                None,
            ],
            arguments: &matrices.arguments(&chunk),
            grid: [task.stored_heads(), splits, row_groups],
            shared_bytes: 2 * subgroups * m * (TILE + 8),
        })
    }
}
