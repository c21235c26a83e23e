//! Divides attention into jobs: by stream, KV head and rows, and by cells if threads would idle.

use std::ops::Range;

use super::Attention;
use super::product::GROUP;
use crate::format::layout::TILE;

/// Enough rows to make expanding a tile cheap, and few enough to stay in the second-level cache.
pub(super) const MAX_ROWS: usize = 128;
/// With this many jobs for each thread, uneven ends matter little.
const JOBS_PER_THREAD: usize = 8;
/// Starting and merging a job costs about as much as this many tiles.
const JOB_COST: usize = 2;
/// An f16 tile costs about as much as this many coded ones.
const EXACT_TILE_COST: usize = 3;

pub(super) struct Schedule {
    /// Rows in a job; the last of a head may have fewer.
    pub rows: usize,
    /// Jobs that share the same rows and divide the cells. They are consecutive.
    pub splits: usize,
    head_rows: usize,
    kv_heads: usize,
    streams: usize,
    tiles: usize,
    /// The cost of the later segments, in tiles of the first.
    extra: usize,
}

pub(super) struct Job {
    pub stream: usize,
    pub kv_head: usize,
    /// Counted as `token * group + head in the group`.
    pub rows: Range<usize>,
    /// Of the first segment.
    pub tiles: Range<usize>,
    /// Whether the job also takes the later segments.
    pub is_last: bool,
}

impl Job {
    /// The token and query head of the job's row number `row`.
    #[inline(always)]
    pub fn token_and_head(&self, attention: &Attention, row: usize) -> (usize, usize) {
        let (row, group) = (self.rows.start + row, attention.group());
        (row / group, self.kv_head * group + row % group)
    }
}

impl Schedule {
    pub fn most_rows(attention: &Attention) -> usize {
        (attention.tokens * attention.group()).min(MAX_ROWS)
    }

    /// The most rows that split jobs leave to be merged.
    pub fn most_partials(attention: &Attention, threads: usize) -> usize {
        JOBS_PER_THREAD * threads * Self::most_rows(attention)
    }

    pub fn new(attention: &Attention, threads: usize) -> Self {
        let head_rows = attention.tokens * attention.group();
        let tiles = |segment: &super::Segment| segment.mask.cells / TILE;
        let mut schedule = Self {
            rows: head_rows
                .div_ceil(head_rows.div_ceil(MAX_ROWS))
                .next_multiple_of(GROUP)
                .min(head_rows),
            splits: 1,
            head_rows,
            kv_heads: attention.kv_heads(),
            streams: attention.streams,
            tiles: tiles(&attention.segments[0]),
            extra: attention.segments[1..].iter().map(tiles).sum::<usize>() * EXACT_TILE_COST,
        };
        let (whole_jobs, cost) = (schedule.jobs(), schedule.tiles + schedule.extra);
        let time = |splits: &usize| {
            (whole_jobs * splits).div_ceil(threads)
                * (cost.div_ceil(*splits).max(schedule.extra) + JOB_COST)
        };
        schedule.splits = (1..=JOBS_PER_THREAD * threads / whole_jobs)
            .min_by_key(time)
            .unwrap_or(1);
        schedule
    }

    fn row_blocks(&self) -> usize {
        self.head_rows.div_ceil(self.rows)
    }

    pub fn jobs(&self) -> usize {
        self.streams * self.kv_heads * self.row_blocks() * self.splits
    }

    pub fn job(&self, index: usize) -> Job {
        let (split, index) = (index % self.splits, index / self.splits);
        // Later tokens see more cells, so they go first and short jobs fill the end.
        let (block, head) = (
            self.row_blocks() - 1 - index % self.row_blocks(),
            index / self.row_blocks(),
        );
        let boundary =
            |split: usize| ((self.tiles + self.extra) * split / self.splits).min(self.tiles);
        Job {
            stream: head / self.kv_heads,
            kv_head: head % self.kv_heads,
            rows: block * self.rows..self.head_rows.min((block + 1) * self.rows),
            tiles: boundary(split)..boundary(split + 1),
            is_last: split + 1 == self.splits,
        }
    }
}
