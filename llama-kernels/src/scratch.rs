//! Working memory, in whole cache lines.

use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, cast_slice_mut};

use crate::simd::{LANES, Line};

/// Zeroed lines that start on a cache line.
#[derive(Clone, Debug)]
pub(crate) struct Lines(Vec<Aligned>);

#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
struct Aligned(Line);

impl Lines {
    pub fn new(count: usize) -> Self {
        Self(vec![Aligned([0; LANES]); count])
    }
}

impl Deref for Lines {
    type Target = [Line];

    fn deref(&self) -> &[Line] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Lines {
    fn deref_mut(&mut self) -> &mut [Line] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}

/// How many lines hold `len` of `T`.
#[inline(always)]
pub(crate) fn lines_for<T>(len: usize) -> usize {
    (len * size_of::<T>()).div_ceil(size_of::<Line>())
}

/// Hands out whole lines. Given too few, it only counts them.
pub(crate) struct Arena<'a> {
    free: &'a mut [Line],
    wanted: usize,
}

impl<'a> Arena<'a> {
    #[inline(always)]
    pub fn new(free: &'a mut [Line]) -> Self {
        Self { free, wanted: 0 }
    }

    /// The lines that `build` takes.
    pub fn count<T>(build: impl FnOnce(&mut Self) -> T) -> usize {
        let mut arena = Self::new(&mut []);
        build(&mut arena);
        arena.wanted
    }

    #[inline(always)]
    pub fn take<T: Pod>(&mut self, count: usize) -> &'a mut [T] {
        let lines = lines_for::<T>(count);
        self.wanted += lines;
        let taken = self.free.split_off_mut(..lines).unwrap_or_default();
        let bytes = cast_slice_mut::<_, u8>(taken).get_mut(..count * size_of::<T>());
        bytes
            .filter(|bytes| !bytes.is_empty())
            .map(cast_slice_mut)
            .unwrap_or_default()
    }
}
