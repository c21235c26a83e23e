//! ggml's devices, and what each says that it can run.

use std::fmt;

use llama_sys as sys;

use super::{Tensor, string};

/// A registered device. Backends are never unloaded, so it lasts as long as the program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Device(sys::ggml_backend_dev_t);

impl Device {
    /// # Safety
    /// `raw` is a registered device.
    pub unsafe fn new(raw: sys::ggml_backend_dev_t) -> Self {
        Self(raw)
    }

    /// The device of a backend.
    ///
    /// # Safety
    /// `backend` is alive.
    pub unsafe fn of(backend: sys::ggml_backend_t) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { sys::ggml_backend_get_device(backend) })
    }

    /// The CPU.
    pub fn cpu() -> Self {
        // SAFETY: ggml's registry starts with the CPU in it.
        Self(unsafe { sys::ggml_backend_dev_by_type(sys::GGML_BACKEND_DEVICE_TYPE_CPU) })
    }

    /// Every device, in ggml's order.
    ///
    /// # Safety
    /// [`sys::lrs_backend_init`] has succeeded.
    pub unsafe fn all() -> Vec<Self> {
        // SAFETY: the indices are in range.
        unsafe {
            (0..sys::ggml_backend_dev_count())
                .map(|index| Self(sys::ggml_backend_dev_get(index)))
                .collect()
        }
    }

    /// For ggml's functions.
    pub fn as_ptr(self) -> sys::ggml_backend_dev_t {
        self.0
    }

    /// What the device says it is, such as its product name.
    pub fn description(self) -> String {
        // SAFETY: the device is registered.
        unsafe { string(sys::ggml_backend_dev_description(self.0)) }.unwrap_or_default()
    }

    /// The name of its backend.
    pub fn backend(self) -> String {
        // SAFETY: the device is registered, and so has a backend.
        unsafe {
            string(sys::ggml_backend_reg_name(
                sys::ggml_backend_dev_backend_reg(self.0),
            ))
        }
        .unwrap_or_default()
    }

    /// One of `GGML_BACKEND_DEVICE_TYPE_*`.
    pub fn kind(self) -> sys::ggml_backend_dev_type {
        // SAFETY: the device is registered.
        unsafe { sys::ggml_backend_dev_type(self.0) }
    }

    /// Whether it is the CPU.
    pub fn is_cpu(self) -> bool {
        self.kind() == sys::GGML_BACKEND_DEVICE_TYPE_CPU
    }

    /// Free and total bytes; zeros if the device does not tell.
    pub fn memory(self) -> (usize, usize) {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the device is registered. A failure leaves the zeros, and is forgotten.
        unsafe {
            sys::lrs_device_memory(self.0, &mut free, &mut total);
            sys::lrs_take_exception();
        }
        (free, total)
    }

    fn kernels(self) -> Option<&'static sys::lrs_device_kernels> {
        // SAFETY: a backend answers this name as `lrs-probe.h` states, or with null.
        unsafe {
            let backend = sys::ggml_backend_dev_backend_reg(self.0);
            sys::ggml_backend_reg_get_proc_address(backend, sys::LRS_DEVICE_KERNELS.as_ptr().cast())
                .cast::<sys::lrs_device_kernels>()
                .as_ref()
        }
    }

    /// Whether the device can run a node.
    pub fn supports(self, node: Tensor) -> bool {
        // SAFETY: the device is registered, and the node and its sources are alive.
        let claims = |node: &sys::ggml_tensor| unsafe { sys::lrs_device_supports(self.0, node) };
        let mut unmarked = *node.raw();
        unmarked.op_params[sys::LRS_NODE_MARK_INDEX as usize] = 0;
        // Some backends claim every operation. One knows our nodes only if it declines other custom ones.
        claims(node.raw())
            && (unmarked.op != sys::GGML_OP_CUSTOM || self.is_cpu() || !claims(&unmarked))
    }

    /// What a backend that is loaded from a library says of a node that it cannot run.
    pub(crate) fn refusal(self, node: Tensor) -> Option<String> {
        // SAFETY: the device is registered, and the rest is as `lrs-probe.h` states.
        unsafe { string(self.kernels()?.refusal?(self.0, node.as_ptr())) }
    }

    /// Whether dequantizing is faster than this attention node, which it supports.
    pub fn prefers_dequantize(self, node: Tensor) -> bool {
        let ask = self.kernels().and_then(|all| all.prefers_dequantize);
        // SAFETY: as `lrs-probe.h` states.
        ask.is_some_and(|ask| unsafe { ask(self.0, node.as_ptr()) })
    }

    /// The memory that one of our nodes needs outside its graph.
    pub fn scratch_bytes(self, node: Tensor) -> usize {
        let ask = self.kernels().and_then(|all| all.scratch_bytes);
        // SAFETY: as `lrs-probe.h` states.
        ask.map_or(0, |ask| unsafe { ask(self.0, node.as_ptr()) })
    }
}

/// The device's name, such as `Vulkan0`.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: the device is registered.
        f.pad(&unsafe { string(sys::ggml_backend_dev_name(self.0)) }.unwrap_or_default())
    }
}

/// Assigns the nodes of a context's graphs to its devices.
#[derive(Clone, Copy)]
pub struct Scheduler(sys::ggml_backend_sched_t);

impl Scheduler {
    /// # Safety
    /// `raw` outlives every use of the result, and nothing else uses it meanwhile.
    pub unsafe fn new(raw: sys::ggml_backend_sched_t) -> Self {
        Self(raw)
    }

    /// Each backend and its device. The CPU is last.
    fn backends(self) -> impl Iterator<Item = (sys::ggml_backend_t, Device)> {
        // SAFETY: promised to `new`.
        let count = unsafe { sys::ggml_backend_sched_get_n_backends(self.0) };
        // SAFETY: the index is in range.
        (0..count).map(move |index| unsafe {
            let backend = sys::ggml_backend_sched_get_backend(self.0, index);
            (backend, Device::of(backend))
        })
    }

    /// Its devices. The CPU is last.
    pub fn devices(self) -> impl Iterator<Item = Device> {
        self.backends().map(|(_, device)| device)
    }

    /// Makes a node of the graph under construction run on one of its devices.
    pub fn pin(self, node: Tensor, device: Device) {
        if let Some((backend, _)) = self.backends().find(|&(_, found)| found == device) {
            // SAFETY: the backend is the scheduler's.
            unsafe { sys::ggml_backend_sched_set_tensor_backend(self.0, node.as_ptr(), backend) };
        }
    }

    /// Where a node of the last graph was sent.
    pub fn device_of(self, node: Tensor) -> Option<Device> {
        // SAFETY: promised to `new`; a backend that is returned is the scheduler's.
        unsafe {
            let backend = sys::ggml_backend_sched_get_tensor_backend(self.0, node.as_ptr());
            (!backend.is_null()).then(|| Device::of(backend))
        }
    }

    /// The number of runs of nodes on one device in the last graph.
    pub fn splits(self) -> usize {
        // SAFETY: promised to `new`.
        unsafe { sys::ggml_backend_sched_get_n_splits(self.0) as usize }
    }
}
