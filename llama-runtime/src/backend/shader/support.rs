//! What backends ask: whether a device can run a node, and how.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

use llama_sys as sys;

use super::compare::Comparison;
use super::dispatch::DispatchList;
use crate::ggml::{Device, Tensor};
use crate::ops::{Attend, Node};
use crate::{Error, Result, catch, unsupported};

/// What a backend needs from Rust to run our nodes.
pub(super) static PLANNER: sys::lrs_gpu_planner = sys::lrs_gpu_planner {
    supports: Some(supports),
    plan: Some(fill_plan),
    flops: Some(flops),
};

/// What is known of a device that has been asked about one of our nodes.
struct Capabilities {
    limits: sys::lrs_gpu_limits,
    /// Why the kernels for rows were withdrawn, and why those for attention were.
    faults: OnceLock<[Option<Error>; 2]>,
}

/// By the address of ggml's handle, which lasts for ever.
static DEVICES: Mutex<BTreeMap<usize, &Capabilities>> = Mutex::new(BTreeMap::new());

/// No specification says how matrices lie among threads. Where a driver differs, other kernels serve.
static FRAGMENTS_AS_EXPECTED: AtomicBool = AtomicBool::new(true);

/// Fails if the node is ours, and a device that has been asked about it cannot run it.
pub(super) fn check(device: Device, node: Tensor) -> Result<()> {
    catch(|| {
        let devices = DEVICES.lock().unwrap_or_else(PoisonError::into_inner);
        let Some((&known, ours)) = devices.get(&device.as_ptr().addr()).zip(Node::of(node)) else {
            return Ok(());
        };
        drop(devices);
        let faults = known.faults.get_or_init(|| {
            let faults = self_test(device);
            let again = faults[1].is_some()
                && known.limits.fragments
                && FRAGMENTS_AS_EXPECTED.swap(false, Relaxed);
            if again { self_test(device) } else { faults }
        });
        match &faults[usize::from(matches!(ours, Node::Attend(_)))] {
            Some(fault) => Err(fault.clone()),
            None => plan(&known.limits, node).map(drop),
        }
    })
}

/// Drivers compile our kernels, and some compile them wrongly.
fn self_test(device: Device) -> [Option<Error>; 2] {
    let mut faults = [None, None];
    for comparison in Comparison::SELF_TEST {
        // SAFETY: the sizes are small.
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
                .or(found.map(|found| unsupported!("its kernels failed their self-test: {found}")));
        }
    }
    faults
}

fn plan(limits: &sys::lrs_gpu_limits, node: Tensor) -> Result<Vec<sys::lrs_gpu_dispatch>> {
    let fragments = limits.fragments && FRAGMENTS_AS_EXPECTED.load(Relaxed);
    let limits = &sys::lrs_gpu_limits {
        fragments,
        ..*limits
    };
    let mut list = DispatchList::new(limits, node);
    match Node::of(node) {
        Some(Node::Write(write)) => list.write(&write),
        Some(Node::Attend(attend)) => list.attend(&attend),
        Some(Node::Expand(expand)) => list.expand(&expand),
        Some(Node::Shift(_)) | None => Err(unsupported!("it has no kernel for that")),
    }?;
    Ok(list.dispatches)
}

/// # Safety
/// The node is alive.
pub(super) unsafe fn attention(node: *const sys::ggml_tensor) -> Option<Attend> {
    // SAFETY: the caller's promise.
    match catch(|| Ok(unsafe { Tensor::new(node) }.and_then(Node::of))) {
        Ok(Some(Node::Attend(attend))) => Some(attend),
        _ => None,
    }
}

unsafe extern "C" fn flops(node: *const sys::ggml_tensor) -> u64 {
    // SAFETY: the backend passes a live node.
    unsafe { attention(node) }.map_or(0, |attend| attend.flops())
}

unsafe extern "C" fn supports(
    device: sys::ggml_backend_dev_t,
    limits: *const sys::lrs_gpu_limits,
    node: *const sys::ggml_tensor,
) -> bool {
    // SAFETY: the backend passes its limits and a live node.
    let (limits, node) = unsafe { (*limits, Tensor::new(node)) };
    let Some(node) = node.filter(|&node| catch(|| Ok(Node::of(node).is_some())) == Ok(true)) else {
        return false;
    };
    let new = || {
        &*Box::leak(Box::new(Capabilities {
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
    check(unsafe { Device::new(device) }, node).is_ok()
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
        .and_then(|node| catch(|| plan(limits, node)).ok())
        .unwrap_or_default();
    let count = dispatches.len();
    // SAFETY: the backend passes a place for the pointer.
    unsafe { out.write(dispatches.as_ptr()) };
    // A thread that is ending has nowhere to keep them.
    LATEST
        .try_with(|latest| latest.set(dispatches))
        .map_or(0, |()| count)
}

#[cfg(test)]
mod tests {
    use llama_kernels::{KvType, StoreShape};

    use super::*;
    use crate::ggml::Memory;
    use crate::ops::StoreTensor;

    /// Vulkan sizes its submissions by this count, which keeps them within a driver's timeout.
    #[test]
    fn attention_counts_as_work() {
        let (cells, tokens, heads) = (131_072, 512, 32);
        let shape = StoreShape::new([KvType::Fit3; 2], [128, 64], 8, cells).unwrap();
        let memory = Memory::new(Device::cpu(), 8);
        // SAFETY: the memory has room, and outlives the graph.
        let graph = unsafe { memory.graph() };
        let attend = Attend {
            queries: graph.tensor(sys::GGML_TYPE_F32, [128, heads, tokens]),
            cache: StoreTensor::new(graph, shape, 1),
            mask: graph.tensor(sys::GGML_TYPE_F16, [cells, tokens]),
            conditioning: None,
            sinks: None,
            window: None,
            batch_kv: None,
            current_kv: None,
            window_mask: None,
            prompt_keys: None,
            first_stream: 0,
            scale: 1.0,
            softcap: 0.0,
            max_bias: 0.0,
        };
        // SAFETY: the nodes are alive.
        let count = |node: Tensor| unsafe { PLANNER.flops.unwrap()(node.as_ptr()) };
        let products = (cells * tokens * heads) as u64;
        assert_eq!(count(attend.build(graph, 0)), 2 * products * (128 + 64));
        assert_eq!(count(attend.queries), 0);
    }
}
