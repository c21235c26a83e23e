//! Loading a model, with progress and cancellation.

use std::any::Any;
use std::ffi::c_void;
use std::panic;
use std::path::Path;
use std::sync::Arc;

use llama_runtime::backend::cpu::weights::uses_our_kernels;
use llama_sys as sys;

use super::identity::Files;
use super::{Model, file};
use crate::cancel::Watcher;
use crate::native::{self, Owned};
use crate::tokenizer::normalizer;
use crate::{Cancel, FileProblem, Result, device, memory};

/// How to load a [`Model`].
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ModelOptions {
    pub(crate) gpu_layers: Option<usize>,
    devices: Vec<String>,
    stock: bool,
    watcher: Watcher,
}

impl ModelOptions {
    /// Maps the file into memory, and puts every layer on the GPU if there is one.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts at most this many layers on the GPU.
    pub fn gpu_layers(mut self, layers: usize) -> Self {
        self.gpu_layers = Some(layers);
        self
    }

    /// Uses only the GPUs named by such calls, in any letter case; `CPU` alone uses none. A name
    /// that [`devices`](crate::devices) does not list is an error. By default every GPU is used.
    pub fn device(mut self, name: impl Into<String>) -> Self {
        self.devices.push(name.into());
        self
    }

    /// Lets llama.cpp copy weights on the CPU into the order that its own kernels prefer. With
    /// [`KvCache::stock`](crate::KvCache::stock), that is the baseline for comparisons.
    pub fn stock(mut self) -> Self {
        self.stock = true;
        self
    }

    /// Calls `report` on the loading thread with the fraction loaded, from 0 to 1.
    pub fn progress(mut self, report: impl Fn(f32) + Send + Sync + 'static) -> Self {
        self.watcher.progress = Some(Arc::new(report));
        self
    }

    /// Lets another thread stop the loading, which then fails with [`Cancelled`](crate::Error::Cancelled).
    pub fn cancel(mut self, cancel: &Cancel) -> Self {
        self.watcher.cancel = cancel.clone();
        self
    }

    /// Loads a GGUF file. Of a split model, give the first part.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Model> {
        let path = path.as_ref();
        native::init()?;
        let c_path = native::c_path(path)?;
        memory::require_headroom()?;
        file::check(path)?;
        let files = Files::open(path)?;

        let mut loading = Loading {
            watcher: &self.watcher,
            panic: None,
        };
        // SAFETY: this only returns a struct.
        let mut params = unsafe { sys::llama_model_default_params() };
        if let Some(layers) = self.gpu_layers {
            params.n_gpu_layers = layers.try_into().unwrap_or(-1);
        }
        // Our kernels read weights where the file has them.
        params.use_extra_bufts = self.stock || !uses_our_kernels();
        let mut devices = device::named(&self.devices)?;
        if self.devices.is_empty() {
            device::warn_if_no_gpu(self.gpu_layers)?;
        } else {
            params.devices = devices.as_mut_ptr();
        }
        let overrides = normalizer::overrides();
        params.kv_overrides = overrides.as_ptr();
        params.progress_callback = Some(report_progress);
        params.progress_callback_user_data = (&raw mut loading).cast();
        // SAFETY: the path, the two lists and `loading` outlive the call, and are not used after it.
        let raw = unsafe {
            let load = || sys::lrs_model_load(c_path.as_ptr(), params);
            Owned::new("load the model", load, sys::llama_model_free)
        };
        if let Some(payload) = loading.panic {
            panic::resume_unwind(payload);
        }
        self.watcher.cancel.check()?;
        let raw = raw.map_err(|error| file::blame(path, error))?;
        files.check_not_replaced()?;
        memory::require_headroom()?;
        let model = Model::new(raw, path, files);
        let rejected = |reason| file::refusal(path, FileProblem::Rejected(reason));
        model.check_settings().map_err(rejected)?;
        Ok(model)
    }
}

struct Loading<'a> {
    watcher: &'a Watcher,
    /// The callback's panic, parked until C has returned.
    panic: Option<Box<dyn Any + Send>>,
}

unsafe extern "C" fn report_progress(fraction: f32, loading: *mut c_void) -> bool {
    // SAFETY: `open` passed its `Loading`, and does not touch it during the call.
    let loading = unsafe { &mut *loading.cast::<Loading>() };
    let report = || loading.watcher.report(fraction).is_ok();
    llama_runtime::callback(report).unwrap_or_else(|payload| {
        loading.panic = Some(payload);
        false
    })
}
