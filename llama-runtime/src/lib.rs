//! Runs the KV cache and the kernels of llama-rs inside llama.cpp's graphs. Applications want the
//! `llama` crate.
//!
//! Each module uses only those before it: [`ggml`], [`ops`], [`backend`], [`cache`].

#![warn(missing_docs)]

pub mod backend;
pub mod cache;
mod error;
pub mod ggml;
pub mod ops;
mod random;
pub mod trial;

pub use error::{Error, Result, callback};
pub(crate) use error::{catch, unsupported};
