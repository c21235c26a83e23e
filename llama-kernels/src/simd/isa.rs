//! Which back ends this CPU has, and calls that reach one.

use std::fmt;

#[cfg(target_arch = "aarch64")]
use super::neon;
use super::portable;
#[cfg(target_arch = "aarch64")]
use super::register::neon::Vreg;
#[cfg(target_arch = "x86_64")]
use super::register::x86::Ymm;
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
    AvxVnni(avx2::Avx2, Ymm<true>),
    #[cfg(target_arch = "x86_64")]
    Avx2(avx2::Avx2),
    #[cfg(target_arch = "aarch64")]
    NeonI8mm(neon::Neon<true>, Vreg<true>),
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
            $crate::simd::Backend::AvxVnni($s, _) | $crate::simd::Backend::Avx2($s) => {
                $crate::simd::outlined!($s, $body)
            }
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Backend::NeonI8mm($s, _) | $crate::simd::Backend::NeonDot($s) => {
                $crate::simd::outlined!($s, $body)
            }
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Backend::Neon($s) => $crate::simd::outlined!($s, $body),
            $crate::simd::Backend::Portable($s) => $crate::simd::outlined!($s, $body),
        }
    };
}

/// Evaluates `$body` with `$r` bound to the [`Register`](super::Register) of `$isa`.
macro_rules! dispatch_register {
    ($isa:expr, $r:ident => $body:expr) => {{
        use $crate::simd::{Backend, outlined, register};
        macro_rules! with {
            ($register:expr) => {{
                let $r = $register;
                outlined!($r, $body)
            }};
        }
        match $isa.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512(wide) => with!(register::x86::Zmm(wide)),
            #[cfg(target_arch = "x86_64")]
            Backend::AvxVnni(_, register) => with!(register),
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2(wide) => with!(register::x86::Ymm::new(wide)),
            #[cfg(target_arch = "aarch64")]
            Backend::NeonI8mm(_, register) => with!(register),
            #[cfg(target_arch = "aarch64")]
            Backend::NeonDot(wide) => with!(register::neon::Vreg::new(wide)),
            _ => with!(register::scalar::Scalar),
        }
    }};
}

/// [`Simd::outlined`], with the attribute that its closure needs.
macro_rules! outlined {
    ($s:expr, $body:expr) => {{
        #[allow(unused_imports)]
        use $crate::simd::{Register as _, Simd as _};
        $s.outlined(
            #[inline(always)]
            || $body,
        )
    }};
}

pub(crate) use {dispatch, dispatch_register, outlined};

impl Isa {
    /// Every instruction set of this CPU, the fastest first.
    pub fn available() -> Vec<Self> {
        let backends = [
            #[cfg(target_arch = "x86_64")]
            avx512::Avx512::detect().map(Backend::Avx512),
            #[cfg(target_arch = "x86_64")]
            (avx2::Avx2::detect().zip(Ymm::detect())).map(|(s, r)| Backend::AvxVnni(s, r)),
            #[cfg(target_arch = "x86_64")]
            avx2::Avx2::detect().map(Backend::Avx2),
            #[cfg(target_arch = "aarch64")]
            (neon::Neon::detect().zip(Vreg::detect())).map(|(s, r)| Backend::NeonI8mm(s, r)),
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

    /// Whether it can look up a table of thousands of entries in registers, as the grids of the
    /// IQ1, IQ2 and IQ3 types are.
    pub fn has_wide_lookups(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return matches!(self.0, Backend::Avx512(_));
        #[cfg(not(target_arch = "x86_64"))]
        false
    }

    /// Whether it has instructions that multiply bytes and add the products, as the weight kernels
    /// need to be fast.
    pub fn has_dot_products(self) -> bool {
        match self.0 {
            #[cfg(target_arch = "aarch64")]
            Backend::Neon(_) => false,
            Backend::Portable(_) => false,
            #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
            _ => true,
        }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self.0 {
            #[cfg(target_arch = "x86_64")]
            Backend::Avx512(_) => "avx512",
            #[cfg(target_arch = "x86_64")]
            Backend::AvxVnni(..) => "avx-vnni",
            #[cfg(target_arch = "x86_64")]
            Backend::Avx2(_) => "avx2",
            #[cfg(target_arch = "aarch64")]
            Backend::NeonI8mm(..) => "neon-i8mm",
            #[cfg(target_arch = "aarch64")]
            Backend::NeonDot(_) => "neon-dotprod",
            #[cfg(target_arch = "aarch64")]
            Backend::Neon(_) => "neon",
            Backend::Portable(_) => "portable",
        })
    }
}
