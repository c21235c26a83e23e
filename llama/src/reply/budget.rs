//! Limits how long a model reasons, by writing the closing tag for it.

use super::thinking::Thinking;
use crate::chat::Layout;
use crate::{Error, Result, Token, Tokenizer};

#[derive(Debug)]
pub(super) struct ReasoningBudget {
    thinking: Thinking,
    /// The tokens of reasoning that may still be written, in all of a reply's blocks together.
    left: usize,
    closing: Vec<Token>,
    /// The rest of `closing`, once it has been started.
    forced: std::vec::IntoIter<Token>,
}

impl ReasoningBudget {
    /// `None` for a template that has no reasoning to limit.
    pub fn new(tokens: usize, layout: &Layout, tokenizer: &Tokenizer) -> Result<Option<Self>> {
        if !layout.thinks {
            return Ok(None);
        }
        let (start, ends) = (&layout.thinking_start, &layout.thinking_ends);
        let Some((thinking, end)) = Thinking::new(start, ends, &layout.opening).zip(ends.first())
        else {
            return Err(Error::Unsupported(
                "this chat template has no tags round its reasoning, which a budget needs".into(),
            ));
        };
        // In their training data, models see the closing tag at the start of a line.
        let mut closing = Vec::new();
        tokenizer.append_unprefixed(&format!("\n{}", end.trim_start()), true, &mut closing)?;
        Ok(Some(Self {
            thinking,
            left: tokens,
            closing,
            forced: Default::default(),
        }))
    }

    /// Counts the token that `transcript` now ends with.
    pub fn count(&mut self, transcript: &str) {
        if self.thinking.open {
            self.left = self.left.saturating_sub(1);
        }
        self.thinking.update(transcript);
    }

    /// Whether the model is still reasoning, with no tokens left for it.
    pub fn is_spent(&self) -> bool {
        self.thinking.open && self.left == 0 && self.forced.as_slice().is_empty()
    }

    /// Makes the next tokens those of the closing tag.
    pub fn close(&mut self) {
        self.forced = self.closing.clone().into_iter();
    }

    pub fn next_forced(&mut self) -> Option<Token> {
        self.forced.next()
    }
}
