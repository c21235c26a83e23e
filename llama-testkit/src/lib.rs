//! Seeded synthetic GGUF models for tests and benchmarks.
//!
//! ```
//! use llama_testkit::{Kind, Synthetic};
//!
//! let file = Synthetic::new(Kind::Llama).head_size(80).heads(7, 1).file();
//! assert!(file.is_file());
//! ```
//!
//! The weights are random, and scaled so that attention scores have a deviation of about 3.
//! Attention is then peaked, and a wrong key changes the logits.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod blueprint;
mod encoder;
pub mod fuzz;
mod kind;
mod layout;
mod rope;
mod synthetic;
pub mod vocabulary;

pub use kind::Kind;
pub use llama_gguf::{Header, TensorType, Token, TokenKind, Value};
pub use rope::RopeKind;
pub use synthetic::Synthetic;
pub use tempfile::TempPath;
