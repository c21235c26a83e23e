//! Language models built as Llama is: Llama, Mistral, SmolLM3, Qwen2, Qwen3 and Gemma 3.

use std::num::NonZeroU32;
use std::path::Path;

use llama_gguf::Header;
use serde::Deserialize;

use super::architecture::Architecture;
use super::config::{Config, Family, Metadata, Positive, Sizes, size};
use super::converter::{Bias, Converter, Module, Precision};
use super::rope::{self, Llama3Scaling};
use super::tokenizer;
use super::transform::Transform;
use crate::error::{Error, Result};
use crate::quantizer::ModelShape;

/// llama.cpp's SmolLM3 leaves RoPE out of every layer whose number is a multiple of this.
const SMOLLM3_NO_ROPE_INTERVAL: u32 = 4;
const GEMMA3_FULL_ATTENTION_INTERVAL: u32 = 6;
/// llama.cpp takes a Gemma 3 of this depth for the 27B model, which scales its scores differently.
const GEMMA3_27B_LAYERS: u32 = 62;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Settings {
    num_key_value_heads: Option<NonZeroU32>,
    head_dim: Option<NonZeroU32>,
    hidden_act: Option<String>,
    rms_norm_eps: Option<Positive>,
    tie_word_embeddings: bool,
    attention_bias: bool,
    mlp_bias: bool,
    /// Qwen2 writes 0 for none.
    sliding_window: Option<u32>,
    use_sliding_window: bool,
    layer_types: Option<Vec<LayerType>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum LayerType {
    FullAttention,
    SlidingAttention,
}

pub(super) struct Decoder {
    family: Family,
    sizes: Sizes,
    settings: Settings,
    kv_heads: u32,
    head_size: u32,
    /// Multiplies the queries, so that llama.cpp's scale for scores becomes the model's.
    query_scale: f32,
    llama3_scaling: Option<Llama3Scaling>,
}

impl Decoder {
    pub(super) fn read(config: &Config, metadata: &mut Metadata) -> Result<Self> {
        let sizes = Sizes::read(config, metadata)?;
        let settings: Settings = config.parse()?;
        let heads = sizes.num_attention_heads.get();
        let kv_heads = settings.num_key_value_heads.map_or(heads, NonZeroU32::get);
        let head_size = settings
            .head_dim
            .map_or(sizes.hidden_size.get() / heads, NonZeroU32::get);
        if !heads.is_multiple_of(kv_heads) {
            return Err(
                config.invalid("`num_key_value_heads` does not divide `num_attention_heads`")
            );
        }
        if head_size == 0 || !head_size.is_multiple_of(2) || heads.checked_mul(head_size).is_none()
        {
            return Err(config.invalid(format!(
                "{heads} heads of size {head_size} cannot be rotated in pairs"
            )));
        }
        let trained = sizes.max_position_embeddings;
        let mut model = Self {
            family: config.family,
            llama3_scaling: rope::read(config, head_size, trained, metadata)?,
            sizes,
            settings,
            kv_heads,
            head_size,
            query_scale: 1.0,
        };
        model.check_layers(config)?;
        match model.family {
            Family::SmolLm3 => model.check_smollm3(config)?,
            Family::Gemma3 => model.read_gemma3(config, metadata)?,
            _ => {}
        }

        metadata.set("context_length", model.context_length());
        metadata.set("vocab_size", model.sizes.vocab_size.get());
        metadata.set("attention.head_count_kv", kv_heads);
        metadata.set("attention.key_length", head_size);
        metadata.set("attention.value_length", head_size);
        let epsilon = model.settings.rms_norm_eps.map_or(1e-6, |eps| eps.0);
        metadata.set("attention.layer_norm_rms_epsilon", epsilon);
        Ok(model)
    }

    fn layers(&self) -> u32 {
        self.sizes.num_hidden_layers.get()
    }

    fn is_llama(&self) -> bool {
        matches!(self.family, Family::Llama | Family::Mistral)
    }

    fn check_layers(&self, config: &Config) -> Result<()> {
        let settings = &self.settings;
        let refuse = |what: &str| {
            Err(Error::unsupported(format!(
                "a {:?} model with {what}",
                self.family
            )))
        };
        // Gemma names its activation in another field.
        if let Some(activation) = settings.hidden_act.as_deref()
            && self.family != Family::Gemma3
            && !matches!(activation, "silu" | "swish")
        {
            return refuse(&format!("the activation `{activation}`"));
        }
        // Qwen2 has its own rule for biases, and ignores both fields.
        if (settings.attention_bias || settings.mlp_bias)
            && !self.is_llama()
            && self.family != Family::Qwen2
        {
            return refuse("`attention_bias` or `mlp_bias`");
        }
        let query_width = self.sizes.num_attention_heads.get() * self.head_size;
        if self.family == Family::Qwen2 && query_width != self.sizes.hidden_size.get() {
            return refuse("heads that do not add up to `hidden_size`");
        }
        match &settings.layer_types {
            Some(types) if types.len() != self.layers() as usize => {
                Err(config.invalid("`layer_types` does not have one entry for each layer"))
            }
            _ => Ok(()),
        }
    }

    /// Of these families, llama.cpp gives only Gemma 3 a sliding window. It computes the others
    /// correctly only while the text fits in their window.
    fn context_length(&self) -> u32 {
        let settings = &self.settings;
        let ignores_window = match (self.family, &settings.layer_types) {
            (Family::Llama | Family::Gemma3, _) => false,
            (Family::Mistral, _) => true,
            (_, Some(types)) => types.contains(&LayerType::SlidingAttention),
            (_, None) => settings.use_sliding_window,
        };
        let trained = self.sizes.max_position_embeddings.get();
        let window = settings
            .sliding_window
            .filter(|&window| ignores_window && window > 0);
        window.map_or(trained, |window| window.min(trained))
    }

    fn check_smollm3(&self, config: &Config) -> Result<()> {
        #[derive(Deserialize)]
        struct SmolLm3 {
            /// Despite its name, 1 marks a layer that has RoPE.
            no_rope_layers: Option<Vec<u8>>,
            no_rope_layer_interval: Option<NonZeroU32>,
        }

        let smol: SmolLm3 = config.parse()?;
        let interval = smol
            .no_rope_layer_interval
            .map_or(SMOLLM3_NO_ROPE_INTERVAL, NonZeroU32::get);
        let expected = all_but_every(SMOLLM3_NO_ROPE_INTERVAL, self.layers());
        let found = match smol.no_rope_layers {
            Some(flags) => flags
                .iter()
                .take(expected.len())
                .map(|&flag| flag != 0)
                .collect(),
            None => all_but_every(interval, self.layers()),
        };
        if found != expected {
            return Err(Error::unsupported(
                "a SmolLM3 model whose layers without RoPE are not every fourth",
            ));
        }
        Ok(())
    }

    fn read_gemma3(&mut self, config: &Config, metadata: &mut Metadata) -> Result<()> {
        #[derive(Deserialize)]
        struct Gemma3 {
            hidden_activation: Option<String>,
            query_pre_attn_scalar: Positive,
            sliding_window: NonZeroU32,
            sliding_window_pattern: Option<NonZeroU32>,
            attn_logit_softcapping: Option<Positive>,
            final_logit_softcapping: Option<Positive>,
            use_bidirectional_attention: Option<bool>,
        }

        let gemma: Gemma3 = config.parse()?;
        let refuse = |what: &str| Err(Error::unsupported(format!("a Gemma 3 model with {what}")));
        if let Some(activation) = gemma
            .hidden_activation
            .filter(|name| name != "gelu_pytorch_tanh")
        {
            return refuse(&format!("the activation `{activation}`"));
        }
        if gemma.attn_logit_softcapping.is_some() {
            return refuse("`attn_logit_softcapping`");
        }
        if gemma.use_bidirectional_attention == Some(true) {
            return refuse("`use_bidirectional_attention`");
        }
        if let Some(Positive(cap)) = gemma.final_logit_softcapping {
            metadata.set("final_logit_softcapping", cap);
        }

        let interval = gemma
            .sliding_window_pattern
            .map_or(GEMMA3_FULL_ATTENTION_INTERVAL, NonZeroU32::get);
        let slides: Vec<bool> = match &self.settings.layer_types {
            Some(types) => types
                .iter()
                .map(|&kind| kind == LayerType::SlidingAttention)
                .collect(),
            None => all_but_every(interval, self.layers()),
        };
        if slides.contains(&true) {
            metadata.set("attention.sliding_window", gemma.sliding_window.get());
            metadata.set("attention.sliding_window_pattern", slides);
        }

        // Scores are divided by the square root of `assumed` there, and of the scalar here.
        let assumed = match self.layers() {
            GEMMA3_27B_LAYERS => self.sizes.hidden_size.get() / self.sizes.num_attention_heads,
            _ => self.head_size,
        };
        self.query_scale = (assumed as f32 / gemma.query_pre_attn_scalar.0).sqrt();
        Ok(())
    }

    fn norm(&self, scale: f32) -> Module {
        let transform = match self.family {
            Family::Gemma3 => Transform::AddOne { scale },
            _ => Transform::None,
        };
        Module {
            transform,
            ..Module::PLAIN
        }
    }

    fn map_embeddings(&self, converter: &mut Converter) -> Result<()> {
        let table = [size(self.sizes.vocab_size), size(self.sizes.hidden_size)];
        let output = Module {
            precision: Precision::Output,
            ..Module::PLAIN
        };
        if self.settings.tie_word_embeddings {
            // Either name may be the one that was saved.
            let has = |name| converter.checkpoint.contains(name);
            let saved = if has("model.embed_tokens.weight") || !has("lm_head.weight") {
                "model.embed_tokens"
            } else {
                "lm_head"
            };
            converter.module("token_embd", saved, &table, output)?;
            converter
                .checkpoint
                .discard(|name| name == "lm_head.weight");
        } else {
            converter.module("token_embd", "model.embed_tokens", &table, Module::PLAIN)?;
            converter.module("output", "lm_head", &table, output)?;
        }
        converter.module("output_norm", "model.norm", &table[1..], self.norm(1.0))
    }

    fn map_layer(&self, layer: u32, converter: &mut Converter) -> Result<()> {
        let (width, inner) = (
            size(self.sizes.hidden_size),
            size(self.sizes.intermediate_size),
        );
        let head_size = self.head_size as usize;
        let queries = size(self.sizes.num_attention_heads) * head_size;
        let keys = self.kv_heads as usize * head_size;
        let mut map = |to: &str, from: &str, shape: &[usize], options: &Module| {
            let (to, from) = (
                format!("blk.{layer}.{to}"),
                format!("model.layers.{layer}.{from}"),
            );
            converter.module(&to, &from, shape, options.clone())
        };

        let norm = self.norm(1.0);
        map("attn_norm", "input_layernorm", &[width], &norm)?;
        if self.family == Family::Gemma3 {
            map(
                "post_attention_norm",
                "post_attention_layernorm",
                &[width],
                &norm,
            )?;
            map("ffn_norm", "pre_feedforward_layernorm", &[width], &norm)?;
            map(
                "post_ffw_norm",
                "post_feedforward_layernorm",
                &[width],
                &norm,
            )?;
        } else {
            map("ffn_norm", "post_attention_layernorm", &[width], &norm)?;
        }
        if matches!(self.family, Family::Qwen3 | Family::Gemma3) {
            map(
                "attn_q_norm",
                "self_attn.q_norm",
                &[head_size],
                &self.norm(self.query_scale),
            )?;
            map("attn_k_norm", "self_attn.k_norm", &[head_size], &norm)?;
        }

        let linear = |bias| Module {
            bias,
            ..Module::PLAIN
        };
        let llama_bias = |declared| match (self.is_llama(), declared) {
            (false, _) => Bias::None,
            (true, false) => Bias::IfPresent,
            (true, true) => Bias::Required,
        };
        let output = linear(llama_bias(self.settings.attention_bias));
        let mlp = linear(llama_bias(self.settings.mlp_bias));
        let value = match self.family {
            Family::Qwen2 => linear(Bias::Required),
            _ => output.clone(),
        };
        let mut rotated = value.clone();
        if self.is_llama() || self.family == Family::SmolLm3 {
            rotated.transform = Transform::InterleaveRope { head_size };
        }
        map("attn_q", "self_attn.q_proj", &[queries, width], &rotated)?;
        map("attn_k", "self_attn.k_proj", &[keys, width], &rotated)?;
        map("attn_v", "self_attn.v_proj", &[keys, width], &value)?;
        map(
            "attn_output",
            "self_attn.o_proj",
            &[width, queries],
            &output,
        )?;
        map("ffn_gate", "mlp.gate_proj", &[inner, width], &mlp)?;
        map("ffn_up", "mlp.up_proj", &[inner, width], &mlp)?;
        map("ffn_down", "mlp.down_proj", &[width, inner], &mlp)
    }
}

/// A flag for each layer, which is false for each `interval`th.
fn all_but_every(interval: u32, layers: u32) -> Vec<bool> {
    (1..=layers)
        .map(|layer| !layer.is_multiple_of(interval))
        .collect()
}

impl Architecture for Decoder {
    fn shape(&self) -> ModelShape {
        ModelShape {
            architecture: self.family.architecture(),
            layers: self.layers(),
            heads: self.sizes.num_attention_heads.get(),
            kv_heads: self.kv_heads,
        }
    }

    fn map_tensors(&self, converter: &mut Converter) -> Result<()> {
        self.map_embeddings(converter)?;
        for layer in 0..self.layers() {
            self.map_layer(layer, converter)?;
        }
        if let Some(scaling) = &self.llama3_scaling {
            converter.computed(
                "rope_freqs.weight",
                scaling.frequency_divisors(self.head_size),
            );
        }
        converter.checkpoint.discard(|name| {
            let top_module = name.trim_start_matches("model.").split('.').next();
            let is_vision = matches!(top_module, Some("vision_tower" | "multi_modal_projector"));
            name.ends_with("rotary_emb.inv_freq") || (is_vision && self.family == Family::Gemma3)
        });
        Ok(())
    }

    fn write_tokenizer(&self, folder: &Path, header: &mut Header) -> Result<()> {
        tokenizer::write_for_decoder(folder, size(self.sizes.vocab_size), header)
    }
}
