//! When the f16 keys of [`Defer::Prompt`](super::Defer::Prompt) are freed, and kept again.

use llama_runtime::cache::Caches;

use crate::{Context, Error, Result};

impl Context {
    /// Whether keys are still held as f16 under [`Defer::Prompt`](super::Defer::Prompt).
    pub fn has_deferred_keys(&self) -> bool {
        self.kv
            .caches
            .as_ref()
            .is_some_and(Caches::has_deferred_keys)
    }

    /// Frees the f16 keys of every sequence now, rather than at the first generation step.
    /// Keys are deferred again once every sequence has been emptied.
    pub fn convert_deferred_keys(&mut self) -> Result<()> {
        self.synchronize("convert the keys")?;
        if let Some(caches) = &mut self.kv.caches {
            // SAFETY: the context was just synchronized.
            unsafe { caches.convert_deferred_keys() };
        }
        Ok(())
    }

    /// Takes note of a batch that is about to run: each token's sequence, and whether it has an
    /// output. A generation step is one that continues a sequence from its logits.
    pub(crate) fn follow_deferral(
        &mut self,
        tokens: impl Iterator<Item = (usize, bool)>,
    ) -> Result<()> {
        if !self.options.kv_cache.defers_prompt() {
            return Ok(());
        }
        self.defer_keys_if_empty()?;
        let mut lengths: Vec<_> = self.sequences.iter().map(Vec::len).collect();
        let (answered, mut generates) = (self.kv.answered.clone(), false);
        for (sequence, output) in tokens {
            generates |= answered[sequence] == Some(self.sequences[sequence].len());
            lengths[sequence] += 1;
            self.kv.answered[sequence] = output.then_some(lengths[sequence]);
        }
        if generates && self.has_deferred_keys() {
            self.convert_deferred_keys()?;
        }
        Ok(())
    }

    pub(crate) fn defer_keys_if_empty(&mut self) -> Result<()> {
        let empty = self.sequences.iter().all(Vec::is_empty);
        let caches = self.kv.caches.as_mut().filter(|_| empty);
        let failed = |error| Error::runtime("keep f16 keys", error);
        caches.map_or(Ok(()), Caches::defer_keys).map_err(failed)
    }
}
