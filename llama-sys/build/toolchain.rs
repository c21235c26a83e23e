//! Chooses the compilers and the flags that all components share.

use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{plan::BuildPlan, target::Target};

#[derive(Clone, Copy)]
pub enum Language {
    C,
    Cpp,
    ObjectiveC,
}

impl Language {
    pub fn extension(self) -> &'static str {
        match self {
            Self::C => "c",
            Self::Cpp => "cpp",
            Self::ObjectiveC => "m",
        }
    }
}

/// Checks that both compilers run, and puts ccache before them when it is installed.
/// Call it before starting any thread.
pub fn prepare() -> Result<()> {
    let has_ccache = Command::new("ccache").arg("--version").output().is_ok();
    for (language, variable) in [(Language::C, "CC"), (Language::Cpp, "CXX")] {
        let compiler = build(language).try_get_compiler()?;
        let path = compiler.path();
        check_runs(path, variable)?;
        let user_chose =
            env::var_os(variable).is_some() || compiler.to_command().get_program() != path;
        if has_ccache && !user_chose && !compiler.is_like_msvc() {
            // SAFETY: the build script still has one thread.
            unsafe { env::set_var(variable, format!("ccache {}", path.display())) };
        }
    }
    // The staged sources are always seconds old, and are not edited during the build.
    // SAFETY: the build script still has one thread.
    unsafe { env::set_var("CCACHE_SLOPPINESS", "include_file_ctime,include_file_mtime") };
    Ok(())
}

pub fn check_runs(path: &Path, variable: &str) -> Result<()> {
    Command::new(path).arg("--version").output().with_context(|| {
            format!(
                "cannot run the compiler {}. Install a C and C++ compiler (Debian: `apt install g++`; macOS: `xcode-select --install`), or name one in {variable}",
                path.display()
            )
        })?;
    Ok(())
}

/// Runs a tool, and reports its messages if it fails.
pub fn run(command: &mut Command) -> Result<()> {
    let output = command
        .output()
        .with_context(|| format!("cannot run {command:?}"))?;
    let messages = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{command:?} failed:\n{messages}");
    Ok(())
}

/// A compiler set up like upstream's release build, whatever the Cargo profile.
pub fn build(language: Language) -> cc::Build {
    let mut build = cc::Build::new();
    build
        .debug(false)
        .force_frame_pointer(false)
        .inherit_rustflags(false)
        .opt_level(3)
        .warnings(false)
        .cpp_link_stdlib(None)
        .define("NDEBUG", None)
        .define("GGML_USE_CPU", None)
        .define("GGML_SCHED_MAX_COPIES", "4");
    match language {
        Language::C => build.std("c11"),
        Language::Cpp => build.cpp(true).std("c++17"),
        Language::ObjectiveC => build.std("gnu11"),
    };
    let plan = BuildPlan::new(&Target::from_env());
    for define in plan.defines {
        build.define(define, None);
    }
    build.flags(plan.flags);
    build
}
