//! Gives the Metal backend our planner, and the kernels as source.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use llama_sys as sys;

use super::PLANNER;
use crate::Error;
use crate::ggml::{Tensor, checked};
use crate::ops::Node;

/// From this many tokens on, llama.cpp expands its own quantized caches for its matrix kernels.
const PREFILL_TOKENS: usize = 32;

static KERNELS: sys::lrs_metal_kernels = sys::lrs_metal_kernels {
    source: Some(source),
    is_prefill: Some(is_prefill),
};

/// Registers the backend's devices, once. Says why there are none, or nothing.
pub(crate) fn why_unavailable() -> String {
    static OUTCOME: OnceLock<Option<Error>> = OnceLock::new();
    // SAFETY: this runs once, and both arguments last for ever.
    let register = || checked(unsafe { sys::lrs_metal_register(&PLANNER, &KERNELS) }).err();
    OUTCOME.get_or_init(register).clone().unwrap_or_default()
}

unsafe extern "C" fn source(name: *const c_char) -> sys::lrs_text {
    macro_rules! one_of {
        ($given:expr, $($name:literal)*) => {
            match $given {
                $(Ok($name) => include_str!(concat!(env!("METAL_SHADERS"), "/", $name, ".metal")),)*
                // The others need cooperative matrices, which the backend never offers.
                _ => "",
            }
        };
    }
    // SAFETY: the name comes from one of our dispatches.
    let name = unsafe { CStr::from_ptr(name) }.to_str();
    let text = one_of!(name, "write" "copy" "clear" "expand" "attend" "attend_half" "merge");
    sys::lrs_text {
        data: text.as_ptr().cast(),
        size: text.len(),
    }
}

unsafe extern "C" fn is_prefill(node: *const sys::ggml_tensor) -> bool {
    // SAFETY: the backend passes a live node.
    let ours = unsafe { Tensor::new(node) }.and_then(Node::of);
    matches!(ours, Some(Node::Attend(attend)) if attend.mask.size()[1] >= PREFILL_TOKENS)
}
