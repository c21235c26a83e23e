//! Weight multiplication against llama.cpp's dequantization, for every type and instruction set.

mod matrix;

use fastrand::Rng;
use llama_kernels::{Encoding, Isa, relative_distance};
use llama_runtime::backend::cpu::weights::WeightType;

use crate::matrix::{Matrix, dequantize, multiply};

/// The fewest tokens for which weights are rounded too.
const MANY: usize = 13;

fn normal(rng: &mut Rng, count: usize) -> Vec<f32> {
    let mut draw =
        || (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (std::f32::consts::TAU * rng.f32()).cos();
    (0..count).map(|_| draw()).collect()
}

fn kind(encoding: Encoding) -> &'static WeightType {
    let mut all = WeightType::all().iter();
    all.find(|kind| kind.encoding == encoding).unwrap()
}

/// One type for each way to multiply.
fn families() -> [&'static WeightType; 5] {
    use Encoding::*;
    [Q8_0, Q4_0, Q4K, Q6K, F16].map(kind)
}

/// Just above the largest relative errors that these tests meet.
fn limit(encoding: Encoding, tokens: usize) -> f64 {
    match (encoding, tokens >= MANY) {
        (Encoding::F16 | Encoding::Bf16, false) => 1e-6,
        (Encoding::F16 | Encoding::Bf16, true) => 2e-4,
        (_, false) => 0.014,
        (_, true) => 0.016,
    }
}

fn assert_near_oracle(matrix: &Matrix, threads: usize, input: &[f32]) {
    let limit = limit(matrix.kind.encoding, input.len() / matrix.columns);
    assert_within(limit, matrix, threads, input);
}

fn assert_within(limit: f64, matrix: &Matrix, threads: usize, input: &[f32]) {
    let (expected, encoding) = (matrix.oracle(input), matrix.kind.encoding);
    let (rows, columns, tokens) = (matrix.rows(), matrix.columns, input.len() / matrix.columns);
    for isa in Isa::available() {
        let error = relative_distance(&matrix.multiply(isa, threads, input), &expected);
        println!("{isa}, {encoding:?}, {tokens} tokens: {error}");
        assert!(
            error < limit,
            "{isa}, {encoding:?} of {rows} x {columns}, {tokens} tokens: {error}"
        );
    }
}

#[test]
fn every_encoding_is_a_type_of_llama_cpp() {
    assert_eq!(WeightType::all().len(), Encoding::ALL.len());
    for kind in WeightType::all() {
        let bytes = vec![0; kind.encoding.row_bytes(512)];
        assert_eq!(dequantize(kind, &bytes).len(), 512, "{:?}", kind.encoding);
    }
}

/// A token with a single 1 reads a column back, so each weight is checked by itself.
#[test]
fn every_weight_is_the_one_that_llama_cpp_reads() {
    let mut rng = Rng::with_seed(1);
    for kind in WeightType::all() {
        let matrix = Matrix::random(kind, 16, 256, &mut rng);
        let mut identity = vec![0.0; 256 * 256];
        identity.iter_mut().step_by(257).for_each(|x| *x = 1.0);
        for (isa, tokens) in Isa::available()
            .into_iter()
            .flat_map(|isa| [1, 8, 256].map(|n| (isa, n)))
        {
            let batches = identity.chunks(tokens * 256);
            let columns = batches.flat_map(|batch| matrix.multiply(isa, 1, batch));
            for (index, actual) in columns.enumerate() {
                let row = &matrix.values[index % 16 * 256..][..256];
                let expected = row[index / 16];
                // Merged scales cost up to three quarters of a step, in 127 steps up to a bound.
                let slack = if tokens >= MANY {
                    0.75 / 127.0 * 5.0
                } else {
                    1e-6
                };
                assert!(
                    (actual - expected).abs() <= slack + 0.004 * expected.abs(),
                    "{isa}, {:?}, {tokens} tokens, weight {index}: {actual} for {expected}",
                    kind.encoding
                );
            }
        }
    }
}

#[test]
fn every_type_matches_the_oracle() {
    let mut rng = Rng::with_seed(2);
    for kind in WeightType::all() {
        let columns = 512 + kind.encoding.block_columns() % 256 * 3;
        let matrix = Matrix::random(kind, rng.usize(40..70), columns, &mut rng);
        for tokens in [1, 5, MANY] {
            assert_near_oracle(&matrix, 2, &normal(&mut rng, tokens * columns));
        }
    }
}

#[test]
fn every_shape_matches_the_oracle() {
    let mut rng = Rng::with_seed(3);
    for kind in families() {
        for tokens in (2..18).chain([256, 257, 275]) {
            let blocks =
                rng.usize(1..=if tokens < 256 { 512 } else { 256 } / kind.encoding.block_columns());
            let columns = blocks * kind.encoding.block_columns();
            let matrix = Matrix::random(
                kind,
                rng.usize(16..if tokens < 256 { 100 } else { 40 }),
                columns,
                &mut rng,
            );
            assert_near_oracle(
                &matrix,
                rng.usize(1..6),
                &normal(&mut rng, tokens * columns),
            );
        }
    }
}

#[test]
fn the_largest_weights_overflow_no_sum() {
    let mut rng = Rng::with_seed(4);
    // Every count of equal activations in a row, at every spacing and with both signs.
    let mut input = Vec::new();
    for (count, spacing) in (1..=32).flat_map(|count| [1, 2, 8].map(|spacing| (count, spacing))) {
        let size = (1.0 + rng.f32()) * if rng.bool() { 1.0 } else { -1.0 };
        let is_set = |i: usize| (i % spacing * 32 + i % 32) / spacing < count;
        input.extend((0..256).map(|i| if is_set(i) { size } else { 0.0 }));
    }
    for kind in families() {
        for byte in [0x00, 0x7f, 0x80, 0xff] {
            // Levels and integer scales are all `byte`, and each f16 is 1.
            let mut block = vec![byte; kind.encoding.row_bytes(kind.encoding.block_columns())];
            let one = 0x3c00u16.to_le_bytes();
            match kind.encoding {
                Encoding::F16 => block = one.repeat(32),
                Encoding::Q4K => block[..4].copy_from_slice(&one.repeat(2)),
                Encoding::Q6K => block[208..].copy_from_slice(&one),
                _ => block[..2].copy_from_slice(&one),
            }
            let matrix = Matrix::new(
                kind,
                256,
                block.repeat(16 * 256 / kind.encoding.block_columns()),
            );
            if matrix.values.iter().all(|&weight| weight == 0.0) {
                continue;
            }
            for batch in input.chunks(8 * 256).chain([&input[..]]) {
                // Equal weights all round the same way. An overflow would change a sum's sign.
                assert_within(0.025, &matrix, 1, batch);
            }
        }
    }
}

#[test]
fn activations_of_any_size_keep_their_precision() {
    let mut rng = Rng::with_seed(5);
    for kind in families() {
        let matrix = Matrix::random(kind, 48, 512, &mut rng);
        for (size, tokens) in [0.0, 1e-20, 1e-8, 65504.0, 1e30]
            .into_iter()
            .flat_map(|size| [(size, 2), (size, MANY)])
        {
            let input: Vec<_> = normal(&mut rng, tokens * 512)
                .iter()
                .map(|x| x * size)
                .collect();
            assert_near_oracle(&matrix, 1, &input);
        }
    }
}

/// An outlier that meets only zeros shows what it does to the other columns.
#[test]
fn an_outlier_spoils_no_other_block() {
    let mut rng = Rng::with_seed(6);
    for kind in WeightType::all() {
        let mut bytes = Matrix::random(kind, 48, 512, &mut rng).bytes;
        let half = kind.encoding.row_bytes(256);
        let whole = Matrix::new(kind, 512, bytes.clone());
        bytes
            .chunks_mut(2 * half)
            .for_each(|row| row[..half].fill(0));
        let second_half = Matrix::new(kind, 512, bytes);
        for tokens in [1, 4, MANY] {
            let mut input = normal(&mut rng, tokens * 512);
            input
                .iter_mut()
                .skip(5)
                .step_by(512)
                .for_each(|x| *x = 4096.0);
            assert_near_oracle(&whole, 1, &input);
            assert_near_oracle(&second_half, 1, &input);
        }
    }
}

#[test]
fn what_is_not_finite_reaches_only_its_own_results() {
    let mut rng = Rng::with_seed(7);
    for kind in families() {
        let mut matrix = Matrix::random(kind, 40, 512, &mut rng);
        let scale = if kind.encoding == Encoding::Q6K {
            208
        } else {
            0
        };
        for (row, bits) in [(3, 0x7c00u16), (33, 0x7e00)] {
            let first = row * kind.encoding.row_bytes(512) + scale;
            matrix.bytes[first..][..2].copy_from_slice(&bits.to_le_bytes());
        }
        for (isa, tokens) in Isa::available()
            .into_iter()
            .flat_map(|isa| [1, 6, 30].map(|n| (isa, n)))
        {
            let mut input = normal(&mut rng, tokens * 512);
            let clean = matrix.multiply(isa, 1, &input);
            for (index, result) in clean.iter().enumerate() {
                assert_eq!(
                    result.is_finite(),
                    index % 40 % 30 != 3,
                    "{isa}, {:?}",
                    kind.encoding
                );
            }
            for bad in [f32::NAN, f32::INFINITY] {
                input[300] = bad;
                let spoiled = matrix.multiply(isa, 3, &input);
                assert!(
                    !spoiled[..40].iter().any(|x| x.is_finite()),
                    "{isa}, {:?}",
                    kind.encoding
                );
                let mut others = spoiled.iter().zip(&clean).skip(40);
                assert!(
                    others.all(|(a, b)| a == b || !b.is_finite()),
                    "{isa}, {:?}",
                    kind.encoding
                );
            }
        }
    }
}

#[test]
fn each_token_meets_its_expert_in_every_matrix() {
    const EXPERTS: usize = 5;
    let mut rng = Rng::with_seed(8);
    for (kind, tokens) in families()
        .into_iter()
        .flat_map(|kind| [(kind, 4), (kind, 330)])
    {
        let matrices = [20, 40].map(|rows| Matrix::random(kind, EXPERTS * rows, 256, &mut rng));
        let input = normal(&mut rng, tokens * 256);
        // The last expert gets two chunks, the others few tokens or many, and the first none.
        let route = |token: usize| match token {
            1 | 9 => None,
            0 | 5..=7 => Some(1),
            2 | 10..30 => Some(2),
            _ => Some(EXPERTS - 1),
        };
        let expected = matrices.each_ref().map(|matrix| {
            let (rows, all) = (matrix.rows() / EXPERTS, matrix.oracle(&input));
            let own = |(token, all): (_, &[f64])| {
                route(token).map_or(vec![0.0; rows], |expert| {
                    all[expert * rows..][..rows].to_vec()
                })
            };
            all.chunks(matrix.rows())
                .enumerate()
                .flat_map(own)
                .collect::<Vec<_>>()
        });
        for isa in Isa::available() {
            let routed = multiply(
                &matrices.each_ref(),
                isa,
                3,
                &input,
                Some((EXPERTS, &route)),
            );
            for (routed, expected) in routed.iter().zip(&expected) {
                let error = relative_distance(routed, expected);
                assert!(
                    error < limit(kind.encoding, tokens),
                    "{isa}, {:?}: {error}",
                    kind.encoding
                );
            }
        }
    }
}
