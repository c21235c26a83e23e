//! Watches free text for the start of a tool call.

use fancy_regex::Regex;

use crate::{Error, Result};

/// A trigger is found if it is no longer than this many bytes.
const WINDOW: usize = 256;

#[derive(Debug)]
pub(crate) struct Triggers {
    /// A call starts at a pattern's first group, or else at the start of its match.
    calls: Vec<Regex>,
    forbidden: Option<Regex>,
    /// The end of the text so far.
    recent: Vec<u8>,
}

pub(super) enum Sighting {
    Text,
    Forbidden,
    /// A call, and what has been written of it.
    Call(Vec<u8>),
}

impl Triggers {
    /// No token may complete a match of `forbidden`.
    pub fn new(calls: &[String], forbidden: Option<&str>) -> Result<Self> {
        let compile = |pattern: &str| {
            Regex::new(pattern)
                .map_err(|error| Error::Unsupported(format!("the marker of a tool call: {error}")))
        };
        Ok(Self {
            calls: calls
                .iter()
                .map(|call| compile(call))
                .collect::<Result<_>>()?,
            forbidden: forbidden.map(compile).transpose()?,
            recent: Vec::new(),
        })
    }

    /// What the text would hold with `piece` added.
    pub(super) fn look(&self, piece: &[u8]) -> Sighting {
        let bytes = [&self.recent, piece].concat();
        // Each byte of a broken character keeps its place.
        let mut text = String::new();
        for chunk in bytes.utf8_chunks() {
            text.push_str(chunk.valid());
            text.extend(chunk.invalid().iter().map(|_| '?'));
        }
        // Where the first match starts that `piece` completes.
        let find = |pattern: &Regex| {
            let mut matches = pattern.captures_iter(text.as_str()).map_while(Result::ok);
            let groups = matches.find(|groups| {
                let whole = groups.get(0);
                whole.is_some_and(|whole| whole.end() > self.recent.len())
            })?;
            Some(groups.get(1).or(groups.get(0))?.start())
        };
        if self.forbidden.as_ref().and_then(find).is_some() {
            return Sighting::Forbidden;
        }
        match self.calls.iter().filter_map(find).min() {
            Some(start) => Sighting::Call(bytes[start..].to_vec()),
            None => Sighting::Text,
        }
    }

    pub(super) fn push(&mut self, piece: &[u8]) {
        self.recent.extend(piece);
        if self.recent.len() > 2 * WINDOW {
            // The NUL keeps `^` from matching where the text was cut.
            self.recent.splice(..self.recent.len() - WINDOW, [0]);
        }
    }
}
