//! Hands the objects to Cargo.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::plan::BuildPlan;
use crate::{files, symbols};

/// One archive, because upstream and our hooks call each other.
pub fn archive(objects: &[PathBuf], plan: &BuildPlan) -> Result<()> {
    let folder = Path::new("renamed");
    let mut build = cc::Build::new();
    for object in objects {
        let renamed = symbols::rename(&fs::read(object)?).with_context(|| {
            format!(
                "cannot read the symbols of {}. If CFLAGS or CXXFLAGS has -flto, remove it",
                object.display()
            )
        })?;
        files::write(&folder.join(object), renamed)?;
        build.object(folder.join(object));
    }
    build.cpp(true).try_compile("llama-rs")?;
    for library in &plan.libraries {
        println!("cargo::rustc-link-lib={library}");
    }
    files::remove_tree(folder)
}
