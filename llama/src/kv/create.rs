//! Creates a native context with the cache that was asked for.

use llama_runtime::cache::{Caches, Settings, Stock};
use llama_sys as sys;

use super::settings::Conditioning;
use super::{Calibration, Dequantize, KvType};
use crate::native::Owned;
use crate::probe::Plan;
use crate::{Context, ContextOptions, Error, KvCache, Model, Result};

/// Our part of a context's cache. It must outlive the native context.
pub(crate) struct Rows {
    /// Absent when llama.cpp holds the rows, or the model has no attention.
    pub caches: Option<Caches>,
    /// False if the cache is llama.cpp's, and shifting it could abort.
    pub can_shift: bool,
    pub calibration: Option<Calibration>,
    /// For each sequence, its length when its last token was last asked for logits.
    pub answered: Vec<Option<usize>>,
    /// Those of the probe that came before the context.
    pub notes: Vec<String>,
}

/// llama.cpp's numbers for a pair of types, if it has both.
pub(crate) fn stock_types(types: [KvType; 2]) -> Option<[sys::ggml_type; 2]> {
    let [keys, values] = types.map(|kind| match kind {
        KvType::F16 => Some(sys::GGML_TYPE_F16),
        KvType::Q8_0 => Some(sys::GGML_TYPE_Q8_0),
        KvType::Q4_0 => Some(sys::GGML_TYPE_Q4_0),
        _ => None,
    });
    Some([keys?, values?])
}

/// Who holds the rows of a cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Keeper {
    /// We do, unless they are f16 on a GPU.
    Ours,
    Stock,
    StockWithoutFlashAttention,
}

/// Why a context was not created.
pub(crate) enum Refusal {
    /// Something about the model or its devices, which another keeper or type may avoid.
    Obstacle(String),
    Failure(Error),
}

impl Refusal {
    pub fn new(caches: &Caches, error: Error) -> Self {
        caches
            .obstacle()
            .map_or(Self::Failure(error), Self::Obstacle)
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failure(error)
    }
}

/// `options` and `params` are those of the plan, and the former have its cache. The caller keeps the
/// model alive as long as the result. Bound by one pattern, the native context drops first, as it must.
pub(crate) fn create_context(
    model: &Model,
    options: &ContextOptions,
    params: sys::llama_context_params,
    plan: Plan,
) -> Result<(Rows, Owned<sys::llama_context>)> {
    plan.announce();
    let calibration = match plan.keeper {
        Keeper::Ours => model.calibration_for(options)?,
        _ => None,
    };
    let cache = &options.kv_cache;
    let created = create_native(model, cache, calibration.as_ref(), plan.keeper, params);
    let (caches, raw) = created.map_err(|refusal| match refusal {
        Refusal::Obstacle(obstacle) => Error::Unsupported(obstacle),
        Refusal::Failure(error) => error,
    })?;
    let rows = Rows {
        can_shift: caches.can_shift(),
        caches: (!caches.is_empty()).then_some(caches),
        calibration,
        answered: vec![None; options.sequences],
        notes: plan.probe.notes,
    };
    Ok((rows, raw))
}

/// `params` is complete and checked but for the cache. The result is as for [`create_context`].
pub(crate) fn create_native(
    model: &Model,
    cache: &KvCache,
    calibration: Option<&Calibration>,
    keeper: Keeper,
    mut params: sys::llama_context_params,
) -> Result<(Caches, Owned<sys::llama_context>), Refusal> {
    let stock = (keeper != Keeper::Ours).then(|| Stock {
        types: stock_types(cache.types).expect("llama.cpp keeps only its own types"),
        flash_attention: keeper == Keeper::Stock,
    });
    [params.type_k, params.type_v] = stock.map_or([sys::GGML_TYPE_F16; 2], |stock| stock.types);
    params.offload_kqv = !cache.on_cpu;
    if keeper == Keeper::StockWithoutFlashAttention {
        params.flash_attn_type = sys::LLAMA_FLASH_ATTN_TYPE_DISABLED;
    }
    let caches = Caches::new(settings(cache, calibration, stock, &params));
    let _writing = model.lock();
    // SAFETY: the model is live and locked, the parameters are checked, and the result keeps
    // `caches`.
    let created = unsafe {
        let construct = || caches.create_context(model.as_ptr(), params);
        Owned::new("create the context", construct, sys::llama_free)
    };
    let raw = created.map_err(|error| Refusal::new(&caches, error))?;
    Ok((caches, raw))
}

fn settings(
    cache: &KvCache,
    calibration: Option<&Calibration>,
    stock: Option<Stock>,
    params: &sys::llama_context_params,
) -> Settings {
    Settings {
        types: cache.types,
        window: cache.window(),
        defer_prompt: cache.defers_prompt(),
        micro_batch: params.n_ubatch as usize,
        statistics: calibration.map(Calibration::statistics).unwrap_or_default(),
        observe: match cache.conditioning {
            Conditioning::Observe(positions) => Some(positions),
            _ => None,
        },
        dequantize: match cache.dequantize {
            Dequantize::Always if cache.is_compressed() => llama_runtime::cache::Dequantize::Always,
            Dequantize::Never => llama_runtime::cache::Dequantize::Never,
            _ => llama_runtime::cache::Dequantize::Auto,
        },
        stock,
    }
}

impl Context {
    /// The settings of this context's cache.
    pub fn kv_cache(&self) -> &KvCache {
        &self.options.kv_cache
    }

    /// The memory that the cache takes now, on all devices: packed rows, exact copies,
    /// conditioning and any recurrent state.
    pub fn kv_bytes(&self) -> usize {
        // SAFETY: the context is live.
        unsafe { sys::lrs_memory_bytes(self.as_ptr()) }
    }
}
