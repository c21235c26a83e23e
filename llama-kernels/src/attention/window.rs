//! The exact window: which cells also have an f16 copy, and which queries read that copy.
//!
//! Every row is written packed, so losing a copy costs precision and never a token. A query reads
//! the copy of a sink, or of a cell less than `span` positions behind it. That rule knows nothing
//! of batches, so results do not depend on how tokens are batched.

use super::mask::HIDDEN;
use crate::format::layout::TILE;

/// The first tokens of a sequence, on which heads rest their spare attention, stay exact.
pub const SINKS: usize = 4;
/// The least number of tokens that can be taken back without the window missing a copy.
const ROLLBACK: usize = 32;

/// The cell whose copy each slot of one stream holds.
pub type ExactRows = Vec<Option<u32>>;

/// The slots of one stream.
#[derive(Clone, Debug)]
pub struct Window {
    span: usize,
    holds_all: bool,
    /// What the slots hold.
    pub cells: ExactRows,
}

/// Where a batch's copies go.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    /// The slot of each token, if it gets one.
    pub slots: Vec<Option<usize>>,
    /// What the slots hold while the batch attends.
    pub readable: ExactRows,
}

impl Window {
    /// Slots for a window of `span`, and for batches of `batch` tokens that are written before
    /// they attend, but no more than the cache has `cells`.
    pub fn new(span: usize, batch: usize, cells: usize) -> Self {
        let slots = span
            .saturating_add(SINKS + batch.max(ROLLBACK))
            .min(cells)
            .next_multiple_of(TILE);
        Self {
            span: span.min(i32::MAX as usize),
            holds_all: slots >= cells,
            cells: vec![None; slots],
        }
    }

    /// How many of the latest tokens are read exactly.
    pub fn span(&self) -> usize {
        self.span
    }

    /// Whether this many tokens fit beside the copies that they read. A larger batch reads its
    /// own rows from elsewhere, and is written to the slots after it has attended.
    pub fn has_room_for(&self, tokens: usize) -> bool {
        self.holds_all || SINKS + self.span + tokens <= self.cells.len()
    }

    /// Empties the slots of these cells.
    fn forget(&mut self, cells: &[u32]) {
        let mut sorted = cells.to_vec();
        sorted.sort_unstable();
        for slot in &mut self.cells {
            slot.take_if(|cell| sorted.binary_search(cell).is_ok());
        }
    }

    /// Gives slots to the `batch` of cells, at the cost of the oldest copies. `position` is
    /// `None` for a cell that is no longer in use.
    pub fn place(&mut self, batch: &[u32], position: impl Fn(u32) -> Option<i32>) -> Placement {
        self.forget(batch);
        for slot in &mut self.cells {
            slot.take_if(|cell| position(*cell).is_none());
        }
        let before = self.cells.clone();

        let worth = |cell: Option<u32>| {
            cell.and_then(&position).map(|position| {
                if is_sink(position) {
                    i32::MAX
                } else {
                    position
                }
            })
        };
        let mut cheapest: Vec<usize> = (0..before.len()).collect();
        cheapest.sort_by_cached_key(|&slot| worth(before[slot]));
        let mut dearest: Vec<usize> = (0..batch.len()).collect();
        dearest.sort_by_cached_key(|&token| std::cmp::Reverse(worth(Some(batch[token]))));

        let mut slots = vec![None; batch.len()];
        for (token, slot) in dearest.into_iter().zip(cheapest) {
            if worth(Some(batch[token])) > worth(before[slot]) {
                (slots[token], self.cells[slot]) = (Some(slot), Some(batch[token]));
            }
        }
        let readable = if self.has_room_for(batch.len()) {
            self.cells.clone()
        } else {
            before
        };
        Placement { slots, readable }
    }

    /// Moves the entries that one query reads exactly from its row of the cache's f16 mask into
    /// its row of the copies' mask. `copies` has the cell and position behind each exact row.
    pub fn split_mask(
        &self,
        query: i32,
        copies: &[Option<(u32, i32)>],
        cache_mask: &mut [u16],
        copy_mask: &mut [u16],
    ) {
        copy_mask.fill(HIDDEN);
        for (entry, copy) in copy_mask.iter_mut().zip(copies) {
            if let Some((cell, position)) = *copy
                && (is_sink(position) || i64::from(query) - i64::from(position) < self.span as i64)
                && let Some(packed) = cache_mask.get_mut(cell as usize)
            {
                *entry = std::mem::replace(packed, HIDDEN);
            }
        }
    }
}

fn is_sink(position: i32) -> bool {
    position < SINKS as i32
}
