//! Identifies how a tokenizer splits text before it merges.
//!
//! llama.cpp has a fixed list of splitters, chosen by name. A wrong name gives plausible but wrong
//! tokens, so only an exact match of the steps is accepted.

use super::file::{Pattern, SPACE, Step};

const GPT2: &str = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";
const LLAMA3: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const QWEN2: &str = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const TEKKEN: &str = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const GPT4O: &str = r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+";
const DIGIT: &str = r"\p{N}";

/// The `tokenizer.ggml.pre` of a byte-level tokenizer. With `ignore_merges`, a word that is in the
/// vocabulary is one token whatever the merges say; llama.cpp ties that to the name too.
pub(super) fn identify(steps: &[&Step], ignore_merges: bool) -> Option<&'static str> {
    let (bytes, splitters) = steps.split_last()?;
    if bytes.kind != "ByteLevel" || bytes.add_prefix_space != Some(false) {
        return None;
    }
    let mut patterns = splitters
        .iter()
        .map(|step| isolated_pattern(step))
        .collect::<Option<Vec<_>>>()?;
    if bytes.use_regex != Some(false) {
        patterns.push(GPT2);
    }
    match (&patterns[..], ignore_merges) {
        ([GPT2], false) => Some("gpt-2"),
        ([DIGIT, GPT2], false) => Some("smollm"),
        ([LLAMA3], true) => Some("llama-bpe"),
        ([LLAMA3], false) => Some("dbrx"),
        ([QWEN2], false) => Some("qwen2"),
        ([TEKKEN], true) => Some("tekken"),
        ([GPT4O], false) => Some("gpt-4o"),
        _ => None,
    }
}

/// The pattern whose matches a step makes into words of their own.
fn isolated_pattern(step: &Step) -> Option<&str> {
    match (
        step.kind.as_str(),
        &step.pattern,
        step.behavior.as_deref(),
        step.invert,
    ) {
        ("Digits", ..) if step.individual_digits => Some(DIGIT),
        ("Split", Some(Pattern::Regex(pattern)), Some("Isolated"), false) => Some(pattern),
        // Keeping only the matches is the same for these patterns, which match all text.
        ("Split", Some(Pattern::Regex(pattern)), Some("Removed"), true) if pattern != DIGIT => {
            Some(pattern)
        }
        _ => None,
    }
}

/// Whether SentencePiece-style steps put a space before the text, or `None` if they do anything
/// other than that and respelling spaces.
pub(super) fn space_prefix(steps: &[&Step]) -> Option<bool> {
    let (mut prefix, mut respelled) = (false, false);
    for step in steps {
        // Gemma splits at spaces once there are none left.
        let splits_at_spaces = step.kind == "Split"
            && !step.invert
            && matches!(&step.pattern, Some(Pattern::String(space)) if space == " ");
        if splits_at_spaces && respelled {
            continue;
        }
        if step.content.as_deref() != Some(SPACE) {
            return None;
        }
        match (step.kind.as_str(), &step.pattern) {
            ("Prepend", _) => prefix = true,
            ("Replace", Some(Pattern::String(space))) if space == " " => respelled = true,
            ("Metaspace", _) if step.split == Some(false) => {
                respelled = true;
                prefix |= step.adds_space_prefix();
            }
            _ => return None,
        }
    }
    respelled.then_some(prefix)
}
