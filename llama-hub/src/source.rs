//! What a model's name refers to.

use std::io::ErrorKind;
use std::path::Path;

use crate::error::{Error, Result};
use crate::files::has_extension;
use crate::import::CONFIG;

/// Prefixes that mark a repository whatever local files exist.
const HUB_PREFIXES: [&str; 3] = ["hf:", "hf.co/", "https://huggingface.co/"];
const FILE_EXTENSIONS: [&str; 4] = ["gguf", "safetensors", "bin", "json"];

#[derive(Debug)]
pub(crate) enum Source<'a> {
    File(&'a Path),
    Folder(&'a Path),
    Repository {
        id: &'a str,
        variant: Option<&'a str>,
    },
}

impl<'a> Source<'a> {
    pub(crate) fn of(name: &'a Path) -> Result<Self> {
        let text = name.to_str().unwrap_or_default();
        let marked = HUB_PREFIXES
            .iter()
            .find_map(|prefix| text.strip_prefix(prefix));
        if let Some(repository) =
            marked.and_then(|rest| Self::repository(rest.trim_end_matches('/')))
        {
            return Ok(repository);
        }
        match name.metadata() {
            Ok(found) if found.is_dir() && name.join(CONFIG).exists() => Ok(Self::Folder(name)),
            Ok(found) if found.is_dir() => Err(Error::invalid(
                name,
                "this folder has no config.json; name a GGUF file or a folder of safetensors",
            )),
            Ok(_) if has_extension(name, "safetensors") => Err(Error::invalid(
                name,
                "name the folder that holds this file and its config.json",
            )),
            Ok(_) => Ok(Self::File(name)),
            // Windows calls a name with a colon invalid, not missing.
            Err(error)
                if matches!(
                    error.kind(),
                    ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::InvalidFilename
                ) =>
            {
                Self::not_on_disk(name, text)
            }
            Err(error) => Err(Error::io(name)(error)),
        }
    }

    /// A mistyped path is neither sent to the hub nor blamed on it.
    fn not_on_disk(name: &Path, text: &'a str) -> Result<Self> {
        let no_such_path = |hint| {
            Err(Error::NoSuchPath {
                path: name.into(),
                hint,
            })
        };
        let Some(repository @ Self::Repository { id, .. }) = Self::repository(text) else {
            let bare = is_name(text) && name.extension().is_none();
            return no_such_path(if bare {
                " (a repository is named owner/repo)".into()
            } else {
                String::new()
            });
        };
        let id = Path::new(id);
        if FILE_EXTENSIONS
            .iter()
            .any(|extension| has_extension(id, extension))
        {
            no_such_path(String::new())
        } else if id.parent().is_some_and(Path::is_dir) {
            no_such_path(format!(
                " (for the repository of this name, write hf:{text})"
            ))
        } else {
            Ok(repository)
        }
    }

    fn repository(text: &'a str) -> Option<Self> {
        let (id, variant) = text
            .split_once(':')
            .map_or((text, None), |(id, variant)| (id, Some(variant)));
        let (owner, name) = id.split_once('/')?;
        (is_name(owner) && is_name(name)).then_some(Self::Repository {
            id,
            variant: variant.filter(|variant| !variant.is_empty()),
        })
    }
}

/// The hub's rule for each half of `owner/repo`.
fn is_name(text: &str) -> bool {
    (1..=96).contains(&text.len())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        && !text.starts_with(['.', '-'])
        && !text.ends_with(['.', '-'])
        && !text.contains("--")
        && !text.contains("..")
}
