//! Small models laid out as transformers saves them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use half::{bf16, f16};
use llama::hub::{Hub, Weights};
use llama_testkit::vocabulary::{CHAT_TEMPLATE, byte_spellings};
use safetensors::{Dtype, tensor::TensorView};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Files, write_files};

pub const WIDTH: usize = 64;
pub const HEAD_SIZE: usize = 32;
pub const VOCABULARY: usize = 288;
/// The ids of `he`, `ll`, `hell` and `<|end|>`, which follow the bytes.
pub const HE: u32 = 256;
pub const HELL: u32 = 258;
pub const END: u32 = 259;

#[derive(Clone)]
pub struct Checkpoint {
    pub json: BTreeMap<String, Value>,
    pub tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
    pub dtype: Dtype,
    pub shards: usize,
}

/// A checkpoint in a temporary folder.
pub struct Saved(TempDir);

impl Saved {
    pub fn new(files: &Files) -> Self {
        let saved = Self(tempfile::tempdir().unwrap());
        write_files(files, &saved.folder());
        saved
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn folder(&self) -> PathBuf {
        self.root().join("my model")
    }

    pub fn hub(&self) -> Hub {
        let hub = Hub::from_env()
            .offline(true)
            .download_dir(self.root().join("downloads"));
        hub.cache_dir(self.root().join("cache"))
    }

    pub fn import(&self, weights: Weights) -> llama_hub::Result<PathBuf> {
        let output = self.root().join("model.gguf");
        self.hub()
            .weights(weights)
            .import(self.folder(), &output, |_| {})?;
        Ok(output)
    }

    pub fn open(&self, weights: Weights) -> llama::Model {
        llama::Model::open(self.import(weights).unwrap()).unwrap()
    }
}

impl Checkpoint {
    pub fn new<const N: usize>(json: [(&str, Value); N]) -> Self {
        Self {
            json: json.map(|(name, value)| (name.into(), value)).into(),
            tensors: BTreeMap::new(),
            dtype: Dtype::F32,
            shards: 1,
        }
    }

    /// One layer of two query heads and one KV head, with a byte-level tokenizer.
    pub fn llama() -> Self {
        let words = ["he", "ll", "hell"].map(String::from);
        let mut model = Self::new([
            (
                "config.json",
                json!({
                    "model_type": "llama", "architectures": ["LlamaForCausalLM"],
                    "vocab_size": VOCABULARY, "hidden_size": WIDTH, "intermediate_size": 32,
                    "num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1,
                    "head_dim": HEAD_SIZE, "max_position_embeddings": 64, "rms_norm_eps": 1e-6,
                    "rope_theta": 100.0, "tie_word_embeddings": false, "eos_token_id": END
                }),
            ),
            (
                "tokenizer.json",
                json!({
                    "added_tokens": [{"id": END, "content": "<|end|>", "special": true}],
                    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
                    "model": {
                        "type": "BPE", "merges": ["h e", ["l", "l"], "he ll"],
                        "vocab": numbered(byte_spellings().map(String::from).chain(words))
                    }
                }),
            ),
            (
                "tokenizer_config.json",
                json!({
                    "eos_token": "<|end|>", "add_bos_token": false, "chat_template": CHAT_TEMPLATE
                }),
            ),
        ]);
        model.add("model.embed_tokens.weight", &[VOCABULARY, WIDTH]);
        model.add("lm_head.weight", &[VOCABULARY, WIDTH]);
        model.add("model.norm.weight", &[WIDTH]);
        for (module, shape) in [
            ("input_layernorm", &[WIDTH][..]),
            ("post_attention_layernorm", &[WIDTH]),
            ("self_attn.q_proj", &[2 * HEAD_SIZE, WIDTH]),
            ("self_attn.k_proj", &[HEAD_SIZE, WIDTH]),
            ("self_attn.v_proj", &[HEAD_SIZE, WIDTH]),
            ("self_attn.o_proj", &[WIDTH, 2 * HEAD_SIZE]),
            ("mlp.gate_proj", &[32, WIDTH]),
            ("mlp.up_proj", &[32, WIDTH]),
            ("mlp.down_proj", &[WIDTH, 32]),
        ] {
            model.add(&format!("model.layers.0.{module}.weight"), shape);
        }
        model
    }

    /// As [`Self::llama`], with Llama 2's kind of tokenizer: `<unk>`, `<s>`, `</s>`, bytes, words.
    pub fn llama_with_sentencepiece() -> Self {
        let special = ["<unk>", "<s>", "</s>"];
        let added = special.iter().enumerate();
        let added = added.map(|(id, text)| json!({"id": id, "content": text, "special": true}));
        let bytes = (0..256).map(|byte| format!("<0x{byte:02X}>"));
        let words = ["▁", "a", "b", "▁a", "ab"].map(String::from);
        let mut model = Self::llama();
        model.set("tokenizer.json", "", json!({
            "added_tokens": added.collect::<Value>(),
            "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "split": false},
            "post_processor": {
                "type": "TemplateProcessing", "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {}}]
            },
            "model": {
                "type": "BPE", "byte_fallback": true, "unk_token": "<unk>", "merges": ["a b", "▁ a"],
                "vocab": numbered(special.map(String::from).into_iter().chain(bytes).chain(words))
            }
        }));
        model.set(
            "tokenizer_config.json",
            "",
            json!({"eos_token": {"content": "</s>"}}),
        );
        model.set("config.json", "eos_token_id", json!([2]));
        model
    }

    /// A sentence embedder of one layer.
    pub fn bert() -> Self {
        let words = [
            "[PAD]", "[UNK]", "[CLS]", "[SEP]", "play", "##ing", "cafe", "!",
        ];
        let mut model = Self::new([
            (
                "config.json",
                json!({
                    "model_type": "bert", "vocab_size": words.len(), "hidden_size": WIDTH,
                    "intermediate_size": WIDTH, "num_hidden_layers": 1, "num_attention_heads": 2,
                    "max_position_embeddings": 64, "type_vocab_size": 2, "layer_norm_eps": 1e-12
                }),
            ),
            (
                "tokenizer.json",
                json!({
                    "added_tokens": (0..4).map(|id| json!({"id": id, "content": words[id], "special": true})).collect::<Value>(),
                    "normalizer": {"type": "BertNormalizer", "lowercase": true},
                    "pre_tokenizer": {"type": "BertPreTokenizer"},
                    "model": {"type": "WordPiece", "unk_token": "[UNK]", "vocab": numbered(words.map(String::from))}
                }),
            ),
            (
                "modules.json",
                json!([{"path": "pool", "type": "sentence_transformers.models.Pooling"}]),
            ),
            ("pool/config.json", json!({"pooling_mode_cls_token": true})),
            ("sentence_bert_config.json", json!({"max_seq_length": 48})),
        ]);
        for (table, rows) in [("word", words.len()), ("position", 64), ("token_type", 2)] {
            model.add(
                &format!("embeddings.{table}_embeddings.weight"),
                &[rows, WIDTH],
            );
        }
        let layer = [
            "attention.self.query",
            "attention.self.key",
            "attention.self.value",
            "attention.output.dense",
            "attention.output.LayerNorm",
            "intermediate.dense",
            "output.dense",
            "output.LayerNorm",
        ];
        let layer = layer.map(|module| format!("encoder.layer.0.{module}"));
        for module in layer
            .iter()
            .map(String::as_str)
            .chain(["embeddings.LayerNorm"])
        {
            let dimensions = if module.ends_with("Norm") { 1 } else { 2 };
            model.add(&format!("{module}.weight"), &[WIDTH; 2][..dimensions]);
            model.add(&format!("{module}.bias"), &[WIDTH]);
        }
        model
    }

    /// Adds random values that f16 and bf16 hold exactly, of a size that gives peaked attention.
    pub fn add(&mut self, name: &str, shape: &[usize]) {
        let mut rng = Rng::with_seed(self.tensors.len() as u64);
        let value = |_| match shape {
            [_] => f32::from(rng.i8(32..96)) / 64.0,
            _ => f32::from(rng.i8(-80..=80)) / 256.0,
        };
        let values = (0..shape.iter().product()).map(value).collect();
        self.tensors.insert(name.into(), (shape.into(), values));
    }

    /// Sets one key of a JSON file, or with the empty key the whole file.
    pub fn set(&mut self, file: &str, key: &str, value: Value) {
        let json = self.json.entry(file.into()).or_default();
        *if key.is_empty() { json } else { &mut json[key] } = value;
    }

    pub fn files(&self) -> Files {
        let text = |value: &Value| serde_json::to_vec_pretty(value).unwrap();
        let mut files: Files = self
            .json
            .iter()
            .map(|(name, value)| (name.clone(), text(value)))
            .collect();
        let mut weight_map = json!({});
        for shard in 0..self.shards {
            let file = match self.shards {
                1 => "model.safetensors".into(),
                _ => format!("model-{shard}.safetensors"),
            };
            let tensors = self.tensors.iter().skip(shard).step_by(self.shards);
            let tensors: Vec<_> = tensors
                .map(|(name, (shape, values))| (name, shape, self.encode(values)))
                .collect();
            let views = tensors.iter().map(|(name, shape, bytes)| {
                weight_map[name.as_str()] = json!(file);
                (
                    *name,
                    TensorView::new(self.dtype, shape.to_vec(), bytes).unwrap(),
                )
            });
            files.insert(file.clone(), safetensors::serialize(views, None).unwrap());
        }
        if self.shards > 1 {
            files.insert(
                "model.safetensors.index.json".into(),
                text(&json!({"weight_map": weight_map})),
            );
        }
        files
    }

    pub fn save(&self) -> Saved {
        Saved::new(&self.files())
    }

    fn encode(&self, values: &[f32]) -> Vec<u8> {
        let values = values.iter().copied();
        match self.dtype {
            Dtype::F16 => values
                .flat_map(|value| f16::from_f32(value).to_le_bytes())
                .collect(),
            Dtype::BF16 => values
                .flat_map(|value| bf16::from_f32(value).to_le_bytes())
                .collect(),
            _ => values.flat_map(f32::to_le_bytes).collect(),
        }
    }
}

fn numbered(tokens: impl IntoIterator<Item = String>) -> Value {
    tokens.into_iter().zip(0..).collect()
}
