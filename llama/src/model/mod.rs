//! Loaded weights, and what they say about themselves.

pub(crate) mod file;
pub(crate) mod identity;
mod load;
mod metadata;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, RwLock, RwLockReadGuard};

use llama_sys as sys;

use identity::{Files, Identity};
pub use load::ModelOptions;
pub(crate) use metadata::EMBEDS_ONLY;

use crate::grammar::vocabulary::Vocabulary;
use crate::native::Owned;
use crate::{Context, ContextOptions, Result, Tokenizer, kv};

/// A loaded model. Clones are cheap and share the weights, which are freed with the last user.
#[derive(Clone)]
pub struct Model(Arc<Shared>);

struct Shared {
    tokenizer: Tokenizer,
    vocabulary: OnceLock<Arc<Vocabulary>>,
    metadata: BTreeMap<String, String>,
    path: PathBuf,
    trained_context: usize,
    files: Files,
    calibrations: kv::Calibrations,
    writing: Mutex<()>,
    /// Guards the model's list of adapters, which any pass may read.
    adapters: RwLock<()>,
    raw: Owned<sys::llama_model>,
}

// SAFETY: llama.cpp only reads a loaded model, apart from the calls made under the locks.
unsafe impl Sync for Shared {}

impl Model {
    /// Loads a GGUF file with the default [`ModelOptions`]. Of a split model, give the first part.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        ModelOptions::new().open(path)
    }

    /// Loads a model by any name that [`Hub`](crate::hub::Hub) takes, such as `owner/repo`,
    /// downloading and importing it the first time.
    #[cfg(feature = "hub")]
    pub fn from_hub(name: impl AsRef<Path>) -> Result<Self> {
        Self::open(crate::hub::Hub::from_env().resolve(name, |_| {})?)
    }

    /// The tokens as grammars see them. The first call builds a trie of them.
    pub(crate) fn vocabulary(&self) -> Result<Arc<Vocabulary>> {
        let tokenizer = self.tokenizer();
        tokenizer.require_text()?;
        let build = || Vocabulary::of(tokenizer).into();
        Ok(self.0.vocabulary.get_or_init(build).clone())
    }

    fn new(raw: Owned<sys::llama_model>, path: &Path, files: Files) -> Self {
        let metadata = metadata::read(&raw);
        // SAFETY: the model is loaded, and `Shared` keeps it as long as the tokenizer.
        let (tokenizer, trained_context) = unsafe {
            (
                Tokenizer::new(sys::llama_model_get_vocab(raw.as_ptr()), &metadata),
                sys::llama_model_n_ctx_train(raw.as_ptr()),
            )
        };
        Self(Arc::new(Shared {
            tokenizer,
            vocabulary: OnceLock::new(),
            metadata,
            path: path.to_owned(),
            trained_context: trained_context.max(0) as usize,
            files,
            calibrations: kv::Calibrations::default(),
            writing: Mutex::new(()),
            adapters: RwLock::new(()),
            raw,
        }))
    }

    /// Converts between text and this model's tokens.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.0.tokenizer
    }

    /// Allocates a KV cache and compute buffers, for those who want to write the loop themselves.
    pub fn context(&self, options: &ContextOptions) -> Result<Context> {
        Context::new(self, options)
    }

    /// The file that the model was loaded from.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// The sampled part of the [`identity`](Self::identity), which costs nothing.
    pub(crate) fn fingerprint(&self) -> u64 {
        self.0.files.fingerprint()
    }

    /// Tells these weights from others in what users store. The first call may read the whole file.
    pub(crate) fn identity(&self) -> Identity {
        self.0.files.identity()
    }

    pub(crate) fn calibrations(&self) -> &kv::Calibrations {
        &self.0.calibrations
    }

    pub(crate) fn as_ptr(&self) -> *mut sys::llama_model {
        self.0.raw.as_ptr()
    }

    /// Hold this to create a native context, which writes to the model.
    pub(crate) fn lock(&self) -> MutexGuard<'_, ()> {
        let writing = &self.0.writing;
        writing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Hold this to use a native context.
    pub(crate) fn lock_shared(&self) -> RwLockReadGuard<'_, ()> {
        self.0
            .adapters
            .read()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Hold this to load or free an adapter. No context is created or used meanwhile.
    pub(crate) fn lock_exclusive(&self) -> impl Sized {
        let writing = self.lock();
        (
            writing,
            self.0
                .adapters
                .write()
                .unwrap_or_else(PoisonError::into_inner),
        )
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Model").field(&self.path()).finish()
    }
}
