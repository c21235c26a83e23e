//! A reply that is generated as it is read.

use std::iter::FusedIterator;
use std::mem;

use super::{Generation, Text};
use crate::chat::Conversation;
use crate::{
    Answer, Batch, Cancel, Context, Error, Event, ReplyOptions, Result, StopReason, Token,
};

/// A reply under way: an iterator of [`Event`]s that does the work as it is read.
///
/// Dropping it stops the answer. A chat's history then keeps what was written so far.
#[derive(Debug)]
#[must_use = "nothing is generated until the reply is read"]
pub struct Reply<'a> {
    context: &'a mut Context,
    sequence: usize,
    /// Records the answer when it ends. `None` after that, and for a raw prompt.
    conversation: Option<&'a mut Conversation>,
    generation: Generation,
    batch: Batch,
    failed: bool,
}

impl Context {
    /// Continues a prompt as it is, with no chat template. The sequence comes to hold the prompt
    /// and the answer, and whatever prefix of the prompt it already holds is not evaluated again.
    ///
    /// The reply is stopped by its own [`cancel_handle`](Reply::cancel_handle), not the context's.
    pub fn generate(
        &mut self,
        sequence: usize,
        prompt: &[Token],
        options: &ReplyOptions,
    ) -> Result<Reply<'_>> {
        let mut generation = Generation::raw(self.model(), prompt, self.capacity(), options)?;
        generation.attach(self, sequence)?;
        Ok(Reply::new(self, sequence, generation, None))
    }

    /// As [`generate`](Self::generate), for plain text. Text that spells a control token stays text.
    pub fn generate_text(
        &mut self,
        sequence: usize,
        prompt: &str,
        options: &ReplyOptions,
    ) -> Result<Reply<'_>> {
        let tokenizer = self.model().tokenizer();
        tokenizer.require_room(prompt.len(), self.capacity())?;
        self.generate(sequence, &tokenizer.encode_prompt(prompt)?, options)
    }
}

impl<'a> Reply<'a> {
    /// The generation must be attached to the sequence.
    pub(crate) fn new(
        context: &'a mut Context,
        sequence: usize,
        generation: Generation,
        conversation: Option<&'a mut Conversation>,
    ) -> Self {
        Self {
            context,
            sequence,
            conversation,
            generation,
            batch: Batch::new(),
            failed: false,
        }
    }

    /// Only the answer's text, piece by piece.
    pub fn text(self) -> Text<Self> {
        Text(self)
    }

    /// Generates the rest, and returns the whole answer.
    pub fn finish(self) -> Result<Answer> {
        super::finish(self)
    }

    /// A handle that ends this reply from any thread, with [`StopReason::Cancelled`].
    pub fn cancel_handle(&self) -> Cancel {
        self.generation.cancel.clone()
    }

    /// Evaluates one chunk of the prompt, or one token of the answer.
    fn step(&mut self) -> Result<()> {
        match self.generation.stop_reason(self.context.capacity()) {
            Some(StopReason::ContextFull) if self.make_room()? => return Ok(()),
            Some(reason) => return self.generation.end(reason),
            None => {}
        }
        self.batch.clear();
        self.generation
            .schedule(&mut self.batch, self.sequence, self.context.chunk_size);
        let context_cancel = mem::replace(&mut self.context.cancel, self.generation.cancel.clone());
        let result = match self.context.decode(&self.batch) {
            Ok(outputs) => self.generation.advance(outputs.get(0)),
            Err(Error::Cancelled) => self.generation.end(StopReason::Cancelled),
            Err(error) => Err(error),
        };
        self.context.cancel = context_cancel;
        result
    }

    /// Drops old turns under an answer that has filled the context, if the chat allows it.
    fn make_room(&mut self) -> Result<bool> {
        let Some(conversation) = &mut self.conversation else {
            return Ok(false);
        };
        let Some((prompt, dropped)) = conversation.make_room(self.generation.generated_tokens())?
        else {
            return Ok(false);
        };
        self.generation.report_dropped(dropped);
        self.generation
            .replace_prompt(prompt, self.context, self.sequence)?;
        Ok(true)
    }

    /// Ends the answer where it stands, if it has not ended, and adds it to the history.
    fn close(&mut self) {
        let Some(conversation) = self.conversation.take() else {
            return;
        };
        if !matches!(self.generation.events.back(), Some(Event::End(_))) {
            // An answer that is cut short cannot fail to parse.
            let _ = self.generation.end(StopReason::Cancelled);
        }
        if let Some(Event::End(answer)) = self.generation.events.back_mut() {
            conversation.record(answer);
        }
    }
}

impl Iterator for Reply<'_> {
    type Item = Result<Event>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.generation.events.is_empty() && !self.generation.has_ended() && !self.failed {
            if let Err(error) = self.step() {
                self.failed = true;
                self.close();
                self.generation.events.clear();
                return Some(Err(error));
            }
            if self.generation.has_ended() {
                self.close();
            }
        }
        self.generation.events.pop_front().map(Ok)
    }
}

impl FusedIterator for Reply<'_> {}

impl Drop for Reply<'_> {
    fn drop(&mut self) {
        self.close();
    }
}
