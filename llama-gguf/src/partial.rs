//! Files that are still being written. A writer holds the lock of its file, so one whose lock is
//! free was left by a process that was killed.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::Duration;

// The locks of `File` itself are not supported on Android.
use fs4::FileExt;
use tempfile::TempPath;

const SUFFIX: &str = ".llama-rs.part";
const MAX_LINKS: usize = 40;

/// Who may read a file that replaces none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Readers {
    /// Whoever may read any new file.
    Usual,
    /// On Unix, only its owner.
    Owner,
}

/// The next contents of a file, under a temporary name beside it. Whatever happens, the file has
/// all of its old contents or all of the new. Dropping this removes what was written.
#[derive(Debug)]
pub struct PartialFile {
    file: File,
    temporary: TempPath,
    target: PathBuf,
}

impl PartialFile {
    /// Starts empty. A file that is replaced keeps its permissions, and a link to it stays a link.
    ///
    /// # Errors
    /// If `path` is a folder, a device or a pipe, or its folder cannot be written.
    pub fn create(path: &Path, readers: Readers) -> io::Result<Self> {
        if path.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(ErrorKind::IsADirectory.into());
        }
        let old = fs::metadata(path).ok();
        match &old {
            Some(old) if old.is_dir() => return Err(ErrorKind::IsADirectory.into()),
            Some(old) if !old.is_file() => {
                let reason = "a device or a pipe cannot be replaced: name a file";
                return Err(io::Error::new(ErrorKind::InvalidInput, reason));
            }
            _ => {}
        }
        let target = Self::destination(path)?;
        let mut options = File::options();
        options.write(true).create_new(true);
        if readers == Readers::Owner {
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        }
        // Unlike tempfile's own files, this one is visible.
        let (file, temporary) = tempfile::Builder::new()
            .prefix("")
            .suffix(SUFFIX)
            .make_in(target.parent().unwrap_or(&target), |name| {
                options.open(name)
            })?
            .into_parts();
        // Where there are no locks, nobody can take this one for abandoned either.
        let _ = FileExt::lock(&file);
        if let Some(old) = old {
            // Some file systems have no permissions to set.
            let _ = file.set_permissions(old.permissions());
        }
        Ok(Self {
            file,
            temporary,
            target,
        })
    }

    /// Where any links lead, whether or not a file is there yet.
    ///
    /// # Errors
    /// If the links form a loop.
    pub fn destination(path: &Path) -> io::Result<PathBuf> {
        let mut path = std::path::absolute(path)?;
        for _ in 0..MAX_LINKS {
            let Ok(next) = fs::read_link(&path) else {
                return Ok(path);
            };
            path.set_file_name(next);
        }
        Err(io::Error::other("its symbolic links form a loop"))
    }

    /// Removes what killed writers left in the same folder.
    pub fn remove_abandoned(&self) {
        Self::remove_abandoned_in(self.target.parent().unwrap_or(&self.target));
    }

    /// Removes what killed writers left in `folder`.
    pub fn remove_abandoned_in(folder: &Path) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().ends_with(SUFFIX) {
                // One that stays only wastes space.
                let _ = remove_if_abandoned(&entry);
            }
        }
    }

    /// Flushes the contents to disk, and gives them the file's name.
    ///
    /// # Errors
    /// If the file system fails.
    pub fn finish(self) -> io::Result<()> {
        self.file.sync_all()?;
        // The file stays open, and so locked, until it has its name.
        Ok(self.temporary.persist(&self.target)?)
    }
}

impl io::Write for PartialFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

impl io::Seek for PartialFile {
    fn seek(&mut self, position: io::SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

fn remove_if_abandoned(entry: &fs::DirEntry) -> io::Result<()> {
    let metadata = entry.metadata()?;
    // The writer of a new, empty file may be about to lock it.
    let is_new = metadata.modified()?.elapsed().unwrap_or_default() < Duration::from_mins(1);
    if metadata.is_file() && (metadata.len() > 0 || !is_new) {
        let file = File::options().write(true).open(entry.path())?;
        if FileExt::try_lock(&file).is_ok() {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn begun(path: &Path, readers: Readers) -> PartialFile {
        let mut file = PartialFile::create(path, readers).unwrap();
        file.write_all(b"new").unwrap();
        file
    }

    #[test]
    fn only_abandoned_files_are_removed() {
        let folder = tempfile::tempdir().unwrap();
        let [abandoned, foreign, target] =
            [SUFFIX, ".part", ""].map(|end| folder.path().join(format!("a{end}")));
        let live = begun(&target, Readers::Usual);
        for path in [&abandoned, &foreign] {
            fs::write(path, "data").unwrap();
        }
        let [new, old] = ["new", "old"].map(|name| folder.path().join(format!("{name}{SUFFIX}")));
        File::create(&new).unwrap();
        let long_ago = std::time::SystemTime::UNIX_EPOCH;
        File::create(&old).unwrap().set_modified(long_ago).unwrap();
        begun(&target, Readers::Usual).remove_abandoned();
        assert!(new.exists() && !old.exists());
        assert!(live.temporary.exists() && foreign.exists() && !abandoned.exists());
    }

    #[cfg(unix)]
    #[test]
    fn links_and_permissions_stay_and_only_a_file_is_replaced() {
        use std::os::unix::fs::{PermissionsExt, symlink};

        let folder = tempfile::tempdir().unwrap();
        let [file, link, pipe] = ["file", "link", "pipe"].map(|name| folder.path().join(name));
        let mode = || file.metadata().unwrap().permissions().mode() & 0o777;
        symlink("file", &link).unwrap();
        begun(&link, Readers::Owner).finish().unwrap();
        assert_eq!(mode(), 0o600);

        fs::write(&file, "old").unwrap();
        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        let partial = begun(&link, Readers::Owner);
        assert_eq!(fs::read(&file).unwrap(), b"old");
        partial.finish().unwrap();
        assert_eq!((fs::read(&file).unwrap(), mode()), (b"new".into(), 0o640));
        assert!(link.is_symlink());

        let made = std::process::Command::new("mkfifo").arg(&pipe).status();
        assert!(made.unwrap().success());
        let refusal = |path| {
            PartialFile::create(path, Readers::Usual)
                .unwrap_err()
                .kind()
        };
        assert_eq!(refusal(&pipe), ErrorKind::InvalidInput);
        assert_eq!(refusal(folder.path()), ErrorKind::IsADirectory);
    }
}
