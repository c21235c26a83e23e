//! Our kernels on the threads of ggml's CPU backend.

pub(crate) mod custom;
mod finite;
mod isa;
mod nodes;
pub mod weights;

pub use finite::take_not_finite;
pub use isa::isa;
pub(super) use nodes::Cpu;
