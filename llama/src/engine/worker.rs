//! The engine's thread: gives each request a sequence, and evaluates them all in one batch.

use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::mpsc::Receiver;

use super::mailbox::Sender;
use crate::reply::Generation;
use crate::{Batch, Context, Error, Result};

pub(super) struct Job {
    pub generation: Generation,
    pub sender: Sender,
}

impl Job {
    /// Posts the new events, and `result` if it is an error.
    fn report(&mut self, result: Result<()>) {
        for event in self.generation.events.drain(..) {
            self.sender.send(Ok(event));
        }
        if let Err(error) = result {
            self.sender.send(Err(error));
        }
    }

    /// Ends the job if it cannot go on, and tells whether it is over.
    fn is_over(&mut self, capacity: usize) -> bool {
        if !self.sender.is_closed() {
            let reason = self.generation.stop_reason(capacity);
            let result = reason.map_or(Ok(()), |reason| self.generation.end(reason));
            self.report(result);
        }
        self.sender.is_closed()
    }
}

pub(super) struct Worker {
    context: Context,
    incoming: Receiver<Job>,
    waiting: VecDeque<Job>,
    /// By sequence.
    running: Vec<Option<Job>>,
    /// The sequences whose prompts are being evaluated, oldest first.
    prefilling: Vec<usize>,
    batch: Batch,
}

impl Worker {
    pub fn new(context: Context, incoming: Receiver<Job>) -> Self {
        Self {
            running: (0..context.sequences()).map(|_| None).collect(),
            context,
            incoming,
            waiting: VecDeque::new(),
            prefilling: Vec::new(),
            batch: Batch::new(),
        }
    }

    pub fn run(mut self) {
        loop {
            self.waiting.extend(self.incoming.try_iter());
            self.retire();
            self.admit();
            if self.running.iter().all(Option::is_none) {
                let Ok(job) = self.incoming.recv() else {
                    return;
                };
                self.waiting.push_back(job);
            } else if let Err(error) = self.step() {
                for mut job in self.running.iter_mut().filter_map(Option::take) {
                    job.report(Err(Error::Poisoned(error.to_string())));
                }
            }
        }
    }

    fn retire(&mut self) {
        let capacity = self.context.capacity();
        self.waiting.retain_mut(|job| !job.is_over(capacity));
        for slot in &mut self.running {
            slot.take_if(|job| job.is_over(capacity));
        }
        let is_prefilling = |job: &Job| job.generation.is_prefilling();
        self.prefilling
            .retain(|&sequence| self.running[sequence].as_ref().is_some_and(is_prefilling));
    }

    /// Gives each waiting job the free sequence that holds the most of its prompt.
    fn admit(&mut self) {
        while let Some(next) = self.waiting.front() {
            let free = (0..self.running.len()).filter(|&sequence| self.running[sequence].is_none());
            let reuse = |&sequence: &usize| {
                Reverse(next.generation.overlap(&self.context.sequences[sequence]))
            };
            let Some(sequence) = free.min_by_key(reuse) else {
                return;
            };
            let Some(mut job) = self.waiting.pop_front() else {
                return;
            };
            match job.generation.attach(&mut self.context, sequence) {
                Ok(()) => {
                    self.running[sequence] = Some(job);
                    self.prefilling.push(sequence);
                }
                failure => job.report(failure),
            }
        }
    }

    /// How many tokens each sequence adds to the next batch: one if it is generating. Prompts share
    /// the rest of the batch, oldest first.
    fn budgets(&self) -> Vec<usize> {
        let generates = |slot: &Option<Job>| {
            slot.as_ref()
                .is_some_and(|job| !job.generation.is_prefilling())
        };
        let mut budgets: Vec<_> = self
            .running
            .iter()
            .map(|slot| usize::from(generates(slot)))
            .collect();
        let mut left = self
            .context
            .chunk_size
            .saturating_sub(budgets.iter().sum())
            .max(1);
        for &sequence in &self.prefilling {
            let wanted = self.running[sequence]
                .as_ref()
                .map_or(0, |job| job.generation.unscheduled());
            budgets[sequence] = wanted.min(left);
            left -= budgets[sequence];
        }
        budgets
    }

    fn step(&mut self) -> Result<()> {
        let budgets = self.budgets();
        let first = budgets.iter().position(|&budget| budget > 0).unwrap_or(0);
        let last = budgets.iter().rposition(|&budget| budget > 0).unwrap_or(0);
        let mut padded = Vec::new();
        self.batch.clear();
        for (sequence, &budget) in budgets.iter().enumerate().take(last + 1).skip(first) {
            let length = self.context.sequences[sequence].len();
            match &mut self.running[sequence] {
                Some(job) => job.generation.schedule(&mut self.batch, sequence, budget),
                // llama.cpp makes a pass for each run of consecutive sequences. A padding token
                // in an idle sequence costs far less than reading the weights again.
                None if length < self.context.capacity() => {
                    self.batch.push(sequence, 0, false);
                    padded.push((sequence, length));
                }
                None => {}
            }
        }

        let outputs = self.context.decode(&self.batch)?;
        let mut rows = outputs.iter();
        for (slot, budget) in self.running.iter_mut().zip(budgets) {
            if let Some(job) = slot.as_mut().filter(|_| budget > 0) {
                let logits = job.generation.wants_logits().then(|| rows.next()).flatten();
                let result = job.generation.advance(logits);
                job.report(result);
            }
        }
        drop(rows);
        padded
            .into_iter()
            .try_for_each(|(sequence, length)| self.context.rewind(sequence, length))
    }
}
