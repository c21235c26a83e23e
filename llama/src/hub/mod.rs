//! Turns the name of a model into a local GGUF file: downloads from Hugging Face, and imports
//! safetensors.
//!
//! ```no_run
//! let hub = llama::hub::Hub::from_env();
//! let gguf = hub.resolve("HuggingFaceTB/SmolLM3-3B:q4_k_m", |progress| {
//!     eprint!("\r{}: {} of {} bytes", progress.name, progress.done, progress.total);
//! })?;
//! # Ok::<(), llama::hub::Error>(())
//! ```
//!
//! Downloads share the standard Hugging Face cache with other tools. Work that is interrupted
//! leaves no file that looks whole, and any number of processes may use the caches at once.

mod quantizer;

pub use llama_hub::{Error, HubWith, Progress, Result, Stage, Weights, cache_dir};
pub use quantizer::LlamaCppQuantizer;

/// Finds, downloads and imports models. [`HubWith`] lists its methods, and the names of models.
pub type Hub = HubWith<LlamaCppQuantizer>;
