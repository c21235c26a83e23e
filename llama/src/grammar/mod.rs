//! Constraints on what a model may write.

mod gbnf;
mod pattern;
mod schema;
mod unenforced;

use schemars::JsonSchema;
use serde_json::Value;

pub(crate) use schema::{normalize as normalize_schema, require_shallow, schema_of};

use crate::{Result, native};

/// A language that an answer must be in. It belongs to no model, and can be used many times.
///
/// llama.cpp follows each way to read the answer apart. Where those multiply, as they do in
/// `sum ::= term "+" sum | term` with every bracket of a `term`, sampling fails with
/// [`Error::Unsupported`](crate::Error::Unsupported). Write `sum ::= term ("+" sum)?` instead.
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
pub struct Grammar {
    pub(crate) gbnf: String,
    pub(crate) schema: Option<Value>,
}

impl Grammar {
    /// A grammar in llama.cpp's GBNF, starting at the rule `root`.
    ///
    /// It may have up to 1 MiB of text, nest 128 deep, and must not be left-recursive.
    pub fn gbnf(text: &str) -> Result<Self> {
        gbnf::check(text, "invalid grammar")?;
        let gbnf = text.to_owned();
        Ok(Self { gbnf, schema: None })
    }

    /// JSON that follows a schema. A keyword that cannot be enforced is logged as a warning.
    ///
    /// A `pattern` must be anchored with `^` and `$`, and have no look-around, back-reference or
    /// `\p`. For any other, llama.cpp prints that warning on standard error.
    pub fn json_schema(schema: &Value) -> Result<Self> {
        let mut schema = normalize_schema(schema)?;
        schema::respell_patterns(&mut schema);
        let json = schema.to_string();
        native::init()?;
        // SAFETY: the result is copied before the next call.
        let gbnf = unsafe {
            let convert = || llama_sys::lrs_schema_to_grammar(native::text(&json));
            native::copy(native::call("use the JSON schema", convert)?)
        };
        gbnf::check(&gbnf, "the JSON schema makes an invalid grammar")?;
        let schema = Some(schema);
        Ok(Self { gbnf, schema })
    }

    /// JSON that deserializes as a `T`.
    pub fn of<T: JsonSchema>() -> Result<Self> {
        Self::json_schema(&schema_of::<T>())
    }
}
