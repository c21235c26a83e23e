//! The functions that llama.cpp's cache calls. None lets a panic out.

use std::ffi::{c_char, c_void};
use std::rc::Rc;
use std::slice;

use llama_sys as sys;

use super::adopt::{Adopted, Caches, Failure, Owner};
use super::inputs::Inputs;
use super::layers::Cache;
use super::rope::Rope;
use crate::ggml::{Tensor, string};
use crate::{Error, Result, catch};

impl Caches {
    /// As [`sys::lrs_context_new`], with our caches.
    ///
    /// # Safety
    /// As for that function. It is called once, and the result is freed before `self`.
    pub unsafe fn create_context(
        &self,
        model: *mut sys::llama_model,
        params: sys::llama_context_params,
    ) -> *mut sys::llama_context {
        let owner = Rc::as_ptr(&self.0).cast_mut().cast();
        // SAFETY: the caller's promise.
        unsafe {
            let context = sys::lrs_context_new_with_kv(model, params, &HOOKS, owner);
            if !context.is_null() {
                self.review_ropes(context);
            }
            context
        }
    }
}

/// Runs `body`, and has C++ throw if it fails.
fn guarded<T: Default>(failure: &Failure, body: impl FnOnce() -> Result<T>) -> T {
    catch(body).unwrap_or_else(|error| {
        let reason = error.to_string();
        failure.replace(Some(error));
        // SAFETY: the text is copied.
        unsafe {
            sys::lrs_kv_fail(sys::lrs_text {
                data: reason.as_ptr().cast(),
                size: reason.len(),
            })
        };
        T::default()
    })
}

/// Defines hooks whose first argument points to a `$holder`.
macro_rules! hooks {
    ($holder:ty: $(fn $name:ident($first:ident $(, $arg:ident: $type:ty)*) $(-> $result:ty)? $body:block)*) => {$(
        unsafe extern "C" fn $name(holder: *mut c_void $(, $arg: $type)*) $(-> $result)? {
            // SAFETY: the arguments are as `lrs-kv.h` states, and the holder outlives its context.
            unsafe {
                let $first = &*holder.cast::<$holder>();
                guarded(&$first.failure, || $body)
            }
        }
    )*};
}

hooks! {
    Owner:

    fn adopt(owner, description: *const sys::lrs_kv_description) -> *mut c_void {
        Ok(owner.adopt(&*description)?.cast_mut().cast())
    }

    fn refuse(owner, reason: *const c_char) {
        Err(Error::Unsupported(string(reason).unwrap_or_default()))
    }

    fn see_keys(owner, layer: i32, keys: *const sys::ggml_tensor) {
        owner.stock_ropes.borrow_mut().push((layer, Tensor::new(keys).and_then(Rope::of_keys)));
        Ok(())
    }
}

hooks! {
    Adopted:

    fn place(adopted, first_stream: usize, streams: usize, cells: *const u32, count: usize) {
        adopted.cache.borrow_mut().place(first_stream, streams, slice::from_raw_parts(cells, count))
    }

    fn attend(adopted, attention: *const sys::lrs_kv_attention, inputs: *mut *mut c_void) -> *mut sys::ggml_tensor {
        let cache: &mut Cache = &mut adopted.cache.borrow_mut();
        if (*inputs).is_null() {
            *inputs = Box::into_raw(Box::new(Inputs::new(cache, &*attention))).cast();
        }
        Ok(cache.attend(&*attention, &mut *(*inputs).cast())?.as_ptr())
    }

    fn set_inputs(adopted, inputs: *mut c_void) {
        inputs.cast::<Inputs>().as_ref().map_or(Ok(()), |inputs| inputs.fill(&adopted.cache.borrow()))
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

unsafe extern "C" fn free_inputs(inputs: *mut c_void) {
    if !inputs.is_null() {
        // SAFETY: `attend` made the box, and its graph frees it once.
        drop(unsafe { Box::from_raw(inputs.cast::<Inputs>()) });
    }
}

static HOOKS: sys::lrs_kv_hooks = sys::lrs_kv_hooks {
    adopt: Some(adopt),
    refuse: Some(refuse),
    see_keys: Some(see_keys),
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
