//! Our kernels on the threads of ggml's CPU backend.

pub(crate) mod custom;
mod isa;
mod nodes;
pub mod weights;

pub use isa::isa;
pub(super) use nodes::Cpu;
