//! Tokenizers, refusals, interruptions and the cache of imports.

use std::fs;
use std::panic::{self, AssertUnwindSafe};

use llama_hub::Weights;
use llama_testkit::vocabulary::CHAT_TEMPLATE;
use serde_json::json;

use crate::checkpoint::{Checkpoint, END, HE, HELL, Saved, WIDTH};
use crate::{assert_fails, files_under};

const CONVERTER: &str = "convert_hf_to_gguf.py";

#[test]
fn a_byte_level_tokenizer_keeps_its_merges_special_tokens_and_template() {
    let model = Checkpoint::llama().save().open(Weights::F16);
    let tokenizer = model.tokenizer();
    assert_eq!(
        tokenizer.encode_prompt("hello he").unwrap(),
        [HELL, 111, 32, HE]
    );
    assert_eq!(tokenizer.encode_special("<|end|>").unwrap(), [END]);
    assert!(!tokenizer.encode("<|end|>").unwrap().contains(&END));
    assert_eq!(tokenizer.eos(), Some(END));
    let text = "Grüße , 世界 !\r\n";
    assert_eq!(
        tokenizer.decode(&tokenizer.encode(text).unwrap()).unwrap(),
        text
    );
    assert_eq!(model.metadata()["tokenizer.chat_template"], CHAT_TEMPLATE);
}

#[test]
fn a_gpt2_file_from_another_converter_decodes_text_as_it_went_in() {
    // llama.cpp drops spaces from GPT-2's text, unless the file has this key.
    let saved = Checkpoint::llama().save();
    let path = saved.import(Weights::F16).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    let key = bytes.array_windows().position(|key| key == b"clean_spaces");
    bytes[key.unwrap()] = b'_';
    fs::write(&path, bytes).unwrap();
    let model = llama::Model::open(path).unwrap();
    let text = "f(a , b) ... ok ? it 's ' so ' !";
    let tokens = model.tokenizer().encode(text).unwrap();
    assert_eq!(model.tokenizer().decode(&tokens).unwrap(), text);
}

#[test]
fn a_sentencepiece_tokenizer_merges_in_order_and_falls_back_to_bytes() {
    let model = Checkpoint::llama_with_sentencepiece()
        .save()
        .open(Weights::F16);
    let [bos, space, space_a, ab] = [1, 259, 262, 263];
    let tokens = model.tokenizer().encode_prompt("ab aé").unwrap();
    assert_eq!(tokens, [bos, space, ab, space_a, 3 + 0xc3, 3 + 0xa9]);
}

#[test]
fn bert_keeps_its_word_pieces_pooling_and_length() {
    let model = Checkpoint::bert().save().open(Weights::F16);
    assert_eq!(
        model.tokenizer().encode("Playing CAFÉ! chess").unwrap(),
        [4, 5, 6, 7, 1]
    );
    assert_eq!(
        model.tokenizer().decode(&[4, 5, 7]).unwrap().trim(),
        "playing!"
    );
    // Longer than the pieces in which a text is tokenized.
    let word = format!("cafe play{}!", "ing".repeat(30_000));
    assert_eq!(model.tokenizer().encode(&word).unwrap(), [6, 1, 7]);
    assert_eq!(model.metadata()["bert.pooling_type"], "2");
    assert_eq!(model.trained_context(), 48);
}

#[test]
fn a_classifier_ranks_by_the_class_that_means_relevant() {
    let scores = |labels: &[&str]| {
        let mut model = Checkpoint::bert();
        let class = json!(["BertForSequenceClassification"]);
        let numbered = labels.iter().enumerate();
        let numbered = numbered.map(|(id, &label)| (id.to_string(), label));
        model.set("config.json", "architectures", class);
        model.set("config.json", "id2label", numbered.collect());
        for (module, rows) in [("pooler.dense", WIDTH), ("classifier", labels.len())] {
            model.add(&format!("{module}.weight"), &[rows, WIDTH]);
            model.add(&format!("{module}.bias"), &[rows]);
        }
        // Each class scores the opposite of the one before it.
        for (name, row) in [("classifier.weight", WIDTH), ("classifier.bias", 1)] {
            let values = &mut model.tensors.get_mut(name).unwrap().1;
            (row..values.len()).for_each(|index| values[index] = -values[index - row]);
        }
        let ranked = model.save().open(Weights::F16).rerank("play", &["cafe"]);
        ranked.map(|ranked| ranked[0].score)
    };
    let first = scores(&["LABEL_0"]).unwrap();
    assert!(first.abs() > 0.01);
    assert!((scores(&["yes", "no"]).unwrap() - first).abs() < 1e-4);
    assert!((scores(&["LABEL_0", "LABEL_1"]).unwrap() + 2.0 * first).abs() < 1e-4);
    let refusal = scores(&["joy", "anger", "fear"]).unwrap_err().to_string();
    assert!(refusal.contains("joy, anger, fear"), "{refusal}");
}

#[test]
fn byte_order_marks_and_crlf_change_nothing() {
    let mut files = Checkpoint::llama().files();
    files.insert("chat_template.jinja".into(), b"{{ 1 }}\n{{ 2 }}".into());
    let saved = Saved::new(&files);
    let clean = fs::read(saved.import(Weights::F16).unwrap()).unwrap();
    for (name, bytes) in &files {
        if let Ok(text) = str::from_utf8(bytes) {
            fs::write(
                saved.folder().join(name),
                format!("\u{feff}{}", text.replace('\n', "\r\n")),
            )
            .unwrap();
        }
    }
    assert!(fs::read(saved.import(Weights::F16).unwrap()).unwrap() == clean);
}

#[test]
fn settings_that_cannot_be_translated_or_are_wrong_are_refused() {
    for (key, value, saying) in [
        ("model_type", json!("qwen2"), CONVERTER),
        (
            "architectures",
            json!(["GPT2LMHeadModel"]),
            "GPT2LMHeadModel",
        ),
        ("quantization_config", json!({}), CONVERTER),
        ("hidden_act", json!("relu"), CONVERTER),
        ("rope_scaling", json!({"rope_type": "longrope"}), CONVERTER),
        (
            "num_hidden_layers",
            json!(2),
            "model.layers.1.input_layernorm.weight is missing",
        ),
        ("num_hidden_layers", json!(100_000), "the limit is 512"),
        ("num_key_value_heads", json!(3), "does not divide"),
        ("hidden_size", json!(128), "config.json implies"),
        ("vocab_size", json!("many"), "vocab_size"),
    ] {
        let mut model = Checkpoint::llama();
        model.set("config.json", key, value);
        assert_fails(model.save().import(Weights::F16), saying);
    }
}

#[test]
fn a_tensor_or_splitter_that_would_be_dropped_is_refused() {
    let mut model = Checkpoint::llama();
    model.add("model.layers.0.self_attn.q_norm.weight", &[WIDTH]);
    assert_fails(model.save().import(Weights::F16), "q_norm");
    let mut model = Checkpoint::llama();
    model.set(
        "tokenizer.json",
        "pre_tokenizer",
        json!({"type": "Whitespace"}),
    );
    assert_fails(model.save().import(Weights::F16), "Whitespace");
}

#[test]
fn damaged_files_are_named() {
    let weights = Checkpoint::llama()
        .files()
        .remove("model.safetensors")
        .unwrap();
    for (name, bytes, saying) in [
        (
            "model.safetensors",
            &weights[..weights.len() - 1],
            "truncated",
        ),
        ("model.safetensors", b"", "empty"),
        (
            "model.safetensors",
            b"version https://git-lfs.github.com/spec/v1\n",
            "git lfs pull",
        ),
        ("tokenizer.json", b"{", "tokenizer.json: invalid JSON"),
        ("config.json", b"\xff\xfe{\0", "save it as UTF-8"),
    ] {
        let mut files = Checkpoint::llama().files();
        files.insert(name.into(), bytes.into());
        assert_fails(Saved::new(&files).import(Weights::F16), saying);
    }
}

#[test]
fn an_index_cannot_reach_outside_its_folder() {
    let mut files = Checkpoint::llama().files();
    files.remove("model.safetensors");
    let index = json!({"weight_map": {"lm_head.weight": "../other.safetensors"}});
    files.insert(
        "model.safetensors.index.json".into(),
        index.to_string().into(),
    );
    assert_fails(
        Saved::new(&files).import(Weights::F16),
        "outside the model's folder",
    );
}

#[test]
fn an_import_that_fails_late_keeps_the_old_output_and_leaves_nothing() {
    let mut model = Checkpoint::llama();
    model
        .tensors
        .get_mut("model.layers.0.mlp.down_proj.weight")
        .unwrap()
        .1[7] = 1e5;
    let saved = model.save();
    let output = saved.root().join("model.gguf");
    fs::write(&output, "old").unwrap();
    let before = files_under(saved.root());
    assert_fails(
        saved.import(Weights::F16),
        "down_proj.weight holds NaN, infinity or a value too large",
    );
    assert_eq!(
        (files_under(saved.root()), fs::read(output).unwrap()),
        (before, b"old".into())
    );
}

#[test]
fn the_output_may_not_replace_the_source() {
    let saved = Checkpoint::llama().save();
    let output = saved.folder().join("model.safetensors");
    assert_fails(
        saved.hub().import(saved.folder(), output, |_| {}),
        "would replace",
    );
}

#[test]
fn at_no_moment_does_an_unfinished_import_look_whole() {
    let saved = Checkpoint::llama().save();
    let cache = saved.root().join("cache");
    let mut left_by_a_kill = None;
    let interrupted = panic::catch_unwind(AssertUnwindSafe(|| {
        saved.hub().resolve(saved.folder(), |progress| {
            for path in files_under(&cache)
                .into_iter()
                .filter(|path| !path.ends_with("lock"))
            {
                let bytes = fs::read(&path).unwrap();
                assert!(!bytes.starts_with(b"GGUF") && path.extension().unwrap() == "part");
                left_by_a_kill = Some((path, bytes));
            }
            if progress.done == progress.total {
                panic::resume_unwind(Box::new("interrupted"));
            }
        })
    }));
    assert_eq!(
        interrupted.unwrap_err().downcast_ref(),
        Some(&"interrupted")
    );

    let (partial, bytes) = left_by_a_kill.unwrap();
    fs::write(&partial, bytes).unwrap();
    llama::Model::open(saved.hub().resolve(saved.folder(), |_| {}).unwrap()).unwrap();
    assert!(!partial.exists());
}

#[test]
fn an_import_is_cached_until_its_source_changes() {
    let saved = Checkpoint::llama().save();
    let resolve = |weights| {
        let mut worked = false;
        let path = saved
            .hub()
            .weights(weights)
            .resolve(saved.folder(), |_| worked = true);
        (path.unwrap(), worked)
    };
    let (first, _) = resolve(Weights::F16);
    assert!(resolve(Weights::Q8_0).1);
    assert_eq!(resolve(Weights::F16), (first.clone(), false));
    fs::write(saved.folder().join("chat_template.jinja"), "new").unwrap();
    assert!(resolve(Weights::F16).1);
    assert!(!first.exists());
}

#[test]
fn a_mistyped_path_is_not_taken_for_a_repository() {
    let saved = Checkpoint::llama().save();
    for (name, saying) in [
        ("models/missing.gguf".into(), "no such file"),
        ("smollm".into(), "owner/repo"),
        (saved.root().to_owned(), "no config.json"),
        (saved.folder().join("model.safetensors"), "name the folder"),
    ] {
        assert_fails(saved.hub().resolve(&name, |_| {}), saying);
    }
}
