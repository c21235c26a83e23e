//! Grammars for the value of one argument, in the styles that do not write all arguments as JSON.

use serde_json::{Value, json};

use crate::grammar::document::{Document, Types};
use crate::grammar::lark::{self, ANY_TEXT, Lark};
use crate::grammar::{guidance, strings};

/// How Python spells three JSON values. Many templates print arguments that way.
pub(super) const PYTHON_WORDS: [(&str, Value); 3] = [
    ("None", Value::Null),
    ("True", Value::Bool(true)),
    ("False", Value::Bool(false)),
];

/// A part of a tool's schema.
#[derive(Clone)]
pub(super) struct Argument<'a> {
    pub document: &'a Document,
    pub schema: Value,
}

impl Argument<'_> {
    pub fn types(&self) -> Types {
        self.document.types(&self.schema)
    }

    /// Its values of any type but the `excluded`, as JSON.
    pub fn json(&self, excluded: &[&str], grammar: &mut Lark) -> Option<String> {
        let mut types = self.types();
        let count = types.len();
        types.retain(|name| !excluded.contains(name));
        let schema = match types.len() {
            0 => return None,
            left if left == count => self.schema.clone(),
            _ => json!({"allOf": [self.schema], "type": types}),
        };
        Some(grammar.json(&guidance::prepare(self.document, &schema).ok()?))
    }

    /// As [`json`](Self::json), with Python's words too.
    pub fn json_or_python(&self, excluded: &[&str], grammar: &mut Lark) -> Vec<String> {
        let types = self.types();
        let allowed = PYTHON_WORDS.iter().filter(|(_, value)| match value {
            Value::Null => types.contains("null"),
            _ => types.contains("boolean"),
        });
        let words = allowed.map(|(word, _)| lark::characters(word));
        words.chain(self.json(excluded, grammar)).collect()
    }

    /// Its strings without quotes, and then `close`. They hold no match of the terminal `forbidden`.
    pub fn bare_string(&self, forbidden: &str, close: &str, grammar: &mut Lark) -> Option<String> {
        if !self.types().contains("string") {
            return None;
        }
        let strings = strings::terminal(self.document, &self.schema, grammar);
        let strings = strings.as_deref().unwrap_or(ANY_TEXT);
        let without = format!("~({ANY_TEXT} {forbidden} {ANY_TEXT})");
        Some(grammar.terminal(&format!("({strings} & {without}) {close}")))
    }

    /// Its strings in Python's single quotes. One that needs an escape must be written as JSON.
    pub fn single_quoted(&self, grammar: &mut Lark) -> Option<String> {
        let string = self.bare_string(r"/['\\\x00-\x1F]/", r#""'""#, grammar)?;
        Some(format!(r#""'" {string}"#))
    }
}
