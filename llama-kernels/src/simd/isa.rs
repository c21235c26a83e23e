//! Which back ends this CPU has, and calls that reach one.

use std::fmt;

#[cfg(target_arch = "aarch64")]
use super::neon;
use super::portable;
#[cfg(target_arch = "x86_64")]
use super::{avx2, avx512};

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug)]
pub struct Isa(pub(crate) Backend);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Backend {
    #[cfg(target_arch = "x86_64")]
    Avx512(avx512::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "aarch64")]
    NeonDot(neon::Neon<true>),
    #[cfg(target_arch = "aarch64")]
    Neon(neon::Neon<false>),
    Portable(portable::Portable),
}

/// Evaluates `$body` with `$s` bound to the back end of `$isa`.
macro_rules! dispatch {
    ($isa:expr, $s:ident => $body:expr) => {
        match $isa.0 {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Backend::Avx512($s) => $crate::simd::outlined!($s, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Backend::Avx2($s) => $crate::simd::outlined!($s, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Backend::NeonDot($s) => $crate::simd::outlined!($s, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Backend::Neon($s) => $crate::simd::outlined!($s, $body),
            $crate::simd::Backend::Portable($s) => $crate::simd::outlined!($s, $body),
        }
    };
}

/// [`Simd::outlined`], with the attribute that its closure needs.
macro_rules! outlined {
    ($s:expr, $body:expr) => {
        $crate::simd::Simd::outlined(
            $s,
            #[inline(always)]
            || $body,
        )
    };
}

pub(crate) use {dispatch, outlined};

impl Isa {
    /// Every instruction set of this CPU, the fastest first.
    pub fn available() -> Vec<Self> {
        let backends = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Backend::Avx512),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Backend::Avx2),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Backend::NeonDot),
            #[cfg(target_arch = "aarch64")]
            neon::Neon::detect().map(Backend::Neon),
            Some(Backend::Portable(portable::Portable)),
        ];
        backends.into_iter().flatten().map(Self).collect()
    }

    /// The fastest instruction set of this CPU.
    pub fn best() -> Self {
        Self::available()[0]
    }

    /// Whether this is one of x86's vector instruction sets.
    pub fn is_x86(self) -> bool {
        cfg!(target_arch = "x86_64") && !matches!(self.0, Backend::Portable(_))
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Backend::NeonDot(_) => "neon-dotprod",
            #[cfg(target_arch = "aarch64")]
            Backend::Neon(_) => "neon",
            Backend::Portable(_) => "portable",
        })
    }
}
