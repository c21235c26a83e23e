//! Arguments that make llama.cpp assert, abort or throw. Here each is an error, or just works.

use std::sync::OnceLock;

use llama::{Batch, ContextOptions, Grammar, LogProbabilities, Model, Sampler, Sampling};
use llama_testkit::vocabulary::{EOS, FIRST_BYTE};
use llama_testkit::{Kind, Synthetic, Token, TokenKind};
use serde_json::json;

use crate::support::*;

fn byte(letter: u8) -> u32 {
    FIRST_BYTE + u32::from(letter)
}

#[test]
fn a_prompt_longer_than_a_batch_is_chunked() {
    let model = tiny();
    let run = |options: ContextOptions, length| {
        model
            .context(&options)
            .unwrap()
            .feed(0, &vec![50; length])
            .map(<[f32]>::to_vec)
    };
    assert!(
        distance(
            &run(options(600), 513).unwrap(),
            &run(options(600).micro_batch(100), 513).unwrap()
        ) < 0.05
    );
    // llama.cpp clamps the batch to the context.
    assert!(run(options(1).micro_batch(4096), 1).is_ok());
    assert_refused(run(options(8), 9), "do not fit");
    assert_refused(run(options(8), 0), "no tokens");
}

#[test]
fn an_encoder_takes_inputs_longer_than_the_micro_batch() {
    let model = Model::open(Synthetic::new(Kind::Llama).context(600).encoder_file(false)).unwrap();
    let builder = model
        .embedder()
        .context_options(options(600).micro_batch(8));
    let mut embedder = builder.clone().build().unwrap();
    assert!(embedder.embed(&["x".repeat(598)]).is_ok());
    assert_refused(embedder.embed(&["x".repeat(599)]), "longer");
    assert_refused(builder.context_size(601).build(), "context size");
    assert_refused(model.context(&options(64)), "computes embeddings");
}

#[test]
fn sizes_of_zero_or_too_much_are_refused() {
    let model = tiny();
    for size in [0, 1 << 31, 1 << 32, usize::MAX] {
        assert_refused(model.context(&options(size)), "context size");
        assert_refused(model.context(&options(8).micro_batch(size)), "micro-batch");
        assert_refused(model.context(&options(8).sequences(size)), "sequences");
        assert_refused(model.context(&options(8).threads(size)), "threads");
        assert_refused(model.engine().parallel(size).build(), "sequences");
    }
}

#[test]
fn there_may_be_more_sequences_and_outputs_than_a_micro_batch_holds() {
    for kind in [
        Kind::Llama,
        Kind::SlidingWindow,
        Kind::Hybrid,
        Kind::Recurrent,
    ] {
        let mut context = open(Synthetic::new(kind))
            .context(&options(8).sequences(9).micro_batch(2))
            .unwrap();
        let mut batch = Batch::new();
        for sequence in (0..27).map(|index| index * 2 % 9) {
            batch.push(sequence, 50, true);
        }
        assert_eq!(context.decode(&batch).unwrap().len(), 27, "{kind:?}");
    }
}

#[test]
fn a_sequence_that_does_not_exist_is_refused() {
    for kind in [Kind::Llama, Kind::Recurrent] {
        let mut context = open(Synthetic::new(kind))
            .context(&options(8).sequences(2))
            .unwrap();
        let state = context.save(0).unwrap();
        for bad in [2, 256, 1 << 32, usize::MAX] {
            for result in [
                context.feed(bad, &[9]).map(drop),
                context.clear(bad),
                context.truncate(bad, 0),
                context.shift(bad, 0..0),
                context.copy(0, bad),
                context.copy(bad, 0),
                context.save(bad).map(drop),
                context.restore(bad, &state).map(drop),
                context.generate(bad, &[9], &letters(1)).map(drop),
            ] {
                assert_refused(result, "no sequence");
            }
        }
    }
}

#[test]
fn every_kind_of_model_copies_part_of_a_sequence_and_shifts() {
    let tokens: Vec<u32> = (50..110).collect();
    for kind in Kind::ALL {
        let mut context = open(Synthetic::new(kind))
            .context(&options(64).sequences(2))
            .unwrap();
        context.feed(0, &tokens).unwrap();
        context.copy(0, 1).unwrap();
        context.truncate(1, 20).unwrap();
        let copied = context.feed(1, &[9]).unwrap().to_vec();
        context.shift(0, 4..50).unwrap();
        assert_eq!(
            context.tokens(0).unwrap(),
            [&tokens[..4], &tokens[50..]].concat()
        );
        assert!(
            context
                .feed(0, &[9])
                .unwrap()
                .iter()
                .all(|logit| logit.is_finite())
        );
        assert_refused(context.shift(0, 5..99), "not a range");

        context.clear(0).unwrap();
        let fresh = context.feed(0, &[&tokens[..20], &[9]].concat()).unwrap();
        assert!(distance(&copied, fresh) < 0.1, "{kind:?}");
    }
}

#[test]
fn a_token_outside_the_vocabulary_is_refused() {
    let model = tiny();
    let (mut context, tokenizer) = (model.context(&options(8)).unwrap(), model.tokenizer());
    let mut sampler = Sampler::new(&model, &Sampling::new()).unwrap();
    for bad in [320, 1 << 31, u32::MAX] {
        assert_refused(context.feed(0, &[9, bad]), "vocabulary");
        assert_refused(tokenizer.piece(bad), "vocabulary");
        assert_refused(tokenizer.decode(&[bad]), "vocabulary");
        assert_refused(sampler.accept(bad), "vocabulary");
        assert_refused(
            Sampler::new(&model, &Sampling::new().logit_bias(bad, 1.0)),
            "vocabulary",
        );
        assert_refused(LogProbabilities::new(&[0.0; 320], bad, 1), "not among");
        assert!(!tokenizer.is_end(bad));
    }
    assert!(context.tokens(0).unwrap().is_empty());
}

#[test]
fn a_model_without_a_tokenizer_takes_only_tokens() {
    let file = Synthetic::new(Kind::Llama).edited_file(|header| {
        header.set("tokenizer.ggml.model", "none");
        header.set("llama.vocab_size", 320u32);
    });
    let model = Model::open(file).unwrap();
    let mut context = model.context(&options(8)).unwrap();
    let sampler = || Sampler::new(&model, &Sampling::new()).unwrap();
    sampler().sample(context.feed(0, &[9]).unwrap()).unwrap();
    for result in [
        model.tokenizer().encode("a").map(drop),
        model.tokenizer().decode(&[9]).map(drop),
        model.tokenizer().piece(9).map(drop),
        model.chat().build().map(drop),
        model.embedder().build().map(drop),
        context.generate(0, &[9], &letters(1)).map(drop),
        sampler().constrain(&Grammar::of::<u8>().unwrap()).map(drop),
        Sampler::new(&model, &Sampling::new().dry(1.0)).map(drop),
    ] {
        assert_refused(result, "no tokenizer");
    }
}

#[test]
fn a_byte_with_no_token_is_an_error() {
    let file = Synthetic::new(Kind::Llama).edited_file(|header| {
        let letters = ('\u{100}'..).take(319).chain(['▁']);
        header.set_tokens(
            &letters
                .map(|letter| Token::new(letter, TokenKind::Normal))
                .collect::<Vec<_>>(),
        );
        header.set("tokenizer.ggml.model", "llama");
    });
    let model = Model::open(file).unwrap();
    assert_refused(model.tokenizer().encode("語"), "tokenize");
    assert_eq!(model.tokenizer().encode("\u{110}").unwrap(), [319, 16]);
}

#[test]
fn an_output_that_was_not_asked_for_does_not_exist() {
    let mut context = tiny().context(&options(8)).unwrap();
    let outputs = context
        .decode(Batch::new().push(0, 9, false).push(0, 9, true))
        .unwrap();
    assert!(
        outputs.get(0).is_some() && outputs.get(1).is_none() && outputs.get(usize::MAX).is_none()
    );
    assert!(
        context
            .decode(Batch::new().push(0, 9, false))
            .unwrap()
            .get(0)
            .is_none()
    );
}

#[test]
fn a_sampler_with_no_candidates_fails_and_goes_on() {
    let model = tiny();
    for sampling in [
        Sampling::greedy(),
        Sampling::new(),
        Sampling::new().mirostat(5.0, 0.1),
    ] {
        let mut sampler = Sampler::new(&model, &sampling).unwrap();
        assert_refused(sampler.sample(&[]), "do not match");
        assert_refused(sampler.sample(&[f32::NEG_INFINITY; 320]), "rule out");
        assert_refused(sampler.sample(&[f32::NAN; 320]), "not a number");
        assert!(sampler.sample(&[f32::INFINITY; 320]).unwrap() < 320);
    }
    assert_refused(
        Sampler::new(&model, &Sampling::new().temperature(f32::NAN)),
        "temperature",
    );
}

#[test]
fn a_grammar_refuses_a_forbidden_token_or_an_early_end() {
    let sampler = Sampler::new(&tiny(), &Sampling::greedy()).unwrap();
    let mut sampler = sampler
        .constrain(&Grammar::gbnf(r#"root ::= "12""#).unwrap())
        .unwrap();
    let mut only_end = [f32::NEG_INFINITY; 320];
    only_end[EOS as usize] = 0.0;
    for digit in *b"12" {
        assert_refused(sampler.accept(byte(b'x')), "does not allow");
        assert_refused(sampler.accept(EOS), "does not allow");
        assert_refused(sampler.sample(&only_end), "rule out");
        assert_eq!(sampler.sample(&[0.0; 320]).unwrap(), byte(digit));
    }
    for _ in 0..2 {
        assert_eq!(sampler.sample(&only_end).unwrap(), EOS);
    }
}

#[test]
fn deep_or_explosive_grammars_and_schemas_work_or_are_refused() {
    const DEPTH: usize = 2000;
    let nested =
        |open: &str, close: &str| format!("{}a{}", open.repeat(DEPTH), close.repeat(DEPTH));
    assert_refused(
        Grammar::gbnf(&format!("root ::= {}", nested("(", ")"))),
        "deeper",
    );
    let chain: String = (0..DEPTH)
        .map(|rule| format!("r{rule} ::= r{}\n", rule + 1))
        .collect();
    let chain = Grammar::gbnf(&format!("root ::= r0\n{chain}r{DEPTH} ::= [a] root?"));
    for grammar in [chain, Grammar::gbnf("root ::= [a]{1999}{1999}{1999}")] {
        let sampler = Sampler::new(&tiny(), &Sampling::greedy()).unwrap();
        let mut sampler = sampler.constrain(&grammar.unwrap()).unwrap();
        assert_eq!(sampler.sample(&[0.0; 320]).unwrap(), byte(b'a'));
    }

    let deep = (0..100).fold(
        json!({}),
        |items, _| json!({"type": "array", "items": items}),
    );
    assert_refused(Grammar::json_schema(&deep), "deeper");
    assert!(Grammar::json_schema(&json!({"$ref": "#"})).is_err());

    let link = |index: usize| {
        (
            index.to_string(),
            json!({"$ref": format!("#/$defs/{}", index + 1)}),
        )
    };
    let mut links: serde_json::Map<_, _> = (0..DEPTH).map(link).collect();
    links.insert(DEPTH.to_string(), json!({"type": "null"}));
    assert!(Grammar::json_schema(&json!({"$ref": "#/$defs/0", "$defs": links})).is_err());

    let linked = |count: usize, link: fn(serde_json::Value) -> serde_json::Value| {
        let next = |index| json!({"$ref": format!("#/$defs/{}", index + 1)});
        let links = (0..count).map(|index| (index.to_string(), link(next(index))));
        let links = serde_json::Map::from_iter(links.chain([(count.to_string(), json!({}))]));
        Grammar::json_schema(&json!({"$ref": "#/$defs/0", "$defs": links}))
    };
    assert_refused(
        linked(15, |next| json!({"allOf": vec![next; 9]})),
        "too large",
    );
    linked(1000, |next| json!({"properties": {"next": next}})).unwrap();
}

#[test]
fn a_damaged_or_foreign_state_changes_nothing() {
    let state_of = |model: Model| {
        let mut context = model.context(&options(8)).unwrap();
        context.feed(0, &[9, 10]).unwrap();
        (context.save(0).unwrap(), context)
    };
    let (state, mut context) = state_of(tiny());
    let mut altered = state.clone();
    altered[state.len() / 2] ^= 1;
    assert_refused(context.restore(0, &altered), "altered");
    assert_refused(context.restore(0, &state[..state.len() / 2]), "truncated");
    assert_refused(
        context.restore(0, &state_of(open(Synthetic::new(Kind::Recurrent))).0),
        "another model",
    );
    assert!(context.save(0).unwrap() == state);
}

#[test]
fn a_model_with_bad_metadata_is_refused() {
    let open = |edit: fn(&mut llama_testkit::Header)| {
        Model::open(Synthetic::new(Kind::Llama).edited_file(edit))
    };
    assert_refused(
        open(|header| header.set("general.architecture", "unheard-of")),
        "unheard-of",
    );
    assert_refused(
        open(|header| header.set("llama.block_count", "two")),
        "block_count",
    );
    assert_refused(
        open(|header| header.set("llama.embedding_length", 96u32)),
        "shape",
    );
}

#[test]
fn a_cache_type_that_does_not_fit_the_heads_is_refused() {
    let model = open(Synthetic::new(Kind::Llama).head_size(40));
    for cache in every_cache() {
        match model.context(&options(8).kv_cache(cache)) {
            Ok(mut context) => assert!(
                context
                    .feed(0, &[9])
                    .unwrap()
                    .iter()
                    .all(|logit| logit.is_finite())
            ),
            Err(error) => assert!(error.to_string().contains("40"), "{error}"),
        }
    }
    assert!("q5_k".parse::<llama::KvCache>().is_err());
}

/// Other systems promise any amount of memory, and fail only when it is touched.
#[cfg(target_os = "linux")]
#[test]
fn a_cache_larger_than_any_memory_is_an_error() {
    // 4 TiB of keys and values.
    let model = open(
        Synthetic::new(Kind::Llama)
            .width(32)
            .heads(64, 64)
            .head_size(512),
    );
    assert!(model.context(&options(1 << 24).micro_batch(1)).is_err());
    model
        .context(&options(8).micro_batch(1))
        .unwrap()
        .feed(0, &[9])
        .unwrap();
}

/// If exiting with a live model aborts, this test program fails after its last test.
#[test]
fn a_model_may_live_until_the_process_exits() {
    static MODEL: OnceLock<Model> = OnceLock::new();
    MODEL
        .get_or_init(tiny)
        .context(&options(8))
        .unwrap()
        .feed(0, &[9])
        .unwrap();
}
