//! Turns the name of a model into a local GGUF file: downloads from Hugging Face, and imports
//! safetensors.
//!
//! ```no_run
//! let hub = llama_hub::Hub::from_env();
//! let gguf = hub.resolve("HuggingFaceTB/SmolLM2-135M-Instruct", |progress| {
//!     eprint!("\r{}: {} of {} bytes", progress.name, progress.done, progress.total);
//! })?;
//! # Ok::<(), llama_hub::Error>(())
//! ```
//!
//! Downloads share the standard Hugging Face cache with other tools. Work that is interrupted
//! leaves no file that looks whole, and any number of processes may use the caches at once.
//!
//! This crate does not link llama.cpp. `llama::hub::Hub` is the same [`Hub`] with llama.cpp's
//! [`Quantizer`], and so can also import to K-quants and I-quants.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod cache;
mod download;
mod error;
mod files;
mod hub;
mod import;
mod progress;
mod quantizer;
mod settings;
mod source;
mod weights;

// Only its features matter; Cargo.toml says why.
#[cfg(target_os = "ios")]
use sysinfo as _;

pub use error::{Error, Result};
pub use hub::{Hub, HubWith};
pub use progress::{Progress, Stage};
pub use quantizer::{Matrix, ModelShape, NoQuantizer, Quantizer};
pub use settings::cache_dir;
pub use weights::Weights;
