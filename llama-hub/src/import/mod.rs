//! Converts a folder of safetensors to one GGUF file.

mod architecture;
mod bert;
mod checkpoint;
mod config;
mod converter;
mod decoder;
mod rope;
mod sentence;
mod tokenizer;
mod transform;

use std::path::{Path, PathBuf};

use llama_gguf::Header;

use crate::error::Result;
use crate::progress::Progress;
use crate::quantizer::Quantizer;
use crate::weights::Weights;
use architecture::Architecture;
use checkpoint::Checkpoint;
use config::{Config, Family, Metadata};
use converter::{Converter, TensorWriter};

pub(crate) use checkpoint::{INDEX, SINGLE_FILE, ShardHeader, shard_names};
pub(crate) use config::CONFIG;
pub(crate) use sentence::pooling_file;

/// The files with fixed names that an import reads, where they exist.
pub(crate) const SETTINGS_FILES: [&str; 9] = [
    CONFIG,
    INDEX,
    tokenizer::TOKENIZER,
    tokenizer::TOKENIZER_CONFIG,
    tokenizer::SPECIAL_TOKENS,
    tokenizer::GENERATION_CONFIG,
    tokenizer::CHAT_TEMPLATE,
    sentence::MODULES,
    sentence::SENTENCE_CONFIG,
];

/// Refuses another architecture from `config.json` alone.
pub(crate) fn check_architecture(folder: &Path) -> Result<()> {
    Config::read(folder).map(drop)
}

/// A folder of safetensors, and the type to convert it to.
pub(crate) struct Import<'a> {
    pub(crate) folder: PathBuf,
    /// What stays the same when the model is updated: its canonical folder, or `owner/repo`.
    pub(crate) origin: PathBuf,
    pub(crate) weights: Weights,
    pub(crate) quantizer: &'a dyn Quantizer,
}

impl Import<'_> {
    pub(crate) fn name(&self) -> String {
        let name = self.origin.file_name().unwrap_or_default();
        name.to_string_lossy().into()
    }

    /// The canonical paths of the files that the import reads.
    pub(crate) fn files(&self) -> Result<Vec<PathBuf>> {
        let names = SETTINGS_FILES
            .map(String::from)
            .into_iter()
            .chain(pooling_file(&self.folder)?)
            .chain(shard_names(&self.folder)?);
        Ok(names
            .filter_map(|name| self.folder.join(name).canonicalize().ok())
            .collect())
    }

    /// Makes every check of [`write`](Self::write) that needs no weights, which may be missing.
    /// `read_header` is asked for each shard's list of tensors, once the settings have passed.
    pub(crate) fn check(
        &self,
        read_header: &mut dyn FnMut(&str) -> Result<ShardHeader>,
    ) -> Result<()> {
        let (model, mut header) = self.read_config()?;
        model.write_tokenizer(&self.folder, &mut header)?;
        self.map_tensors(&*model, read_header, &mut header)
            .map(drop)
    }

    pub(crate) fn write(
        &self,
        output: &Path,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<()> {
        let (model, mut header) = self.read_config()?;
        // Tensors come first: their shapes bound the vocabulary by the size of the files.
        let mut read_header = |file: &str| ShardHeader::from_file(&self.folder, file);
        let tensors = self.map_tensors(&*model, &mut read_header, &mut header)?;
        model.write_tokenizer(&self.folder, &mut header)?;
        let name = self.name();
        header.set("general.name", name.as_str());
        tensors.write(header, &name, output, progress)
    }

    fn read_config(&self) -> Result<(Box<dyn Architecture>, Header)> {
        let config = Config::read(&self.folder)?;
        let mut metadata = Metadata::new(config.family);
        let model: Box<dyn Architecture> = match config.family {
            Family::Bert | Family::XlmRoberta => {
                Box::new(bert::Encoder::read(&self.folder, &config, &mut metadata)?)
            }
            _ => Box::new(decoder::Decoder::read(&config, &mut metadata)?),
        };
        Ok((model, metadata.header))
    }

    fn map_tensors(
        &self,
        model: &dyn Architecture,
        read_header: &mut dyn FnMut(&str) -> Result<ShardHeader>,
        header: &mut Header,
    ) -> Result<TensorWriter<'_>> {
        let mut converter = Converter::new(Checkpoint::open(&self.folder, read_header)?);
        model.map_tensors(&mut converter)?;
        converter.assign_types(&model.shape(), self.weights, self.quantizer, header)
    }
}
