//! Writes grammars in llguidance's dialect of Lark.
//!
//! llguidance cuts text into the longest terminals that match, and never backs up. A grammar
//! therefore keeps its meaning only if each terminal is one character, or has an unmistakable end.

use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};
use serde_json::Value;

pub(crate) const EMPTY: &str = r#""""#;
pub(crate) const NOTHING: &str = r"/[^\x00-\x{10FFFF}]/";
pub(crate) const ANY_CHARACTER: &str = "/(?s:.)/";
pub(crate) const ANY_TEXT: &str = "/(?s:.*)/";

/// A grammar in the making. Each part gets a name, since llguidance limits how deep brackets nest.
#[derive(Debug, Default)]
pub(crate) struct Lark {
    text: String,
    names: usize,
}

impl Lark {
    /// A name for a rule that is defined later.
    pub fn reserve(&mut self) -> String {
        self.names += 1;
        format!("r{}", self.names)
    }

    pub fn define(&mut self, name: &str, body: &str) {
        let body = if body.is_empty() { EMPTY } else { body };
        self.text.extend([name, ": ", body, "\n"]);
    }

    /// Defines a rule, and returns its name.
    pub fn rule(&mut self, body: &str) -> String {
        let name = self.reserve();
        self.define(&name, body);
        name
    }

    /// Defines a terminal, and returns its name. Only terminals may use `&` and `~`.
    pub fn terminal(&mut self, body: &str) -> String {
        let name = self.reserve().to_uppercase();
        self.define(&name, body);
        name
    }

    /// Defines a rule for JSON, from a schema that [`guidance`](super::guidance) prepared.
    pub fn json(&mut self, schema: &Value) -> String {
        self.rule(&format!("%json {schema}"))
    }

    pub fn finish(mut self, start: &str) -> String {
        self.define("start", start);
        self.text
    }
}

/// `text` as one terminal.
pub(crate) fn literal(text: &str) -> String {
    Value::from(text).to_string().replace('\x7f', r"\u007f")
}

/// `text` as a terminal for each character.
pub(crate) fn characters(text: &str) -> String {
    let one = |character: char| literal(character.encode_utf8(&mut [0; 4]));
    sequence(text.chars().map(one))
}

/// One character inside, or outside, these inclusive ranges of code points.
pub(crate) fn class(ranges: &[(u32, u32)], negated: bool) -> String {
    let scalars = |&(first, last): &(u32, u32)| {
        let mut range = (first..=last.min(char::MAX.into())).filter_map(char::from_u32);
        let first = range.next()?;
        let last = range.next_back().unwrap_or(first);
        Some(ClassUnicodeRange::new(first, last))
    };
    let mut class = ClassUnicode::new(ranges.iter().filter_map(scalars));
    if negated {
        class.negate();
    }
    let write = |range: &ClassUnicodeRange| {
        let (first, last) = (u32::from(range.start()), u32::from(range.end()));
        format!(r"\x{{{first:X}}}-\x{{{last:X}}}")
    };
    match String::from_iter(class.iter().map(write)) {
        ranges if ranges.is_empty() => NOTHING.into(),
        ranges => format!("/[{ranges}]/"),
    }
}

pub(crate) fn repeat(item: &str, min: usize, max: Option<usize>) -> String {
    match (min, max) {
        (0, None) => format!("({item})*"),
        (1, None) => format!("({item})+"),
        (_, None) => format!("({item}){{{min},}}"),
        (_, Some(0)) => EMPTY.into(),
        (_, Some(max)) => format!("({item}){{{min},{max}}}"),
    }
}

pub(crate) fn sequence(items: impl IntoIterator<Item = String>) -> String {
    join(items, " ", EMPTY)
}

pub(crate) fn choice(items: impl IntoIterator<Item = String>) -> String {
    join(items, " | ", NOTHING)
}

fn join(items: impl IntoIterator<Item = String>, separator: &str, of_none: &str) -> String {
    match Vec::from_iter(items) {
        items if items.is_empty() => of_none.into(),
        items => items.join(separator),
    }
}
