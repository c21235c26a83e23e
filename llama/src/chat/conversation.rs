//! A history, and how it is made to fit the context.

use std::ops::Range;

use super::{Prompt, Template};
use crate::{Answer, Error, Message, ReplyOptions, Result, Role, Token};

/// What a [`Chat`](crate::Chat) does when its context is full.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Overflow {
    /// A prompt that does not fit is [`Error::ContextFull`], and an answer that runs out of room
    /// ends with [`StopReason::ContextFull`](crate::StopReason::ContextFull).
    #[default]
    Error,
    /// The oldest turns are removed from the history, also in the middle of an answer. The system
    /// prompt and the latest turn stay. [`Event::Dropped`](crate::Event::Dropped) holds what went.
    ///
    /// What is left must be evaluated again, so enough goes to free half the context. The cost per
    /// turn then stays constant.
    DropOldest,
}

#[derive(Debug)]
pub(crate) struct Conversation {
    pub(super) template: Template,
    pub(super) history: Vec<Message>,
    pub(super) overflow: Overflow,
    pub(super) capacity: usize,
    /// The options of the reply under way.
    pub(super) options: ReplyOptions,
}

impl Conversation {
    /// The prompt for the next answer, and the messages that it has no room for.
    pub(super) fn next_prompt(&self) -> Result<(Prompt, Range<usize>)> {
        match self.render(0..0, self.capacity) {
            Err(full @ Error::ContextFull { .. }) => self.shorten(0)?.ok_or(full),
            prompt => Ok((prompt?, 0..0)),
        }
    }

    /// Drops turns to make room after `generated` tokens of an answer, and returns the new prompt
    /// and the dropped messages.
    pub fn make_room(&mut self, generated: usize) -> Result<Option<(Vec<Token>, Vec<Message>)>> {
        let shortened = self.shorten(generated)?;
        Ok(shortened
            .map(|(prompt, dropped)| (prompt.tokens, self.history.drain(dropped).collect())))
    }

    pub fn record(&mut self, answer: &Answer) {
        self.history.push(answer.clone().into());
    }

    /// The number of leading system messages, which are never dropped.
    pub(super) fn system_messages(&self) -> usize {
        self.history
            .iter()
            .take_while(|message| message.role == Role::System)
            .count()
    }

    /// Leaves out at least one turn. `None` if the policy forbids it, or no choice of turns fits.
    fn shorten(&self, reserved: usize) -> Result<Option<(Prompt, Range<usize>)>> {
        let first = self.system_messages();
        let later_turns: Vec<_> = (first + 1..self.history.len())
            .filter(|&index| self.history[index].role == Role::User)
            .collect();
        let (Overflow::DropOldest, Some(&latest)) = (self.overflow, later_turns.last()) else {
            return Ok(None);
        };
        let half = (self.capacity / 2).saturating_sub(reserved);
        let too_long = |&kept: &usize| self.render(first..kept, half).is_err();
        let kept = later_turns.get(later_turns.partition_point(too_long));
        let dropped = first..*kept.unwrap_or(&latest);
        match self.render(dropped.clone(), self.capacity.saturating_sub(reserved)) {
            Err(Error::ContextFull { .. }) => Ok(None),
            prompt => Ok(Some((prompt?, dropped))),
        }
    }

    fn render(&self, dropped: Range<usize>, capacity: usize) -> Result<Prompt> {
        let messages = self.history[..dropped.start]
            .iter()
            .chain(&self.history[dropped.end..]);
        self.template.render(messages, &self.options, capacity)
    }
}
