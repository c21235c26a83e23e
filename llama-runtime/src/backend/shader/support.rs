//! What backends ask: whether a device can run a node, and how.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

use llama_sys as sys;

use super::compare::Comparison;
use super::dispatch::Plan;
use crate::ggml::Tensor;
use crate::ops::Node;
use crate::{Error, Result};

/// What a backend needs from Rust to run our nodes.
pub static PLANNER: sys::lrs_gpu_planner = sys::lrs_gpu_planner {
    supports: Some(supports),
    plan: Some(fill_plan),
};

/// A device that has been asked about one of our nodes.
struct Device {
    limits: sys::lrs_gpu_limits,
    /// Why the kernels for rows were withdrawn, and why those for attention were.
    faults: OnceLock<[Option<Error>; 2]>,
}

/// By the address of ggml's handle, which lasts for ever.
static DEVICES: Mutex<BTreeMap<usize, &Device>> = Mutex::new(BTreeMap::new());

/// No specification says how matrices lie among threads. Where a driver differs, other kernels serve.
static FRAGMENTS_AS_EXPECTED: AtomicBool = AtomicBool::new(true);

/// Whether a device that has been asked about one of our nodes runs them with these kernels.
pub fn runs_on(device: crate::ggml::Device) -> bool {
    let devices = DEVICES.lock().unwrap_or_else(PoisonError::into_inner);
    devices.contains_key(&device.as_ptr().addr())
}

/// Why `ggml_backend_dev_supports_op` refused one of our nodes. `None` if it did not, or if the
/// device's backend has none of our kernels.
///
/// # Safety
/// The device is registered.
pub unsafe fn obstacle(device: sys::ggml_backend_dev_t, node: Tensor) -> Option<Error> {
    let devices = DEVICES.lock().unwrap_or_else(PoisonError::into_inner);
    let known = *devices.get(&device.addr())?;
    drop(devices);
    let ours = Node::of(node)?;
    let faults = known.faults.get_or_init(|| {
        // SAFETY: the caller's promise.
        let test = || unsafe { self_test(device) };
        let faults = test();
        let again = faults[1].is_some()
            && known.limits.fragments
            && FRAGMENTS_AS_EXPECTED.swap(false, Relaxed);
        if again { test() } else { faults }
    });
    let fault = faults[usize::from(matches!(ours, Node::Attend(_)))].clone();
    fault.or_else(|| plan(&known.limits, node, &ours).err())
}

/// Drivers compile our kernels, and some compile them wrongly.
///
/// # Safety
/// The device is registered.
unsafe fn self_test(device: sys::ggml_backend_dev_t) -> [Option<Error>; 2] {
    let mut faults = [None, None];
    for comparison in Comparison::SELF_TEST {
        // SAFETY: the caller's promise.
        let run = |attends| unsafe {
            Comparison {
                attends,
                ..comparison
            }
            .run(device)
        };
        // If only attention cannot run, the dequantize path still can.
        let found = match run(true) {
            Ok(differences) => differences.faults(),
            Err(reason) => [
                run(false).map_or_else(Some, |rows| rows.faults()[0].take()),
                Some(reason),
            ],
        };
        for (fault, found) in faults.iter_mut().zip(found) {
            *fault = fault
                .take()
                .or(found.map(|found| format!("its kernels failed their self-test: {found}")));
        }
    }
    faults
}

fn plan(
    limits: &sys::lrs_gpu_limits,
    node: Tensor,
    ours: &Node,
) -> Result<Vec<sys::lrs_gpu_dispatch>> {
    let fragments = limits.fragments && FRAGMENTS_AS_EXPECTED.load(Relaxed);
    let limits = &sys::lrs_gpu_limits {
        fragments,
        ..*limits
    };
    let mut plan = Plan::new(limits, node);
    match ours {
        Node::Write(write) => plan.write(write),
        Node::Attend(attend) => plan.attend(attend),
        Node::Expand(expand) => plan.expand(expand),
    }?;
    Ok(plan.dispatches)
}

unsafe extern "C" fn supports(
    device: sys::ggml_backend_dev_t,
    limits: *const sys::lrs_gpu_limits,
    node: *const sys::ggml_tensor,
) -> bool {
    // SAFETY: the backend passes its limits and a live node.
    let (limits, node) = unsafe { (*limits, Tensor::new(node)) };
    let Some(node) = node.filter(|&node| Node::of(node).is_some()) else {
        return false;
    };
    let new = || {
        &*Box::leak(Box::new(Device {
            limits,
            faults: OnceLock::new(),
        }))
    };
    DEVICES
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(device.addr())
        .or_insert_with(new);
    // SAFETY: the backend passes one of its devices.
    unsafe { obstacle(device, node) }.is_none()
}

unsafe extern "C" fn fill_plan(
    limits: *const sys::lrs_gpu_limits,
    node: *const sys::ggml_tensor,
    out: *mut *const sys::lrs_gpu_dispatch,
) -> usize {
    thread_local! {
        static LATEST: Cell<Vec<sys::lrs_gpu_dispatch>> = const { Cell::new(Vec::new()) };
    }
    // SAFETY: the backend passes its limits and a live node.
    let (limits, node) = unsafe { (&*limits, Tensor::new(node)) };
    let dispatches = node
        .and_then(|node| plan(limits, node, &Node::of(node)?).ok())
        .unwrap_or_default();
    let count = dispatches.len();
    // SAFETY: the backend passes a place for the pointer.
    unsafe { out.write(dispatches.as_ptr()) };
    // A thread that is ending has nowhere to keep them.
    LATEST
        .try_with(|latest| latest.set(dispatches))
        .map_or(0, |()| count)
}
