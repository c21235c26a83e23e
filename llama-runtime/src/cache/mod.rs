//! Our KV cache inside llama.cpp's graphs.
//!
//! llama.cpp goes on tracking which cell holds which token. We hold the rows, as byte tensors, and
//! add our own [nodes](crate::ops) that write them and attend to them.

mod adopt;
mod attention;
mod dequantize;
mod hooks;
mod inputs;
mod layers;
mod observe;
mod rope;
mod route;
mod shift;
mod state;

use std::collections::BTreeMap;

use llama_kernels::{ChannelStatistics, KvType};

pub use adopt::Caches;
pub use route::{Dequantize, Stock};

/// For each layer that stores rows: the statistics of its keys and of its values, by head and channel.
pub type Statistics = BTreeMap<i32, [Vec<ChannelStatistics>; 2]>;

/// What the caches of a context are to be.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The types of keys and values.
    pub types: [KvType; 2],
    /// How many of the latest tokens the residual window serves; 0 for none.
    pub window: usize,
    /// Whether keys are also kept as f16 until [`Caches::convert_deferred_keys`].
    pub defer_prompt: bool,
    /// The most tokens in a pass.
    pub micro_batch: usize,
    /// Conditions the rows of the layers that it names.
    pub statistics: std::sync::Arc<Statistics>,
    /// Gathers statistics instead, spreading rows over this many positions.
    pub observe: Option<usize>,
    /// When attention reads an f16 expansion of the cache.
    pub dequantize: Dequantize,
    /// Leaves every cache to llama.cpp, and only checks that its devices can write it.
    pub stock: Option<Stock>,
}
