//! What every call into llama.cpp goes through: start-up, exceptions, ownership and strings.

pub(crate) mod log;

use std::ffi::{CStr, CString, c_char};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::OnceLock;
use std::{panic, thread};

use llama_sys as sys;
use serde::de::DeserializeOwned;

use crate::{Error, Result, memory};

/// Starts llama.cpp, once. Everything that makes a native object from nothing calls this first.
pub(crate) fn init() -> Result<()> {
    static STARTED: OnceLock<Result<(), String>> = OnceLock::new();
    let started = STARTED.get_or_init(|| {
        let missing = sys::missing_cpu_features();
        if !missing.is_empty() {
            return Err(format!(
                "this CPU lacks {}: build on this machine with the `native` feature",
                missing.join(", ")
            ));
        }
        log::forward_to_tracing();
        // SAFETY: the lock runs this once, before any other use of llama.cpp.
        call("start llama.cpp", || unsafe { sys::lrs_backend_init() })
            .map_err(|error| error.to_string())?;
        llama_runtime::backend::register();
        Ok(())
    });
    started.clone().map_err(Error::Unsupported)
}

/// Runs one `lrs_` function, and turns the exception that it caught, if any, into an error.
pub(crate) fn call<T>(action: &'static str, function: impl FnOnce() -> T) -> Result<T> {
    log::take_errors();
    let value = function();
    // SAFETY: the message is null or a C string that lives as long as this thread.
    match unsafe { string(sys::lrs_take_exception()) } {
        // Where llama.cpp rethrows by value, only its log still has the reason.
        Some(reason) if reason == "std::exception" => Err(failure(action)),
        Some(reason) => Err(native_error(action, &reason)),
        None => Ok(value),
    }
}

/// Runs native code that recurses as deep as its input is long, and may need `bytes` of stack.
pub(crate) fn with_stack<T: Send>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send,
) -> Result<T> {
    const ON_ANY_THREAD: usize = 512 << 10;
    if bytes <= ON_ANY_THREAD {
        return work();
    }
    thread::scope(|scope| {
        let worker = thread::Builder::new()
            .stack_size(bytes + ON_ANY_THREAD)
            .spawn_scoped(scope, || memory::require_headroom().and_then(|()| work()));
        let worker = worker.map_err(|error| {
            Error::Unsupported(format!(
                "cannot start a thread with {bytes} bytes of stack: {error}"
            ))
        })?;
        worker
            .join()
            .unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

/// The error for a [`call`] that reported failure by its result. Its reason is what it logged.
pub(crate) fn failure(action: &'static str) -> Error {
    match &*log::take_errors() {
        "" => native_error(action, "llama.cpp gave no reason"),
        reason => native_error(action, reason),
    }
}

fn native_error(action: &'static str, reason: &str) -> Error {
    let reason = reason.replace("std::bad_alloc", "out of memory");
    Error::Native { action, reason }
}

/// A native object that is freed on drop. Its holder keeps alive whatever the object points to.
#[derive(Debug)]
pub(crate) struct Owned<T> {
    pointer: NonNull<T>,
    free: unsafe extern "C" fn(*mut T),
}

// SAFETY: no llama.cpp object is tied to the thread that made it.
unsafe impl<T> Send for Owned<T> {}

impl<T> Owned<T> {
    /// Calls a constructor that returns null on failure.
    ///
    /// # Safety
    /// `free` must be the destructor of what `construct` returns, and nothing else may free it.
    pub unsafe fn new(
        action: &'static str,
        construct: impl FnOnce() -> *mut T,
        free: unsafe extern "C" fn(*mut T),
    ) -> Result<Self> {
        let pointer = NonNull::new(call(action, construct)?).ok_or_else(|| failure(action))?;
        Ok(Self { pointer, free })
    }

    pub fn as_ptr(&self) -> *mut T {
        self.pointer.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: `new` was promised this destructor and sole ownership.
        unsafe { (self.free)(self.as_ptr()) }
    }
}

/// Remembers that a native object failed midway, so that it is never entered again.
#[derive(Debug, Default)]
pub(crate) struct Poison(Option<String>);

impl Poison {
    pub fn check(&self) -> Result<()> {
        self.0.clone().map(Error::Poisoned).map_or(Ok(()), Err)
    }

    pub fn set(&mut self, error: Error) -> Error {
        self.0 = Some(error.to_string());
        error
    }

    /// As [`call`], but refuses once poisoned, and an exception poisons.
    pub fn call<T>(&mut self, action: &'static str, function: impl FnOnce() -> T) -> Result<T> {
        self.check()?;
        call(action, function).map_err(|error| self.set(error))
    }
}

/// Lends text to the shim for one call.
pub(crate) fn text(bytes: &(impl AsRef<[u8]> + ?Sized)) -> sys::lrs_text {
    let bytes = bytes.as_ref();
    sys::lrs_text {
        data: bytes.as_ptr().cast(),
        size: bytes.len(),
    }
}

/// # Safety
/// `text` must be a result of the shim that stays valid for `'a`.
pub(crate) unsafe fn bytes<'a>(text: sys::lrs_text) -> &'a [u8] {
    if text.size == 0 {
        return &[];
    }
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(text.data.cast(), text.size) }
}

/// # Safety
/// `text` must be a result of the shim that is still valid.
pub(crate) unsafe fn copy(text: sys::lrs_text) -> String {
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(unsafe { bytes(text) }).into_owned()
}

/// As [`call`], for a function that answers in JSON.
///
/// # Safety
/// `function` must return a result of the shim.
pub(crate) unsafe fn json<T: DeserializeOwned>(
    action: &'static str,
    function: impl FnOnce() -> sys::lrs_text,
) -> Result<T> {
    // SAFETY: the text is read before this thread's next call.
    let text = unsafe { bytes(call(action, function)?) };
    serde_json::from_slice(text).map_err(|error| {
        let reason = error.to_string();
        Error::Native { action, reason }
    })
}

/// # Safety
/// `pointer` must be null or a C string.
pub(crate) unsafe fn string(pointer: *const c_char) -> Option<String> {
    // SAFETY: the caller's promise.
    let text = (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) })?;
    Some(text.to_string_lossy().into_owned())
}

pub(crate) fn c_string(what: &str, bytes: &[u8]) -> Result<CString> {
    CString::new(bytes).map_err(|_| Error::InvalidArgument(format!("{what} contains a NUL byte")))
}

/// llama.cpp takes UTF-8 on Windows and raw bytes elsewhere, which is how Rust encodes paths.
pub(crate) fn c_path(path: &Path) -> Result<CString> {
    c_string("the path", path.as_os_str().as_encoded_bytes())
}

#[cfg(test)]
mod tests {
    use llama_testkit::{Kind, Synthetic};

    use crate::{ContextOptions, Error, Model};

    /// The public API checks what would throw, so this exception is provoked from inside.
    #[test]
    fn an_exception_poisons_only_the_object_that_threw() {
        let model = Model::open(Synthetic::new(Kind::Llama).file()).unwrap();
        let options = ContextOptions::new().context_size(16).threads(1);
        let (mut context, mut other) = (
            model.context(&options).unwrap(),
            model.context(&options).unwrap(),
        );
        // SAFETY: the vocabulary is live, and throws for a token that it lacks.
        let throw = |_| unsafe { llama_sys::lrs_token_piece(model.tokenizer().as_ptr(), i32::MAX) };
        assert!(matches!(
            context.call("throw", throw),
            Err(Error::Native { .. })
        ));
        assert!(matches!(context.feed(0, &[9]), Err(Error::Poisoned(_))));
        assert!(matches!(context.clear(0), Err(Error::Poisoned(_))));
        assert!(matches!(context.save(0), Err(Error::Poisoned(_))));
        other.feed(0, &[9]).unwrap();
    }
}
