//! Finds tensors in safetensors files, and reads parts of them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use llama_gguf::FloatType;
use safetensors::tensor::{Dtype, Metadata, TensorInfo};
use serde::Deserialize;

use crate::error::{Error, Result};
use crate::files::{LFS_ADVICE, LFS_POINTER, MAX_TEXT_BYTES, optional, read_json, stays_inside};

pub(crate) const SINGLE_FILE: &str = "model.safetensors";
pub(crate) const INDEX: &str = "model.safetensors.index.json";

/// The files that hold the weights, relative to `folder`. They need not exist yet.
pub(crate) fn shard_names(folder: &Path) -> Result<BTreeSet<String>> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }

    let path = folder.join(INDEX);
    // A model saved again as one file may leave its old index behind; transformers ignores it too.
    let index = if folder.join(SINGLE_FILE).exists() {
        None
    } else {
        optional(&path, read_json::<Index>)?
    };
    let Some(index) = index else {
        return Ok([SINGLE_FILE.into()].into());
    };
    let names: BTreeSet<String> = index.weight_map.into_values().collect();
    match names.iter().find(|name| !stays_inside(name)) {
        Some(name) => Err(Error::invalid(
            &path,
            format!("the shard `{name}` is outside the model's folder"),
        )),
        None => Ok(names),
    }
}

struct Shard {
    path: PathBuf,
    data_start: u64,
}

/// The tensors of a model that have not been taken yet.
pub(super) struct Checkpoint {
    folder: PathBuf,
    tensors: BTreeMap<String, (Rc<Shard>, TensorInfo)>,
}

impl Checkpoint {
    pub(super) fn open(
        folder: &Path,
        read_header: &mut dyn FnMut(&str) -> Result<ShardHeader>,
    ) -> Result<Self> {
        let mut tensors = BTreeMap::new();
        for file in shard_names(folder)? {
            let path = folder.join(&file);
            let ShardHeader {
                data_start,
                metadata,
            } = read_header(&file)?;
            let shard = Rc::new(Shard { path, data_start });
            for (name, info) in metadata.tensors() {
                if tensors
                    .insert(canonical_name(&name), (shard.clone(), info.clone()))
                    .is_some()
                {
                    return Err(Error::invalid(
                        &shard.path,
                        format!("the tensor {name} is stored twice"),
                    ));
                }
            }
        }
        Ok(Self {
            folder: folder.into(),
            tensors,
        })
    }

    pub(super) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn contains(&self, name: &str) -> bool {
        self.tensors.contains_key(name)
    }

    pub(super) fn first_unused(&self) -> Option<&str> {
        self.tensors.keys().next().map(String::as_str)
    }

    pub(super) fn discard(&mut self, unneeded: impl Fn(&str) -> bool) {
        self.tensors.retain(|name, _| !unneeded(name));
    }

    /// Takes a tensor, which must have the shape that the configuration implies.
    pub(super) fn take(&mut self, name: &str, shape: &[usize]) -> Result<SourceTensor> {
        let (shard, info) = self
            .tensors
            .remove(name)
            .ok_or_else(|| Error::invalid(&self.folder, format!("the tensor {name} is missing")))?;
        let float = match info.dtype {
            Dtype::F32 => FloatType::F32,
            Dtype::F16 => FloatType::F16,
            Dtype::BF16 => FloatType::Bf16,
            other => return Err(Error::unsupported(format!("the {other:?} tensor {name}"))),
        };
        if info.shape != shape {
            let reason = format!(
                "{name} has shape {:?}, but config.json implies {shape:?}",
                info.shape
            );
            return Err(Error::invalid(&shard.path, reason));
        }
        let start = shard.data_start + info.data_offsets.0 as u64;
        Ok(SourceTensor {
            name: name.into(),
            shape: info.shape,
            shard,
            start,
            float,
        })
    }
}

/// One spelling for each tensor: without the prefix of a model that wraps an encoder or a language
/// model, and without TensorFlow's names for norms.
fn canonical_name(name: &str) -> String {
    let unwrapped = ["bert.", "roberta.", "language_model."]
        .iter()
        .find_map(|prefix| name.strip_prefix(prefix));
    unwrapped
        .unwrap_or(name)
        .replace("model.language_model.", "model.")
        .replace("LayerNorm.gamma", "LayerNorm.weight")
        .replace("LayerNorm.beta", "LayerNorm.bias")
}

/// The table of tensors that starts a safetensors file, checked against the file's size.
pub(crate) struct ShardHeader {
    data_start: u64,
    metadata: Metadata,
}

impl ShardHeader {
    pub(crate) fn from_file(folder: &Path, name: &str) -> Result<Self> {
        let path = &folder.join(name);
        if !path.is_file() {
            let reason = format!("the weights file {name} is missing");
            return Err(Error::invalid(folder, reason));
        }
        let mut file = File::open(path).map_err(Error::io(path))?;
        let file_size = file.metadata().map_err(Error::io(path))?.len();
        Self::read(path, file_size, |length| {
            let mut bytes = vec![0; length as usize];
            let read = file.rewind().and_then(|()| file.read_exact(&mut bytes));
            read.map(|()| bytes).map_err(Error::io(path))
        })
    }

    /// `read_start` gives exactly so many bytes from the start of the file. Errors name `path`.
    pub(crate) fn read(
        path: &Path,
        file_size: u64,
        mut read_start: impl FnMut(u64) -> Result<Vec<u8>>,
    ) -> Result<Self> {
        const LENGTH_BYTES: usize = 8;
        let start = LENGTH_BYTES as u64;
        if file_size < start {
            return Err(Error::invalid(path, "the file is empty or truncated"));
        }
        let mut length = [0; LENGTH_BYTES];
        length.copy_from_slice(&read_start(start)?);
        if LFS_POINTER.as_bytes().starts_with(&length) {
            return Err(Error::invalid(path, LFS_ADVICE));
        }
        let header_size = u64::from_le_bytes(length);
        if header_size > MAX_TEXT_BYTES.min(file_size - start) {
            let reason =
                format!("truncated, or not safetensors: it claims a header of {header_size} bytes");
            return Err(Error::invalid(path, reason));
        }
        let data_start = start + header_size;
        let metadata: Metadata = serde_json::from_slice(&read_start(data_start)?[LENGTH_BYTES..])
            .map_err(|error| {
            Error::invalid(path, format!("invalid safetensors header: {error}"))
        })?;
        let (found, listed) = (file_size - data_start, metadata.data_len() as u64);
        if found != listed {
            let reason = format!(
                "truncated or damaged: it has {found} bytes of data, and its header lists {listed}"
            );
            return Err(Error::invalid(path, reason));
        }
        Ok(Self {
            data_start,
            metadata,
        })
    }
}

/// A float tensor on disk.
#[derive(Clone)]
pub(super) struct SourceTensor {
    pub(super) name: String,
    pub(super) shape: Vec<usize>,
    shard: Rc<Shard>,
    start: u64,
    float: FloatType,
}

impl SourceTensor {
    pub(super) fn path(&self) -> &Path {
        &self.shard.path
    }

    pub(super) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub(super) fn columns(&self) -> usize {
        self.shape[1..].iter().product()
    }

    /// The part that starts at the row `first`, and has `count` rows.
    pub(super) fn rows(mut self, first: usize, count: usize) -> Self {
        self.start += self.bytes_of(first * self.columns());
        self.shape[0] = count;
        self
    }

    pub(super) fn bytes_of(&self, values: usize) -> u64 {
        values as u64 * self.float.size() as u64
    }

    pub(super) fn read(&self, values: Range<usize>) -> Result<Vec<f32>> {
        let mut bytes = vec![0; values.len() * self.float.size()];
        File::open(self.path())
            .and_then(|mut file| {
                file.seek(SeekFrom::Start(self.start + self.bytes_of(values.start)))?;
                file.read_exact(&mut bytes)
            })
            .map_err(Error::io(self.path()))?;
        Ok(self.float.decode(&bytes))
    }
}
