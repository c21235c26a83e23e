//! The runtime's error, and the guard that keeps a panic out of C.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use llama_sys as sys;

/// Why an operation failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// A fallback reason: something about the model or a device, which another cache or path may avoid.
    #[error("{0}")]
    Unsupported(String),
    /// What could not be allocated, and its size in bytes.
    #[error("out of memory for {0} ({1} bytes)")]
    OutOfMemory(&'static str, usize),
    /// llama.cpp or a driver threw this.
    #[error("{0}")]
    Native(String),
    /// An environment variable has a value that cannot be used.
    #[error("{0}")]
    Environment(String),
    /// The statistics of this layer have another size than its heads.
    #[error("the calibration does not fit the heads of layer {0}")]
    Calibration(i32),
    /// Saved rows do not suit the cache.
    #[error("the state {0}")]
    State(&'static str),
    /// A fault of ours, such as a panic.
    #[error("internal error: {0}")]
    Internal(String),
}

/// The result of an operation of the runtime.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<llama_kernels::OutOfMemory> for Error {
    fn from(error: llama_kernels::OutOfMemory) -> Self {
        Self::OutOfMemory("a list of cells", error.0)
    }
}

/// Formats an [`Error::Unsupported`].
macro_rules! unsupported {
    ($($reason:tt)*) => { $crate::Error::Unsupported(format!($($reason)*)) };
}
pub(crate) use unsupported;

/// Runs the body of a function that C calls. A panic stops here, and a failed assert of llama.cpp
/// aborts meanwhile, since its exception may not pass through Rust.
pub fn callback<T>(body: impl FnOnce() -> T) -> thread::Result<T> {
    // SAFETY: this only sets a flag of the thread.
    let set_asserts_throw = |on| unsafe { sys::lrs_set_asserts_throw(on) };
    let before = set_asserts_throw(false);
    let result = catch_unwind(AssertUnwindSafe(body));
    set_asserts_throw(before);
    result
}

/// As [`callback`], and makes a panic an error.
pub(crate) fn catch<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    callback(body).unwrap_or_else(|payload| {
        let literal = payload.downcast_ref::<&str>().copied();
        let message = literal.or(payload.downcast_ref::<String>().map(String::as_str));
        Err(Error::Internal(message.unwrap_or("a panic").into()))
    })
}
