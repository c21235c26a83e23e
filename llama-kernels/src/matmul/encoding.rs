//! The list of weight types.

use super::blocks::codebook::{Iq1M, Iq1S, Iq2S, Iq2Xs, Iq2Xxs, Iq3S, Iq3Xxs};
use super::blocks::k_quants::{Q2K, Q3K, Q4K, Q5K, Q6K};
use super::blocks::simple::{Iq4Nl, Iq4Xs, Mxfp4, Q4_0, Q4_1, Q5_0, Q5_1, Q8_0};
use super::blocks::{Format, GROUP, Layout};

/// Code that is compiled for each quantized type.
pub(super) trait ForLayout {
    fn run<L: Layout>(self);
}

macro_rules! encodings {
    ($($layout:ident = $name:literal,)*) => {
        /// How a matrix of weights is stored. These are llama.cpp's types.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[allow(missing_docs)]
        pub enum Encoding {
            F16,
            Bf16,
            $($layout,)*
        }

        impl Encoding {
            /// Every encoding.
            pub const ALL: &[Self] = &[Self::F16, Self::Bf16, $(Self::$layout,)*];

            /// llama.cpp's name for it.
            pub const fn name(self) -> &'static str {
                match self {
                    Self::F16 => "f16",
                    Self::Bf16 => "bf16",
                    $(Self::$layout => $name,)*
                }
            }

            /// Floats have none.
            pub(super) const fn format(self) -> Option<Format> {
                match self {
                    Self::F16 | Self::Bf16 => None,
                    $(Self::$layout => Some($layout::FORMAT),)*
                }
            }

            #[inline(always)]
            pub(super) fn with_layout(self, code: impl ForLayout) {
                match self {
                    Self::F16 | Self::Bf16 => unreachable!("floats have no blocks"),
                    $(Self::$layout => code.run::<$layout>(),)*
                }
            }
        }
    };
}

encodings! {
    Q8_0 = "q8_0",
    Q5_1 = "q5_1",
    Q5_0 = "q5_0",
    Q4_1 = "q4_1",
    Q4_0 = "q4_0",
    Mxfp4 = "mxfp4",
    Iq4Nl = "iq4_nl",
    Iq4Xs = "iq4_xs",
    Q6K = "q6_K",
    Q5K = "q5_K",
    Q4K = "q4_K",
    Q3K = "q3_K",
    Q2K = "q2_K",
    Iq3S = "iq3_s",
    Iq3Xxs = "iq3_xxs",
    Iq2S = "iq2_s",
    Iq2Xs = "iq2_xs",
    Iq2Xxs = "iq2_xxs",
    Iq1M = "iq1_m",
    Iq1S = "iq1_s",
}

impl Encoding {
    /// The number of columns is a multiple of this.
    pub const fn block_columns(self) -> usize {
        match self.format() {
            Some(format) => format.columns,
            None => GROUP,
        }
    }

    /// The bytes in a row of `columns` weights.
    pub const fn row_bytes(self, columns: usize) -> usize {
        match self.format() {
            Some(format) => columns / format.columns * format.bytes,
            None => columns * size_of::<u16>(),
        }
    }
}
