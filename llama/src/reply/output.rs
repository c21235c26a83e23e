//! Splits what the model writes into text, reasoning and tool calls, and reports what is new.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::transcript::Transcript;
use crate::chat::{Parsed, Parser};
use crate::{Event, Result, ToolCall};

/// llama.cpp parses the whole answer each time. To keep that from slowing a long one, a parse is
/// followed by a rest this many times as long, up to `LONGEST_REST`.
const REST_FACTOR: u32 = 200;
const LONGEST_REST: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) struct Output {
    pub transcript: Transcript,
    /// Without one, everything is text.
    parser: Option<Parser>,
    next_parse: Instant,
    /// Set once the whole answer has failed its checks. None of its calls counts then.
    is_refused: bool,
    /// What has been reported, and after the end the whole answer.
    pub text: String,
    pub reasoning: String,
}

impl Output {
    pub fn new(stops: Vec<String>, parser: Option<Parser>) -> Self {
        Self {
            transcript: Transcript::new(stops),
            parser,
            next_parse: Instant::now(),
            is_refused: false,
            text: String::new(),
            reasoning: String::new(),
        }
    }

    /// Makes the next update parse at once.
    pub fn parse_next(&mut self) {
        self.next_parse = Instant::now();
    }

    /// Reports what the latest tokens added.
    pub fn update(&mut self, events: &mut VecDeque<Event>) {
        let Some(parser) = &self.parser else {
            return self.report_verbatim(false, events);
        };
        let started = Instant::now();
        if started < self.next_parse {
            return;
        }
        let (text, starts) = self.transcript.settled(false);
        // Half an answer need not parse. If the whole one does not, `finish` says so.
        if let Ok(parsed) = parser.parse(text, starts, true) {
            self.report(&parsed, events);
        }
        self.next_parse = Instant::now() + (started.elapsed() * REST_FACTOR).min(LONGEST_REST);
    }

    /// Reports the rest, and returns the tool calls. An answer that is not `whole` may stop anywhere.
    pub fn finish(&mut self, whole: bool, events: &mut VecDeque<Event>) -> Result<Vec<ToolCall>> {
        let Some(parser) = &self.parser else {
            self.report_verbatim(true, events);
            return Ok(Vec::new());
        };
        if self.is_refused {
            return Ok(Vec::new());
        }
        let (text, starts) = self.transcript.settled(true);
        let (parsed, calls) = match parser.finish(text, starts, whole) {
            Ok(finished) => finished,
            Err(error) if whole => {
                self.is_refused = true;
                return Err(error);
            }
            Err(_) => return Ok(Vec::new()),
        };
        self.report(&parsed, events);
        events.extend(calls.iter().cloned().map(Event::ToolCall));
        if whole {
            (self.text, self.reasoning) = (parsed.content, parsed.reasoning);
        }
        Ok(calls)
    }

    fn report_verbatim(&mut self, last: bool, events: &mut VecDeque<Event>) {
        let new = &self.transcript.settled(last).0[self.text.len()..];
        if !new.is_empty() {
            self.text.push_str(new);
            events.push_back(Event::Text(new.to_owned()));
        }
    }

    fn report(&mut self, parsed: &Parsed, events: &mut VecDeque<Event>) {
        events.extend(grow(&mut self.reasoning, &parsed.reasoning).map(Event::Reasoning));
        events.extend(grow(&mut self.text, &parsed.content).map(Event::Text));
    }
}

/// Extends `reported` to `now`, and returns the addition.
fn grow(reported: &mut String, now: &str) -> Option<String> {
    let new = now
        .strip_prefix(reported.as_str())
        .filter(|new| !new.is_empty())?;
    reported.push_str(new);
    Some(new.to_owned())
}
