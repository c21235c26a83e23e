//! The cache of imported models: a folder for each source, and in it a file for each weight type.

use std::fs;
use std::path::{Path, PathBuf};

use llama_gguf::PartialFile;
use sha2::{Digest, Sha256};

use crate::error::{Error, Result};
use crate::files::{has_extension, lock, remove_where};
use crate::import::Import;
use crate::progress::Progress;

/// Raise this when the same source imports to a different file.
const IMPORTER_REVISION: u32 = 1;

/// The cached import of `model`, made now if it is missing or its source has changed.
pub(crate) fn imported(
    cache: &Path,
    model: &Import,
    progress: &mut dyn FnMut(Progress<'_>),
) -> Result<PathBuf> {
    let label: String = model.name().chars().take(40).collect();
    let imports = cache.join("imports");
    // The model whose import was killed may never be asked for again.
    for entry in fs::read_dir(&imports).into_iter().flatten().flatten() {
        PartialFile::remove_abandoned_in(&entry.path());
    }
    let folder = imports.join(format!(
        "{label}-{}",
        digest(model.origin.as_os_str().as_encoded_bytes())
    ));
    let suffix = format!("-{}.gguf", fingerprint(model)?);
    let path = folder.join(format!("{}{suffix}", model.weights));
    if path.is_file() {
        return Ok(path);
    }
    let _lock = lock(&folder.join("lock"))?;
    if !path.is_file() {
        model.write(&path, progress)?;
        remove_where(&folder, |file| {
            has_extension(file, "gguf") && !file.to_string_lossy().ends_with(&suffix)
        });
    }
    Ok(path)
}

/// Changes whenever a file that the import reads is added, removed, replaced or written to.
fn fingerprint(model: &Import) -> Result<String> {
    let mut facts = IMPORTER_REVISION.to_string();
    for path in model.files()? {
        let metadata = path.metadata().map_err(Error::io(&path))?;
        facts += &format!(
            "{path:?} {} {:?}",
            metadata.len(),
            metadata.modified().map_err(Error::io(&path))?
        );
        // Copying tools restore the time of modification, but cannot restore this one.
        #[cfg(unix)]
        {
            use std::os::unix::fs::MetadataExt;
            facts += &format!("{} {}", metadata.ctime(), metadata.ctime_nsec());
        }
    }
    Ok(digest(facts.as_bytes()))
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..8])
}
