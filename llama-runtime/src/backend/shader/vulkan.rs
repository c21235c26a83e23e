//! Gives the Vulkan backend our planner, and the kernels as SPIR-V.

use std::ffi::{CStr, c_char};
use std::sync::OnceLock;

use llama_sys as sys;

use super::Shaders;
use super::dispatch::Kernel;
use super::reserve::reserved_bytes;
use super::support::PLANNER;
use crate::Result;
use crate::ggml::checked;

pub(crate) static VULKAN: Shaders = Shaders {
    name: "Vulkan",
    register,
    reserved_bytes,
};

fn register() -> Result<()> {
    static OUTCOME: OnceLock<Result<()>> = OnceLock::new();
    // SAFETY: this runs once, and both arguments last for ever.
    let register = || checked(unsafe { sys::lrs_vulkan_register(&PLANNER, Some(spirv)) });
    OUTCOME.get_or_init(register).clone()
}

fn code(kernel: Kernel) -> &'static [u8] {
    macro_rules! code_of {
        ($($kernel:ident $name:literal)*) => {
            match kernel {
                $(Kernel::$kernel => include_bytes!(concat!(env!("SPIRV_SHADERS"), "/", $name, ".spv")),)*
            }
        };
    }
    super::dispatch::with_kernels!(code_of)
}

unsafe extern "C" fn spirv(name: *const c_char) -> sys::lrs_text {
    // SAFETY: the name comes from one of our dispatches.
    let name = unsafe { CStr::from_ptr(name) };
    let kernel = Kernel::ALL.iter().find(|kernel| kernel.name() == name);
    let code = kernel.map_or(&[][..], |&kernel| code(kernel));
    sys::lrs_text {
        data: code.as_ptr().cast(),
        size: code.len(),
    }
}
