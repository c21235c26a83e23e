//! What users choose about a cache.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use super::{Calibration, Dequantize, KvType, Side};
use crate::error::require;
use crate::{Error, Result};

const DEFAULT_WINDOW: usize = 128;
/// The values that go with a type which serves only keys.
const PARTNER: KvType = KvType::Tbq3_0;

/// Which rows of a compressed cache are also kept as f16. Parses from `N`, `prompt` or `off`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Defer {
    /// None: every row is read packed.
    Off,
    /// This many of the latest tokens of each sequence, and its first 4.
    Window(usize),
    /// The default window, and every key until the first generation step or
    /// [`Context::convert_deferred_keys`](crate::Context::convert_deferred_keys).
    Prompt,
}

impl FromStr for Defer {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let words = [("off", Self::Off), ("prompt", Self::Prompt)];
        let window = text.trim().parse().map(Self::Window);
        window.or_else(|_| keyword(text, &words, "a number of tokens, `prompt` or `off`"))
    }
}

/// The meaning of the word that `text` is, in any letter case.
pub(super) fn keyword<T: Copy>(text: &str, words: &[(&str, T)], expected: &str) -> Result<T> {
    let found = words
        .iter()
        .find(|(word, _)| word.eq_ignore_ascii_case(text.trim()));
    found.map(|&(_, meaning)| meaning).ok_or_else(|| {
        let start = &text[..text.floor_char_boundary(40)];
        Error::InvalidArgument(format!("{start:?} is not {expected}"))
    })
}

/// Where the conditioning of rows comes from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum CalibrationSource {
    Automatic,
    Given(Calibration),
    Off,
    /// This cache is the one that calibrates, for so many positions.
    Observe(usize),
}

/// How a context stores its keys and values. Parses from `TYPE` or `KEYS/VALUES`, in any case.
///
/// The default is `f16`, which loses nothing.
///
/// ```
/// use llama::{Defer, KvCache, KvType};
///
/// assert_eq!("fit3".parse::<KvCache>()?, KvCache::new(KvType::Fit3));
/// let cache = KvCache::pair(KvType::Q8_0, KvType::Turbo3).defer(Defer::Window(256));
/// assert_eq!(cache.to_string(), "q8_0/turbo3");
/// # Ok::<(), llama::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct KvCache {
    pub(crate) types: [KvType; 2],
    pub(super) defer: Option<Defer>,
    pub(super) calibration: CalibrationSource,
    pub(super) calibration_folder: Option<PathBuf>,
    pub(crate) stock: bool,
    pub(crate) dequantize: Dequantize,
    pub(crate) on_cpu: bool,
    /// Until a context is planned, `types` is then only a placeholder.
    pub(crate) budget: Option<usize>,
}

impl Default for KvCache {
    fn default() -> Self {
        Self::new(KvType::F16)
    }
}

impl From<KvType> for KvCache {
    fn from(kind: KvType) -> Self {
        Self::new(kind)
    }
}

impl KvCache {
    /// Keys and values of one type. A type that serves only keys gets `tbq3_0` values.
    pub fn new(kind: KvType) -> Self {
        Self::pair(
            kind,
            if kind.serves(Side::Values) {
                kind
            } else {
                PARTNER
            },
        )
    }

    /// Keys of one type and values of another.
    pub fn pair(keys: KvType, values: KvType) -> Self {
        Self {
            types: [keys, values],
            defer: None,
            calibration: CalibrationSource::Automatic,
            calibration_folder: None,
            stock: false,
            dequantize: Dequantize::Auto,
            on_cpu: false,
            budget: None,
        }
    }

    /// Which rows stay exact. By default a window of 128 tokens, and none if both types are among
    /// `f16`, `q8_0` and `q4_0`.
    pub fn defer(mut self, defer: Defer) -> Self {
        self.defer = Some(defer);
        self
    }

    /// Conditions rows with this. By default the first context of each model and size calibrates.
    pub fn calibration(mut self, calibration: Calibration) -> Self {
        self.calibration = CalibrationSource::Given(calibration);
        self
    }

    /// Stores rows unconditioned. That doubles the error, and ruins models with large key biases.
    pub fn no_calibration(mut self) -> Self {
        self.calibration = CalibrationSource::Off;
        self
    }

    /// Keeps automatic calibrations in this folder, for later runs. By default only in memory.
    pub fn calibration_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        self.calibration_folder = Some(folder.into());
        self
    }

    /// Uses only llama.cpp's own cache and kernels, as a baseline: no window and no calibration.
    pub fn stock(mut self) -> Self {
        self.stock = true;
        self
    }

    /// The type of keys.
    pub fn keys(&self) -> KvType {
        self.types[0]
    }

    /// The type of values.
    pub fn values(&self) -> KvType {
        self.types[1]
    }

    /// Packed bits for each value, scales included, if the types serve heads of these sizes.
    pub fn bits(&self, key_size: usize, value_size: usize) -> Option<f64> {
        let keys = self.keys().bits(Side::Keys, key_size)? * key_size as f64;
        let values = self.values().bits(Side::Values, value_size)? * value_size as f64;
        Some((keys + values) / (key_size + value_size) as f64)
    }

    /// Fails if the settings contradict each other. Creating a context checks this too.
    pub fn check(&self) -> Result<()> {
        let values = self.values();
        require!(
            values.serves(Side::Values),
            "{values} can store only keys: try {}/{PARTNER}",
            self.keys()
        );
        require!(
            !self.stock || self.has_stock_types(),
            "llama.cpp's own cache has no {self}: it takes f16, q8_0 and q4_0"
        );
        require!(
            !self.stock || !self.asks_for_extras(),
            "llama.cpp's own cache has no deferral, calibration or forced dequantizing"
        );
        Ok(())
    }

    pub(crate) fn has_stock_types(&self) -> bool {
        self.types.iter().all(|kind| kind.is_stock())
    }

    pub(crate) fn is_compressed(&self) -> bool {
        self.types != [KvType::F16; 2]
    }

    /// Whether the user chose something that only our cache has.
    pub(super) fn asks_for_extras(&self) -> bool {
        self.window() > 0
            || self.defers_prompt()
            || (self.is_compressed() && self.dequantize == Dequantize::Always)
            || (self.is_compressed() && matches!(self.calibration, CalibrationSource::Given(_)))
    }

    /// How many of the latest tokens are read exactly.
    pub(crate) fn window(&self) -> usize {
        match self.defer {
            Some(Defer::Window(tokens)) if self.is_compressed() => tokens,
            None | Some(Defer::Prompt) if !self.has_stock_types() => DEFAULT_WINDOW,
            _ => 0,
        }
    }

    pub(crate) fn defers_prompt(&self) -> bool {
        self.defer == Some(Defer::Prompt) && self.keys() != KvType::F16
    }
}

impl fmt::Display for KvCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.types {
            _ if self.budget.is_some() => f.pad("budget"),
            [keys, values] if keys == values => keys.fmt(f),
            [keys, values] => f.pad(&format!("{keys}/{values}")),
        }
    }
}

impl FromStr for KvCache {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let cache = match text.split_once('/') {
            Some((keys, values)) => Self::pair(keys.parse()?, values.parse()?),
            None => Self::new(text.parse()?),
        };
        cache.check()?;
        Ok(cache)
    }
}
