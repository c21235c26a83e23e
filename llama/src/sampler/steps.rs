//! Builds llama.cpp's samplers from checked settings, in the one order that is always valid.

use std::hash::{BuildHasher, RandomState};

use llama_sys as sys;

use super::Sampling;
use crate::native::{Owned, Poison};
use crate::{Result, Token, Tokenizer};

pub(super) type Step = Owned<sys::llama_sampler>;

/// Below this, dividing by the temperature could overflow, and only the top token is drawn anyway.
const GREEDY_BELOW: f32 = 1e-4;
const NEGLIGIBLE: f32 = 1e-30;
const DRY_BASE: f32 = 1.75;
const DRY_ALLOWED_RUN: i32 = 2;

/// # Safety
/// `construct` must return a new sampler or null.
pub(super) unsafe fn step(construct: impl FnOnce() -> *mut sys::llama_sampler) -> Result<Step> {
    // SAFETY: the caller's promise.
    unsafe { Owned::new("create the sampler", construct, sys::llama_sampler_free) }
}

/// Records a token, which must be in range.
pub(super) fn tell(step: &Step, token: Token, poison: &mut Poison) -> Result<()> {
    // SAFETY: the step is live, and the token in range.
    poison.call("record a token", || unsafe {
        sys::lrs_sampler_accept(step.as_ptr(), token as i32)
    })
}

/// The last step always selects a token. The steps must not outlive the tokenizer.
pub(super) fn build(settings: &Sampling, tokenizer: &Tokenizer) -> Result<Vec<Step>> {
    let (size, window) = (tokenizer.size() as i32, settings.penalty_window as i32);
    let seed = native_seed(settings.seed);
    let mut steps = Vec::new();
    // SAFETY: each function makes a new sampler, from settings that are checked.
    unsafe {
        let mut add = |construct: &dyn Fn() -> _| step(construct).map(|step| steps.push(step));
        if settings.penalises_repeats() {
            let (frequency, presence) = (settings.frequency_penalty, settings.presence_penalty);
            let repeat = settings.repeat_penalty;
            add(&|| sys::llama_sampler_init_penalties(size, window, repeat, frequency, presence))?;
        }
        if settings.dry_multiplier > 0.0 {
            tokenizer.require_text()?;
            let (vocab, multiplier) = (tokenizer.as_ptr(), settings.dry_multiplier);
            add(&|| sys::lrs_dry_new(vocab, multiplier, DRY_BASE, DRY_ALLOWED_RUN, window))?;
        }
        if settings.temperature < GREEDY_BELOW {
            add(&|| sys::llama_sampler_init_greedy())?;
        } else if let Some((tau, eta)) = settings.mirostat {
            add(&|| sys::llama_sampler_init_temp(settings.temperature))?;
            add(&|| sys::llama_sampler_init_mirostat_v2(seed, tau, eta))?;
        } else {
            if settings.top_n_sigma > 0.0 {
                add(&|| sys::llama_sampler_init_top_n_sigma(settings.top_n_sigma))?;
            }
            add(&|| sys::llama_sampler_init_top_k(settings.top_k.min(size as usize) as i32))?;
            if settings.typical_p < 1.0 {
                // A probability that rounds to 0 would give this step NaNs to sort.
                add(&|| sys::llama_sampler_init_min_p(NEGLIGIBLE, 1))?;
                add(&|| sys::llama_sampler_init_typical(settings.typical_p, 1))?;
            }
            add(&|| sys::llama_sampler_init_top_p(settings.top_p, 1))?;
            add(&|| sys::llama_sampler_init_min_p(settings.min_p, 1))?;
            if let Some((probability, threshold)) = settings.xtc {
                add(&|| sys::llama_sampler_init_xtc(probability, threshold, 1, seed))?;
            }
            add(&|| sys::llama_sampler_init_temp(settings.temperature))?;
            add(&|| sys::llama_sampler_init_dist(seed))?;
        }
    }
    Ok(steps)
}

/// llama.cpp takes 32 bits, and reads `u32::MAX` as a request for a random seed.
fn native_seed(seed: Option<u64>) -> u32 {
    let seed = seed.unwrap_or_else(|| RandomState::new().hash_one(()));
    (seed % u64::from(u32::MAX)) as u32
}

impl Sampling {
    fn penalises_repeats(&self) -> bool {
        self.repeat_penalty != 1.0 || self.frequency_penalty != 0.0 || self.presence_penalty != 0.0
    }

    /// How many of the likeliest tokens can be drawn, if no step needs to see the rest.
    pub(super) fn shortlist(&self) -> Option<usize> {
        if self.penalises_repeats() || self.dry_multiplier > 0.0 {
            None
        } else if self.temperature < GREEDY_BELOW {
            Some(1)
        } else {
            let cut_first = self.top_k > 0 && self.mirostat.is_none() && self.top_n_sigma == 0.0;
            cut_first.then_some(self.top_k)
        }
    }
}
