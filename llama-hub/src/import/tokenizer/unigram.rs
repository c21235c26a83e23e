//! SentencePiece's Unigram tokenizer, which multilingual encoders use.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use llama_gguf::Header;

use super::file::{Pattern, SPACE, Step, Tokenizer, unsupported_steps};
use crate::error::{Error, Result};

const LAST_WHITESPACE: char = '\u{3000}';

/// Writes the scores of `rows` tokens, and how text is normalized.
pub(super) fn write(tokenizer: &Tokenizer, rows: usize, header: &mut Header) -> Result<()> {
    if tokenizer.model.byte_fallback {
        return Err(Error::unsupported(
            "a Unigram tokenizer with `byte_fallback`",
        ));
    }
    let all_steps = tokenizer.steps();
    let mut steps = &all_steps[..];
    if let [first, rest @ ..] = steps
        && first.kind == "Precompiled"
    {
        steps = rest;
        write_character_map(tokenizer, first, header)?;
    }
    // llama.cpp implements SentencePiece's own rule: runs of spaces merge, and each word gets one.
    let is_standard = steps.split_last().is_some_and(|(last, others)| {
        last.kind == "Metaspace"
            && last.content.as_deref() == Some(SPACE)
            && last.adds_space_prefix()
            && others.iter().any(|step| merges_spaces(step))
            && others
                .iter()
                .all(|step| merges_spaces(step) || step.kind == "Strip")
    });
    if !is_standard {
        return Err(unsupported_steps(
            "normalizer and pre-tokenizer",
            &all_steps,
        ));
    }

    if steps.iter().any(|step| step.kind == "WhitespaceSplit") {
        // SentencePiece's character map comes first, and removes a vertical tab.
        let is_removed = |c| c == '\x0b' && all_steps[0].kind == "Precompiled";
        let spaces = ('\0'..=LAST_WHITESPACE).filter(|&c| c.is_whitespace() && !is_removed(c));
        header.set(
            "tokenizer.ggml.normalizer.spaces",
            &*String::from_iter(spaces),
        );
    }

    let mut scores = tokenizer.model.vocab.scores.clone();
    scores.resize(rows, 0.0);
    header.set("tokenizer.ggml.model", "t5");
    header.set("tokenizer.ggml.pre", "default");
    header.set("tokenizer.ggml.scores", scores);
    header.set("tokenizer.ggml.add_space_prefix", true);
    header.set("tokenizer.ggml.remove_extra_whitespaces", true);
    Ok(())
}

fn merges_spaces(step: &Step) -> bool {
    match (step.kind.as_str(), &step.pattern, step.content.as_deref()) {
        ("WhitespaceSplit", ..) => true,
        ("Replace", Some(Pattern::Regex(runs)), Some(" " | SPACE)) => runs == " {2,}",
        _ => false,
    }
}

/// The map is the length of a trie in bytes, the trie, and the replacements that it points to.
fn write_character_map(tokenizer: &Tokenizer, step: &Step, header: &mut Header) -> Result<()> {
    let encoded = step.precompiled_charsmap.as_deref().unwrap_or_default();
    if encoded.is_empty() {
        return Ok(());
    }
    let has_whole_trie = |map: &Vec<u8>| {
        map.split_first_chunk()
            .is_some_and(|(length, rest)| (u32::from_le_bytes(*length) as usize) < rest.len())
    };
    let map = BASE64_STANDARD.decode(encoded).ok().filter(has_whole_trie);
    let map = map.ok_or_else(|| tokenizer.invalid("`precompiled_charsmap` is damaged"))?;
    header.set("tokenizer.ggml.precompiled_charsmap", map);
    Ok(())
}
