//! Shapes the parsed text for the reader: drops the newlines that follow a template's tags, and
//! ends the answer at a stop string.

use std::collections::VecDeque;

use super::stops::Stops;
use crate::Event;

#[derive(Debug, Default)]
pub(super) struct AnswerFilter {
    stops: Stops,
    /// Whether leading newlines are dropped. Raw text and GBNF answers keep theirs.
    trims: bool,
    /// The answer so far, up to any stop string.
    text: String,
    /// How many bytes of `text` have been reported.
    reported: usize,
    has_reasoning: bool,
    stopped: bool,
}

impl AnswerFilter {
    pub fn new(stops: &[String], trims: bool) -> Self {
        Self {
            stops: Stops(stops.to_vec()),
            trims,
            ..Self::default()
        }
    }

    /// Moves the parser's events to the reader's. Until the `last` of them, an end that may yet
    /// become a stop string is held back.
    pub fn forward(&mut self, parsed: VecDeque<Event>, last: bool, events: &mut VecDeque<Event>) {
        let mut calls = Vec::new();
        for event in parsed {
            match event {
                Event::Text(more) => self.push(&more),
                Event::Reasoning(more) => {
                    let more = self.trim(&more, !self.has_reasoning);
                    if !more.is_empty() {
                        self.has_reasoning = true;
                        events.push_back(Event::Reasoning(more.to_owned()));
                    }
                }
                call => calls.push(call),
            }
        }
        let end = match last || self.stopped {
            true => self.text.len(),
            false => self.stops.settled_length(&self.text),
        };
        if end > self.reported {
            events.push_back(Event::Text(self.text[self.reported..end].to_owned()));
            self.reported = end;
        }
        events.extend(calls);
    }

    fn push(&mut self, more: &str) {
        if self.stopped {
            return;
        }
        let searched = self.text.len();
        self.text.push_str(self.trim(more, searched == 0));
        if let Some(position) = self.stops.find(&self.text, searched) {
            self.text.truncate(position);
            self.stopped = true;
        }
    }

    fn trim<'a>(&self, text: &'a str, is_start: bool) -> &'a str {
        match self.trims && is_start {
            true => text.trim_start_matches(['\r', '\n']),
            false => text,
        }
    }

    /// The final text and reasoning, from the parser's last reading of them.
    pub fn finish(&self, text: &str, reasoning: &str) -> (String, String) {
        let text = match self.stopped {
            true => &self.text,
            false => self.trim(text, true),
        };
        (text.to_owned(), self.trim(reasoning, true).to_owned())
    }

    /// Whether the model just wrote a stop string, in the answer or outside it.
    pub fn may_stop(&self, transcript: &str, searched: usize) -> bool {
        self.stops.find(transcript, searched).is_some()
    }

    pub fn has_begun(&self) -> bool {
        !self.text.is_empty()
    }

    pub fn has_stopped(&self) -> bool {
        self.stopped
    }
}
