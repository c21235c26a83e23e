//! What a template says about the answer to come: how to constrain it, stop it and parse it.

use fancy_regex::escape;
use llama_sys as sys;
use serde::Deserialize;

use super::calls::{CallRules, ParsedCall};
use super::markers::Part;
use super::syntax::Syntax;
use super::translate::translate;
use crate::native::{self, Owned};
use crate::sampler::{Constraint, Triggers};
use crate::{Error, Grammar, Model, Result, Sampler, Token, ToolCall, ToolChoice};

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
    /// Set if there are tools or a schema. Its root starts at `opening`.
    pub(super) syntax: Option<Syntax>,
    /// What starts a tool call, when the model may choose.
    pub(super) triggers: Vec<Trigger>,
    pub stops: Vec<String>,
    pub thinks: bool,
    pub thinking_start: String,
    pub thinking_ends: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Trigger {
    Word(String),
    Pattern(String),
}

impl Prompt {
    /// Holds the answer to `grammar`, or its calls to the schemas of their tools. Also tells whether
    /// the answer is in the template's syntax, which a grammar can take the place of.
    pub fn constrain(
        &self,
        sampler: Sampler,
        model: &Model,
        grammar: Option<&Grammar>,
    ) -> Result<(Sampler, bool)> {
        let (layout, rules) = (&self.layout, &self.parser.rules);
        let Some(syntax) = &layout.syntax else {
            return Ok(match grammar {
                Some(grammar) => (sampler.constrain(grammar)?, false),
                None => (sampler, true),
            });
        };
        let schema = match grammar {
            // The template's syntax for a schema leaves room to reason first.
            Some(grammar) if layout.thinks && syntax.has_schema() => grammar.schema(),
            Some(grammar) => return Ok((sampler.constrain(grammar)?, false)),
            None if rules.choice == ToolChoice::Required => None,
            None => return Ok((self.constrain_calls(sampler, syntax, model)?, true)),
        };
        let root = [syntax.root].into_iter();
        let lark = translate(syntax, root, &rules.tools, schema.map(AsRef::as_ref));
        let mut constraint = Constraint::new(lark, model)?;
        if !constraint.try_feed(layout.opening.as_bytes())? {
            return Err(Error::Unsupported(format!(
                "the chat template opens the answer with {:?}, which its own syntax does not allow",
                layout.opening
            )));
        }
        Ok((sampler.with_constraint(constraint), true))
    }

    /// Leaves the text free until a call starts.
    ///
    /// Where there must be no call, the usual ways to start one are ruled out. A call that the
    /// model spells out all the same is still read as one, so that it never passes for text.
    fn constrain_calls(
        &self,
        mut sampler: Sampler,
        syntax: &Syntax,
        model: &Model,
    ) -> Result<Sampler> {
        let (layout, rules) = (&self.layout, &self.parser.rules);
        let forbids_calls = rules.choice == ToolChoice::None;
        let mut patterns = Vec::new();
        let mut first_characters = vec![r"\{".to_owned()];
        for trigger in &layout.triggers {
            let word = match trigger {
                // The grammar sees to the whitespace after a marker.
                Trigger::Word(word) => word.trim_end(),
                Trigger::Pattern(pattern) => {
                    patterns.push(pattern.clone());
                    continue;
                }
            };
            patterns.push(escape(word).into_owned());
            let first = &word[..word.ceil_char_boundary(1)];
            match model.tokenizer().encode_special(word)?[..] {
                [token] if forbids_calls => sampler.ban(token),
                [_, _, ..]
                    if first.starts_with(['<', '['])
                        && !word.starts_with("<|")
                        && !layout.thinks =>
                {
                    first_characters.push(escape(first).into_owned());
                }
                _ => {}
            }
        }
        if forbids_calls {
            // Denied its opening tag, a model reaches for the closing one.
            let tokenizer = model.tokenizer();
            let is_tool_tag = |&token: &Token| {
                let names_tools = |text: &str| text.starts_with('<') && text.contains("tool");
                tokenizer.is_special(token)
                    && !tokenizer.is_end(token)
                    && tokenizer.spelling(token).is_some_and(names_tools)
            };
            (0..tokenizer.size() as Token)
                .filter(is_tool_tag)
                .for_each(|token| sampler.ban(token));
        }
        if patterns.is_empty() {
            patterns.push(rules.unmarked_call());
        }
        let ends = layout.thinking_ends.iter().map(|end| escape(end.trim()));
        let starts = Vec::from_iter(ends.chain(["^".into()])).join("|");
        let forbidden = format!(r"(?:{starts})\s*(?:{})", first_characters.join("|"));

        let lark = translate(syntax, syntax.calls(), &rules.tools, None);
        let mut constraint = Constraint::new(lark, model)?;
        constraint.wait_for(Triggers::new(
            &patterns,
            forbids_calls.then_some(&forbidden),
        )?);
        Ok(sampler.with_constraint(constraint))
    }
}

/// Reads an answer in the style of the template that it was made from.
#[derive(Debug)]
pub(crate) struct Parser {
    pub(super) raw: Owned<sys::lrs_chat_prompt>,
    /// Reads an answer that has no call, for styles in which `raw` may fail to.
    pub(super) text_only: Option<Owned<sys::lrs_chat_prompt>>,
    /// The words that start a call.
    pub(super) markers: Vec<String>,
    pub(super) rules: CallRules,
}

// SAFETY: parsing only reads the prompts.
unsafe impl Sync for Parser {}

#[derive(Debug, Deserialize)]
pub(crate) struct Parsed {
    pub content: String,
    pub reasoning: String,
    tool_calls: Vec<ParsedCall>,
}

impl Parser {
    /// `starts` has, for each byte of `text`, the token that starts there or -1.
    pub fn parse(&self, text: &str, starts: &[i32], partial: bool) -> Result<Parsed> {
        let mut parsed = self.parse_with(|parser| &parser.raw, text, starts, partial)?;
        self.rules.hold_back(&mut parsed.content);
        Ok(parsed)
    }

    /// As [`parse`](Self::parse), for an answer that has ended, and gives its checked calls too.
    /// One that is not `whole` may stop anywhere.
    pub fn finish(
        &self,
        text: &str,
        starts: &[i32],
        whole: bool,
    ) -> Result<(Parsed, Vec<ToolCall>)> {
        let is_text = self.text_only.is_some()
            && !self.rules.finds_unmarked_call(text)
            && !self.markers.iter().any(|marker| text.contains(marker));
        let mut parsed = self.parse_with(
            |parser| match &parser.text_only {
                Some(text_only) if is_text => text_only,
                _ => &parser.raw,
            },
            text,
            starts,
            !whole,
        )?;
        let calls = match whole {
            true => (self.rules).check_whole(&parsed.tool_calls, &parsed.content, text)?,
            false => self.rules.check_partial(&parsed.tool_calls),
        };
        if !whole
            && self.rules.choice == ToolChoice::None
            && self.rules.finds_unmarked_call(&parsed.content)
        {
            self.rules.hold_back(&mut parsed.content);
        }
        Ok((parsed, calls))
    }

    fn parse_with(
        &self,
        pick: impl Fn(&Self) -> &Owned<sys::lrs_chat_prompt> + Sync,
        text: &str,
        starts: &[i32],
        partial: bool,
    ) -> Result<Parsed> {
        assert_eq!(text.len(), starts.len());
        let brackets = text.matches(['[', '{', '(', '<']).count();
        // SAFETY: there is a token for each byte, and parsing does not change the prompt.
        let parsed = native::with_stack(brackets * STACK_PER_BRACKET, || unsafe {
            native::json("parse the answer", || {
                let prompt = pick(self).as_ptr();
                sys::lrs_chat_prompt_parse(prompt, native::text(text), starts.as_ptr(), partial)
            })
        });
        parsed.map_err(|error| Error::Output {
            reason: error.to_string(),
            text: text.to_owned(),
        })
    }
}
