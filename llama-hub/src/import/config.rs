//! `config.json`: which architecture a model has, and the sizes that all architectures share.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use llama_gguf::Header;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};

use crate::error::{Error, Result};
use crate::files::read_json;

pub(crate) const CONFIG: &str = "config.json";

/// llama.cpp asserts this limit.
const MAX_LAYERS: u32 = 512;
const MAX_VOCABULARY: u32 = 1 << 22;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Family {
    Llama,
    Mistral,
    SmolLm3,
    Qwen2,
    Qwen3,
    Gemma3,
    Bert,
    XlmRoberta,
}

/// Each family's `model_type`s, and the classes of transformers whose weights can be imported.
const FAMILIES: [(Family, &[&str], &[&str]); 8] = [
    (Family::Llama, &["llama"], LLAMA_CLASSES),
    (Family::Mistral, &["mistral"], LLAMA_CLASSES),
    (Family::SmolLm3, &["smollm3"], &["SmolLM3ForCausalLM"]),
    (Family::Qwen2, &["qwen2"], &["Qwen2ForCausalLM"]),
    (Family::Qwen3, &["qwen3"], &["Qwen3ForCausalLM"]),
    (
        Family::Gemma3,
        &["gemma3_text", "gemma3"],
        &["Gemma3ForCausalLM", "Gemma3ForConditionalGeneration"],
    ),
    (
        Family::Bert,
        &["bert"],
        &[
            "BertModel",
            "BertForMaskedLM",
            "BertForPreTraining",
            "BertForSequenceClassification",
        ],
    ),
    (
        Family::XlmRoberta,
        &["xlm-roberta"],
        &[
            "XLMRobertaModel",
            "XLMRobertaForMaskedLM",
            "XLMRobertaForSequenceClassification",
        ],
    ),
];
const LLAMA_CLASSES: &[&str] = &["LlamaForCausalLM", "LLaMAForCausalLM", "MistralForCausalLM"];

impl Family {
    fn identify(model_type: Option<&str>, class: Option<&str>) -> Result<Self> {
        let fits = |name: Option<_>, known: &[&str]| name.is_none_or(|name| known.contains(&name));
        let found = FAMILIES
            .into_iter()
            .find(|(_, types, classes)| fits(model_type, types) && fits(class, classes));
        match found {
            Some(_) if model_type.is_none() && class == Some("MistralForCausalLM") => {
                Ok(Self::Mistral)
            }
            Some((family, ..)) => Ok(family),
            None => {
                let names: Vec<&str> = class.into_iter().chain(model_type).collect();
                Err(Error::unsupported(format!(
                    "the architecture {} (only Llama, Mistral, SmolLM3, Qwen2, Qwen3, Gemma 3, BERT and XLM-RoBERTa are built in)",
                    names.join(" / ")
                )))
            }
        }
    }

    /// The GGUF name of the architecture.
    pub(super) fn architecture(self) -> &'static str {
        match self {
            Self::Llama | Self::Mistral => "llama",
            Self::SmolLm3 => "smollm3",
            Self::Qwen2 => "qwen2",
            Self::Qwen3 => "qwen3",
            Self::Gemma3 => "gemma3",
            Self::Bert | Self::XlmRoberta => "bert",
        }
    }

    /// What transformers assumes for a missing field, where that differs from Llama and BERT.
    fn defaults(self) -> Map<String, Value> {
        let defaults = match self {
            Self::SmolLm3 => {
                json!({"num_key_value_heads": 4, "rope_theta": 2e6, "tie_word_embeddings": true})
            }
            Self::Qwen3 => json!({"head_dim": 128}),
            // The files of the models with vision leave out most of these.
            Self::Gemma3 => json!({
                "vocab_size": 262_208, "hidden_size": 2304, "intermediate_size": 9216,
                "num_hidden_layers": 26, "num_attention_heads": 8, "num_key_value_heads": 4,
                "head_dim": 256, "max_position_embeddings": 131_072, "rope_theta": 1e6,
                "query_pre_attn_scalar": 256, "sliding_window": 4096, "tie_word_embeddings": true
            }),
            _ => return Map::new(),
        };
        serde_json::from_value(defaults).expect("the defaults are an object")
    }
}

/// The settings of a model, or of the language model in one that also has vision.
pub(super) struct Config {
    pub(super) family: Family,
    /// Whether the model ends in a classification head.
    pub(super) is_classifier: bool,
    path: PathBuf,
    fields: Value,
}

impl Config {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Identity {
            model_type: Option<String>,
            architectures: Option<Vec<String>>,
            quantization_config: Option<IgnoredAny>,
            text_config: Option<Map<String, Value>>,
        }

        let path = folder.join(CONFIG);
        let identity: Identity = read_json(&path)?;
        let model_type = identity.model_type.as_deref();
        let class = identity
            .architectures
            .iter()
            .flatten()
            .next()
            .map(String::as_str);
        if model_type.or(class).is_none() {
            return Err(Error::invalid(&path, "`model_type` is missing"));
        }
        let family = Family::identify(model_type, class)?;
        if identity.quantization_config.is_some() {
            return Err(Error::unsupported(
                "weights that are already quantized (`quantization_config`)",
            ));
        }
        let mut fields = family.defaults();
        fields.extend(match identity.text_config {
            Some(text) if family == Family::Gemma3 => text,
            _ => read_json(&path)?,
        });
        Ok(Self {
            family,
            is_classifier: class.is_some_and(|class| class.ends_with("ForSequenceClassification")),
            path,
            fields: fields.into(),
        })
    }

    /// The fields that `T` names. An error names the field at fault.
    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(&self.fields)
            .map_err(|error| self.invalid(format!("invalid JSON: {error}")))
    }

    pub(super) fn invalid(&self, reason: impl ToString) -> Error {
        Error::invalid(&self.path, reason)
    }
}

/// A GGUF header, with a shorthand for the keys of one architecture.
pub(super) struct Metadata {
    pub(super) header: Header,
    architecture: &'static str,
}

impl Metadata {
    pub(super) fn new(family: Family) -> Self {
        let architecture = family.architecture();
        let mut header = Header::default();
        header.set("general.architecture", architecture);
        Self {
            header,
            architecture,
        }
    }

    /// Sets a key under the architecture's prefix.
    pub(super) fn set(&mut self, key: &str, value: impl Into<llama_gguf::Value>) {
        self.header
            .set(format!("{}.{key}", self.architecture), value);
    }
}

#[derive(Deserialize)]
pub(super) struct Sizes {
    pub(super) vocab_size: NonZeroU32,
    pub(super) hidden_size: NonZeroU32,
    pub(super) intermediate_size: NonZeroU32,
    pub(super) num_hidden_layers: NonZeroU32,
    pub(super) num_attention_heads: NonZeroU32,
    pub(super) max_position_embeddings: NonZeroU32,
}

impl Sizes {
    /// Reads the sizes and records them in `metadata`, apart from the context length.
    pub(super) fn read(config: &Config, metadata: &mut Metadata) -> Result<Self> {
        let sizes: Self = config.parse()?;
        for (field, value, limit) in [
            ("num_hidden_layers", sizes.num_hidden_layers, MAX_LAYERS),
            ("vocab_size", sizes.vocab_size, MAX_VOCABULARY),
        ] {
            if value.get() > limit {
                return Err(config.invalid(format!("`{field}` is {value}; the limit is {limit}")));
            }
        }
        metadata.set("block_count", sizes.num_hidden_layers.get());
        metadata.set("embedding_length", sizes.hidden_size.get());
        metadata.set("feed_forward_length", sizes.intermediate_size.get());
        metadata.set("attention.head_count", sizes.num_attention_heads.get());
        Ok(sizes)
    }
}

pub(super) fn size(count: NonZeroU32) -> usize {
    count.get() as usize
}

/// A finite number above zero.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f32")]
pub(super) struct Positive(pub(super) f32);

impl TryFrom<f32> for Positive {
    type Error = &'static str;

    fn try_from(number: f32) -> Result<Self, Self::Error> {
        (number.is_normal() && number > 0.0)
            .then_some(Self(number))
            .ok_or("expected a positive number")
    }
}
