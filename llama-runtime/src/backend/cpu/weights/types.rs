//! Pairs llama.cpp's weight types with our encodings.

use std::ffi::CStr;
use std::sync::LazyLock;

use llama_kernels::{Codebook, Encoding, Isa};
use llama_sys as sys;

/// A type that our kernels multiply.
pub struct WeightType {
    /// ggml's number for it.
    pub ggml: sys::ggml_type,
    /// Ours.
    pub encoding: Encoding,
    /// Its grid, if it has one.
    pub codebook: Codebook,
    has_grid: bool,
}

static TYPES: LazyLock<Vec<WeightType>> = LazyLock::new(|| {
    let types = 0..sys::GGML_TYPE_COUNT;
    types.filter_map(WeightType::new).collect()
});

impl WeightType {
    /// One for each [`Encoding`].
    pub fn all() -> &'static [Self] {
        &TYPES
    }

    /// `None` for a type that is left to llama.cpp.
    pub fn of(ggml: sys::ggml_type) -> Option<&'static Self> {
        TYPES.iter().find(|known| known.ggml == ggml)
    }

    /// Whether our kernels beat llama.cpp's on a batch of this size. Looking up a grid in memory
    /// costs them more, which takes a third token to repay.
    pub fn is_faster(&self, isa: Isa, batch: usize) -> bool {
        !self.has_grid || isa.has_wide_lookups() || batch > 2
    }

    fn new(ggml: sys::ggml_type) -> Option<Self> {
        // SAFETY: the type is in range. Its name, if it has one, and its grid are static.
        unsafe {
            let name = CStr::from_ptr(sys::ggml_type_name(ggml).as_ref()?);
            let is_named = |encoding: &&Encoding| encoding.name().as_bytes() == name.to_bytes();
            let (&encoding, grid) = (
                Encoding::ALL.iter().find(is_named)?,
                sys::lrs_weight_grid(ggml),
            );
            let codebook = if grid.entries == 0 {
                Codebook::EMPTY
            } else {
                let weights = std::slice::from_raw_parts(grid.weights, grid.entries * grid.width);
                Codebook::new(weights, grid.width)
            };
            Some(Self {
                ggml,
                encoding,
                codebook,
                has_grid: grid.entries > 0,
            })
        }
    }
}
