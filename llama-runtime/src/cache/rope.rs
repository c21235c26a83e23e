//! The RoPE of a layer's keys, read from the model's graph.
//!
//! Metadata does not tell it: a model's code may skip layers, or use another base in some.

use llama_sys as sys;

use crate::ggml::{Graph, Tensor};

/// More nodes than any model has between a projection and its cache.
const LONGEST_PATH: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Rope {
    params: sys::lrs_rope_params,
    /// Divides the frequencies. It is one of the model's weights.
    factors: Option<Tensor>,
    /// The size of the rows in which `params.offset` counts.
    row_size: usize,
    /// Whether rotating a stored key gives the key of another position. It does not if, say,
    /// each channel was given a gain after RoPE.
    pub can_shift: bool,
}

impl Rope {
    fn new(mut params: sys::lrs_rope_params, factors: Option<Tensor>, row_size: usize) -> Self {
        // Text has the same position on every axis of a multimodal RoPE, which then acts as NeoX's.
        if params.mode as u32 & sys::GGML_ROPE_TYPE_MROPE != 0 {
            params.mode = sys::GGML_ROPE_TYPE_NEOX as i32;
        }
        // A node of the graph would be gone before it is needed.
        let weights = factors.filter(|factors| factors.raw().op == sys::GGML_OP_NONE);
        Self {
            params,
            factors: weights,
            row_size,
            can_shift: weights == factors,
        }
    }

    /// What was applied to these keys, `[size, heads, tokens]`, since their projection.
    pub fn of_keys(keys: Tensor) -> Option<Self> {
        let mut rope = Self::find(keys, LONGEST_PATH)?;
        rope.can_shift &= rope.row_size == keys.size()[0];
        Some(rope)
    }

    fn find(node: Tensor, steps: usize) -> Option<Self> {
        let (op, size) = (node.raw().op, node.size()[0]);
        if steps == 0 || matches!(op, sys::GGML_OP_MUL_MAT | sys::GGML_OP_MUL_MAT_ID) {
            return None;
        }
        // A cast is one of its own sources.
        let sources = node.sources().filter(|&source| source != node);
        let mut earlier =
            sources.filter_map(|source| Some((source, Self::find(source, steps - 1)?)));
        let (mut rope, commutes) = match node.rope_params() {
            Some(params) => (Self::new(params, node.source(2), size), true),
            None => {
                let (source, mut rope) = earlier.next()?;
                let commutes = match op {
                    sys::GGML_OP_CONCAT
                        if source.size()[0] == rope.row_size && rope.row_size < size =>
                    {
                        if node.source(1) == Some(source) {
                            rope.params.offset += (size - rope.row_size) as i32;
                        }
                        rope.row_size = size;
                        true
                    }
                    sys::GGML_OP_VIEW => {
                        (node.size(), node.raw().nb) == (source.size(), source.raw().nb)
                    }
                    sys::GGML_OP_REPEAT => source.size()[0] == size,
                    // RoPE keeps lengths, so a norm without gains does not notice it.
                    sys::GGML_OP_RMS_NORM | sys::GGML_OP_L2_NORM => {
                        size.is_multiple_of(rope.row_size)
                    }
                    sys::GGML_OP_RESHAPE | sys::GGML_OP_CONT | sys::GGML_OP_CPY => true,
                    _ => false,
                };
                (rope, commutes)
            }
        };
        rope.can_shift &= commutes && earlier.next().is_none();
        Some(rope)
    }

    /// What llama.cpp's own context shift applies to a layer.
    ///
    /// # Safety
    /// The context is alive, and has this layer.
    pub unsafe fn declared(context: *const sys::llama_context, layer: i32) -> Option<Self> {
        // SAFETY: the caller's promise. Zeros are a value of both, and the factors are the model's.
        unsafe {
            let (mut params, mut factors) = std::mem::zeroed();
            sys::lrs_declared_rope(context, layer, &mut params, &mut factors)
                .then(|| Self::new(params, Tensor::new(factors), 0))
        }
    }

    /// Everything that decides which channels are rotated, and how far.
    pub fn angles(self) -> impl PartialEq {
        let p = self.params;
        let yarn = (p.ext_factor, p.original_context, p.beta_fast, p.beta_slow);
        let yarn = (p.ext_factor != 0.0).then_some(yarn);
        let frequencies = (p.freq_base, p.freq_scale, yarn, self.factors);
        (p.mode, p.offset, p.dimensions, frequencies, self.can_shift)
    }

    /// What ggml multiplies rows by for YaRN, beside `attn_factor`.
    fn yarn_gain(self) -> f32 {
        match self.params.ext_factor {
            0.0 => 1.0,
            _ => 1.0 + 0.1 * self.params.freq_scale.recip().ln(),
        }
    }

    /// YaRN and LongRoPE lengthen rows, and so must not be applied to a key twice.
    pub fn keeps_length(self) -> bool {
        (self.params.attn_factor * self.yarn_gain() - 1.0).abs() < 1e-5
    }

    /// Schedules a node that rotates F32 `[size, heads, tokens]` in place by I32 `[tokens]`, and
    /// keeps their length. `None` if the rows lack the channels.
    pub fn apply(self, graph: Graph, rows: Tensor, positions: Tensor) -> Option<Tensor> {
        let (p, [size, heads, tokens, _], [_, head, token, _]) =
            (self.params, rows.raw().ne, rows.raw().nb);
        if i64::from(p.offset + p.dimensions) > size || positions.raw().ne[0] != tokens {
            return None;
        }
        let factors = self.factors.map_or(std::ptr::null_mut(), Tensor::as_ptr);
        let (rows, width) = (rows.as_ptr(), p.dimensions.into());
        let first = p.offset as usize * size_of::<f32>();
        // SAFETY: the view lies inside the rows, and ggml has accepted the rest in the model's node.
        let node = unsafe {
            graph.make(|context| {
                let part =
                    sys::ggml_view_3d(context, rows, width, heads, tokens, head, token, first);
                sys::ggml_rope_ext_inplace(
                    context,
                    part,
                    positions.as_ptr(),
                    factors,
                    p.dimensions,
                    p.mode,
                    p.original_context,
                    p.freq_base,
                    p.freq_scale,
                    p.ext_factor,
                    self.yarn_gain().recip(),
                    p.beta_fast,
                    p.beta_slow,
                )
            })
        };
        Some(graph.schedule(node))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ggml::{Device, Memory};

    #[test]
    fn rope_is_found_behind_a_norm_and_a_concatenation() {
        let memory = Memory::new(Device::cpu(), 16);
        // SAFETY: the memory has room, and the shapes agree.
        let keys = unsafe {
            let graph = memory.graph();
            let rows = graph.tensor(sys::GGML_TYPE_F32, [64, 2, 3, 1]).as_ptr();
            let positions = graph.tensor(sys::GGML_TYPE_I32, [3, 1, 1, 1]).as_ptr();
            let none = std::ptr::null_mut();
            graph.make(|c| {
                let rope = sys::ggml_rope_ext(
                    c, rows, positions, none, 16, 2, 99, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0,
                );
                let rope = sys::ggml_rms_norm(c, sys::ggml_rope_set_offset(rope, 10), 1e-6);
                sys::ggml_concat(c, rows, rope, 0)
            })
        };
        let rope = Rope::of_keys(keys).unwrap();
        assert_eq!([rope.params.dimensions, rope.params.offset], [16, 64 + 10]);
        assert!(rope.can_shift);
    }
}
