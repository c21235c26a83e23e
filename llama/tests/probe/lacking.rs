//! Devices that lack each operation in turn.

use llama::AttentionPath::{Dequantize, Native};
use llama::{Defer, KvCache};
use llama_testkit::{Kind, Synthetic, TensorType};

use crate::{cache, error, logits, logits_of, mock, options, paths, plain, refusal, tokens};

#[test]
fn a_refusal_names_the_device_the_layer_the_reason_and_a_type_that_works() {
    let file = plain().file();
    for (device, reason, works) in [
        (
            "NoWrite",
            "cannot write the cache",
            "f16 works, as does q8_0",
        ),
        (
            "NoExpand",
            "cannot expand the cache",
            "f16 works, as does q8_0",
        ),
        (
            "NoConcat",
            "cannot join the residual window",
            "f16 works, as does q8_0",
        ),
        ("NoFlash", "cannot run flash attention", "f16 works"),
        (
            "OnlyF16",
            "cannot write the cache",
            "f16 works, as does q8_0",
        ),
        ("NoCast", "cannot write the cache", "f16 works"),
        (
            "Withdrawn",
            "its self-test failed",
            "f16 works, as does q8_0",
        ),
        (
            "Boastful",
            "cannot write the cache",
            "f16 works, as does q8_0",
        ),
    ] {
        let model = mock::on(device).gpu_layers(2).open(&file).unwrap();
        let message = refusal(&model, "turbo3".parse().unwrap());
        for part in [device, "layer 1", reason] {
            assert!(message.contains(part), "{message}");
        }
        assert!(message.ends_with(works), "{message}");
        for name in ["f16", "q8_0"]
            .into_iter()
            .filter(|name| works.contains(name))
        {
            assert!(
                logits_of(&model, cache(name))
                    .iter()
                    .all(|logit| logit.is_finite())
            );
        }
    }
}

#[test]
fn a_device_that_can_write_no_cache_is_an_error_and_no_abort() {
    let model = mock::open(plain(), "NoSetRows");
    for cache in [
        cache("f16"),
        cache("q4_0"),
        cache("q8_0").stock(),
        cache("fit3"),
    ] {
        let message = refusal(&model, cache);
        assert!(
            message.contains("NoSetRows cannot write the cache in layer 0"),
            "{message}"
        );
        assert!(
            message.ends_with("works if the cache is kept off the GPU"),
            "{message}"
        );
    }
}

#[test]
fn without_a_window_nothing_needs_joining() {
    let model = mock::open(plain(), "NoConcat");
    let probe = model
        .probe(&options(cache("turbo3").defer(Defer::Off)))
        .unwrap();
    assert_eq!(paths(&probe), [("NoConcat", Dequantize); 2]);
}

#[test]
fn stock_types_stay_on_a_device_without_our_kernels_and_say_how() {
    for kind in [Kind::Llama, Kind::Sinks] {
        let model = Synthetic::new(kind);
        for (device, name, path, note) in [
            ("Stock", "q8_0", Native, "llama.cpp's own q8_0 cache"),
            ("OnlyF16", "q8_0", Dequantize, "llama.cpp's own q8_0 cache"),
            (
                "OnlyF16",
                "f16/q8_0",
                Dequantize,
                "llama.cpp's own f16/q8_0 cache",
            ),
            ("NoFlash", "f16", Native, "matrix products"),
        ] {
            let expected = logits_of(&mock::open(model, "CPU"), cache(name).stock());
            let model = mock::open(model, device);
            let mut context = model.context(&options(cache(name))).unwrap();
            let probe = context.probe().unwrap();
            assert_eq!(probe, model.probe(&options(cache(name))).unwrap());
            assert_eq!(paths(&probe), [(device, path); 2]);
            assert_eq!((probe.graph_splits, probe.prefill_graph_splits), (2, 2));
            assert!(
                probe.notes[0].contains(note) && probe.notes[0].contains(device),
                "{probe}"
            );
            assert!(error(&expected, &logits(&mut context)) < 0.08, "{probe}");
        }
    }
}

#[test]
fn attention_never_falls_to_the_cpu() {
    let message = refusal(&mock::open(plain(), "NoCast"), cache("q8_0"));
    assert!(
        message.contains("NoCast cannot run flash attention over q8_0 in layer 0"),
        "{message}"
    );
}

#[test]
fn weights_that_a_device_hands_back_are_named() {
    let file = plain().weights(TensorType::Q4_0).file();
    let probe = |device, layers| {
        let model = mock::on(device).gpu_layers(layers).open(&file).unwrap();
        model.probe(&options(KvCache::default())).unwrap()
    };
    assert_eq!(probe("Full", 2).cpu_weights, []);
    // The output's matrix, and seven in each layer.
    for (layers, tensors) in [(1, 1), (3, 15)] {
        let probe = probe("NoQ4", layers);
        let [weights] = &probe.cpu_weights[..] else {
            panic!("{probe}")
        };
        assert_eq!(
            (&*weights.device, &*weights.weight_type, weights.tensors),
            ("NoQ4", "q4_0", tensors)
        );
    }
}

#[test]
fn a_stock_cache_that_cannot_be_shifted_is_evaluated_again() {
    // llama.cpp does not rotate quantized heads of 96, and its shift then follows a null pointer.
    for (device, name, head_size) in [
        ("NoF16Rope", "f16", 64),
        ("Stock", "q8_0", 96),
        ("CPU", "q4_0", 96),
    ] {
        let model = mock::open(plain().head_size(head_size), device);
        let mut context = model.context(&options(cache(name).stock())).unwrap();
        context.feed(0, &tokens(40)).unwrap();
        context.shift(0, 0..10).unwrap();
        let shifted = context.feed(0, &[6]).unwrap().to_vec();
        context.clear(0).unwrap();
        context.feed(0, &tokens(40)[10..]).unwrap();
        assert_eq!(shifted, context.feed(0, &[6]).unwrap(), "{device}");
    }
}
