//! Stores and attention that own their memory, for callers without a graph around them.

use crate::scratch::Lines;
use crate::{
    Attention, ChannelStatistics, Conditioning, Isa, Line, PoolThread, RopePair, Rows, SharedSlice,
    Side, Store, StoreShape, StoreWriter,
};

/// A store in ordinary memory.
#[derive(Clone, Debug)]
pub struct OwnedStore {
    /// Its shape.
    pub shape: StoreShape,
    /// The conditioning of each head. Set it before writing.
    pub conditioning: Vec<f32>,
    lines: Lines,
}

impl OwnedStore {
    /// Rows of zeros, unconditioned.
    pub fn new(shape: StoreShape, streams: usize) -> Self {
        let conditioning = shape.fit_conditioning(|_, _| None);
        Self {
            lines: Lines::new(streams * shape.stream_lines()),
            conditioning,
            shape,
        }
    }

    /// Encodes contiguous rows, `[token][head][value]`, into `cells`.
    pub fn write(&mut self, isa: Isa, threads: usize, side: Side, rows: &[f32], cells: &[i64]) {
        let rows = Rows::contiguous(rows, self.shape.heads, self.shape.layout(side).head_size);
        let writer = self.writer();
        // SAFETY: the whole pool makes this call, and the store is borrowed until it ends.
        PoolThread::run(threads, |thread| unsafe {
            writer.write(isa, thread, side, rows, cells)
        });
    }

    /// Applies RoPE to the keys of `cells`.
    pub fn apply_rope(&mut self, isa: Isa, threads: usize, cells: &[i64], pairs: &[RopePair]) {
        let writer = self.writer();
        // SAFETY: as in `write`.
        PoolThread::run(threads, |thread| unsafe {
            writer.apply_rope(isa, thread, cells, pairs)
        });
    }

    fn writer(&mut self) -> StoreWriter<'_> {
        StoreWriter {
            shape: self.shape,
            lines: SharedSlice::new(&mut self.lines),
            conditioning: &self.conditioning,
        }
    }

    /// For reading.
    pub fn view(&self) -> Store<'_> {
        Store {
            shape: self.shape,
            lines: &self.lines,
            conditioning: &self.conditioning,
        }
    }

    /// The tiles.
    pub fn lines_mut(&mut self) -> &mut [Line] {
        &mut self.lines
    }
}

impl StoreShape {
    /// The conditioning of every head, from what is known of each side of each head.
    pub fn fit_conditioning<'a>(
        &self,
        statistics: impl Fn(Side, usize) -> Option<&'a [ChannelStatistics]>,
    ) -> Vec<f32> {
        let neutral = [ChannelStatistics::NEUTRAL; crate::MAX_HEAD_SIZE];
        let sides =
            (0..self.heads).flat_map(|head| self.layouts().map(move |layout| (head, layout)));
        sides
            .flat_map(|(head, layout)| {
                Conditioning::fit(
                    layout,
                    statistics(layout.side, head).unwrap_or(&neutral[..layout.head_size]),
                )
            })
            .collect()
    }
}

impl Attention<'_> {
    /// The output, computed on scoped threads.
    pub fn compute(&self, isa: Isa, threads: usize) -> Vec<f32> {
        let mut scratch = Lines::new(self.scratch_lines(threads));
        let mut output =
            vec![f32::NAN; self.streams * self.tokens * self.heads * self.value_size()];
        let (scratch, shared) = (
            SharedSlice::new(&mut scratch),
            SharedSlice::new(&mut output),
        );
        // SAFETY: the whole pool makes this call, and both buffers are borrowed until it ends.
        PoolThread::run(threads, |thread| unsafe {
            self.run(isa, thread, scratch, shared)
        });
        output
    }
}
