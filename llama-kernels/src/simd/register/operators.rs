//! Registers with Rust's operators, so that a block format reads like its definition.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Shl, Shr};

use super::Register;

/// A 32-bit integer in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Int<R: Register>(pub R, pub R::V);

/// A float in each lane.
#[derive(Clone, Copy)]
pub(crate) struct Float<R: Register>(pub R, pub R::V);

/// Implements operators between two registers, and between a register and a constant.
macro_rules! operators {
    ($type:ident, $constant:ty, $splat:ident: $($trait:ident.$method:ident = $operation:ident),*) => {$(
        impl<R: Register> $trait for $type<R> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0, self.0.$operation(self.1, other.1))
            }
        }

        impl<R: Register> $trait<$constant> for $type<R> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: $constant) -> Self {
                $trait::$method(self, self.0.$splat(other))
            }
        }
    )*};
}

operators!(Int, u32, int: BitAnd.bitand = and, BitOr.bitor = or, BitXor.bitxor = xor);
operators!(Int, u32, int: Add.add = add_ints, Mul.mul = mul_ints);
operators!(Float, f32, float: Add.add = add, Mul.mul = mul, Div.div = div);

impl<R: Register> Shl<usize> for Int<R> {
    type Output = Self;

    #[inline(always)]
    fn shl(self, bits: usize) -> Self {
        Self(self.0, self.0.shl(self.1, bits as u32))
    }
}

impl<R: Register> Shr<usize> for Int<R> {
    type Output = Self;

    #[inline(always)]
    fn shr(self, bits: usize) -> Self {
        Self(self.0, self.0.shr(self.1, bits as u32))
    }
}

impl<R: Register> Int<R> {
    /// `width` bits from bit `first`.
    #[inline(always)]
    pub fn bits(self, first: usize, width: usize) -> Self {
        (self >> first) & ((1 << width) - 1)
    }

    /// The same with the sign extended.
    #[inline(always)]
    pub fn signed_bits(self, first: usize, width: usize) -> Self {
        let top = self << (32 - first - width);
        Self(self.0, self.0.shr_signed(top.1, 32 - width as u32))
    }

    /// In each byte, moves `width` bits from bit `from` to bit `to`, and clears the others.
    #[inline(always)]
    pub fn field(self, from: usize, width: usize, to: usize) -> Self {
        let moved = if from < to {
            self << (to - from)
        } else {
            self >> (from - to)
        };
        moved & (0x0101_0101 * (((1 << width) - 1) << to))
    }

    /// Gives each byte one of the four bits from bit `first`, as its bit `to`.
    #[inline(always)]
    pub fn spread(self, first: usize, to: usize) -> Self {
        (self.bits(first, 4) * (0x0020_4081 << to)) & (0x0101_0101 << to)
    }

    #[inline(always)]
    pub fn lookup(self, table: &[u8; 16]) -> Self {
        Self(self.0, self.0.lookup(table, self.1))
    }

    /// The low 16 bits of `self`, then the high 16 bits of `other`.
    #[inline(always)]
    pub fn with_high(self, other: Self) -> Self {
        (self & 0xffff) | (other & 0xffff_0000)
    }

    #[inline(always)]
    pub fn to_float(self) -> Float<R> {
        Float(self.0, self.0.to_float(self.1))
    }

    /// The f16 in the low 16 bits.
    #[inline(always)]
    pub fn f16(self) -> Float<R> {
        Float(self.0, self.0.widen_f16(self.1))
    }
}

impl<R: Register> Float<R> {
    /// `self * factor + term`.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, term: Self) -> Self {
        Self(self.0, self.0.mul_add(self.1, factor.1, term.1))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        Self(self.0, self.0.max(self.1, other.1))
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(self.0, (Int(self.0, self.1) & 0x7fff_ffff).1)
    }

    #[inline(always)]
    pub fn round(self) -> Int<R> {
        Int(self.0, self.0.round(self.1))
    }
}
