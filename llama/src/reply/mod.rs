//! Generating an answer: the parts that a chat, a plain context and the engine share.

mod answer;
mod budget;
mod event;
mod generation;
mod options;
mod output;
mod prefix;
#[cfg(test)]
mod scripted;
mod stops;
mod stream;
mod thinking;
mod transcript;

pub(crate) use event::finish;
pub use event::{Answer, Event, StopReason, Text, Usage};
pub(crate) use generation::Generation;
pub use options::{ReplyOptions, ToolChoice};
pub use stream::Reply;
