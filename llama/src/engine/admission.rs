//! Bounds the number of requests that are running or waiting.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A semaphore that never waits.
#[derive(Debug)]
pub(super) struct Admission {
    free: AtomicUsize,
}

/// One request's place. Dropping it frees the place.
#[derive(Debug)]
pub(super) struct Permit(Arc<Admission>);

impl Admission {
    pub fn new(limit: usize) -> Arc<Self> {
        let free = AtomicUsize::new(limit);
        Arc::new(Self { free })
    }

    pub fn try_acquire(self: &Arc<Self>) -> Option<Permit> {
        let take = |free: usize| free.checked_sub(1);
        let taken = self
            .free
            .try_update(Ordering::AcqRel, Ordering::Acquire, take);
        taken.ok().map(|_| Permit(self.clone()))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.free.fetch_add(1, Ordering::AcqRel);
    }
}
