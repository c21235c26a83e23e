//! Picking the next token from logits.

mod candidates;
mod constraint;
mod probabilities;
mod sampling;
mod steps;
mod triggers;

use candidates::Candidates;
pub(crate) use constraint::Constraint;
pub use probabilities::LogProbabilities;
pub use sampling::Sampling;
use steps::Step;
pub(crate) use triggers::Triggers;

use crate::error::require;
use crate::native::Poison;
use crate::{Grammar, Model, Result, Token};

/// Testing the likeliest tokens one by one is quicker than a mask of the vocabulary, up to this top-k.
const MAX_TESTED: usize = 256;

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
    grammar: Option<Constraint>,
    // Dropped before the model, whose vocabulary they point to.
    steps: Vec<Step>,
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
        let lark = grammar.to_lark(self.model.tokenizer())?;
        let constraint = Constraint::new(lark, &self.model)?;
        Ok(self.with_constraint(constraint))
    }

    pub(crate) fn with_constraint(mut self, constraint: Constraint) -> Self {
        self.grammar = Some(constraint);
        self
    }

    /// Never picks this token, which must be in range.
    pub(crate) fn ban(&mut self, token: Token) {
        self.settings.biases.push((token, f32::NEG_INFINITY));
    }

    /// Whether the grammar covers only tool calls, and none has started.
    pub(crate) fn awaits_call(&self) -> bool {
        self.grammar.as_ref().is_some_and(Constraint::is_waiting)
    }

    /// Picks a token from one row of logits, and records it. Do not [`accept`](Self::accept) it too.
    pub fn sample(&mut self, logits: &[f32]) -> Result<Token> {
        self.poison.check()?;
        let (given, size) = (logits.len(), self.model.tokenizer().size());
        require!(
            given == size,
            "{given} logits do not match a vocabulary of {size}"
        );
        // Before a tool call starts nearly every token is allowed, so only the pick is tested.
        let mut refused = Vec::new();
        loop {
            self.gather(logits, &refused)?;
            for step in &self.steps {
                self.candidates.apply(step, &mut self.poison)?;
            }
            let token = self.candidates.selected()?;
            if !self.awaits_call() || self.allows(token)? {
                self.record(token)?;
                return Ok(token);
            }
            refused.push(token);
        }
    }

    /// Records a token that was chosen some other way. If the grammar forbids it, nothing changes.
    pub fn accept(&mut self, token: Token) -> Result<()> {
        self.poison.check()?;
        self.model.tokenizer().check(token)?;
        require!(
            self.allows(token)?,
            "the grammar does not allow token {token} here"
        );
        self.record(token)
    }

    /// Shows the grammar alone a token that was sampled while it was paused.
    pub(crate) fn replay(&mut self, token: Token) -> Result<()> {
        let advance = |grammar: &mut Constraint| grammar.advance(token, self.model.tokenizer());
        self.grammar.as_mut().map_or(Ok(()), advance)
    }

    fn allows(&mut self, token: Token) -> Result<bool> {
        match &mut self.grammar {
            Some(grammar) if !self.grammar_paused => grammar.allows(token, self.model.tokenizer()),
            _ => Ok(true),
        }
    }

    /// Makes candidates of the tokens that the biases and the grammar allow, but for the `refused`.
    fn gather(&mut self, logits: &[f32], refused: &[Token]) -> Result<()> {
        let is_biased = !self.settings.biases.is_empty() || !refused.is_empty();
        if is_biased {
            logits.clone_into(&mut self.biased);
            let bans = refused.iter().map(|&token| (token, f32::NEG_INFINITY));
            for (token, bias) in self.settings.biases.iter().copied().chain(bans) {
                self.biased[token as usize] += bias;
            }
        }
        let scores = if is_biased { &self.biased } else { logits };
        let (shortlist, tokenizer) = (self.settings.shortlist(), self.model.tokenizer());
        let grammar = match &mut self.grammar {
            Some(grammar) if !self.grammar_paused && !grammar.is_waiting() => grammar,
            _ => return self.candidates.fill(scores, shortlist),
        };
        if let Some(count) = shortlist.filter(|&count| count <= MAX_TESTED) {
            self.candidates.fill(scores, Some(count + count / 2 + 4))?;
            let passes = |token| grammar.allows(token, tokenizer);
            if self.candidates.keep_passing(count, passes)? {
                return Ok(());
            }
        }
        if !is_biased {
            logits.clone_into(&mut self.biased);
        }
        grammar.mask(&mut self.biased)?;
        self.candidates.fill(&self.biased, shortlist)
    }

    fn record(&mut self, token: Token) -> Result<()> {
        if !self.grammar_paused {
            self.replay(token)?;
        }
        let tell = |step| steps::tell(step, token, &mut self.poison);
        self.steps.iter().try_for_each(tell)
    }
}
