//! Compiles upstream's shaders into object files. That takes minutes, and no compiler cache knows
//! glslc, so the result can be kept in the folder that `LLAMA_RS_SHADER_CACHE` names.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result};

use super::{BACKEND, Sdk};
use crate::files;
use crate::toolchain::{self, Language};

/// Holds the objects, and the header that declares their contents.
pub const FOLDER: &str = "upstream-shaders";
const WORK: &str = "upstream-shaders-work";
const CACHE_VARIABLE: &str = "LLAMA_RS_SHADER_CACHE";

pub fn objects(sdk: &Sdk, defines: &[String]) -> Result<Vec<PathBuf>> {
    let (folder, sources) = (Path::new(FOLDER), Path::new(BACKEND).join("vulkan-shaders"));
    let mut hasher = DefaultHasher::new();
    (sdk, env::var("TARGET")?).hash(&mut hasher);
    files::fingerprint(&files::matching_in(&sources, "*")?, &mut hasher)?;
    let fingerprint = hasher.finish();

    files::refresh(folder, fingerprint, || {
        let Some(cache) = env::var_os(CACHE_VARIABLE).map(PathBuf::from) else {
            return compile(sdk, defines, &sources);
        };
        let entry = cache.join(format!("{fingerprint:016x}"));
        if entry.is_dir() {
            return files::copy_tree(&entry, folder);
        }
        compile(sdk, defines, &sources)?;
        keep(folder, &entry).with_context(|| format!("cannot write to {CACHE_VARIABLE}"))
    })?;
    files::matching_in(folder, "*.o")
}

/// An entry appears whole or not at all, whichever of several builds makes it.
fn keep(folder: &Path, entry: &Path) -> Result<()> {
    let partial = entry.with_extension(std::process::id().to_string());
    files::copy_tree(folder, &partial)?;
    if fs::rename(&partial, entry).is_err() {
        files::remove_tree(&partial)?;
    }
    Ok(())
}

fn compile(sdk: &Sdk, defines: &[String], sources: &Path) -> Result<()> {
    let work = Path::new(WORK);
    fs::create_dir_all(work)?;
    let generator = build_generator(defines, sources)?;
    let generate = || {
        let mut command = Command::new(&generator);
        command.arg("--glslc").arg(&sdk.glslc);
        command.args(["--output-dir", WORK, "--target-hpp"]);
        command.arg(Path::new(FOLDER).join("ggml-vulkan-shaders.hpp"));
        command
    };
    toolchain::run(&mut generate())?;

    let mut build = toolchain::build(Language::Cpp);
    for source in files::matching_in(sources, "*.comp")? {
        let target = work.join(source.strip_prefix(sources)?.with_extension("cpp"));
        toolchain::run(
            generate()
                .arg("--source")
                .arg(&source)
                .arg("--target-cpp")
                .arg(&target),
        )
        .context(
            "glslc cannot compile llama.cpp's shaders; shaderc 2026.2 with glslang 16.3 can",
        )?;
        build.file(target);
    }
    build
        .opt_level(0)
        .include(FOLDER)
        .out_dir(FOLDER)
        .try_compile_intermediates()?;
    files::remove_tree(work)
}

/// Upstream's program that knows the variants of each shader. It runs on the building machine.
fn build_generator(defines: &[String], sources: &Path) -> Result<PathBuf> {
    let program = Path::new(WORK)
        .join("generator")
        .with_extension(env::consts::EXE_EXTENSION);
    let compiler = cc::Build::new()
        .target(&env::var("HOST")?)
        .cpp(true)
        .std("c++17")
        .opt_level(1)
        .debug(false)
        .warnings(false)
        .try_get_compiler()?;
    let mut command = compiler.to_command();
    command
        .args(defines)
        .arg(sources.join("vulkan-shaders-gen.cpp"));
    if compiler.is_like_msvc() {
        command.arg("/EHs").arg(format!("/Fe{}", program.display()));
    } else {
        command.args(["-pthread", "-o"]).arg(&program);
    }
    toolchain::run(&mut command)?;
    Ok(std::path::absolute(program)?)
}
