//! The state of one reply. Whoever owns the context evaluates the batches that it asks for.

use std::collections::VecDeque;
use std::sync::Arc;

use super::answer::AnswerFilter;
use super::budget::ReasoningBudget;
use super::output::Output;
use super::prefix;
use super::thinking::Thinking;
use crate::chat::Prompt;
use crate::error::{require, require_fit};
use crate::grammar::Schema;
use crate::{
    Answer, Batch, Cancel, Context, Error, Event, Grammar, LogProbabilities, Message, Model,
    ReplyOptions, Result, Sampler, StopReason, Token, Usage,
};

#[derive(Debug)]
pub(crate) struct Generation {
    /// The prompt, then the answer so far. The sequence holds a prefix of it.
    tokens: Vec<Token>,
    /// Whether the prompt was given as text. Cached tokens that spell the same text are then reused.
    is_text: bool,
    /// How many of `tokens` have been put in a batch, or were cached.
    scheduled: usize,
    /// The index of the first token that the prefill evaluates. `None` once the prefill is done.
    prefill_from: Option<usize>,
    usage: Usage,
    max_tokens: usize,
    log_probabilities: Option<usize>,
    sampler: Sampler,
    thinking: Option<Thinking>,
    output: Output,
    answer: AnswerFilter,
    /// What the finished answer is checked against.
    schema: Option<Arc<Schema>>,
    budget: Option<ReasoningBudget>,
    dropped_messages: usize,
    ended: bool,
    model: Model,
    pub cancel: Cancel,
    pub events: VecDeque<Event>,
}

impl Generation {
    /// Continues `prompt` as it is.
    pub fn raw(
        model: &Model,
        prompt: &[Token],
        capacity: usize,
        options: &ReplyOptions,
    ) -> Result<Self> {
        options.check_raw()?;
        require_fit(prompt.len(), capacity)?;
        let mut sampler = Sampler::new(model, &options.sampling)?;
        if let Some(grammar) = &options.grammar {
            sampler = sampler.constrain(grammar)?;
        }
        let output = Output::new(Vec::new(), None);
        Self::new(model, prompt.to_vec(), sampler, output, options)
    }

    /// Answers a prompt that was rendered with these options.
    pub fn chat(model: &Model, prompt: Prompt, options: &ReplyOptions) -> Result<Self> {
        let sampler = Sampler::new(model, &options.sampling)?;
        let (mut sampler, is_parsed) =
            prompt.constrain(sampler, model, options.grammar.as_ref())?;
        let Prompt {
            tokens,
            layout,
            parser,
        } = prompt;
        let parser = is_parsed.then_some(parser);
        let mut thinking = None;
        if sampler.awaits_call() {
            thinking = Thinking::new(
                &layout.thinking_start,
                &layout.thinking_ends,
                &layout.opening,
            );
            sampler.grammar_paused = thinking.as_ref().is_some_and(|thinking| thinking.open);
        }
        let budget = match options.reasoning_budget.filter(|_| parser.is_some()) {
            Some(tokens) => ReasoningBudget::new(tokens, &layout, model.tokenizer())?,
            None => None,
        };
        let answer = AnswerFilter::new(&options.stops, parser.is_some());
        let stops = layout.stops.iter();
        let output = Output::new(
            stops.filter(|stop| !stop.is_empty()).cloned().collect(),
            parser,
        );
        Ok(Self {
            is_text: true,
            answer,
            budget,
            thinking,
            ..Self::new(model, tokens, sampler, output, options)?
        })
    }

    fn new(
        model: &Model,
        tokens: Vec<Token>,
        sampler: Sampler,
        output: Output,
        options: &ReplyOptions,
    ) -> Result<Self> {
        let tokenizer = model.tokenizer();
        tokenizer.require_text()?;
        require!(!tokens.is_empty(), "the prompt is empty");
        tokens
            .iter()
            .try_for_each(|&token| tokenizer.check(token))?;
        Ok(Self {
            usage: Usage {
                prompt_tokens: tokens.len(),
                ..Usage::default()
            },
            tokens,
            is_text: false,
            scheduled: 0,
            prefill_from: Some(0),
            max_tokens: options.max_tokens.unwrap_or(usize::MAX),
            log_probabilities: options.log_probabilities,
            sampler,
            thinking: None,
            output,
            answer: AnswerFilter::new(&options.stops, false),
            schema: options.grammar.as_ref().and_then(Grammar::schema).cloned(),
            budget: None,
            dropped_messages: 0,
            ended: false,
            model: model.clone(),
            cancel: options.cancel.clone().unwrap_or_default(),
            events: VecDeque::new(),
        })
    }

    /// How many of these cached tokens the prompt starts with.
    pub fn overlap(&self, cached: &[Token]) -> usize {
        prefix::identical(cached, &self.tokens)
    }

    /// Takes over a sequence, keeping as much of it as the prompt can use.
    pub fn attach(&mut self, context: &mut Context, sequence: usize) -> Result<()> {
        context.poison.check()?;
        let cached = context.tokens(sequence)?;
        if self.is_text {
            let (in_cache, in_prompt) =
                prefix::same_text(self.model.tokenizer(), cached, &self.tokens);
            // The cache may spell the text in more tokens than the prompt does, and so not fit.
            if in_cache + self.tokens.len() - in_prompt <= context.capacity() {
                self.tokens
                    .splice(..in_prompt, cached[..in_cache].iter().copied());
            }
        }
        self.resume(context, sequence)?;
        self.usage.prompt_tokens = self.tokens.len();
        self.usage.cached_tokens = self.scheduled;
        Ok(())
    }

    /// Replaces the prompt, and keeps the answer so far after it.
    pub fn replace_prompt(
        &mut self,
        prompt: Vec<Token>,
        context: &mut Context,
        sequence: usize,
    ) -> Result<()> {
        self.tokens
            .splice(..self.tokens.len() - self.usage.generated_tokens, prompt);
        self.resume(context, sequence)
    }

    /// Sends [`Event::Dropped`] if any messages left the history.
    pub fn report_dropped(&mut self, messages: Vec<Message>) {
        self.dropped_messages += messages.len();
        if !messages.is_empty() {
            self.events.push_back(Event::Dropped(messages));
        }
    }

    fn resume(&mut self, context: &mut Context, sequence: usize) -> Result<()> {
        // Logits are not cached, so at least the last token is evaluated.
        let reusable = self
            .overlap(context.tokens(sequence)?)
            .min(self.tokens.len() - 1);
        context.rewind(sequence, reusable)?;
        self.scheduled = context.tokens(sequence)?.len();
        self.prefill_from = Some(self.scheduled);
        Ok(())
    }

    /// Why no more tokens can be evaluated, if so.
    pub fn stop_reason(&self, capacity: usize) -> Option<StopReason> {
        if self.cancel.is_cancelled() {
            Some(StopReason::Cancelled)
        } else if self.usage.generated_tokens >= self.max_tokens {
            Some(StopReason::MaxTokens)
        } else {
            (self.tokens.len() > capacity).then_some(StopReason::ContextFull)
        }
    }

    /// Adds up to `budget` tokens to a batch.
    pub fn schedule(&mut self, batch: &mut Batch, sequence: usize, budget: usize) {
        let start = self.scheduled;
        self.scheduled = self.tokens.len().min(start + budget);
        batch.extend(
            sequence,
            &self.tokens[start..self.scheduled],
            self.wants_logits(),
        );
    }

    pub fn unscheduled(&self) -> usize {
        self.tokens.len() - self.scheduled
    }

    /// Whether the tokens last scheduled asked for an output.
    pub fn wants_logits(&self) -> bool {
        self.scheduled == self.tokens.len()
    }

    pub fn is_prefilling(&self) -> bool {
        self.prefill_from.is_some()
    }

    /// Records that the scheduled tokens were evaluated, and samples if they gave logits.
    pub fn advance(&mut self, logits: Option<&[f32]>) -> Result<()> {
        if let Some(from) = self.prefill_from {
            let (done, total) = (self.scheduled - from, self.tokens.len() - from);
            self.events.push_back(Event::Prefill { done, total });
        }
        let Some(logits) = logits else { return Ok(()) };
        self.prefill_from = None;
        let token = self.next_token(logits)?;
        self.tokens.push(token);
        self.usage.generated_tokens += 1;
        if let Some(top) = self.log_probabilities {
            self.events
                .push_back(Event::Token(LogProbabilities::new(logits, token, top)?));
        }
        let tokenizer = self.model.tokenizer();
        if tokenizer.is_end(token) {
            return self.end(StopReason::EndOfTurn);
        }
        let searched = self.output.transcript.text().len();
        if self.output.transcript.push(token, tokenizer.piece(token)?) {
            return self.end(StopReason::StopString);
        }
        let transcript = self.output.transcript.text();
        if let Some(budget) = &mut self.budget {
            budget.count(transcript);
        }
        // Only the parser can tell whether a stop string lies in the answer.
        if self.answer.may_stop(transcript, searched) {
            self.output.parse_next();
        }
        self.report_output();
        if self.answer.has_stopped() {
            return self.end(StopReason::StopString);
        }
        self.follow_thinking()
    }

    /// Samples a token, unless the reasoning budget dictates one.
    fn next_token(&mut self, logits: &[f32]) -> Result<Token> {
        if self.budget.as_ref().is_some_and(ReasoningBudget::is_spent)
            && !self.output.transcript.is_mid_character()
        {
            self.output.parse_next();
            self.report_output();
            // Once the answer has begun, an opening tag is part of its text, not new reasoning.
            self.budget.take_if(|_| self.answer.has_begun());
            self.budget.iter_mut().for_each(ReasoningBudget::close);
        }
        match self.budget.as_mut().and_then(ReasoningBudget::next_forced) {
            Some(token) => self.sampler.accept(token).map(|()| token),
            None => self.sampler.sample(logits),
        }
    }

    fn report_output(&mut self) {
        let mut parsed = VecDeque::new();
        self.output.update(&mut parsed);
        self.answer.forward(parsed, false, &mut self.events);
    }

    /// Pauses the tool grammar during reasoning. The tag that ends it may itself open a call.
    fn follow_thinking(&mut self) -> Result<()> {
        let Some(thinking) = &mut self.thinking else {
            return Ok(());
        };
        let mut unseen_bytes = thinking.update(self.output.transcript.text()).unwrap_or(0);
        self.sampler.grammar_paused = thinking.open;
        let mut first = self.tokens.len();
        while unseen_bytes > 0 && first > 0 {
            first -= 1;
            let piece = self.model.tokenizer().piece(self.tokens[first])?;
            unseen_bytes = unseen_bytes.saturating_sub(piece.len());
        }
        self.tokens[first..]
            .iter()
            .try_for_each(|&token| self.sampler.replay(token))
    }

    /// Queues the last events.
    pub fn end(&mut self, reason: StopReason) -> Result<()> {
        self.ended = true;
        let whole = reason == StopReason::EndOfTurn;
        let mut parsed = VecDeque::new();
        let tool_calls = self.output.finish(whole, &mut parsed);
        self.answer.forward(parsed, true, &mut self.events);
        let (text, reasoning) = self
            .answer
            .finish(&self.output.text, &self.output.reasoning);
        self.check_schema(&text, reason)?;
        self.events.push_back(Event::End(Answer {
            text,
            reasoning,
            tool_calls: tool_calls?,
            reason: match self.answer.has_stopped() {
                true => StopReason::StopString,
                false => reason,
            },
            usage: self.usage,
            dropped_messages: self.dropped_messages,
        }));
        Ok(())
    }

    /// An answer follows its schema, unless its reader cancelled it.
    fn check_schema(&self, text: &str, reason: StopReason) -> Result<()> {
        let schema = self
            .schema
            .as_ref()
            .filter(|_| reason != StopReason::Cancelled);
        let Some(mut fault) = schema.and_then(|schema| schema.fault_in_text(text)) else {
            return Ok(());
        };
        if reason != StopReason::EndOfTurn {
            let tokens = self.usage.generated_tokens;
            fault = format!("it was cut short after {tokens} tokens");
        }
        Err(Error::Output {
            reason: fault,
            text: text.to_owned(),
        })
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    pub fn generated_tokens(&self) -> usize {
        self.usage.generated_tokens
    }
}
