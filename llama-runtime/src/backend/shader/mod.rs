//! Our nodes on GPUs.
//!
//! The kernels are in `llama-sys/shaders/`, and take every format from [`llama_kernels::ShaderFormat`]. Here
//! a node becomes a few dispatches of them, as `lrs-gpu.h` describes, whatever the backend.

#![cfg_attr(not(any(metal, feature = "vulkan")), allow(dead_code))]

mod attention;
mod compare;
#[cfg(test)]
mod constants;
mod dispatch;
mod lookup;
mod matrices;
#[cfg(metal)]
mod metal;
mod partition;
#[cfg(feature = "vulkan")]
mod reserve;
mod rows;
mod support;
mod task;
#[cfg(feature = "vulkan")]
mod vulkan;

pub use compare::{Comparison, Differences};
#[cfg(metal)]
pub(super) use metal::METAL;
#[cfg(feature = "vulkan")]
pub(super) use vulkan::VULKAN;

use super::Backend;
use crate::Result;
use crate::ggml::{Device, Tensor};
use crate::ops::Attend;

/// One of ggml's backends that records our dispatches.
pub(super) struct Shaders {
    name: &'static str,
    register: fn() -> Result<()>,
    reserved_bytes: fn(&mut dyn Iterator<Item = Tensor>) -> usize,
}

impl Backend for Shaders {
    fn name(&self) -> &'static str {
        self.name
    }

    fn register(&self) -> Result<()> {
        (self.register)()
    }

    fn fallback_reason(&self, device: Device, node: Tensor) -> Option<String> {
        let ours = support::check(device, node).err();
        ours.map(|reason| reason.to_string())
            .or_else(|| device.refusal(node))
    }

    fn scratch_words(&self, attend: &Attend) -> usize {
        task::scratch_words(attend)
    }

    fn takes_current_kv(&self) -> bool {
        true
    }

    fn reserved_bytes(&self, nodes: &mut dyn Iterator<Item = Tensor>) -> usize {
        (self.reserved_bytes)(nodes)
    }
}
