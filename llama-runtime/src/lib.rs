//! Runs the KV cache and the kernels of llama-rs inside llama.cpp's graphs. Applications want the
//! `llama` crate.

#![warn(missing_docs)]

pub mod backend;
pub mod cache;
pub mod ggml;
pub mod ops;
pub mod trial;

/// Why an operation failed.
pub type Error = String;
/// The result of an operation of the runtime.
pub type Result<T, E = Error> = std::result::Result<T, E>;
