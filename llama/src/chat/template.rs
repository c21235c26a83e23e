//! Renders conversations with a Jinja chat template.

use std::sync::OnceLock;

use llama_sys as sys;
use serde::Deserialize;
use serde_json::{Value, json};

use super::calls::CallRules;
use super::markers::Markers;
use super::past_calls;
use super::prompt::{Layout, Parser, Prompt, Trigger};
use super::syntax::Syntax;
use crate::error::{require, require_fit};
use crate::native::{self, Owned};
use crate::{Error, Message, Model, ReplyOptions, Result, Tool, ToolCall, ToolChoice};

const MAX_TEMPLATE_BYTES: usize = 1 << 20;
const READ: &str = "read the chat template";
const RENDER: &str = "apply the chat template";
/// Words that no template holds, to look for in a trial prompt.
const TRIAL_MESSAGE: &str = "quixoticmessage";
const TRIAL_TOOL: &str = "quixotictool";

#[derive(Debug)]
pub(crate) struct Template {
    raw: Owned<sys::common_chat_templates>,
    capabilities: Capabilities,
    /// Set once a trial has shown that messages, or tools, reach the prompt.
    shows_messages: OnceLock<()>,
    shows_tools: OnceLock<()>,
    /// The templates of Hermes and Command R+ take the type name `null` for a list of types, and fail.
    shows_null: bool,
    markers: Markers,
    model: Model,
}

#[derive(Debug, Deserialize)]
struct Capabilities {
    supports_tool_calls: bool,
    supports_parallel_tool_calls: bool,
}

impl Template {
    /// Without a `source`, the model's own.
    pub fn new(model: &Model, source: Option<&str>) -> Result<Self> {
        model.tokenizer().require_text()?;
        let text = match source {
            Some(source) => source.to_owned(),
            // llama.cpp would fall back on ChatML, which a base model has never seen.
            None => {
                model.chat_template().ok_or_else(Self::missing)?
                    + &model.named_template(c"tool_use").unwrap_or_default()
            }
        };
        require!(
            (1..=MAX_TEMPLATE_BYTES).contains(&text.len()),
            "the chat template is empty, or larger than 1 MiB"
        );
        let completed = past_calls::complete(&text)
            .filter(|_| source.is_some() || model.named_template(c"tool_use").is_none());
        let source = completed.as_deref().or(source);
        // SAFETY: the model is live and has a tokenizer. The JSON is read before the next call.
        let (raw, capabilities) = unsafe {
            let parse =
                || sys::lrs_chat_template_new(model.as_ptr(), native::text(source.unwrap_or("")));
            let raw = Owned::new(READ, parse, sys::lrs_chat_template_free)?;
            let capabilities =
                native::json(READ, || sys::lrs_chat_template_capabilities(raw.as_ptr()))?;
            (raw, capabilities)
        };
        let markers = Markers::new(model.tokenizer(), &text)?;
        Ok(Self {
            raw,
            capabilities,
            shows_messages: OnceLock::new(),
            shows_tools: OnceLock::new(),
            shows_null: !text.contains("json_spec.type is iterable"),
            markers,
            model: model.clone(),
        })
    }

    pub fn missing() -> Error {
        Error::Unsupported("this model has no chat template: give it one, or a raw prompt".into())
    }

    pub fn supports_tools(&self) -> bool {
        self.require_tools(&ReplyOptions::new()).is_ok()
    }

    pub(super) fn has_parallel_calls(&self) -> bool {
        self.capabilities.supports_parallel_tool_calls
    }

    fn require_tools(&self, options: &ReplyOptions) -> Result<()> {
        let refuse = |reason: &str| Err(Error::Unsupported(format!("this chat template {reason}")));
        if !self.capabilities.supports_tool_calls {
            return refuse("has no tool calls");
        }
        if self.shows_tools.get().is_none() {
            let schema = json!({"type": "object", "properties": {}});
            let tool = Tool::with_schema(TRIAL_TOOL, "A tool", &schema)?;
            if self.omits(TRIAL_TOOL, vec![tool], options) {
                return refuse("never shows the tools to the model");
            }
            self.shows_tools.get_or_init(|| ());
        }
        Ok(())
    }

    fn require_messages(&self, options: &ReplyOptions) -> Result<()> {
        if self.shows_messages.get().is_none() {
            require!(
                !self.omits(TRIAL_MESSAGE, Vec::new(), options),
                "the chat template never shows the message to the model: \
                it must be Jinja source that prints the content of `messages`"
            );
            self.shows_messages.get_or_init(|| ());
        }
        Ok(())
    }

    /// Whether the prompt for a trial message lacks `word`. A template may refuse the trial itself.
    fn omits(&self, word: &str, tools: Vec<Tool>, options: &ReplyOptions) -> bool {
        let mut trial = ReplyOptions::new();
        (trial.tools, trial.template_vars) = (tools, options.template_vars.clone());
        let request = self.request(&[&Message::user(TRIAL_MESSAGE)], &trial);
        let rendered = request.and_then(|request| self.apply(&request));
        rendered.is_ok_and(|(_, layout)| {
            let text = String::from_iter(layout.parts.into_iter().map(|part| part.text));
            !text.to_lowercase().contains(word)
        })
    }

    /// The prompt for the next answer, or [`Error::ContextFull`] if it has over `capacity` tokens.
    pub fn render<'a>(
        &self,
        messages: impl Iterator<Item = &'a Message>,
        options: &ReplyOptions,
        capacity: usize,
    ) -> Result<Prompt> {
        let (messages, tokenizer) = (Vec::from_iter(messages), self.model.tokenizer());
        // A template may leave out earlier text, but not the message that it is to answer.
        let latest = messages
            .last()
            .map_or(0, |message| message.content.trim().len());
        tokenizer.require_room(latest, capacity)?;
        options.check()?;
        self.require_messages(options)?;
        if !options.tools.is_empty() {
            self.require_tools(options)?;
        }
        let mut request = self.request(&messages, options)?;
        let (raw, layout) = self.apply(&request)?;
        tokenizer.require_room(
            layout.parts.iter().map(|part| part.text.len()).sum(),
            capacity,
        )?;
        let mut tokens = self.markers.tokenize(tokenizer, &layout.parts)?;
        tokenizer.ensure_start(&mut tokens);
        require_fit(tokens.len(), capacity)?;

        let syntax = layout.syntax.as_ref();
        if !options.tools.is_empty() && syntax.is_none_or(|syntax| syntax.calls().next().is_none())
        {
            return Err(Error::Unsupported(
                "this chat template writes tool calls in a style that cannot be read".into(),
            ));
        }
        let markers = Vec::from_iter(layout.triggers.iter().filter_map(|trigger| match trigger {
            Trigger::Word(word) => Some(word.trim_end().to_owned()),
            Trigger::Pattern(_) => None,
        }));
        // With no marker, the parser takes any `{` for a call. Command R+'s expects its opening twice.
        let misreads_text = layout.triggers.is_empty()
            || layout.opening.ends_with("<|CHATBOT_TOKEN|>") && !layout.thinks;
        let mut text_only = None;
        if !options.tools.is_empty() && request["tool_choice"] == "auto" && misreads_text {
            request["tool_choice"] = "none".into();
            text_only = Some(self.apply(&request)?.0);
        }
        let rules = CallRules {
            tools: options.tools.clone(),
            choice: options.tool_choice,
            has_bare_values: syntax.is_some_and(Syntax::has_bare_values),
        };
        Ok(Prompt {
            tokens,
            layout,
            parser: Parser {
                raw,
                text_only,
                markers,
                rules,
            },
        })
    }

    fn apply(&self, request: &Value) -> Result<(Owned<sys::lrs_chat_prompt>, Layout)> {
        let (request, vocabulary) = (request.to_string(), self.model.tokenizer().as_ptr());
        // SAFETY: both objects are live, and the prompt copies what it needs. The JSON is read before
        // the next call.
        unsafe {
            let render =
                || sys::lrs_chat_prompt_new(self.raw.as_ptr(), vocabulary, native::text(&request));
            let raw = Owned::new(RENDER, render, sys::lrs_chat_prompt_free)?;
            let layout = native::json(RENDER, || sys::lrs_chat_prompt_describe(raw.as_ptr()))?;
            Ok((raw, layout))
        }
    }

    fn request(&self, messages: &[&Message], options: &ReplyOptions) -> Result<Value> {
        let messages = messages.iter().map(|message| self.to_openai(message));
        let messages: Vec<_> = messages.collect::<Result<_>>()?;
        require!(!messages.is_empty(), "there is no message to answer");
        let (tools, grammar) = (options.tools.iter(), options.grammar.as_ref());
        let schema = grammar.map(|grammar| grammar.schema());
        let schema_text = schema.flatten().map(|schema| {
            // llama.cpp takes a schema with no keywords for none.
            let root = &schema.document.root;
            match root
                .as_object()
                .is_some_and(|keywords| !keywords.is_empty())
            {
                true => self.markers.escape(root.clone()).to_string(),
                false => json!({"allOf": [root]}).to_string(),
            }
        });
        Ok(json!({
            "messages": messages,
            "tools": Value::from_iter(tools.clone().map(Tool::to_outline)),
            "shown_tools": self.markers.escape(tools.map(|tool| tool.to_openai(self.shows_null)).collect()),
            // A forbidden call must be read as a call too, or it would pass for text.
            "tool_choice": match options.tool_choice {
                ToolChoice::None => ToolChoice::Auto,
                choice => choice,
            },
            "variables": self.markers.escape(options.template_vars.clone().into()),
            "time": options.time.clone().map_or_else(super::LocalTime::now, Ok)?,
            "parallel_tool_calls": self.has_parallel_calls(),
            "schema": schema_text.unwrap_or_default(),
            // A GBNF grammar holds from the first token, which leaves no room to reason.
            "thinking": !options.no_reasoning && !matches!(schema, Some(None)),
        }))
    }

    fn to_openai(&self, message: &Message) -> Result<Value> {
        message.check()?;
        let call = |call: &ToolCall| {
            let function = json!({"name": call.name, "arguments": call.arguments});
            json!({"type": "function", "id": call.id, "function": function})
        };
        let mut json = json!({"role": message.role, "content": message.content});
        if !message.reasoning.is_empty() {
            json["reasoning_content"] = message.reasoning.as_str().into();
        }
        if !message.tool_calls.is_empty() {
            json["tool_calls"] = message.tool_calls.iter().map(call).collect();
        }
        if let Some(call) = &message.answers {
            json["name"] = call.name.as_str().into();
            json["tool_call_id"] = call.id.as_str().into();
        }
        Ok(self.markers.escape(json))
    }
}
