//! One weight that is NaN or infinite is an error, however the model is used.

use std::fmt::Debug;

use llama::{Batch, Defer, Dequantize, Error, KvCache, KvType, Message, Model, Result};
use llama_testkit::{Kind, Synthetic, TensorType};

use crate::support::{chat, every_cache, letters, options};

const BAD: [f32; 3] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY];
const PROMPT: [u32; 5] = [9, 10, 11, 12, 13];
const ATTENTION: [&str; 3] = ["attn_q", "attn_k", "attn_v"];

fn broken(synthetic: Synthetic, tensor: &str, value: f32) -> Model {
    Model::open(synthetic.broken_file(&format!("{tensor}.weight"), value)).unwrap()
}

fn feed(model: &Model, cache: KvCache, tokens: &[u32]) -> Result<()> {
    let mut context = model.context(&options(64).threads(2).kv_cache(cache))?;
    context.feed(0, tokens).map(drop)
}

#[track_caller]
fn assert_not_finite<T: Debug>(result: Result<T>, case: impl Debug) {
    assert!(
        matches!(result, Err(Error::NotFinite { .. })),
        "{case:?}: {result:?}"
    );
}

#[test]
fn in_any_tensor() {
    let rest = "attn_norm attn_output ffn_norm ffn_gate ffn_up ffn_down".split(' ');
    let in_layers = ATTENTION.into_iter().chain(rest);
    let in_layers = in_layers.flat_map(|name| [0, 1].map(|layer| format!("blk.{layer}.{name}")));
    for tensor in in_layers.chain(["output_norm".into(), "output".into()]) {
        for value in BAD {
            let model = broken(Synthetic::new(Kind::Llama), &tensor, value);
            for tokens in [&PROMPT[..1], &PROMPT] {
                let result = feed(&model, KvCache::default(), tokens);
                assert_not_finite(result, (&tensor, value, tokens));
            }
        }
    }
}

#[test]
fn with_every_cache() {
    let fit3 = || KvCache::new(KvType::Fit3).no_calibration();
    let others = [
        fit3().defer(Defer::Off),
        fit3().defer(Defer::Prompt),
        fit3().dequantize(Dequantize::Always),
        KvCache::new(KvType::Fit3),
    ];
    for (name, value) in ATTENTION.into_iter().zip(BAD.into_iter().rev()) {
        let model = broken(Synthetic::new(Kind::Llama), &format!("blk.1.{name}"), value);
        let uncalibrated = every_cache().map(KvCache::no_calibration);
        for cache in uncalibrated.chain(others.clone()) {
            let result = feed(&model, cache.clone(), &PROMPT);
            assert_not_finite(result, (name, value, cache));
        }
    }
}

#[test]
fn in_every_kind_of_model() {
    for kind in Kind::ALL {
        let tensors: &[&str] = match kind {
            Kind::Recurrent => &["ssm_in"],
            Kind::Mla => &["attn_q", "attn_kv_a_mqa"],
            Kind::Sinks => &["attn_k", "attn_sinks"],
            _ => &ATTENTION,
        };
        for name in tensors {
            let model = broken(Synthetic::new(kind), &format!("blk.1.{name}"), f32::NAN);
            assert_not_finite(feed(&model, KvCache::default(), &PROMPT), (kind, name));
        }
    }
}

#[test]
fn in_the_scale_of_a_quantized_block() {
    for weights in [TensorType::Q8_0, TensorType::Q4_0] {
        let rest = ["attn_output", "ffn_gate", "ffn_up", "ffn_down"];
        for name in ATTENTION.into_iter().chain(rest) {
            for value in [f32::NAN, f32::INFINITY] {
                let synthetic = Synthetic::new(Kind::Llama).weights(weights);
                let model = broken(synthetic, &format!("blk.0.{name}"), value);
                // A stock context uses ggml's products.
                let stock = name.starts_with("ffn").then(|| KvCache::default().stock());
                for cache in stock.into_iter().chain([KvCache::default()]) {
                    let result = feed(&model, cache.clone(), &PROMPT);
                    assert_not_finite(result, (weights, name, value, cache));
                }
            }
        }
    }
}

#[test]
fn in_one_token_whose_logits_nobody_reads() {
    let model = broken(Synthetic::new(Kind::Llama), "token_embd", f32::NAN);
    let mut context = model.context(&options(64)).unwrap();
    context.feed(0, &PROMPT).unwrap();
    let mut batch = Batch::new();
    assert_not_finite(context.decode(batch.extend(0, &[9, 0, 9], false)), ());
    assert!(matches!(context.feed(0, &[9]), Err(Error::Poisoned(_))));
    feed(&model, KvCache::default(), &PROMPT).unwrap();
}

#[test]
fn in_a_chat_or_an_engine() {
    for tensor in ["blk.0.attn_k", "output"] {
        let model = broken(Synthetic::new(Kind::Llama), tensor, f32::NAN);
        let mut chat = chat(&model, 128).build().unwrap();
        assert_not_finite(chat.send("a").and_then(|reply| reply.finish()), tensor);

        let engine = model.engine().context_options(options(128)).build();
        let response = engine.unwrap().chat(&[Message::user("a")], &letters(4));
        let error = response.unwrap().finish().unwrap_err().to_string();
        assert!(error.contains("NaN or infinite"), "{error}");
    }
}

#[test]
fn in_an_embedder_or_a_reranker() {
    for name in ATTENTION.into_iter().chain(["ffn_down"]) {
        for value in BAD {
            let [embedder, reranker] = [false, true].map(|ranks| {
                let tensor = format!("blk.1.{name}.weight");
                let file = Synthetic::new(Kind::Llama).broken_encoder_file(ranks, &tensor, value);
                let model = Model::open(file).unwrap();
                model.embedder().context_options(options(16)).build()
            });
            assert_not_finite(embedder.unwrap().embed(&["abc"]), (name, value));
            assert_not_finite(reranker.unwrap().rerank("a", &["bc"]), (name, value));
        }
    }
}
