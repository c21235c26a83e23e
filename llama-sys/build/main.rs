//! Finds the pinned llama.cpp, patches it, and compiles it with our native sources.
//!
//! Everything is staged under `OUT_DIR` and compiled from there by relative path, with the same
//! flags in every profile, so a compiler cache hits across profiles and checkouts.

mod compile;
mod components;
mod files;
mod link;
mod metal;
mod patches;
mod pin;
mod plan;
mod source;
mod stage;
mod symbols;
mod target;
mod toolchain;
mod vulkan;

use std::path::PathBuf;
use std::{env, process::ExitCode};

use anyhow::Result;

fn main() -> ExitCode {
    match build() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn build() -> Result<()> {
    let package = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    let vendor = files::shared_folder(&package, "vendor");
    let pin = pin::Pin::read(&vendor)?;
    println!("cargo::rustc-env=LLAMA_SYS_UPSTREAM={}", pin.description());
    let plan = plan::BuildPlan::new(&target::Target::from_env());
    println!("cargo::rerun-if-env-changed={}", target::METAL_MOCK);
    if plan.metal.is_some() {
        let folder = package.join("shaders/metal");
        println!("cargo::metadata=metal_shaders={}", folder.display());
    }
    let folder = PathBuf::from(env::var("OUT_DIR")?).join("kernels");
    println!("cargo::metadata=spirv_shaders={}", folder.display());
    println!("cargo::rerun-if-env-changed=DOCS_RS");
    if env::var_os("DOCS_RS").is_some() {
        return vulkan::kernels::leave_empty(&package);
    }

    for warning in &plan.warnings {
        println!("cargo::warning={warning}");
    }
    env::set_current_dir(env::var("OUT_DIR")?)?;
    toolchain::prepare()?;
    let sdk = plan.vulkan.then(vulkan::Sdk::find).transpose()?;
    let series = patches::read_series(&files::shared_folder(&package, "patches"))?;
    stage::upstream(&pin, &vendor, &series)?;
    stage::native(&package.join("native"))?;
    let (mut components, mut objects) = match &sdk {
        Some(sdk) => vulkan::prepare(sdk, &package)?,
        None => Default::default(),
    };
    if let Some(kind) = plan.metal {
        components.extend(metal::components(kind, &package)?);
    }
    components.extend(components::all(&plan)?);
    objects.extend(compile::all(&components)?);
    link::archive(&objects, &plan)
}
