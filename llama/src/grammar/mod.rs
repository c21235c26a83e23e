//! Constraints on what a model may write. llguidance enforces them.

pub(crate) mod document;
mod gbnf;
pub(crate) mod guidance;
pub(crate) mod lark;
mod schema;
pub(crate) mod strings;
#[cfg(test)]
mod suite;
pub(crate) mod vocabulary;

use std::sync::Arc;

use schemars::JsonSchema;
use serde_json::Value;

use gbnf::Gbnf;
use lark::Lark;
pub(crate) use schema::{Schema, require_shallow, schema_of};

use crate::{Result, Tokenizer};

/// A language that an answer must be in. It belongs to no model, and can be used many times.
///
/// ```
/// use llama::Grammar;
///
/// let verdict = Grammar::gbnf(r#"root ::= "yes" | "no""#)?;
/// let numbers = Grammar::of::<Vec<u8>>()?;
/// let name = Grammar::json_schema(&serde_json::json!({"type": "string", "maxLength": 20}))?;
/// # Ok::<(), llama::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Grammar(Source);

#[derive(Debug, Clone, PartialEq)]
enum Source {
    Gbnf(Arc<Gbnf>),
    Schema(Arc<Schema>),
}

impl Grammar {
    /// A grammar in llama.cpp's GBNF, starting at the rule `root`.
    ///
    /// It may have up to 1 MiB of text, and nest 128 deep. It may be ambiguous or left-recursive.
    pub fn gbnf(text: &str) -> Result<Self> {
        Ok(Self(Source::Gbnf(Gbnf::parse(text)?.into())))
    }

    /// JSON that follows a schema, formats included.
    ///
    /// What cannot be enforced while sampling, such as `uniqueItems`, is checked when a reply ends.
    /// An answer that breaks the schema is [`Error::Output`](crate::Error::Output). A bare
    /// [`Sampler`](crate::Sampler) does not see the end, and makes no such check.
    pub fn json_schema(schema: &Value) -> Result<Self> {
        Ok(Self(Source::Schema(Schema::new(schema)?.into())))
    }

    /// JSON that deserializes as a `T`.
    pub fn of<T: JsonSchema>() -> Result<Self> {
        Self::json_schema(&schema_of::<T>())
    }

    pub(crate) fn schema(&self) -> Option<&Arc<Schema>> {
        match &self.0 {
            Source::Gbnf(_) => None,
            Source::Schema(schema) => Some(schema),
        }
    }

    pub(crate) fn to_lark(&self, tokenizer: &Tokenizer) -> Result<String> {
        match &self.0 {
            Source::Gbnf(gbnf) => gbnf.to_lark(tokenizer),
            Source::Schema(schema) => {
                let mut grammar = Lark::default();
                let start = grammar.json(&schema.guidance);
                Ok(grammar.finish(&start))
            }
        }
    }
}
