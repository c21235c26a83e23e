//! Special tokens and chat templates, which are spread over several files.

use std::path::Path;

use llama_gguf::{Header, Token};
use serde::Deserialize;

use super::file::{Piece, Tokenizer};
use crate::error::{Error, Result};
use crate::files::{optional, read_json, read_text};
use crate::import::config::CONFIG;

pub(crate) const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
pub(crate) const SPECIAL_TOKENS: &str = "special_tokens_map.json";
pub(crate) const GENERATION_CONFIG: &str = "generation_config.json";
pub(crate) const CHAT_TEMPLATE: &str = "chat_template.jinja";

/// `tokenizer_config.json` or `special_tokens_map.json`.
#[derive(Default, Deserialize)]
struct Settings {
    bos_token: Option<Spelling>,
    eos_token: Option<Spelling>,
    unk_token: Option<Spelling>,
    pad_token: Option<Spelling>,
    cls_token: Option<Spelling>,
    sep_token: Option<Spelling>,
    mask_token: Option<Spelling>,
    add_bos_token: Option<bool>,
    add_eos_token: Option<bool>,
    chat_template: Option<Templates>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a token's text")]
enum Spelling {
    Plain(String),
    Described { content: String },
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a template or a list of named ones")]
enum Templates {
    One(String),
    Named(Vec<NamedTemplate>),
}

#[derive(Deserialize)]
struct NamedTemplate {
    name: String,
    template: String,
}

/// `config.json` or `generation_config.json`.
#[derive(Default, Deserialize)]
struct Ids {
    bos_token_id: Option<i64>,
    eos_token_id: Option<OneOrMany>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a token id or a list of them")]
enum OneOrMany {
    One(i64),
    Many(Vec<i64>),
}

struct Lookup<'a> {
    folder: &'a Path,
    tokens: &'a [Token],
    config: Settings,
    map: Settings,
}

impl<'a> Lookup<'a> {
    fn read(folder: &'a Path, tokens: &'a [Token]) -> Result<Self> {
        let read = |file| optional(&folder.join(file), read_json).map(Option::unwrap_or_default);
        Ok(Self {
            folder,
            tokens,
            config: read(TOKENIZER_CONFIG)?,
            map: read(SPECIAL_TOKENS)?,
        })
    }

    fn spelling(&self, role: fn(&Settings) -> &Option<Spelling>) -> Option<&str> {
        let (Spelling::Plain(text) | Spelling::Described { content: text }) =
            role(&self.config).as_ref().or(role(&self.map).as_ref())?;
        Some(text.as_str()).filter(|text| !text.is_empty())
    }

    fn find(&self, text: &str) -> Option<u32> {
        self.tokens
            .iter()
            .position(|token| token.text == text)
            .map(|id| id as u32)
    }

    fn require(&self, text: &str) -> Result<u32> {
        self.find(text).ok_or_else(|| {
            Error::invalid(
                self.folder,
                format!("the special token {text:?} is not in tokenizer.json"),
            )
        })
    }

    /// Writes an encoder's first, separator, padding and mask tokens, which have the given
    /// spellings unless the settings say otherwise. Returns the separator.
    fn write_encoder_ids(
        &self,
        [cls, sep, pad, mask]: [&str; 4],
        header: &mut Header,
    ) -> Result<u32> {
        let first = self.require(self.spelling(|settings| &settings.cls_token).unwrap_or(cls))?;
        let separator =
            self.require(self.spelling(|settings| &settings.sep_token).unwrap_or(sep))?;
        let pad = self.spelling(|settings| &settings.pad_token).unwrap_or(pad);
        let mask = self
            .spelling(|settings| &settings.mask_token)
            .unwrap_or(mask);
        set_id(header, "bos", Some(first));
        // GGUF misspells this key.
        set_id(header, "seperator", Some(separator));
        set_id(header, "padding", self.find(pad));
        set_id(header, "mask", self.find(mask));
        Ok(separator)
    }

    /// Configurations write "none" as a negative id.
    fn checked(&self, id: i64) -> Option<Result<u32>> {
        let in_range = usize::try_from(id).ok()? < self.tokens.len();
        let error = || {
            Error::invalid(
                self.folder,
                format!("the special token id {id} is outside the vocabulary"),
            )
        };
        Some(in_range.then_some(id as u32).ok_or_else(error))
    }
}

fn set_id(header: &mut Header, role: &str, id: Option<u32>) {
    if let Some(id) = id {
        header.set(format!("tokenizer.ggml.{role}_token_id"), id);
    }
}

/// Writes the special tokens and chat templates of a language model.
pub(super) fn write_for_decoder(
    folder: &Path,
    tokenizer: &Tokenizer,
    tokens: &[Token],
    header: &mut Header,
) -> Result<()> {
    let lookup = Lookup::read(folder, tokens)?;
    let config: Ids = read_json(&folder.join(CONFIG))?;
    let generation: Ids = optional(&folder.join(GENERATION_CONFIG), read_json)?.unwrap_or_default();
    let (opening, closing) = match tokenizer.template() {
        [] | [Piece::Sequence {}] => (None, None),
        [Piece::SpecialToken { id }, Piece::Sequence {}] => (Some(id.as_str()), None),
        [Piece::Sequence {}, Piece::SpecialToken { id }] => (None, Some(id.as_str())),
        [
            Piece::SpecialToken { id: first },
            Piece::Sequence {},
            Piece::SpecialToken { id: last },
        ] => (Some(first.as_str()), Some(last.as_str())),
        _ => {
            return Err(Error::unsupported(
                "a tokenizer that adds several tokens at one end of a text",
            ));
        }
    };

    let bos = match opening.or(lookup.spelling(|settings| &settings.bos_token)) {
        Some(text) => Some(lookup.require(text)?),
        None => config
            .bos_token_id
            .and_then(|id| lookup.checked(id))
            .transpose()?,
    };
    set_id(header, "bos", bos);
    header.set(
        "tokenizer.ggml.add_bos_token",
        bos.is_some() && lookup.config.add_bos_token.unwrap_or(opening.is_some()),
    );
    header.set(
        "tokenizer.ggml.add_eos_token",
        lookup.config.add_eos_token.unwrap_or(closing.is_some()),
    );

    // GGUF has room for three tokens that end generation. llama.cpp knows the usual others by name.
    let eos = lookup.spelling(|settings| &settings.eos_token).or(closing);
    let mut ends: Vec<u32> = eos
        .map(|text| lookup.require(text))
        .into_iter()
        .collect::<Result<_>>()?;
    let listed = match generation.eos_token_id.or(config.eos_token_id) {
        Some(OneOrMany::One(id)) => vec![id],
        Some(OneOrMany::Many(ids)) => ids,
        None => Vec::new(),
    };
    for id in listed.into_iter().filter_map(|id| lookup.checked(id)) {
        let id = id?;
        if ends.len() < 3 && !ends.contains(&id) {
            ends.push(id);
        }
    }
    if ends.is_empty() {
        return Err(Error::invalid(
            folder,
            "no file names the end-of-sequence token (`eos_token`)",
        ));
    }
    for (role, id) in ["eos", "eot", "eom"].into_iter().zip(ends) {
        set_id(header, role, Some(id));
    }

    let unknown = tokenizer
        .model
        .unk_token
        .as_deref()
        .or(lookup.spelling(|settings| &settings.unk_token));
    set_id(
        header,
        "unknown",
        unknown.and_then(|text| lookup.find(text)),
    );
    set_id(
        header,
        "padding",
        lookup
            .spelling(|settings| &settings.pad_token)
            .and_then(|text| lookup.find(text)),
    );
    chat_templates(folder, lookup.config.chat_template, header)
}

/// As in transformers, the template's own file wins over the tokenizer's settings.
fn chat_templates(folder: &Path, configured: Option<Templates>, header: &mut Header) -> Result<()> {
    let own_file = optional(&folder.join(CHAT_TEMPLATE), read_text)?;
    let templates = match own_file
        .map(|text| Templates::One(text.replace("\r\n", "\n")))
        .or(configured)
    {
        Some(Templates::One(template)) => vec![NamedTemplate {
            name: "default".into(),
            template,
        }],
        Some(Templates::Named(templates)) => templates,
        None => Vec::new(),
    };
    for NamedTemplate { name, template } in templates {
        let key = match name.as_str() {
            "default" => "tokenizer.chat_template".into(),
            _ => format!(
                "tokenizer.chat_template.{}",
                name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
            ),
        };
        header.set(key, template.as_str());
    }
    Ok(())
}

/// Writes BERT's special tokens. llama.cpp wraps a text in its BOS and separator tokens.
pub(super) fn write_for_wordpiece(
    folder: &Path,
    tokenizer: &Tokenizer,
    tokens: &[Token],
    header: &mut Header,
) -> Result<()> {
    let lookup = Lookup::read(folder, tokens)?;
    lookup.write_encoder_ids(["[CLS]", "[SEP]", "[PAD]", "[MASK]"], header)?;
    let unknown = lookup.require(tokenizer.model.unk_token.as_deref().unwrap_or("[UNK]"))?;
    set_id(header, "unknown", Some(unknown));
    Ok(())
}

/// Writes XLM-RoBERTa's special tokens. A text is `<s>A</s>`, and a pair `<s>A</s></s>B</s>`.
pub(super) fn write_for_unigram(
    folder: &Path,
    tokenizer: &Tokenizer,
    tokens: &[Token],
    header: &mut Header,
) -> Result<()> {
    let lookup = Lookup::read(folder, tokens)?;
    let separator = lookup.write_encoder_ids(["<s>", "</s>", "<pad>", "<mask>"], header)?;
    let unknown = tokenizer
        .model
        .unk_id
        .and_then(|id| lookup.checked(id.into()));
    let unknown = unknown.ok_or_else(|| tokenizer.invalid("`unk_id` is missing"))??;
    set_id(header, "unknown", Some(unknown));
    set_id(header, "eos", Some(separator));
    for role in ["bos", "eos", "sep"] {
        header.set(format!("tokenizer.ggml.add_{role}_token"), true);
    }
    Ok(())
}
