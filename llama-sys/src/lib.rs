//! Builds a pinned, patched llama.cpp and binds its C API. Applications want the `llama` crate.
//!
//! Functions named `lrs_*` are ours, declared in `native/include/`.
//!
//! | Setting | Effect |
//! |---|---|
//! | feature `native` | ggml's CPU backend uses every instruction of the building machine |
//! | feature `vulkan` | adds the Vulkan backend; needs `glslc` and the Vulkan and SPIR-V headers |
//! | feature `metal` | adds the Metal backend on Apple's systems, and does nothing elsewhere |
//! | `VULKAN_SDK` | the folder with `bin/glslc` and those headers, in place of the system's |
//! | `LLAMA_RS_SHADER_CACHE` | an absolute path where builds share upstream's compiled shaders |
//! | `-C target-cpu=NAME` | it uses that CPU's instructions, in place of AVX2 (x86-64) or what the target guarantees (AArch64) |
//! | `-C target-feature=+dotprod` | it uses the dot-product instructions on any AArch64 target |
//! | `LLAMA_CPP_SOURCE` | the pinned archive, or an unpatched llama.cpp folder, in place of a download |
//! | `CC`, `CXX`, `CFLAGS`, `CXXFLAGS` | as in the `cc` crate; without `CC` and `CXX`, ccache is used when installed |

#[allow(missing_docs, non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::all, clippy::undocumented_unsafe_blocks, rustdoc::all)]
#[rustfmt::skip]
mod bindings;
mod cpu;

pub use bindings::*;
pub use cpu::missing_cpu_features;

/// Holds the patched source as `upstream/` and ours as `native/`, for tests that build a backend.
#[doc(hidden)]
pub const BUILD_FOLDER: &str = env!("OUT_DIR");

/// The version and build number of the llama.cpp inside.
pub const UPSTREAM: &str = env!("LLAMA_SYS_UPSTREAM");
