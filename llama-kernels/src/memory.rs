//! Allocation that fails with an error, for sizes that follow a model, a context or an input.

/// The number of bytes that could not be allocated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfMemory(pub usize);

/// Collects items whose number has a known upper bound.
pub fn try_collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>, OutOfMemory> {
    let (items, mut all) = (items.into_iter(), Vec::new());
    let most = items.size_hint().1.unwrap_or(usize::MAX);
    all.try_reserve_exact(most)
        .map_err(|_| OutOfMemory(most.saturating_mul(size_of::<T>())))?;
    all.extend(items);
    Ok(all)
}

/// As `vec![item; count]`.
pub fn try_vec<T: Clone>(item: T, count: usize) -> Result<Vec<T>, OutOfMemory> {
    try_collect(std::iter::repeat_n(item, count))
}
