//! The contents of `tokenizer.json`.

use std::collections::{BTreeMap, HashSet};
use std::fmt;
use std::path::{Path, PathBuf};

use llama_gguf::{Header, Token, TokenKind};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::error::{Error, Result};
use crate::files::read_json;

pub(crate) const TOKENIZER: &str = "tokenizer.json";

/// How SentencePiece spells a space, and llama.cpp the start of a WordPiece word.
pub(super) const SPACE: &str = "\u{2581}";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Algorithm {
    Bpe,
    WordPiece,
    Unigram,
}

#[derive(Deserialize)]
pub(super) struct Tokenizer {
    #[serde(skip)]
    path: PathBuf,
    #[serde(default)]
    added_tokens: Vec<AddedToken>,
    normalizer: Option<Step>,
    pre_tokenizer: Option<Step>,
    post_processor: Option<Step>,
    pub(super) model: Model,
}

#[derive(Deserialize)]
struct AddedToken {
    id: u32,
    content: String,
    #[serde(default)]
    special: bool,
    normalized: Option<bool>,
}

impl AddedToken {
    fn kind(&self) -> TokenKind {
        // Some models forget to flag their chat markers, which users' text could then forge.
        let is_marker = [("<|", "|>"), ("<｜", "｜>")]
            .iter()
            .any(|(open, close)| self.content.starts_with(open) && self.content.ends_with(close));
        if self.special || is_marker {
            TokenKind::Control
        } else {
            TokenKind::UserDefined
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Model {
    r#type: Option<String>,
    pub(super) vocab: Vocabulary,
    pub(super) unk_id: Option<u32>,
    pub(super) max_input_chars_per_word: Option<u32>,
    merges: Option<Vec<Merge>>,
    pub(super) unk_token: Option<String>,
    pub(super) continuing_subword_prefix: Option<String>,
    pub(super) end_of_word_suffix: Option<String>,
    #[serde(default)]
    pub(super) byte_fallback: bool,
    #[serde(default)]
    pub(super) ignore_merges: bool,
}

/// A map from tokens to ids, or for Unigram a list of tokens with their scores.
#[derive(Default)]
pub(super) struct Vocabulary {
    pub(super) ids: BTreeMap<String, u32>,
    pub(super) scores: Vec<f32>,
}

// An untagged enum would first copy the whole vocabulary, and lose the place of an error.
impl<'de> Deserialize<'de> for Vocabulary {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for Vocabulary {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a map or a list of tokens")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((text, id)) = entries.next_entry()? {
            self.ids.insert(text, id);
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut entries: A) -> Result<Self, A::Error> {
        while let Some((text, score)) = entries.next_element()? {
            self.ids.insert(text, self.scores.len() as u32);
            self.scores.push(score);
        }
        Ok(self)
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a merge: two tokens")]
enum Merge {
    Joined(String),
    Pair(String, String),
}

/// A normalizer, pre-tokenizer or post-processor. Each kind uses a few of the fields.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Step {
    #[serde(rename = "type")]
    pub(super) kind: String,
    #[serde(alias = "normalizers", alias = "pretokenizers", alias = "processors")]
    steps: Vec<Step>,
    pub(super) pattern: Option<Pattern>,
    pub(super) behavior: Option<String>,
    pub(super) invert: bool,
    pub(super) individual_digits: bool,
    pub(super) add_prefix_space: Option<bool>,
    pub(super) use_regex: Option<bool>,
    #[serde(alias = "prepend", alias = "replacement")]
    pub(super) content: Option<String>,
    pub(super) prepend_scheme: Option<String>,
    pub(super) split: Option<bool>,
    pub(super) lowercase: Option<bool>,
    pub(super) strip_accents: Option<bool>,
    pub(super) clean_text: Option<bool>,
    pub(super) handle_chinese_chars: Option<bool>,
    pub(super) precompiled_charsmap: Option<String>,
    pub(super) single: Vec<Piece>,
}

#[derive(Deserialize)]
pub(super) enum Pattern {
    Regex(String),
    String(String),
}

/// A part of a post-processor's template.
#[derive(Deserialize)]
pub(super) enum Piece {
    SpecialToken { id: String },
    Sequence {},
}

impl Step {
    /// Whether a `Metaspace` step puts a space before the text.
    pub(super) fn adds_space_prefix(&self) -> bool {
        self.prepend_scheme.as_deref() != Some("never") && self.add_prefix_space != Some(false)
    }

    /// The steps in order, with sequences opened. The JSON parser limits their depth.
    fn flatten(&self) -> Vec<&Self> {
        match self.kind.as_str() {
            "Sequence" => self.steps.iter().flat_map(Self::flatten).collect(),
            _ => vec![self],
        }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pattern {
            Some(Pattern::Regex(text) | Pattern::String(text)) => {
                write!(formatter, "{} {text:?}", self.kind)
            }
            None => formatter.write_str(&self.kind),
        }
    }
}

pub(super) fn unsupported_steps(role: &str, steps: &[&Step]) -> Error {
    let steps: Vec<String> = steps.iter().take(8).map(ToString::to_string).collect();
    Error::unsupported(format!(
        "a tokenizer with the unknown {role} [{}]",
        steps.join(", ")
    ))
}

impl Tokenizer {
    pub(super) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(TOKENIZER);
        if !path.exists() {
            return Err(Error::unsupported(format!("a model without {TOKENIZER}")));
        }
        let tokenizer = read_json(&path)?;
        Ok(Self { path, ..tokenizer })
    }

    pub(super) fn algorithm(&self) -> Result<Algorithm> {
        let model = &self.model;
        let has_scores = !model.vocab.scores.is_empty();
        // Old files do not name it.
        match (model.r#type.as_deref(), has_scores) {
            (None | Some("Unigram"), true) => Ok(Algorithm::Unigram),
            (None, false) if model.merges.is_some() => Ok(Algorithm::Bpe),
            (Some("BPE"), false) => Ok(Algorithm::Bpe),
            (None | Some("WordPiece"), false) => Ok(Algorithm::WordPiece),
            (Some(name @ ("Unigram" | "BPE" | "WordPiece")), _) => {
                Err(self.invalid(format!("`vocab` is not laid out as for {name}")))
            }
            (Some(other), _) => Err(Error::unsupported(format!("a {other} tokenizer"))),
        }
    }

    pub(super) fn invalid(&self, reason: impl ToString) -> Error {
        Error::invalid(&self.path, reason)
    }

    pub(super) fn normalizers(&self) -> Vec<&Step> {
        self.normalizer.iter().flat_map(Step::flatten).collect()
    }

    pub(super) fn pre_tokenizers(&self) -> Vec<&Step> {
        self.pre_tokenizer.iter().flat_map(Step::flatten).collect()
    }

    /// All that happens to a text before the algorithm sees it.
    pub(super) fn steps(&self) -> Vec<&Step> {
        [self.normalizers(), self.pre_tokenizers()].concat()
    }

    /// The added tokens that are looked for before spaces are respelled, and so never match one.
    pub(super) fn unnormalized_ids(&self) -> HashSet<usize> {
        let added = self.added_tokens.iter();
        let unnormalized = added.filter(|token| token.normalized == Some(false));
        unnormalized.map(|token| token.id as usize).collect()
    }

    /// What the post-processor makes of one text; empty if it adds nothing.
    pub(super) fn template(&self) -> &[Piece] {
        let mut steps = self.post_processor.iter().flat_map(Step::flatten);
        steps
            .find(|step| step.kind == "TemplateProcessing")
            .map_or(&[], |step| &step.single)
    }

    pub(super) fn merges(&self) -> Result<Vec<(&str, &str)>> {
        let merges = self
            .model
            .merges
            .as_ref()
            .ok_or_else(|| self.invalid("`merges` is missing"))?;
        let known = |text: &str| self.model.vocab.ids.contains_key(text);
        let pairs = merges.iter().enumerate().map(|(rank, merge)| {
            let pair = match merge {
                Merge::Joined(text) => text.split_once(' '),
                Merge::Pair(left, right) => Some((left.as_str(), right.as_str())),
            };
            pair.filter(|(left, right)| {
                known(left) && known(right) && known(&format!("{left}{right}"))
            })
            .ok_or_else(|| {
                self.invalid(format!(
                    "merge {rank} does not join two tokens into a third"
                ))
            })
        });
        pairs.collect()
    }

    /// One token for each of the embedding's `rows`.
    pub(super) fn tokens(&self, rows: usize) -> Result<Vec<Token>> {
        let plain = self.model.vocab.ids.iter();
        let plain = plain.map(|(text, id)| (*id, text, TokenKind::Normal));
        let added = self.added_tokens.iter();
        // Gemma 3's models without vision have no row for the image marker, and never need one.
        let added = added
            .map(|token| (token.id, &token.content, token.kind()))
            .filter(|&(id, _, kind)| kind != TokenKind::Control || (id as usize) < rows);
        let mut tokens: Vec<Option<Token>> = vec![None; rows];
        for (id, text, kind) in plain.chain(added) {
            let slot = tokens.get_mut(id as usize).ok_or_else(|| {
                self.invalid(format!(
                    "the token {text:?} has id {id}, but `vocab_size` in config.json is {rows}"
                ))
            })?;
            if slot.is_some() && kind == TokenKind::Normal {
                return Err(self.invalid(format!("two tokens have id {id}")));
            }
            *slot = Some(Token::new(text, kind));
        }
        Ok(tokens
            .into_iter()
            .enumerate()
            .map(|(id, token)| token.unwrap_or_else(|| Token::unused(id)))
            .collect())
    }

    /// Stores the tokens, unless two are the same C string: llama.cpp would abort on loading them.
    pub(super) fn store(&self, tokens: &[Token], header: &mut Header) -> Result<()> {
        let mut seen = HashSet::with_capacity(tokens.len());
        for (id, token) in tokens.iter().enumerate() {
            let loaded = match token.text.split('\0').next() {
                None | Some("") => format!("[EMPTY_{id}]"),
                Some(text) => text.into(),
            };
            if !seen.insert(loaded) {
                return Err(self.invalid(format!("the token {:?} has two ids", token.text)));
            }
        }
        header.set_tokens(tokens);
        Ok(())
    }
}
