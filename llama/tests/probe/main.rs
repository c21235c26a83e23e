//! The probe, the dequantize path and budgets, on the CPU and on pretend GPUs.
#![cfg(unix)]

mod agreement;
mod budget;
mod dequantize;
mod devices;
mod lacking;
mod library;
mod mock;

use llama::{AttentionPath, Context, ContextOptions, KvCache, Model, Probe, Token};
use llama_testkit::{Kind, Synthetic};

fn plain() -> Synthetic {
    Synthetic::new(Kind::Llama)
}

/// Uncalibrated, which saves a pass over the built-in text.
fn cache(name: &str) -> KvCache {
    name.parse::<KvCache>().unwrap().no_calibration()
}

fn options(cache: KvCache) -> ContextOptions {
    let options = ContextOptions::new().threads(1).context_size(512);
    options.micro_batch(96).kv_cache(cache)
}

fn tokens(count: usize) -> Vec<Token> {
    let mut random = fastrand::Rng::with_seed(count as u64);
    (0..count).map(|_| random.u32(3..256) as Token).collect()
}

/// The logits after a prompt that outgrows the window, and after each of two more tokens.
fn logits(context: &mut Context) -> Vec<f32> {
    let steps = [&tokens(200)[..], &[7], &[8]].map(|step| context.feed(0, step).unwrap().to_vec());
    steps.concat()
}

fn logits_of(model: &Model, cache: KvCache) -> Vec<f32> {
    logits(&mut model.context(&options(cache)).unwrap())
}

/// The distance between two sets of logits, relative to the length of the first.
fn error(expected: &[f32], found: &[f32]) -> f32 {
    llama_kernels::relative_distance(found, expected) as f32
}

fn paths(probe: &Probe) -> Vec<(&str, AttentionPath)> {
    let layers = probe.layers.iter();
    layers
        .map(|layer| (&*layer.device, layer.attention))
        .collect()
}

/// The message with which both the probe and the context refuse a cache.
fn refusal(model: &Model, cache: KvCache) -> String {
    let options = options(cache);
    let message = model.probe(&options).unwrap_err().to_string();
    let work =
        mock::watch(|| assert_eq!(model.context(&options).unwrap_err().to_string(), message));
    assert_eq!(work.peak_bytes, work.bytes, "nothing is allocated first");
    message
}
