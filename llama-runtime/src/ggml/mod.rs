//! Rust types for ggml's devices, tensors and graphs.

mod device;
mod executor;
mod memory;
mod params;
mod tensor;

pub use device::{Device, Scheduler};
pub use tensor::{Graph, Tensor};
pub(crate) use {executor::Executor, memory::Memory, tensor::checked, tensor::string};
