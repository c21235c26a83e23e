//! Decides which of a context's caches become ours, and owns them.

use std::cell::{Cell, RefCell};
use std::ffi::CStr;
use std::rc::Rc;

use llama_kernels::{KvType, MAX_HEAD_SIZE, SLAB, TILE};
use llama_sys as sys;

use super::hooks::HOOKS;
use super::layers::{Cache, shape_of};
use super::{Settings, Statistics, Stock};
use crate::backend::cpu::isa;
use crate::{Error, Result};

/// What the hooks of one context share.
pub(super) struct Owner {
    settings: Settings,
    /// Each is lent to llama.cpp by address.
    caches: RefCell<Vec<Rc<Adopted>>>,
    can_shift: Cell<bool>,
    pub obstacle: Obstacle,
}

pub(super) struct Adopted {
    pub cache: RefCell<Cache>,
    pub obstacle: Obstacle,
}

/// What about the model keeps its cache from being ours.
#[derive(Clone, Default)]
pub(super) struct Obstacle(Rc<RefCell<Option<String>>>);

impl Obstacle {
    pub fn record(&self, obstacle: String) -> Error {
        self.0.borrow_mut().insert(obstacle).clone()
    }
}

/// The caches of one context. Drop the context first, and use neither while the other is in use.
pub struct Caches(Rc<Owner>);

// SAFETY: every `Rc` and raw pointer inside is reached only through this value or its context.
unsafe impl Send for Caches {}

impl Caches {
    /// None yet.
    pub fn new(settings: Settings) -> Self {
        Self(Rc::new(Owner {
            settings,
            caches: RefCell::default(),
            can_shift: Cell::new(true),
            obstacle: Obstacle::default(),
        }))
    }

    /// As [`lrs_context_new`], with our caches.
    ///
    /// # Safety
    /// As for that function. It is called once, and the result is freed before `self`.
    pub unsafe fn create_context(
        &self,
        model: *mut sys::llama_model,
        params: sys::llama_context_params,
    ) -> *mut sys::llama_context {
        // SAFETY: the caller's promise.
        unsafe {
            sys::lrs_context_new_with_kv(
                model,
                params,
                &HOOKS,
                Rc::as_ptr(&self.0).cast_mut().cast(),
            )
        }
    }

    /// What about the model made creation fail, if it would succeed with llama.cpp's own cache.
    pub fn obstacle(&self) -> Option<String> {
        self.0.obstacle.0.borrow().clone()
    }

    /// Whether the caches that were left to llama.cpp survive a context shift.
    pub fn can_shift(&self) -> bool {
        self.0.can_shift.get()
    }

    /// Whether no cache of the context is ours.
    pub fn is_empty(&self) -> bool {
        self.0.caches.borrow().is_empty()
    }

    fn each<T>(&self, mut visit: impl FnMut(&mut Cache) -> T) -> Vec<T> {
        self.0
            .caches
            .borrow()
            .iter()
            .map(|adopted| visit(&mut adopted.cache.borrow_mut()))
            .collect()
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
    pub fn statistics(&self) -> Statistics {
        self.each(|cache| {
            cache
                .observer
                .as_ref()
                .map(|observer| observer.statistics())
        })
        .into_iter()
        .flatten()
        .flatten()
        .collect()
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
        let (layers, obstacle) = unsafe {
            let obstacle = description
                .obstacle
                .as_ref()
                .map(|text| CStr::from_ptr(text).to_string_lossy().into_owned());
            (
                std::slice::from_raw_parts(description.layers, description.layer_count),
                obstacle,
            )
        };
        let obstacle = obstacle.or_else(|| self.obstacle_in(description, layers));
        // llama.cpp's f16 cache holds the same numbers, and its GPU kernels serve them well.
        // SAFETY: the devices are registered.
        let on_gpu = layers.iter().any(
            |layer| unsafe { sys::ggml_backend_dev_type(layer.device) } != sys::GGML_BACKEND_DEVICE_TYPE_CPU,
        );
        let plain = self.settings.types == [KvType::F16; 2] && (on_gpu || obstacle.is_some());
        let plain = plain.then_some(Stock {
            types: [sys::GGML_TYPE_F16; 2],
            flash_attention: true,
        });
        if let Some(stock) = self.settings.stock.or(plain) {
            let checked = stock.check_writes(layers, description.cells_per_stream);
            checked.map_err(|lack| self.obstacle.record(lack))?;
            self.can_shift
                .update(|so_far| so_far && stock.can_shift(layers));
            return Ok(std::ptr::null());
        }
        if let Some(obstacle) = obstacle {
            return Err(self.obstacle.record(obstacle));
        }
        isa()?;
        let cache = RefCell::new(Cache::new(description, layers, &self.settings)?);
        let adopted = Rc::new(Adopted {
            cache,
            obstacle: self.obstacle.clone(),
        });
        self.caches.borrow_mut().push(adopted.clone());
        Ok(Rc::as_ptr(&adopted))
    }

    fn obstacle_in(
        &self,
        description: &sys::lrs_kv_description,
        layers: &[sys::lrs_kv_layer],
    ) -> Option<String> {
        if !description.cells_per_stream.is_multiple_of(TILE) {
            return Some(format!("its cache is not a multiple of {TILE} cells"));
        }
        let layer = layers
            .iter()
            .find(|layer| shape_of(layer, self.settings.types, TILE).is_none())?;
        let (number, keys, values) = (layer.number, layer.key_size, layer.value_size);
        Some(format!(
            "layer {number} has keys of {keys} and values of {values}, not multiples of {SLAB} up to {MAX_HEAD_SIZE}"
        ))
    }
}
