//! The small operations between a model's multiplications, a row at a time, so that a caller can
//! run several on a row while it is in the cache.

use std::f32::consts::LOG2_E;
use std::ops::Range;

use crate::simd::{Floats, Isa, LANES, Simd, dispatch};

/// Rows of floats in memory that others own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Strided {
    /// The first float.
    pub start: *mut f32,
    /// Floats from one row to the next; 0 repeats a row.
    pub stride: usize,
    /// Floats in a row.
    pub width: usize,
}

impl Strided {
    /// The first float of a row.
    pub fn row(self, row: usize) -> *mut f32 {
        self.start.wrapping_add(row * self.stride)
    }

    /// The addresses that the first `rows` span. There is at least one.
    pub fn addresses(self, rows: usize) -> Range<usize> {
        self.start.addr()..self.row(rows - 1).wrapping_add(self.width).addr()
    }
}

/// What a [`RowOperation`] computes from its operands `a` and `b`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowFunction {
    /// `a + b`.
    Add,
    /// `a * b`.
    Multiply,
    /// `a / sqrt(mean(a²) + epsilon)`.
    Normalize {
        /// Keeps the result finite.
        epsilon: f32,
    },
    /// SwiGLU: `a * sigmoid(a) * b`.
    Gate,
    /// RoPE: `a` is heads as wide as `b`, in which each two neighbours are a complex number, and
    /// each head is multiplied by `b`.
    RotateNeighbours,
    /// The same where a head holds all real parts and then all imaginary parts.
    RotateHalves,
}

/// A function of rows.
#[derive(Clone, Copy, Debug)]
pub struct RowOperation {
    /// What to compute.
    pub function: RowFunction,
    /// `a` and `b`.
    pub operands: [Strided; 2],
    /// Where the result goes.
    pub output: Strided,
}

impl RowOperation {
    /// Whether the widths agree, and are whole vectors.
    pub fn is_supported(&self) -> bool {
        let [a, b] = self.operands.map(|operand| operand.width);
        let fits = match self.function {
            RowFunction::RotateNeighbours => a.is_multiple_of(b),
            RowFunction::RotateHalves => a.is_multiple_of(b) && b.is_multiple_of(2 * LANES),
            _ => a == b,
        };
        fits && a > 0 && a == self.output.width && b.is_multiple_of(LANES)
    }

    /// Computes one row.
    ///
    /// # Safety
    /// The operation is supported. This row of each operand is valid and nothing else writes it,
    /// and nothing else uses that of the output, which may be an operand's.
    pub unsafe fn run(&self, isa: Isa, row: usize) {
        // SAFETY: the caller's promise.
        dispatch!(isa, s => unsafe { self.compute(s, row) });
    }

    /// # Safety
    /// As for [`Self::run`].
    #[inline(always)]
    unsafe fn compute<S: Simd>(&self, s: S, row: usize) {
        let vectors = |rows: Strided| Vectors(rows.row(row).cast());
        let (a, b, out) = (
            vectors(self.operands[0]),
            vectors(self.operands[1]),
            vectors(self.output),
        );
        let (count, head) = (self.output.width / LANES, self.operands[1].width / LANES);
        // SAFETY: every index is below the width of its row.
        unsafe {
            match self.function {
                RowFunction::Add => {
                    for i in 0..count {
                        out.set(s, i, s.add(a.get(s, i), b.get(s, i)));
                    }
                }
                RowFunction::Multiply => {
                    for i in 0..count {
                        out.set(s, i, s.mul(a.get(s, i), b.get(s, i)));
                    }
                }
                RowFunction::Normalize { epsilon } => {
                    let mut squares = s.zero();
                    for i in 0..count {
                        squares = s.mul_add(a.get(s, i), a.get(s, i), squares);
                    }
                    let mean = s.reduce_sum(squares) / self.output.width as f32;
                    let scale = s.splat(1.0 / (mean + epsilon).sqrt());
                    for i in 0..count {
                        out.set(s, i, s.mul(a.get(s, i), scale));
                    }
                }
                RowFunction::Gate => {
                    for i in 0..count {
                        out.set(s, i, s.mul(silu(s, a.get(s, i)), b.get(s, i)));
                    }
                }
                RowFunction::RotateNeighbours => {
                    let signs = s.load(&bytemuck::cast([[-1.0f32, 1.0]; LANES / 2]));
                    for i in 0..head {
                        let (turn, swapped) = (b.get(s, i), s.swap::<1>(b.get(s, i)));
                        let cos = s.select_gt(signs, s.zero(), swapped, turn);
                        let sin = s.mul(signs, s.select_gt(signs, s.zero(), turn, swapped));
                        for i in (i..count).step_by(head) {
                            let x = a.get(s, i);
                            out.set(s, i, s.mul_add(x, cos, s.mul(s.swap::<1>(x), sin)));
                        }
                    }
                }
                RowFunction::RotateHalves => {
                    let half = head / 2;
                    for i in 0..half {
                        let (cos, sin) = (b.get(s, i), b.get(s, i + half));
                        for i in (i..count).step_by(head) {
                            let (x, y) = (a.get(s, i), a.get(s, i + half));
                            out.set(s, i, s.sub(s.mul(x, cos), s.mul(y, sin)));
                            out.set(s, i + half, s.mul_add(x, sin, s.mul(y, cos)));
                        }
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn silu<S: Simd>(s: S, x: S::F) -> S::F {
    let exponent = s.clamp(s.mul(x, s.splat(-LOG2_E)), 100.0);
    s.div(x, s.add(s.splat(1.0), s.exp2::<false>(exponent)))
}

/// A row that may be both read and written. Callers stay inside it.
#[derive(Clone, Copy)]
struct Vectors(*mut Floats);

impl Vectors {
    #[inline(always)]
    unsafe fn get<S: Simd>(self, s: S, index: usize) -> S::F {
        // SAFETY: the caller's promise.
        s.load(unsafe { &*self.0.add(index) })
    }

    #[inline(always)]
    unsafe fn set<S: Simd>(self, s: S, index: usize, value: S::F) {
        // SAFETY: the caller's promise.
        unsafe { self.0.add(index).write(s.floats(value)) }
    }
}
