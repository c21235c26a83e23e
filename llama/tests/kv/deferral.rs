//! The window and deferred keys, on every arrangement of caches.

use llama::{Batch, Defer, KvCache, KvType};
use llama_testkit::{Kind, Synthetic};

use crate::{
    assert_near, context, continuation, distance, every_windowed_cache, fresh_continuation, load,
    model, one_layer, options, prefill, stock, tokens,
};

const ARRANGEMENTS: [Kind; 4] = [
    Kind::Llama,
    Kind::SlidingWindow,
    Kind::Hybrid,
    Kind::HybridSlidingWindow,
];

/// With exact values, all loss is the keys'.
fn coarse_keys(defer: Defer) -> KvCache {
    KvCache::pair(KvType::Turbo2, KvType::F16).defer(defer)
}

#[test]
fn a_window_cuts_the_error() {
    for kind in ARRANGEMENTS {
        let (model, held) = (model(kind), tokens(150, 1));
        let expected = fresh_continuation(&model, &stock(), &held);
        let [off, window] = [Defer::Off, Defer::Window(128)].map(|defer| {
            distance(
                &fresh_continuation(&model, &coarse_keys(defer), &held),
                &expected,
            )
        });
        assert!(window < 0.55 * off, "{kind:?}: {window} against {off}");
    }
}

#[test]
fn keys_are_exact_through_the_prompt_and_then_freed() {
    for kind in ARRANGEMENTS {
        let (model, prompt) = (load(&Synthetic::new(kind).window(256)), tokens(300, 1));
        let converted_bytes = context(&model, coarse_keys(Defer::Window(128))).kv_bytes();
        let (mut deferred, mut exact) = (
            context(&model, coarse_keys(Defer::Prompt)),
            context(&model, KvType::F16),
        );
        for round in 0..2 {
            assert_near(
                deferred.feed(0, &prompt).unwrap(),
                exact.feed(0, &prompt).unwrap(),
                1e-3,
                (kind, round),
            );
            assert!(deferred.has_deferred_keys() && deferred.kv_bytes() > converted_bytes);

            let loss = distance(
                &continuation(&mut deferred, 0),
                &continuation(&mut exact, 0),
            );
            assert!(
                !deferred.has_deferred_keys() && loss > 0.01,
                "{kind:?}: {loss}"
            );
            assert_eq!(deferred.kv_bytes(), converted_bytes, "{kind:?}");
            deferred.clear(0).unwrap();
            exact.clear(0).unwrap();
        }
    }
}

#[test]
fn converting_gives_the_cache_that_was_never_deferred() {
    let (model, prompt) = (one_layer(), tokens(300, 1));
    for cache in every_windowed_cache() {
        let mut context = context(&model, cache.clone().defer(Defer::Prompt));
        prefill(&mut context, 0, &prompt);
        context.convert_deferred_keys().unwrap();
        assert_eq!(
            continuation(&mut context, 0),
            fresh_continuation(&model, &cache, &prompt),
            "{cache}"
        );
    }
}

#[test]
fn only_a_generation_step_converts() {
    let model = one_layer();
    let mut context = model
        .context(
            &options(coarse_keys(Defer::Prompt))
                .sequences(2)
                .micro_batch(8),
        )
        .unwrap();
    // A prompt's last chunk may have one token, and a prompt may be one token.
    prefill(&mut context, 0, &tokens(9, 1));
    prefill(&mut context, 0, &[5]);
    context.feed(1, &[5]).unwrap();
    prefill(&mut context, 0, &tokens(9, 2));
    assert!(context.has_deferred_keys());
    context
        .decode(
            Batch::new()
                .extend(0, &tokens(20, 3), true)
                .push(1, 6, true),
        )
        .unwrap();
    assert!(!context.has_deferred_keys());
}

#[test]
fn the_window_is_bounded_and_fit3_is_small() {
    let model = load(
        &Synthetic::new(Kind::Llama)
            .layers(1)
            .heads(8, 8)
            .head_size(128),
    );
    let bytes = |cache: KvCache, size| {
        model
            .context(&options(cache.no_calibration()).context_size(size))
            .unwrap()
            .kv_bytes()
    };
    let window = |size| {
        bytes(KvType::Fit3.into(), size) - bytes(KvCache::new(KvType::Fit3).defer(Defer::Off), size)
    };
    assert_eq!(window(1024), window(32_768));
    assert!(bytes(KvType::Fit3.into(), 32_768) as f64 * 4.4 <= bytes(stock(), 32_768) as f64);
}
