//! Tensors that we own, on any device.

use std::ptr;

use llama_sys as sys;

use super::{Graph, Tensor, checked};
use crate::Result;

/// Tensors in one buffer.
pub(crate) struct Memory {
    context: *mut sys::ggml_context,
    buffer: sys::ggml_backend_buffer_t,
    pub kind: sys::ggml_backend_buffer_type_t,
    /// Known once allocated.
    pub bytes: usize,
}

impl Memory {
    /// With room to describe this many tensors, and a graph of them.
    pub fn new(device: sys::ggml_backend_dev_t, tensors: usize) -> Self {
        // SAFETY: the device is registered, and the context holds only descriptions.
        unsafe {
            let mem_size = tensors * sys::ggml_tensor_overhead()
                + sys::ggml_graph_overhead_custom(tensors, false);
            let context = sys::ggml_init(sys::ggml_init_params {
                mem_size,
                mem_buffer: ptr::null_mut(),
                no_alloc: true,
            });
            Self {
                context,
                buffer: ptr::null_mut(),
                kind: sys::ggml_backend_dev_buffer_type(device),
                bytes: 0,
            }
        }
    }

    /// For describing tensors. `nodes` is null, or a graph made in this memory.
    pub fn graph(&self, nodes: *mut sys::ggml_cgraph) -> Graph {
        Graph(sys::lrs_graph {
            context: self.context,
            nodes,
            context_parameters: ptr::null(),
        })
    }

    /// A graph of a few nodes. It takes the room of some tensors.
    pub fn small_graph(&self) -> Graph {
        // SAFETY: the context is alive.
        self.graph(unsafe { sys::ggml_new_graph_custom(self.context, 64, false) })
    }

    pub fn tensor(&self, element: sys::ggml_type, size: [usize; 4]) -> Tensor {
        self.graph(ptr::null_mut()).tensor(element, size)
    }

    /// Gives every tensor memory, filled with zeros; with `no_alloc` it is only counted.
    pub fn allocate(&mut self, no_alloc: bool) -> Result<()> {
        // SAFETY: the context and the buffer type are alive.
        unsafe {
            self.bytes =
                sys::ggml_backend_alloc_ctx_tensors_from_buft_size(self.context, self.kind);
            self.buffer = sys::lrs_tensors_allocate(self.context, self.kind, no_alloc);
        }
        checked(!self.buffer.is_null())
            .map_err(|reason| format!("{reason} ({} MiB)", self.bytes >> 20))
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
