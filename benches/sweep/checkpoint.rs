//! A Llama model as transformers saves it, of any depth and vocabulary.

use std::fs;

use llama_testkit::vocabulary::byte_spellings;
use safetensors::{Dtype, tensor::TensorView};
use serde_json::{Value, json};
use tempfile::TempDir;

const WIDTH: usize = 512;

/// About 4 MB for each layer, and for each 4,000 tokens.
pub fn checkpoint(layers: usize, vocabulary: usize) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();

    let (mut words, mut merges) = (
        Vec::from_iter(byte_spellings().map(String::from)),
        Vec::new(),
    );
    for index in 0..vocabulary - 256 {
        let (left, right) = (words[index / 256].clone(), words[index % 256].clone());
        words.push(format!("{left}{right}"));
        merges.push([left, right]);
    }
    let config = json!({
        "model_type": "llama", "architectures": ["LlamaForCausalLM"], "vocab_size": vocabulary,
        "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": layers,
        "num_attention_heads": 8, "max_position_embeddings": 2048, "rms_norm_eps": 1e-6,
        "tie_word_embeddings": true, "eos_token_id": 0
    });
    let tokenizer = json!({
        "added_tokens": [],
        "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
        "model": {"type": "BPE", "merges": merges, "vocab": words.into_iter().zip(0..).collect::<Value>()}
    });
    write("config.json", config.to_string().as_bytes());
    write("tokenizer.json", tokenizer.to_string().as_bytes());

    let mut shapes = vec![
        ("embed_tokens".into(), vec![vocabulary, WIDTH]),
        ("norm".into(), vec![WIDTH]),
    ];
    for layer in 0..layers {
        let norms = ["input", "post_attention"].map(|name| (format!("{name}_layernorm"), 1));
        let attention = ["q", "k", "v", "o"].map(|name| (format!("self_attn.{name}_proj"), 2));
        let mlp = ["gate", "up", "down"].map(|name| (format!("mlp.{name}_proj"), 2));
        let modules = norms.into_iter().chain(attention).chain(mlp);
        shapes.extend(
            modules.map(|(name, axes)| (format!("layers.{layer}.{name}"), vec![WIDTH; axes])),
        );
    }
    // Small bf16 numbers of both signs.
    let numbers =
        (0..WIDTH * vocabulary.max(WIDTH)).map(|index| (index * 40_503) as u16 & 0x80ff | 0x3c00);
    let bytes: Vec<u8> = numbers.flat_map(u16::to_le_bytes).collect();
    let tensors = shapes.into_iter().map(|(name, shape)| {
        let bytes = &bytes[..2 * shape.iter().product::<usize>()];
        (
            format!("model.{name}.weight"),
            TensorView::new(Dtype::BF16, shape, bytes).unwrap(),
        )
    });
    write(
        "model.safetensors",
        &safetensors::serialize(tensors, None).unwrap(),
    );
    folder
}
