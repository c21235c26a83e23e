//! The choice of weight type for an import.

use std::{fmt, str::FromStr};

use llama_gguf::TensorType;

use crate::error::Error;

/// The type that an import stores matrices in. Norms and biases are always f32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Weights {
    /// 16 bits a weight.
    #[default]
    F16,
    /// 16 bits a weight, with the range of an `f32`. Most checkpoints are copied exactly.
    Bf16,
    /// 8.5 bits a weight.
    Q8_0,
    /// llama.cpp's `Q6_K`: about 6.6 bits a weight.
    Q6K,
    /// llama.cpp's `Q5_K_M`: about 5.7 bits a weight.
    Q5KM,
    /// llama.cpp's `Q4_K_M`: about 4.9 bits a weight.
    Q4KM,
    /// 4.5 bits a weight. The output matrix, which suffers most, is stored as `q8_0`.
    Q4_0,
    /// llama.cpp's `IQ4_XS`: about 4.5 bits a weight.
    Iq4Xs,
}

impl Weights {
    /// Every type, largest first.
    pub const ALL: [Self; 8] = [
        Self::F16,
        Self::Bf16,
        Self::Q8_0,
        Self::Q6K,
        Self::Q5KM,
        Self::Q4KM,
        Self::Q4_0,
        Self::Iq4Xs,
    ];

    /// The name that [`str::parse`] reads, in any letter case.
    pub fn name(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::Q8_0 => "q8_0",
            Self::Q6K => "q6_k",
            Self::Q5KM => "q5_k_m",
            Self::Q4KM => "q4_k_m",
            Self::Q4_0 => "q4_0",
            Self::Iq4Xs => "iq4_xs",
        }
    }

    /// The type of most matrices.
    fn main_type(self) -> TensorType {
        match self {
            Self::F16 => TensorType::F16,
            Self::Bf16 => TensorType::Bf16,
            Self::Q8_0 => TensorType::Q8_0,
            Self::Q6K => TensorType::Q6K,
            Self::Q5KM => TensorType::Q5K,
            Self::Q4KM => TensorType::Q4K,
            Self::Q4_0 => TensorType::Q4_0,
            Self::Iq4Xs => TensorType::Iq4Xs,
        }
    }

    /// The `llama_ftype`.
    pub(crate) fn file_type(self) -> u32 {
        self.main_type().file_type()
    }

    /// The types of most matrices and of the output matrix, unless a quantizer must choose them.
    pub(crate) fn built_in_types(self) -> Option<(TensorType, TensorType)> {
        let main = self.main_type();
        match self {
            Self::F16 | Self::Bf16 | Self::Q8_0 => Some((main, main)),
            Self::Q4_0 => Some((main, TensorType::Q8_0)),
            Self::Q6K | Self::Q5KM | Self::Q4KM | Self::Iq4Xs => None,
        }
    }
}

impl fmt::Display for Weights {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}

impl FromStr for Weights {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        Self::ALL
            .into_iter()
            .find(|weights| weights.name().eq_ignore_ascii_case(text))
            .ok_or_else(|| Error::UnknownWeights(text.into()))
    }
}
