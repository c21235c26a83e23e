//! RoPE from a table of sines and cosines, which llama.cpp would work out again in every layer.
//!
//! Its own node still makes the table, by rotating the number 1 in each pair. So every kind of
//! frequency scaling is exactly llama.cpp's.

use llama_kernels::{OutOfMemory, RowFunction, RowOperation, Strided, try_vec};
use llama_sys as sys;

use super::recognize::rows;
use crate::ggml::Tensor;
use crate::{Error, Result};

/// A node that rotates whole heads by one position a token.
#[derive(Clone, Copy)]
pub(super) struct Rope {
    node: Tensor,
    /// Lacks its table.
    operation: RowOperation,
    pub tokens: usize,
}

impl Rope {
    pub fn of(node: Tensor) -> Option<Self> {
        let (params, [head, _, _, batches]) = (node.rope_params()?, node.size());
        let function = match params.mode as u32 {
            sys::GGML_ROPE_TYPE_NORMAL => RowFunction::RotateNeighbours,
            sys::GGML_ROPE_TYPE_NEOX => RowFunction::RotateHalves,
            _ => return None,
        };
        let ((input, tokens), (output, _)) = (rows(node.source(0)?, 2)?, rows(node, 2)?);
        let table = Strided {
            start: std::ptr::null_mut(),
            stride: head,
            width: head,
        };
        let operation = RowOperation {
            function,
            operands: [input, table],
            output,
        };
        (params.dimensions as usize == head && batches == 1 && operation.is_supported()).then_some(
            Self {
                node,
                operation,
                tokens,
            },
        )
    }

    /// The operation, given a table that [suits](Table::suits) it.
    pub fn operation(mut self, table: &mut Table) -> RowOperation {
        self.operation.operands[1].start = table.angles.as_mut_ptr();
        self.operation
    }
}

/// What one kind of RoPE multiplies each token's heads by.
pub(super) struct Table {
    /// The node that fills the table, and its source.
    tensors: Vec<sys::ggml_tensor>,
    _ones: Vec<f32>,
    angles: Vec<f32>,
}

impl Table {
    pub fn new(rope: Rope) -> Result<Self> {
        let head = rope.node.size()[0];
        let is_real = |index: usize| match rope.operation.function {
            RowFunction::RotateHalves => index < head / 2,
            _ => index.is_multiple_of(2),
        };
        let mut ones: Vec<f32> = (0..head).map(|index| f32::from(is_real(index))).collect();
        let mut angles = try_vec(0.0, head * rope.tokens)
            .map_err(|OutOfMemory(bytes)| Error::OutOfMemory("RoPE's angles", bytes))?;
        let one_head = |floats: &mut Vec<f32>, stride: usize| {
            let mut tensor = *rope.node.raw();
            tensor.ne[1] = 1;
            tensor.nb =
                [1, stride, stride, stride * rope.tokens].map(|floats| floats * size_of::<f32>());
            tensor.data = floats.as_mut_ptr().cast();
            tensor
        };
        let mut tensors = vec![one_head(&mut angles, head), one_head(&mut ones, 0)];
        let first = tensors.as_mut_ptr();
        // SAFETY: there are two, and they stay where they are.
        unsafe { (*first).src[0] = first.add(1) };
        Ok(Self {
            tensors,
            _ones: ones,
            angles,
        })
    }

    /// The node to run before the table is used.
    pub fn node(&mut self) -> *mut sys::ggml_tensor {
        self.tensors.as_mut_ptr()
    }

    /// Whether it has the same parameters, positions and frequencies.
    pub fn suits(&self, rope: Rope) -> bool {
        let (own, other) = (&self.tensors[0], rope.node.raw());
        own.op_params == other.op_params && own.src[1..3] == other.src[1..3]
    }
}
