//! llama.cpp's quantizer, applied to rows as an import streams them.

use std::{io, ptr, thread};

use llama_gguf::TensorType;
use llama_hub::{Matrix, ModelShape, Quantizer};
use llama_sys as sys;

use crate::native::{self, log};

/// Values in a block of the K-quants and of `IQ4_XS`.
const SUPER_BLOCK: usize = 256;

/// Gives each tensor the type and the bytes that `llama-quantize` would, on all processors.
#[derive(Clone, Copy, Debug, Default)]
pub struct LlamaCppQuantizer;

impl Quantizer for LlamaCppQuantizer {
    fn choose_types(
        &self,
        file_type: u32,
        model: &ModelShape,
        matrices: &[Matrix<'_>],
    ) -> io::Result<Vec<TensorType>> {
        let ids = type_ids(file_type, model, matrices).map_err(io::Error::other)?;
        let unaligned = |matrix: &&Matrix| !matrix.columns.is_multiple_of(SUPER_BLOCK);
        if let count @ 1.. = matrices.iter().filter(unaligned).count() {
            tracing::warn!(
                "{count} of {} matrices have rows that are no multiple of {SUPER_BLOCK} long, so they get a type with smaller blocks and more bits",
                matrices.len()
            );
        }
        let known = |id| {
            TensorType::from_id(id as _)
                .ok_or_else(|| io::Error::other(format!("llama.cpp chose the unknown type {id}")))
        };
        ids.into_iter().map(known).collect()
    }

    fn quantize(&self, rows: &[f32], columns: usize, to: TensorType) -> io::Result<Vec<u8>> {
        native::init().map_err(io::Error::other)?;
        // ggml asserts on both.
        let is_whole = columns > 0
            && columns.is_multiple_of(to.block_values())
            && rows.len().is_multiple_of(columns);
        if !is_whole || !to.holds(rows) {
            let reason = format!("{to:?} cannot store these rows of {columns} values");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
        }
        // SAFETY: every `TensorType` is a `ggml_type`, and a row is a whole number of its blocks.
        let row_bytes = unsafe { sys::ggml_row_size(to as _, columns as i64) };
        let row_count = rows.len() / columns;
        let length = row_count * row_bytes;
        // Blocks hold f16 scales, so they need more alignment than a vector of bytes promises.
        let mut words = vec![0u32; length.div_ceil(4)];
        let encoded = &mut bytemuck::cast_slice_mut::<_, u8>(&mut words)[..length];
        let share = row_count.div_ceil(num_cpus::get()).max(1);
        let shares = rows
            .chunks(share * columns)
            .zip(encoded.chunks_mut(share * row_bytes));
        thread::scope(|scope| {
            for (values, bytes) in shares {
                // SAFETY: `bytes` has room for the rows of `values`, and starts at a block. None
                // of these types needs an importance matrix.
                thread::Builder::new().spawn_scoped(scope, move || unsafe {
                    let (from, into) = (values.as_ptr(), bytes.as_mut_ptr().cast());
                    let (rows, columns) = ((values.len() / columns) as i64, columns as i64);
                    sys::ggml_quantize_chunk(to as _, from, into, 0, rows, columns, ptr::null());
                })?;
            }
            io::Result::Ok(())
        })?;
        Ok(encoded.to_vec())
    }
}

fn type_ids(
    file_type: u32,
    model: &ModelShape,
    matrices: &[Matrix<'_>],
) -> crate::Result<Vec<sys::ggml_type>> {
    native::init()?;
    let mut tensors: Vec<_> = matrices
        .iter()
        .map(|matrix| sys::lrs_quant_matrix {
            name: native::text(matrix.name),
            rows: matrix.rows as i64,
            columns: matrix.columns as i64,
            type_: sys::GGML_TYPE_F32,
        })
        .collect();
    let model = sys::lrs_quant_model {
        architecture: native::text(model.architecture),
        layers: model.layers,
        heads: model.heads,
        kv_heads: model.kv_heads,
    };
    // llama.cpp warns of each matrix that does not fit its type; the caller warns once.
    log::set_quiet(true);
    // SAFETY: the names outlive the call, which writes only to the `tensors.len()` entries.
    let outcome = native::call("choose the weights' types", || unsafe {
        sys::lrs_quant_choose_types(model, file_type, tensors.as_mut_ptr(), tensors.len())
    });
    log::set_quiet(false);
    outcome.map(|()| tensors.iter().map(|tensor| tensor.type_).collect())
}
