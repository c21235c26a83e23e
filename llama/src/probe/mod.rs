//! Where and how a context runs, and what memory it takes.

mod budget;
mod debug_build;
mod inspect;
mod plan;
mod report;

pub(crate) use plan::ContextPlan;
pub use report::{AttentionPath, CpuWeights, DeviceMemory, LayerProbe, Probe};

use crate::{Context, ContextOptions, Model, Result};

impl ContextPlan {
    /// `params` is complete and checked but for the cache.
    pub fn new(
        model: &Model,
        options: &ContextOptions,
        params: llama_sys::llama_context_params,
    ) -> Result<Self> {
        let request = plan::Request {
            model,
            options,
            params,
        };
        let cache = &options.kv_cache;
        cache.check()?;
        match cache.budget {
            Some(bytes) => budget::choose(&request, cache, bytes),
            None => request
                .plan(cache)
                .map_err(|rejection| request.explain(cache, rejection)),
        }
    }
}

impl Model {
    /// Tells how a context with these options would run, without allocating or calibrating a cache.
    ///
    /// [`Model::context`] takes the same step first, so it refuses the options that this refuses.
    ///
    /// ```no_run
    /// # let model = llama::Model::open("model.gguf")?;
    /// let options = llama::ContextOptions::new().kv_cache("fit3".parse()?);
    /// let probe = model.probe(&options)?;
    /// println!("{} bytes, {} splits", probe.kv_bytes(), probe.graph_splits);
    /// # Ok::<(), llama::Error>(())
    /// ```
    pub fn probe(&self, options: &ContextOptions) -> Result<Probe> {
        self.require_generative()?;
        Ok(ContextPlan::new(self, options, options.to_params(self)?)?.probe)
    }
}

impl Context {
    /// As [`Model::probe`], but read from this context's own graphs and buffers. Its sequences
    /// stay as they are.
    pub fn probe(&mut self) -> Result<Probe> {
        self.poison.check()?;
        // SAFETY: the context is live, and ours alone.
        let inspected = unsafe {
            let caches = self.kv.caches.as_ref();
            inspect::inspect(self.model(), self.kv_cache(), caches, self.as_ptr())
        };
        let (probe, _) = inspected.map_err(|error| self.poison.set(error))?;
        let notes = self.kv.notes.clone();
        Ok(Probe { notes, ..probe })
    }
}
