//! What is compiled, and with which flags. Paths are relative to the build folder.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::files;
use crate::plan::BuildPlan;

const PUBLIC: &[&str] = &["upstream/include", "upstream/ggml/include"];
pub const GGML: &str = "upstream/ggml/src";
const CPU: &str = "upstream/ggml/src/ggml-cpu";
const LLAMA: &str = "upstream/src";
const COMMON: &str = "upstream/common";
const THIRD_PARTY: &str = "upstream/vendor";
const HOOKS: &str = "native/hooks";

/// Sources that share flags, and are compiled again together.
pub struct Component {
    pub name: &'static str,
    pub sources: Vec<PathBuf>,
    pub includes: Vec<&'static str>,
    pub flags: Vec<String>,
    pub opt_level: u32,
    /// Files that the sources include from outside `includes`, or that are no headers.
    pub other_inputs: Vec<PathBuf>,
}

impl Component {
    pub fn new(name: &'static str, sources: Vec<PathBuf>, private: &[&'static str]) -> Self {
        let includes = [PUBLIC, private].concat();
        Self {
            name,
            sources,
            includes,
            flags: Vec::new(),
            opt_level: 3,
            other_inputs: Vec::new(),
        }
    }

    /// Parses the headers once for every 16 sources, as upstream does for its models.
    fn unity(mut self) -> Result<Self> {
        self.other_inputs = std::mem::take(&mut self.sources);
        for (index, group) in self.other_inputs.chunks(16).enumerate() {
            let mut text = String::new();
            for source in group {
                writeln!(text, "#include \"../{}\"", source.display())?;
            }
            let path = Path::new("unity").join(format!("{}-{index}.cpp", self.name));
            files::write(&path, text)?;
            self.sources.push(path);
        }
        Ok(self)
    }
}

pub fn all(plan: &BuildPlan) -> Result<Vec<Component>> {
    Ok(vec![
        native()?,
        ggml()?,
        llama()?,
        models()?,
        chat()?,
        chat_parsers()?,
        cpu_backend(plan)?,
    ])
}

pub fn sources(folder: &str, patterns: &[&str]) -> Result<Vec<PathBuf>> {
    files::matching(
        &patterns
            .iter()
            .map(|pattern| format!("{folder}/{pattern}"))
            .collect::<Vec<_>>(),
    )
}

fn ggml() -> Result<Component> {
    Ok(Component::new(
        "ggml",
        sources(GGML, &["*.c", "*.cpp"])?,
        &[GGML],
    ))
}

fn cpu_backend(plan: &BuildPlan) -> Result<Component> {
    let mut files = sources(
        CPU,
        &[
            "*.c",
            "*.cpp",
            "amx/*.cpp",
            "llamafile/*.cpp",
            "tiled/*.cpp",
        ],
    )?;
    if let Some(arch) = plan.kernel_folder {
        files.extend(sources(
            &format!("{CPU}/arch/{arch}"),
            &["quants.c", "repack.cpp"],
        )?);
    }
    let mut flags = plan.cpu_flags.clone();
    flags.extend([
        "-DGGML_USE_LLAMAFILE".into(),
        "-DGGML_USE_CPU_REPACK".into(),
    ]);
    Ok(Component {
        flags,
        ..Component::new("cpu", files, &[GGML, CPU, HOOKS])
    })
}

fn llama() -> Result<Component> {
    Ok(Component::new(
        "llama",
        sources(LLAMA, &["*.cpp"])?,
        &[LLAMA, HOOKS],
    ))
}

/// These only describe graphs, which are reused, so optimising them harder buys nothing.
fn models() -> Result<Component> {
    let component = Component::new(
        "models",
        sources(LLAMA, &["models/*.cpp"])?,
        &[LLAMA, HOOKS],
    );
    Component {
        opt_level: 1,
        ..component
    }
    .unity()
}

/// The templates, output parsers and schemas of `common/`, without its HTTP and command-line parts.
/// `native/shim/common-*.cpp` stand in for what these files use of the rest.
fn chat() -> Result<Component> {
    let patterns = [
        "chat*.cpp",
        "json*.cpp",
        "jinja/*.cpp",
        "peg-parser.cpp",
        "common.cpp",
        "trie.cpp",
        "unicode.cpp",
    ];
    let component = Component::new("chat", sources(COMMON, &patterns)?, &[COMMON, THIRD_PARTY]);
    Ok(Component {
        opt_level: 1,
        ..component
    })
}

fn chat_parsers() -> Result<Component> {
    let component = Component::new(
        "parsers",
        sources(COMMON, &["parsers/*.cpp"])?,
        &[COMMON, THIRD_PARTY],
    );
    Component {
        opt_level: 1,
        ..component
    }
    .unity()
}

/// Our own sources. They reach `common/` as `common/chat.h`, since its names clash with `src/`'s.
fn native() -> Result<Component> {
    let includes = [LLAMA, GGML, CPU, HOOKS, "native/include", "upstream"];
    let on_any_device = |pattern| -> Result<_> {
        let mut files = sources("native", &[pattern])?;
        files
            .retain(|file| !file.starts_with("native/vulkan") && !file.starts_with("native/metal"));
        Ok(files)
    };
    Ok(Component {
        opt_level: 2,
        other_inputs: on_any_device("**/*")?,
        ..Component::new("native", on_any_device("**/*.cpp")?, &includes)
    })
}
