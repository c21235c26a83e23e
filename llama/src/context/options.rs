//! The settings of a context, and their limits.

use std::sync::Arc;
use std::thread;

use llama_sys as sys;

use crate::cancel::Watcher;
use crate::error::{require, require_in};
use crate::{Adapter, Cancel, KvCache, Model, Result};

const DEFAULT_CONTEXT: usize = 8192;
const MAX_CELLS: usize = 1 << 24;
pub(crate) const MAX_MICRO_BATCH: usize = 1 << 15;
/// `GGML_MAX_N_THREADS`.
const MAX_THREADS: usize = 512;
/// `LLAMA_MAX_SEQ`.
pub(crate) const MAX_SEQUENCES: usize = 256;
/// llama.cpp rounds each sequence's cells up to a multiple of this.
const CELL_PADDING: usize = 256;

/// The settings of a [`Context`](crate::Context). They are checked when it is created.
#[derive(Debug, Clone)]
#[must_use]
pub struct ContextOptions {
    pub(crate) context_size: Option<usize>,
    pub(crate) sequences: usize,
    pub(crate) threads: usize,
    pub(crate) micro_batch: usize,
    pub(crate) kv_cache: KvCache,
    pub(crate) adapters: Vec<(Adapter, f32)>,
    pub(crate) watcher: Watcher,
}

impl Default for ContextOptions {
    fn default() -> Self {
        Self {
            context_size: None,
            sequences: 1,
            threads: default_threads(),
            micro_batch: 512,
            kv_cache: KvCache::default(),
            adapters: Vec::new(),
            watcher: Watcher::default(),
        }
    }
}

/// The physical cores, or fewer if the calling thread's affinity or a cgroup's quota allows fewer.
fn default_threads() -> usize {
    let allowed = thread::available_parallelism().map_or(1, usize::from);
    num_cpus::get_physical().min(allowed).min(MAX_THREADS)
}

impl ContextOptions {
    /// The defaults, which each method states.
    pub fn new() -> Self {
        Self::default()
    }

    /// The tokens that each sequence can hold. By default the model's trained context, up to 8,192.
    pub fn context_size(mut self, tokens: usize) -> Self {
        self.context_size = Some(tokens);
        self
    }

    /// The number of independent sequences, up to 256. By default 1.
    pub fn sequences(mut self, sequences: usize) -> Self {
        self.sequences = sequences;
        self
    }

    /// The CPU threads, up to 512. By default one for each physical core, within the process's
    /// affinity and CPU quota.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads;
        self
    }

    /// The tokens evaluated in one pass, up to 32,768. By default 512. llama.cpp calls it `ubatch`.
    pub fn micro_batch(mut self, tokens: usize) -> Self {
        self.micro_batch = tokens;
        self
    }

    /// How keys and values are stored. By default as `f16`.
    pub fn kv_cache(mut self, kv_cache: KvCache) -> Self {
        self.kv_cache = kv_cache;
        self
    }

    /// Also applies a LoRA adapter. A `scale` of 1 is the strength that it was trained at.
    pub fn adapter(mut self, adapter: &Adapter, scale: f32) -> Self {
        self.adapters.push((adapter.clone(), scale));
        self
    }

    /// Calls `report` with the fraction done, from 0 to 1, if creation has to calibrate the cache.
    pub fn progress(mut self, report: impl Fn(f32) + Send + Sync + 'static) -> Self {
        self.watcher.progress = Some(Arc::new(report));
        self
    }

    /// Lets another thread stop the creation. For evaluation, see
    /// [`Context::set_cancel`](crate::Context::set_cancel).
    pub fn cancel(mut self, cancel: &Cancel) -> Self {
        self.watcher.cancel = cancel.clone();
        self
    }

    /// The tokens that each sequence will hold.
    pub(crate) fn capacity(&self, model: &Model) -> usize {
        self.context_size.unwrap_or(match model.trained_context() {
            0 => DEFAULT_CONTEXT,
            trained => trained.min(DEFAULT_CONTEXT),
        })
    }

    pub(crate) fn check_threads(&self) -> Result<()> {
        require_in("the number of threads", self.threads, 1..=MAX_THREADS)
    }

    /// Checks the settings and translates all but the KV cache's.
    pub(crate) fn to_params(&self, model: &Model) -> Result<sys::llama_context_params> {
        let (capacity, sequences) = (self.capacity(model), self.sequences);
        require_in("the context size", capacity, 1..=MAX_CELLS)?;
        require_in("the number of sequences", sequences, 1..=MAX_SEQUENCES)?;
        self.check_threads()?;
        require_in("the micro-batch", self.micro_batch, 1..=MAX_MICRO_BATCH)?;
        let cells = capacity
            .next_multiple_of(CELL_PADDING)
            .saturating_mul(sequences);
        require!(
            cells <= MAX_CELLS,
            "{sequences} sequences of {capacity} tokens are more than the limit of {MAX_CELLS} in all"
        );

        // SAFETY: this only returns a struct.
        let mut params = unsafe { sys::llama_context_default_params() };
        params.n_ctx = cells as u32;
        params.n_seq_max = sequences as u32;
        params.n_ubatch = self.micro_batch as u32;
        // llama.cpp asserts that a batch has room for one output of every sequence.
        params.n_batch = self.micro_batch.max(sequences) as u32;
        params.n_threads = self.threads as i32;
        params.n_threads_batch = self.threads as i32;
        params.flash_attn_type = sys::LLAMA_FLASH_ATTN_TYPE_ENABLED;
        params.kv_unified = false;
        params.swa_full = false;
        params.no_perf = true;
        Ok(params)
    }
}

/// The methods of a builder that has a field `context: ContextOptions`.
macro_rules! context_setters {
    () => {
        /// Replaces all the settings of the context, but for the number of sequences.
        pub fn context_options(mut self, options: $crate::ContextOptions) -> Self {
            self.context = options;
            self
        }

        context_setters!(context_size(tokens: usize));
        context_setters!(threads(threads: usize));
        context_setters!(kv_cache(kv_cache: $crate::KvCache));
        context_setters!(adapter(adapter: &$crate::Adapter, scale: f32));
    };
    ($name:ident($($argument:ident: $type:ty),+)) => {
        #[doc = concat!("See [`ContextOptions::", stringify!($name), "`].")]
        pub fn $name(mut self, $($argument: $type),+) -> Self {
            self.context = self.context.$name($($argument),+);
            self
        }
    };
}
pub(crate) use context_setters;
