//! The residual window: which cells also have an f16 copy, and which queries read that copy.
//!
//! Every row is written packed, so losing a copy costs precision and never a token. A query reads
//! the copy of a sink, or of a cell less than `span` positions behind it. That rule knows nothing
//! of batches, so results do not depend on how tokens are batched.

use std::cmp::Reverse;

use super::mask::HIDDEN;
use crate::format::layout::TILE;
use crate::memory::{OutOfMemory, try_collect, try_vec};

/// The attention sinks: the first tokens of a sequence, which always stay in the window.
pub const SINKS: usize = 4;
/// The least number of tokens that can be taken back without the window missing a copy.
const ROLLBACK: usize = 32;

/// The slots of one stream.
#[derive(Clone, Debug)]
pub struct Window {
    span: usize,
    holds_all: bool,
    /// The cell whose f16 copy each slot holds.
    pub cells: Vec<Option<u32>>,
}

/// Where the f16 copies of a batch's rows go.
#[derive(Clone, Debug, Default)]
pub struct Placement {
    /// The slot of each token, if it gets one.
    pub slots: Vec<Option<usize>>,
    /// What the slots hold while the batch attends.
    pub readable: Vec<Option<u32>>,
}

impl Window {
    /// Slots for a window of `span`, and for batches of `batch` tokens that are written before
    /// they attend, but no more than the cache has `cells`.
    pub fn new(span: usize, batch: usize, cells: usize) -> Result<Self, OutOfMemory> {
        let slots = span
            .saturating_add(SINKS + batch.max(ROLLBACK))
            .min(cells)
            .next_multiple_of(TILE);
        Ok(Self {
            span: span.min(i32::MAX as usize),
            holds_all: slots >= cells,
            cells: try_vec(None, slots)?,
        })
    }

    /// How many of the latest tokens are read exactly.
    pub fn span(&self) -> usize {
        self.span
    }

    /// Whether this many tokens fit beside the copies that they read. A larger batch reads its
    /// own rows from a temporary store, and is written to the slots after it has attended.
    pub fn has_room_for(&self, tokens: usize) -> bool {
        self.holds_all || SINKS + self.span + tokens <= self.cells.len()
    }

    /// Gives slots to the `batch` of cells, at the cost of the oldest copies. `position` is
    /// `None` for a cell that is no longer in use.
    pub fn place(
        &mut self,
        batch: &[u32],
        position: impl Fn(u32) -> Option<i32>,
    ) -> Result<Placement, OutOfMemory> {
        let mut rewritten = try_collect(batch)?;
        rewritten.sort_unstable();
        for slot in &mut self.cells {
            slot.take_if(|cell| {
                rewritten.binary_search(&&*cell).is_ok() || position(*cell).is_none()
            });
        }
        let mut readable = try_collect(self.cells.iter().copied())?;

        // Sinks are kept longest, then the latest tokens. An empty slot goes first.
        let priority = |cell: Option<u32>| {
            let position = position(cell?)?;
            Some(if is_sink(position) {
                i32::MAX
            } else {
                position
            })
        };
        let mut victims = try_collect(readable.iter().map(|&cell| priority(cell)).zip(0..))?;
        let mut tokens = try_collect(
            batch
                .iter()
                .map(|&cell| Reverse(priority(Some(cell))))
                .zip(0..),
        )?;
        victims.sort_unstable();
        tokens.sort_unstable();

        let mut slots = try_vec(None, batch.len())?;
        for ((Reverse(new), token), (old, slot)) in tokens.into_iter().zip(victims) {
            if new > old {
                (slots[token], self.cells[slot]) = (Some(slot), Some(batch[token]));
            }
        }
        if self.has_room_for(batch.len()) {
            readable.copy_from_slice(&self.cells);
        }
        Ok(Placement { slots, readable })
    }

    /// Moves the entries that one query reads exactly from its row of the cache's f16 mask into
    /// its row of the window's mask. `exact` has the cell and position behind each exact row.
    pub fn split_mask(
        &self,
        query: i32,
        exact: &[Option<(u32, i32)>],
        cache_mask: &mut [u16],
        window_mask: &mut [u16],
    ) {
        window_mask.fill(HIDDEN);
        for (entry, copy) in window_mask.iter_mut().zip(exact) {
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
