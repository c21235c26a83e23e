//! The file: version 3, little-endian, tensors aligned to 32 bytes.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufWriter, ErrorKind, Seek, Write};
use std::path::Path;

use crate::value::put_string;
use crate::{PartialFile, Readers, TensorType, Value};

const ALIGNMENT: u64 = 32;
const VERSION: u32 = 3;
const MAGIC: &[u8; 4] = b"GGUF";

#[derive(Clone, Debug)]
struct Tensor {
    name: String,
    shape: Vec<usize>,
    stored_as: TensorType,
    bytes: u64,
}

/// The metadata and the tensor list of a file.
#[derive(Clone, Debug, Default)]
pub struct Header {
    metadata: BTreeMap<String, Value>,
    tensors: Vec<Tensor>,
}

impl Header {
    /// Sets a metadata key, replacing any earlier value.
    pub fn set(&mut self, key: impl Into<String>, value: impl Into<Value>) {
        self.metadata.insert(key.into(), value.into());
    }

    /// Removes a metadata key, if it is set.
    pub fn remove(&mut self, key: &str) {
        self.metadata.remove(key);
    }

    /// The metadata keys that are set.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.metadata.keys().map(String::as_str)
    }

    /// Appends a tensor. `shape` is outermost first, as in PyTorch: `[rows, columns]`.
    ///
    /// # Errors
    /// If the shape is empty or too large, or a row is not a whole number of blocks.
    pub fn add_tensor(
        &mut self,
        name: &str,
        shape: &[usize],
        stored_as: TensorType,
    ) -> io::Result<()> {
        let block = stored_as.block_values();
        let values = shape
            .iter()
            .try_fold(1u64, |product, &size| product.checked_mul(size as u64));
        let bytes = values
            .filter(|_| shape.last().is_some_and(|row| row % block == 0))
            .and_then(|values| (values / block as u64).checked_mul(stored_as.block_bytes() as u64))
            .filter(|&bytes| bytes > 0 && shape.len() <= 4)
            .ok_or_else(|| {
                misuse(format!(
                    "{name} has shape {shape:?}, which {stored_as:?} cannot store in blocks of {block}"
                ))
            })?;
        self.tensors.push(Tensor {
            name: name.into(),
            shape: shape.into(),
            stored_as,
            bytes,
        });
        Ok(())
    }

    /// Starts the file under a temporary name beside `path`, and removes what killed writers left there.
    ///
    /// # Errors
    /// If that file cannot be written.
    pub fn create(self, path: &Path) -> io::Result<Writer> {
        let file = PartialFile::create(path, Readers::Usual)?;
        file.remove_abandoned();
        let mut file = BufWriter::new(file);
        file.write_all(&self.to_bytes())?;
        Ok(Writer {
            file,
            pending: self.tensors.into(),
            written: 0,
        })
    }

    /// The magic is left blank until the file is whole, so a killed process leaves no GGUF file.
    fn to_bytes(&self) -> Vec<u8> {
        let mut out = vec![0; MAGIC.len()];
        out.extend(VERSION.to_le_bytes());
        out.extend((self.tensors.len() as u64).to_le_bytes());
        out.extend((self.metadata.len() as u64).to_le_bytes());
        for (key, value) in &self.metadata {
            put_string(key, &mut out);
            out.extend(&value.0);
        }
        let mut offset = 0u64;
        for tensor in &self.tensors {
            put_string(&tensor.name, &mut out);
            out.extend((tensor.shape.len() as u32).to_le_bytes());
            out.extend(
                tensor
                    .shape
                    .iter()
                    .rev()
                    .flat_map(|&size| (size as u64).to_le_bytes()),
            );
            out.extend((tensor.stored_as as u32).to_le_bytes());
            out.extend(offset.to_le_bytes());
            offset += tensor.bytes.next_multiple_of(ALIGNMENT);
        }
        out.resize(out.len().next_multiple_of(ALIGNMENT as usize), 0);
        out
    }
}

/// Takes the tensors of a [`Header`] in order, each in as many pieces as the caller likes.
///
/// Nothing appears at the destination before [`finish`](Self::finish). Dropping the writer
/// removes what it wrote.
#[derive(Debug)]
pub struct Writer {
    file: BufWriter<PartialFile>,
    pending: VecDeque<Tensor>,
    /// Bytes written of the first pending tensor.
    written: u64,
}

impl Writer {
    /// Encodes and appends whole blocks of the current tensor.
    ///
    /// # Errors
    /// If the values end inside a block or past the tensor, this crate has no encoder for its
    /// type, or the write fails.
    pub fn write_values(&mut self, values: &[f32]) -> io::Result<()> {
        let Tensor {
            name, stored_as, ..
        } = self.current()?;
        if !values.len().is_multiple_of(stored_as.block_values()) {
            return Err(misuse(format!("part of a block was given for {name}")));
        }
        let bytes = stored_as.encode(values).ok_or_else(|| {
            misuse(format!(
                "{name} is {stored_as:?}, which takes encoded bytes"
            ))
        })?;
        self.write_encoded(&bytes)
    }

    /// Appends bytes that are already in the current tensor's type.
    ///
    /// # Errors
    /// If the bytes end past the tensor, or the write fails.
    pub fn write_encoded(&mut self, bytes: &[u8]) -> io::Result<()> {
        let tensor = self.current()?;
        let (size, end) = (tensor.bytes, self.written + bytes.len() as u64);
        if end > size {
            return Err(misuse(format!("too much data for {}", tensor.name)));
        }
        self.file.write_all(bytes)?;
        self.written = end;
        if end == size {
            let padding = size.next_multiple_of(ALIGNMENT) - size;
            self.file.write_all(&vec![0; padding as usize])?;
            self.pending.pop_front();
            self.written = 0;
        }
        Ok(())
    }

    /// Flushes the file to disk and moves it to its destination.
    ///
    /// # Errors
    /// If a tensor is incomplete, or the file system fails.
    pub fn finish(mut self) -> io::Result<()> {
        if let Some(tensor) = self.pending.front() {
            return Err(misuse(format!("{} is incomplete", tensor.name)));
        }
        self.file.rewind()?;
        self.file.write_all(MAGIC)?;
        self.file.into_inner()?.finish()
    }

    fn current(&self) -> io::Result<&Tensor> {
        self.pending
            .front()
            .ok_or_else(|| misuse("data after the last tensor".into()))
    }
}

fn misuse(message: String) -> io::Error {
    io::Error::new(ErrorKind::InvalidInput, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_that_does_not_fit_the_header_is_refused_and_leaves_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let mut header = Header::default();
        for shape in [&[][..], &[0], &[33], &[usize::MAX, usize::MAX, 32]] {
            header
                .add_tensor("odd", shape, TensorType::Q8_0)
                .unwrap_err();
        }
        header
            .add_tensor("two blocks", &[64], TensorType::Q8_0)
            .unwrap();
        let mut writer = header.create(&folder.path().join("file.gguf")).unwrap();
        writer.write_values(&[1.0; 31]).unwrap_err();
        writer.write_values(&[1.0; 96]).unwrap_err();
        writer.write_values(&[1.0; 32]).unwrap();
        writer.finish().unwrap_err();
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }
}
