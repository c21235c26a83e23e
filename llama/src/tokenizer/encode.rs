//! Text to tokens, in pieces that llama.cpp's tokenizers can take.
//!
//! Some of them use `std::regex`, which recurses once for each character of a match, and their
//! search for special tokens is quadratic. So a long text is cut between words, and run on a thread
//! whose stack is deep enough for the longest piece.

use llama_sys as sys;

use super::normalizer::Normalizer;
use super::{Token, Tokenizer};
use crate::error::require_fit;
use crate::{Result, memory, native};

const PIECE_BYTES: usize = 32 << 10;
/// A text up to this size is quick to tokenize, so a refusal gives its exact count.
const ALWAYS_COUNTED_BYTES: usize = 256 << 10;
const STACK_PER_BYTE: usize = 2 << 10;
const LONGEST_SPECIAL_TOKEN: usize = 128;
/// llama.cpp does not tell which token is the unknown one, but gives it for this noncharacter.
const UNKNOWN_WORD: &str = "\u{10ffff}";

impl Tokenizer {
    /// Tokenizes plain text. Nothing is added, and text that spells a control token stays text.
    pub fn encode(&self, text: &str) -> Result<Vec<Token>> {
        self.encode_at_least(text, usize::MAX)
    }

    /// As [`encode`](Self::encode), after the token that starts a sequence if the model wants one.
    pub fn encode_prompt(&self, text: &str) -> Result<Vec<Token>> {
        let mut tokens = self.encode(text)?;
        memory::reserve(&mut tokens, 1, "tokens")?;
        tokens.splice(..0, self.start());
        Ok(tokens)
    }

    /// Tokenizes text in which control tokens are spelled out. Never give it untrusted text.
    pub fn encode_special(&self, text: &str) -> Result<Vec<Token>> {
        let mut tokens = Vec::new();
        self.append(text, true, &mut tokens)?;
        Ok(tokens)
    }

    /// As [`encode`](Self::encode), but may stop once it has `enough` tokens.
    pub(crate) fn encode_at_least(&self, text: &str, enough: usize) -> Result<Vec<Token>> {
        self.require_text()?;
        let mut tokens = Vec::new();
        for piece in pieces(text, &self.normalizer) {
            if tokens.len() >= enough {
                break;
            }
            self.append(piece, false, &mut tokens)?;
        }
        Ok(tokens)
    }

    /// Tokenizes text that carries on from that of `tokens`.
    pub(crate) fn append(&self, text: &str, special: bool, tokens: &mut Vec<Token>) -> Result<()> {
        self.require_text()?;
        for piece in pieces(text, &self.normalizer) {
            // A piece rarely has more tokens than bytes, and its own work needs little memory.
            if tokens.len() > PIECE_BYTES {
                memory::reserve(tokens, 2 * PIECE_BYTES, "tokens")?;
                memory::require_headroom()?;
            }
            match tokens.last() {
                None => *tokens = self.tokenize(piece, special)?,
                Some(_) => self.append_unprefixed(piece, special, tokens)?,
            }
        }
        Ok(())
    }

    /// SentencePiece puts a space before a text. A leading newline takes it, and is then removed.
    pub(crate) fn append_unprefixed(
        &self,
        text: &str,
        special: bool,
        tokens: &mut Vec<Token>,
    ) -> Result<()> {
        let prefix = self.line_start.get_or_init(|| {
            let newline = self.tokenize("\n", false).unwrap_or_default();
            let spelled: Vec<_> = newline
                .iter()
                .filter_map(|&token| self.piece(token).ok())
                .collect();
            spelled.concat().starts_with(b" ").then_some(newline)
        });
        if let Some(prefix) = prefix
            && let Some(rest) = self
                .tokenize(&format!("\n{text}"), special)?
                .strip_prefix(&prefix[..])
        {
            tokens.extend(rest);
        } else {
            tokens.extend(self.tokenize(text, special)?);
        }
        Ok(())
    }

    /// Refuses, without tokenizing it, a text that cannot possibly fit in `capacity` tokens.
    pub(crate) fn require_room(&self, text_bytes: usize, capacity: usize) -> Result<()> {
        if text_bytes <= capacity.max(ALWAYS_COUNTED_BYTES) {
            return Ok(());
        }
        let lengths =
            (0..self.size as Token).filter_map(|token| Some(self.piece(token).ok()?.len()));
        let fewest = text_bytes / lengths.fold(1, usize::max);
        require_fit(fewest.min(capacity + 1), capacity)
    }

    fn tokenize(&self, piece: &str, special: bool) -> Result<Vec<Token>> {
        let piece = self.normalizer.apply(piece);
        let parts = self.normalizer.split_at_long_words(&piece);
        let longest = parts.iter().map(|part| part.len()).fold(0, usize::max);
        native::with_stack(longest * STACK_PER_BYTE, || {
            let mut tokens = Vec::new();
            for (index, part) in parts.iter().enumerate() {
                if index > 0 {
                    tokens.extend(self.tokenize_here(UNKNOWN_WORD, false)?);
                }
                tokens.extend(self.tokenize_here(part, special)?);
            }
            Ok(tokens)
        })
    }

    fn tokenize_here(&self, piece: &str, special: bool) -> Result<Vec<Token>> {
        let mut tokens: Vec<Token> = vec![0; piece.len() + 1];
        loop {
            let (buffer, capacity) = (tokens.as_mut_ptr().cast(), tokens.len() as i32);
            // SAFETY: there is a tokenizer, the text is UTF-8, and the buffer has `capacity` tokens.
            let count = native::call("tokenize the text", || unsafe {
                sys::lrs_tokenize(self.raw, native::text(piece), buffer, capacity, special)
            })?;
            // A negative count is the room that was needed.
            tokens.resize(count.unsigned_abs() as usize, 0);
            if count >= 0 {
                return Ok(tokens);
            }
        }
    }
}

fn pieces<'t>(mut text: &'t str, normalizer: &Normalizer) -> impl Iterator<Item = &'t str> {
    std::iter::from_fn(move || {
        let length = if text.len() <= PIECE_BYTES {
            text.len()
        } else {
            cut(text, normalizer)
        };
        let piece;
        (piece, text) = text.split_at(length);
        (length > 0).then_some(piece)
    })
}

/// Where to end a piece: between two words or lines, where no token spans, or else outside any
/// special token.
fn cut(text: &str, normalizer: &Normalizer) -> usize {
    let bytes = &text.as_bytes()[..PIECE_BYTES];
    let last = |is_gap: fn(&[u8]) -> bool| {
        bytes
            .windows(3)
            .rposition(is_gap)
            .filter(|&at| at > PIECE_BYTES / 2)
    };
    let word_gap =
        last(|w| w[0].is_ascii_alphabetic() && w[1] == b' ' && w[2].is_ascii_alphabetic());
    let line_gap = || last(|w| w[0] > b' ' && w[1] == b'\n' && w[2] > b' ');
    let bracket = || {
        last(|w| matches!(w[2], b'<' | b'[')).filter(|&at| at > PIECE_BYTES - LONGEST_SPECIAL_TOKEN)
    };
    let gap = word_gap
        .map(|at| at + 1)
        .or_else(|| line_gap().or_else(bracket).map(|at| at + 2))
        .or_else(|| last(|w| w[0] > b' ' && w[1] == b' ').map(|at| at + 1));
    gap.unwrap_or_else(|| {
        let at = text.floor_char_boundary(PIECE_BYTES - 2);
        at + normalizer.rest_of_word(&text[at..])
    })
}
