//! What a reply reports as it goes.

use crate::{Error, LogProbabilities, Message, Result, ToolCall};

/// One step of a [`Reply`](crate::Reply) or a [`Response`](crate::Response).
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// Part of the prompt has been evaluated. Tokens that were already cached are not counted.
    Prefill {
        /// The tokens evaluated so far.
        done: usize,
        /// The tokens to evaluate.
        total: usize,
    },
    /// More of the answer. Always whole characters, and never part of a stop string.
    Text(String),
    /// More of the model's reasoning.
    Reasoning(String),
    /// A whole tool call. Calls come just before the end.
    ToolCall(ToolCall),
    /// A token was sampled. Sent only under [`log_probabilities`](crate::ReplyOptions::log_probabilities).
    Token(LogProbabilities),
    /// These messages left the history to make room, under [`Overflow::DropOldest`](crate::Overflow).
    Dropped(Vec<Message>),
    /// The last event, unless an error comes in its place.
    End(Answer),
}

/// A finished reply.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Answer {
    /// The answer, without reasoning, tool calls or stop string. It is empty if the reply ended
    /// while the model was reasoning.
    pub text: String,
    /// The model's reasoning, if it has any.
    pub reasoning: String,
    /// The tools that it calls. A call that was cut short is left out.
    pub tool_calls: Vec<ToolCall>,
    /// Why it ended.
    pub reason: StopReason,
    /// What it cost.
    pub usage: Usage,
    /// How many messages left the history to make room: see [`Event::Dropped`].
    pub dropped_messages: usize,
}

/// Why a reply ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum StopReason {
    /// The model ended its turn.
    EndOfTurn,
    /// It wrote one of the stop strings.
    StopString,
    /// It reached [`max_tokens`](crate::ReplyOptions::max_tokens).
    MaxTokens,
    /// The context has no room for more.
    ContextFull,
    /// It was cancelled.
    Cancelled,
}

/// The token counts of a reply.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The whole prompt, history included.
    pub prompt_tokens: usize,
    /// How many of those were in the cache, and so were not evaluated.
    pub cached_tokens: usize,
    /// The tokens sampled, the one that ends the turn included.
    pub generated_tokens: usize,
}

/// Only the text of a reply's events, and its error if there is one.
#[derive(Debug)]
#[must_use = "nothing is read until it is iterated"]
pub struct Text<Events>(pub(crate) Events);

impl<Events: Iterator<Item = Result<Event>>> Iterator for Text<Events> {
    type Item = Result<String>;

    fn next(&mut self) -> Option<Self::Item> {
        self.0.find_map(|event| match event {
            Ok(Event::Text(text)) => Some(Ok(text)),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        })
    }
}

pub(crate) fn finish(events: impl Iterator<Item = Result<Event>>) -> Result<Answer> {
    for event in events {
        if let Event::End(answer) = event? {
            return Ok(answer);
        }
    }
    Err(Error::InvalidArgument(
        "the reply's last event was already read".into(),
    ))
}
