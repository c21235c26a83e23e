//! The settings of one reply.

use serde_json::{Map, Value};

use crate::chat::LocalTime;
use crate::error::{require, require_in};
use crate::grammar::require_shallow;
use crate::{Cancel, Grammar, Result, Sampling, Tool};

const MAX_STOPS: usize = 256;
const MAX_STOP_BYTES: usize = 1024;
const MAX_TOP: usize = 256;
/// The template variable that [`ReplyOptions::reasoning`] sets.
const REASONING_VAR: &str = "enable_thinking";
/// Template variables that come from the conversation and the model.
const RESERVED_VARS: [&str; 5] = [
    "messages",
    "tools",
    "add_generation_prompt",
    "bos_token",
    "eos_token",
];

/// How to generate a reply. The settings are checked when it starts.
#[derive(Debug, Clone, Default)]
#[must_use]
pub struct ReplyOptions {
    pub(crate) sampling: Sampling,
    pub(crate) max_tokens: Option<usize>,
    pub(crate) stops: Vec<String>,
    pub(crate) grammar: Option<Grammar>,
    pub(crate) tools: Vec<Tool>,
    pub(crate) tool_choice: ToolChoice,
    pub(crate) no_reasoning: bool,
    pub(crate) reasoning_budget: Option<usize>,
    pub(crate) template_vars: Map<String, Value>,
    /// The time that the template shows. Without one, the present.
    pub(crate) time: Option<LocalTime>,
    pub(crate) log_probabilities: Option<usize>,
    pub(crate) cancel: Option<Cancel>,
}

/// Whether a reply calls the tools that it is offered.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ToolChoice {
    /// The model decides.
    #[default]
    Auto,
    /// It cannot end its turn until it has called one. It may write text first.
    Required,
    /// It must not. The tools stay in the prompt, so the cache stays valid.
    None,
}

impl ReplyOptions {
    /// Default [`Sampling`], no tools, and no limit but the context.
    pub fn new() -> Self {
        Self::default()
    }

    /// How tokens are picked.
    pub fn sampling(mut self, sampling: Sampling) -> Self {
        self.sampling = sampling;
        self
    }

    /// Ends the reply after this many tokens, reasoning included.
    pub fn max_tokens(mut self, tokens: usize) -> Self {
        self.max_tokens = Some(tokens);
        self
    }

    /// Also ends the answer just before this text, however it is split into tokens. Reasoning and
    /// tool calls are not searched. There may be 256 stop strings of up to 1,024 bytes.
    pub fn stop(mut self, text: impl Into<String>) -> Self {
        self.stops.push(text.into());
        self
    }

    /// Keeps the answer within a grammar or JSON schema. It cannot be combined with tools.
    pub fn grammar(mut self, grammar: Grammar) -> Self {
        self.grammar = Some(grammar);
        self
    }

    /// Also offers this tool.
    pub fn tool(mut self, tool: Tool) -> Self {
        self.tools.push(tool);
        self
    }

    /// Whether the tools may, must or must not be called.
    pub fn tool_choice(mut self, choice: ToolChoice) -> Self {
        self.tool_choice = choice;
        self
    }

    /// Whether a model that can reason before it answers is asked to. By default it is.
    pub fn reasoning(mut self, enabled: bool) -> Self {
        self.no_reasoning = !enabled;
        self
    }

    /// Ends the model's reasoning after this many tokens of it, so that the model answers. The tag
    /// that closes the reasoning is written for it, and counts as generated.
    pub fn reasoning_budget(mut self, tokens: usize) -> Self {
        self.reasoning_budget = Some(tokens);
        self
    }

    /// Sets a variable of the chat template, such as `reasoning_effort`. Its text stays text, as a
    /// message's does. Setting `enable_thinking` is the same as [`reasoning`](Self::reasoning).
    pub fn template_var(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        match (name.into(), value.into()) {
            (name, Value::Bool(enabled)) if name == REASONING_VAR => self.reasoning(enabled),
            (name, value) => {
                self.template_vars.insert(name, value);
                self
            }
        }
    }

    /// Sends an [`Event::Token`](crate::Event::Token) for each token, with up to 256 alternatives.
    pub fn log_probabilities(mut self, top: usize) -> Self {
        self.log_probabilities = Some(top);
        self
    }

    /// Ends every reply with these options once `cancel` is triggered. Without it, each reply has
    /// a [handle of its own](crate::Reply::cancel_handle).
    pub fn cancel(mut self, cancel: &Cancel) -> Self {
        self.cancel = Some(cancel.clone());
        self
    }

    pub(crate) fn check(&self) -> Result<()> {
        require_in(
            "the number of stop strings",
            self.stops.len(),
            0..=MAX_STOPS,
        )?;
        for stop in &self.stops {
            require_in(
                "the length of a stop string",
                stop.len(),
                1..=MAX_STOP_BYTES,
            )?;
        }
        require_in(
            "the number of alternatives",
            self.log_probabilities.unwrap_or(0),
            0..=MAX_TOP,
        )?;
        require!(
            self.grammar.is_none() || self.tools.is_empty(),
            "a reply cannot have both a grammar and tools"
        );
        require!(
            self.tool_choice != ToolChoice::Required || !self.tools.is_empty(),
            "a tool call is required, but there are no tools"
        );
        let mut names = std::collections::HashSet::new();
        for tool in &self.tools {
            require!(
                names.insert(tool.name()),
                "two tools are named `{}`",
                tool.name()
            );
        }
        let mut variables = self.template_vars.iter();
        variables.try_for_each(|(name, value)| check_template_var(name, value))
    }

    /// As [`check`](Self::check), for a prompt that no chat template renders.
    pub(crate) fn check_raw(&self) -> Result<()> {
        for (setting, is_set) in [
            ("tools", !self.tools.is_empty()),
            ("reasoning budgets", self.reasoning_budget.is_some()),
            ("template variables", !self.template_vars.is_empty()),
        ] {
            require!(
                !is_set,
                "{setting} need a chat template, which a raw prompt does not use"
            );
        }
        self.check()
    }
}

fn check_template_var(name: &str, value: &Value) -> Result<()> {
    require!(
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'),
        "a template variable's name has letters, digits and `_`, and no digit first, unlike {name:?}"
    );
    require!(
        !RESERVED_VARS.contains(&name),
        "the template variable `{name}` comes from the conversation or the model, and cannot be set"
    );
    require!(
        name != REASONING_VAR,
        "the template variable `{name}` must be true or false, not {value}"
    );
    require_shallow("a template variable", value)
}
