//! Tells which of ggml's nodes our kernels can compute. Nothing here reads a tensor's data.

use llama_kernels::{Encoding, Isa, Product, RowFunction, RowOperation, Strided};
use llama_sys as sys;

use super::types::WeightType;
use crate::ggml::Tensor;

/// Whether running the node writes anything.
pub(super) fn is_computed(node: Tensor) -> bool {
    let raw = node.raw();
    let is_view = matches!(
        raw.op,
        sys::GGML_OP_NONE
            | sys::GGML_OP_VIEW
            | sys::GGML_OP_RESHAPE
            | sys::GGML_OP_PERMUTE
            | sys::GGML_OP_TRANSPOSE
    );
    !is_view && raw.flags & sys::GGML_TENSOR_FLAG_COMPUTE as i32 != 0 && !raw.ne.contains(&0)
}

/// A tensor of floats as evenly spaced rows, each made of its first `dimensions`, and their number.
pub(super) fn rows(tensor: Tensor, dimensions: usize) -> Option<(Strided, usize)> {
    let (raw, size) = (tensor.raw(), tensor.size());
    let (mut width, mut count, mut stride) = (1, 1, None);
    for (axis, &size) in size.iter().enumerate() {
        let step = raw.nb[axis] / size_of::<f32>();
        let even = if size == 1 {
            true
        } else if axis < dimensions {
            step == width
        } else {
            step == *stride.get_or_insert(step) * count
        };
        if !even {
            return None;
        }
        *if axis < dimensions {
            &mut width
        } else {
            &mut count
        } *= size;
    }
    let rows = Strided {
        start: raw.data.cast(),
        stride: stride.unwrap_or(0),
        width,
    };
    (raw.type_ == sys::GGML_TYPE_F32 && width * count > 0).then_some((rows, count))
}

/// An operation on rows other than RoPE, and how many it has.
pub(super) fn row_operation(node: Tensor) -> Option<(RowOperation, usize)> {
    let (function, second) = match node.raw().op {
        sys::GGML_OP_ADD => (RowFunction::Add, 1),
        sys::GGML_OP_MUL => (RowFunction::Multiply, 1),
        sys::GGML_OP_GLU if node.is_swiglu() => (RowFunction::Gate, 1),
        sys::GGML_OP_RMS_NORM => {
            let epsilon = node.norm_epsilon();
            (RowFunction::Normalize { epsilon }, 0)
        }
        _ => return None,
    };
    let (output, count) = rows(node, 1)?;
    let operand = |index| {
        let (rows, own_count) = rows(node.source(index)?, 1)?;
        (own_count == count || own_count == 1).then_some(rows)
    };
    let operation = RowOperation {
        function,
        operands: [operand(0)?, operand(second)?],
        output,
    };
    operation.is_supported().then_some((operation, count))
}

/// What a multiplication reads beside its weights. Nodes for which it is equal can run as one.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Input {
    /// The type of the weights, which decides how the rows are rounded.
    pub weight_type: sys::ggml_type,
    pub rows: Strided,
    /// Rows of results.
    pub tokens: usize,
    /// How many of them in turn come from one row of the input.
    pub repeats: usize,
    /// In a mixture of experts: for each token of the batch, the experts that it uses.
    pub routes: Option<Tensor>,
}

/// A multiplication by weights of the model.
///
/// # Safety
/// The node is allocated, and stays so while the result is in use.
pub(super) unsafe fn product(isa: Isa, node: Tensor) -> Option<(Product<'static>, Input)> {
    let routes = match node.raw().op {
        sys::GGML_OP_MUL_MAT if !node.has_product_hint() => None,
        sys::GGML_OP_MUL_MAT_ID => Some(node.source(2)?),
        _ => return None,
    };
    let matrix = node.source(0)?;
    let (encoding, [columns, row_count, experts, batches]) = (
        encoding(matrix).filter(|_| is_host_weight(matrix))?,
        matrix.size(),
    );
    let ((input, inputs), (output, tokens)) = (rows(node.source(1)?, 1)?, rows(node, 1)?);
    let (repeats, row_bytes) = (tokens / inputs, encoding.row_bytes(columns));
    let is_dense = matrix.raw().nb[1..3] == [row_bytes, row_bytes * row_count]
        && (tokens == 1 || output.stride == row_count);
    let is_plain = batches == 1
        && (experts == 1 || routes.is_some())
        && (repeats == 1 || repeats == node.size()[1]);
    let batch = routes.map_or(tokens, |routes| routes.size()[1]);
    let is_faster = WeightType::of(matrix.raw().type_)?.is_faster(isa, batch);
    // SAFETY: nothing writes a model's weights, and only the kernel writes through the output.
    (is_dense && is_plain && is_faster).then(|| unsafe {
        (
            Product {
                weights: matrix.data(),
                rows: row_count,
                output: node.shared(),
            },
            Input {
                weight_type: matrix.raw().type_,
                rows: input,
                tokens,
                repeats,
                routes,
            },
        )
    })
}

/// The matrix's encoding, if our kernels take its type and shape.
pub(super) fn encoding(matrix: Tensor) -> Option<Encoding> {
    let (encoding, [columns, rows, ..]) =
        (WeightType::of(matrix.raw().type_)?.encoding, matrix.size());
    let fits = columns > 0
        && columns.is_multiple_of(encoding.block_columns())
        && rows >= Product::MIN_ROWS;
    fits.then_some(encoding)
}

/// Buffers in which llama.cpp has rearranged weights do not count as the host's.
fn is_host_weight(matrix: Tensor) -> bool {
    let buffer = matrix.raw().buffer;
    // SAFETY: a tensor's buffer outlives it.
    !buffer.is_null()
        && unsafe { sys::ggml_backend_buffer_get_usage(buffer) }
            == sys::GGML_BACKEND_BUFFER_USAGE_WEIGHTS
        && matrix.is_on_host()
}
