//! Says what is wrong with a GGUF file.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};
use std::path::Path;

use crate::{Error, FileProblem, Result};

const MAGIC: &[u8] = b"GGUF";

/// Checks what can be checked before llama.cpp reads the file.
pub(crate) fn check(path: &Path) -> Result<()> {
    let refuse = |problem| Err(refusal(path, problem));
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return refuse(FileProblem::Missing),
        Err(error) => return Err(Error::io(path, error)),
        Ok(metadata) if !metadata.is_file() => return refuse(FileProblem::NotGguf),
        Ok(_) => {}
    }
    let mut start = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAGIC.len() as u64).read_to_end(&mut start))
        .map_err(|error| Error::io(path, error))?;
    match start.as_slice() {
        [] => refuse(FileProblem::Empty),
        // llama.cpp reads uninitialised memory if a file ends inside a tensor's description.
        MAGIC if Header::is_cut_short(path) => refuse(FileProblem::Truncated),
        MAGIC => Ok(()),
        start if MAGIC.starts_with(start) => refuse(FileProblem::Truncated),
        _ => refuse(FileProblem::NotGguf),
    }
}

/// Restates a native failure to load `path` as a problem of that file.
pub(crate) fn blame(path: &Path, error: Error) -> Error {
    match error {
        Error::Native { reason, .. } if lacks_tensor_data(path, &reason) => {
            refusal(path, FileProblem::Truncated)
        }
        Error::Native { reason, .. } => refusal(path, FileProblem::Rejected(reason)),
        other => other,
    }
}

/// Of a split model any part may be the short one, so llama.cpp's reason is kept.
fn lacks_tensor_data(path: &Path, reason: &str) -> bool {
    reason.contains("not within the file bounds") && !path.to_string_lossy().contains("-00001-of-")
}

/// Steps over a GGUF header, only to learn whether it is all there.
struct Header {
    reader: BufReader<File>,
    /// The bytes after the reader's position.
    left: u64,
}

impl Header {
    const STRING: u64 = 8;
    const ARRAY: u64 = 9;

    fn is_cut_short(path: &Path) -> bool {
        let walk = |file: File| {
            Self {
                left: file.metadata()?.len(),
                reader: BufReader::new(file),
            }
            .walk()
        };
        File::open(path)
            .and_then(walk)
            .is_err_and(|error| error.kind() == ErrorKind::UnexpectedEof)
    }

    fn walk(&mut self) -> io::Result<()> {
        self.skip(MAGIC.len() as u64)?;
        if !matches!(self.number(4)?, 2 | 3) {
            return Err(ErrorKind::InvalidData.into());
        }
        let (tensors, keys) = (self.number(8)?, self.number(8)?);
        for _ in 0..keys {
            self.skip_values(Self::STRING, 1)?;
            let (kind, count) = match self.number(4)? {
                Self::ARRAY => (self.number(4)?, self.number(8)?),
                kind => (kind, 1),
            };
            self.skip_values(kind, count)?;
        }
        for _ in 0..tensors {
            self.skip_values(Self::STRING, 1)?;
            let dimensions = self.number(4)?;
            // The sizes, the type and the offset.
            self.skip(8 * dimensions + 4 + 8)?;
        }
        // Tensors follow, after less than 32 bytes of padding.
        self.skip(tensors.min(1) * 32)
    }

    fn skip_values(&mut self, kind: u64, count: u64) -> io::Result<()> {
        let size = match kind {
            0 | 1 | 7 => 1,
            2 | 3 => 2,
            4..=6 => 4,
            10..=12 => 8,
            Self::STRING => {
                return (0..count)
                    .try_for_each(|_| self.number(8).and_then(|length| self.skip(length)));
            }
            _ => return Err(ErrorKind::InvalidData.into()),
        };
        self.skip(count.saturating_mul(size))
    }

    fn number(&mut self, size: usize) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.take(size as u64)?;
        self.reader.read_exact(&mut bytes[..size])?;
        Ok(u64::from_le_bytes(bytes))
    }

    fn skip(&mut self, size: u64) -> io::Result<()> {
        // No writer makes a field this long, so the header is damaged rather than cut.
        if size > 1 << 30 {
            return Err(ErrorKind::InvalidData.into());
        }
        self.take(size)?;
        self.reader.seek_relative(size as i64)
    }

    fn take(&mut self, size: u64) -> io::Result<()> {
        self.left = self
            .left
            .checked_sub(size)
            .ok_or(ErrorKind::UnexpectedEof)?;
        Ok(())
    }
}

pub(super) fn refusal(path: &Path, problem: FileProblem) -> Error {
    let path = path.to_owned();
    Error::ModelFile { path, problem }
}
