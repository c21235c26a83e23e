//! Saving a sequence, and restoring it.

use std::ffi::c_void;
use std::path::Path;
use std::ptr;

use llama_sys as sys;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Context;
use crate::error::require_fit;
use crate::model::identity::Identity;
use crate::stored::{self, Envelope, Provenance};
use crate::{Result, Token, memory, native};

/// The payload is llama.cpp's stream of the sequence's memory, with our rows in it.
const ENVELOPE: Envelope = Envelope {
    what: "saved state",
    magic: b"LRSSTATE",
    version: 1,
};
/// Raise this when any format's bytes or their meaning change. Older states are then rebuilt.
const ROWS_REVISION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Header {
    #[serde(flatten)]
    model: Identity,
    /// Everything else that the payload depends on. It is only compared, so it may change shape.
    settings: Value,
    tokens: Vec<Token>,
}

/// How a sequence was restored. Either way it holds the saved tokens.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Restored {
    /// The saved rows were copied in, bit for bit.
    Loaded,
    /// The saved rows do not suit this context, so the tokens were evaluated again.
    Rebuilt {
        /// What differs.
        reason: String,
    },
}

impl Context {
    /// A sequence's tokens and cache, in a form that every later release restores.
    pub fn save(&mut self, sequence: usize) -> Result<Vec<u8>> {
        self.poison.check()?;
        let tokens = self.tokens(sequence)?.to_vec();
        let mut bytes = ENVELOPE.begin(&Header {
            model: self.model.identity(),
            settings: self.state_settings(),
            tokens,
        });
        // Saving only reads, so a failure does not poison the context.
        // SAFETY: the sequence exists, and `bytes` outlives the call.
        native::call("save the sequence", || unsafe {
            sys::lrs_sequence_save(
                self.as_ptr(),
                sequence as i32,
                Some(reserve),
                (&raw mut bytes).cast(),
            )
        })?;
        Ok(stored::seal(bytes))
    }

    /// As [`save`](Self::save), to a file that is replaced atomically.
    pub fn save_to(&mut self, sequence: usize, path: impl AsRef<Path>) -> Result<()> {
        stored::write_atomically(path.as_ref(), &self.save(sequence)?)
    }

    /// Replaces a sequence with what [`save`](Self::save) gave.
    ///
    /// A state that is damaged, too long or from another model is an error and changes nothing.
    /// One that was saved with other cache settings, or by another release, is rebuilt from its
    /// tokens. The checksum finds accidents, not forgery: trust a state as you would a model file.
    pub fn restore(&mut self, sequence: usize, state: &[u8]) -> Result<Restored> {
        self.check_sequence(sequence)?;
        let (header, payload): (Header, _) = ENVELOPE.open(state)?;
        let provenance = ENVELOPE.provenance(header.model, &self.model)?;
        self.check_tokens(&header.tokens)?;
        self.clear(sequence)?;
        self.kv.answered[sequence] = None;
        let loaded = match difference(&header.settings, &self.state_settings()) {
            _ if provenance == Provenance::Unproved => {
                Err("it does not prove which model saved it".into())
            }
            Some(setting) => Err(format!("it was saved with {setting}")),
            None => {
                self.defer_keys_if_empty()?;
                self.load_rows(sequence, payload, header.tokens.len())
            }
        };
        let Err(reason) = loaded else {
            self.sequences[sequence] = header.tokens;
            return Ok(Restored::Loaded);
        };
        tracing::info!("evaluating the saved tokens again, because {reason}");
        self.clear(sequence)?;
        self.complete(sequence, &header.tokens)?;
        Ok(Restored::Rebuilt { reason })
    }

    /// As [`restore`](Self::restore), from what [`save_to`](Self::save_to) wrote.
    pub fn restore_from(&mut self, sequence: usize, path: impl AsRef<Path>) -> Result<Restored> {
        self.restore(sequence, &ENVELOPE.read(path.as_ref())?)
    }

    fn check_tokens(&self, tokens: &[Token]) -> Result<()> {
        require_fit(tokens.len(), self.capacity)?;
        tokens
            .iter()
            .try_for_each(|&token| self.model.tokenizer().check(token))
    }

    fn state_settings(&self) -> Value {
        let cache = self.kv_cache();
        let adapters = self.options.adapters.iter();
        let adapters: Vec<_> = adapters
            .map(|(adapter, scale)| format!("{:016x} × {scale}", adapter.digest()))
            .collect();
        let mut settings = json!({
            "llama.cpp": sys::UPSTREAM,
            "revision": ROWS_REVISION,
            "types": cache.types,
            "stock": self.kv.caches.is_none(),
            "window": cache.window(),
            "calibration": self.kv.calibration.as_ref().map(|calibration| calibration.hash()),
            "adapters": adapters,
            "sequences": self.sequences(),
        });
        if let Some(limit) = self.model.short_rope_limit() {
            // SAFETY: the context is live.
            let cells = unsafe { sys::llama_n_ctx_seq(self.as_ptr()) };
            settings["long-context RoPE"] = (cells > limit).into();
        }
        settings
    }

    /// llama.cpp leaves other sequences alone when this fails, so it does not poison the context.
    fn load_rows(&mut self, sequence: usize, payload: &[u8], length: usize) -> Result<(), String> {
        // SAFETY: the sequence exists.
        let last = native::call("read its rows", || unsafe {
            sys::lrs_sequence_restore(self.as_ptr(), sequence as i32, native::text(payload));
            sys::llama_memory_seq_pos_max(self.memory(), sequence as i32)
        });
        let whole = i64::from(last.map_err(|error| error.to_string())?) + 1 == length as i64;
        whole
            .then_some(())
            .ok_or_else(|| "its rows do not match its tokens".into())
    }
}

/// The first of the `current` settings that `saved` lacks, with the value that it has instead.
fn difference(saved: &Value, current: &Value) -> Option<String> {
    let (name, now) = current
        .as_object()?
        .iter()
        .find(|&(name, now)| saved.get(name) != Some(now))?;
    Some(format!(
        "{name} {} and not {now}",
        saved.get(name).unwrap_or(&Value::Null)
    ))
}

/// Grows the state by `size` bytes, and returns them.
unsafe extern "C" fn reserve(bytes: *mut c_void, size: usize) -> *mut c_void {
    // SAFETY: `save` passed its vector, and does not touch it during the call.
    let bytes = unsafe { &mut *bytes.cast::<Vec<u8>>() };
    let start = bytes.len();
    if memory::reserve(bytes, size + stored::CHECKSUM_BYTES, ENVELOPE.what).is_err() {
        return ptr::null_mut();
    }
    bytes.resize(start + size, 0);
    bytes[start..].as_mut_ptr().cast()
}
