//! Settles who holds a context's cache, by building that context without its memory.

use llama_sys as sys;

use super::inspect::inspect;
use super::{AttentionPath, Probe, debug_build};
use crate::kv::{self, Holder, Rejection, Rows};
use crate::native::{Owned, log};
use crate::{ContextOptions, Dequantize, Error, KvCache, KvType, Model, Result, adapter};

/// What an error offers in place of a cache that cannot be used, if they work.
const ALTERNATIVES: [KvType; 3] = [KvType::F16, KvType::Q8_0, KvType::Turbo4];

/// A context that is known to work.
pub(crate) struct ContextPlan {
    pub holder: Holder,
    pub probe: Probe,
}

/// A context that is asked for. Its cache is tried in several forms.
pub(super) struct Request<'a> {
    pub model: &'a Model,
    pub options: &'a ContextOptions,
    pub params: sys::llama_context_params,
}

/// While it lives, this thread's contexts take no memory for their cache and scratch. They
/// log quietly, since a failure may only lead to the next attempt.
struct Measuring;

impl Measuring {
    fn start() -> Self {
        // SAFETY: this only sets a flag of the thread.
        unsafe { sys::lrs_set_measuring(true) };
        log::set_quiet(true);
        Self
    }
}

impl Drop for Measuring {
    fn drop(&mut self) {
        // SAFETY: as in `start`.
        unsafe { sys::lrs_set_measuring(false) };
        log::set_quiet(false);
    }
}

impl ContextPlan {
    /// `options` and `params` are those of the plan, and the former have its cache. The result is
    /// as for [`kv::create_native`].
    pub fn create(
        self,
        model: &Model,
        options: &ContextOptions,
        params: sys::llama_context_params,
    ) -> Result<(Rows, Owned<sys::llama_context>)> {
        self.announce();
        let calibration = match self.holder {
            Holder::Ours => model.calibration_for(options)?,
            _ => None,
        };
        let created = kv::create_native(
            model,
            &options.kv_cache,
            calibration.as_ref(),
            self.holder,
            params,
        );
        let (caches, raw) = created.map_err(|rejection| match rejection {
            Rejection::Unsuitable(reason) => Error::Unsupported(reason),
            Rejection::Failure(error) => error,
        })?;
        let rows = Rows {
            can_shift: caches.can_shift(),
            caches: (!caches.is_empty()).then_some(caches),
            calibration,
            answered: vec![None; options.sequences],
            notes: self.probe.notes,
        };
        Ok((rows, raw))
    }

    /// Logs whatever makes the context slower than its options suggest.
    fn announce(&self) {
        let probe = &self.probe;
        if probe.kv_cache.is_observing() {
            return;
        }
        if self.holder == Holder::Ours {
            debug_build::warn_once();
        }
        let dequantized = probe.layers.iter();
        let dequantized = dequantized.filter(|layer| layer.attention == AttentionPath::Dequantize);
        let reasons: Vec<_> = dequantized
            .filter_map(|layer| layer.reason.as_ref())
            .collect();
        if let (Some(reason), Dequantize::Auto) = (reasons.first(), probe.kv_cache.dequantize) {
            let count = reasons.len();
            tracing::warn!("{count} layers dequantize their cache on every step, because {reason}");
        }
        let weights = probe.cpu_weights.iter().map(ToString::to_string);
        for note in weights.chain(probe.notes.iter().cloned()) {
            tracing::warn!("{note}");
        }
    }
}

impl Request<'_> {
    pub fn check_cancel(&self) -> Result<()> {
        self.options.watcher.cancel.check()
    }

    /// Takes the first holder that serves the cache.
    pub fn plan(&self, cache: &KvCache) -> Result<ContextPlan, Rejection> {
        let holders = [
            (
                Holder::Ours,
                !cache.stock && !debug_build::prefers_stock(cache),
            ),
            (Holder::Stock, cache.allows_stock()),
            (Holder::StockWithoutFlashAttention, !cache.is_compressed()),
        ];
        let (mut notes, mut reason) = (Vec::new(), None);
        for (holder, _) in holders.into_iter().filter(|&(_, allowed)| allowed) {
            let because = reason.take().map(|reason| format!("because {reason}"));
            notes.extend(because.and_then(|because| match holder {
                Holder::Stock if cache.is_compressed() => Some(format!(
                    "using llama.cpp's own {cache} cache, which is slower and uncalibrated, {because}"
                )),
                Holder::StockWithoutFlashAttention => Some(format!(
                    "attending by matrix products, which need more scratch, {because}"
                )),
                _ => None,
            }));
            match self.rehearse(cache, holder) {
                Ok(probe) => {
                    return Ok(ContextPlan {
                        holder,
                        probe: Probe { notes, ..probe },
                    });
                }
                Err(Rejection::Unsuitable(found)) => reason = Some(found),
                Err(failure) => return Err(failure),
            }
        }
        Err(Rejection::Unsuitable(
            reason.expect("a checked cache has a holder"),
        ))
    }

    fn rehearse(&self, cache: &KvCache, holder: Holder) -> Result<Probe, Rejection> {
        self.check_cancel()?;
        let _measuring = Measuring::start();
        let (caches, context) = kv::create_native(self.model, cache, None, holder, self.params)?;
        // SAFETY: the context is new, and `options` keeps the adapters alive.
        let inspected = unsafe {
            adapter::apply(self.model, context.as_ptr(), &self.options.adapters)?;
            let ours = (!caches.is_empty()).then_some(&caches);
            inspect(self.model, cache, ours, context.as_ptr())
        };
        let (probe, stray) = inspected.map_err(|error| Rejection::new(&caches, error))?;
        if let Some((layer, device)) = stray {
            return Err(Rejection::Unsuitable(format!(
                "{device} cannot run flash attention over {cache} in layer {layer}"
            )));
        }
        // llama.cpp's own cache is dequantized wherever that is needed.
        let mut layers = probe.layers.iter().enumerate();
        let dequantized = layers.find_map(|(number, layer)| Some((number, layer.reason.as_ref()?)));
        match (dequantized, cache.dequantize) {
            (Some((layer, reason)), Dequantize::Never) => Err(Rejection::Unsuitable(format!(
                "{reason} in layer {layer}, and dequantizing is forbidden"
            ))),
            _ => Ok(probe),
        }
    }

    /// The error for a cache that was refused. Whatever it offers instead has been tried.
    pub fn explain(&self, cache: &KvCache, rejection: Rejection) -> Error {
        let reason = match rejection {
            Rejection::Unsuitable(reason) => reason,
            Rejection::Failure(error) => return error,
        };
        let works = |kind: &KvType| self.plan(&cache.plain(*kind)).is_ok();
        let mut others = ALTERNATIVES.into_iter().filter(works).map(|kind| {
            let plainer = if [kind; 2] == cache.types {
                " with its defaults"
            } else {
                ""
            };
            format!("{kind}{plainer}")
        });
        let on_cpu = || self.plan(&cache.clone().keep_on_cpu()).is_ok();
        let advice = match (others.next(), others.next_back()) {
            (Some(first), Some(last)) => format!(". {first} works, as does {last}"),
            (Some(only), None) => format!(". {only} works"),
            _ if on_cpu() => format!(". {cache} works if the cache is kept off the GPU"),
            _ => String::new(),
        };
        Error::Unsupported(format!(
            "this model cannot use this {cache} cache, because {reason}{advice}"
        ))
    }
}
