//! Seeded mutations of good models. Each is refused or gives a file that llama.cpp survives, and
//! neither takes much memory. `FUZZ_CASES` sets how many are tried.

use fastrand::Rng;
use llama_hub::Weights;
use llama_testkit::fuzz::{cases, mutate_json};

use crate::checkpoint::{Checkpoint, Saved};
use crate::transformers::tiny_checkpoints;

/// A few times what importing the good models takes.
const MEMORY_CAP: u64 = 2 << 20;

fn mutate_file(name: &str, bytes: &mut Vec<u8>, rng: &mut Rng) {
    let is_weights = name.ends_with(".safetensors");
    let text = match bytes.first_chunk() {
        Some(&size) if is_weights => 8..8 + u64::from_le_bytes(size) as usize,
        _ => 0..bytes.len(),
    };
    match rng.u8(..10) {
        0 => bytes.truncate(rng.usize(..bytes.len())),
        1 => bytes[rng.usize(..8)] = rng.u8(..),
        2 => bytes[rng.usize(text)] = rng.u8(..),
        _ => {
            let mut json = serde_json::from_slice(&bytes[text.clone()]).unwrap();
            mutate_json(&mut json, rng);
            let json = json.to_string();
            if is_weights {
                bytes[..8].copy_from_slice(&(json.len() as u64).to_le_bytes());
            }
            bytes.splice(text, json.into_bytes());
        }
    }
}

#[test]
fn mutated_models_are_refused_or_usable() {
    let cases = cases(600);
    let sharded = Checkpoint {
        shards: 2,
        ..Checkpoint::llama_with_sentencepiece()
    };
    let originals = [Checkpoint::llama(), sharded, Checkpoint::bert()];
    let tiny = ["qwen3", "gemma3", "xlm-roberta-reranker"].map(|name| {
        let [_, model] = tiny_checkpoints(name);
        model
    });
    let originals = Vec::from_iter(originals.iter().chain(&tiny).map(Checkpoint::files));
    let mut imported = 0;
    for seed in 0..cases {
        // An abort names no case, so `--nocapture` does.
        println!("seed {seed}");
        let mut rng = Rng::with_seed(seed);
        let mut files = rng.choice(&originals).unwrap().clone();
        let (name, bytes) = rng.choice(&mut files).unwrap();
        mutate_file(name, bytes, &mut rng);
        let saved = Saved::new(&files);

        let mut output = None;
        let weights = rng.choice(Weights::ALL).unwrap();
        let memory = allocation_counter::measure(|| output = saved.import(weights).ok());
        assert!(memory.bytes_max < MEMORY_CAP, "{} bytes", memory.bytes_max);
        if let Some(Ok(model)) = output.map(llama::Model::open) {
            imported += 1;
            if let Ok(tokens) = model.tokenizer().encode_prompt("hello ab é\0") {
                drop(model.tokenizer().decode(&tokens));
                drop(crate::logits(&model, &tokens));
            }
        }
    }
    assert!(
        (cases / 20..cases / 2).contains(&imported),
        "{imported} of {cases} were imported"
    );
}
