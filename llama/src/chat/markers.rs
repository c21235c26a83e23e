//! Keeps text from users, documents and tools from becoming the special tokens that delimit turns.
//!
//! A special token is broken by tokenizing its first character alone. Two things say where:
//! - llama.cpp marks the parts of a prompt that came from messages. That catches a token put
//!   together inside the template, but filters such as `tojson` lose the mark.
//! - So before rendering, `BREAK` is also put after the first character of each special token that
//!   a message spells. It passes through any filter.

use std::ops::Range;

use aho_corasick::{AhoCorasick, Input, MatchKind};
use serde::Deserialize;
use serde_json::Value;

use crate::{Error, Result, Token, Tokenizer};

/// A noncharacter, which Unicode sets aside for such uses. One that a message contains is doubled.
const BREAK: char = '\u{fdd0}';
/// Some templates build a special token from a message's role, as in `'<|' + role + '|>'`.
const ROLES: [&str; 5] = ["system", "user", "assistant", "tool", "developer"];

/// A stretch of a rendered prompt.
#[derive(Debug, Deserialize)]
pub(super) struct Part {
    pub text: String,
    is_input: bool,
}

/// Finds the spellings of a model's special tokens.
#[derive(Debug)]
pub(super) struct Markers(AhoCorasick);

impl Markers {
    /// Added tokens that are not control tokens count only if they look like markers or the
    /// template uses them. Others, such as `<table>` or runs of spaces, are ordinary words.
    pub fn new(tokenizer: &Tokenizer, template: &str) -> Result<Self> {
        let is_marker = |token, text: &str| {
            tokenizer.is_control(token)
                || text.starts_with("<|")
                || text.starts_with("<｜")
                || text.trim().len() > 2 && template.contains(text)
        };
        let spellings = (0..tokenizer.size() as Token)
            .filter(|&token| tokenizer.is_special(token))
            .filter_map(|token| Some((token, tokenizer.spelling(token)?)))
            .filter(|(token, text)| !text.is_empty() && is_marker(*token, text))
            .map(|(_, text)| text);
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(spellings);
        finder
            .map(Self)
            .map_err(|error| Error::Unsupported(format!("the model's special tokens: {error}")))
    }

    /// Every marker in `text`, overlapping ones too, by where they start.
    fn find<'a>(&'a self, text: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        let from = move |start: usize| Some(self.0.find(Input::new(text).range(start..))?.range());
        std::iter::successors(from(0), move |found| from(found.start + 1))
    }

    /// Breaks the markers in every string and key of `value`.
    pub fn escape(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.escape_text(&text).into(),
            Value::Array(items) => items.into_iter().map(|item| self.escape(item)).collect(),
            Value::Object(map) => {
                let entry =
                    |(key, item): (String, Value)| (self.escape_text(&key), self.escape(item));
                Value::Object(map.into_iter().map(entry).collect())
            }
            other => other,
        }
    }

    fn escape_text(&self, text: &str) -> String {
        let mut starts = self.find(text).map(|found| found.start).peekable();
        let mut escaped = String::with_capacity(text.len());
        for (position, character) in text.char_indices() {
            escaped.push(character);
            if starts.next_if_eq(&position).is_some() || character == BREAK {
                escaped.push(BREAK);
            }
        }
        escaped
    }

    /// Tokenizes a prompt that was rendered from escaped messages.
    pub fn tokenize(&self, tokenizer: &Tokenizer, parts: &[Part]) -> Result<Vec<Token>> {
        let Unescaped {
            text,
            inputs,
            mut broken,
        } = Unescaped::new(parts);
        broken.extend(
            self.find(&text)
                .filter(|found| overlaps(&inputs, found))
                .map(|found| found.start),
        );
        broken.sort_unstable();
        broken.dedup();

        let (mut tokens, mut done) = (Vec::new(), 0);
        for start in broken {
            let end = text.ceil_char_boundary(start + 1);
            tokenizer.append(&text[done..start], true, &mut tokens)?;
            tokenizer.append(&text[start..end], false, &mut tokens)?;
            done = end;
        }
        tokenizer.append(&text[done..], true, &mut tokens)?;
        Ok(tokens)
    }
}

/// A prompt with its `BREAK`s taken out.
#[derive(Default)]
struct Unescaped {
    text: String,
    /// The stretches that came from messages, in order.
    inputs: Vec<Range<usize>>,
    /// The characters that a `BREAK` followed.
    broken: Vec<usize>,
}

impl Unescaped {
    fn new(parts: &[Part]) -> Self {
        let mut prompt = Self::default();
        for part in parts {
            let start = prompt.text.len();
            let mut characters = part.text.chars().peekable();
            while let Some(character) = characters.next() {
                if character != BREAK || characters.next_if_eq(&BREAK).is_some() {
                    prompt.text.push(character);
                } else if let Some((previous, _)) = prompt.text.char_indices().next_back() {
                    prompt.broken.push(previous);
                }
            }
            let is_role = ROLES
                .iter()
                .any(|role| role.eq_ignore_ascii_case(&part.text));
            if part.is_input && !is_role && prompt.text.len() > start {
                prompt.inputs.push(start..prompt.text.len());
            }
        }
        prompt
    }
}

fn overlaps(sorted: &[Range<usize>], range: &Range<usize>) -> bool {
    let first = sorted.partition_point(|other| other.end <= range.start);
    sorted
        .get(first)
        .is_some_and(|other| other.start < range.end)
}
