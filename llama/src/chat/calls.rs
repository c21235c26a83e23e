//! Checks the tool calls that the parser found, before the application sees them.

use std::hash::{BuildHasher, RandomState};

use serde::Deserialize;
use serde_json::Value;

use super::arguments::PYTHON_WORDS;
use super::tool::{Tool, ToolCall};
use crate::grammar::Schema;
use crate::grammar::document::type_of;
use crate::{Error, Result, ToolChoice};

#[derive(Debug, Deserialize)]
pub(super) struct ParsedCall {
    id: String,
    name: String,
    arguments: String,
}

/// What the calls of one answer must be like.
#[derive(Debug)]
pub(super) struct CallRules {
    pub tools: Vec<Tool>,
    pub choice: ToolChoice,
    /// Whether the parser gives every value that may be a string as one.
    pub has_bare_values: bool,
}

impl CallRules {
    /// A regex for the start of a call that is plain JSON, with no marker before it.
    pub fn unmarked_call(&self) -> String {
        let names = self
            .tools
            .iter()
            .map(|tool| fancy_regex::escape(tool.name()));
        let names = Vec::from_iter(names).join("|");
        format!(r#"\{{\s*(?:"type"\s*:\s*"function"\s*,\s*)?"name"\s*:\s*"(?:{names})""#)
    }

    pub fn finds_unmarked_call(&self, text: &str) -> bool {
        let regex = fancy_regex::Regex::new(&self.unmarked_call());
        regex.is_ok_and(|regex| regex.is_match(text).unwrap_or(false))
    }

    /// Where calls are forbidden, cuts unfinished text before what may turn out to be one.
    pub fn hold_back(&self, text: &mut String) {
        if self.choice == ToolChoice::None && !self.tools.is_empty() {
            text.truncate(text.find('{').unwrap_or(text.len()));
        }
    }

    /// The calls of an answer that ended its turn. `text` is its part outside calls and reasoning.
    pub fn check_whole(
        &self,
        calls: &[ParsedCall],
        text: &str,
        transcript: &str,
    ) -> Result<Vec<ToolCall>> {
        let reason = match self.choice {
            ToolChoice::Required if calls.is_empty() => "it calls no tool, although it must",
            ToolChoice::None
                if !calls.is_empty()
                    || !self.tools.is_empty() && self.finds_unmarked_call(text) =>
            {
                "it calls a tool, although it must not"
            }
            _ => return calls.iter().map(|call| self.check(call)).collect(),
        };
        Err(Error::Output {
            reason: reason.into(),
            text: transcript.into(),
        })
    }

    /// The valid calls of an answer that was cut short. The last may be unfinished, and is left out.
    pub fn check_partial(&self, calls: &[ParsedCall]) -> Vec<ToolCall> {
        let finished = match (self.choice, calls) {
            (ToolChoice::None, _) | (_, []) => &[],
            (_, [finished @ .., _]) => finished,
        };
        let checked = finished.iter().map(|call| self.check(call));
        checked.filter_map(Result::ok).collect()
    }

    fn check(&self, call: &ParsedCall) -> Result<ToolCall> {
        let text = match call.arguments.trim() {
            "" => "{}",
            text => text,
        };
        let refuse = |reason| Error::Output {
            reason: format!("the arguments of `{}`: {reason}", call.name),
            text: text.to_owned(),
        };
        let tool = self.tools.iter().find(|tool| tool.name() == call.name);
        let schema = &(tool.ok_or_else(|| refuse("there is no such tool".into()))?).parameters;
        let mut arguments =
            serde_json::from_str(text).map_err(|error| refuse(error.to_string()))?;
        if self.has_bare_values {
            restore_types(&mut arguments, schema);
        }
        if let Some(fault) = schema.fault(&arguments) {
            return Err(refuse(fault));
        }
        let id = match call.id.as_str() {
            // Mistral's templates insist on nine letters or digits.
            "" => format!("{:09x}", RandomState::new().hash_one(()) >> 28),
            id => id.to_owned(),
        };
        Ok(ToolCall {
            id,
            name: call.name.clone(),
            arguments,
        })
    }
}

/// Reads an argument such as `null` or `5` as that value and not as a string, if its schema allows it.
fn restore_types(arguments: &mut Value, schema: &Schema) {
    let document = &schema.document;
    for (name, property) in document.properties(&document.root) {
        let Some(text) = arguments[&name].as_str().map(str::trim) else {
            continue;
        };
        let word = PYTHON_WORDS.into_iter().find(|(word, _)| *word == text);
        let typed = word.map_or_else(|| serde_json::from_str(text).ok(), |(_, value)| Some(value));
        let types = document.types(&property);
        let fits = |value: &Value| !value.is_string() && types.contains(type_of(value));
        if let Some(typed) = typed.filter(fits) {
            let faults = schema.count_faults(arguments);
            let string = std::mem::replace(&mut arguments[&name], typed);
            if schema.count_faults(arguments) > faults {
                arguments[&name] = string;
            }
        }
    }
}
