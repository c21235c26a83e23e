//! A KV cache and the buffers and threads that evaluate tokens against it.

mod batch;
mod decode;
mod options;
mod sequence;
mod state;

use std::fmt;

use llama_sys as sys;

pub use batch::Batch;
pub use decode::Outputs;
pub use options::ContextOptions;
pub(crate) use options::{MAX_MICRO_BATCH, context_setters};
pub use state::Restored;

use crate::model::EMBEDS_ONLY;
use crate::native::{Owned, Poison};
use crate::probe::ContextPlan;
use crate::{Cancel, Error, Model, Result, Token, kv, memory};

/// One or more sequences of tokens that a model has read, numbered from 0.
///
/// A context keeps its model alive, and may move between threads. After a native failure it
/// refuses further work with [`Error::Poisoned`].
pub struct Context {
    /// What the cache holds of each sequence. A token's index is its position.
    pub(crate) sequences: Vec<Vec<Token>>,
    pub(crate) poison: Poison,
    capacity: usize,
    /// The most tokens that llama.cpp takes in one call.
    pub(crate) chunk_size: usize,
    pub(crate) cancel: Cancel,
    // Dropped in this order: the context uses the others, and `options` holds its adapters.
    raw: Owned<sys::llama_context>,
    pub(crate) options: ContextOptions,
    pub(crate) kv: kv::Rows,
    threads: Owned<sys::ggml_threadpool>,
    model: Model,
}

impl Context {
    pub(crate) fn new(model: &Model, options: &ContextOptions) -> Result<Self> {
        model.require_generative()?;
        let context = Self::with_params(model, options, options.to_params(model)?)?;
        // SAFETY: the context is live.
        if context.memory().is_null() || !unsafe { sys::llama_get_causal_attn(context.as_ptr()) } {
            return Err(Error::Unsupported(EMBEDS_ONLY.into()));
        }
        Ok(context)
    }

    /// For callers that change what [`ContextOptions::to_params`] gave.
    pub(crate) fn with_params(
        model: &Model,
        options: &ContextOptions,
        params: sys::llama_context_params,
    ) -> Result<Self> {
        memory::require_headroom()?;
        let plan = ContextPlan::new(model, options, params)?;
        let options = &options.clone().kv_cache(plan.probe.kv_cache.clone());
        // Without a pool of its own, ggml starts and joins its threads for every token.
        // SAFETY: the thread count is checked, and `Context` frees the pool after the context.
        let threads = unsafe {
            let mut params = sys::ggml_threadpool_params_default(params.n_threads);
            // Between passes a thread polls for a few milliseconds and then sleeps. By default it
            // polls for about 0.1 s, which starves any other context.
            params.poll = 1;
            let start = || sys::ggml_threadpool_new(&mut params);
            Owned::new("start the threads", start, sys::ggml_threadpool_free)?
        };
        let (kv, raw) = plan.create(model, options, params)?;
        if !options.kv_cache.stock {
            // SAFETY: the context is live and idle.
            unsafe { llama_runtime::backend::cpu::weights::use_our_kernels(raw.as_ptr()) }
                .map_err(|error| Error::runtime("create the context", error))?;
        }
        // SAFETY: both are live.
        let chunk_size = unsafe {
            sys::llama_attach_threadpool(raw.as_ptr(), threads.as_ptr(), threads.as_ptr());
            sys::llama_n_batch(raw.as_ptr()) as usize
        };
        let mut context = Self {
            sequences: vec![Vec::new(); options.sequences],
            options: options.clone(),
            poison: Poison::default(),
            capacity: options.capacity(model),
            chunk_size,
            cancel: Cancel::new(),
            raw,
            kv,
            threads,
            model: model.clone(),
        };
        memory::require_headroom()?;
        if !options.adapters.is_empty() {
            context.set_adapters(&options.adapters)?;
        }
        Ok(context)
    }

    /// The model that this context runs.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The most tokens that one sequence can hold.
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// The number of sequences.
    pub fn sequences(&self) -> usize {
        self.options.sequences
    }

    /// Makes evaluation fail with [`Error::Cancelled`] once `cancel` is triggered. What was
    /// evaluated by then stays: see [`tokens`](Self::tokens). Set a new handle to go on.
    pub fn set_cancel(&mut self, cancel: &Cancel) {
        self.cancel = cancel.clone();
    }

    pub(crate) fn as_ptr(&self) -> *mut sys::llama_context {
        self.raw.as_ptr()
    }

    /// Calls an `lrs_` function on the native context. An exception poisons it.
    pub(crate) fn call<T>(
        &mut self,
        action: &'static str,
        function: impl FnOnce(*mut sys::llama_context) -> T,
    ) -> Result<T> {
        let raw = self.as_ptr();
        let _using = self.model.lock_shared();
        self.poison.call(action, || function(raw))
    }

    /// Waits for the devices to finish the last pass.
    pub(crate) fn synchronize(&mut self, action: &'static str) -> Result<()> {
        // SAFETY: the context is live.
        self.call(action, |raw| unsafe { sys::lrs_synchronize(raw) })
            .map(drop)
    }

    fn memory(&self) -> sys::llama_memory_t {
        // SAFETY: the context is live.
        unsafe { sys::llama_get_memory(self.as_ptr()) }
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("model", &self.model)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
