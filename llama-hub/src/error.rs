//! What can go wrong.

use std::io;
use std::path::{Path, PathBuf};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model could not be found, downloaded or imported. Each message is complete by itself.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A local file could not be read or written.
    #[error("{}: {cause}", path.display())]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// What the system reported.
        cause: io::Error,
    },
    /// A file of the model is damaged, or contradicts another.
    #[error("{}: {reason}", path.display())]
    Invalid {
        /// The file, or the model's folder.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The model uses something that the importer does not translate.
    #[error(
        "cannot import {what}; convert this model with llama.cpp's convert_hf_to_gguf.py, or use a GGUF repository"
    )]
    Unsupported {
        /// The architecture, tokenizer or setting.
        what: String,
    },
    /// The quantizer failed, or there is none.
    #[error("cannot quantize to {weights}: {cause}")]
    Quantize {
        /// The name of the weight type.
        weights: &'static str,
        /// What the quantizer reported.
        cause: io::Error,
    },
    /// A model's name is neither an existing path nor of the form `owner/repo`.
    #[error("{}: no such file or folder{hint}", path.display())]
    NoSuchPath {
        /// The name as given.
        path: PathBuf,
        /// Advice for someone who meant a repository; often empty.
        hint: String,
    },
    /// The hub has no such repository, or does not show it to this user.
    #[error(
        "{repository} is not a local file or folder, and the hub has no such repository (HTTP {status}); check the spelling, or set HF_TOKEN if it is private"
    )]
    NoSuchRepository {
        /// `owner/repo`.
        repository: String,
        /// The hub answers 401 when it has no valid token, and 404 otherwise.
        status: u16,
    },
    /// The hub refused access.
    #[error(
        "access to {repository} was refused (HTTP {status}); check the spelling, or if it is gated, accept its terms on its page and set HF_TOKEN"
    )]
    Denied {
        /// `owner/repo`.
        repository: String,
        /// 401 or 403.
        status: u16,
    },
    /// The hub could not be asked, and the cache lacks the model.
    #[error(
        "{repository} is not a local file or folder, is not complete in the cache, and {reason}"
    )]
    Offline {
        /// `owner/repo`.
        repository: String,
        /// Why the hub was not asked, or did not answer.
        reason: String,
    },
    /// A download failed. What arrived is kept, and the next attempt resumes from there.
    #[error("downloading {file} from {repository} failed: {reason}")]
    Download {
        /// `owner/repo`.
        repository: String,
        /// The file's name in the repository.
        file: String,
        /// What went wrong.
        reason: String,
    },
    /// The name selects none of a repository's models, or several.
    #[error("{repository} {problem}; add one of these after a colon: {}", choices.join(", "))]
    Choice {
        /// `owner/repo`.
        repository: String,
        /// What was asked for, and why that is not enough.
        problem: String,
        /// Names that each select one model.
        choices: Vec<String>,
    },
    /// A repository lacks the files of a model.
    #[error("{repository} has no {missing}")]
    Incomplete {
        /// `owner/repo`.
        repository: String,
        /// What it lacks.
        missing: String,
    },
    /// The access token cannot be sent.
    #[error("the Hugging Face token holds spaces or other characters that no token has")]
    InvalidToken,
    /// There is no home folder to put a cache in.
    #[error("there is no home folder for the caches; set HF_HOME and LLAMA_RS_CACHE")]
    NoCacheFolder,
    /// The text names no [`Weights`](crate::Weights).
    #[error("unknown weight type `{0}`; use f16, bf16, q8_0, q6_k, q5_k_m, q4_k_m, q4_0 or iq4_xs")]
    UnknownWeights(String),
}

impl Error {
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |cause| Self::Io {
            path: path.into(),
            cause,
        }
    }

    pub(crate) fn invalid(path: &Path, reason: impl ToString) -> Self {
        Self::Invalid {
            path: path.into(),
            reason: reason.to_string(),
        }
    }

    pub(crate) fn unsupported(what: impl Into<String>) -> Self {
        Self::Unsupported { what: what.into() }
    }
}
