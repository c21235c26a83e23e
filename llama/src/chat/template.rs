//! Renders conversations with a Jinja chat template.

use llama_sys as sys;
use serde::Deserialize;
use serde_json::{Value, json};

use super::markers::Markers;
use super::prompt::{Layout, Parser, Prompt};
use crate::error::{require, require_fit};
use crate::native::{self, Owned};
use crate::{Error, Message, Model, ReplyOptions, Result, ToolCall};

const MAX_TEMPLATE_BYTES: usize = 1 << 20;
const READ: &str = "read the chat template";

#[derive(Debug)]
pub(crate) struct Template {
    raw: Owned<sys::common_chat_templates>,
    capabilities: Capabilities,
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
            markers,
            model: model.clone(),
        })
    }

    pub fn missing() -> Error {
        Error::Unsupported("this model has no chat template: give it one, or a raw prompt".into())
    }

    pub fn supports_tools(&self) -> bool {
        self.capabilities.supports_tool_calls
    }

    /// The prompt for the next answer, or [`Error::ContextFull`] if it has over `capacity` tokens.
    pub fn render<'a>(
        &self,
        messages: impl Iterator<Item = &'a Message>,
        options: &ReplyOptions,
        capacity: usize,
    ) -> Result<Prompt> {
        const RENDER: &str = "apply the chat template";
        let (messages, tokenizer) = (Vec::from_iter(messages), self.model.tokenizer());
        // A template may leave out earlier text, but not the message that it is to answer.
        let latest = messages
            .last()
            .map_or(0, |message| message.content.trim().len());
        tokenizer.require_room(latest, capacity)?;
        let request = self.request(messages.into_iter(), options)?.to_string();
        // SAFETY: both objects are live, and the prompt copies what it needs. The JSON is read before
        // the next call.
        let (raw, layout): (_, Layout) = unsafe {
            let render = || {
                sys::lrs_chat_prompt_new(
                    self.raw.as_ptr(),
                    tokenizer.as_ptr(),
                    native::text(&request),
                )
            };
            let raw = Owned::new(RENDER, render, sys::lrs_chat_prompt_free)?;
            let layout = native::json(RENDER, || sys::lrs_chat_prompt_describe(raw.as_ptr()))?;
            (raw, layout)
        };
        tokenizer.require_room(
            layout.parts.iter().map(|part| part.text.len()).sum(),
            capacity,
        )?;
        let mut tokens = self.markers.tokenize(tokenizer, &layout.parts)?;
        tokenizer.ensure_start(&mut tokens);
        require_fit(tokens.len(), capacity)?;
        Ok(Prompt {
            tokens,
            layout,
            parser: Parser::new(raw),
        })
    }

    fn request<'a>(
        &self,
        messages: impl Iterator<Item = &'a Message>,
        options: &ReplyOptions,
    ) -> Result<Value> {
        options.check()?;
        if !options.tools.is_empty() && !self.supports_tools() {
            return Err(Error::Unsupported(
                "this chat template has no tool calls".into(),
            ));
        }
        let messages: Vec<_> = messages
            .map(|message| self.to_openai(message))
            .collect::<Result<_>>()?;
        require!(!messages.is_empty(), "there is no message to answer");
        let tools = options.tools.iter().map(|tool| tool.to_openai()).collect();
        let schema = options
            .grammar
            .as_ref()
            .map(|grammar| grammar.schema.as_ref());
        Ok(json!({
            "messages": messages,
            "tools": self.markers.escape(tools),
            "tool_choice": options.tool_choice,
            "variables": self.markers.escape(options.template_vars.clone().into()),
            "time": options.time.clone().map_or_else(super::LocalTime::now, Ok)?,
            "parallel_tool_calls": self.capabilities.supports_parallel_tool_calls,
            "schema": schema.flatten().map(Value::to_string).unwrap_or_default(),
            // A GBNF grammar holds from the first token, which leaves no room to reason.
            "thinking": !options.no_reasoning && schema != Some(None),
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
