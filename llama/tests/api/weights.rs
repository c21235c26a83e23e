//! Our kernels for weights, norms, gates and RoPE give the logits of llama.cpp's.

use std::fmt::Debug;

use llama::{ContextOptions, KvCache, Model, ModelOptions, Token};
use llama_testkit::{Kind, Synthetic, TensorType};

use crate::support::*;

const QUANTIZED: [TensorType; 2] = [TensorType::Q8_0, TensorType::Q4_0];
/// Each side rounds its activations to bytes in its own way, and peaked attention magnifies that.
const ROUNDING: f64 = 0.05;

fn on_cpu(synthetic: Synthetic) -> Model {
    let options = ModelOptions::new().gpu_layers(0);
    options.open(synthetic.file()).unwrap()
}

/// The logits after batches of many, few and single tokens.
fn logits(model: &Model, options: &ContextOptions) -> Vec<f32> {
    let (mut context, mut rng) = (model.context(options).unwrap(), fastrand::Rng::with_seed(1));
    let mut all = Vec::new();
    for count in [70, 17, 5, 2, 1, 1, 1, 1] {
        let tokens: Vec<Token> = (0..count).map(|_| rng.u32(3..259)).collect();
        all.extend(context.feed(0, &tokens).unwrap());
    }
    all
}

/// Returns whether the two differ at all.
fn assert_matches_stock(
    model: &Model,
    options: ContextOptions,
    limit: f64,
    case: impl Debug,
) -> bool {
    let ours = logits(model, &options);
    let stock = logits(model, &options.kv_cache(KvCache::default().stock()));
    let error = llama_kernels::relative_distance(&ours, &stock);
    println!("{case:?}: {error}");
    assert!(error < limit, "{case:?}: {error}");
    error > 0.0
}

#[test]
fn every_kind_of_model_matches_stock() {
    for kind in Kind::ALL {
        // Layers that share a cache meet the same errors again.
        let rounding = if kind == Kind::SharedKv {
            0.09
        } else {
            ROUNDING
        };
        for (weights, limit) in [
            (TensorType::F16, 0.004),
            (QUANTIZED[0], rounding),
            (QUANTIZED[1], rounding),
        ] {
            let model = on_cpu(Synthetic::new(kind).weights(weights));
            assert_matches_stock(&model, options(128), limit, (kind, weights));
        }
    }
}

#[test]
fn odd_shapes_and_adapters_match_stock() {
    for weights in QUANTIZED {
        // llama.cpp rearranges no matrix whose rows are not a multiple of 8.
        let synthetic = Synthetic::new(Kind::Llama).weights(weights).vocabulary(333);
        let synthetic = synthetic
            .width(96)
            .feed_forward(160)
            .head_size(80)
            .heads(2, 1);
        let model = on_cpu(synthetic);
        assert_matches_stock(&model, options(128), ROUNDING, weights);
        let adapter = model.load_adapter(synthetic.adapter_file()).unwrap();
        assert_matches_stock(
            &model,
            options(128).adapter(&adapter, 1.0),
            ROUNDING,
            weights,
        );
    }
}

#[test]
fn a_mixture_of_experts_matches_stock() {
    for weights in QUANTIZED {
        let model = on_cpu(Synthetic::new(Kind::Llama).weights(weights).experts(5));
        assert_matches_stock(&model, options(128), ROUNDING, weights);
    }
}

/// A model without attention uses nothing else of ours.
#[test]
fn only_a_context_that_is_not_stock_uses_our_kernels() {
    let model = on_cpu(Synthetic::new(Kind::Recurrent).weights(TensorType::Q8_0));
    let differ = assert_matches_stock(&model, options(128), ROUNDING, "recurrent");
    assert_eq!(
        differ,
        llama_runtime::backend::cpu::weights::uses_our_kernels()
    );
}

#[test]
fn threads_give_the_same_logits() {
    let model = on_cpu(
        Synthetic::new(Kind::Llama)
            .weights(TensorType::Q8_0)
            .layers(1),
    );
    let (one, three) = (options(128), options(128).threads(3));
    assert!(distance(&logits(&model, &one), &logits(&model, &three)) < 0.05);
}
