//! Imports through llama.cpp's quantizer.

use llama_hub::Weights;
use serde_json::json;

use crate::checkpoint::{Checkpoint, WIDTH};
use crate::stock_logits;

/// The values in a block of the K-quants.
const BLOCK: usize = 256;
const TOKENS: [u32; 6] = [5, 200, 31, 7, 258, 99];

/// [`Checkpoint::llama`], with rows of one block each.
fn wide_llama() -> Checkpoint {
    let mut model = Checkpoint::llama();
    for (key, size) in [
        ("hidden_size", BLOCK),
        ("intermediate_size", BLOCK),
        ("num_attention_heads", 8),
        ("num_key_value_heads", 8),
    ] {
        model.set("config.json", key, json!(size));
    }
    for (name, (shape, _)) in std::mem::take(&mut model.tensors) {
        let widen = |&size: &usize| if size <= WIDTH { BLOCK } else { size };
        model.add(&name, &Vec::from_iter(shape.iter().map(widen)));
        // Keeps the activations as large as they were.
        if let Some((_, values)) = model.tensors.get_mut(&name).filter(|_| shape.len() == 2) {
            values.iter_mut().for_each(|value| *value /= 2.0);
        }
    }
    model
}

/// The bits a weight, and the error of the logits against those of f16 weights.
fn measure(model: &Checkpoint, weights: Weights) -> (f64, f64) {
    let saved = model.save();
    let [(f16_size, exact), (size, found)] = [Weights::F16, weights].map(|weights| {
        let path = saved.import(weights).unwrap();
        let model = llama::Model::open(&path).unwrap();
        let size = path.metadata().unwrap().len() as f64;
        (size, stock_logits(&model, &TOKENS))
    });
    let matrices = model.tensors.values().filter(|(shape, _)| shape.len() == 2);
    let count: usize = matrices.map(|(_, values)| values.len()).sum();
    let bits = 16.0 - (f16_size - size) * 8.0 / count as f64;
    (bits, llama_kernels::relative_distance(&found, &exact))
}

#[test]
fn each_type_takes_its_bits_and_is_as_close_as_they_allow() {
    let model = wide_llama();
    for (weights, expected_bits, limit) in [
        (Weights::Bf16, 16.0, 0.01),
        (Weights::Q6K, 6.56, 0.06),
        (Weights::Q5KM, 5.86, 0.11),
        (Weights::Q4KM, 5.2, 0.25),
        (Weights::Iq4Xs, 4.53, 0.22),
    ] {
        let (bits, error) = measure(&model, weights);
        assert!((bits - expected_bits).abs() < 0.01, "{weights}: {bits}");
        assert!(error < limit, "{weights}: {error}");
    }
}

#[test]
fn rows_that_are_no_whole_blocks_get_a_type_with_more_bits() {
    let (bits, error) = measure(&Checkpoint::llama(), Weights::Q4KM);
    assert!(
        (bits - 6.72).abs() < 0.01 && error < 0.27,
        "{bits} bits, error {error}"
    );
}
