//! Whatever one metadata key holds, the model works or is an error. An abort ends this program:
//! `--nocapture` then shows the case.

use std::collections::HashSet;
use std::fmt::Debug;

use llama::{LongInput, Model, Result};
use llama_testkit::{Header, Kind, Synthetic, TempPath, Value};

use crate::support::{assert_refused, letters, options};

/// Keys that llama.cpp reads for most architectures, and that the synthetic models leave out.
const OPTIONAL_SETTINGS: &str = "vocab_size embedding_length_out nextn_predict_layers pooling_type \
    expert_count expert_used_count expert_shared_count expert_group_count expert_group_used_count \
    expert_gating_func expert_weights_scale logit_scale final_logit_softcapping attention.causal \
    attention.scale attention.max_alibi_bias attention.clamp_kqv attention.sliding_window \
    attention.head_count_kv attention.key_length attention.value_length attention.key_length_swa \
    rope.dimension_count rope.dimension_count_swa rope.freq_base rope.scaling.type \
    rope.scaling.factor rope.scaling.attn_factor rope.scaling.original_context_length \
    classifier.output_labels classifier.pooling_type classifier.activation";
const OPTIONAL_TOKENIZER_KEYS: &str = "scores unknown_token_id seperator_token_id eot_token_id \
    add_eos_token add_sep_token add_space_prefix precompiled_charsmap suppress_tokens";

/// A value and its name. `None` removes the key.
type Mutation = (String, Option<Value>);

fn named<T: Into<Value> + Debug, const N: usize>(values: [T; N]) -> Vec<Mutation> {
    let name = |value| (format!("{value:?}"), Some(T::into(value)));
    values.map(name).into()
}

/// Odd values of the key's own type, one of another type, and none.
fn mutations(key: &str) -> Vec<Mutation> {
    let has = |words: &str| words.split(' ').any(|word| key.contains(word));
    let ends = |words: &str| words.split(' ').any(|word| key.ends_with(word));
    let sizes = || named([0, 1, 2, 3, 600, 1 << 31, u32::MAX]);
    let own = if has("epsilon freq_base factor softcapping alibi clamp") || ends("scale") {
        named([0.0, -1.0, 1e30, f32::INFINITY, f32::NAN])
    } else if has(".add_ causal clean_spaces") {
        named([false, true])
    } else if ends("ggml.model") {
        named(["", "none", "llama", "bert", "t5", "rwkv", "plamo2"])
    } else if ends("architecture") {
        named([
            "", "clip", "llama", "bert", "t5", "mamba", "gemma2", "qwen2vl",
        ])
    } else if ends("scaling.type .pre name template activation") {
        named(["", "dynamic", "yarn", "longrope", "none"])
    } else if ends(".tokens merges labels") {
        named([
            vec![],
            vec![""],
            vec!["a"],
            vec!["a", "a"],
            vec!["no", "yes"],
        ])
    } else if ends("token_type suppress_tokens") {
        named([vec![], vec![-1], vec![6; 320], vec![1 << 20; 320]])
    } else if ends("scores") {
        named([vec![], vec![1.0], vec![f32::NAN; 320]])
    } else if ends("charsmap") {
        named([vec![], vec![255u8; 5]])
    } else if ends("pattern") {
        [sizes(), named([vec![], vec![true; 2], vec![false; 2]])].concat()
    } else if has("head_count feed_forward used_count") {
        [
            sizes(),
            named([vec![], vec![2u32, 0], vec![0, 2], vec![1, 2]]),
        ]
        .concat()
    } else {
        sizes()
    };
    [own, named([7u8]), vec![("nothing".into(), None)]].concat()
}

#[derive(Debug, Clone, Copy)]
enum Subject {
    Decoder(Kind),
    Experts,
    Encoder { ranks: bool },
}

impl Subject {
    fn file(self, edit: impl FnOnce(&mut Header)) -> TempPath {
        let small = |kind| Synthetic::new(kind).width(32).feed_forward(32).context(64);
        match self {
            Self::Decoder(kind) => small(kind).head_size(32).heads(2, 2).edited_file(edit),
            Self::Experts => small(Kind::Llama).experts(4).edited_file(edit),
            Self::Encoder { ranks } => small(Kind::Llama).edited_encoder_file(ranks, edit),
        }
    }

    fn keys(self) -> Vec<String> {
        let mut keys = Vec::new();
        let file = self.file(|header| keys.extend(header.keys().map(String::from)));
        self.run(&file).unwrap();
        let prefix = &Model::open(file).unwrap().metadata()["general.architecture"];
        if matches!(self, Self::Experts | Self::Encoder { ranks: false }) {
            let settings = OPTIONAL_SETTINGS.split(' ');
            keys.extend(settings.map(|key| format!("{prefix}.{key}")));
            let tokenizer = OPTIONAL_TOKENIZER_KEYS.split(' ');
            keys.extend(tokenizer.map(|key| format!("tokenizer.ggml.{key}")));
            keys.extend(["general.alignment", "split.count", "split.no"].map(String::from));
        } else {
            keys.retain(|key| key.starts_with(prefix));
        }
        keys.sort();
        keys.dedup();
        keys
    }

    fn mutate_every_key(self) {
        for key in self.keys() {
            for (name, value) in mutations(&key) {
                println!("{self:?} with {key} = {name}");
                let file = self.file(|header| match value {
                    Some(value) => header.set(&key, value),
                    None => header.remove(&key),
                });
                if let Err(error) = self.run(&file) {
                    let message = error.to_string();
                    let vague = ["internal error", "no reason", "unknown C++"];
                    assert!(
                        !vague.iter().any(|words| message.contains(words)),
                        "{message}"
                    );
                }
            }
        }
    }

    fn run(self, file: &TempPath) -> Result<()> {
        let model = Model::open(file)?;
        let embedder = || {
            model
                .embedder()
                .threads(1)
                .long_input(LongInput::Truncate)
                .build()
        };
        match self {
            Self::Encoder { ranks: true } => embedder()?.rerank("a", &["b c"]).map(drop),
            Self::Encoder { ranks: false } => {
                embedder()?.embed(&["a b", &"c".repeat(70)]).map(drop)
            }
            _ => {
                let mut context = model.context(&options(64).micro_batch(8))?;
                context.generate_text(0, "a b c", &letters(2))?.finish()?;
                context.shift(0, 1..2)?;
                let state = context.save(0)?;
                context.restore(0, &state)?;
                context.feed(0, &[9]).map(drop)
            }
        }
    }
}

#[test]
fn in_a_model_of_experts() {
    Subject::Experts.mutate_every_key();
}

#[test]
fn in_an_encoder() {
    for ranks in [false, true] {
        Subject::Encoder { ranks }.mutate_every_key();
    }
}

#[test]
fn in_every_architecture() {
    let mut seen = HashSet::new();
    // Of two kinds with one architecture, the later has more keys.
    for kind in Kind::ALL.into_iter().rev() {
        if seen.insert(kind.architecture()) {
            Subject::Decoder(kind).mutate_every_key();
        }
    }
}

#[test]
fn a_refusal_names_the_key() {
    let [llama, gemma, mimo] = [Kind::Llama, Kind::Softcap, Kind::Sinks].map(Subject::Decoder);
    let bert = Subject::Encoder { ranks: false };
    let cases: [(_, _, Value); _] = [
        (llama, "llama.rope.scaling.type", "dynamic".into()),
        (llama, "llama.expert_count", 4u32.into()),
        (llama, "llama.block_count", 0u32.into()),
        (llama, "llama.block_count", 600u32.into()),
        (llama, "llama.rope.freq_base", f32::NAN.into()),
        (llama, "llama.attention.scale", f32::INFINITY.into()),
        (Subject::Experts, "llama.expert_count", 2000u32.into()),
        (
            Subject::Experts,
            "llama.expert_used_count",
            vec![0u32, 2].into(),
        ),
        (gemma, "gemma2.rope.dimension_count", 0u32.into()),
        (gemma, "gemma2.rope.dimension_count", 3u32.into()),
        (gemma, "gemma2.rope.dimension_count", 600u32.into()),
        (mimo, "mimo2.nextn_predict_layers", 2u32.into()),
        (bert, "bert.attention.layer_norm_epsilon", (-1.0).into()),
        (bert, "bert.embedding_length_out", 2u32.into()),
    ];
    for (subject, key, value) in cases {
        let file = subject.file(|header| header.set(key, value));
        assert_refused(subject.run(&file), key.split_once('.').unwrap().1);
    }
}
