//! Chooses how to multiply, from the type of the weights and the number of tokens.

use super::blocks::{GROUP, Levels};
use super::encoding::Encoding;
use crate::simd::Register;

/// Up to this many tokens, reading and unpacking the weights takes much of the time.
pub(super) const FEW_TOKENS: usize = 12;
/// Quads in a stretch: the columns that are unpacked at once. They are 256 bytes or 128 shorts.
pub(super) const STRETCH: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Method {
    /// Both sides in bytes. Sums of `span` quads are exact integers, and then get their scales.
    Bytes {
        span: usize,
        /// Whether weights are rounded to one scale for each span. Otherwise they are exact.
        merged: bool,
        /// Whether weights have a minimum beside their scale.
        minima: bool,
    },
    /// Float weights, with both sides rounded to 16-bit integers. Those multiply twice as fast.
    Shorts,
    /// Float weights as they are.
    Floats,
}

impl Method {
    #[inline(always)]
    pub const fn new<R: Register>(_: R, encoding: Encoding, tokens: usize) -> Self {
        let many = tokens > FEW_TOKENS;
        let Some(format) = encoding.format() else {
            return if many { Self::Shorts } else { Self::Floats };
        };
        // With blocks of 32, llama.cpp gives each 32 activations a scale. To be as accurate we can
        // merge only where activations have steps of their own.
        let may_merge = format.columns > GROUP || R::PAIR_SUMS;
        let merged = many && may_merge && format.merged_span > format.span;
        Self::Bytes {
            span: if merged {
                format.merged_span
            } else {
                format.span
            } / 16,
            merged,
            minima: !merged && matches!(format.levels, Levels::Unsigned(_)),
        }
    }

    /// The activations in a quad.
    #[inline(always)]
    pub const fn quad_columns(self) -> usize {
        match self {
            Self::Bytes { .. } => 16,
            Self::Shorts => 8,
            Self::Floats => 4,
        }
    }

    /// The quads that share a scale.
    #[inline(always)]
    pub const fn span(self) -> usize {
        match self {
            Self::Bytes { span, .. } => span,
            Self::Shorts | Self::Floats => STRETCH,
        }
    }
}
