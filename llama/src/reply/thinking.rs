//! Tracks whether the model is reasoning. The budget counts tokens only there, and text that
//! looks like a tool call does not start one.

use super::stops::Stops;

/// The tags round a template's reasoning, and whether the model is between them.
#[derive(Debug)]
pub(super) struct Thinking {
    start: Stops,
    ends: Stops,
    pub open: bool,
    /// Tags that end before this byte have been seen.
    seen: usize,
}

impl Thinking {
    /// `opening` is the part of the model's turn that the template wrote.
    pub fn new(start: &str, ends: &[String], opening: &str) -> Option<Self> {
        let ends: Vec<_> = ends.iter().filter(|end| !end.is_empty()).cloned().collect();
        if start.is_empty() || ends.is_empty() {
            return None;
        }
        let after_start = opening.rsplit_once(start).map(|(_, after)| after);
        Some(Self {
            open: after_start.is_some_and(|after| !ends.iter().any(|end| after.contains(end))),
            start: Stops(vec![start.to_owned()]),
            ends: Stops(ends),
            seen: 0,
        })
    }

    /// Reads the text so far. If the reasoning just ended, returns the bytes since its tag began.
    pub fn update(&mut self, text: &str) -> Option<usize> {
        let seen = std::mem::replace(&mut self.seen, text.len());
        if !self.open {
            self.open = self.start.find(text, seen).is_some();
            return None;
        }
        let end = self.ends.find(text, seen)?;
        self.open = false;
        Some(text.len() - end)
    }
}
