//! One repository's folder in the Hugging Face cache.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::blob::PARTIAL_EXTENSION;
use crate::error::{Error, Result};
use crate::files::{self, has_extension, remove_where};

/// How long an interrupted download is kept to be resumed.
const RESUMABLE_FOR: Duration = Duration::from_hours(7 * 24);

/// The files of one commit, and the folder where they are or will be.
pub(super) struct Snapshot {
    pub(super) folder: PathBuf,
    pub(super) files: BTreeSet<String>,
}

pub(super) struct CachedRepository {
    folder: PathBuf,
    locks: PathBuf,
}

impl CachedRepository {
    pub(super) fn new(cache: &Path, id: &str) -> Result<Self> {
        let cache = std::path::absolute(cache).map_err(Error::io(cache))?;
        let name = format!("models--{}", id.replace('/', "--"));
        Ok(Self {
            folder: cache.join(&name),
            locks: cache.join(".locks").join(name),
        })
    }

    pub(super) fn snapshot_folder(&self, commit: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit)
    }

    pub(super) fn blob_path(&self, blob: &str) -> PathBuf {
        self.folder.join("blobs").join(blob)
    }

    /// The Python client locks the same file.
    pub(super) fn lock_path(&self, blob: &str) -> PathBuf {
        self.locks.join(format!("{blob}.lock"))
    }

    /// Removes the partial files that nobody is writing and nobody will resume: those of a blob
    /// that is now whole, and old ones. hf-hub before 1.0 named them `.part`.
    pub(super) fn remove_abandoned_downloads(&self) {
        let is_abandoned = |path: &Path| -> io::Result<bool> {
            let blob = path.file_prefix().unwrap_or_default().to_string_lossy();
            let is_locked = File::open(self.lock_path(&blob))
                .is_ok_and(|lock| fs4::FileExt::try_lock(&lock).is_err());
            let age = path.metadata()?.modified()?.elapsed().unwrap_or_default();
            Ok(!is_locked && (age > RESUMABLE_FOR || self.blob_path(&blob).is_file()))
        };
        remove_where(&self.folder.join("blobs"), |path| {
            (has_extension(path, PARTIAL_EXTENSION) || has_extension(path, "part"))
                && is_abandoned(path).unwrap_or(false)
        });
    }

    /// Makes `blob` appear as `file` in a snapshot. The caller holds the blob's lock.
    pub(super) fn link(&self, commit: &str, file: &str, blob: &str) -> Result<()> {
        let path = self.snapshot_folder(commit).join(file);
        if path.is_file() {
            return Ok(());
        }
        if path.is_symlink() {
            fs::remove_file(&path).map_err(Error::io(&path))?;
        }
        files::create_parent(&path)?;
        // A relative link survives a move of the cache. Windows allows symbolic links to few users.
        #[cfg(unix)]
        let linked = std::os::unix::fs::symlink(
            format!(
                "{}blobs/{blob}",
                "../".repeat(Path::new(file).components().count() + 1)
            ),
            &path,
        );
        #[cfg(not(unix))]
        let linked = fs::hard_link(self.blob_path(blob), &path);
        linked.map_err(Error::io(&path))
    }

    fn main(&self) -> Option<String> {
        Some(
            fs::read_to_string(self.folder.join("refs/main"))
                .ok()?
                .trim()
                .into(),
        )
    }

    /// Points the main branch at `commit`. A cache that is up to date may be read-only.
    pub(super) fn set_main(&self, commit: &str) -> Result<()> {
        if self.main().as_deref() == Some(commit) {
            return Ok(());
        }
        let path = self.folder.join("refs/main");
        files::create_parent(&path)?;
        fs::write(&path, commit).map_err(Error::io(&path))
    }

    /// The snapshot of the main branch, then the others from the newest. A file that was fetched
    /// before the branch last moved is only in one of those.
    pub(super) fn snapshots(&self) -> Vec<Snapshot> {
        let main = self.main().map(|commit| self.snapshot_folder(&commit));
        let entries = fs::read_dir(self.folder.join("snapshots"))
            .into_iter()
            .flatten()
            .flatten();
        let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
        folders.sort_by_cached_key(|folder| {
            (
                Some(folder) != main.as_ref(),
                Reverse(folder.metadata().and_then(|found| found.modified()).ok()),
            )
        });
        folders
            .into_iter()
            .map(|folder| Snapshot {
                files: files_under(&folder),
                folder,
            })
            .collect()
    }
}

/// Names relative to `folder`, with `/` between their parts. Dangling links are left out.
fn files_under(folder: &Path) -> BTreeSet<String> {
    let mut files = BTreeSet::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            files.extend(
                files_under(&entry.path())
                    .iter()
                    .map(|file| format!("{name}/{file}")),
            );
        } else if entry.path().is_file() {
            files.insert(name);
        }
    }
    files
}
