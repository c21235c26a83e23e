//! What every node that runs our kernels on the CPU backend has in common.

use std::ffi::c_int;

use llama_kernels::{Line, PoolThread, SharedSlice};
use llama_sys as sys;

/// Has the CPU backend hand this node to `kernels`, on all its threads.
pub(crate) fn assign(node: &mut sys::ggml_tensor, kernels: &'static sys::lrs_cpu_kernels) {
    #[repr(C)]
    struct Custom(sys::ggml_custom_op_t, c_int, *const sys::lrs_cpu_kernels);
    node.op = sys::GGML_OP_CUSTOM;
    let parameters = node.op_params.as_mut_ptr().cast::<Custom>();
    // SAFETY: ggml keeps this same struct there.
    unsafe { parameters.write_unaligned(Custom(None, sys::GGML_N_TASKS_MAX, kernels)) };
    node.op_params[sys::LRS_NODE_MARK_INDEX as usize] = sys::LRS_NODE_MARK as i32;
}

/// What to ask ggml for to get `lines`: one more, to align them.
pub(crate) fn scratch_bytes(lines: usize) -> usize {
    (lines + 1) * size_of::<Line>()
}

/// Runs `work` as one of the backend's threads, with the scratch that they share.
///
/// # Safety
/// The threads are computing one node, and each reaches every barrier.
pub(crate) unsafe fn join(
    threads: &sys::lrs_pool_thread,
    work: impl FnOnce(PoolThread, SharedSlice<Line>),
) {
    // SAFETY: the caller's promise.
    let barrier = || unsafe { sys::lrs_pool_barrier(threads) };
    let thread = PoolThread {
        index: threads.index,
        count: threads.count,
        barrier: &barrier,
    };
    let start = threads.scratch.cast::<u8>();
    let padding = start.align_offset(size_of::<Line>());
    let scratch = match threads.scratch_size.saturating_sub(padding) / size_of::<Line>() {
        0 => SharedSlice::new(&mut []),
        // SAFETY: these lines are aligned and inside the scratch, which is the pool's.
        lines => unsafe { SharedSlice::from_raw(start.add(padding).cast(), lines) },
    };
    work(thread, scratch)
}
