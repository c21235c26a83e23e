//! What an import needs from each kind of model.

use std::path::Path;

use llama_gguf::Header;

use super::converter::Converter;
use crate::error::Result;
use crate::quantizer::ModelShape;

/// A model whose `config.json` has been checked.
pub(super) trait Architecture {
    fn shape(&self) -> ModelShape;

    /// Takes each tensor that the model computes with, and discards those known to be unused.
    fn map_tensors(&self, converter: &mut Converter) -> Result<()>;

    fn write_tokenizer(&self, folder: &Path, header: &mut Header) -> Result<()>;
}
