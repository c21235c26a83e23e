//! The tokens still in the running, kept finite so that llama.cpp's sorts are well defined.

use std::cmp::Ordering;

use llama_sys as sys;

use crate::error::require;
use crate::native::Poison;
use crate::{Error, Result, Token};

use super::steps::Step;

/// Far beyond any model's logits, and still finite after every penalty and temperature.
const MAX_LOGIT: f32 = 1e4;

#[derive(Debug, Default)]
pub(super) struct Candidates {
    tokens: Vec<sys::llama_token_data>,
    sorted: bool,
    selected: i64,
}

fn likeliest_first(a: &sys::llama_token_data, b: &sys::llama_token_data) -> Ordering {
    b.logit.total_cmp(&a.logit).then(a.id.cmp(&b.id))
}

impl Candidates {
    /// Takes the tokens that are not banned: at least the `shortlist` likeliest, or all.
    pub fn fill(&mut self, logits: &[f32], shortlist: Option<usize>) -> Result<()> {
        const BLOCK: usize = 64;
        self.reset();
        let wanted = shortlist.unwrap_or(usize::MAX);
        let mut floor = f32::NEG_INFINITY;
        for (number, block) in logits.chunks(BLOCK).enumerate() {
            // Without a branch in it, this test is vectorised, and it skips nearly every block.
            if block
                .iter()
                .fold(true, |all, &logit| all & (logit <= floor))
            {
                continue;
            }
            for (index, &logit) in block.iter().enumerate() {
                let token = number * BLOCK + index;
                require!(
                    !logit.is_nan(),
                    "the logit of token {token} is not a number"
                );
                if logit > floor {
                    self.push(token as Token, logit);
                }
            }
            if self.tokens.len() / 2 >= wanted {
                floor = self.keep_best(wanted);
            }
        }
        Ok(())
    }

    /// Keeps the `count` likeliest tokens that pass a test. Tells whether there were so many.
    pub fn keep_passing(
        &mut self,
        count: usize,
        mut passes: impl FnMut(Token) -> Result<bool>,
    ) -> Result<bool> {
        self.tokens.sort_unstable_by(likeliest_first);
        let mut kept = 0;
        for index in 0..self.tokens.len() {
            if kept < count && passes(self.tokens[index].id as Token)? {
                self.tokens.swap(kept, index);
                kept += 1;
            }
        }
        self.tokens.truncate(kept);
        Ok(kept == count)
    }

    fn reset(&mut self) {
        self.tokens.clear();
        self.sorted = false;
    }

    fn push(&mut self, token: Token, logit: f32) {
        self.tokens.push(sys::llama_token_data {
            id: token as i32,
            logit: logit.clamp(-MAX_LOGIT, MAX_LOGIT),
            p: 0.0,
        });
    }

    /// Returns the least logit kept.
    fn keep_best(&mut self, count: usize) -> f32 {
        self.tokens
            .select_nth_unstable_by(count - 1, likeliest_first);
        self.tokens.truncate(count);
        self.tokens[count - 1].logit
    }

    /// Runs one step, and drops the tokens that it ruled out.
    pub fn apply(&mut self, step: &Step, poison: &mut Poison) -> Result<()> {
        if self.tokens.is_empty() {
            return Ok(());
        }
        let mut array = sys::llama_token_data_array {
            data: self.tokens.as_mut_ptr(),
            size: self.tokens.len(),
            selected: -1,
            sorted: self.sorted,
        };
        // SAFETY: there are candidates, their tokens are in range, and their logits are finite.
        poison.call("sample a token", || unsafe {
            sys::lrs_sampler_apply(step.as_ptr(), &mut array)
        })?;
        // A step keeps a run of the array. XTC's does not start at the front.
        let skipped =
            (array.data.addr() - self.tokens.as_ptr().addr()) / size_of::<sys::llama_token_data>();
        self.tokens.drain(..skipped);
        self.tokens.truncate(array.size);
        (self.sorted, self.selected) = (array.sorted, array.selected);
        if self.selected < 0 {
            self.tokens.retain(|token| token.logit > f32::NEG_INFINITY);
        }
        Ok(())
    }

    /// The token that the last step selected.
    pub fn selected(&self) -> Result<Token> {
        let token = self.tokens.get(self.selected as usize).ok_or_else(|| {
            Error::InvalidArgument("the logits, biases and constraint rule out every token".into())
        })?;
        Ok(token.id as Token)
    }
}
