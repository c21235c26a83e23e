//! Whole models on every KV type: against llama.cpp's own kernels, and against themselves.

mod calibration;
mod deferral;
mod fuzz;
mod golden;
#[cfg(feature = "vulkan")]
mod gpu;
mod identity;
mod logits;
mod loss;
#[cfg(feature = "metal")]
mod metal;
mod operations;
mod rope;
mod state;

use llama::{Batch, Context, ContextOptions, KvCache, KvType, Model, ModelOptions, Token};
use llama_kernels::relative_distance as distance;
use llama_testkit::{Kind, Synthetic, TensorType};

/// How far apart two runs may be that differ only in rounding: queries and weights are bytes, and
/// a rounding difference in one layer flips some codes in the next. The largest measured is 0.019.
const ROUNDING: f64 = 0.025;
/// The same, for two runs on different devices.
#[cfg(any(feature = "vulkan", feature = "metal"))]
const DEVICE_ROUNDING: f64 = 0.04;

fn load(synthetic: &Synthetic) -> Model {
    ModelOptions::new()
        .gpu_layers(0)
        .open(synthetic.file())
        .unwrap()
}

fn model(kind: Kind) -> Model {
    load(&Synthetic::new(kind))
}

/// Only llama.cpp multiplies f32 weights, and in one way for any batch. Two runs then differ in
/// their caches alone.
fn with_f32_weights(synthetic: Synthetic) -> Model {
    load(&synthetic.weights(TensorType::F32))
}

/// With one layer, rows depend only on their tokens, so no code is flipped by rounding.
fn one_layer() -> Model {
    load(&Synthetic::new(Kind::Llama).layers(1))
}

fn options(cache: impl Into<KvCache>) -> ContextOptions {
    ContextOptions::new()
        .context_size(512)
        .threads(1)
        .kv_cache(cache.into())
}

fn context(model: &Model, cache: impl Into<KvCache>) -> Context {
    model.context(&options(cache)).unwrap()
}

fn stock() -> KvCache {
    KvCache::default().stock()
}

/// A cache of every type. There are never none.
fn every_cache() -> impl Iterator<Item = KvCache> {
    assert!(KvType::ALL.len() >= 20);
    KvType::ALL.iter().copied().map(KvCache::new)
}

/// Those that have a residual window by default.
fn every_windowed_cache() -> impl Iterator<Item = KvCache> {
    every_cache().filter(|cache| !cache.keys().is_stock())
}

fn tokens(count: usize, seed: u64) -> Vec<Token> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| rng.u32(3..259)).collect()
}

fn prefill(context: &mut Context, sequence: usize, tokens: &[Token]) {
    context
        .decode(Batch::new().extend(sequence, tokens, false))
        .unwrap();
}

/// The logits after each token.
fn logits(context: &mut Context, sequence: usize, tokens: &[Token]) -> Vec<f32> {
    let (mut batch, mut all) = (Batch::new(), Vec::new());
    for &token in tokens {
        batch.push(sequence, token, true);
    }
    context
        .decode_each(&batch, |_, row| all.extend(row))
        .unwrap();
    all
}

/// The logits after each of a few more tokens, which show what a sequence holds.
fn continuation(context: &mut Context, sequence: usize) -> Vec<f32> {
    logits(context, sequence, &tokens(8, 99))
}

fn fresh_continuation(model: &Model, cache: &KvCache, held: &[Token]) -> Vec<f32> {
    let mut context = context(model, cache.clone());
    prefill(&mut context, 0, held);
    continuation(&mut context, 0)
}

/// Breaks one weight of the queries, keys or values, and feeds each list of batch sizes to a new
/// context. Describes the runs that do not end in `NotFinite`.
#[cfg(any(feature = "vulkan", feature = "metal"))]
fn missed_broken_weights(
    synthetic: &Synthetic,
    device: &str,
    cache: &KvCache,
    runs: &[&[usize]],
) -> Vec<String> {
    let mut missed = Vec::new();
    for tensor in ["attn_q", "attn_k", "attn_v"] {
        for value in [f32::NAN, f32::INFINITY] {
            let file = synthetic.broken_file(&format!("blk.0.{tensor}.weight"), value);
            let model = ModelOptions::new().device(device).open(file).unwrap();
            for batches in runs {
                // Calibration has a check of its own.
                let mut context = context(&model, cache.clone().no_calibration());
                let feed = |&count: &usize| context.feed(0, &tokens(count, 1)).map(drop);
                let result = batches.iter().try_for_each(feed);
                if !matches!(result, Err(llama::Error::NotFinite { .. })) {
                    missed.push(format!("{value} in {tensor}, {batches:?}: {result:?}"));
                }
            }
        }
    }
    missed
}

#[track_caller]
fn assert_near(actual: &[f32], expected: &[f32], limit: f64, case: impl std::fmt::Debug) {
    let distance = distance(actual, expected);
    assert!(
        distance <= limit,
        "{case:?}: {distance:.4} is above {limit:.4}"
    );
}
