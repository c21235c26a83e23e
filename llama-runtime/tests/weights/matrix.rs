//! Random matrices of every type, with the values that llama.cpp's dequantizer gives them.

use fastrand::Rng;
use llama_kernels::{Isa, Multiplication, PoolThread, Product, SharedSlice};
use llama_runtime::backend::cpu::weights::WeightType;
use llama_sys as sys;

pub type Routes<'a> = (usize, &'a (dyn Fn(usize) -> Option<usize> + Sync));

pub struct Matrix {
    pub kind: &'static WeightType,
    pub columns: usize,
    pub bytes: Vec<u8>,
    pub values: Vec<f32>,
}

pub fn dequantize(kind: &WeightType, bytes: &[u8]) -> Vec<f32> {
    // SAFETY: the traits are static, and `values` has room for the whole blocks in `bytes`.
    unsafe {
        let traits = &*sys::ggml_get_type_traits(kind.ggml);
        let mut values = vec![0.0; bytes.len() / traits.type_size * traits.blck_size as usize];
        let aligned: Vec<u32> = bytemuck::pod_collect_to_vec(bytes);
        traits.to_float.unwrap()(
            aligned.as_ptr().cast(),
            values.as_mut_ptr(),
            values.len() as i64,
        );
        values
    }
}

impl Matrix {
    /// Every bit is random, but only blocks whose weights are of about the same size are kept.
    pub fn random(kind: &'static WeightType, rows: usize, columns: usize, rng: &mut Rng) -> Self {
        let is_float = kind.encoding.row_bytes(256) == 512;
        let block = if is_float {
            2
        } else {
            kind.encoding.row_bytes(kind.encoding.block_columns())
        };
        let mut draw = || loop {
            let mut bytes = vec![0; block];
            rng.fill(&mut bytes);
            let sizes = dequantize(kind, &bytes).into_iter().map(f32::abs);
            if (1.0..4.0).contains(&sizes.max_by(f32::total_cmp).unwrap()) {
                break bytes;
            }
        };
        let blocks: Vec<_> = (0..64).map(|_| draw()).collect();
        let count = rows * kind.encoding.row_bytes(columns) / block;
        let bytes = (0..count).flat_map(|_| &blocks[rng.usize(..64)]).copied();
        Self::new(kind, columns, bytes.collect())
    }

    pub fn new(kind: &'static WeightType, columns: usize, bytes: Vec<u8>) -> Self {
        let values = dequantize(kind, &bytes);
        Self {
            kind,
            columns,
            bytes,
            values,
        }
    }

    pub fn rows(&self) -> usize {
        self.values.len() / self.columns
    }

    /// `[token][row]`.
    pub fn oracle(&self, input: &[f32]) -> Vec<f64> {
        let mut products = Vec::new();
        for token in input.chunks(self.columns) {
            for row in self.values.chunks(self.columns) {
                let terms = row.iter().zip(token);
                products.push(terms.map(|(&w, &x)| f64::from(w) * f64::from(x)).sum());
            }
        }
        products
    }

    pub fn multiply(&self, isa: Isa, threads: usize, input: &[f32]) -> Vec<f32> {
        multiply(&[self], isa, threads, input, None).remove(0)
    }
}

/// With `routes`, each matrix is cut into that many experts, and the function gives a token's.
pub fn multiply(
    matrices: &[&Matrix],
    isa: Isa,
    threads: usize,
    input: &[f32],
    routes: Option<Routes>,
) -> Vec<Vec<f32>> {
    let &Matrix { kind, columns, .. } = matrices[0];
    let rows = |matrix: &Matrix| matrix.rows() / routes.map_or(1, |(experts, _)| experts);
    let tokens = input.len() / columns;
    let output = |matrix: &&Matrix| vec![f32::MAX; rows(matrix) * tokens];
    let mut outputs: Vec<_> = matrices.iter().map(output).collect();
    let products: Vec<_> = (matrices.iter().zip(&mut outputs))
        .map(|(matrix, output)| Product {
            weights: &matrix.bytes,
            rows: rows(matrix),
            output: SharedSlice::new(output),
        })
        .collect();
    let multiplication = Multiplication {
        encoding: kind.encoding,
        codebook: &kind.codebook,
        columns,
        tokens,
        products: &products,
        experts: routes.map(|(_, expert_of)| expert_of),
    };
    let lines = Multiplication::scratch_lines(kind.encoding, columns, tokens, threads);
    let mut scratch = vec![[u32::MAX; 16]; lines];
    let scratch = SharedSlice::new(&mut scratch);
    // SAFETY: the whole pool makes the call, and has the scratch and the outputs to itself.
    PoolThread::run(threads, |thread| unsafe {
        multiplication.run(isa, thread, scratch, &|token| &input[token * columns..])
    });
    outputs
}
