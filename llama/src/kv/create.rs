//! Creates a native context with the cache that was asked for.

use llama_runtime::cache::{Caches, Settings, Stock};
use llama_sys as sys;

use super::settings::CalibrationSource;
use super::{Calibration, Dequantize, KvType};
use crate::native::Owned;
use crate::{Context, Error, KvCache, Model, Result};

/// Our part of a context's cache. It must outlive the native context.
pub(crate) struct Rows {
    /// Absent when llama.cpp holds the rows, or the model has no attention.
    pub caches: Option<Caches>,
    /// False if shifting the cache could abort, or would leave wrong keys.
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
pub(crate) enum Holder {
    /// We do, unless they are f16 on a GPU.
    Ours,
    Stock,
    StockWithoutFlashAttention,
}

/// Why a context was not created.
pub(crate) enum Rejection {
    /// Something about the model or its devices, which another holder or type may avoid.
    Unsuitable(String),
    Failure(Error),
}

impl Rejection {
    pub fn new(caches: &Caches, error: Error) -> Self {
        match caches.failure() {
            Some(llama_runtime::Error::Unsupported(reason)) => Self::Unsuitable(reason),
            Some(failure) => Self::Failure(Error::runtime("create the context", failure)),
            None => Self::Failure(error),
        }
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self::Failure(error)
    }
}

/// `params` is complete and checked but for the cache. The caller keeps the model alive as long
/// as the result. Bound by one pattern, the native context drops first, as it must.
pub(crate) fn create_native(
    model: &Model,
    cache: &KvCache,
    calibration: Option<&Calibration>,
    holder: Holder,
    mut params: sys::llama_context_params,
) -> Result<(Caches, Owned<sys::llama_context>), Rejection> {
    let stock = (holder != Holder::Ours).then(|| Stock {
        types: stock_types(cache.types).expect("llama.cpp keeps only its own types"),
        flash_attention: holder == Holder::Stock,
    });
    [params.type_k, params.type_v] = stock.map_or([sys::GGML_TYPE_F16; 2], |stock| stock.types);
    params.offload_kqv = !cache.on_cpu;
    if holder == Holder::StockWithoutFlashAttention {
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
    let raw = created.map_err(|error| Rejection::new(&caches, error))?;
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
        observe: match cache.calibration {
            CalibrationSource::Observe(positions) => Some(positions),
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

    /// The memory that the cache takes now, on all devices: packed rows, the residual window,
    /// conditioning and any recurrent state.
    pub fn kv_bytes(&self) -> usize {
        // SAFETY: the context is live.
        unsafe { sys::lrs_memory_bytes(self.as_ptr()) }
    }
}
