//! Small helpers for files and paths.

use std::fs::{self, File};
use std::path::{Component, Path};

use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// The largest text file or safetensors header. The largest real tokenizers are about 35 MB.
pub(crate) const MAX_TEXT_BYTES: u64 = 100_000_000;

/// The start of the small file that git leaves in place of a large one.
pub(crate) const LFS_POINTER: &str = "version https://git-lfs";
pub(crate) const LFS_ADVICE: &str =
    "this is a Git LFS pointer, not the file itself; run `git lfs pull`";

/// A UTF-8 file without its byte order mark.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    let metadata = fs::metadata(path).map_err(Error::io(path))?;
    if !metadata.is_file() || metadata.len() > MAX_TEXT_BYTES {
        return Err(Error::invalid(
            path,
            format!("expected a file of at most {MAX_TEXT_BYTES} bytes"),
        ));
    }
    let mut text = String::from_utf8(fs::read(path).map_err(Error::io(path))?)
        .map_err(|_| Error::invalid(path, "the text is not UTF-8; save it as UTF-8"))?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    if text.starts_with(LFS_POINTER) {
        return Err(Error::invalid(path, LFS_ADVICE));
    }
    Ok(text)
}

/// A JSON file. An error names the field at fault.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = read_text(path)?;
    let mut json = serde_json::Deserializer::from_str(&text);
    let value = serde_path_to_error::deserialize(&mut json)
        .map_err(|error| Error::invalid(path, format!("invalid JSON: {error}")))?;
    json.end()
        .map_err(|error| Error::invalid(path, format!("invalid JSON: {error}")))?;
    Ok(value)
}

/// `read(path)`, if there is such a file. A dangling link is an error, not an absence.
pub(crate) fn optional<T>(path: &Path, read: fn(&Path) -> Result<T>) -> Result<Option<T>> {
    path.symlink_metadata()
        .is_ok()
        .then(|| read(path))
        .transpose()
}

/// Waits for sole use of `path`, which lasts until the file is dropped or the process dies.
pub(crate) fn lock(path: &Path) -> Result<File> {
    create_parent(path)?;
    let file = File::create(path).map_err(Error::io(path))?;
    // `File::lock` is not supported on Android.
    fs4::FileExt::lock(&file).map_err(Error::io(path))?;
    Ok(file)
}

pub(crate) fn create_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |folder| {
        fs::create_dir_all(folder).map_err(Error::io(folder))
    })
}

/// Whether joining `name` to a folder gives a path inside that folder.
pub(crate) fn stays_inside(name: &str) -> bool {
    !name.is_empty()
        && Path::new(name)
            .components()
            .all(|part| matches!(part, Component::Normal(_)))
}

pub(crate) fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension()
        .is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Tidies a folder. A file that cannot be removed now, being open on Windows, only wastes space.
pub(crate) fn remove_where(folder: &Path, unwanted: impl Fn(&Path) -> bool) {
    for path in fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
    {
        if unwanted(&path)
            && let Err(error) = fs::remove_file(&path)
        {
            tracing::warn!("cannot remove {}: {error}", path.display());
        }
    }
}
