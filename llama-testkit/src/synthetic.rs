//! The builder.

use std::io;
use std::path::Path;

use llama_gguf::{Header, TensorType};
use tempfile::TempPath;

use crate::{Kind, encoder, layout};

/// Describes a synthetic model. The same description always gives the same bytes.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Synthetic {
    pub(crate) kind: Kind,
    pub(crate) layers: usize,
    pub(crate) heads: usize,
    pub(crate) kv_heads: usize,
    pub(crate) head_size: usize,
    pub(crate) width: usize,
    pub(crate) feed_forward: usize,
    pub(crate) experts: usize,
    pub(crate) vocabulary: usize,
    pub(crate) context: usize,
    pub(crate) window: usize,
    pub(crate) weights: TensorType,
    pub(crate) seed: u64,
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        pub fn $name(self, $name: $type) -> Self {
            Self { $name, ..self }
        }
    )*};
}

impl Synthetic {
    /// A tiny model, of about half a megabyte.
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            layers: 2,
            heads: 4,
            kv_heads: 2,
            head_size: if kind == Kind::WideKeys { 128 } else { 64 },
            width: 128,
            feed_forward: 128,
            experts: 0,
            vocabulary: 320,
            context: 4096,
            window: 32,
            weights: TensorType::F16,
            seed: 0,
        }
    }

    /// The shape of Llama 3.1 8B, with `Q4_0` weights: 4.5 GB.
    pub fn llama_8b() -> Self {
        Self::new(Kind::Llama)
            .layers(32)
            .heads(32, 8)
            .head_size(128)
            .width(4096)
            .feed_forward(14_336)
            .vocabulary(128_256)
            .context(131_072)
            .weights(TensorType::Q4_0)
    }

    /// The numbers of query heads and KV heads; 4 and 2 by default.
    pub fn heads(self, heads: usize, kv_heads: usize) -> Self {
        Self {
            heads,
            kv_heads,
            ..self
        }
    }

    setters! {
        /// The number of layers, 2 by default. Kinds whose layers alternate need an even number.
        layers: usize,
        /// The size of a head's values, and in most kinds of its keys; 64 by default.
        head_size: usize,
        /// The embedding's size, 128 by default. Some architectures fix it at heads × head size.
        width: usize,
        /// The feed-forward layers' inner size, 128 by default.
        feed_forward: usize,
        /// For [`Kind::Llama`], a number of experts, of which each token uses two; none by default.
        experts: usize,
        /// The number of tokens: 320 by default, and at least 260.
        vocabulary: usize,
        /// The trained context, 4,096 by default.
        context: usize,
        /// The sliding window of the kinds that have one, 32 by default.
        window: usize,
        /// The type of the matrices, f16 by default.
        weights: TensorType,
        /// Selects other weights of the same shape.
        seed: u64,
    }

    /// Writes the model to `path`.
    ///
    /// # Errors
    /// If a quantized row is not a multiple of 32 values, or the file cannot be written.
    pub fn write(&self, path: impl AsRef<Path>) -> io::Result<()> {
        layout::model(self).write(path.as_ref(), self.seed)
    }

    /// Writes the model to a temporary file, which lasts as long as the result.
    ///
    /// # Panics
    /// Where [`write`](Self::write) fails.
    pub fn file(&self) -> TempPath {
        temporary(|path| self.write(path))
    }

    /// As [`file`](Self::file), with the metadata changed by `edit`.
    pub fn edited_file(&self, edit: impl FnOnce(&mut Header)) -> TempPath {
        let mut model = layout::model(self);
        edit(&mut model.header);
        temporary(|path| model.write(path, self.seed))
    }

    /// As [`file`](Self::file), with the first weight of a tensor set to `value`. In a `Q8_0` or
    /// `Q4_0` tensor, the first scale is.
    pub fn broken_file(&self, tensor: &str, value: f32) -> TempPath {
        temporary(|path| layout::model(self).write_broken(path, self.seed, tensor, value))
    }

    /// Writes to a temporary file a BERT encoder of this size, whatever the kind. It pools by the
    /// mean, or with `ranks` is a cross-encoder.
    pub fn encoder_file(&self, ranks: bool) -> TempPath {
        self.edited_encoder_file(ranks, |_| {})
    }

    /// As [`encoder_file`](Self::encoder_file), with the metadata changed by `edit`.
    pub fn edited_encoder_file(&self, ranks: bool, edit: impl FnOnce(&mut Header)) -> TempPath {
        let mut model = encoder::model(self, ranks);
        edit(&mut model.header);
        temporary(|path| model.write(path, self.seed))
    }

    /// As [`broken_file`](Self::broken_file), for an [`encoder_file`](Self::encoder_file).
    pub fn broken_encoder_file(&self, ranks: bool, tensor: &str, value: f32) -> TempPath {
        temporary(|path| encoder::model(self, ranks).write_broken(path, self.seed, tensor, value))
    }

    /// Writes to a temporary file a LoRA adapter for this model, which changes each of its
    /// attention matrices by about half their size.
    ///
    /// # Panics
    /// If the file cannot be written.
    pub fn adapter_file(&self) -> TempPath {
        temporary(|path| layout::model(self).adapter().write(path, !self.seed))
    }
}

pub(crate) fn temporary(write: impl FnOnce(&Path) -> io::Result<()>) -> TempPath {
    let path = tempfile::NamedTempFile::with_suffix(".gguf")
        .expect("cannot create a temporary file")
        .into_temp_path();
    write(&path).expect("cannot write a synthetic model");
    path
}
