//! Models whose RoPE is not the same in every layer, or is not what their metadata suggests.

use llama_gguf::TensorType;
use tempfile::TempPath;

use crate::blueprint::{Blueprint, Fill};
use crate::synthetic::temporary;
use crate::vocabulary;

/// That of the embedding, and of the one head.
const WIDTH: usize = 64;
const TOKENS: usize = 320;

/// A way to use RoPE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RopeKind {
    /// Every fourth layer has none.
    SmolLm3,
    /// Every fourth layer has none, and the others normalise their keys after it.
    Llama4,
    /// Only layers with a sliding window have it: all but every fourth.
    Cohere2,
    /// As [`Cohere2`](Self::Cohere2), in 64 layers.
    Exaone4,
    /// Layers with a sliding window use the model's base, which is so large that channels 16 to
    /// 32 do not rotate.
    GraniteSwa,
    /// Past 512 cells it has other factors, with which channels 16 to 32 do not rotate.
    LongRope,
    /// It also lengthens keys.
    Yarn,
    /// Each channel of a key gets a gain after it.
    Hunyuan,
}

impl RopeKind {
    /// Every kind.
    pub const ALL: [Self; 8] = [
        Self::SmolLm3,
        Self::Llama4,
        Self::Cohere2,
        Self::Exaone4,
        Self::GraniteSwa,
        Self::LongRope,
        Self::Yarn,
        Self::Hunyuan,
    ];

    /// Writes a temporary model of at least four layers, of which only number `attending` adds to
    /// the output. Its keys then depend on nothing but their own token and position.
    pub fn file(self, attending: usize) -> TempPath {
        let architecture = match self {
            Self::SmolLm3 => "smollm3",
            Self::Llama4 => "llama4",
            Self::Cohere2 => "cohere2",
            Self::Exaone4 => "exaone4",
            Self::GraniteSwa => "granite_swa",
            Self::LongRope | Self::Yarn => "llama",
            Self::Hunyuan => "hunyuan-dense",
        };
        let layers = if self == Self::Exaone4 { 64 } else { 4 };
        let mut file = Blueprint::new(architecture, TensorType::F16);
        vocabulary::describe(TOKENS, &mut file.header);
        file.set_sizes([
            ("block_count", layers),
            ("context_length", 4096),
            ("embedding_length", WIDTH),
            ("feed_forward_length", WIDTH),
            ("attention.head_count", 1),
        ]);
        file.set("attention.layer_norm_rms_epsilon", 1e-6);
        self.own_settings(&mut file);
        file.weight("token_embd", &[TOKENS, WIDTH], Fill::random(0.3));
        file.exact("output_norm.weight", &[WIDTH], Fill::random(1.0));
        for layer in 0..layers {
            file.prefix = format!("blk.{layer}.");
            self.layer(&mut file, layer == attending);
        }
        temporary(|path| file.write(path, 0))
    }

    fn own_settings(self, file: &mut Blueprint) {
        match self {
            Self::Llama4 => file.set_sizes([
                ("expert_count", 2),
                ("expert_used_count", 1),
                ("expert_feed_forward_length", WIDTH),
                ("interleave_moe_layer_step", 0),
            ]),
            Self::Cohere2 | Self::GraniteSwa => {
                file.set_sizes([("attention.sliding_window", 4096)]);
                file.set("attention.layer_norm_epsilon", 1e-6);
                file.set("logit_scale", 1.0);
            }
            Self::LongRope => {
                file.set("rope.scaling.type", "longrope");
                file.set("rope.scaling.attn_factor", 1.2);
                file.set_sizes([("rope.scaling.original_context_length", 512)]);
                let long = (0..WIDTH / 2).map(|pair| if pair < 8 { 4.0 } else { 1e30 });
                let long = Fill::Values(long.collect());
                file.exact("rope_factors_long.weight", &[WIDTH / 2], long);
                file.norm("rope_factors_short", WIDTH / 2, 1.0);
            }
            Self::Yarn => {
                file.set("rope.scaling.type", "yarn");
                file.set("rope.scaling.factor", 8.0);
                file.set_sizes([("rope.scaling.original_context_length", 512)]);
            }
            Self::SmolLm3 | Self::Exaone4 | Self::Hunyuan => {}
        }
        if self == Self::GraniteSwa {
            let windowed = vec![true, true, true, false];
            file.set("attention.sliding_window_pattern", windowed);
            file.set("rope.freq_base", 1e30);
        }
    }

    fn layer(self, file: &mut Blueprint, attends: bool) {
        for (name, gain) in [
            ("attn_q", 1.7),
            ("attn_k", 1.7),
            ("attn_v", 1.0),
            ("attn_output", f32::from(attends)),
            ("ffn_gate", 0.0),
            ("ffn_up", 0.0),
            ("ffn_down", 0.0),
        ] {
            file.matrix(name, &[WIDTH; 2], gain);
        }
        let norms: &[_] = match self {
            Self::Cohere2 => &["attn_norm"],
            Self::Exaone4 => &["post_attention_norm", "post_ffw_norm"],
            _ => &["attn_norm", "ffn_norm"],
        };
        norms.iter().for_each(|name| file.norm(name, WIDTH, 1.0));
        match self {
            Self::Exaone4 | Self::Hunyuan => {
                file.exact("attn_q_norm.weight", &[WIDTH], Fill::random(1.7));
                file.exact("attn_k_norm.weight", &[WIDTH], Fill::random(1.7));
            }
            Self::GraniteSwa => file.norm("attn_sinks", 1, 0.0),
            _ => {}
        }
    }
}
