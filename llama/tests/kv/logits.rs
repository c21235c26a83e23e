//! Our kernels and caches give the logits of llama.cpp's.

use llama::{ContextOptions, Defer, Error, KvCache, KvType, Model, Side};
use llama_testkit::{Kind, Synthetic, TensorType};

use crate::loss::{Limits, limits};
use crate::{
    assert_near, distance, every_cache, every_windowed_cache, fresh_continuation, load, logits,
    model, one_layer, options, prefill, stock, tokens, with_f32_weights,
};

fn run(model: &Model, options: &ContextOptions) -> Vec<f32> {
    let (mut context, tokens) = (model.context(options).unwrap(), tokens(230, 1));
    prefill(&mut context, 0, &tokens[..190]);
    let mut all = logits(&mut context, 0, &tokens[190..220]);
    for token in tokens[220..].chunks(1) {
        all.extend(logits(&mut context, 0, token));
    }
    all
}

#[track_caller]
fn assert_matches_stock(
    model: &Model,
    caches: impl IntoIterator<Item = KvCache>,
    limits: Limits,
    case: impl std::fmt::Debug,
) {
    let expected = run(model, &options(stock()));
    limits.check(case, caches, |cache| {
        distance(&run(model, &options(cache.clone())), &expected)
    });
}

fn packed(kind: KvType) -> KvCache {
    KvCache::new(kind).defer(Defer::Off)
}

#[test]
fn every_kind_of_attention() {
    for kind in Kind::ALL.into_iter().filter(|&kind| kind != Kind::Mla) {
        let caches = [
            KvCache::default(),
            packed(KvType::Q8_0),
            packed(KvType::Fit4),
            KvCache::new(KvType::Q8_0).defer(Defer::Window(16)),
        ];
        let limits = match kind {
            Kind::Recurrent => limits(0.3, 0.1),
            Kind::Hybrid | Kind::HybridSlidingWindow => limits(0.62, 0.45),
            Kind::Sinks => limits(0.95, 0.78),
            Kind::KeyBias => limits(1.55, 1.25),
            // Gemma 4 normalises the output of attention, so its errors count for more.
            Kind::UnevenHeads => limits(2.2, 1.7),
            Kind::SharedKv => limits(2.95, 2.3),
            _ => limits(1.35, 1.05),
        };
        assert_matches_stock(
            &with_f32_weights(Synthetic::new(kind)),
            caches,
            limits,
            kind,
        );
    }
}

/// Small enough for `scripts/check arm` to emulate.
#[test]
fn one_quantized_model() {
    let model = load(&Synthetic::new(Kind::Llama).weights(TensorType::Q8_0));
    let caches = [KvCache::new(KvType::Fit4), packed(KvType::Turbo4)];
    assert_matches_stock(&model, caches, limits(1.05, 0.9), "q8_0 weights");
}

#[test]
fn every_type_with_and_without_a_window() {
    let (model, off) = (model(Kind::Llama), |cache: KvCache| cache.defer(Defer::Off));
    assert_matches_stock(&model, every_cache().map(off), limits(1.2, 1.04), "packed");
    assert_matches_stock(&model, every_windowed_cache(), limits(0.8, 0.63), "window");
}

#[test]
fn every_key_type_pairs_with_every_value_type() {
    let values = || KvType::ALL.iter().filter(|kind| kind.serves(Side::Values));
    let pairs: Vec<_> = KvType::ALL
        .iter()
        .flat_map(|&keys| {
            values().map(move |&values| KvCache::pair(keys, values).defer(Defer::Window(8)))
        })
        .collect();
    assert_eq!(pairs.len(), KvType::ALL.len() * (KvType::ALL.len() - 1));
    let (model, held) = (
        load(&Synthetic::new(Kind::Llama).layers(1).heads(2, 1)),
        tokens(40, 2),
    );
    let expected = fresh_continuation(&model, &stock(), &held);
    limits(1.3, 0.74).check("pairs", pairs, |cache| {
        distance(&fresh_continuation(&model, cache, &held), &expected)
    });
}

#[test]
fn head_sizes_and_groups() {
    for (size, heads, kv_heads) in [
        (80, 7, 1),
        (96, 3, 3),
        (128, 8, 1),
        (256, 6, 2),
        (512, 2, 1),
        (64, 16, 1),
    ] {
        let model = load(
            &Synthetic::new(Kind::Llama)
                .head_size(size)
                .heads(heads, kv_heads),
        );
        let caches = [KvType::F16, KvType::Q8_0, KvType::Turbo4, KvType::Fit3].map(packed);
        assert_matches_stock(&model, caches, limits(1.35, 1.15), (size, heads, kv_heads));
    }
}

#[test]
fn a_window_over_everything_loses_nothing() {
    for kind in [
        Kind::Llama,
        Kind::Softcap,
        Kind::Sinks,
        Kind::Alibi,
        Kind::SharedKv,
    ] {
        let model = model(kind);
        let exact = run(
            &model,
            &options(KvCache::new(KvType::Turbo2).defer(Defer::Window(usize::MAX))),
        );
        assert_near(&exact, &run(&model, &options(KvType::F16)), 1e-3, kind);
    }
}

#[test]
fn results_do_not_depend_on_the_micro_batch_or_the_threads() {
    let model = with_f32_weights(Synthetic::new(Kind::Llama).layers(1));
    for cache in [
        KvCache::new(KvType::Turbo2),
        KvCache::new(KvType::Fit3).defer(Defer::Window(20)),
        KvCache::default(),
    ] {
        let expected = run(&model, &options(cache.clone()));
        for (micro_batch, threads) in [(1, 1), (2, 1), (7, 1), (64, 3), (256, 2)] {
            let actual = run(
                &model,
                &options(cache.clone())
                    .micro_batch(micro_batch)
                    .threads(threads),
            );
            assert_near(&actual, &expected, 0.003, (&cache, micro_batch));
        }
    }
}

#[test]
fn what_our_cache_cannot_hold_is_an_error_or_goes_to_llama_cpp() {
    let odd_heads = with_f32_weights(Synthetic::new(Kind::Llama).head_size(100));
    let latent = with_f32_weights(Synthetic::new(Kind::Mla));
    for (model, reason) in [(&latent, "MLA"), (&odd_heads, "100")] {
        let error = model.context(&options(KvType::Fit3)).unwrap_err();
        assert!(
            matches!(&error, Error::Unsupported(text) if text.contains(reason) && text.contains("f16 works")),
            "{error}"
        );
        assert_matches_stock(model, [KvCache::default()], limits(0.6, 0.6), reason);
    }
    let q8 = [KvCache::new(KvType::Q8_0)];
    assert_matches_stock(&latent, q8, limits(0.85, 0.85), "MLA");
}

#[test]
fn contradictory_settings_are_refused() {
    let model = one_layer();
    let q8 = KvCache::new(KvType::Q8_0);
    for cache in [
        KvCache::pair(KvType::F16, KvType::Qjl1_256),
        KvCache::new(KvType::Fit3).stock(),
        q8.stock().defer(Defer::Prompt),
    ] {
        assert!(matches!(
            model.context(&options(cache)),
            Err(Error::InvalidArgument(_))
        ));
    }
    assert_eq!(
        " QJL1_256 ".parse::<KvCache>().unwrap().to_string(),
        "qjl1_256/tbq3_0"
    );
    for text in ["", "/", "f16/", "f16/f16/f16", "f16/qjl1_256", "fit5"] {
        assert!(text.parse::<KvCache>().is_err(), "{text}");
    }
}
