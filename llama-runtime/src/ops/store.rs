//! A store of rows in a tensor.

use llama_kernels::{Line, Store, StoreShape};
use llama_sys as sys;

use crate::ggml::{Graph, Tensor, checked};
use crate::{Error, Result};

/// A store in a tensor of words: `[words of a tile, tiles, heads, streams]`.
#[derive(Clone, Copy, Debug)]
pub struct StoreTensor {
    /// The words.
    pub tensor: Tensor,
    /// What they mean.
    pub shape: StoreShape,
}

impl StoreTensor {
    /// The size of the I32 tensor that holds `streams` of this shape.
    pub fn size(shape: &StoreShape, streams: usize) -> [usize; 4] {
        [
            shape.tile_lines() * size_of::<Line>() / size_of::<u32>(),
            shape.tiles,
            shape.heads,
            streams,
        ]
    }

    pub(crate) fn new(graph: Graph, shape: StoreShape, streams: usize) -> Self {
        let tensor = graph.tensor(sys::GGML_TYPE_I32, Self::size(&shape, streams));
        Self { tensor, shape }
    }

    /// A tensor for the conditioning of such a store.
    pub(crate) fn conditioning(graph: Graph, shape: StoreShape) -> Tensor {
        let size = [shape.conditioning_floats(), shape.heads];
        graph.tensor(sys::GGML_TYPE_F32, size)
    }

    fn stream_bytes(&self) -> usize {
        self.shape.stream_lines() * size_of::<Line>()
    }

    /// Lends the lines of one stream to the host. If `changes`, they go back to the device.
    /// No graph may be running.
    pub(crate) fn with_stream(
        &self,
        stream: usize,
        changes: bool,
        work: impl FnOnce(&mut [Line]) -> Result<()>,
    ) -> Result<()> {
        let count = self.shape.stream_lines();
        if self.tensor.is_on_host() {
            // SAFETY: with no graph running, only this thread uses the cache.
            return work(&mut unsafe { self.tensor.data_mut() }[stream * count..][..count]);
        }
        let mut lines = zeroed_lines(count)?;
        self.tensor.read(stream * self.stream_bytes(), &mut lines)?;
        work(&mut lines)?;
        if changes {
            self.tensor.write(stream * self.stream_bytes(), &lines)
        } else {
            Ok(())
        }
    }

    pub(crate) fn copy_stream(&self, from: usize, to: usize) -> Result<()> {
        let bytes = self.stream_bytes();
        // SAFETY: llama.cpp names two streams of this cache.
        checked(unsafe {
            sys::lrs_tensor_copy_within(self.tensor.as_ptr(), from * bytes, to * bytes, bytes)
        })
    }
}

/// Zeroed lines, or an error where a vector would abort.
pub(crate) fn zeroed_lines(count: usize) -> Result<Vec<Line>> {
    bytemuck::allocation::try_zeroed_vec(count)
        .map_err(|()| Error::OutOfMemory("a copy of the cache", count * size_of::<Line>()))
}

/// A view of lines that are only copied, and so need no conditioning.
pub(crate) fn raw_store(shape: StoreShape, lines: &[Line]) -> Store<'_> {
    Store {
        shape,
        lines,
        conditioning: &[],
    }
}
