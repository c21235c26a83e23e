//! Tells one model or adapter from another in what users store.
//!
//! Stored data holds both hashes below, so their methods must never change.

use std::fs::{self, File, Metadata};
use std::hash::Hasher;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use crate::{Error, Result};

const HEAD_BYTES: u64 = 4096;
const SAMPLES: u64 = 1024;
const SAMPLE_BYTES: u64 = 64;
/// Stays in the processor's cache between being read and being hashed.
const READ_BYTES: usize = 64 << 10;
/// A smaller file is hashed in about a millisecond, so its digest is not worth a file.
const REMEMBERED_BYTES: u64 = 4 << 20;

/// What a stored header says of the model that it was made with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Identity {
    /// A hash of samples of the file. It can show that two models differ, but not that they agree.
    #[serde(rename = "model")]
    pub fingerprint: u64,
    /// A hash of every byte. Release 0.1.0 stored none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<u64>,
}

/// The files of a model. They stay open, so that the digest is that of the loaded weights even if
/// the names are given to other files before it is first needed.
pub(crate) struct Files {
    fingerprint: u64,
    parts: Mutex<Vec<Part>>,
}

struct Part {
    path: PathBuf,
    file: File,
    opened_at: SystemTime,
    metadata: Metadata,
    fingerprint: u64,
    digest: Option<u64>,
}

impl Files {
    /// Opens and samples each part of a GGUF file. Call this before llama.cpp reads them.
    pub fn open(path: &Path) -> Result<Self> {
        let mut hasher = XxHash3_64::new();
        let open = |path: PathBuf| Part::open(&path, &mut hasher).map_err(|e| Error::io(&path, e));
        let paths = split_parts(path).unwrap_or_else(|| vec![path.to_owned()]);
        let parts = paths.into_iter().map(open).collect::<Result<_>>()?;
        Ok(Self {
            fingerprint: hasher.finish(),
            parts: Mutex::new(parts),
        })
    }

    /// Fails if llama.cpp may have read other files under the same names.
    pub fn check_not_replaced(&self) -> Result<()> {
        for part in &*self.parts.lock().unwrap_or_else(PoisonError::into_inner) {
            if fs::metadata(&part.path).is_ok_and(|now| !part.is_unchanged(&now)) {
                let error = io::Error::other("it changed while it was being loaded");
                return Err(Error::io(&part.path, error));
            }
        }
        Ok(())
    }

    pub fn fingerprint(&self) -> u64 {
        self.fingerprint
    }

    /// The first call reads the files whole, unless an earlier process has. There is no digest if
    /// they have been written to by then, since the loaded bytes can no longer be known.
    pub fn identity(&self) -> Identity {
        let mut parts = self.parts.lock().unwrap_or_else(PoisonError::into_inner);
        let add = |seed, part: &mut Part| match part.digest() {
            Ok(digest) => Some(XxHash3_64::oneshot_with_seed(seed, &digest.to_le_bytes())),
            Err(error) => {
                tracing::warn!("cannot identify {}: {error}", part.path.display());
                None
            }
        };
        Identity {
            fingerprint: self.fingerprint,
            digest: parts.iter_mut().try_fold(0, add),
        }
    }
}

/// The parts that lie beside `NAME-00001-of-COUNT.gguf`, itself included.
fn split_parts(path: &Path) -> Option<Vec<PathBuf>> {
    let (name, count) = path.file_stem()?.to_str()?.rsplit_once("-00001-of-")?;
    let part = |number| path.with_file_name(format!("{name}-{number:05}-of-{count}.gguf"));
    let later = (2..=count.parse::<u16>().ok()?)
        .map(part)
        .take_while(|part| part.is_file());
    Some([path.to_owned()].into_iter().chain(later).collect())
}

impl Part {
    /// Adds the size, the start and evenly spaced samples of the file to `fingerprint`.
    fn open(path: &Path, fingerprint: &mut XxHash3_64) -> io::Result<Self> {
        let opened_at = SystemTime::now();
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        let mut bytes = metadata.len().to_le_bytes().to_vec();
        for index in 0..SAMPLES {
            file.seek(SeekFrom::Start(metadata.len() / SAMPLES * index))?;
            let length = if index == 0 { HEAD_BYTES } else { SAMPLE_BYTES };
            (&file).take(length).read_to_end(&mut bytes)?;
        }
        fingerprint.write(&bytes);
        Ok(Self {
            path: fs::canonicalize(path).unwrap_or_else(|_| path.to_owned()),
            file,
            opened_at,
            metadata,
            fingerprint: fingerprint.finish(),
            digest: None,
        })
    }

    fn digest(&mut self) -> io::Result<u64> {
        if let Some(digest) = self.digest {
            return Ok(digest);
        }
        let record = llama_gguf::cache_folder().and_then(|folder| self.record_in(&folder));
        let digest = self.digest_through(record.as_ref())?;
        Ok(*self.digest.insert(digest))
    }

    fn digest_through(&mut self, record: Option<&Record>) -> io::Result<u64> {
        if let Some(digest) = record.and_then(Record::read) {
            return Ok(digest);
        }
        let digest = self.hash()?;
        if !self.is_unchanged(&self.file.metadata()?) {
            return Err(io::Error::other("it has changed since it was loaded"));
        }
        if let Some(Err(error)) = record.map(|record| record.write(digest)) {
            tracing::info!("cannot keep the model's digest for later runs: {error}");
        }
        Ok(digest)
    }

    fn hash(&mut self) -> io::Result<u64> {
        tracing::debug!("hashing {}", self.path.display());
        self.file.rewind()?;
        let (mut hasher, mut buffer) = (XxHash3_64::new(), vec![0; READ_BYTES]);
        loop {
            match self.file.read(&mut buffer) {
                Ok(0) => return Ok(hasher.finish()),
                Ok(length) => hasher.write(&buffer[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
    }

    /// Renaming or removing the file does not count as a change.
    fn is_unchanged(&self, now: &Metadata) -> bool {
        let facts = |metadata: &Metadata| (metadata.len(), metadata.modified().ok());
        facts(now) == facts(&self.metadata)
    }

    /// Where this version of the file has its digest remembered, if that is safe and worthwhile.
    fn record_in(&self, cache: &Path) -> Option<Record> {
        let (size, modified) = (self.metadata.len(), self.metadata.modified().ok()?);
        let changed = status_changed(&self.metadata).unwrap_or(modified);
        // A second write within one tick of the file system's clock would leave the times alone.
        let since_epoch = changed.duration_since(SystemTime::UNIX_EPOCH).ok()?;
        let tick = Duration::from_millis(match since_epoch.subsec_nanos() {
            0 => 2000,
            _ => 20,
        });
        let name = XxHash3_64::oneshot(self.path.as_os_str().as_encoded_bytes());
        let version = (size, inode(&self.metadata), modified, changed);
        (size >= REMEMBERED_BYTES && changed + tick < self.opened_at).then(|| Record {
            path: cache.join("digests").join(format!("{name:016x}")),
            version: format!("{version:?} {:016x}", self.fingerprint),
        })
    }
}

/// A file that remembers one digest: a line that describes a version of a model file, and a line
/// with that version's digest.
struct Record {
    path: PathBuf,
    version: String,
}

impl Record {
    fn read(&self) -> Option<u64> {
        let text = fs::read_to_string(&self.path).ok()?;
        let digest = text.strip_prefix(&self.version)?.strip_prefix('\n')?;
        u64::from_str_radix(digest.strip_suffix('\n')?, 16).ok()
    }

    fn write(&self, digest: u64) -> Result<()> {
        if let Some(folder) = self.path.parent() {
            fs::create_dir_all(folder).map_err(|error| Error::io(folder, error))?;
        }
        let text = format!("{}\n{digest:016x}\n", self.version);
        crate::stored::write_atomically(&self.path, text.as_bytes())
    }
}

cfg_select! {
    unix => {
        use std::os::unix::fs::MetadataExt;

        fn inode(metadata: &Metadata) -> Option<u64> {
            Some(metadata.ino())
        }

        /// Copying tools restore the time of modification, but cannot restore this one.
        fn status_changed(metadata: &Metadata) -> Option<SystemTime> {
            let seconds = metadata.ctime().try_into().ok()?;
            SystemTime::UNIX_EPOCH.checked_add(Duration::new(seconds, metadata.ctime_nsec() as u32))
        }
    }
    _ => {
        fn inode(_: &Metadata) -> Option<u64> {
            None
        }

        fn status_changed(_: &Metadata) -> Option<SystemTime> {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    /// Opens the file as a later process would, long after the last write.
    fn open_later(path: &Path) -> Part {
        let mut part = Part::open(path, &mut XxHash3_64::new()).unwrap();
        part.opened_at += Duration::from_secs(10);
        part
    }

    #[cfg(unix)]
    #[test]
    fn a_digest_is_remembered_until_the_file_is_written() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model.gguf");
        fs::write(&path, vec![0; REMEMBERED_BYTES as usize]).unwrap();
        let digest = || {
            let mut part = open_later(&path);
            let record = part.record_in(folder.path()).unwrap();
            let remembered = record.read().is_some();
            (part.digest_through(Some(&record)).unwrap(), remembered)
        };
        let (first, remembered) = digest();
        assert!(!remembered);
        assert_eq!(digest(), (first, true));

        let record = open_later(&path).record_in(folder.path()).unwrap().path;
        let whole = fs::read(&record).unwrap();
        fs::write(&record, &whole[..whole.len() - 3]).unwrap();
        assert_eq!([digest(), digest()], [(first, false), (first, true)]);

        // One byte that no sample meets, written as `cp -p` would.
        let before = open_later(&path);
        while status_changed(&path.metadata().unwrap()) == status_changed(&before.metadata) {
            let mut file = File::options().write(true).open(&path).unwrap();
            file.seek(SeekFrom::Start(HEAD_BYTES + 100)).unwrap();
            file.write_all(&[1]).unwrap();
            file.set_modified(before.metadata.modified().unwrap())
                .unwrap();
        }
        assert_eq!(open_later(&path).fingerprint, before.fingerprint);
        assert_ne!(digest().0, first);
    }

    #[test]
    fn a_file_that_was_only_just_written_is_not_remembered() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(REMEMBERED_BYTES).unwrap();
        let mut part = open_later(file.path());
        part.opened_at = part.metadata.modified().unwrap();
        assert!(part.record_in(Path::new("cache")).is_none());
    }
}
