//! Where llama-rs keeps the files that it derives from models.

use std::path::PathBuf;

/// The folder for files that can be made again: `LLAMA_RS_CACHE`, or else `llama-rs` in the user's
/// cache folder. It may not exist yet. A user without a home folder has none by default.
pub fn cache_folder() -> Option<PathBuf> {
    std::env::var_os("LLAMA_RS_CACHE")
        .filter(|value| !value.is_empty())
        .and_then(|value| expand_home(value.into()))
        .or_else(|| Some(dirs::cache_dir()?.join("llama-rs")))
}

/// Replaces a leading `~` with the user's home folder, or gives `None` if there is no such folder.
pub fn expand_home(path: PathBuf) -> Option<PathBuf> {
    match path.strip_prefix("~") {
        Ok(rest) => Some(dirs::home_dir()?.join(rest)),
        Err(_) => Some(path),
    }
}
