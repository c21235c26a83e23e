//! What a template says about the answer to come: how to constrain it, stop it and parse it.

use std::hash::{BuildHasher, RandomState};

use llama_sys as sys;
use serde::Deserialize;

use super::markers::{BREAK, Part};
use crate::native::{self, Owned};
use crate::sampler::Triggers;
use crate::{Error, Grammar, Result, Sampler, Token, Tokenizer, ToolCall};

/// llama.cpp's parsers recurse into nested values, with no limit.
const STACK_PER_BRACKET: usize = 32 << 10;

/// A rendered prompt.
#[derive(Debug)]
pub(crate) struct Prompt {
    pub tokens: Vec<Token>,
    pub layout: Layout,
    pub parser: Parser,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Layout {
    pub(super) parts: Vec<Part>,
    /// The start of the model's turn, which the prompt ends with.
    pub opening: String,
    /// Empty if the answer is free. Without triggers, it starts at `opening`.
    pub grammar: String,
    triggers: Vec<Trigger>,
    pub stops: Vec<String>,
    pub thinks: bool,
    pub thinking_start: String,
    pub thinking_ends: Vec<String>,
}

#[derive(Debug, Deserialize)]
struct Trigger {
    pattern: String,
    /// Set if the pattern is this literal text.
    word: Option<String>,
}

impl Layout {
    /// Whether the grammar sleeps until the model starts a tool call.
    pub fn is_lazy(&self) -> bool {
        !self.grammar.is_empty() && !self.triggers.is_empty()
    }

    pub fn constrain(&self, sampler: Sampler, tokenizer: &Tokenizer) -> Result<Sampler> {
        if self.grammar.is_empty() {
            return Ok(sampler);
        }
        let mut triggers = Triggers::default();
        for trigger in &self.triggers {
            match tokenizer.encode_special(trigger.word.as_deref().unwrap_or(""))?[..] {
                [token] if tokenizer.is_special(token) => triggers.tokens.push(token),
                _ => triggers.patterns.push(trigger.pattern.clone()),
            }
        }
        let grammar = Grammar::gbnf(&self.grammar.replace(BREAK, ""))?;
        let mut sampler = sampler.constrain_after(&grammar, &triggers)?;
        if !self.is_lazy() {
            let mut opening = Vec::new();
            tokenizer.append_unprefixed(&self.opening, true, &mut opening)?;
            for token in opening {
                // To a grammar an end token is the end, so one in the opening goes in as its text.
                let mut spelled = vec![token];
                if tokenizer.is_end(token) {
                    spelled.clear();
                    tokenizer.append_unprefixed(
                        &tokenizer.decode(&[token])?,
                        false,
                        &mut spelled,
                    )?;
                }
                spelled
                    .into_iter()
                    .try_for_each(|token| sampler.replay(token))?;
            }
        }
        Ok(sampler)
    }
}

/// Reads an answer in the style of the template that it was made from.
#[derive(Debug)]
pub(crate) struct Parser(Owned<sys::lrs_chat_prompt>);

// SAFETY: parsing only reads the prompt.
unsafe impl Sync for Parser {}

#[derive(Debug, Deserialize)]
pub(crate) struct Parsed {
    pub content: String,
    pub reasoning: String,
    tool_calls: Vec<ParsedCall>,
}

#[derive(Debug, Deserialize)]
struct ParsedCall {
    id: String,
    name: String,
    arguments: String,
}

impl Parser {
    pub(super) fn new(raw: Owned<sys::lrs_chat_prompt>) -> Self {
        Self(raw)
    }

    fn as_ptr(&self) -> *const sys::lrs_chat_prompt {
        self.0.as_ptr()
    }

    /// `starts` has, for each byte of `text`, the token that starts there or -1.
    pub fn parse(&self, text: &str, starts: &[i32], partial: bool) -> Result<Parsed> {
        assert_eq!(text.len(), starts.len());
        let brackets = text.matches(['[', '{', '(', '<']).count();
        // SAFETY: there is a token for each byte, and parsing does not change the prompt.
        let parsed = native::with_stack(brackets * STACK_PER_BRACKET, || unsafe {
            native::json("parse the answer", || {
                sys::lrs_chat_prompt_parse(
                    self.as_ptr(),
                    native::text(text),
                    starts.as_ptr(),
                    partial,
                )
            })
        });
        parsed.map_err(|error| Error::Output {
            reason: error.to_string(),
            text: text.to_owned(),
        })
    }
}

impl Parsed {
    /// Unless the answer is `whole`, its last call may have been cut short, and is left out.
    pub fn calls(&self, whole: bool) -> Result<Vec<ToolCall>> {
        let count = self.tool_calls.len().saturating_sub(usize::from(!whole));
        let calls = self.tool_calls[..count].iter().map(ParsedCall::to_call);
        calls.filter(|call| whole || call.is_ok()).collect()
    }
}

impl ParsedCall {
    fn to_call(&self) -> Result<ToolCall> {
        let text = if self.arguments.trim().is_empty() {
            "{}"
        } else {
            &self.arguments
        };
        let arguments = serde_json::from_str(text).map_err(|error| Error::Output {
            reason: format!("the arguments of `{}`: {error}", self.name),
            text: text.to_owned(),
        })?;
        let id = match self.id.as_str() {
            // Mistral's templates insist on nine letters or digits.
            "" => format!("{:09x}", RandomState::new().hash_one(()) >> 28),
            id => id.to_owned(),
        };
        Ok(ToolCall {
            id,
            name: self.name.clone(),
            arguments,
        })
    }
}
