//! The crate's one error type.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// A result whose error is this crate's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Everything that can go wrong. Each message names its cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A model or adapter file cannot be used.
    #[error("{} {problem}", path.display())]
    ModelFile {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: FileProblem,
    },
    /// Reading or writing a file failed.
    #[error("{}: {error}", path.display())]
    Io {
        /// The file.
        path: PathBuf,
        /// The operating system's reason.
        error: io::Error,
    },
    /// A saved state or calibration is damaged, or belongs to another model. Nothing was changed.
    #[error("the {what} {problem}")]
    Stored {
        /// Which of them it is.
        what: &'static str,
        /// What is wrong with it.
        problem: String,
    },
    /// An argument is out of range or malformed. Nothing was changed.
    #[error("{0}")]
    InvalidArgument(String),
    /// The model, the machine or this build cannot do what was asked.
    #[error("{0}")]
    Unsupported(String),
    /// A sequence would outgrow the context. Nothing was changed.
    #[error(
        "{}{needed} tokens do not fit in a context of {capacity}",
        if needed.abs_diff(*capacity) == 1 { "at least " } else { "" }
    )]
    ContextFull {
        /// The length that the sequence would reach. A text that is far too long is not counted,
        /// and gives the lower bound `capacity + 1`.
        needed: usize,
        /// The most that it can hold.
        capacity: usize,
    },
    /// An input to an [`Embedder`](crate::Embedder) has too many tokens. Nothing was evaluated.
    #[error("input {index} is longer than the model's limit of {max_tokens} tokens")]
    InputTooLong {
        /// Its index among the inputs.
        index: usize,
        /// The most tokens that an input may have.
        max_tokens: usize,
    },
    /// The model wrote something that does not parse as what was asked of it.
    #[error("cannot use the model's answer: {reason}")]
    Output {
        /// What is wrong with it.
        reason: String,
        /// What the model wrote.
        text: String,
    },
    /// The model computed NaN or infinity. The context is [poisoned](Self::Poisoned), since its
    /// cache may hold them.
    #[error("the model computed {what} that are NaN or infinite: its weights may be damaged")]
    NotFinite {
        /// Where they were found.
        what: &'static str,
    },
    /// An allocation failed. One of llama.cpp's is [`Native`](Self::Native) instead.
    #[error("out of memory for {bytes} bytes of {what}")]
    OutOfMemory {
        /// What it was for.
        what: &'static str,
        /// How much was needed.
        bytes: usize,
    },
    /// An [`Engine`](crate::Engine)'s queue is full. Try again when a request has ended.
    #[error("the engine's queue is full")]
    Busy,
    /// A [`Cancel`](crate::Cancel) stopped the work.
    #[error("cancelled")]
    Cancelled,
    /// llama.cpp refused or failed.
    #[error("could not {action}: {reason}")]
    Native {
        /// What was being done.
        action: &'static str,
        /// llama.cpp's exception or error log.
        reason: String,
    },
    /// A model could not be downloaded or imported.
    #[cfg(feature = "hub")]
    #[error(transparent)]
    Hub(#[from] llama_hub::Error),
    /// An earlier native failure left this object in an unknown state. Drop it and make another.
    #[error("this object cannot be used after an earlier failure: {0}")]
    Poisoned(String),
}

impl From<crate::UnknownKvType> for Error {
    fn from(error: crate::UnknownKvType) -> Self {
        Self::InvalidArgument(error.to_string())
    }
}

impl Error {
    pub(crate) fn runtime(action: &'static str, error: llama_runtime::Error) -> Self {
        let reason = error.to_string();
        match error {
            llama_runtime::Error::Unsupported(_) | llama_runtime::Error::Environment(_) => {
                Self::Unsupported(reason)
            }
            llama_runtime::Error::OutOfMemory(what, bytes) => Self::OutOfMemory { what, bytes },
            _ => Self::Native { action, reason },
        }
    }

    pub(crate) fn io(path: &Path, error: io::Error) -> Self {
        let path = path.to_owned();
        Self::Io { path, error }
    }
}

/// Why a model or adapter file cannot be used.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileProblem {
    /// Nothing is at that path.
    Missing,
    /// It has no bytes.
    Empty,
    /// It ends before its contents do.
    Truncated,
    /// It is in another format, or is a folder.
    NotGguf,
    /// It is GGUF, but cannot be loaded for this reason.
    Rejected(String),
}

impl fmt::Display for FileProblem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing => f.write_str("does not exist"),
            Self::Empty => f.write_str("is empty"),
            Self::Truncated => f.write_str("is truncated: download or copy it again"),
            Self::NotGguf => f.write_str("is not a GGUF file"),
            Self::Rejected(reason) => write!(f, "cannot be loaded: {reason}"),
        }
    }
}

/// Returns [`Error::InvalidArgument`] with the formatted message unless the condition holds.
macro_rules! require {
    ($condition:expr, $($message:tt)+) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::Error::InvalidArgument(format!($($message)+)));
        }
    };
}
pub(crate) use require;

/// Fails with [`Error::ContextFull`] unless so many tokens fit.
pub(crate) fn require_fit(needed: usize, capacity: usize) -> Result<()> {
    if needed > capacity {
        return Err(Error::ContextFull { needed, capacity });
    }
    Ok(())
}

/// Checks that a named setting lies in its range. NaN lies in none.
pub(crate) fn require_in<T: PartialOrd + fmt::Display>(
    name: &str,
    value: T,
    range: std::ops::RangeInclusive<T>,
) -> Result<()> {
    let (low, high) = (range.start(), range.end());
    require!(
        range.contains(&value),
        "{name} must be from {low} to {high}, not {value}"
    );
    Ok(())
}
