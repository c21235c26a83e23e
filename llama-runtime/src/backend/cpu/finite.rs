//! Finds NaN and infinity in the inputs of the cache and of quantized products, whose rounding would hide them.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};

use llama_kernels::{Rows, all_finite};
use llama_sys as sys;

/// The addresses of the thread pools that found some. ggml keeps only that a graph failed, not why.
fn failed_pools() -> MutexGuard<'static, BTreeSet<usize>> {
    static POOLS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());
    POOLS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether NaN or infinity has failed a graph of this thread pool since the last call.
pub fn take_not_finite(pool: sys::ggml_threadpool_t) -> bool {
    failed_pools().remove(&pool.addr())
}

/// Fails the graph unless this thread's share of the rows is finite.
///
/// # Safety
/// The threads are computing a graph.
pub(super) unsafe fn require_finite(threads: &sys::lrs_pool_thread, rows: Rows, shape: [usize; 4]) {
    let [size, heads, tokens, _] = shape;
    let [first, end] = [0, 1].map(|next| tokens * heads * (threads.index + next) / threads.count);
    if !(first..end).all(|row| all_finite(rows.row(row / heads, row % heads, size))) {
        failed_pools().insert(threads.pool.addr());
        // SAFETY: the caller's promise.
        unsafe { sys::lrs_pool_fail(threads.pool) };
    }
}
