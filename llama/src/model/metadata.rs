//! A model's shape and GGUF metadata.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_char};
use std::ptr;
use std::str::FromStr;

use llama_sys as sys;

use super::Model;
use crate::native::Owned;
use crate::{Error, Result, native};

pub(crate) const EMBEDS_ONLY: &str = "this model computes embeddings and cannot generate text";

impl Model {
    /// Architecture, size and weight type, such as `llama 8B Q4_0`.
    pub fn description(&self) -> String {
        // SAFETY: the model is live, and the buffer has `size` bytes.
        read_string(|buffer, size| unsafe { sys::llama_model_desc(self.as_ptr(), buffer, size) })
    }

    /// Every GGUF key that is not an array, with its value as text.
    pub fn metadata(&self) -> BTreeMap<String, String> {
        self.0.metadata.clone()
    }

    /// The longest sequence that the model was trained on, in tokens.
    pub fn trained_context(&self) -> usize {
        self.0.trained_context
    }

    /// The number of layers.
    pub fn layers(&self) -> usize {
        self.get(sys::llama_model_n_layer) as usize
    }

    /// The size of a head's keys, and of its values. Some models have other sizes in some layers.
    pub fn head_sizes(&self) -> [usize; 2] {
        let stated = |side| self.setting(&format!("attention.{side}_length"));
        let usual = self
            .get(sys::llama_model_n_embd)
            .checked_div(self.get(sys::llama_model_n_head));
        ["key", "value"].map(|side| stated(side).unwrap_or(usual.unwrap_or(0) as usize))
    }

    /// The number of weights.
    pub fn parameters(&self) -> u64 {
        self.get(sys::llama_model_n_params)
    }

    /// The size of the weights.
    pub fn weight_bytes(&self) -> u64 {
        self.get(sys::llama_model_size)
    }

    /// The Jinja source of the model's chat template. A base model has none.
    pub fn chat_template(&self) -> Option<String> {
        // SAFETY: the model is live, and gives null or a C string.
        unsafe { native::string(sys::llama_model_chat_template(self.as_ptr(), ptr::null())) }
    }

    pub(crate) fn named_template(&self, name: &CStr) -> Option<String> {
        // SAFETY: the model is live, and gives null or a C string.
        unsafe { native::string(sys::llama_model_chat_template(self.as_ptr(), name.as_ptr())) }
    }

    /// The value of a key under the architecture's prefix.
    pub(crate) fn setting<T: FromStr>(&self, key: &str) -> Option<T> {
        let metadata = &self.0.metadata;
        let architecture = metadata.get("general.architecture")?;
        metadata.get(&format!("{architecture}.{key}"))?.parse().ok()
    }

    /// Finds settings that llama.cpp loads, but on which it would abort or compute nonsense.
    pub(super) fn check_settings(&self) -> Result<(), String> {
        if self.layers() == 0 {
            return Err("nextn_predict_layers must be less than block_count".into());
        }
        let architecture = self.0.metadata.get("general.architecture");
        let prefix = format!("{}.", architecture.map_or("", String::as_str));
        let is_usable = |key: &str, number: f32| match key {
            _ if key.ends_with("epsilon") => number.is_finite() && number >= 0.0,
            _ if key.contains("clamp") || key.ends_with("bound") => !number.is_nan(),
            _ => number.is_finite(),
        };
        let mut settings = self.0.metadata.iter();
        let odd = settings.find(|(key, value)| {
            key.starts_with(&prefix) && value.parse().is_ok_and(|number| !is_usable(key, number))
        });
        odd.map_or(Ok(()), |(key, value)| {
            Err(format!("{key} cannot be {value}"))
        })
    }

    pub(crate) fn require_generative(&self) -> Result<()> {
        let why =
            if self.get(sys::llama_model_has_encoder) || self.get(sys::llama_model_is_diffusion) {
                "this model is an encoder-decoder or diffusion model, which is not supported"
            } else if self.setting("attention.causal") == Some(false) {
                EMBEDS_ONLY
            } else {
                return Ok(());
            };
        Err(Error::Unsupported(why.into()))
    }

    /// Calls one of llama.cpp's plain getters.
    pub(crate) fn get<T>(&self, getter: unsafe extern "C" fn(*const sys::llama_model) -> T) -> T {
        // SAFETY: the model is live, and a getter only reads it.
        unsafe { getter(self.as_ptr()) }
    }
}

pub(super) fn read(model: &Owned<sys::llama_model>) -> BTreeMap<String, String> {
    let entry = |index| {
        let getters = [
            sys::llama_model_meta_key_by_index,
            sys::llama_model_meta_val_str_by_index,
        ];
        let read = |get: Getter| {
            // SAFETY: the model is live, the index is in range, and the buffer has `size` bytes.
            read_string(|to, size| unsafe { get(model.as_ptr(), index, to, size) })
        };
        getters.map(read).into()
    };
    // SAFETY: the model is live.
    let count = unsafe { sys::llama_model_meta_count(model.as_ptr()) };
    (0..count).map(entry).collect()
}

type Getter = unsafe extern "C" fn(*const sys::llama_model, i32, *mut c_char, usize) -> i32;

/// Reads from a function that behaves like `snprintf`.
fn read_string(print: impl Fn(*mut c_char, usize) -> i32) -> String {
    let length = print([0].as_mut_ptr(), 1).max(0) as usize;
    let mut buffer = vec![0u8; length + 1];
    print(buffer.as_mut_ptr().cast(), buffer.len());
    String::from_utf8_lossy(&buffer[..length]).into_owned()
}
