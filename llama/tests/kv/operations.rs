//! Truncating, copying, clearing and shifting leave what a fresh run would.

use llama::{Batch, Defer, KvCache, KvType, Model};
use llama_testkit::{Kind, Synthetic};

use crate::loss::limits;
use crate::{
    ROUNDING, assert_near, context, continuation, distance, every_cache, every_windowed_cache,
    fresh_continuation, load, model, one_layer, options, prefill, stock, tokens, with_f32_weights,
};

#[test]
fn truncated_and_cleared_tokens_leave_no_trace() {
    let (model, held) = (one_layer(), tokens(200, 1));
    limits(0.7, 0.48).check("truncated", every_cache(), |cache| {
        let expected = fresh_continuation(&model, cache, &held);
        let mut context = context(&model, cache.clone());
        prefill(&mut context, 0, &tokens(300, 2));
        context.clear(0).unwrap();
        prefill(&mut context, 0, &held);
        prefill(&mut context, 0, &tokens(30, 3));
        context.truncate(0, held.len()).unwrap();
        assert_near(&continuation(&mut context, 0), &expected, 1e-3, cache);

        // Past the window's slack, some recent rows are read packed.
        prefill(&mut context, 0, &tokens(250, 4));
        context.truncate(0, held.len()).unwrap();
        distance(&continuation(&mut context, 0), &expected)
    });
}

#[test]
fn interleaved_and_copied_sequences_equal_solo_runs() {
    let (model, held) = (
        with_f32_weights(Synthetic::new(Kind::Llama).layers(1)),
        [tokens(170, 1), tokens(90, 2)],
    );
    for cache in every_cache().chain([KvCache::new(KvType::Fit3).defer(Defer::Prompt)]) {
        let mut context = model.context(&options(cache.clone()).sequences(4)).unwrap();
        let mut batch = Batch::new();
        for index in 0..held[0].len() {
            for (sequence, held) in [(0, &held[0]), (2, &held[1])] {
                held.get(index)
                    .map(|&token| batch.push(sequence, token, false));
            }
        }
        context.decode(&batch).unwrap();
        prefill(&mut context, 3, &tokens(50, 3));
        context.copy(0, 3).unwrap();
        context.copy(2, 1).unwrap();
        context.clear(0).unwrap();
        let mut batch = Batch::new();
        for (sequence, token) in (1..4).flat_map(|sequence| {
            tokens(8, 99)
                .into_iter()
                .map(move |token| (sequence, token))
        }) {
            batch.push(sequence, token, true);
        }
        let actual: Vec<f32> = context
            .decode(&batch)
            .unwrap()
            .iter()
            .flatten()
            .copied()
            .collect();
        let expected = [1, 1, 0].map(|source| fresh_continuation(&model, &cache, &held[source]));
        assert_near(&actual, &expected.concat(), 1e-3, &cache);
    }
}

/// With one layer, a shifted cache should hold the very keys of a fresh one.
fn shifted_distance(model: &Model, cache: &KvCache, shifts: usize) -> f64 {
    let mut context = context(model, cache.clone());
    prefill(&mut context, 0, &tokens(300, 1));
    for _ in 0..shifts {
        context.shift(0, 10..15).unwrap();
    }
    let expected = fresh_continuation(model, &stock(), context.tokens(0).unwrap());
    distance(&continuation(&mut context, 0), &expected)
}

#[test]
fn shifted_keys_are_rotated() {
    let model = one_layer();
    let shifted = |cache: &KvCache| shifted_distance(&model, cache, 1);
    let packed = every_cache().map(|cache| cache.defer(Defer::Off));
    limits(1.15, 0.78).check("shifted", packed, shifted);
    limits(1.1, 0.61).check("shifted with a window", every_windowed_cache(), shifted);
    let deferred = KvCache::pair(KvType::Turbo2, KvType::F16).defer(Defer::Prompt);
    assert!(shifted_distance(&model, &deferred, 1) < 0.01);
    for kind in [Kind::PartialRope, Kind::KeyBias, Kind::Alibi] {
        let model = load(&Synthetic::new(kind).layers(1));
        let cache = KvCache::new(KvType::Q8_0).defer(Defer::Window(16));
        let (ours, exact) = (
            shifted_distance(&model, &cache, 1),
            shifted_distance(&model, &stock(), 1),
        );
        assert!(ours < exact + 0.018, "{kind:?}: {ours} against {exact}");
    }
}

#[test]
fn twenty_shifts_drift_no_faster_than_independent_errors() {
    let model = one_layer();
    for kind in [KvType::Q8_0, KvType::Fit4, KvType::Turbo3] {
        let [none, twenty] = [0, 20]
            .map(|shifts| shifted_distance(&model, &KvCache::new(kind).defer(Defer::Off), shifts));
        assert!(
            twenty < none * 21f64.sqrt(),
            "{kind}: from {none} to {twenty}"
        );
    }
}

#[test]
fn every_kind_of_model_can_be_edited() {
    for kind in Kind::ALL.into_iter().filter(|&kind| kind != Kind::Mla) {
        let (model, cache) = (
            model(kind),
            KvCache::new(KvType::Q8_0).defer(Defer::Window(16)),
        );
        let mut context = model
            .context(&options(cache.clone()).sequences(2).micro_batch(64))
            .unwrap();
        let held = tokens(400, 1);
        prefill(&mut context, 0, &held);
        context.copy(0, 1).unwrap();
        context.truncate(1, 390).unwrap();
        context.shift(0, 4..100).unwrap();
        assert!(continuation(&mut context, 0).iter().all(|x| x.is_finite()));
        assert_near(
            &continuation(&mut context, 1),
            &fresh_continuation(&model, &cache, &held[..390]),
            ROUNDING,
            kind,
        );
    }
}
