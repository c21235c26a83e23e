//! Threads that run one kernel together. They belong to the caller; we start none.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Barrier;

use bytemuck::Pod;

use crate::scratch::lines_for;
use crate::simd::Line;

/// One thread's view of its team.
#[derive(Clone, Copy)]
pub struct Team<'a> {
    /// This thread's number, below `size`.
    pub member: usize,
    /// How many threads there are.
    pub size: usize,
    /// Returns once every member has called it, and makes their writes visible to each other.
    pub barrier: &'a dyn Fn(),
}

impl Team<'_> {
    /// Runs `work` as a team of `size` scoped threads, for callers that have no thread pool.
    pub fn run(size: usize, work: impl Fn(Team) + Sync) {
        let barrier = Barrier::new(size);
        let join = |member| {
            work(Team {
                member,
                size,
                barrier: &|| _ = barrier.wait(),
            })
        };
        std::thread::scope(|scope| {
            for member in 1..size {
                scope.spawn(move || join(member));
            }
            join(0);
        });
    }

    /// This member's even share of `0..count`.
    pub fn share(&self, count: usize) -> Range<usize> {
        count * self.member / self.size..count * (self.member + 1) / self.size
    }
}

/// A slice whose pieces the members of a team write at the same time.
#[derive(Clone, Copy, Debug)]
pub struct Shared<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: `piece` is the only access, and its callers keep threads apart.
unsafe impl<T: Send> Sync for Shared<'_, T> {}

impl<'a, T> Shared<'a, T> {
    /// Lends a slice to a team.
    pub fn new(slice: &'a mut [T]) -> Self {
        Self {
            start: slice.as_mut_ptr(),
            len: slice.len(),
            borrow: PhantomData,
        }
    }

    /// # Safety
    /// `start` is aligned and valid for `len` elements, which only the team uses during `'a`.
    pub unsafe fn from_raw(start: *mut T, len: usize) -> Self {
        Self {
            start,
            len,
            borrow: PhantomData,
        }
    }

    /// `len` elements from `first`.
    ///
    /// # Safety
    /// Nothing else uses these elements while the result lives.
    pub unsafe fn piece(&self, first: usize, len: usize) -> &'a mut [T] {
        assert!(first + len <= self.len);
        // SAFETY: in bounds, as just checked, and exclusive by the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(first), len) }
    }

    /// # Safety
    /// Nothing writes these elements, except atomically, while the pointer is in use.
    pub(crate) unsafe fn read_only(&self, first: usize, len: usize) -> *const [T] {
        assert!(first + len <= self.len);
        // SAFETY: in bounds, as just checked.
        std::ptr::slice_from_raw_parts(unsafe { self.start.add(first) }, len)
    }
}

impl<'a> Shared<'a, Line> {
    /// Takes the lines that hold `len` of `T` from the front.
    pub(crate) fn split<T: Pod>(self, len: usize) -> (Shared<'a, T>, Self) {
        let lines = lines_for::<T>(len);
        assert!(lines <= self.len && align_of::<T>() <= align_of::<Line>());
        // SAFETY: both parts are in bounds and aligned, as just checked, and any bytes are a `T`.
        unsafe {
            let rest = Self::from_raw(self.start.add(lines), self.len - lines);
            (Shared::from_raw(self.start.cast(), len), rest)
        }
    }
}
