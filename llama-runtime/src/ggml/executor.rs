//! A backend that runs graphs outside any context.

use std::ptr;

use llama_sys as sys;

use super::{Device, Graph, checked};
use crate::Result;

pub(crate) struct Executor {
    raw: sys::ggml_backend_t,
    /// Null unless this is the CPU.
    pool: *mut sys::ggml_threadpool,
}

impl Executor {
    /// # Safety
    /// `threads` is from 1 to 512.
    pub unsafe fn new(device: Device, threads: usize) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe {
            let (raw, mut pool) = (sys::lrs_backend_new(device.as_ptr()), ptr::null_mut());
            checked(!raw.is_null())?;
            if sys::ggml_backend_is_cpu(raw) {
                pool = sys::ggml_threadpool_new(&mut sys::ggml_threadpool_params_default(
                    threads as i32,
                ));
                sys::ggml_backend_cpu_set_n_threads(raw, threads as i32);
                sys::ggml_backend_cpu_set_threadpool(raw, pool);
            }
            Ok(Self { raw, pool })
        }
    }

    /// The graph's tensors must be allocated on this backend's device.
    pub fn run(&self, graph: Graph) -> Result<()> {
        // SAFETY: the graph is alive, as was promised when it was made.
        checked(unsafe { sys::lrs_backend_compute(self.raw, graph.0.nodes) })
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        // SAFETY: we own both, and free the user of the pool first. A null pool is ignored.
        unsafe {
            sys::ggml_backend_free(self.raw);
            sys::ggml_threadpool_free(self.pool);
        }
    }
}
