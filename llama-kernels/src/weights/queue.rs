//! Hands out jobs so that each member mostly does its own share of them, in long runs.
//!
//! A member's share follows the tokens that it rounded, which are in its own cache. Whoever ends
//! early helps its neighbours, which evens out cores of different speeds.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::simd::Line;
use crate::team::{Shared, Team};

/// How many shares a member looks at, its own included. Each look is a cache miss.
const VISITS: usize = 4;

pub(super) struct Queue<'a> {
    pub team: Team<'a>,
    /// A line for each member, which starts with the next job of its share. They are used for
    /// nothing else.
    pub counters: Shared<'a, Line>,
    pub jobs: usize,
    /// How much of what is left of a share to take at once.
    pub eighths: usize,
}

impl Queue<'_> {
    fn counter(&self, member: usize) -> &AtomicU32 {
        // SAFETY: these lines are only ever used through atomics.
        unsafe { AtomicU32::from_ptr(self.counters.read_only(member, 1).cast::<u32>().cast_mut()) }
    }

    /// Every member calls this, and then passes a barrier, before any calls [`Self::drain`].
    pub fn reset(&self) {
        let first = self.team.share(self.jobs).start;
        self.counter(self.team.member).store(first as u32, Relaxed);
    }

    /// Calls `work` with runs of jobs. Between them, the members get each job once.
    pub fn drain(&self, mut work: impl FnMut(Range<usize>)) {
        for distance in 0..VISITS.min(self.team.size) {
            let member = (self.team.member + distance) % self.team.size;
            let end = Team {
                member,
                ..self.team
            }
            .share(self.jobs)
            .end;
            let after = |first: usize| first + ((end - first) * self.eighths).div_ceil(8);
            let take = |first: u32| ((first as usize) < end).then(|| after(first as usize) as u32);
            while let Ok(first) = self.counter(member).try_update(Relaxed, Relaxed, take) {
                work(first as usize..after(first as usize));
            }
        }
    }
}
