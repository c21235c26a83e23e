//! Allocations that fail with an error, where those of `Vec` would end the process.

use std::hint::black_box;

use crate::{Error, Result};

/// Covers what llama.cpp and this crate allocate unchecked for one step of work.
const HEADROOM: usize = 8 << 20;

/// Makes room for `more` items. `what` names them in the error.
pub(crate) fn reserve<T>(items: &mut Vec<T>, more: usize, what: &'static str) -> Result<()> {
    // Doubling may ask for more than there is, where the exact size would do.
    let reserved = items.try_reserve(more);
    let reserved = reserved.or_else(|_| items.try_reserve_exact(more));
    let count = items.len().saturating_add(more);
    let bytes = count.saturating_mul(size_of::<T>());
    reserved.map_err(|_| Error::OutOfMemory { what, bytes })
}

/// Appends a copy of `row` to `rows`.
pub(crate) fn push_row(rows: &mut Vec<Vec<f32>>, row: &[f32], what: &'static str) -> Result<()> {
    let mut copy = Vec::new();
    if copy.try_reserve_exact(row.len()).is_err() || rows.try_reserve(1).is_err() {
        let bytes = (rows.len() + 1).saturating_mul(size_of_val(row));
        return Err(Error::OutOfMemory { what, bytes });
    }
    copy.extend(row);
    rows.push(copy);
    Ok(())
}

/// Fails if so little memory is left that a small allocation could end the process. Call this
/// around the large ones.
pub(crate) fn require_headroom() -> Result<()> {
    reserve::<u8>(black_box(&mut Vec::new()), HEADROOM, "working memory")
}
