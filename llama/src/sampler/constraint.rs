//! A grammar at work in a sampler.

use llama_sys as sys;

use super::candidates::Candidates;
use super::steps::{self, Step};
use crate::native::{self, Poison};
use crate::{Error, Grammar, Result, Token, Tokenizer};

/// What one call may spend on any grammar: about a second.
const STEPS: u64 = 1 << 27;
/// llama.cpp compares every two alternatives, once for each way to space the text before them.
const STEPS_PER_PAIR: u64 = 32;
const TOO_AMBIGUOUS: &str = "the grammar or schema is too ambiguous: it reads this text in too many \
    ways. Merge alternatives that start alike, and avoid a repeat inside a repeat";

/// What wakes a grammar that covers only tool calls. With none, it holds from the first token.
#[derive(Debug, Default)]
pub(crate) struct Triggers {
    pub patterns: Vec<String>,
    pub tokens: Vec<Token>,
}

/// llama.cpp's matcher, with a limit on the work of each call.
#[derive(Debug)]
pub(super) struct Constraint {
    step: Step,
    allowance: u64,
}

impl Constraint {
    /// The result must not outlive the tokenizer.
    pub fn new(grammar: &Grammar, triggers: &Triggers, tokenizer: &Tokenizer) -> Result<Self> {
        tokenizer.require_text()?;
        let gbnf = native::c_string("the grammar", grammar.gbnf.as_bytes())?;
        let to_c = |pattern: &String| native::c_string("a trigger", pattern.as_bytes());
        let patterns: Vec<_> = triggers.patterns.iter().map(to_c).collect::<Result<_>>()?;
        let mut pointers: Vec<_> = patterns.iter().map(|pattern| pattern.as_ptr()).collect();
        let alternatives = grammar.gbnf.matches('|').count() as u64;
        let allowance = STEPS + STEPS_PER_PAIR * alternatives.pow(2);
        // SAFETY: the grammar is checked, and the strings and arrays outlive the call, which copies them.
        let step = within(allowance, || unsafe {
            steps::step(|| {
                sys::lrs_grammar_new(
                    tokenizer.as_ptr(),
                    gbnf.as_ptr(),
                    pointers.as_mut_ptr(),
                    pointers.len(),
                    triggers.tokens.as_ptr().cast(),
                    triggers.tokens.len(),
                )
            })
        });
        // Only llama.cpp can tell some faults, such as a token that this model lacks.
        let step = step.map_err(|error| match error {
            Error::Native { reason, .. } => {
                Error::InvalidArgument(format!("invalid grammar: {reason}"))
            }
            other => other,
        })?;
        Ok(Self { step, allowance })
    }

    /// Drops the candidates that cannot come next.
    pub fn filter(&self, candidates: &mut Candidates, poison: &mut Poison) -> Result<()> {
        self.limited(poison, |poison| candidates.apply(&self.step, poison))
    }

    /// Moves past a token, which must be in range.
    pub fn tell(&self, token: Token, poison: &mut Poison) -> Result<()> {
        self.limited(poison, |poison| steps::tell(&self.step, token, poison))
    }

    fn limited(
        &self,
        poison: &mut Poison,
        work: impl FnOnce(&mut Poison) -> Result<()>,
    ) -> Result<()> {
        match within(self.allowance, || work(poison)) {
            Err(error @ Error::Unsupported(_)) => Err(poison.set(error)),
            result => result,
        }
    }
}

/// Fails with [`Error::Unsupported`] if `work` takes a grammar more than so many steps.
fn within<T>(steps: u64, work: impl FnOnce() -> Result<T>) -> Result<T> {
    // SAFETY: this only sets a counter of the thread.
    let allow = |steps| unsafe { sys::lrs_grammar_allow(steps) };
    allow(steps);
    let result = work();
    match allow(u64::MAX) {
        0 if result.is_err() => Err(Error::Unsupported(TOO_AMBIGUOUS.into())),
        _ => result,
    }
}
