//! Learns from `llama-sys` whether it built the Metal backend, and where the shaders are.

use std::env;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(metal)");
    if let Ok(folder) = env::var("DEP_LLAMA_RS_METAL_SHADERS") {
        println!("cargo::rustc-cfg=metal");
        println!("cargo::rustc-env=METAL_SHADERS={folder}");
    }
    if let Ok(folder) = env::var("DEP_LLAMA_RS_SPIRV_SHADERS") {
        println!("cargo::rustc-env=SPIRV_SHADERS={folder}");
    }
}
