//! A JSON schema: what is enforced while sampling, and the check of the finished value.

use jsonschema::{Draft, Validator};
use schemars::JsonSchema;
use schemars::transform::{RecursiveTransform, Transform};
use serde_json::Value;

use super::document::Document;
use super::{guidance, strings};
use crate::error::require;
use crate::{Error, Result, native};

/// Native code walks JSON by recursion.
const MAX_DEPTH: usize = 64;
const MAX_BYTES: usize = 1 << 20;
/// The validator is built by recursion, which follows references.
const STACK_PER_REFERENCE: usize = 128 << 10;
const LONGEST_REASON: usize = 300;

#[derive(Debug)]
pub(crate) struct Schema {
    pub document: Document,
    /// What llguidance enforces.
    pub guidance: Value,
    validator: Validator,
}

impl Schema {
    pub fn new(schema: &Value) -> Result<Self> {
        require!(
            schema.is_object() || schema.is_boolean(),
            "a JSON schema must be an object"
        );
        require_shallow("the JSON schema", schema)?;
        let text = schema.to_string();
        require!(
            text.len() <= MAX_BYTES,
            "the JSON schema is larger than 1 MiB"
        );
        let document = Document::new(schema.clone())?;
        let references = text.matches("\"$ref\"").count().min(2048);
        let validator = native::with_stack(references * STACK_PER_REFERENCE, || validator(schema))?;
        Ok(Self {
            guidance: guidance::prepare(&document, &document.root)?,
            document,
            validator,
        })
    }

    /// Why `value` breaks the schema, if it does.
    pub fn fault(&self, value: &Value) -> Option<String> {
        let error = self.validator.validate(value).err()?;
        Some(describe(&error))
    }

    pub fn count_faults(&self, value: &Value) -> usize {
        self.validator.iter_errors(value).count()
    }

    /// Why `text` is not JSON that follows the schema, if it is not.
    pub fn fault_in_text(&self, text: &str) -> Option<String> {
        match serde_json::from_str(text) {
            Ok(value) => Some(format!("it breaks the schema: {}", self.fault(&value)?)),
            Err(error) => Some(format!("it is not JSON: {error}")),
        }
    }
}

impl PartialEq for Schema {
    fn eq(&self, other: &Self) -> bool {
        self.document == other.document
    }
}

fn validator(schema: &Value) -> Result<Validator> {
    let mut respell = RecursiveTransform(|node: &mut schemars::Schema| {
        if let Some(Value::String(pattern)) = node.get_mut("pattern") {
            *pattern = strings::respell(pattern);
        }
    });
    let mut schema = schema.clone();
    if let Ok(schema) = (&mut schema).try_into() {
        respell.transform(schema);
    }
    let schema = &schema;
    let options = || {
        jsonschema::options()
            .should_validate_formats(true)
            .offline()
    };
    let built = options().build(schema).or_else(|error| {
        // Before draft 2020-12, a tuple was an array under `items`.
        let older = options().with_draft(Draft::Draft201909);
        let is_unmarked = schema.get("$schema").is_none();
        (is_unmarked.then(|| older.build(schema).ok()).flatten()).ok_or_else(|| describe(&error))
    });
    built.map_err(|reason| Error::InvalidArgument(format!("invalid JSON schema: {reason}")))
}

fn describe(error: &jsonschema::ValidationError<'_>) -> String {
    let mut reason = match error.instance_path().as_str() {
        "" => error.to_string(),
        path => format!("at {path}, {error}"),
    };
    if reason.len() > LONGEST_REASON {
        reason.truncate(reason.floor_char_boundary(LONGEST_REASON));
        reason.push('…');
    }
    reason
}

pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    let mut schema = schemars::schema_for!(T);
    // A tool's schema is part of the prompt, where these two only cost tokens.
    schema.remove("$schema");
    schema.remove("title");
    schema.to_value()
}

pub(crate) fn require_shallow(what: &str, value: &Value) -> Result<()> {
    fn fits(value: &Value, depth: usize) -> bool {
        match value {
            Value::Array(items) => depth > 0 && items.iter().all(|item| fits(item, depth - 1)),
            Value::Object(map) => depth > 0 && map.values().all(|item| fits(item, depth - 1)),
            _ => true,
        }
    }
    require!(
        fits(value, MAX_DEPTH),
        "{what} nests deeper than {MAX_DEPTH} levels"
    );
    Ok(())
}
