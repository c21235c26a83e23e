//! The `metal` feature: upstream's backend and shaders, and our glue. `llama-runtime`
//! includes our own shaders.

mod embed;

use std::env;
use std::path::Path;

use anyhow::Result;

use crate::components::{Component, GGML, sources};
use crate::files;
use crate::plan::Metal;

const BACKEND: &str = "upstream/ggml/src/ggml-metal";
const HOOKS: &str = "native/metal/hooks";

pub fn components(metal: Metal, package: &Path) -> Result<Vec<Component>> {
    let component = |name, sources, more: &[&'static str]| Component {
        flags: vec!["-DGGML_METAL_EMBED_LIBRARY".into()],
        // The mock's time goes to its kernels.
        opt_level: if metal == Metal::Mock { 0 } else { 2 },
        ..Component::new(name, sources, &[&[GGML, BACKEND, HOOKS], more].concat())
    };
    let (index, libraries) = embed::stage(Path::new(BACKEND), Path::new("metal-shaders"))?;
    let glue = sources("native/metal", &["*.cpp"])?;
    Ok(vec![
        component("metal", sources(BACKEND, &["*.cpp"])?, &[]),
        Component {
            other_inputs: libraries,
            ..component("metal-shaders", vec![index], &[])
        },
        Component {
            other_inputs: vec!["native/shim/boundary.h".into()],
            ..component("metal-glue", glue, &["native/include"])
        },
        match metal {
            Metal::Apple => component("metal-device", sources(BACKEND, &["*.m"])?, &[]),
            Metal::Mock => mock(package)?,
        },
    ])
}

/// Takes the place of upstream's two Objective-C files.
fn mock(package: &Path) -> Result<Component> {
    let (original, copy) = (package.join("tests/metal-mock"), "metal-mock");
    files::watch(&original);
    files::remove_tree(Path::new(copy))?;
    files::copy_tree(&original, Path::new(copy))?;
    let folder = env::current_dir()?;
    Ok(Component {
        flags: vec![format!("-DBUILD_FOLDER={folder:?}")],
        opt_level: 1,
        ..Component::new(copy, sources(copy, &["*.cpp"])?, &[GGML, BACKEND, copy])
    })
}
