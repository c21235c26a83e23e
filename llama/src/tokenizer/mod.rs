//! Text to tokens and back.

mod encode;
pub(crate) mod normalizer;

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::sync::OnceLock;

use llama_sys as sys;

use crate::error::require;
use crate::{Error, Result, native};
use normalizer::Normalizer;

/// An index into a model's vocabulary. Every function that takes one checks its range.
pub type Token = u32;

/// llama.cpp counts the bytes of decoded text in 32 bits.
const MAX_DECODED_TOKENS: usize = 1 << 22;

/// A model's vocabulary, from [`Model::tokenizer`](crate::Model::tokenizer).
#[derive(Debug)]
pub struct Tokenizer {
    raw: *const sys::llama_vocab,
    size: usize,
    kind: sys::llama_vocab_type,
    normalizer: Normalizer,
    /// The tokens of a lone newline, if the tokenizer puts a space before it.
    line_start: OnceLock<Option<Vec<Token>>>,
}

// SAFETY: llama.cpp never changes a loaded vocabulary, and documents tokenizing as thread-safe.
unsafe impl Send for Tokenizer {}
// SAFETY: as above.
unsafe impl Sync for Tokenizer {}

impl Tokenizer {
    /// # Safety
    /// The vocabulary must outlive the result.
    pub(crate) unsafe fn new(
        raw: *const sys::llama_vocab,
        metadata: &BTreeMap<String, String>,
    ) -> Self {
        // SAFETY: the caller's promise.
        let (size, kind) = unsafe { (sys::llama_vocab_n_tokens(raw), sys::llama_vocab_type(raw)) };
        let size = size.max(0) as usize;
        Self {
            raw,
            size,
            kind,
            normalizer: Normalizer::new(kind, metadata),
            line_start: OnceLock::new(),
        }
    }

    /// The number of tokens, which is also the length of a row of logits.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The text of some tokens, with control tokens spelled out and broken UTF-8 replaced.
    pub fn decode(&self, tokens: &[Token]) -> Result<String> {
        self.require_text()?;
        tokens.iter().try_for_each(|&token| self.check(token))?;
        require!(
            tokens.len() <= MAX_DECODED_TOKENS,
            "{} tokens are too many to decode at once",
            tokens.len()
        );
        // SAFETY: the tokens are in range, and the text is copied before the next call.
        unsafe {
            let text = native::call("decode the tokens", || {
                sys::lrs_detokenize(self.raw, tokens.as_ptr().cast(), tokens.len())
            })?;
            Ok(self.normalizer.tidy_decoded(native::copy(text)))
        }
    }

    /// The bytes of one token. They may be only part of a character.
    pub fn piece(&self, token: Token) -> Result<&[u8]> {
        self.require_text()?;
        self.check(token)?;
        // SAFETY: the token is in range, and its piece lives as long as the vocabulary.
        unsafe {
            let piece = || sys::lrs_token_piece(self.raw, token as i32);
            Ok(native::bytes(native::call("read a token", piece)?))
        }
    }

    /// The beginning-of-sequence token.
    pub fn bos(&self) -> Option<Token> {
        self.special(sys::llama_vocab_bos)
    }

    /// The end-of-sequence token.
    pub fn eos(&self) -> Option<Token> {
        self.special(sys::llama_vocab_eos)
    }

    /// Whether the model ends its answer with this token. There may be several such.
    pub fn is_end(&self, token: Token) -> bool {
        // SAFETY: this only looks the number up in a set.
        unsafe { sys::llama_vocab_is_eog(self.raw, token as i32) }
    }

    /// The token that the model expects at the start of every sequence.
    pub(crate) fn start(&self) -> Option<Token> {
        self.bos()
            .filter(|_| self.get(sys::llama_vocab_get_add_bos))
    }

    /// Puts that token before a template's tokens, unless the template wrote it.
    pub(crate) fn ensure_start(&self, tokens: &mut Vec<Token>) {
        if let Some(start) = self.start().filter(|start| tokens.first() != Some(start)) {
            tokens.insert(0, start);
        }
    }

    /// The token that an encoder expects at the end of every text.
    pub(crate) fn end(&self) -> Option<Token> {
        if self.kind == sys::LLAMA_VOCAB_TYPE_WPM {
            return self.special(sys::llama_vocab_sep);
        }
        self.eos()
            .filter(|_| self.get(sys::llama_vocab_get_add_eos))
    }

    /// The tokens that a cross-encoder expects between its two texts.
    pub(crate) fn separators(&self) -> Vec<Token> {
        let has_both =
            self.kind != sys::LLAMA_VOCAB_TYPE_WPM && self.get(sys::llama_vocab_get_add_sep);
        let separator = self.special(sys::llama_vocab_sep).filter(|_| has_both);
        self.end().into_iter().chain(separator).collect()
    }

    /// The tokens that the model's authors say it must never write.
    pub(crate) fn suppressed(&self) -> impl Iterator<Item = Token> {
        let mut count = 0;
        // SAFETY: the vocabulary is live, and owns an array of `count` tokens.
        let tokens = unsafe { sys::llama_vocab_get_suppress_tokens(self.raw, &mut count) };
        // SAFETY: the index is in that array.
        let token = move |index| unsafe { *tokens.add(index) } as Token;
        (0..count as usize)
            .map(token)
            .filter(|&token| (token as usize) < self.size)
    }

    /// Whether only [`encode_special`](Self::encode_special) gives this token.
    pub(crate) fn is_control(&self, token: Token) -> bool {
        self.has_attribute(
            token,
            sys::LLAMA_TOKEN_ATTR_CONTROL | sys::LLAMA_TOKEN_ATTR_UNKNOWN,
        )
    }

    /// Whether the tokenizer looks for this token's spelling before it splits the text.
    pub(crate) fn is_special(&self, token: Token) -> bool {
        self.is_control(token) || self.has_attribute(token, sys::LLAMA_TOKEN_ATTR_USER_DEFINED)
    }

    fn has_attribute(&self, token: Token, any_of: sys::llama_token_attr) -> bool {
        // SAFETY: there is a tokenizer, and the token is in range.
        self.has_text(token)
            && unsafe { sys::llama_vocab_get_attr(self.raw, token as i32) } & any_of != 0
    }

    /// A token as the vocabulary lists it.
    pub(crate) fn spelling(&self, token: Token) -> Option<&str> {
        // SAFETY: the token is in range, and its text lives as long as the vocabulary.
        let text = || unsafe { CStr::from_ptr(sys::llama_vocab_get_text(self.raw, token as i32)) };
        self.has_text(token).then(text)?.to_str().ok()
    }

    fn has_text(&self, token: Token) -> bool {
        self.kind != sys::LLAMA_VOCAB_TYPE_NONE && (token as usize) < self.size
    }

    fn special(
        &self,
        getter: unsafe extern "C" fn(*const sys::llama_vocab) -> i32,
    ) -> Option<Token> {
        let token = Token::try_from(self.get(getter)).ok()?;
        ((token as usize) < self.size).then_some(token)
    }

    fn get<T>(&self, getter: unsafe extern "C" fn(*const sys::llama_vocab) -> T) -> T {
        // SAFETY: the vocabulary is live, and a getter only reads it.
        unsafe { getter(self.raw) }
    }

    pub(crate) fn check(&self, token: Token) -> Result<()> {
        let size = self.size;
        require!(
            (token as usize) < size,
            "token {token} is not in a vocabulary of {size}"
        );
        Ok(())
    }

    pub(crate) fn require_text(&self) -> Result<()> {
        if self.kind == sys::LLAMA_VOCAB_TYPE_NONE {
            return Err(Error::Unsupported("this model has no tokenizer".into()));
        }
        Ok(())
    }

    pub(crate) fn as_ptr(&self) -> *const sys::llama_vocab {
        self.raw
    }
}
