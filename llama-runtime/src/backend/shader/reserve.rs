//! The device memory that llama.cpp's Vulkan backend and the driver take beside ggml's buffers.

use llama_sys as sys;

use crate::ggml::Tensor;

/// Pipelines, command buffers, and partial products, which grow only with the device's cores.
/// Nothing tells their size beforehand.
const ALLOWANCE: usize = 128 << 20;
/// The backend pads a batch to a multiple of at most this.
const WIDEST_TILE: usize = 256;
const HALF: usize = size_of::<u16>();

/// The most that a node puts in each of the backend's two buffers for converted operands.
fn converted_bytes(node: Tensor) -> Option<[usize; 2]> {
    let elements = |tensor: Tensor| tensor.size().iter().product::<usize>();
    match node.raw().op {
        sys::GGML_OP_MUL_MAT | sys::GGML_OP_MUL_MAT_ID => {
            let (matrix, input) = (node.source(0)?, node.source(1)?);
            // SAFETY: this reads only the description.
            let is_dense = unsafe { sys::ggml_is_contiguous(matrix.as_ptr()) };
            let is_copied = !is_dense || matrix.raw().type_ == sys::GGML_TYPE_F32;
            let [width, tokens, heads, streams] = input.size();
            let padding = if node.raw().op == sys::GGML_OP_MUL_MAT {
                WIDEST_TILE
            } else {
                1
            };
            let input = width * tokens.next_multiple_of(padding) * heads * streams;
            Some([
                usize::from(is_copied) * HALF * elements(matrix),
                size_of::<f32>() * input,
            ])
        }
        // Many devices attend to a copy of the layer's cache in prefill.
        sys::GGML_OP_FLASH_ATTN_EXT => Some([
            HALF * (elements(node.source(1)?) + elements(node.source(2)?)),
            0,
        ]),
        _ => None,
    }
}

/// An upper estimate for a device that runs these nodes.
pub(super) fn reserved_bytes(nodes: &mut dyn Iterator<Item = Tensor>) -> usize {
    let larger = |[a, b]: [usize; 2], [c, d]: [usize; 2]| [a.max(c), b.max(d)];
    let buffers = nodes.filter_map(converted_bytes).reduce(larger);
    buffers.map_or(0, |[matrices, inputs]| ALLOWANCE + matrices + inputs)
}
