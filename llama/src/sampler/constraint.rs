//! A grammar at work in a sampler.

use std::fmt;
use std::sync::Arc;

use llguidance::Matcher;

use super::triggers::{Sighting, Triggers};
use crate::grammar::vocabulary::{Vocabulary, summary};
use crate::{Error, Model, Result, Token, Tokenizer};

/// llguidance renews its limit on work only when it computes a mask.
const MAX_TOKENS_WITHOUT_MASK: usize = 512;

pub(crate) struct Constraint {
    matcher: Matcher,
    vocabulary: Arc<Vocabulary>,
    /// Set until the text starts a tool call, if the grammar covers only those.
    triggers: Option<Triggers>,
    tokens_since_mask: usize,
}

impl Constraint {
    /// A grammar in Lark, which holds from the next token.
    pub fn new(lark: String, model: &Model) -> Result<Self> {
        let vocabulary = model.vocabulary()?;
        let invalid = |error| Error::InvalidArgument(format!("invalid grammar: {error}"));
        Ok(Self {
            matcher: vocabulary.compile(lark).map_err(invalid)?,
            vocabulary,
            triggers: None,
            tokens_since_mask: 0,
        })
    }

    /// Leaves the text free until a trigger, where the grammar starts.
    pub fn wait_for(&mut self, triggers: Triggers) {
        self.triggers = Some(triggers);
    }

    pub fn is_waiting(&self) -> bool {
        self.triggers.is_some()
    }

    /// Moves past `text` if the grammar allows it, and tells whether it does.
    pub fn try_feed(&mut self, text: &[u8]) -> Result<bool> {
        let tokens = self.vocabulary.spell(text);
        let is_allowed = self.allows_all(&tokens)?;
        if is_allowed && !tokens.is_empty() {
            self.matcher.consume_tokens(&tokens).map_err(too_complex)?;
        }
        Ok(is_allowed)
    }

    fn allows_all(&mut self, tokens: &[Token]) -> Result<bool> {
        let allowed = self.matcher.validate_tokens(tokens).map_err(too_complex)?;
        Ok(allowed == tokens.len())
    }

    /// Whether this token, which must be in range, may come next.
    pub fn allows(&mut self, token: Token, tokenizer: &Tokenizer) -> Result<bool> {
        let is_end = self.vocabulary.ends.contains(&token);
        match &self.triggers {
            None if is_end => self.matcher.is_accepting().map_err(too_complex),
            None => self.allows_all(&[token]),
            Some(_) if is_end => Ok(true),
            Some(triggers) => match triggers.look(tokenizer.piece(token)?) {
                Sighting::Text => Ok(true),
                Sighting::Forbidden => Ok(false),
                Sighting::Call(start) => self.allows_all(&self.vocabulary.spell(&start)),
            },
        }
    }

    /// Bans, in a row of logits, every token that may not come next.
    pub fn mask(&mut self, logits: &mut [f32]) -> Result<()> {
        self.tokens_since_mask = 0;
        let mut mask = self.matcher.compute_mask_or_eos().map_err(too_complex)?;
        let may_end = self.matcher.is_accepting().map_err(too_complex)?;
        for &end in &self.vocabulary.ends {
            mask.set(end as usize, may_end);
        }
        for (block, &bits) in logits.chunks_mut(32).zip(mask.as_slice()) {
            match bits {
                0 => block.fill(f32::NEG_INFINITY),
                u32::MAX => {}
                _ => (0..block.len())
                    .filter(|bit| bits >> bit & 1 == 0)
                    .for_each(|bit| block[bit] = f32::NEG_INFINITY),
            }
        }
        Ok(())
    }

    /// Moves past a token.
    pub fn advance(&mut self, token: Token, tokenizer: &Tokenizer) -> Result<()> {
        if self.vocabulary.ends.contains(&token) {
            return Ok(());
        }
        if let Some(triggers) = &mut self.triggers {
            let piece = tokenizer.piece(token)?;
            let sighting = triggers.look(piece);
            triggers.push(piece);
            if let Sighting::Call(start) = sighting
                && self.try_feed(&start)?
            {
                self.triggers = None;
            }
            return Ok(());
        }
        self.matcher.consume_token(token).map_err(too_complex)?;
        self.tokens_since_mask += 1;
        if self.tokens_since_mask >= MAX_TOKENS_WITHOUT_MASK {
            self.mask(&mut [])?;
        }
        Ok(())
    }
}

fn too_complex(error: impl fmt::Display) -> Error {
    let reason = summary(&error.to_string());
    Error::Unsupported(format!("the grammar cannot be followed further: {reason}"))
}

impl fmt::Debug for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Constraint");
        fields.field("triggers", &self.triggers);
        fields.finish_non_exhaustive()
    }
}
