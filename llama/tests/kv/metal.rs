//! Whole models on Metal. `scripts/check metal` runs all of these on its mock devices, and
//! `scripts/metal-report` runs those outside `faults` on a Mac.

use llama::AttentionPath::{self, Dequantize, Native};
use llama::{Context, Defer, KvCache, Model, ModelOptions};
use llama_testkit::{Kind, Synthetic};

use crate::{
    DEVICE_ROUNDING, assert_near, continuation, logits, missed_broken_weights, options, prefill,
    tokens,
};

fn on(device: &str, kind: Kind) -> Model {
    let file = Synthetic::new(kind).layers(1).file();
    ModelOptions::new().device(device).open(file).unwrap()
}

fn cache(name: &str) -> KvCache {
    let cache: KvCache = name.parse().unwrap();
    cache.no_calibration().defer(Defer::Window(8))
}

fn context(model: &Model, cache: &KvCache) -> Context {
    let options = options(cache.clone()).context_size(256).micro_batch(64);
    model.context(&options).unwrap()
}

/// Compares a prompt, a small batch, a shift and one token with the CPU's.
fn agrees(device: &str, kind: Kind, cache: &KvCache, paths: [AttentionPath; 2]) {
    let mut contexts = [device, "CPU"].map(|device| context(&on(device, kind), cache));
    let probe = contexts[0].probe().unwrap();
    let layer = &probe.layers[0];
    assert_eq!(layer.device, device, "{probe}");
    assert_eq!([layer.attention, layer.prefill], paths, "{probe}");
    assert_eq!([probe.graph_splits, probe.prefill_graph_splits], [2; 2]);

    let [found, expected] = contexts.each_mut().map(|context| {
        let mut all = logits(context, 0, &tokens(40, 1));
        all.extend(continuation(context, 0));
        context.shift(0, 4..12).unwrap();
        all.extend(logits(context, 0, &[7]));
        all
    });
    assert_near(&found, &expected, DEVICE_ROUNDING, (kind, cache));
}

#[test]
#[ignore = "needs a Metal device"]
fn generation_is_fused_and_prefill_dequantizes() {
    agrees("MTL0", Kind::Llama, &cache("fit3"), [Native, Dequantize]);
    agrees(
        "MTL0",
        Kind::Sinks,
        &cache("q8_0/turbo4"),
        [Native, Dequantize],
    );
}

#[test]
#[ignore = "needs a Metal device"]
fn prefill_is_fused_if_dequantizing_is_forbidden() {
    let cache = cache("fit3").dequantize(llama::Dequantize::Never);
    agrees("MTL0", Kind::Llama, &cache, [Native; 2]);
}

/// A lone token is fused, and a prompt dequantized.
#[test]
#[ignore = "needs a Metal device"]
fn a_broken_weight_is_an_error() {
    let synthetic = Synthetic::new(Kind::Llama).layers(1);
    let missed = missed_broken_weights(&synthetic, "MTL0", &cache("fit3"), &[&[1], &[40]]);
    assert!(missed.is_empty(), "{missed:#?}");
}

/// The process would abort after the tests, and so fail.
#[test]
#[ignore = "needs a Metal device"]
fn a_program_may_exit_with_a_model_alive() {
    let mut context = context(&on("MTL0", Kind::Llama), &cache("fit3"));
    prefill(&mut context, 0, &[7]);
    assert_eq!(context.probe().unwrap().layers[0].device, "MTL0");
    std::mem::forget(context);
}

/// Each of the mock's other devices has one.
mod faults {
    use super::*;

    fn refusal(device: &str) -> String {
        let model = on(device, Kind::Llama);
        let refused = model.context(&options(cache("fit3")));
        let message = refused.unwrap_err().to_string();
        println!("{message}");
        assert!(message.contains("f16 works"), "{message}");
        message
    }

    fn why_dequantized(device: &str) -> String {
        let probe = on(device, Kind::Llama).probe(&options(cache("fit3")));
        let reason = probe.unwrap().layers[0].reason.clone().unwrap();
        println!("{reason}");
        reason
    }

    #[test]
    #[ignore = "needs the mock Metal devices"]
    fn a_wrong_binding_index_is_caught() {
        assert!(refusal("MTL1").contains("failed their self-test: writing differs"));
    }

    #[test]
    #[ignore = "needs the mock Metal devices"]
    fn a_wrong_codebook_entry_is_caught() {
        assert!(refusal("MTL2").contains("failed their self-test"));
    }

    #[test]
    #[ignore = "needs the mock Metal devices"]
    fn attention_that_does_not_compile_is_withdrawn() {
        agrees("MTL3", Kind::Llama, &cache("fit3"), [Dequantize; 2]);
        assert!(why_dequantized("MTL3").contains("cannot compile the kernel `attend"));
    }

    #[test]
    #[ignore = "needs the mock Metal devices"]
    fn missing_memory_barriers_are_caught() {
        // A new store is then cleared after its rows are written.
        assert!(refusal("MTL4").contains("failed their self-test: writing differs"));
    }
}
