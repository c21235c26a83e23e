//! Hands out jobs so that each thread mostly does its own share of them, in long runs.
//!
//! A thread's share follows the tokens that it rounded, which are in its own cache. Whoever ends
//! early helps its neighbours, which evens out cores of different speeds.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::pool::{PoolThread, SharedSlice};
use crate::simd::Line;

/// How many shares a thread looks at, its own included. Each look is a cache miss.
const VISITS: usize = 4;

pub(super) struct Queue<'a> {
    pub thread: PoolThread<'a>,
    /// A line for each thread, which starts with the next job of its share. They are used for
    /// nothing else.
    pub counters: SharedSlice<'a, Line>,
    pub jobs: usize,
    /// How much of what is left of a share to take at once.
    pub eighths: usize,
}

impl Queue<'_> {
    fn counter(&self, owner: usize) -> &AtomicU32 {
        // SAFETY: these lines are only ever used through atomics.
        unsafe { AtomicU32::from_ptr(self.counters.read_only(owner, 1).cast::<u32>().cast_mut()) }
    }

    /// Every thread calls this, and then passes a barrier, before any calls [`Self::drain`].
    pub fn reset(&self) {
        let first = self.thread.share(self.jobs).start;
        self.counter(self.thread.index).store(first as u32, Relaxed);
    }

    /// Calls `work` with runs of jobs. Between them, the threads get each job once.
    pub fn drain(&self, mut work: impl FnMut(Range<usize>)) {
        for distance in 0..VISITS.min(self.thread.count) {
            let owner = (self.thread.index + distance) % self.thread.count;
            let end = PoolThread {
                index: owner,
                ..self.thread
            }
            .share(self.jobs)
            .end;
            let after = |first: usize| first + ((end - first) * self.eighths).div_ceil(8);
            let take = |first: u32| ((first as usize) < end).then(|| after(first as usize) as u32);
            while let Ok(first) = self.counter(owner).try_update(Relaxed, Relaxed, take) {
                work(first as usize..after(first as usize));
            }
        }
    }
}
