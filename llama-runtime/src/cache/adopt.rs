//! Decides which of a context's caches become ours, and owns them.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use llama_kernels::{KvType, TILE};
use llama_sys as sys;

use super::layers::{Cache, Layer, shape_of};
use super::rope::Rope;
use super::route::device_of;
use super::{Settings, Statistics, Stock};
use crate::backend::cpu::isa;
use crate::ggml::string;
use crate::{Error, Result, unsupported};

/// The error of the last hook that failed. C++ carries only its text.
pub(super) type Failure = Rc<RefCell<Option<Error>>>;

/// What the hooks of one context share.
pub(super) struct Owner {
    settings: Settings,
    /// Each is lent to llama.cpp by address.
    caches: RefCell<Vec<Rc<Adopted>>>,
    /// The RoPE of each layer whose keys llama.cpp stores itself.
    pub stock_ropes: RefCell<Vec<(i32, Option<Rope>)>>,
    can_shift: Cell<bool>,
    pub failure: Failure,
}

pub(super) struct Adopted {
    pub cache: RefCell<Cache>,
    pub failure: Failure,
}

/// The caches of one context. Drop the context first, and use neither while the other is in use.
pub struct Caches(pub(super) Rc<Owner>);

// SAFETY: every `Rc` and raw pointer inside is reached only through this value or its context.
unsafe impl Send for Caches {}

impl Caches {
    /// None yet.
    pub fn new(settings: Settings) -> Self {
        Self(Rc::new(Owner {
            settings,
            caches: RefCell::default(),
            can_shift: Cell::new(true),
            stock_ropes: RefCell::default(),
            failure: Failure::default(),
        }))
    }

    /// The error of the last hook that failed.
    pub fn failure(&self) -> Option<Error> {
        self.0.failure.borrow().clone()
    }

    /// Whether a context shift gives every cache the right keys.
    pub fn can_shift(&self) -> bool {
        self.0.can_shift.get()
    }

    /// Forbids shifting where it would leave other keys than the graphs of a new context make.
    /// llama.cpp's own cache is shifted by the RoPE that it infers from the model's metadata.
    ///
    /// # Safety
    /// The context is alive, and has these caches.
    pub(super) unsafe fn review_ropes(&self, context: *const sys::llama_context) {
        let fixed = |layer: &Layer| layer.rope.is_some_and(|rope| !rope.can_shift);
        let ours = self.each(|cache| cache.layers.values().any(fixed));
        let stock = self.0.stock_ropes.take().into_iter().all(|(layer, rope)| {
            // SAFETY: the caller's promise.
            let declared = unsafe { Rope::declared(context, layer) };
            rope.map(Rope::angles) == declared.map(Rope::angles)
                && declared.is_none_or(Rope::keeps_length)
        });
        let allowed = stock && !ours.contains(&true);
        self.0.can_shift.update(|so_far| so_far && allowed);
    }

    /// Whether no cache of the context is ours.
    pub fn is_empty(&self) -> bool {
        self.0.caches.borrow().is_empty()
    }

    fn each<T>(&self, mut visit: impl FnMut(&mut Cache) -> T) -> Vec<T> {
        let visit = |adopted: &Rc<Adopted>| visit(&mut adopted.cache.borrow_mut());
        self.0.caches.borrow().iter().map(visit).collect()
    }

    /// Why a layer of the latest graph is dequantized, if it is ours and it is.
    pub fn why_dequantized(&self, layer: i32) -> Option<String> {
        let reasons = self.each(|cache| cache.reasons.get(&layer).cloned().flatten());
        reasons.into_iter().flatten().next()
    }

    /// Whether keys are still held as f16 too.
    pub fn has_deferred_keys(&self) -> bool {
        self.each(|cache| cache.has_deferred_keys()).contains(&true)
    }

    /// Frees the f16 keys.
    ///
    /// # Safety
    /// The context has been synchronized.
    pub unsafe fn convert_deferred_keys(&mut self) {
        self.each(Cache::convert_deferred_keys);
    }

    /// Keeps f16 keys again, if the settings ask for that. Every sequence must be empty.
    pub fn defer_keys(&mut self) -> Result<()> {
        let wanted = self.0.settings.defer_prompt;
        self.each(|cache| if wanted { cache.defer_keys() } else { Ok(()) })
            .into_iter()
            .collect()
    }

    /// What was observed of all but the first tokens.
    pub fn statistics(&self) -> Result<Statistics> {
        let mut all = Statistics::new();
        for observed in self.each(|cache| Some(cache.observer.as_ref()?.statistics())) {
            all.extend(observed.transpose()?.unwrap_or_default());
        }
        Ok(all)
    }
}

impl Owner {
    /// # Safety
    /// The description is as `lrs-kv.h` states.
    pub unsafe fn adopt(&self, description: &sys::lrs_kv_description) -> Result<*const Adopted> {
        if description.layer_count == 0 {
            return Ok(std::ptr::null());
        }
        // SAFETY: the caller's promise.
        let (layers, reason) = unsafe {
            let layers = std::slice::from_raw_parts(description.layers, description.layer_count);
            (layers, string(description.fallback_reason))
        };
        let fits = reason.map_or_else(
            || self.check_shapes(description, layers),
            |reason| Err(Error::Unsupported(reason)),
        );
        // llama.cpp's f16 cache holds the same numbers, and its GPU kernels serve them well.
        let on_gpu = layers.iter().any(|layer| !device_of(layer).is_cpu());
        let plain = self.settings.types == [KvType::F16; 2] && (on_gpu || fits.is_err());
        let plain = plain.then_some(Stock {
            types: [sys::GGML_TYPE_F16; 2],
            flash_attention: true,
        });
        if let Some(stock) = self.settings.stock.or(plain) {
            stock.check_writes(layers, description.cells_per_stream)?;
            self.can_shift
                .update(|so_far| so_far && stock.can_shift(layers));
            return Ok(std::ptr::null());
        }
        fits?;
        isa()?;
        let cache = RefCell::new(Cache::new(description, layers, &self.settings)?);
        let adopted = Rc::new(Adopted {
            cache,
            failure: self.failure.clone(),
        });
        self.caches.borrow_mut().push(adopted.clone());
        Ok(Rc::as_ptr(&adopted))
    }

    fn check_shapes(
        &self,
        description: &sys::lrs_kv_description,
        layers: &[sys::lrs_kv_layer],
    ) -> Result<()> {
        if !description.cells_per_stream.is_multiple_of(TILE) {
            return Err(unsupported!("its cache is not a multiple of {TILE} cells"));
        }
        layers
            .iter()
            .try_for_each(|layer| shape_of(layer, self.settings.types, TILE).map(drop))
    }
}
