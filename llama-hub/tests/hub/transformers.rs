//! Imports against the tokens and outputs that `scripts/transformers_reference.py` recorded.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use llama::Model;
use llama_hub::Weights;
use serde::Deserialize;
use serde_json::Value;

use crate::checkpoint::Checkpoint;

/// On the RMS error of an output with f16 weights, as a fraction of the output's size.
const LIMIT: f64 = 0.002;

#[derive(Deserialize)]
struct Record {
    texts: Vec<(String, Vec<u32>)>,
    prompt: String,
    #[serde(flatten)]
    task: Task,
    /// Some of the logits or of the vector, by index, or the score.
    output: Vec<(usize, f64)>,
}

#[derive(Deserialize)]
#[serde(tag = "task", rename_all = "lowercase")]
enum Task {
    Generate,
    Embed,
    Rerank { query: String },
}

#[derive(Deserialize)]
struct TinyModel {
    /// `config.json` as transformers 4 and 5 lay it out.
    configs: [Value; 2],
    files: BTreeMap<String, Value>,
    /// Names, means and shapes.
    tensors: Vec<(String, f32, Vec<usize>)>,
}

fn read<T: serde::de::DeserializeOwned>(name: &str) -> T {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/transformers");
    serde_json::from_slice(&fs::read(folder.join(format!("{name}.json"))).unwrap()).unwrap()
}

/// The same as `seeded_values` in the script.
fn seeded_values(seed: u32, mean: f32, shape: &[usize]) -> Vec<f32> {
    let value = |index: usize| {
        let bits = (index as u32 + (seed << 20)).wrapping_mul(0x9e37_79b1);
        let bits = (bits ^ bits >> 15).wrapping_mul(0x85eb_ca6b);
        mean + ((bits >> 24) as f32 - 128.0) / 512.0
    };
    (0..shape.iter().product()).map(value).collect()
}

/// The tiny model `name`, with each layout of its `config.json`.
pub fn tiny_checkpoints(name: &str) -> [Checkpoint; 2] {
    let tiny: TinyModel = read(name);
    let mut model = Checkpoint::new([]);
    model.json = tiny.files;
    for (seed, (name, mean, shape)) in (0..).zip(tiny.tensors) {
        let values = seeded_values(seed, mean, &shape);
        model.tensors.insert(name, (shape, values));
    }
    tiny.configs.map(|config| {
        model.set("config.json", "", config);
        model.clone()
    })
}

fn assert_matches(name: &str, model: &Model) {
    let record: Record = read(name);
    let tokenizer = model.tokenizer();
    for (text, tokens) in &record.texts {
        assert_eq!(&tokenizer.encode(text).unwrap(), tokens, "{name}: {text:?}");
    }
    let prompt = &record.prompt;
    let output = match &record.task {
        Task::Generate => crate::logits(model, &tokenizer.encode_prompt(prompt).unwrap()).unwrap(),
        Task::Embed => {
            let vector = model.embed(&[prompt]).unwrap().remove(0);
            let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt();
            vector.iter().map(|x| x / length).collect()
        }
        Task::Rerank { query } => vec![model.rerank(query, &[prompt]).unwrap()[0].score],
    };
    let pairs = record.output.iter().map(|&(at, value)| (output[at], value));
    let (found, expected): (Vec<_>, Vec<_>) = pairs.unzip();
    let error = llama_kernels::relative_distance(&found, &expected);
    println!("{name}: {error:.5}");
    assert!(error < LIMIT, "{name}: {error}");
}

#[test]
fn tiny_models_give_the_tokens_and_outputs_of_transformers() {
    for name in [
        "smollm3",
        "qwen2",
        "qwen3",
        "gemma3",
        "gemma3-with-vision",
        "xlm-roberta",
        "xlm-roberta-reranker",
        "bert-reranker",
    ] {
        for checkpoint in tiny_checkpoints(name) {
            assert_matches(name, &checkpoint.save().open(Weights::F16));
        }
    }
}

fn assert_published_matches(name: &str) {
    let model = Model::from_hub(read::<Value>(name)["repository"].as_str().unwrap()).unwrap();
    assert_matches(name, &model);
}

#[test]
#[ignore = "downloads 1.7 GB"]
fn published_encoders_match_transformers() {
    assert_published_matches("minilm");
    assert_published_matches("multilingual-minilm");
    assert_published_matches("xlm-roberta-base");
}

#[test]
#[ignore = "downloads 6.2 GB"]
fn published_smollm3_matches_transformers() {
    assert_published_matches("smollm3-3b");
}
