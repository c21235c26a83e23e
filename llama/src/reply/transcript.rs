//! Joins the bytes of tokens into whole characters, and finds the template's stop strings.

use super::stops::Stops;
use crate::Token;

/// Marks a byte at which no token starts.
const NO_TOKEN: i32 = -1;

/// Everything that the model has written.
#[derive(Debug, Default)]
pub(super) struct Transcript {
    text: String,
    /// For each byte of `text`, the token that starts there. Parsers tell markers from text by it.
    starts: Vec<i32>,
    /// The first bytes of a character whose rest is in a later token.
    unfinished: Vec<u8>,
    /// The chat template's own, which end the reply wherever they are.
    stops: Stops,
}

impl Transcript {
    pub fn new(stops: Vec<String>) -> Self {
        Self {
            stops: Stops(stops),
            ..Self::default()
        }
    }

    /// Adds a token. If that completes a stop string, cuts the text before it and returns true.
    pub fn push(&mut self, token: Token, piece: &[u8]) -> bool {
        let (start, aligned) = (self.text.len(), self.unfinished.is_empty());
        self.decode(piece);
        if aligned && self.text.len() > start {
            self.starts.push(token as i32);
        }
        let stop = self.stops.find(&self.text, start);
        if let Some(position) = stop {
            self.text.truncate(position);
        }
        self.starts.resize(self.text.len(), NO_TOKEN);
        stop.is_some()
    }

    fn decode(&mut self, piece: &[u8]) {
        let mut bytes = std::mem::take(&mut self.unfinished);
        bytes.extend(piece);
        let mut chunks = bytes.utf8_chunks().peekable();
        while let Some(chunk) = chunks.next() {
            self.text.push_str(chunk.valid());
            match str::from_utf8(chunk.invalid()) {
                Ok(_) => {}
                Err(error) if error.error_len().is_none() && chunks.peek().is_none() => {
                    self.unfinished = chunk.invalid().to_vec();
                }
                Err(_) => self.text.push(char::REPLACEMENT_CHARACTER),
            }
        }
    }

    /// Whether the last token ended inside a character.
    pub fn is_mid_character(&self) -> bool {
        !self.unfinished.is_empty()
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text and its token starts. Until the `last` token, an end that may yet become a stop
    /// string is held back.
    pub fn settled(&self, last: bool) -> (&str, &[i32]) {
        let end = match last {
            true => self.text.len(),
            false => self.stops.settled_length(&self.text),
        };
        (&self.text[..end], &self.starts[..end])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_split_into_tokens_gives_the_same_text_and_never_shows_a_stop() {
        let mut random = fastrand::Rng::with_seed(1);
        let parts: [&[u8]; 7] = [
            b"a",
            b"b",
            b"ab",
            "é".as_bytes(),
            "🦀".as_bytes(),
            b"\xff",
            b"\xe2\x82",
        ];
        let stop = "abé🦀";
        let mut stopped_cases = 0;
        for _ in 0..3000 {
            let bytes: Vec<u8> = (0..30)
                .flat_map(|_| parts[random.usize(..7)])
                .chain(b".")
                .copied()
                .collect();
            let whole = String::from_utf8_lossy(&bytes);
            let expected = whole.split(stop).next().unwrap();

            let mut transcript = Transcript::new(vec![stop.into()]);
            let stopped = bytes.chunks(random.usize(1..6)).any(|piece| {
                let stopped = transcript.push(0, piece);
                assert!(expected.starts_with(transcript.settled(stopped).0));
                stopped
            });
            assert_eq!(transcript.settled(true).0, expected);
            assert_eq!(stopped, whole.contains(stop));
            stopped_cases += usize::from(stopped);
        }
        assert!(stopped_cases > 50);
    }
}
