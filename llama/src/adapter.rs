//! LoRA adapters.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, io};

use llama_sys as sys;

use crate::error::{require, require_in};
use crate::model::file;
use crate::model::identity::Files;
use crate::native::{self, Owned};
use crate::{Context, Error, Model, Result};

/// A LoRA adapter for one model, from [`Model::load_adapter`]. Clones are cheap.
///
/// It changes nothing until given to [`ContextOptions::adapter`](crate::ContextOptions::adapter) or
/// [`Context::set_adapters`], so contexts of one model can each use their own.
#[derive(Clone)]
pub struct Adapter(Arc<Shared>);

struct Shared {
    /// Taken only to free it under the model's lock.
    raw: Option<Owned<sys::llama_adapter_lora>>,
    path: PathBuf,
    digest: u64,
    model: Model,
}

// SAFETY: llama.cpp only reads a loaded adapter.
unsafe impl Sync for Shared {}

impl Drop for Shared {
    fn drop(&mut self) {
        let _writing = self.model.lock_exclusive();
        self.raw = None;
    }
}

impl Model {
    /// Loads a LoRA adapter from a GGUF file. It waits for passes that other threads are running.
    pub fn load_adapter(&self, path: impl AsRef<Path>) -> Result<Adapter> {
        let path = path.as_ref();
        let c_path = native::c_path(path)?;
        file::check(path)?;
        let files = Files::open(path)?;
        let unreadable = || Error::io(path, io::Error::other("it cannot be read whole"));
        let digest = files.identity().digest.ok_or_else(unreadable)?;
        let _writing = self.lock_exclusive();
        // SAFETY: the model is locked, and `Shared` keeps it alive until the adapter is freed.
        let raw = unsafe {
            let load = || sys::lrs_adapter_load(self.as_ptr(), c_path.as_ptr());
            Owned::new("load the adapter", load, sys::llama_adapter_lora_free)
        };
        let raw = raw.map_err(|error| file::blame(path, error))?;
        files.check_not_replaced()?;
        Ok(Adapter(Arc::new(Shared {
            digest,
            raw: Some(raw),
            path: path.to_owned(),
            model: self.clone(),
        })))
    }
}

impl Adapter {
    /// A hash of every byte of the file.
    pub(crate) fn digest(&self) -> u64 {
        self.0.digest
    }

    /// The file that the adapter was loaded from.
    pub fn path(&self) -> &Path {
        &self.0.path
    }
}

impl fmt::Debug for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Adapter").field(&self.path()).finish()
    }
}

/// The adapters and their scales as llama.cpp takes them, if they suit the model.
fn checked(
    model: &Model,
    adapters: &[(Adapter, f32)],
) -> Result<(Vec<*mut sys::llama_adapter_lora>, Vec<f32>)> {
    let (mut pointers, mut scales) = (Vec::new(), Vec::new());
    for (Adapter(adapter), scale) in adapters {
        let path = adapter.path.display();
        let ours = adapter.model.as_ptr() == model.as_ptr();
        require!(ours, "the adapter {path} was loaded for another model");
        require_in("an adapter's scale", *scale, -100.0..=100.0)?;
        let pointer = adapter
            .raw
            .as_ref()
            .map_or(std::ptr::null_mut(), Owned::as_ptr);
        require!(
            !pointers.contains(&pointer),
            "the adapter {path} is given twice"
        );
        pointers.push(pointer);
        scales.push(*scale);
    }
    Ok((pointers, scales))
}

/// Gives adapters to a context that is only measured.
///
/// # Safety
/// `context` is a new context of `model`, and is freed before the adapters.
pub(crate) unsafe fn apply(
    model: &Model,
    context: *mut sys::llama_context,
    adapters: &[(Adapter, f32)],
) -> Result<i32> {
    let (mut pointers, mut scales) = checked(model, adapters)?;
    // SAFETY: the caller's promise, and the adapters are the model's.
    native::call("set the adapters", || unsafe {
        sys::lrs_context_set_adapters(
            context,
            pointers.as_mut_ptr(),
            scales.as_mut_ptr(),
            scales.len(),
        )
    })
}

impl Context {
    /// Replaces the adapters in use, each with its scale. Every sequence is emptied, because its
    /// keys and values came from other weights.
    pub fn set_adapters(&mut self, adapters: &[(Adapter, f32)]) -> Result<()> {
        let (mut pointers, mut scales) = checked(self.model(), adapters)?;
        (0..self.sequences()).try_for_each(|sequence| self.clear(sequence))?;
        // SAFETY: the adapters are this model's, and `options` keeps them alive from here on.
        self.call("set the adapters", |raw| unsafe {
            sys::lrs_context_set_adapters(
                raw,
                pointers.as_mut_ptr(),
                scales.as_mut_ptr(),
                scales.len(),
            )
        })?;
        self.options.adapters = adapters.to_vec();
        Ok(())
    }
}
