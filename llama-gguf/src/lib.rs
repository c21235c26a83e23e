//! Writes GGUF model files, streaming and atomically.
//!
//! Describe the file in a [`Header`], then feed its tensors to the [`Writer`] in the same order.
//!
//! ```
//! use llama_gguf::{Header, TensorType};
//!
//! let folder = tempfile::tempdir()?;
//! let mut header = Header::default();
//! header.set("general.architecture", "example");
//! header.add_tensor("ones", &[2, 32], TensorType::Q8_0)?;
//! let mut writer = header.create(&folder.path().join("example.gguf"))?;
//! writer.write_values(&[1.0; 64])?;
//! writer.finish()?;
//! # Ok::<(), std::io::Error>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod encoding;
mod folders;
mod partial;
mod value;
mod vocabulary;
mod writer;

pub use encoding::{FloatType, TensorType};
pub use folders::{cache_folder, expand_home};
pub use partial::{PartialFile, Readers};
pub use value::Value;
pub use vocabulary::{Token, TokenKind};
pub use writer::{Header, Writer};
