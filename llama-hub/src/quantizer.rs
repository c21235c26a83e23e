//! The interface to llama.cpp's quantizer, which this crate does not link.

use std::io;

use llama_gguf::TensorType;

/// Chooses and encodes the tensor types of the K-quant and I-quant [`Weights`](crate::Weights).
///
/// `llama::hub::Hub` has llama.cpp's.
pub trait Quantizer {
    /// The type of each of `matrices`, which are all of the model's, in the order of its layers.
    /// `file_type` is a `llama_ftype`.
    ///
    /// # Errors
    /// If the quantizer cannot make this file type for this model.
    fn choose_types(
        &self,
        file_type: u32,
        model: &ModelShape,
        matrices: &[Matrix<'_>],
    ) -> io::Result<Vec<TensorType>>;

    /// Encodes whole rows of `columns` finite values.
    ///
    /// # Errors
    /// If the rows do not fit the type.
    fn quantize(&self, rows: &[f32], columns: usize, to: TensorType) -> io::Result<Vec<u8>>;
}

/// The facts of a model that decide which matrices get more bits.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ModelShape {
    /// The GGUF name of the architecture.
    pub architecture: &'static str,
    /// The number of layers.
    pub layers: u32,
    /// Query heads in a layer.
    pub heads: u32,
    /// Key and value heads in a layer.
    pub kv_heads: u32,
}

/// A weight matrix to be quantized.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Matrix<'a> {
    /// Its GGUF name.
    pub name: &'a str,
    /// The number of rows.
    pub rows: usize,
    /// The length of a row.
    pub columns: usize,
}

/// Refuses the types that need llama.cpp, which leaves `f16`, `bf16`, `q8_0` and `q4_0`.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoQuantizer;

impl Quantizer for NoQuantizer {
    fn choose_types(
        &self,
        _: u32,
        _: &ModelShape,
        _: &[Matrix<'_>],
    ) -> io::Result<Vec<TensorType>> {
        Err(needs_llama_cpp())
    }

    fn quantize(&self, _: &[f32], _: usize, _: TensorType) -> io::Result<Vec<u8>> {
        Err(needs_llama_cpp())
    }
}

fn needs_llama_cpp() -> io::Error {
    let reason = "this type needs llama.cpp's quantizer; use `llama::hub::Hub`";
    io::Error::new(io::ErrorKind::Unsupported, reason)
}
