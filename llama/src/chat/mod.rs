//! Conversations.

mod arguments;
mod builder;
mod calls;
mod conversation;
mod markers;
mod message;
mod past_calls;
mod prompt;
#[cfg(test)]
mod round_trips;
mod saved;
#[cfg(test)]
mod styles;
mod syntax;
mod template;
mod time;
mod tool;
mod translate;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;

pub use builder::ChatBuilder;
pub(crate) use conversation::Conversation;
pub use conversation::Overflow;
pub use message::{Message, Role};
pub(crate) use prompt::{Layout, Parsed, Parser, Prompt};
pub(crate) use template::Template;
pub(crate) use time::LocalTime;
pub use tool::{Tool, ToolCall};

use crate::reply::Generation;
use crate::{
    Adapter, Context, Error, Grammar, Reply, ReplyOptions, Result, StopReason, ToolChoice,
};

/// A conversation with a model: a history, and a cache of it. Made by [`Model::chat`](crate::Model::chat).
///
/// Each reply evaluates only what the cache lacks, however the history has been changed. A chat
/// keeps its model alive, and may move between threads.
///
/// A template that prints the date keeps the one in the cache, so that the cache outlasts midnight.
/// It gets a new one after [`clear`](Self::clear), and whenever the cache is empty.
#[derive(Debug)]
pub struct Chat {
    context: Context,
    conversation: Conversation,
    options: ReplyOptions,
    /// The time that the cached prompt shows. A newer one would change the prompt near its start.
    time: Option<LocalTime>,
}

impl Chat {
    /// Adds the user's message and starts the answer, which joins the history when it ends.
    /// On an error here the history is unchanged.
    pub fn send(&mut self, text: impl Into<String>) -> Result<Reply<'_>> {
        self.start(Some(text.into()), self.options.clone())
    }

    /// As [`send`](Self::send), with other [`options`](Self::options) for this reply.
    pub fn send_with(
        &mut self,
        text: impl Into<String>,
        options: &ReplyOptions,
    ) -> Result<Reply<'_>> {
        self.start(Some(text.into()), options.clone())
    }

    /// Answers the history as it stands, such as after tool results or an edit.
    pub fn respond(&mut self) -> Result<Reply<'_>> {
        self.start(None, self.options.clone())
    }

    /// As [`respond`](Self::respond), with other [`options`](Self::options) for this reply.
    pub fn respond_with(&mut self, options: &ReplyOptions) -> Result<Reply<'_>> {
        self.start(None, options.clone())
    }

    /// Sends a message, and has the model answer with the JSON of a `T`.
    ///
    /// The model does not see the schema, so say in the message what the fields mean. An answer
    /// that is cut short is [`Error::Output`].
    pub fn extract<T: DeserializeOwned + JsonSchema>(
        &mut self,
        text: impl Into<String>,
    ) -> Result<T> {
        let mut options = self
            .options
            .clone()
            .grammar(Grammar::of::<T>()?)
            .tool_choice(ToolChoice::Auto);
        options.tools.clear();
        options.stops.clear();
        let answer = self.start(Some(text.into()), options)?.finish()?;
        let reason = match (answer.reason, serde_json::from_str(&answer.text)) {
            (StopReason::EndOfTurn, Ok(value)) => return Ok(value),
            (StopReason::EndOfTurn, Err(error)) => error.to_string(),
            (StopReason::Cancelled, _) => return Err(Error::Cancelled),
            _ => format!(
                "it was cut short after {} tokens",
                answer.usage.generated_tokens
            ),
        };
        Err(Error::Output {
            reason,
            text: answer.text,
        })
    }

    /// The messages so far, the system prompt first.
    pub fn history(&self) -> &[Message] {
        &self.conversation.history
    }

    /// The messages, to change in any way.
    pub fn history_mut(&mut self) -> &mut Vec<Message> {
        &mut self.conversation.history
    }

    /// Adds a message without answering it.
    pub fn push(&mut self, message: Message) {
        self.conversation.history.push(message);
    }

    /// Forgets everything but the system prompt.
    pub fn clear(&mut self) {
        let kept = self.conversation.system_messages();
        self.conversation.history.truncate(kept);
        self.time = None;
    }

    /// The settings that replies have by default.
    pub fn options(&self) -> &ReplyOptions {
        &self.options
    }

    /// Changes the settings of later replies.
    pub fn set_options(&mut self, options: ReplyOptions) {
        self.options = options;
    }

    /// See [`Context::set_adapters`]. The history stays, and the next reply evaluates it again.
    pub fn set_adapters(&mut self, adapters: &[(Adapter, f32)]) -> Result<()> {
        self.context.set_adapters(adapters)
    }

    /// The context, whose sequence 0 is the cache of this conversation.
    pub fn context(&self) -> &Context {
        &self.context
    }

    fn start(&mut self, text: Option<String>, options: ReplyOptions) -> Result<Reply<'_>> {
        let length = self.conversation.history.len();
        self.conversation.history.extend(text.map(Message::user));
        self.conversation.options = options;
        let generation = self
            .prepare()
            .inspect_err(|_| self.conversation.history.truncate(length))?;
        Ok(Reply::new(
            &mut self.context,
            0,
            generation,
            Some(&mut self.conversation),
        ))
    }

    fn prepare(&mut self) -> Result<Generation> {
        if self.time.is_none() || self.context.tokens(0)?.is_empty() {
            self.time = Some(LocalTime::now()?);
        }
        self.conversation.options.time = self.time.clone();
        let (prompt, dropped) = self.conversation.next_prompt()?;
        let mut generation =
            Generation::chat(self.context.model(), prompt, &self.conversation.options)?;
        generation.attach(&mut self.context, 0)?;
        generation.report_dropped(self.conversation.history.drain(dropped).collect());
        Ok(generation)
    }
}
