//! The contents of a file in the cache: written resumably, and checked before they get their name.
//!
//! hf-hub's own writer starts over after an interruption, and checks neither the status, the size
//! nor the hash of a reply.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use super::failure::Failure;
use crate::error::{Error, Result};
use crate::files::create_parent;

/// The Python client's name for a blob that is not whole.
pub(super) const PARTIAL_EXTENSION: &str = "incomplete";
const SHA256_DIGITS: usize = 64;

/// The contents of a file, as the hub describes them.
pub(super) struct Blob {
    /// The SHA-256 of a large file. A small one has git's name for it, and only its size is checked.
    pub(super) name: String,
    pub(super) size: u64,
}

/// Hashes from the server become file names, so they must be nothing more.
pub(super) fn is_hash(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// The start of a blob. Its user holds the blob's lock.
pub(super) struct PartialBlob {
    file: File,
    path: PathBuf,
    hash: Sha256,
    length: u64,
}

impl PartialBlob {
    /// Opens what an earlier download left for the blob at `destination`, or an empty file.
    pub(super) fn open(destination: &Path) -> Result<Self> {
        let path = destination.with_extension(PARTIAL_EXTENSION);
        create_parent(&path)?;
        let (mut hash, mut length) = (Sha256::new(), 0);
        let mut open = || -> io::Result<File> {
            let mut options = File::options();
            let options = options.read(true).write(true).create(true);
            let mut reader = BufReader::new(options.truncate(false).open(&path)?);
            while let bytes @ [_, ..] = reader.fill_buf()? {
                let count = bytes.len();
                hash.update(bytes);
                length += count as u64;
                reader.consume(count);
            }
            Ok(reader.into_inner())
        };
        let file = open().map_err(Error::io(&path))?;
        Ok(Self {
            file,
            path,
            hash,
            length,
        })
    }

    pub(super) fn length(&self) -> u64 {
        self.length
    }

    pub(super) fn clear(&mut self) -> Result<()> {
        (self.hash, self.length) = (Sha256::new(), 0);
        let cleared = self.file.set_len(0).and_then(|()| self.file.rewind());
        cleared.map_err(Error::io(&self.path))
    }

    pub(super) fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.hash.update(bytes);
        self.length += bytes.len() as u64;
        self.file.write_all(bytes).map_err(Error::io(&self.path))
    }

    /// Moves the file to `destination` if it is `blob`, and otherwise removes it.
    pub(super) fn finish(self, blob: &Blob, destination: &Path) -> Result<(), Failure> {
        let local = Error::io(&self.path);
        self.file.sync_all().map_err(&local)?;
        drop(self.file);
        let is_intact = self.length == blob.size
            && (blob.name.len() != SHA256_DIGITS
                || hex::encode(self.hash.finalize()).eq_ignore_ascii_case(&blob.name));
        if !is_intact {
            fs::remove_file(&self.path).map_err(&local)?;
            return Err(Failure::Remote(
                "its size or checksum is not the one announced; run again to start over".into(),
            ));
        }
        Ok(fs::rename(&self.path, destination).map_err(&local)?)
    }
}
