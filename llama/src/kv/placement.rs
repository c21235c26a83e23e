//! The settings of a cache that concern devices and their memory.

use std::str::FromStr;

use super::settings::{CalibrationSource, keyword};
use super::{KvCache, KvType};
use crate::{Error, Result};

/// When a layer expands its cache to f16 on every pass, for llama.cpp's flash attention.
/// Parses from `auto`, `always` or `never`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dequantize {
    /// Only where its device has no native kernel for the batch, or is faster without it.
    #[default]
    Auto,
    /// In every layer, on the CPU too. An `f16` cache has nothing to expand.
    Always,
    /// Nowhere: a device without a native kernel is an error when the context is created.
    Never,
}

impl FromStr for Dequantize {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let words = [
            ("auto", Self::Auto),
            ("always", Self::Always),
            ("force", Self::Always),
            ("never", Self::Never),
            ("forbid", Self::Never),
        ];
        keyword(text, &words, "`auto`, `always` or `never`")
    }
}

impl KvCache {
    /// The most accurate type whose cache takes at most `bytes`, that the model's devices can run,
    /// and that fits their free memory with its scratch.
    ///
    /// The choice is made for each context. [`Context::kv_cache`](crate::Context::kv_cache) and
    /// [`Probe::kv_cache`](crate::Probe::kv_cache) tell it. Until then the types read as `f16`.
    pub fn within(bytes: usize) -> Self {
        Self {
            budget: Some(bytes),
            ..Self::default()
        }
    }

    /// Forces or forbids the dequantize path.
    pub fn dequantize(mut self, dequantize: Dequantize) -> Self {
        self.dequantize = dequantize;
        self
    }

    /// Keeps the cache in the CPU's memory, and attends there, while the weights stay on the GPU.
    pub fn keep_on_cpu(mut self) -> Self {
        self.on_cpu = true;
        self
    }

    /// These settings with a type in place of the budget.
    pub(crate) fn retyped(&self, kind: KvType) -> Self {
        Self {
            types: Self::new(kind).types,
            budget: None,
            ..self.clone()
        }
    }

    /// A type with its defaults, but for what is asked of devices here.
    pub(crate) fn plain(&self, kind: KvType) -> Self {
        let forbidden = self.dequantize == Dequantize::Never;
        Self {
            dequantize: if forbidden {
                Dequantize::Never
            } else {
                Dequantize::Auto
            },
            on_cpu: self.on_cpu,
            stock: self.stock && kind.is_stock(),
            ..Self::new(kind)
        }
    }

    /// Whether this is the cache that calibrates.
    pub(crate) fn is_observing(&self) -> bool {
        matches!(self.calibration, CalibrationSource::Observe(_))
    }

    /// Whether llama.cpp's own cache would do all that was asked.
    pub(crate) fn allows_stock(&self) -> bool {
        self.has_stock_types() && (!self.asks_for_extras() || self.is_observing())
    }
}
