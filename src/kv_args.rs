//! The options that choose the KV cache.

use anyhow::{Context, Result};
use clap::error::ErrorKind;
use llama::{Defer, Dequantize, KvCache, KvType, Side};

use crate::stderr::note;

#[derive(clap::Args)]
#[command(next_help_heading = "KV cache")]
pub struct KvArgs {
    /// The cache's type, or KEYS/VALUES; commands that compare take a list [default: f16]
    #[arg(long, value_name = "TYPE", value_delimiter = ',', value_parser = parse_cache)]
    kv: Vec<KvCache>,
    /// The type of keys, as in llama.cpp
    #[arg(long, value_name = "TYPE", conflicts_with = "kv")]
    cache_type_k: Option<KvType>,
    /// The type of values, as in llama.cpp
    #[arg(long, value_name = "TYPE", conflicts_with = "kv")]
    cache_type_v: Option<KvType>,
    /// Take the most accurate type whose cache fits in this size, such as 2GiB
    #[arg(long, value_name = "SIZE", value_parser = parse_bytes, conflicts_with_all = ["kv", "cache_type_k", "cache_type_v"])]
    kv_budget: Option<usize>,
    /// Keep the latest N tokens in f16 (the residual window), or also all keys during the prompt
    /// [default: 128; off for q8_0 and q4_0]
    #[arg(long, value_name = "N|prompt|off")]
    defer: Option<Defer>,
    /// Quantize without calibrating each channel's mean and scale first
    #[arg(long)]
    no_calibration: bool,
    /// When to expand the cache to f16 for llama.cpp's attention [default: auto]
    #[arg(long, value_name = "auto|always|never")]
    dequantize: Option<Dequantize>,
    /// Keep the cache off the GPU, and attend on the CPU
    #[arg(long)]
    no_kv_offload: bool,
    /// Use only llama.cpp's own cache and kernels: the baseline
    #[arg(long)]
    pub stock: bool,
}

fn parse_cache(text: &str) -> llama::Result<KvCache> {
    let cache: KvCache = text.parse()?;
    if !text.contains('/') && !cache.keys().serves(Side::Values) {
        note!(
            "{} stores only keys, so values are {}",
            cache.keys(),
            cache.values()
        );
    }
    Ok(cache)
}

fn parse_bytes(text: &str) -> Result<usize> {
    let bytes = parse_size::parse_size(text.trim());
    Ok(bytes
        .context("give a size such as 512MiB or 2GB")?
        .try_into()?)
}

pub fn usage_error(message: impl std::fmt::Display) -> anyhow::Error {
    clap::Error::raw(ErrorKind::InvalidValue, format!("{message}\n")).into()
}

impl KvArgs {
    /// The cache of a command that takes only one.
    pub fn single(&self) -> Result<KvCache> {
        let [cache] = self
            .list()?
            .try_into()
            .map_err(|_| usage_error("this command takes one KV type, not a list"))?;
        Ok(cache)
    }

    /// The caches to compare; at least one.
    pub fn list(&self) -> Result<Vec<KvCache>> {
        let [keys, values] =
            [self.cache_type_k, self.cache_type_v].map(|kind| kind.unwrap_or(KvType::F16));
        let caches = if self.kv.is_empty() {
            &[self
                .kv_budget
                .map_or(KvCache::pair(keys, values), KvCache::within)][..]
        } else {
            &self.kv
        };
        caches
            .iter()
            .map(|cache| self.configure(cache.clone()))
            .collect()
    }

    /// Whether the user chose types, by name or by a budget.
    pub fn names_types(&self) -> bool {
        let sides = self.cache_type_k.or(self.cache_type_v);
        !self.kv.is_empty() || sides.is_some() || self.kv_budget.is_some()
    }

    /// Applies every option but the types.
    pub fn configure(&self, cache: KvCache) -> Result<KvCache> {
        let mut cache = self.defer.into_iter().fold(cache, KvCache::defer);
        if self.no_calibration {
            cache = cache.no_calibration();
        }
        cache = self.dequantize.into_iter().fold(cache, KvCache::dequantize);
        if self.no_kv_offload {
            cache = cache.keep_on_cpu();
        }
        if self.stock {
            cache = cache.stock();
        }
        if let Ok(folder) = llama::hub::cache_dir() {
            cache = cache.calibration_folder(folder.join("calibrations"));
        }
        cache.check().map_err(usage_error)?;
        Ok(cache)
    }
}
