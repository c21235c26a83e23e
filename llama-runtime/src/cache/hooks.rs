//! The functions that llama.cpp's cache calls. None lets a panic out.

use std::ffi::{CStr, c_char, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{ptr, slice};

use llama_sys as sys;

use super::adopt::{Adopted, Owner};
use super::graph::Inputs;
use super::layers::Cache;
use crate::Result;

/// Runs `body`, and has C++ throw if it fails.
fn guarded<T>(failed: T, body: impl FnOnce() -> Result<T>) -> T {
    let result = catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err("the KV cache panicked".into()));
    result.unwrap_or_else(|reason| {
        // SAFETY: the text is copied.
        unsafe {
            sys::lrs_kv_fail(sys::lrs_text {
                data: reason.as_ptr().cast(),
                size: reason.len(),
            })
        };
        failed
    })
}

/// Defines hooks whose first argument is what `adopt` returned.
macro_rules! hooks {
    ($(fn $name:ident($adopted:ident $(, $arg:ident: $type:ty)*) $(-> $result:ty)? $body:block)*) => {$(
        unsafe extern "C" fn $name(rows: *mut c_void $(, $arg: $type)*) $(-> $result)? {
            // SAFETY: the arguments are as `lrs-kv.h` states, and `rows` outlives its context.
            guarded(Default::default(), || unsafe {
                let $adopted = &*rows.cast::<Adopted>();
                $body
            })
        }
    )*};
}

hooks! {
    fn place(adopted, first_stream: usize, streams: usize, cells: *const u32, count: usize) {
        adopted.cache.borrow_mut().place(first_stream, streams, slice::from_raw_parts(cells, count));
        Ok(())
    }

    fn attend(adopted, attention: *const sys::lrs_kv_attention, inputs: *mut *mut c_void) -> *mut sys::ggml_tensor {
        let cache: &mut Cache = &mut adopted.cache.borrow_mut();
        if (*inputs).is_null() {
            *inputs = Box::into_raw(Box::new(Inputs::new(cache, &*attention))).cast();
        }
        let output = cache.attend(&*attention, &mut *(*inputs).cast());
        output.map(|output| output.as_ptr()).map_err(|obstacle| adopted.obstacle.record(obstacle))
    }

    fn set_inputs(adopted, inputs: *mut c_void) {
        inputs.cast::<Inputs>().as_ref().inspect(|inputs| inputs.fill(&adopted.cache.borrow()));
        Ok(())
    }

    fn can_reuse(adopted, inputs: *mut c_void) -> bool {
        Ok(inputs.cast::<Inputs>().as_ref().is_some_and(|inputs| inputs.suit(&adopted.cache.borrow())))
    }

    fn copy_stream(adopted, from: usize, to: usize) {
        adopted.cache.borrow_mut().copy_stream(from, to)
    }

    fn shift(adopted, context: *mut sys::llama_context) {
        adopted.cache.borrow().shift(context)
    }

    fn save(adopted, out: *mut sys::lrs_state_out, stream: usize, cells: *const u32, count: usize) {
        adopted.cache.borrow().save(out, stream, slice::from_raw_parts(cells, count))
    }

    fn restore(adopted, input: *mut sys::lrs_state_in, stream: usize, cells: *const u32, count: usize) {
        adopted.cache.borrow_mut().restore(input, stream, slice::from_raw_parts(cells, count))
    }

    fn buffer(adopted, index: usize, kind: *mut sys::ggml_backend_buffer_type_t) -> usize {
        let cache = adopted.cache.borrow();
        Ok(cache.memory().nth(index).inspect(|memory| *kind = memory.kind).map_or(0, |memory| memory.bytes))
    }
}

unsafe extern "C" fn adopt(
    owner: *mut c_void,
    description: *const sys::lrs_kv_description,
) -> *mut c_void {
    // SAFETY: the arguments are as `lrs-kv.h` states.
    guarded(ptr::null(), || unsafe {
        (*owner.cast::<Owner>()).adopt(&*description)
    })
    .cast_mut()
    .cast()
}

unsafe extern "C" fn refuse(owner: *mut c_void, obstacle: *const c_char) {
    // SAFETY: the arguments are as `lrs-kv.h` states.
    unsafe {
        (*owner.cast::<Owner>())
            .obstacle
            .record(CStr::from_ptr(obstacle).to_string_lossy().into_owned())
    };
}

unsafe extern "C" fn free_inputs(inputs: *mut c_void) {
    if !inputs.is_null() {
        // SAFETY: `attend` made the box, and its graph frees it once.
        drop(unsafe { Box::from_raw(inputs.cast::<Inputs>()) });
    }
}

pub(super) static HOOKS: sys::lrs_kv_hooks = sys::lrs_kv_hooks {
    adopt: Some(adopt),
    refuse: Some(refuse),
    place: Some(place),
    attend: Some(attend),
    set_inputs: Some(set_inputs),
    can_reuse: Some(can_reuse),
    free_inputs: Some(free_inputs),
    copy_stream: Some(copy_stream),
    shift: Some(shift),
    save: Some(save),
    restore: Some(restore),
    buffer: Some(buffer),
};
