//! The devices that can run a model, and backends that add more.

use std::path::Path;
use std::{fs, iter, ptr};

use llama_runtime::{backend, ggml};
use llama_sys as sys;
use serde::Serialize;

use crate::error::require;
use crate::{Error, Result, native};

/// What [`devices`] found. Iterating gives the usable ones.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Devices {
    /// The devices that work. The CPU is always among them.
    pub usable: Vec<Device>,
    /// The GPU backends of this build that have no device.
    pub unavailable: Vec<UnavailableBackend>,
}

/// A device, and its memory when it was listed.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Device {
    /// What [`ModelOptions::device`](crate::ModelOptions::device) takes, such as `Vulkan0`.
    pub name: String,
    /// The backend that drives it.
    pub backend: String,
    /// Its product name.
    pub description: String,
    /// Whether it can be given layers.
    pub is_gpu: bool,
    /// Bytes not in use. The CPU reports all of its memory here.
    pub free_bytes: usize,
    /// Bytes in all; 0 if the device does not tell.
    pub total_bytes: usize,
}

/// A backend that is compiled in, but cannot be used on this machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UnavailableBackend {
    /// Its name.
    pub backend: String,
    /// Why it has no device.
    pub reason: String,
}

impl IntoIterator for Devices {
    type Item = Device;
    type IntoIter = std::vec::IntoIter<Device>;

    fn into_iter(self) -> Self::IntoIter {
        self.usable.into_iter()
    }
}

/// Lists the devices and their memory, and says why a compiled backend has none.
///
/// ```
/// assert!(llama::devices()?.into_iter().any(|device| device.name == "CPU"));
/// # Ok::<(), llama::Error>(())
/// ```
pub fn devices() -> Result<Devices> {
    let all = registered()?;
    Ok(Devices {
        unavailable: unavailable(&all),
        usable: all.into_iter().map(describe).collect(),
    })
}

/// Loads a ggml backend from a shared library, for the rest of the program, and returns its devices.
/// Models opened afterwards use them like any other.
///
/// # Safety
/// The library's code runs in this process. It must be a sound ggml backend, built from the
/// llama.cpp that [`UPSTREAM`](crate::UPSTREAM) names. No other thread may use this crate during
/// the call.
pub unsafe fn load_backend(path: impl AsRef<Path>) -> Result<Vec<Device>> {
    const ACTION: &str = "load the backend";
    let path = path.as_ref();
    native::init()?;
    // Given a bare name, the system's loader would search its own folders.
    let full = fs::canonicalize(path).map_err(|error| Error::io(path, error))?;
    let c_path = native::c_path(&full)?;
    // SAFETY: the caller's promise.
    let backend = native::call(ACTION, || unsafe { sys::lrs_backend_load(c_path.as_ptr()) })?;
    if backend.is_null() {
        return Err(native::failure(ACTION));
    }
    // SAFETY: the devices are registered.
    let is_new = |device: &ggml::Device| unsafe {
        sys::ggml_backend_dev_backend_reg(device.as_ptr()) == backend
    };
    let devices = registered()?.into_iter().filter(is_new);
    let devices: Vec<_> = devices.map(describe).collect();
    if devices.is_empty() {
        tracing::warn!("the backend {} found no device", path.display());
    }
    Ok(devices)
}

fn registered() -> Result<Vec<ggml::Device>> {
    native::init()?;
    // SAFETY: llama.cpp has started.
    Ok(unsafe { ggml::Device::all() })
}

fn is_gpu(device: ggml::Device) -> bool {
    [
        sys::GGML_BACKEND_DEVICE_TYPE_GPU,
        sys::GGML_BACKEND_DEVICE_TYPE_IGPU,
    ]
    .contains(&device.kind())
}

fn describe(device: ggml::Device) -> Device {
    let (free_bytes, total_bytes) = device.memory();
    Device {
        name: device.to_string(),
        backend: device.backend(),
        description: device.description(),
        is_gpu: is_gpu(device),
        free_bytes,
        total_bytes,
    }
}

fn unavailable(all: &[ggml::Device]) -> Vec<UnavailableBackend> {
    let absent = |name| all.iter().all(|device| device.backend() != name);
    backend::ALL
        .iter()
        .filter(|backend| absent(backend.name()))
        .map(|backend| UnavailableBackend {
            backend: backend.name().into(),
            reason: backend
                .register()
                .err()
                .map(|error| error.to_string())
                .unwrap_or_default(),
        })
        .collect()
}

/// What keeps GPUs out of `all`, in parentheses; or nothing.
fn excuses(all: &[ggml::Device]) -> String {
    let reasons: Vec<_> = unavailable(all)
        .iter()
        .map(|UnavailableBackend { backend, reason }| format!("{backend}: {reason}"))
        .collect();
    if !reasons.is_empty() {
        format!(" ({})", reasons.join("; "))
    } else if all.iter().copied().any(is_gpu) {
        String::new()
    } else {
        " (this build has no GPU backend)".into()
    }
}

/// The GPUs of these names, ending in null as llama.cpp wants them.
pub(crate) fn named(names: &[String]) -> Result<Vec<sys::ggml_backend_dev_t>> {
    let all = registered()?;
    let mut chosen = Vec::new();
    for name in names {
        let is = |other: &str| name.trim().eq_ignore_ascii_case(other);
        if is("CPU") || is("none") {
            require!(
                names.len() == 1,
                "{name} cannot be combined with other devices: limit the GPU layers instead"
            );
            break;
        }
        let gpus = || all.iter().copied().filter(|&device| is_gpu(device));
        let Some(device) = gpus().find(|device| is(&device.to_string())) else {
            let known = iter::once("CPU".into()).chain(gpus().map(|device| device.to_string()));
            return Err(Error::Unsupported(format!(
                "there is no device {name:?}, only {}{}",
                known.collect::<Vec<_>>().join(", "),
                excuses(&all)
            )));
        };
        require!(
            !chosen.contains(&device.as_ptr()),
            "the device {device} is given twice"
        );
        chosen.push(device.as_ptr());
    }
    chosen.push(ptr::null_mut());
    Ok(chosen)
}

/// Says so if a model will run on the CPU although the build, or `gpu_layers`, expects a GPU.
pub(crate) fn warn_if_no_gpu(gpu_layers: Option<usize>) -> Result<()> {
    let all = registered()?;
    let expected = gpu_layers.map_or(backend::ALL.len() > 1, |layers| layers > 0);
    if expected && !all.iter().copied().any(is_gpu) {
        tracing::warn!("no usable GPU: running on the CPU{}", excuses(&all));
    }
    Ok(())
}
