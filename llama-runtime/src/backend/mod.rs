//! What runs our nodes on each kind of device.

pub mod cpu;
pub mod shader;

use crate::Result;
use crate::ggml::{Device, Graph, Tensor};
use crate::ops::Attend;

/// Our kernels on one of ggml's backends. That backend answers `supports_op` for our
/// [nodes](crate::ops) and runs them; this is all else that the cache and the probe ask of it.
pub trait Backend: Sync {
    /// The name of ggml's backend.
    fn name(&self) -> &'static str;

    /// Gives ggml the backend's devices and our kernels, once. An error says why there is no device.
    fn register(&self) -> Result<()> {
        Ok(())
    }

    /// Why a device does not support a node, if that is known.
    fn fallback_reason(&self, device: Device, node: Tensor) -> Option<String> {
        device.refusal(node)
    }

    /// The words of scratch that attention needs after its output.
    fn scratch_words(&self, _: &Attend) -> usize {
        0
    }

    /// Whether attention takes [`Attend::current_kv`].
    fn takes_current_kv(&self) -> bool {
        false
    }

    /// Whether it runs [`Shift`](crate::ops::Shift). If not, keys are expanded, rotated and written.
    fn runs_shift(&self) -> bool {
        false
    }

    /// The most memory that a device takes beside ggml's buffers to run these nodes.
    fn reserved_bytes(&self, _: &mut dyn Iterator<Item = Tensor>) -> usize {
        0
    }
}

impl dyn Backend {
    /// Makes the node of attention, with the scratch that this backend needs.
    pub(crate) fn attend(&self, graph: Graph, attend: &Attend) -> Tensor {
        attend.build(graph, self.scratch_words(attend))
    }
}

/// The backends of this build.
pub static ALL: &[&dyn Backend] = &[
    &cpu::Cpu,
    #[cfg(metal)]
    &shader::METAL,
    #[cfg(feature = "vulkan")]
    &shader::VULKAN,
];

/// A backend that was loaded from a library. It speaks for itself, as `lrs-probe.h` describes.
struct Loaded;

impl Backend for Loaded {
    fn name(&self) -> &'static str {
        "loaded"
    }
}

/// The backend of a device.
pub fn of(device: Device) -> &'static dyn Backend {
    let name = device.backend();
    let found = ALL.iter().find(|backend| backend.name() == name);
    found.copied().unwrap_or(&Loaded)
}

/// Registers every backend. One that finds no device says why when it is asked again.
pub fn register() {
    for backend in ALL {
        _ = backend.register();
    }
}
