//! The entry point.

use std::path::{Path, PathBuf};

use crate::cache;
use crate::download::{Files, Request, Wanted};
use crate::error::{Error, Result};
use crate::import::Import;
use crate::progress::Progress;
use crate::quantizer::{NoQuantizer, Quantizer};
use crate::settings::{Settings, Token};
use crate::source::Source;
use crate::weights::Weights;

/// A hub without llama.cpp's quantizer: it imports to `f16`, `bf16`, `q8_0` and `q4_0`.
pub type Hub = HubWith<NoQuantizer>;

/// Finds, downloads and imports models, with the quantizer `Q`.
///
/// A model is named by one of:
///
/// | Name | Meaning |
/// |---|---|
/// | `model.gguf` | That file |
/// | `folder` | A folder with `config.json`, `tokenizer.json` and safetensors |
/// | `owner/repo` | A repository: its default GGUF file, or else its safetensors |
/// | `owner/repo:Q4_K_M` | That GGUF file; for safetensors, those [`Weights`] |
///
/// A local path wins over a repository of the same name, unless the name starts with `hf:`.
#[derive(Clone, Debug)]
pub struct HubWith<Q> {
    settings: Settings,
    weights: Weights,
    quantizer: Q,
}

impl<Q: Quantizer + Default> HubWith<Q> {
    /// Follows `HF_HOME`, `HF_HUB_CACHE`, `HF_ENDPOINT`, `HF_TOKEN`, `HF_HUB_OFFLINE` and
    /// `LLAMA_RS_CACHE`. Nothing is read or created until a model is asked for.
    pub fn from_env() -> Self {
        Self {
            settings: Settings::from_env(),
            weights: Weights::default(),
            quantizer: Q::default(),
        }
    }

    /// The weight type of imports, `f16` by default. A type in the model's name wins over it.
    #[must_use]
    pub fn weights(mut self, weights: Weights) -> Self {
        self.weights = weights;
        self
    }

    /// Whether to use only what is cached, and make no connection.
    #[must_use]
    pub fn offline(mut self, offline: bool) -> Self {
        self.settings.offline = offline;
        self
    }

    /// The address of the hub or a mirror.
    #[must_use]
    pub fn endpoint(mut self, url: impl Into<String>) -> Self {
        self.settings.endpoint = url.into();
        self
    }

    /// The access token, or `None` to send none.
    #[must_use]
    pub fn token(mut self, token: Option<String>) -> Self {
        self.settings.token = token.map_or(Token::None, Token::Given);
        self
    }

    /// The Hugging Face cache, which holds downloads.
    #[must_use]
    pub fn download_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.hub_cache = Some(folder.into());
        self
    }

    /// The folder to use in place of [`cache_dir`](crate::cache_dir), which holds imports.
    #[must_use]
    pub fn cache_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.own_cache = Some(folder.into());
        self
    }

    /// The local GGUF file of `model`, downloaded and imported if the caches lack it.
    ///
    /// For a split model this is the first part, and the others lie beside it. A local file is
    /// returned unread. `progress` is called only while there is work to do.
    ///
    /// # Errors
    /// If the model cannot be found, downloaded or imported.
    pub fn resolve(
        &self,
        model: impl AsRef<Path>,
        mut progress: impl FnMut(Progress<'_>),
    ) -> Result<PathBuf> {
        match self.locate(model.as_ref(), Wanted::Any, &mut progress)? {
            Files::Gguf(path) => Ok(path),
            Files::Safetensors(model) => {
                let cache = self
                    .settings
                    .own_cache
                    .as_ref()
                    .ok_or(Error::NoCacheFolder)?;
                cache::imported(cache, &model, &mut progress)
            }
        }
    }

    /// Imports the safetensors of `model`, a folder or a repository, to the GGUF file `output`.
    ///
    /// Weights are streamed, so memory does not grow with the model. `output` is replaced only
    /// once the new file is whole.
    ///
    /// # Errors
    /// [`Error::Unsupported`] for another architecture or tokenizer; otherwise an error that names
    /// the file or repository at fault.
    pub fn import(
        &self,
        model: impl AsRef<Path>,
        output: impl AsRef<Path>,
        mut progress: impl FnMut(Progress<'_>),
    ) -> Result<()> {
        match self.locate(model.as_ref(), Wanted::Safetensors, &mut progress)? {
            Files::Gguf(path) => Err(Error::invalid(
                &path,
                "this is a file; import takes a folder or a repository of safetensors",
            )),
            Files::Safetensors(model) => {
                let output = output.as_ref();
                if let Ok(existing) = output.canonicalize()
                    && model.files()?.contains(&existing)
                {
                    let reason = "the output would replace a file of the model itself";
                    return Err(Error::invalid(output, reason));
                }
                model.write(output, &mut progress)
            }
        }
    }

    fn locate(
        &self,
        model: &Path,
        wanted: Wanted,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Files<'_>> {
        let (weights, quantizer) = (self.weights, &self.quantizer);
        match Source::of(model)? {
            Source::File(path) => Ok(Files::Gguf(path.into())),
            Source::Folder(folder) => Ok(Files::Safetensors(Import {
                folder: folder.into(),
                origin: folder.canonicalize().map_err(Error::io(folder))?,
                weights,
                quantizer,
            })),
            Source::Repository { id, variant } => {
                let request = Request {
                    id,
                    variant,
                    wanted,
                    weights,
                    quantizer,
                };
                request.fetch(&self.settings, progress)
            }
        }
    }
}
