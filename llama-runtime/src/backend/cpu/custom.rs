//! What every node that runs our kernels on the CPU backend has in common.

use std::cell::Cell;

use llama_kernels::{Line, PoolThread, SharedSlice};
use llama_sys as sys;

use crate::catch;

/// Has the CPU backend hand this node to `kernels`, on all its threads.
pub(crate) fn assign(node: &mut sys::ggml_tensor, kernels: &'static sys::lrs_cpu_kernels) {
    // SAFETY: this only sets fields of the node.
    unsafe { sys::lrs_cpu_assign(node, kernels) }
}

/// What to ask ggml for to get `lines`: one more, to align them.
pub(crate) fn scratch_bytes(lines: usize) -> usize {
    (lines + 1) * size_of::<Line>()
}

/// Runs `work` as one of the backend's threads, with the scratch that they share. `work` waits at
/// the barrier at most `barriers` times. If it panics, the graph fails, and no thread is left waiting.
///
/// # Safety
/// The threads are computing one node, and all make this call with the same `barriers`.
pub(crate) unsafe fn join(
    threads: &sys::lrs_pool_thread,
    barriers: usize,
    work: impl FnOnce(PoolThread, SharedSlice<Line>),
) {
    let passed = Cell::new(0);
    let barrier = || {
        passed.update(|passed| passed + 1);
        // SAFETY: the caller's promise.
        unsafe { sys::lrs_pool_barrier(threads) }
    };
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
    let outcome = catch(|| {
        work(thread, scratch);
        Ok(())
    });
    if outcome.is_err() {
        // SAFETY: the pool is running a graph.
        unsafe { sys::lrs_pool_fail(threads.pool) };
    }
    (passed.get()..barriers).for_each(|_| barrier());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ggml::{Device, Executor, Memory};

    unsafe extern "C" fn no_scratch(_: *const sys::ggml_tensor, _: usize) -> usize {
        0
    }

    unsafe extern "C" fn panics(_: *const sys::ggml_tensor, threads: *const sys::lrs_pool_thread) {
        let work = |thread: PoolThread, _: SharedSlice<Line>| {
            (thread.barrier)();
            assert_ne!(thread.index, 1, "this panic is the test's");
            (thread.barrier)();
        };
        // SAFETY: ggml calls this on every thread.
        unsafe { join(&*threads, 2, work) }
    }

    #[test]
    fn a_panic_on_one_thread_fails_the_graph() {
        static KERNELS: sys::lrs_cpu_kernels = sys::lrs_cpu_kernels {
            scratch_size: Some(no_scratch),
            compute: Some(panics),
        };
        let mut memory = Memory::new(Device::cpu(), 1);
        // SAFETY: the memory has room for the node, and outlives the graph.
        unsafe {
            let graph = memory.graph().sibling();
            let node = graph.tensor(sys::GGML_TYPE_F32, [1; 4]);
            assign(&mut *node.as_ptr(), &KERNELS);
            graph.schedule(node);
            memory.allocate(false).unwrap();
            assert!(Executor::new(Device::cpu(), 1).unwrap().run(graph).is_ok());
            assert!(Executor::new(Device::cpu(), 3).unwrap().run(graph).is_err());
        }
    }
}
