//! Weight multiplication against an f64 oracle.

use fastrand::Rng;
use half::f16;
use llama_kernels::{Encoding, Isa, Multiplication, PoolThread, Product, SharedSlice, Weights};

use crate::{normal, relative_error};

const EXPERTS: usize = 5;
const ENCODINGS: [Encoding; 3] = [Encoding::Q8_0, Encoding::Q4_0, Encoding::Q4_0x8];

/// A matrix as its scales and signed levels, and as stored.
struct Matrix {
    encoding: Encoding,
    rows: usize,
    values: Vec<f64>,
    bytes: Vec<u8>,
}

impl Matrix {
    /// `level` gives bytes, of which 4-bit encodings keep the top half.
    fn new(
        encoding: Encoding,
        [rows, columns]: [usize; 2],
        rng: &mut Rng,
        level: impl Fn(&mut Rng) -> i8,
    ) -> Self {
        let rows = match encoding {
            Encoding::Q4_0x8 => rows.next_multiple_of(8),
            _ => rows,
        };
        let shift = if encoding == Encoding::Q8_0 { 0 } else { 4 };
        let blocks: Vec<(f16, [i8; 32])> = (0..rows * columns / 32)
            .map(|_| {
                (
                    f16::from_f32(rng.f32() - 0.3),
                    [(); 32].map(|()| level(rng) >> shift),
                )
            })
            .collect();
        let nibbles = |levels: &[i8; 32], offset: i8| -> [u8; 16] {
            std::array::from_fn(|i| {
                (levels[i] + offset) as u8 & 15 | ((levels[i + 16] + offset) as u8) << 4
            })
        };
        let mut bytes = Vec::new();
        if encoding == Encoding::Q4_0x8 {
            for (group, block) in blocks
                .chunks(8 * columns / 32)
                .flat_map(|group| (0..columns / 32).map(move |block| (group, block)))
            {
                let rows = || group[block..].iter().step_by(columns / 32);
                bytes.extend(rows().flat_map(|(scale, _)| scale.to_le_bytes()));
                for half in 0..2 {
                    bytes.extend(
                        rows().flat_map(|(_, levels)| nibbles(levels, 0).as_chunks::<8>().0[half]),
                    );
                }
            }
        } else {
            for (scale, levels) in &blocks {
                bytes.extend(scale.to_le_bytes());
                match encoding {
                    Encoding::Q8_0 => bytes.extend(levels.map(|level| level as u8)),
                    _ => bytes.extend(nibbles(levels, 8)),
                }
            }
        }
        assert_eq!(bytes.len(), rows * encoding.row_bytes(columns));
        let values = blocks
            .iter()
            .flat_map(|(scale, levels)| levels.map(|level| scale.to_f64() * f64::from(level)));
        Self {
            encoding,
            rows,
            values: values.collect(),
            bytes,
        }
    }

    fn columns(&self) -> usize {
        self.values.len() / self.rows
    }

    fn oracle(&self, input: &[f32], stride: usize) -> Vec<f64> {
        let dot = |token: &[f32], row: &[f64]| {
            row.iter()
                .zip(token)
                .map(|(weight, &x)| weight * f64::from(x))
                .sum()
        };
        (input.chunks(stride))
            .flat_map(|token| {
                self.values
                    .chunks(self.columns())
                    .map(move |row| dot(token, row))
            })
            .collect()
    }
}

fn multiply(
    isa: Isa,
    threads: usize,
    matrices: &[Matrix],
    input: &[f32],
    stride: usize,
) -> Vec<Vec<f32>> {
    multiply_routed(isa, threads, matrices, input, stride, None)
}

/// With `experts`, which gives each token's, a matrix is cut into [`EXPERTS`].
fn multiply_routed(
    isa: Isa,
    threads: usize,
    matrices: &[Matrix],
    input: &[f32],
    stride: usize,
    experts: Option<&(dyn Fn(usize) -> Option<usize> + Sync)>,
) -> Vec<Vec<f32>> {
    let rows = |matrix: &Matrix| matrix.rows / experts.map_or(1, |_| EXPERTS);
    let (columns, tokens) = (matrices[0].columns(), input.len() / stride);
    let mut outputs: Vec<_> = matrices
        .iter()
        .map(|matrix| vec![f32::INFINITY; rows(matrix) * tokens])
        .collect();
    let products: Vec<_> = (matrices.iter().zip(&mut outputs))
        .map(|(matrix, output)| Product {
            weights: Weights {
                encoding: matrix.encoding,
                rows: rows(matrix),
                bytes: &matrix.bytes,
            },
            output: SharedSlice::new(output),
        })
        .collect();
    let multiplication = Multiplication {
        columns,
        tokens,
        products: &products,
        experts,
    };
    let mut scratch = vec![[u32::MAX; 16]; Multiplication::scratch_lines(columns, tokens, threads)];
    let scratch = SharedSlice::new(&mut scratch);
    // SAFETY: the whole pool makes the call, and has the scratch and the outputs to itself.
    PoolThread::run(threads, |thread| unsafe {
        multiplication.run(isa, thread, scratch, &|token| &input[token * stride..])
    });
    outputs
}

fn random_matrices(rng: &mut Rng, columns: usize) -> [Matrix; 3] {
    ENCODINGS.map(|encoding| {
        Matrix::new(encoding, [rng.usize(17..100), columns], rng, |rng| {
            rng.i8(..)
        })
    })
}

fn assert_near_oracle(
    matrices: &[Matrix],
    threads: usize,
    input: &[f32],
    stride: usize,
    limit: f64,
) {
    let expected: Vec<_> = matrices
        .iter()
        .map(|matrix| matrix.oracle(input, stride))
        .collect();
    for isa in Isa::available() {
        let outputs = multiply(isa, threads, matrices, input, stride);
        for ((matrix, output), expected) in matrices.iter().zip(outputs).zip(&expected) {
            let error = relative_error(&output, expected);
            assert!(
                error < limit,
                "{isa}, {:?} of {} x {}: {error}",
                matrix.encoding,
                matrix.rows,
                matrix.columns()
            );
        }
    }
}

#[test]
fn every_shape_matches_the_oracle() {
    let mut rng = Rng::with_seed(1);
    for tokens in [1, 2, 3, 7, 16, 17, 128, 129, 260] {
        for columns in [32, 96, 288] {
            let stride = columns + rng.usize(0..3);
            let (matrices, input) = (
                random_matrices(&mut rng, columns),
                normal(&mut rng, tokens * stride),
            );
            assert_near_oracle(&matrices, rng.usize(1..6), &input, stride, 1.5e-4);
        }
    }
}

#[test]
fn wide_and_tall_matrices_match_the_oracle() {
    let mut rng = Rng::with_seed(5);
    // Rows of several spans, and stripes that are a multiple of 4,096 bytes.
    for (shape, tokens) in [([40, 1120], 18), ([1170, 512], 1), ([1170, 512], 2)] {
        let matrices =
            ENCODINGS.map(|encoding| Matrix::new(encoding, shape, &mut rng, |rng| rng.i8(..)));
        let input = normal(&mut rng, tokens * shape[1]);
        for matrix in matrices.chunks(1) {
            assert_near_oracle(matrix, 1, &input, shape[1], 1.5e-4);
        }
    }
}

#[test]
fn the_largest_weights_overflow_no_sum() {
    let mut rng = Rng::with_seed(2);
    // Every count of equal activations in a row, at every spacing and with both signs.
    let mut input = Vec::new();
    for (count, spacing) in (1..=32).flat_map(|count| [1, 2, 8].map(|spacing| (count, spacing))) {
        let size = (1.0 + rng.f32()) * if rng.bool() { 1.0 } else { -1.0 };
        input.extend((0..32).map(|i| {
            if (i % spacing * 32 + i) / spacing < count {
                size
            } else {
                0.0
            }
        }));
    }
    for level in [i8::MIN, i8::MAX] {
        let matrices =
            ENCODINGS.map(|encoding| Matrix::new(encoding, [8, 32], &mut rng, |_| level));
        for token in input.chunks(32) {
            assert_near_oracle(&matrices, 1, token, 32, 3e-4);
        }
    }
}

#[test]
fn activations_of_any_size_keep_their_precision() {
    let mut rng = Rng::with_seed(3);
    let mut matrices = random_matrices(&mut rng, 256);
    for size in [0.0, 1e-20, 1e-8, 65504.0, 1e30] {
        let input: Vec<_> = normal(&mut rng, 512).iter().map(|x| x * size).collect();
        assert_near_oracle(&matrices, 1, &input, 256, 1.5e-4);
    }
    // An outlier that meets only zeros shows what it does to the other blocks.
    for matrix in &mut matrices[..2] {
        let block = matrix.encoding.row_bytes(32);
        matrix
            .bytes
            .chunks_mut(8 * block)
            .for_each(|row| row[..2].fill(0));
        matrix
            .values
            .chunks_mut(256)
            .for_each(|row| row[..32].fill(0.0));
    }
    let mut input = normal(&mut rng, 256);
    input[5] = 4096.0;
    assert_near_oracle(&matrices[..2], 1, &input, 256, 1.5e-4);
}

#[test]
fn a_token_does_not_depend_on_its_batch() {
    let mut rng = Rng::with_seed(4);
    let (matrices, mut input) = (random_matrices(&mut rng, 160), normal(&mut rng, 140 * 160));
    (input[3 * 160 + 40], input[4 * 160]) = (f32::NAN, f32::INFINITY);
    for isa in Isa::available() {
        let together = multiply(isa, 3, &matrices, &input, 160);
        for token in [0, 2, 3, 4, 5, 127, 139] {
            let alone = multiply(isa, 1, &matrices, &input[token * 160..][..160], 160);
            for (alone, together) in alone.iter().zip(&together) {
                let together = &together[token * alone.len()..][..alone.len()];
                match token {
                    3 | 4 => assert!(alone.iter().chain(together).all(|x| x.is_nan()), "{isa}"),
                    _ => assert_eq!(alone, together, "{isa}, token {token}"),
                }
            }
        }
    }
}

#[test]
fn each_token_meets_its_expert() {
    let mut rng = Rng::with_seed(6);
    let matrices = ENCODINGS
        .map(|encoding| Matrix::new(encoding, [EXPERTS * 40, 64], &mut rng, |rng| rng.i8(..)));
    for (isa, tokens) in Isa::available()
        .into_iter()
        .flat_map(|isa| [(isa, 2), (isa, 300)])
    {
        let input = normal(&mut rng, tokens * 64);
        // The last expert gets several chunks, and the first gets no token.
        let experts: Vec<_> = (0..tokens)
            .map(|_| Some(rng.usize(..9).min(EXPERTS - 1)).filter(|&expert| expert > 0))
            .collect();
        let routed = multiply_routed(isa, 3, &matrices, &input, 64, Some(&|token| experts[token]));
        for (routed, all) in routed.iter().zip(multiply(isa, 1, &matrices, &input, 64)) {
            for ((routed, all), expert) in routed
                .chunks(40)
                .zip(all.chunks(EXPERTS * 40))
                .zip(&experts)
            {
                assert_eq!(
                    routed,
                    expert.map_or(&[0.0; 40][..], |expert| &all[expert * 40..][..40]),
                    "{isa}"
                );
            }
        }
    }
}
