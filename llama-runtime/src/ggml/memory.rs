//! Tensors that we own, on any device.

use std::ptr;

use llama_sys as sys;

use super::{Device, Graph, checked};
use crate::{Error, Result};

/// Tensors in one buffer.
pub(crate) struct Memory {
    context: *mut sys::ggml_context,
    buffer: sys::ggml_backend_buffer_t,
    pub kind: sys::ggml_backend_buffer_type_t,
    /// Known once allocated.
    pub bytes: usize,
}

impl Memory {
    /// With room to describe this many tensors, and one graph.
    pub fn new(device: Device, tensors: usize) -> Self {
        // SAFETY: the context holds only descriptions.
        unsafe {
            let mem_size = tensors * sys::ggml_tensor_overhead()
                + sys::ggml_graph_overhead_custom(Graph::FEW_NODES, false);
            let context = sys::ggml_init(sys::ggml_init_params {
                mem_size,
                mem_buffer: ptr::null_mut(),
                no_alloc: true,
            });
            Self {
                context,
                buffer: ptr::null_mut(),
                kind: sys::ggml_backend_dev_buffer_type(device.as_ptr()),
                bytes: 0,
            }
        }
    }

    /// For describing tensors. It takes no nodes, but its [siblings](Graph::sibling) do.
    ///
    /// # Safety
    /// As for [`Graph::new`]: the memory has room for what is added, and outlives it.
    pub unsafe fn graph(&self) -> Graph {
        Graph(sys::lrs_graph {
            context: self.context,
            nodes: ptr::null_mut(),
        })
    }

    /// Gives every tensor memory, filled with zeros; with `no_alloc` it is only counted.
    pub fn allocate(&mut self, no_alloc: bool) -> Result<()> {
        // SAFETY: the context and the buffer type are alive.
        unsafe {
            self.bytes =
                sys::ggml_backend_alloc_ctx_tensors_from_buft_size(self.context, self.kind);
            self.buffer = sys::lrs_tensors_allocate(self.context, self.kind, no_alloc);
        }
        checked(!self.buffer.is_null()).map_err(|_| Error::OutOfMemory("the KV cache", self.bytes))
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: we own both, and a null buffer is ignored.
        unsafe {
            sys::ggml_backend_buffer_free(self.buffer);
            sys::ggml_free(self.context);
        }
    }
}
