//! Our nodes on GPUs.
//!
//! The kernels are in `llama-sys/shaders/`, and take every format from [`llama_kernels::ShaderFormat`]. Here
//! a node becomes a few dispatches of them, as `lrs-gpu.h` describes, whatever the backend.

mod attention;
mod compare;
mod dispatch;
mod lookup;
mod matrices;
#[cfg(metal)]
mod metal;
mod reserve;
mod rows;
mod sharing;
mod support;
mod task;
#[cfg(feature = "vulkan")]
mod vulkan;

pub use compare::{Comparison, Differences};
pub use dispatch::Kernel;
pub use reserve::reserved_bytes;
pub use support::{PLANNER, obstacle, runs_on};
pub use task::scratch_words;

/// A GPU backend that is compiled in.
pub struct GpuBackend {
    /// The name that it registers under.
    pub name: &'static str,
    /// Registers its devices, once, and says why it has none.
    pub why_unavailable: fn() -> String,
}

/// The GPU backends of this build.
pub const GPU_BACKENDS: &[GpuBackend] = &[
    #[cfg(metal)]
    GpuBackend {
        name: "MTL",
        why_unavailable: metal::why_unavailable,
    },
    #[cfg(feature = "vulkan")]
    GpuBackend {
        name: "Vulkan",
        why_unavailable: vulkan::why_unavailable,
    },
];

/// Adds the devices of each compiled GPU backend to ggml's, once.
pub fn register() {
    for backend in GPU_BACKENDS {
        (backend.why_unavailable)();
    }
}
