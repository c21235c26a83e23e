//! Setting up a chat.

use serde_json::Value;

use super::{Chat, Conversation, Overflow, Template};
use crate::context::context_setters;
use crate::{ContextOptions, Message, Model, ReplyOptions, Result, Sampling, Tool};

/// The settings of a [`Chat`], from [`Model::chat`].
#[derive(Debug, Clone)]
#[must_use]
pub struct ChatBuilder {
    model: Model,
    context: ContextOptions,
    reply: ReplyOptions,
    system: Option<String>,
    template: Option<String>,
    overflow: Overflow,
}

impl Model {
    /// Starts setting up a conversation.
    pub fn chat(&self) -> ChatBuilder {
        ChatBuilder {
            model: self.clone(),
            context: ContextOptions::new(),
            reply: ReplyOptions::new(),
            system: None,
            template: None,
            overflow: Overflow::default(),
        }
    }

    /// Whether the model's own chat template has tool calls.
    pub fn supports_tools(&self) -> bool {
        Template::new(self, None).is_ok_and(|template| template.supports_tools())
    }
}

impl ChatBuilder {
    context_setters!();

    /// The system prompt, which becomes the first message of the history.
    pub fn system(mut self, prompt: impl Into<String>) -> Self {
        self.system = Some(prompt.into());
        self
    }

    /// A Jinja chat template to use in place of the model's. It is trusted, as code is.
    pub fn template(mut self, source: impl Into<String>) -> Self {
        self.template = Some(source.into());
        self
    }

    /// What to do when the context is full. By default it is an error.
    pub fn overflow(mut self, policy: Overflow) -> Self {
        self.overflow = policy;
        self
    }

    /// Replaces all the settings of replies, those of the next five methods included.
    pub fn reply_options(mut self, options: ReplyOptions) -> Self {
        self.reply = options;
        self
    }

    /// See [`ReplyOptions::sampling`].
    pub fn sampling(mut self, sampling: Sampling) -> Self {
        self.reply = self.reply.sampling(sampling);
        self
    }

    /// See [`ReplyOptions::max_tokens`].
    pub fn max_tokens(mut self, tokens: usize) -> Self {
        self.reply = self.reply.max_tokens(tokens);
        self
    }

    /// See [`ReplyOptions::tool`].
    pub fn tool(mut self, tool: Tool) -> Self {
        self.reply = self.reply.tool(tool);
        self
    }

    /// See [`ReplyOptions::reasoning_budget`].
    pub fn reasoning_budget(mut self, tokens: usize) -> Self {
        self.reply = self.reply.reasoning_budget(tokens);
        self
    }

    /// See [`ReplyOptions::template_var`].
    pub fn template_var(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.reply = self.reply.template_var(name, value);
        self
    }

    /// Reads the template and allocates the cache.
    pub fn build(self) -> Result<Chat> {
        self.reply.check()?;
        self.reply.sampling.check(self.model.tokenizer())?;
        self.model.require_generative()?;
        let template = Template::new(&self.model, self.template.as_deref())?;
        let context = self.model.context(&self.context.sequences(1))?;
        let conversation = Conversation {
            template,
            history: self.system.into_iter().map(Message::system).collect(),
            overflow: self.overflow,
            capacity: context.capacity(),
            options: ReplyOptions::new(),
        };
        Ok(Chat {
            context,
            conversation,
            options: self.reply,
            time: None,
        })
    }
}
