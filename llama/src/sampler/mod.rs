//! Picking the next token from logits.

mod candidates;
mod constraint;
mod probabilities;
mod sampling;
mod steps;

use candidates::Candidates;
use constraint::Constraint;
pub(crate) use constraint::Triggers;
pub use probabilities::LogProbabilities;
pub use sampling::Sampling;
use steps::Step;

use crate::error::require;
use crate::native::Poison;
use crate::{Grammar, Model, Result, Token};

/// Testing a whole vocabulary against a grammar takes longer than a small model's forward pass. So
/// under top-k this many of the likeliest tokens are tested first, and the rest only if none passes.
const TESTED_FIRST: usize = 256;

/// Picks the tokens of one sequence, and remembers them for its penalties and grammar.
///
/// A sampler keeps its model alive, and may move between threads. After a native failure it
/// refuses further work with [`Error::Poisoned`](crate::Error::Poisoned).
#[derive(Debug)]
pub struct Sampler {
    settings: Sampling,
    candidates: Candidates,
    biased: Vec<f32>,
    poison: Poison,
    /// While set, the grammar neither sees nor rules out tokens.
    pub(crate) grammar_paused: bool,
    // Dropped before the model, whose vocabulary they point to.
    steps: Vec<Step>,
    grammar: Option<Constraint>,
    model: Model,
}

impl Sampler {
    /// Checks the settings, and makes a sampler for this model's logits.
    pub fn new(model: &Model, settings: &Sampling) -> Result<Self> {
        let tokenizer = model.tokenizer();
        settings.check(tokenizer)?;
        let ban = |settings: Sampling, token| settings.logit_bias(token, f32::NEG_INFINITY);
        Ok(Self {
            settings: tokenizer.suppressed().fold(settings.clone(), ban),
            candidates: Candidates::default(),
            biased: Vec::new(),
            poison: Poison::default(),
            grammar_paused: false,
            steps: steps::build(settings, tokenizer)?,
            grammar: None,
            model: model.clone(),
        })
    }

    /// From here on, picks only tokens that the grammar allows, and ends only where it may end.
    pub fn constrain(self, grammar: &Grammar) -> Result<Self> {
        self.constrain_after(grammar, &Triggers::default())
    }

    pub(crate) fn constrain_after(
        mut self,
        grammar: &Grammar,
        triggers: &Triggers,
    ) -> Result<Self> {
        self.grammar = Some(Constraint::new(grammar, triggers, self.model.tokenizer())?);
        Ok(self)
    }

    /// Picks a token from one row of logits, and records it. Do not [`accept`](Self::accept) it too.
    pub fn sample(&mut self, logits: &[f32]) -> Result<Token> {
        self.poison.check()?;
        let (given, size) = (logits.len(), self.model.tokenizer().size());
        require!(
            given == size,
            "{given} logits do not match a vocabulary of {size}"
        );
        self.gather(logits)?;
        for step in &self.steps {
            self.candidates.apply(step, &mut self.poison)?;
        }
        let token = self.candidates.selected()?;
        self.record(token)?;
        Ok(token)
    }

    /// Records a token that was chosen some other way. If the grammar forbids it, nothing changes.
    pub fn accept(&mut self, token: Token) -> Result<()> {
        self.poison.check()?;
        self.model.tokenizer().check(token)?;
        if let Some(grammar) = &self.grammar {
            self.candidates.fill_one(token);
            grammar.filter(&mut self.candidates, &mut self.poison)?;
            require!(
                !self.candidates.is_empty(),
                "the grammar does not allow token {token} here"
            );
        }
        self.record(token)
    }

    /// Shows the grammar alone a token that was sampled while it was paused.
    pub(crate) fn replay(&mut self, token: Token) -> Result<()> {
        require!(
            !self.model.tokenizer().is_end(token),
            "the chat template ends the turn that it opens"
        );
        let tell = |grammar: &Constraint| grammar.tell(token, &mut self.poison);
        self.grammar.as_ref().map_or(Ok(()), tell)
    }

    /// Makes candidates of the tokens that the biases and the grammar allow.
    fn gather(&mut self, logits: &[f32]) -> Result<()> {
        let mut logits = logits;
        if !self.settings.biases.is_empty() {
            logits.clone_into(&mut self.biased);
            for &(token, bias) in &self.settings.biases {
                self.biased[token as usize] += bias;
            }
            logits = &self.biased;
        }
        let shortlist = self.settings.shortlist();
        let Some(grammar) = self.grammar.as_ref().filter(|_| !self.grammar_paused) else {
            return self.candidates.fill(logits, shortlist);
        };
        self.candidates
            .fill(logits, shortlist.map(|count| count.max(TESTED_FIRST)))?;
        grammar.filter(&mut self.candidates, &mut self.poison)?;
        if self.candidates.is_empty() && shortlist.is_some() {
            self.candidates.fill(logits, None)?;
            grammar.filter(&mut self.candidates, &mut self.poison)?;
        }
        Ok(())
    }

    fn record(&mut self, token: Token) -> Result<()> {
        if let Some(grammar) = self.grammar.as_ref().filter(|_| !self.grammar_paused) {
            grammar.tell(token, &mut self.poison)?;
        }
        let tell = |step| steps::tell(step, token, &mut self.poison);
        self.steps.iter().try_for_each(tell)
    }
}
