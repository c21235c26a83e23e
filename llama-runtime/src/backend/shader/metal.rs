//! Gives the Metal backend our planner, and the kernels as source.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use llama_sys as sys;

use super::Shaders;
use super::support::{PLANNER, attention};
use crate::Result;
use crate::ggml::checked;

/// From this many tokens on, llama.cpp expands its own quantized caches for its matrix kernels.
const PREFILL_TOKENS: usize = 32;

static KERNELS: sys::lrs_metal_kernels = sys::lrs_metal_kernels {
    source: Some(source),
    is_prefill: Some(is_prefill),
};

pub(crate) static METAL: Shaders = Shaders {
    name: "MTL",
    register,
    reserved_bytes: |_| 0,
};

fn register() -> Result<()> {
    static OUTCOME: OnceLock<Result<()>> = OnceLock::new();
    // SAFETY: this runs once, and both arguments last for ever.
    let register = || checked(unsafe { sys::lrs_metal_register(&PLANNER, &KERNELS) });
    OUTCOME.get_or_init(register).clone()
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
    unsafe { attention(node) }.is_some_and(|attend| attend.mask.size()[1] >= PREFILL_TOKENS)
}
