//! Sends llama.cpp's log to `tracing`, and keeps its errors for the call that failed.

use std::cell::RefCell;
use std::ffi::{c_char, c_void};
use std::{mem, ptr};

use llama_sys as sys;

/// Errors pile up unread on threads that make no call of ours.
const MAX_KEPT_BYTES: usize = 4096;

#[derive(Default)]
struct Log {
    /// llama.cpp prints some lines in several pieces.
    line: String,
    level: sys::ggml_log_level,
    errors: String,
    quiet: bool,
}

thread_local! {
    static LOG: RefCell<Log> = RefCell::default();
}

pub(super) fn forward_to_tracing() {
    // SAFETY: `receive` may be called from any thread, and reads no user data.
    unsafe { sys::llama_log_set(Some(receive), ptr::null_mut()) }
}

/// While this is on, the thread's lines are logged at the lowest level. Its errors are still kept.
pub(crate) fn set_quiet(on: bool) {
    let _ = LOG.try_with(|log| log.borrow_mut().quiet = on);
}

/// The errors that this thread logged since it last asked.
pub(super) fn take_errors() -> String {
    LOG.try_with(|log| mem::take(&mut log.borrow_mut().errors))
        .unwrap_or_default()
}

unsafe extern "C" fn receive(level: sys::ggml_log_level, text: *const c_char, _: *mut c_void) {
    // SAFETY: llama.cpp passes a C string.
    let text = unsafe { super::string(text) }.unwrap_or_default();
    // A subscriber's panic must not unwind into C. The panic hook has already reported it.
    let _ = llama_runtime::callback(|| {
        if let Ok(Some((level, line))) = LOG.try_with(|log| log.borrow_mut().push(level, &text)) {
            emit(level, line.trim_end());
        }
    });
}

impl Log {
    /// Returns the line that this piece completes.
    fn push(
        &mut self,
        level: sys::ggml_log_level,
        piece: &str,
    ) -> Option<(sys::ggml_log_level, String)> {
        if level != sys::GGML_LOG_LEVEL_CONT {
            self.level = level;
        }
        if self.level == sys::GGML_LOG_LEVEL_ERROR {
            self.keep_error(piece.trim());
        }
        self.line.push_str(piece);
        let level = if self.quiet {
            sys::GGML_LOG_LEVEL_DEBUG
        } else {
            self.level
        };
        piece
            .ends_with('\n')
            .then(|| (level, mem::take(&mut self.line)))
    }

    fn keep_error(&mut self, message: &str) {
        let is_function = |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
        let message = match message.split_once(": ") {
            Some((function, rest)) if is_function(function) => rest,
            _ => message,
        };
        // This advice is for llama.cpp's own programs.
        let is_foreign = message.contains("--no-jinja");
        if message.is_empty() || is_foreign || self.errors.len() > MAX_KEPT_BYTES {
            return;
        }
        if !self.errors.is_empty() {
            self.errors.push_str("; ");
        }
        self.errors.push_str(message);
    }
}

fn emit(level: sys::ggml_log_level, line: &str) {
    match level {
        _ if line.is_empty() => {}
        sys::GGML_LOG_LEVEL_ERROR => tracing::error!(target: "llama.cpp", "{line}"),
        sys::GGML_LOG_LEVEL_WARN => tracing::warn!(target: "llama.cpp", "{line}"),
        // Loading one model prints hundreds of lines at llama.cpp's info level.
        sys::GGML_LOG_LEVEL_INFO => tracing::debug!(target: "llama.cpp", "{line}"),
        _ => tracing::trace!(target: "llama.cpp", "{line}"),
    }
}
