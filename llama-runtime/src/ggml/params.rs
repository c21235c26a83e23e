//! The parameters of ggml's nodes. Their layout is private to ggml, so only this file knows it.

use llama_sys as sys;

use super::Tensor;

impl Tensor {
    /// The parameters of a RoPE node.
    pub(crate) fn rope_params(self) -> Option<sys::lrs_rope_params> {
        // SAFETY: the struct is as large as the array, and any bits are a value of it.
        let params =
            unsafe { std::mem::transmute::<[i32; _], sys::lrs_rope_params>(self.raw().op_params) };
        (self.raw().op == sys::GGML_OP_ROPE).then_some(params)
    }

    /// What an RMS norm adds to the mean square.
    pub(crate) fn norm_epsilon(self) -> f32 {
        f32::from_bits(self.raw().op_params[0] as u32)
    }

    /// Whether a matrix product has been told something about its weights.
    pub(crate) fn has_product_hint(self) -> bool {
        self.raw().op_params[1] != sys::GGML_HINT_NONE as i32
    }

    /// Whether a gated linear unit uses SiLU.
    pub(crate) fn is_swiglu(self) -> bool {
        self.raw().op_params[0] == sys::GGML_GLU_OP_SWIGLU as i32
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ggml::{Device, Memory};

    #[test]
    fn parameters_are_read_where_ggml_puts_them() {
        let memory = Memory::new(Device::cpu(), 16);
        // SAFETY: the memory has room, and the shapes agree.
        unsafe {
            let graph = memory.graph();
            let rows = graph.tensor(sys::GGML_TYPE_F32, [64, 2, 3, 1]).as_ptr();
            let positions = graph.tensor(sys::GGML_TYPE_I32, [3, 1, 1, 1]).as_ptr();
            let none = std::ptr::null_mut();
            let rope = graph.make(|c| {
                sys::ggml_rope_ext(
                    c, rows, positions, none, 16, 2, 99, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0,
                )
            });
            sys::ggml_rope_set_offset(rope.as_ptr(), 10);
            let p = rope.rope_params().unwrap();
            assert_eq!(
                [p.dimensions, p.mode, p.original_context, p.offset],
                [16, 2, 99, 10]
            );
            assert_eq!([p.freq_base, p.freq_scale, p.ext_factor], [3.0, 4.0, 5.0]);
            assert_eq!([p.attn_factor, p.beta_fast, p.beta_slow], [6.0, 7.0, 8.0]);

            assert_eq!(
                graph
                    .make(|c| sys::ggml_rms_norm(c, rows, 0.25))
                    .norm_epsilon(),
                0.25
            );
            assert!(
                graph
                    .make(|c| sys::ggml_swiglu_split(c, rows, rows))
                    .is_swiglu()
            );
            assert!(
                !graph
                    .make(|c| sys::ggml_geglu_split(c, rows, rows))
                    .is_swiglu()
            );

            let product = graph.make(|c| sys::ggml_mul_mat(c, rows, rows));
            assert!(!product.has_product_hint());
            sys::ggml_mul_mat_set_hint(product.as_ptr(), sys::GGML_HINT_SRC0_IS_HADAMARD);
            assert!(product.has_product_hint());
        }
    }
}
