//! Compiles our shaders to `kernels/NAME.spv`, which `llama-runtime` includes.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Sdk;
use crate::{files, toolchain};

pub fn compile(sdk: &Sdk, package: &Path) -> Result<()> {
    // Drivers optimise them, once they know the specialization constants.
    each(package, |source, output| {
        toolchain::run(&mut sdk.compiler(source, output))
    })
}

/// For builds that only check or document the Rust code.
pub fn leave_empty(package: &Path) -> Result<()> {
    each(package, |_, _| Ok(()))
}

fn each(package: &Path, fill: impl Fn(&Path, &Path) -> Result<()>) -> Result<()> {
    let (shaders, folder) = (package.join("shaders"), PathBuf::from(env::var("OUT_DIR")?));
    files::watch(&shaders);
    for source in files::matching_in(&shaders, "*.comp")? {
        let output = folder
            .join("kernels")
            .join(source.strip_prefix(&shaders)?)
            .with_extension("spv");
        files::write(&output, [])?;
        fill(&source, &output)?;
    }
    Ok(())
}
