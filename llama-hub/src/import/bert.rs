//! BERT and XLM-RoBERTa encoders: sentence embedders and cross-encoders.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use llama_gguf::Header;
use serde::Deserialize;

use super::architecture::Architecture;
use super::config::{Config, Family, Metadata, Positive, Sizes, size};
use super::converter::{Bias, Converter, Module, Precision};
use super::sentence::{Pipeline, Pooling};
use super::tokenizer::{self, Algorithm};
use super::transform::Transform;
use crate::error::{Error, Result};
use crate::quantizer::ModelShape;

const BIASED: Module = Module {
    bias: Bias::Required,
    ..Module::PLAIN
};

#[derive(Deserialize)]
struct Settings {
    hidden_act: Option<String>,
    layer_norm_eps: Option<Positive>,
    type_vocab_size: Option<NonZeroU32>,
    position_embedding_type: Option<String>,
    is_decoder: Option<bool>,
    id2label: Option<BTreeMap<u32, String>>,
    pad_token_id: Option<i64>,
}

pub(super) struct Encoder {
    family: Family,
    sizes: Sizes,
    /// The rows of the position table before that of the first token.
    first_position: u32,
    context_length: u32,
    segments: u32,
    /// Whether the second text of a pair is marked by the second segment's embedding.
    marks_second_text: bool,
    /// The outputs of the classification head, if there is one.
    classes: Option<usize>,
    lowercase: bool,
}

impl Encoder {
    pub(super) fn read(folder: &Path, config: &Config, metadata: &mut Metadata) -> Result<Self> {
        let sizes = Sizes::read(config, metadata)?;
        let settings: Settings = config.parse()?;
        check(config, &sizes, &settings)?;
        let pipeline = Pipeline::read(folder)?;

        // RoBERTa numbers its positions from the id after the padding token's.
        let first_position = match config.family {
            Family::XlmRoberta => settings.pad_token_id.unwrap_or(1).saturating_add(1),
            _ => 0,
        };
        let positions = sizes.max_position_embeddings.get();
        let first_position = u32::try_from(first_position)
            .ok()
            .filter(|&first| first < positions)
            .ok_or_else(|| config.invalid("`pad_token_id` leaves no position for a token"))?;
        let context_length = pipeline.max_length.map_or(u32::MAX, NonZeroU32::get);
        let context_length = context_length.min(positions - first_position);
        metadata.set("context_length", context_length);
        metadata.set("attention.causal", false);
        let epsilon = settings.layer_norm_eps.map_or(1e-12, |eps| eps.0);
        metadata.set("attention.layer_norm_epsilon", epsilon);

        let segments = settings.type_vocab_size.map_or(2, NonZeroU32::get);
        metadata
            .header
            .set("tokenizer.ggml.token_type_count", segments);
        // XLM-RoBERTa's tokenizer, which some BERT models have too, puts both texts in one segment.
        let marks_second_text = config.is_classifier
            && segments > 1
            && tokenizer::algorithm(folder)? == Algorithm::WordPiece;
        if marks_second_text {
            metadata.set("second_segment_offset", sizes.vocab_size.get());
        }

        let labels = match &settings.id2label {
            Some(labels) => labels.values().map(String::as_str).collect(),
            None => vec!["LABEL_0", "LABEL_1"],
        };
        let classes = config.is_classifier.then_some(labels.len());
        if config.is_classifier {
            metadata.set("classifier.output_labels", labels);
            metadata.set("pooling_type", Pooling::Rank as u32);
        } else {
            metadata.set("pooling_type", pipeline.pooling as u32);
            metadata.set("normalize_embeddings", pipeline.normalize);
        }
        Ok(Self {
            family: config.family,
            sizes,
            first_position,
            context_length,
            segments,
            marks_second_text,
            classes,
            lowercase: pipeline.lowercase,
        })
    }

    fn map_embeddings(&self, converter: &mut Converter) -> Result<()> {
        let width = size(self.sizes.hidden_size);
        let mut table = |name: &str, rows: usize| {
            let name = format!("embeddings.{name}_embeddings.weight");
            converter.checkpoint.take(&name, &[rows, width])
        };
        // llama.cpp wants exactly one row for each position of the context.
        let positions = table("position", size(self.sizes.max_position_embeddings))?
            .rows(self.first_position as usize, self.context_length as usize);
        let segments = table("token_type", self.segments as usize)?;
        let words = table("word", size(self.sizes.vocab_size))?;

        let mut tokens = vec![(words.clone(), Transform::None)];
        if self.marks_second_text {
            // llama.cpp gives every token the first segment's embedding. A second copy of the table,
            // moved by the difference, lets a caller mark the second text of a pair by its ids alone.
            tokens.push((words, Transform::AddRowDifference(segments.clone())));
        }
        let unchanged = |source| vec![(source, Transform::None)];
        converter.concatenate(
            "position_embd.weight",
            Precision::Full,
            unchanged(positions),
        );
        converter.concatenate("token_embd.weight", Precision::Output, tokens);
        converter.concatenate("token_types.weight", Precision::Full, unchanged(segments));
        converter.module("token_embd_norm", "embeddings.LayerNorm", &[width], BIASED)
    }

    fn map_layer(&self, layer: u32, converter: &mut Converter) -> Result<()> {
        let (width, inner) = (
            size(self.sizes.hidden_size),
            size(self.sizes.intermediate_size),
        );
        let modules: [(&str, &str, &[usize]); 8] = [
            ("attn_q", "attention.self.query", &[width, width]),
            ("attn_k", "attention.self.key", &[width, width]),
            ("attn_v", "attention.self.value", &[width, width]),
            ("attn_output", "attention.output.dense", &[width, width]),
            ("attn_output_norm", "attention.output.LayerNorm", &[width]),
            ("ffn_up", "intermediate.dense", &[inner, width]),
            ("ffn_down", "output.dense", &[width, inner]),
            ("layer_output_norm", "output.LayerNorm", &[width]),
        ];
        modules.into_iter().try_for_each(|(to, from, shape)| {
            let (to, from) = (
                format!("blk.{layer}.{to}"),
                format!("encoder.layer.{layer}.{from}"),
            );
            converter.module(&to, &from, shape, BIASED)
        })
    }

    /// llama.cpp's rank pooling computes `cls.output(tanh(cls(first token)))`.
    fn map_classifier(&self, classes: usize, converter: &mut Converter) -> Result<()> {
        let width = size(self.sizes.hidden_size);
        let (hidden, output) = match self.family {
            Family::XlmRoberta => ("classifier.dense", "classifier.out_proj"),
            _ => ("pooler.dense", "classifier"),
        };
        let full = Module {
            precision: Precision::Full,
            ..BIASED
        };
        converter.module("cls", hidden, &[width, width], full.clone())?;
        converter.module("cls.output", output, &[classes, width], full)
    }
}

fn check(config: &Config, sizes: &Sizes, settings: &Settings) -> Result<()> {
    let activation = settings.hidden_act.as_deref().unwrap_or("gelu");
    if !matches!(activation, "gelu" | "gelu_new" | "gelu_pytorch_tanh") {
        return Err(Error::unsupported(format!(
            "a BERT model with the activation `{activation}`"
        )));
    }
    if let Some(kind) = settings
        .position_embedding_type
        .as_deref()
        .filter(|kind| *kind != "absolute")
    {
        return Err(Error::unsupported(format!(
            "a BERT model with `{kind}` positions"
        )));
    }
    if settings.is_decoder == Some(true) {
        return Err(Error::unsupported("a BERT decoder"));
    }
    if sizes.hidden_size.get() % sizes.num_attention_heads != 0 {
        return Err(config.invalid("`num_attention_heads` does not divide `hidden_size`"));
    }
    Ok(())
}

impl Architecture for Encoder {
    fn shape(&self) -> ModelShape {
        let heads = self.sizes.num_attention_heads.get();
        ModelShape {
            architecture: self.family.architecture(),
            layers: self.sizes.num_hidden_layers.get(),
            heads,
            kv_heads: heads,
        }
    }

    fn map_tensors(&self, converter: &mut Converter) -> Result<()> {
        self.map_embeddings(converter)?;
        for layer in 0..self.sizes.num_hidden_layers.get() {
            self.map_layer(layer, converter)?;
        }
        if let Some(classes) = self.classes {
            self.map_classifier(classes, converter)?;
        }
        // Embeddings use neither the pooler nor the heads of pre-training.
        let unused = ["pooler.", "cls.", "lm_head.", "embeddings.position_ids"];
        converter
            .checkpoint
            .discard(|name| unused.iter().any(|prefix| name.starts_with(prefix)));
        Ok(())
    }

    fn write_tokenizer(&self, folder: &Path, header: &mut Header) -> Result<()> {
        let vocabulary = size(self.sizes.vocab_size);
        let rows = vocabulary * (1 + usize::from(self.marks_second_text));
        tokenizer::write_for_encoder(folder, vocabulary, rows, self.lowercase, header)
    }
}
