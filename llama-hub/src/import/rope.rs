//! Rotary position settings, in the layouts of transformers 4 and 5.

use std::f64::consts::TAU;
use std::num::NonZeroU32;

use serde::Deserialize;

use super::config::{Config, Family, Metadata, Positive};
use crate::error::{Error, Result};

const DEFAULT_BASE: f32 = 10_000.0;

#[derive(Deserialize)]
struct Settings {
    rope_theta: Option<Positive>,
    /// Gemma 3's base in the layers with a sliding window.
    rope_local_base_freq: Option<Positive>,
    partial_rotary_factor: Option<f32>,
    rope_scaling: Option<Parameters>,
    rope_parameters: Option<Parameters>,
}

#[derive(Default, Deserialize)]
struct Parameters {
    rope_type: Option<String>,
    r#type: Option<String>,
    rope_theta: Option<Positive>,
    partial_rotary_factor: Option<f32>,
    factor: Option<Positive>,
    original_max_position_embeddings: Option<NonZeroU32>,
    low_freq_factor: Option<Positive>,
    high_freq_factor: Option<Positive>,
    attention_factor: Option<Positive>,
    beta_fast: Option<f32>,
    beta_slow: Option<f32>,
    mscale_all_dim: Option<f32>,
    truncate: Option<bool>,
    /// For Gemma 3, transformers 5 has a set for each type of layer in place of the fields above.
    full_attention: Option<Box<Parameters>>,
    sliding_attention: Option<Box<Parameters>>,
}

impl Parameters {
    fn scaling(&self) -> Option<&str> {
        self.rope_type.as_deref().or(self.r#type.as_deref())
    }
}

/// Llama 3's scaling, which llama.cpp takes as a tensor.
pub(super) struct Llama3Scaling {
    base: f64,
    original_context: f64,
    factor: f64,
    low: f64,
    high: f64,
}

impl Llama3Scaling {
    /// A channel that makes at most `low` rotations in the original context is slowed by `factor`,
    /// one that makes `high` or more is kept, and the rest are blended.
    pub(super) fn frequency_divisors(&self, head_size: u32) -> Vec<f32> {
        let divisor = |channel| {
            let frequency = self.base.powf(-f64::from(channel) / f64::from(head_size));
            let rotations = self.original_context * frequency / TAU;
            let kept = if rotations <= self.low {
                0.0
            } else {
                ((rotations - self.low) / (self.high - self.low)).min(1.0)
            };
            ((1.0 - kept) / self.factor + kept).recip() as f32
        };
        (0..head_size).step_by(2).map(divisor).collect()
    }
}

/// Records the settings in `metadata`, and returns the one scaling that has no keys there.
pub(super) fn read(
    config: &Config,
    head_size: u32,
    trained: NonZeroU32,
    metadata: &mut Metadata,
) -> Result<Option<Llama3Scaling>> {
    let settings: Settings = config.parse()?;
    let mut rope = settings
        .rope_scaling
        .or(settings.rope_parameters)
        .unwrap_or_default();
    let is_gemma = config.family == Family::Gemma3;
    let sliding = rope.sliding_attention.take();
    if is_gemma {
        let sliding = sliding.unwrap_or_default();
        if !matches!(sliding.scaling(), None | Some("default")) {
            return Err(Error::unsupported(
                "RoPE scaling in layers with a sliding window",
            ));
        }
        let base = sliding.rope_theta.or(settings.rope_local_base_freq);
        metadata.set(
            "rope.freq_base_swa",
            base.map_or(DEFAULT_BASE, |base| base.0),
        );
        rope = rope.full_attention.take().map_or(rope, |full| *full);
    } else if sliding.or(rope.full_attention.take()).is_some() {
        return Err(Error::unsupported(
            "RoPE settings for each type of layer in this architecture",
        ));
    }
    if rope
        .partial_rotary_factor
        .or(settings.partial_rotary_factor)
        .is_some_and(|part| part != 1.0)
    {
        return Err(Error::unsupported("a model with `partial_rotary_factor`"));
    }
    let base = rope
        .rope_theta
        .or(settings.rope_theta)
        .map_or(DEFAULT_BASE, |base| base.0);
    metadata.set("rope.dimension_count", head_size);
    metadata.set("rope.freq_base", base);

    let required = |value: Option<Positive>, field: &str| {
        value
            .map(|value| value.0)
            .ok_or_else(|| config.invalid(format!("the RoPE scaling lacks `{field}`")))
    };
    let original = rope
        .original_max_position_embeddings
        .unwrap_or(trained)
        .get();
    match rope.scaling() {
        None if rope.factor.is_some() => {
            return Err(config.invalid("the RoPE scaling lacks `rope_type`"));
        }
        // Dynamic scaling starts only beyond the trained context.
        None | Some("default" | "dynamic") => {}
        Some("linear") => {
            metadata.set("rope.scaling.type", "linear");
            metadata.set("rope.scaling.factor", required(rope.factor, "factor")?);
        }
        // llama.cpp would apply part of YaRN to the layers with a sliding window too.
        Some("yarn") if !is_gemma => {
            // llama.cpp reads none of these from the file.
            if rope.beta_fast.is_some_and(|beta| beta != 32.0)
                || rope.beta_slow.is_some_and(|beta| beta != 1.0)
                || rope.mscale_all_dim.is_some_and(|scale| scale != 0.0)
                || rope.truncate == Some(false)
            {
                return Err(Error::unsupported(
                    "YaRN with its own `beta_fast`, `beta_slow`, `mscale_all_dim` or `truncate`",
                ));
            }
            let factor = required(rope.factor, "factor")?;
            metadata.set("rope.scaling.type", "yarn");
            metadata.set("rope.scaling.factor", factor);
            metadata.set("rope.scaling.original_context_length", original);
            if let Some(Positive(wanted)) = rope.attention_factor {
                // llama.cpp multiplies this by YaRN's usual factor.
                metadata.set(
                    "rope.scaling.attn_factor",
                    wanted / (1.0 + 0.1 * factor.max(1.0).ln()),
                );
            }
        }
        // Only llama.cpp's Llama reads the tensor.
        Some("llama3") if matches!(config.family, Family::Llama | Family::Mistral) => {
            let factor = f64::from(required(rope.factor, "factor")?);
            let low = f64::from(required(rope.low_freq_factor, "low_freq_factor")?);
            let high = f64::from(required(rope.high_freq_factor, "high_freq_factor")?);
            if high < low {
                return Err(config.invalid("`high_freq_factor` is below `low_freq_factor`"));
            }
            return Ok(Some(Llama3Scaling {
                base: base.into(),
                original_context: original.into(),
                factor,
                low,
                high,
            }));
        }
        Some(other) => {
            return Err(Error::unsupported(format!(
                "the RoPE scaling `{other}` in this architecture"
            )));
        }
    }
    Ok(None)
}
