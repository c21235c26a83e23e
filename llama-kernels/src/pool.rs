//! Threads that run one kernel together. They belong to the caller; we start none.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Barrier;

use bytemuck::Pod;

use crate::scratch::lines_for;
use crate::simd::Line;

/// One thread of the pool that runs a kernel.
#[derive(Clone, Copy)]
pub struct PoolThread<'a> {
    /// This thread's number, below `count`.
    pub index: usize,
    /// How many threads there are.
    pub count: usize,
    /// Returns once every thread has called it, and makes their writes visible to each other.
    pub barrier: &'a dyn Fn(),
}

impl PoolThread<'_> {
    /// Runs `work` on `count` scoped threads, for callers that have no thread pool.
    pub fn run(count: usize, work: impl Fn(PoolThread) + Sync) {
        let barrier = Barrier::new(count);
        let join = |index| {
            work(PoolThread {
                index,
                count,
                barrier: &|| _ = barrier.wait(),
            })
        };
        std::thread::scope(|scope| {
            for index in 1..count {
                scope.spawn(move || join(index));
            }
            join(0);
        });
    }

    /// This thread's even share of `0..items`.
    pub fn share(&self, items: usize) -> Range<usize> {
        items * self.index / self.count..items * (self.index + 1) / self.count
    }
}

/// A slice whose pieces the threads of a pool write at the same time.
#[derive(Clone, Copy, Debug)]
pub struct SharedSlice<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: `piece` is the only access, and its callers keep threads apart.
unsafe impl<T: Send> Sync for SharedSlice<'_, T> {}

impl<'a, T> SharedSlice<'a, T> {
    /// Lends a slice to a pool.
    pub fn new(slice: &'a mut [T]) -> Self {
        Self {
            start: slice.as_mut_ptr(),
            len: slice.len(),
            borrow: PhantomData,
        }
    }

    /// # Safety
    /// `start` is aligned and valid for `len` elements, which only the pool uses during `'a`.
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

impl<'a> SharedSlice<'a, Line> {
    /// Takes the lines that hold `len` of `T` from the front.
    pub(crate) fn split<T: Pod>(self, len: usize) -> (SharedSlice<'a, T>, Self) {
        let lines = lines_for::<T>(len);
        assert!(lines <= self.len && align_of::<T>() <= align_of::<Line>());
        // SAFETY: both parts are in bounds and aligned, as just checked, and any bytes are a `T`.
        unsafe {
            let rest = Self::from_raw(self.start.add(lines), self.len - lines);
            (SharedSlice::from_raw(self.start.cast(), len), rest)
        }
    }
}
