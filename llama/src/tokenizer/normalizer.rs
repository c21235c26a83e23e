//! What a model's own tokenizer does to text before it splits it, where llama.cpp differs.

use std::borrow::Cow;
use std::collections::BTreeMap;

use llama_sys as sys;
use unicode_normalization::{UnicodeNormalization, is_nfc};
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

const STRIP_ACCENTS: &str = "tokenizer.ggml.normalizer.strip_accents";
const CLEAN_SPACES: &str = "tokenizer.ggml.clean_spaces";
/// Our importer writes this key.
const SPACES: &str = "tokenizer.ggml.normalizer.spaces";
/// BERT's limit on the characters of a word.
const DEFAULT_LONGEST_WORD: usize = 100;

/// For `llama_model_params::kv_overrides`: turns off two steps that llama.cpp gets wrong. Its way
/// to strip accents also drops most of each Korean syllable and the vowels of Indic scripts, and it
/// drops spaces before punctuation from decoded text. The last entry, with no key, ends the list.
pub(crate) fn overrides() -> [sys::llama_model_kv_override; 3] {
    [STRIP_ACCENTS, CLEAN_SPACES, ""].map(|key| {
        // SAFETY: all zeros are an empty key and the value false.
        let mut entry: sys::llama_model_kv_override = unsafe { std::mem::zeroed() };
        entry.tag = sys::LLAMA_KV_OVERRIDE_TYPE_BOOL;
        for (slot, byte) in entry.key.iter_mut().zip(key.bytes()) {
            *slot = byte as _;
        }
        entry
    })
}

#[derive(Debug)]
pub(super) enum Normalizer {
    None,
    /// Composes characters, as Qwen's tokenizer does. llama.cpp does so only for Unigram.
    Nfc,
    /// Unigram's words end at each of these characters. llama.cpp knows only the space.
    Unigram {
        spaces: String,
    },
    WordPiece {
        strips_accents: bool,
        /// A word of more characters is one unknown token.
        longest_word: usize,
    },
}

impl Normalizer {
    /// What the file says, with llama.cpp's defaults.
    pub(super) fn new(kind: sys::llama_vocab_type, metadata: &BTreeMap<String, String>) -> Self {
        let flag = |key| metadata.get(key).map(|value| value != "false");
        let longest_word = metadata.get("tokenizer.ggml.max_input_chars_per_word");
        match kind {
            sys::LLAMA_VOCAB_TYPE_WPM => Self::WordPiece {
                strips_accents: flag(STRIP_ACCENTS)
                    .or(flag("tokenizer.ggml.normalizer.lowercase"))
                    .unwrap_or(true),
                longest_word: longest_word
                    .and_then(|limit| limit.parse().ok())
                    .unwrap_or(DEFAULT_LONGEST_WORD),
            },
            sys::LLAMA_VOCAB_TYPE_UGM => Self::Unigram {
                spaces: metadata.get(SPACES).cloned().unwrap_or_default(),
            },
            _ if flag("tokenizer.ggml.normalizer.nfc") == Some(true) => Self::Nfc,
            _ => Self::None,
        }
    }

    pub(super) fn apply<'t>(&self, text: &'t str) -> Cow<'t, str> {
        match *self {
            Self::Nfc if !is_nfc(text) => text.nfc().collect(),
            Self::None | Self::Nfc => text.into(),
            Self::Unigram { ref spaces } => {
                let is_space = |c: char| c.is_whitespace() && spaces.contains(c);
                text.replace(is_space, " ").into()
            }
            Self::WordPiece { strips_accents, .. } => {
                let visible = text.chars().filter(|&c| !is_invisible(c));
                if strips_accents {
                    visible.nfd().filter(|&c| !is_accent(c)).collect()
                } else {
                    visible.collect()
                }
            }
        }
    }

    /// The parts of a normalized text. A word that is too long lies between each two.
    pub(super) fn split_at_long_words<'t>(&self, text: &'t str) -> Vec<&'t str> {
        let Self::WordPiece { longest_word, .. } = *self else {
            return vec![text];
        };
        let (mut parts, mut start) = (Vec::new(), 0);
        for word in text.split(ends_word) {
            if word.len() > longest_word && word.chars().count() > longest_word {
                let at = word.as_ptr().addr() - text.as_ptr().addr();
                parts.push(&text[start..at]);
                start = at + word.len();
            }
        }
        parts.push(&text[start..]);
        parts
    }

    /// The bytes at the start of `rest` that must stay with the text before it.
    pub(super) fn rest_of_word(&self, rest: &str) -> usize {
        match self {
            Self::WordPiece { .. } => rest.find(ends_word).unwrap_or(rest.len()),
            _ => 0,
        }
    }

    /// WordPiece keeps no spaces, so its decoder has to guess where there were none.
    pub(super) fn tidy_decoded(&self, text: String) -> String {
        const JOINED: [&str; 8] = [" .", " ?", " !", " ,", " 's", " 'm", " 're", " 've"];
        match self {
            Self::WordPiece { .. } => JOINED.iter().fold(text.replace(" ' ", "'"), |text, end| {
                text.replace(end, &end[1..])
            }),
            _ => text,
        }
    }
}

/// BERT removes these. llama.cpp takes three of them, VT, FF and NEL, for spaces.
fn is_invisible(c: char) -> bool {
    use GeneralCategory::{Control, Format, PrivateUse};
    match c {
        '\t' | '\n' | '\r' | ' '..='~' => false,
        char::REPLACEMENT_CHARACTER => true,
        _ => matches!(c.general_category(), Control | Format | PrivateUse),
    }
}

fn is_accent(c: char) -> bool {
    !c.is_ascii() && c.general_category() == GeneralCategory::NonspacingMark
}

/// Whether BERT splits text at `c`: at spaces, punctuation and Chinese characters.
fn ends_word(c: char) -> bool {
    match u32::from(c) {
        _ if c.is_whitespace() => !is_invisible(c),
        0..0x80 => c.is_ascii_punctuation(),
        0x3400..=0x4dbf | 0x4e00..=0x9fff | 0xf900..=0xfaff => true,
        0x20000..=0x2a6df | 0x2a700..=0x2b81f | 0x2b920..=0x2ceaf | 0x2f800..=0x2fa1f => true,
        _ => c.general_category_group() == GeneralCategoryGroup::Punctuation,
    }
}

#[test]
fn only_accents_are_stripped() {
    let uncased = Normalizer::new(sys::LLAMA_VOCAB_TYPE_WPM, &BTreeMap::new());
    assert_eq!(uncased.apply("Café Zürich"), "Cafe Zurich");
    assert_eq!(uncased.apply("한"), "\u{1112}\u{1161}\u{11ab}");
    assert_eq!(uncased.apply("भारत"), "भारत");
}
