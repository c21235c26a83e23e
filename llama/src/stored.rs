//! The envelope of everything that users store.
//!
//! In order, little-endian: 8 bytes of magic, a `u32` version, the `u64` length of a JSON header,
//! that header, a payload, and the XXH3-64 of all that came before.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use llama_gguf::{PartialFile, Readers};
use serde::Serialize;
use serde::de::DeserializeOwned;
use twox_hash::XxHash3_64;

use crate::model::identity::Identity;
use crate::{Error, Model, Result, memory};

const MAGIC_BYTES: usize = 8;
/// What [`seal`] appends. Reserve it with a large payload.
pub(crate) const CHECKSUM_BYTES: usize = 8;
/// Holds the tokens of the largest context.
const MAX_HEADER: u64 = 256 << 20;
/// Beside writing this much, looking through the folder costs little.
const LARGE_FILE: usize = 1 << 20;

/// What is known of stored data that may be a model's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Provenance {
    /// It was made with a file of the same bytes.
    Proved,
    /// Only samples of the files could be compared, so what the model computed must not be used.
    Unproved,
}

/// One kind of stored data.
pub(crate) struct Envelope {
    /// What messages call it.
    pub what: &'static str,
    pub magic: &'static [u8; MAGIC_BYTES],
    /// The version that is written. None before it has been released.
    pub version: u32,
}

impl Envelope {
    pub fn refusal(&self, problem: impl Into<String>) -> Error {
        Error::Stored {
            what: self.what,
            problem: problem.into(),
        }
    }

    /// Whether data that names this identity was made with the model. Another model's is an error.
    pub fn provenance(&self, stored: Identity, model: &Model) -> Result<Provenance> {
        if stored.fingerprint == model.fingerprint() {
            match stored
                .digest
                .and_then(|digest| Some(digest == model.identity().digest?))
            {
                Some(true) => return Ok(Provenance::Proved),
                None => return Ok(Provenance::Unproved),
                Some(false) => {}
            }
        }
        let path = model.path().display();
        Err(self.refusal(format!("belongs to another model than {path}")))
    }

    /// The bytes before the payload. Append that, then call [`seal`].
    pub fn begin(&self, header: &impl Serialize) -> Vec<u8> {
        let header = serde_json::to_vec(header).expect("a header is plain data");
        let length = (header.len() as u64).to_le_bytes();
        [
            self.magic,
            &self.version.to_le_bytes()[..],
            &length,
            &header,
        ]
        .concat()
    }

    /// Checks everything, and returns the header and the payload.
    pub fn open<'a, H: DeserializeOwned>(&self, bytes: &'a [u8]) -> Result<(H, &'a [u8])> {
        self.check_magic(bytes)?;
        let damaged = || self.refusal("is truncated or altered: its checksum is wrong");
        let (body, checksum) = bytes.split_last_chunk().ok_or_else(damaged)?;
        let (version, rest) = body
            .get(MAGIC_BYTES..)
            .and_then(<[u8]>::split_first_chunk)
            .ok_or_else(damaged)?;
        if XxHash3_64::oneshot(body) != u64::from_le_bytes(*checksum) {
            return Err(damaged());
        }
        let version = u32::from_le_bytes(*version);
        if version != self.version {
            return Err(self.refusal(format!(
                "has version {version}, which needs a later release of this library"
            )));
        }
        let (header, payload) = rest
            .split_first_chunk()
            .map(|(length, rest)| (u64::from_le_bytes(*length), rest))
            .filter(|&(length, _)| length <= MAX_HEADER)
            .and_then(|(length, rest)| rest.split_at_checked(length as usize))
            .ok_or_else(|| self.refusal("has a header of an impossible length"))?;
        let header = serde_json::from_slice(header)
            .map_err(|error| self.refusal(format!("has a malformed header: {error}")))?;
        Ok((header, payload))
    }

    fn check_magic(&self, bytes: &[u8]) -> Result<()> {
        match &bytes[..bytes.len().min(MAGIC_BYTES)] {
            [] => Err(self.refusal("is empty")),
            start if self.magic.starts_with(start) => Ok(()),
            _ => Err(self.refusal("is some other kind of data")),
        }
    }

    /// Reads a file, unless its start shows that it is something else.
    pub fn read(&self, path: &Path) -> Result<Vec<u8>> {
        let failed = |error| Error::io(path, error);
        let (mut file, mut bytes) = (File::open(path).map_err(failed)?, Vec::new());
        (&file)
            .take(MAGIC_BYTES as u64)
            .read_to_end(&mut bytes)
            .map_err(failed)?;
        self.check_magic(&bytes)?;
        let size = file.metadata().map_err(failed)?.len();
        memory::reserve(&mut bytes, size.try_into().unwrap_or(usize::MAX), self.what)?;
        file.read_to_end(&mut bytes).map_err(failed)?;
        Ok(bytes)
    }
}

/// Appends the checksum.
pub(crate) fn seal(mut bytes: Vec<u8>) -> Vec<u8> {
    let checksum = XxHash3_64::oneshot(&bytes);
    bytes.reserve_exact(CHECKSUM_BYTES);
    bytes.extend(checksum.to_le_bytes());
    bytes
}

/// Replaces a file so that a crash leaves either all of the old contents or all of the new.
pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let mut file = PartialFile::create(path, Readers::Owner)?;
        if bytes.len() >= LARGE_FILE {
            file.remove_abandoned();
        }
        file.write_all(bytes)?;
        file.finish()
    };
    write().map_err(|error| Error::io(path, error))
}
