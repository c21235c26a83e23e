//! Finds upstream's source, verifies it and unpacks it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use flate2::read::GzDecoder;
use sha2::{Digest, Sha256};

use crate::{files, pin::Pin};

/// Names the pinned archive, or an unpatched llama.cpp folder.
const OVERRIDE: &str = "LLAMA_CPP_SOURCE";

/// The source that the user chose, if any.
pub fn chosen() -> Result<Option<PathBuf>> {
    println!("cargo::rerun-if-env-changed={OVERRIDE}");
    let Some(path) = env::var_os(OVERRIDE).map(PathBuf::from) else {
        return Ok(None);
    };
    ensure!(
        path.is_absolute() && (path.is_file() || path.join("include/llama.h").is_file()),
        "{OVERRIDE} is {}, but must be the absolute path of the pinned archive or of a llama.cpp folder",
        path.display()
    );
    files::watch(&path);
    Ok(Some(path))
}

/// The archive in `vendor/`, or else the one that Cargo downloads.
pub fn pinned_archive(pin: &Pin, vendor: &Path) -> Result<PathBuf> {
    let vendored = vendor.join(format!("{}.crate", pin.stem()));
    if vendored.is_file() {
        return Ok(vendored);
    }
    download(pin, &home::cargo_home()?, Path::new(&env::var("OUT_DIR")?))
}

/// Has Cargo fetch the archive into its cache, with the settings that it finds from `folder` up.
/// A project's own settings, such as a mirror, lie above its build folder.
pub fn download(pin: &Pin, cargo_home: &Path, folder: &Path) -> Result<PathBuf> {
    let (cache, name) = (
        cargo_home.join("registry/cache"),
        format!("{}.crate", pin.stem()),
    );
    let cached = || files::matching_in(&cache, &format!("*/{name}")).map(|mut found| found.pop());
    if let Some(archive) = cached()? {
        return Ok(archive);
    }
    // `cargo info` downloads this one crate and none of its dependencies. Where a mirror replaces
    // the default registry, it insists on the registry's name.
    let download = Command::new(env::var("CARGO")?)
        .args(["info", "--registry", "crates-io"])
        .arg(format!("{}@{}", pin.crate_name, pin.crate_version))
        .env("CARGO_HOME", cargo_home)
        .current_dir(folder)
        .output()?;
    cached()?.with_context(|| {
        format!(
            "cannot download llama.cpp's source. Go online, or get {name} and set {OVERRIDE} to its path. Cargo said:\n{}",
            String::from_utf8_lossy(&download.stderr)
        )
    })
}

/// Puts the unpatched tree of `source`, an archive or a folder, into `tree`.
pub fn unpack(source: &Path, pin: &Pin, tree: &Path) -> Result<()> {
    if source.is_dir() {
        return ["common", "ggml", "include", "src", "vendor"]
            .iter()
            .try_for_each(|part| files::copy_tree(&source.join(part), &tree.join(part)));
    }
    let bytes = fs::read(source)?;
    let sha256 = hex::encode(Sha256::digest(&bytes));
    ensure!(
        sha256 == pin.sha256,
        "{} has the checksum {sha256}, but vendor/pin.env expects {}. Delete the file and build again",
        source.display(),
        pin.sha256
    );
    let top = Path::new(&pin.stem()).join("llama.cpp");
    for entry in tar::Archive::new(GzDecoder::new(&bytes[..])).entries()? {
        let mut entry = entry?;
        let Ok(path) = entry.path()?.strip_prefix(&top).map(|path| tree.join(path)) else {
            continue;
        };
        fs::create_dir_all(path.parent().unwrap_or(tree))?;
        entry.unpack(path)?;
    }
    Ok(())
}
