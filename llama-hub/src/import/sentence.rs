//! What sentence-transformers does around an encoder.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use super::config::CONFIG;
use super::tokenizer::TOKENIZER_CONFIG;
use crate::error::{Error, Result};
use crate::files::{optional, read_json, stays_inside};

pub(crate) const MODULES: &str = "modules.json";
pub(crate) const SENTENCE_CONFIG: &str = "sentence_bert_config.json";

/// The numbers are those of `llama_pooling_type`.
#[derive(Clone, Copy)]
pub(super) enum Pooling {
    Mean = 1,
    First = 2,
    Last = 3,
    Rank = 4,
}

pub(super) struct Pipeline {
    pub(super) pooling: Pooling,
    pub(super) normalize: bool,
    pub(super) lowercase: bool,
    pub(super) max_length: Option<NonZeroU32>,
}

#[derive(Deserialize)]
struct Module {
    path: String,
    r#type: String,
}

impl Module {
    fn class(&self) -> &str {
        self.r#type.rsplit('.').next().unwrap_or_default()
    }
}

fn modules(folder: &Path) -> Result<Vec<Module>> {
    let path = folder.join(MODULES);
    let modules: Vec<Module> = optional(&path, read_json)?.unwrap_or_default();
    match modules
        .iter()
        .find(|module| !module.path.is_empty() && !stays_inside(&module.path))
    {
        Some(module) => Err(Error::invalid(
            &path,
            format!("`{}` is outside the model's folder", module.path),
        )),
        None => Ok(modules),
    }
}

/// The pooling module's file, relative to `folder`. It need not exist yet.
pub(crate) fn pooling_file(folder: &Path) -> Result<Option<String>> {
    let module = modules(folder)?
        .into_iter()
        .find(|module| module.class() == "Pooling");
    Ok(module.map(|module| {
        format!("./{}/{CONFIG}", module.path)
            .trim_start_matches(['.', '/'])
            .into()
    }))
}

impl Pipeline {
    /// A plain encoder gets what sentence-transformers gives it: mean pooling and no more.
    pub(super) fn read(folder: &Path) -> Result<Self> {
        #[derive(Default, Deserialize)]
        struct Sentence {
            max_seq_length: Option<NonZeroU32>,
            do_lower_case: Option<bool>,
        }
        #[derive(Default, Deserialize)]
        struct Tokenizer {
            /// 1e30 when there is no limit.
            model_max_length: Option<f64>,
        }

        let modules = modules(folder)?;
        if let Some(module) = modules
            .iter()
            .find(|module| !matches!(module.class(), "Transformer" | "Pooling" | "Normalize"))
        {
            return Err(Error::unsupported(format!("the module {}", module.r#type)));
        }
        let sentence: Sentence =
            optional(&folder.join(SENTENCE_CONFIG), read_json)?.unwrap_or_default();
        let tokenizer: Tokenizer =
            optional(&folder.join(TOKENIZER_CONFIG), read_json)?.unwrap_or_default();
        let tokenizer_limit = tokenizer
            .model_max_length
            .and_then(|limit| NonZeroU32::new(limit as u32));
        Ok(Self {
            pooling: pooling_file(folder)?
                .map_or(Ok(Pooling::Mean), |file| read_pooling(&folder.join(file)))?,
            normalize: modules.iter().any(|module| module.class() == "Normalize"),
            lowercase: sentence.do_lower_case == Some(true),
            max_length: sentence.max_seq_length.or(tokenizer_limit),
        })
    }
}

/// Older files have a flag for each mode; newer ones name the mode.
fn read_pooling(path: &Path) -> Result<Pooling> {
    let config: BTreeMap<String, Value> = read_json(path)?;
    let modes: Vec<&str> = config
        .iter()
        .filter_map(|(key, value)| match value {
            Value::Bool(true) => key.strip_prefix("pooling_mode_"),
            Value::String(mode) if key == "pooling_mode" => Some(mode),
            _ => None,
        })
        .collect();
    match modes[..] {
        ["mean" | "mean_tokens"] => Ok(Pooling::Mean),
        ["cls" | "cls_token"] => Ok(Pooling::First),
        ["lasttoken"] => Ok(Pooling::Last),
        [] => Err(Error::invalid(path, "expected one pooling mode")),
        _ => Err(Error::unsupported(format!(
            "pooling by {}",
            modes.join(" and ")
        ))),
    }
}
