//! Our nodes on GPUs.
//!
//! The kernels are in `shaders/`, and take every format from [`llama_kernels::ShaderFormat`]. Here
//! a node becomes a few dispatches of them, as `lrs-gpu.h` describes, whatever the backend.

mod attention;
mod compare;
mod dispatch;
mod lookup;
mod matrices;
#[cfg(metal)]
pub(crate) mod metal;
mod reserve;
mod rows;
mod sharing;
mod support;
mod task;
#[cfg(feature = "vulkan")]
pub(crate) mod vulkan;

pub use compare::{Comparison, Differences};
pub use dispatch::Kernel;
pub use reserve::reserved_bytes;
pub use support::{PLANNER, obstacle, runs_on};
pub use task::scratch_words;

/// Adds the devices of each compiled GPU backend to ggml's, once.
pub fn register() {
    for backend in crate::device::GPU_BACKENDS {
        (backend.why_unavailable)();
    }
}
