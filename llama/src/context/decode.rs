//! Evaluating batches of any size, in chunks that llama.cpp accepts.

use std::ffi::c_void;
use std::{ptr, slice};

use llama_runtime::backend::cpu::take_not_finite;
use llama_sys as sys;

use super::batch::Entry;
use super::{Batch, Context};
use crate::error::{require, require_fit};
use crate::{Cancel, Error, Result, Token, memory, native};

const EVALUATE: &str = "evaluate the tokens";
/// What `llama_process` returns when the abort callback stopped it.
const ABORTED: i32 = 2;

/// The logits that a batch asked for, in its order. They borrow the context that holds them.
#[derive(Debug)]
pub struct Outputs<'a> {
    /// llama.cpp overwrites each chunk's logits with the next one's, so all but the last are copied.
    copied: Vec<Vec<f32>>,
    borrowed: Vec<&'a [f32]>,
}

impl Outputs<'_> {
    /// The number of outputs.
    pub fn len(&self) -> usize {
        self.copied.len() + self.borrowed.len()
    }

    /// Whether the batch asked for none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The logits of an output. Only tokens that asked for one are counted.
    pub fn get(&self, output: usize) -> Option<&[f32]> {
        match output.checked_sub(self.copied.len()) {
            None => Some(&self.copied[output]),
            Some(index) => self.borrowed.get(index).copied(),
        }
    }

    /// The logits of each output.
    pub fn iter(&self) -> impl Iterator<Item = &[f32]> {
        let copied = self.copied.iter().map(Vec::as_slice);
        copied.chain(self.borrowed.iter().copied())
    }
}

impl Context {
    /// Appends tokens to a sequence, and returns the logits of the token that comes next.
    pub fn feed(&mut self, sequence: usize, tokens: &[Token]) -> Result<&[f32]> {
        require_fit(self.tokens(sequence)?.len() + tokens.len(), self.capacity)?;
        let outputs = self.decode(Batch::new().extend(sequence, tokens, true))?;
        Ok(outputs.borrowed[0])
    }

    /// Evaluates a batch of any size. If it is invalid or does not fit, nothing is evaluated.
    pub fn decode(&mut self, batch: &Batch) -> Result<Outputs<'_>> {
        self.begin(batch)?;
        let (earlier, last) = batch
            .entries
            .split_at((batch.len() - 1) / self.chunk_size * self.chunk_size);
        let mut copied = Vec::new();
        self.evaluate_chunks(earlier, |_, row| {
            memory::push_row(&mut copied, row, "logits")
        })?;
        self.evaluate(last)?;
        let borrowed = self.logits(last)?.into_iter().map(|(_, row)| row).collect();
        Ok(Outputs { copied, borrowed })
    }

    /// As [`decode`](Self::decode), but hands each output to `visit`, with its token's index in the
    /// batch, and keeps none. Use it when there are many.
    pub fn decode_each(
        &mut self,
        batch: &Batch,
        mut visit: impl FnMut(usize, &[f32]),
    ) -> Result<()> {
        self.begin(batch)?;
        self.evaluate_chunks(&batch.entries, |index, row| {
            visit(index, row);
            Ok(())
        })
    }

    /// Evaluates whole texts in one pass, in place of what the sequences held.
    pub(crate) fn pool(&mut self, batch: &Batch) -> Result<()> {
        for sequence in 0..self.sequences() {
            self.rewind(sequence, 0)?;
        }
        self.check(batch)?;
        require!(
            batch.len() <= self.chunk_size,
            "{} tokens do not fit in one pass",
            batch.len()
        );
        self.evaluate(&batch.entries)
    }

    fn begin(&mut self, batch: &Batch) -> Result<()> {
        self.check(batch)?;
        self.follow_deferral(
            batch
                .entries
                .iter()
                .map(|entry| (entry.sequence, entry.output)),
        )
    }

    fn check(&self, batch: &Batch) -> Result<()> {
        self.poison.check()?;
        require!(!batch.is_empty(), "there are no tokens to evaluate");
        let mut lengths: Vec<_> = self.sequences.iter().map(Vec::len).collect();
        for entry in &batch.entries {
            self.check_sequence(entry.sequence)?;
            self.model.tokenizer().check(entry.token)?;
            lengths[entry.sequence] += 1;
        }
        require_fit(lengths.into_iter().fold(0, usize::max), self.capacity)
    }

    fn evaluate_chunks(
        &mut self,
        entries: &[Entry],
        mut visit: impl FnMut(usize, &[f32]) -> Result<()>,
    ) -> Result<()> {
        let size = self.chunk_size;
        for (number, chunk) in entries.chunks(size).enumerate() {
            self.evaluate(chunk)?;
            for (index, logits) in self.logits(chunk)? {
                visit(number * size + index, logits)?;
            }
        }
        Ok(())
    }

    /// Evaluates checked entries, at most `chunk_size` of them.
    fn evaluate(&mut self, chunk: &[Entry]) -> Result<()> {
        let cancel = self.cancel.clone();
        cancel.check()?;
        let place = |entry: &Entry| {
            let tokens = &mut self.sequences[entry.sequence];
            tokens.push(entry.token);
            sys::lrs_entry {
                token: entry.token as i32,
                sequence: entry.sequence as i32,
                position: tokens.len() as i32 - 1,
                output: entry.output,
            }
        };
        let entries: Vec<_> = chunk.iter().map(place).collect();
        // A recurrent state is updated in place, so it would not survive a stop in mid-pass.
        let stop: sys::ggml_abort_callback = (!self.is_recurrent()).then_some(is_cancelled);
        // SAFETY: the entries are checked, and the callback is removed while `cancel` still lives.
        let status = self.call(EVALUATE, |raw| unsafe {
            sys::llama_set_abort_callback(raw, stop, (&raw const cancel).cast_mut().cast());
            let status = sys::lrs_process(raw, entries.as_ptr(), entries.len());
            sys::llama_set_abort_callback(raw, None, ptr::null_mut());
            status
        })?;
        if status != 0 && take_not_finite(self.threads.as_ptr()) {
            let what = "activations";
            return Err(self.poison.set(Error::NotFinite { what }));
        }
        match status {
            0 => Ok(()),
            ABORTED => {
                self.forget_unevaluated();
                Err(Error::Cancelled)
            }
            _ => Err(self.poison.set(native::failure(EVALUATE))),
        }
    }

    /// The logits of the chunk that was just evaluated, each with its index there.
    fn logits(&mut self, chunk: &[Entry]) -> Result<Vec<(usize, &[f32])>> {
        let size = self.model.tokenizer().size();
        let mut rows = Vec::new();
        for (index, _) in chunk.iter().enumerate().filter(|(_, entry)| entry.output) {
            // SAFETY: this entry of the last chunk asked for an output.
            let row = self.call(EVALUATE, |raw| unsafe {
                sys::lrs_logits(raw, index as i32)
            })?;
            if row.is_null() {
                return Err(native::failure(EVALUATE));
            }
            // SAFETY: a row has a logit for every token, and lasts until the context is next used.
            let row = unsafe { slice::from_raw_parts(row, size) };
            self.require_finite("logits", row)?;
            rows.push((index, row));
        }
        Ok(rows)
    }

    /// Poisons the context unless every one of the model's outputs is a number.
    pub(crate) fn require_finite(&mut self, what: &'static str, values: &[f32]) -> Result<()> {
        if llama_kernels::all_finite(values) {
            return Ok(());
        }
        Err(self.poison.set(Error::NotFinite { what }))
    }
}

unsafe extern "C" fn is_cancelled(cancel: *mut c_void) -> bool {
    // SAFETY: `evaluate` passed a `Cancel` that outlives the pass.
    unsafe { &*cancel.cast::<Cancel>() }.is_cancelled()
}
