//! Changes to a tensor's values, where llama.cpp computes differently from transformers.

use super::checkpoint::SourceTensor;
use crate::error::Result;

#[derive(Clone)]
pub(super) enum Transform {
    None,
    /// Interleaves the two halves of each head's rows. transformers' RoPE pairs channel `i` with
    /// `i + head_size / 2`; llama.cpp's Llama pairs `2i` with `2i + 1`.
    InterleaveRope {
        head_size: usize,
    },
    /// `(1 + value) × scale`. Gemma stores the weights of its norms less one.
    AddOne {
        scale: f32,
    },
    /// Adds to each row the second row of this table, less its first.
    AddRowDifference(SourceTensor),
}

impl Transform {
    /// The number of rows that must be transformed together.
    pub(super) fn rows_at_once(&self) -> usize {
        match self {
            Self::InterleaveRope { head_size } => *head_size,
            _ => 1,
        }
    }

    pub(super) fn apply(&self, mut values: Vec<f32>, columns: usize) -> Result<Vec<f32>> {
        match self {
            Self::None => {}
            Self::InterleaveRope { head_size } => {
                let mut interleaved = Vec::with_capacity(values.len());
                for head in values.chunks(head_size * columns) {
                    let (first, second) = head.split_at(head.len() / 2);
                    for (even, odd) in first.chunks(columns).zip(second.chunks(columns)) {
                        interleaved.extend_from_slice(even);
                        interleaved.extend_from_slice(odd);
                    }
                }
                values = interleaved;
            }
            Self::AddOne { scale } => {
                for value in &mut values {
                    *value = (1.0 + *value) * scale;
                }
            }
            Self::AddRowDifference(table) => {
                let rows = table.read(0..2 * columns)?;
                let (first, second) = rows.split_at(columns);
                let difference = second.iter().zip(first).map(|(b, a)| b - a);
                for (value, add) in values.iter_mut().zip(difference.cycle()) {
                    *value += add;
                }
            }
        }
        Ok(values)
    }
}
