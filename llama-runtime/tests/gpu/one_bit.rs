//! The device's products with one-bit weights, against those of the decoded weights.

use std::ptr::null_mut;

use llama_kernels::relative_distance;
use llama_sys as sys;

const WIDTH: usize = 512;
const ROWS: usize = 32;
const LARGEST_ACTIVATION: f32 = 4096.0;

/// Random weights of a type, and what they decode to.
fn weights(kind: sys::ggml_type, rng: &mut fastrand::Rng) -> (Vec<u8>, Vec<f32>) {
    let mut floats = Vec::from_iter((0..ROWS * WIDTH).map(|_| 0.1 * (rng.f32() - 0.5)));
    let importance = Vec::from_iter((0..WIDTH).map(|_| 0.5 + rng.f32()));
    let (rows, width) = (ROWS as i64, WIDTH as i64);
    // SAFETY: each buffer has room for the matrix.
    unsafe {
        let mut bytes = vec![0; ROWS * sys::ggml_row_size(kind, width)];
        let packed = bytes.as_mut_ptr().cast();
        sys::ggml_quantize_chunk(
            kind,
            floats.as_ptr(),
            packed,
            0,
            rows,
            width,
            importance.as_ptr(),
        );
        let decode = (*sys::ggml_get_type_traits(kind)).to_float.unwrap();
        decode(packed, floats.as_mut_ptr(), rows * width);
        (bytes, floats)
    }
}

fn product_on_device(kind: sys::ggml_type, weights: &[u8], activations: &[f32]) -> Vec<f32> {
    let tokens = activations.len() / WIDTH;
    let mut product = vec![f32::NAN; tokens * ROWS];
    // SAFETY: the copies have the sizes of their tensors, and everything is freed after its last use.
    unsafe {
        let backend = sys::lrs_backend_new(super::device().as_ptr());
        let context = sys::ggml_init(sys::ggml_init_params {
            mem_size: 1 << 20,
            mem_buffer: null_mut(),
            no_alloc: true,
        });
        let matrix = sys::ggml_new_tensor_2d(context, kind, WIDTH as i64, ROWS as i64);
        let input =
            sys::ggml_new_tensor_2d(context, sys::GGML_TYPE_F32, WIDTH as i64, tokens as i64);
        let (output, graph) = (
            sys::ggml_mul_mat(context, matrix, input),
            sys::ggml_new_graph(context),
        );
        sys::ggml_build_forward_expand(graph, output);
        assert!(sys::ggml_backend_supports_op(backend, output));
        let buffer = sys::ggml_backend_alloc_ctx_tensors(context, backend);
        sys::ggml_backend_tensor_set(matrix, weights.as_ptr().cast(), 0, weights.len());
        sys::ggml_backend_tensor_set(
            input,
            activations.as_ptr().cast(),
            0,
            size_of_val(activations),
        );
        assert!(sys::lrs_backend_compute(backend, graph));
        sys::ggml_backend_tensor_get(
            output,
            product.as_mut_ptr().cast(),
            0,
            size_of_val(&product[..]),
        );
        sys::ggml_backend_buffer_free(buffer);
        sys::ggml_free(context);
        sys::ggml_backend_free(backend);
    }
    product
}

/// The activations have one sign, so the sum of a block of them is too large for a half.
#[test]
fn large_activations() {
    let mut rng = fastrand::Rng::with_seed(1);
    for kind in [sys::GGML_TYPE_IQ1_S, sys::GGML_TYPE_IQ1_M] {
        let (packed, decoded) = weights(kind, &mut rng);
        // One token, a few and many have different kernels.
        for tokens in [1, 2, 64] {
            let activations =
                Vec::from_iter((0..tokens * WIDTH).map(|_| LARGEST_ACTIVATION * rng.f32()));
            let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
            let expected: Vec<_> = (activations.chunks(WIDTH))
                .flat_map(|token| decoded.chunks(WIDTH).map(move |row| dot(token, row)))
                .collect();
            let error =
                relative_distance(&product_on_device(kind, &packed, &activations), &expected);
            assert!(error < 0.02, "type {kind}, {tokens} tokens: {error}");
        }
    }
}
