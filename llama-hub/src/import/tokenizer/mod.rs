//! Translates `tokenizer.json` to the llama.cpp tokenizer that splits text in the same way.

mod file;
mod pre;
mod special;
mod unigram;

use std::collections::HashMap;
use std::path::Path;

use llama_gguf::{Header, Token, TokenKind};

use crate::error::{Error, Result};
pub(crate) use file::{Algorithm, TOKENIZER};
use file::{SPACE, Tokenizer, unsupported_steps};
pub(crate) use special::{CHAT_TEMPLATE, GENERATION_CONFIG, SPECIAL_TOKENS, TOKENIZER_CONFIG};

/// BERT's limit on the characters of a word, which the `llama` crate assumes unless the file says.
const MAX_WORD_CHARACTERS: u32 = 100;

pub(super) fn algorithm(folder: &Path) -> Result<Algorithm> {
    Tokenizer::read(folder)?.algorithm()
}

fn wrong_algorithm(algorithm: Algorithm) -> Error {
    Error::unsupported(format!("a {algorithm:?} tokenizer in this architecture"))
}

/// Writes a byte-level or SentencePiece-style BPE tokenizer for an embedding of `rows` rows.
pub(super) fn write_for_decoder(folder: &Path, rows: usize, header: &mut Header) -> Result<()> {
    let tokenizer = Tokenizer::read(folder)?;
    match tokenizer.algorithm()? {
        Algorithm::Bpe => {}
        other => return Err(wrong_algorithm(other)),
    }
    let model = &tokenizer.model;
    if [&model.continuing_subword_prefix, &model.end_of_word_suffix]
        .into_iter()
        .flatten()
        .any(|affix| !affix.is_empty())
    {
        return Err(Error::unsupported(
            "a BPE tokenizer that marks parts of words",
        ));
    }
    let mut tokens = tokenizer.tokens(rows)?;
    special::write_for_decoder(folder, &tokenizer, &tokens, header)?;
    if model.byte_fallback
        && !tokenizer
            .pre_tokenizers()
            .iter()
            .any(|step| step.kind == "ByteLevel")
    {
        sentencepiece(&tokenizer, &mut tokens, header)?;
    } else {
        byte_level(&tokenizer, header)?;
    }
    tokenizer.store(&tokens, header)
}

fn byte_level(tokenizer: &Tokenizer, header: &mut Header) -> Result<()> {
    match tokenizer.normalizers()[..] {
        [] => {}
        [step] if step.kind == "NFC" => header.set("tokenizer.ggml.normalizer.nfc", true),
        ref steps => return Err(unsupported_steps("normalizer", steps)),
    }
    let steps = tokenizer.pre_tokenizers();
    let name = pre::identify(&steps, tokenizer.model.ignore_merges)
        .ok_or_else(|| unsupported_steps("pre-tokenizer", &steps))?;
    let merges: Vec<String> = tokenizer
        .merges()?
        .iter()
        .map(|(left, right)| format!("{left} {right}"))
        .collect();
    header.set("tokenizer.ggml.model", "gpt2");
    header.set("tokenizer.ggml.pre", name);
    header.set(
        "tokenizer.ggml.merges",
        merges.iter().map(String::as_str).collect::<Vec<_>>(),
    );
    // Decoded text must be what the model wrote, spaces before punctuation included.
    header.set("tokenizer.ggml.clean_spaces", false);
    Ok(())
}

fn sentencepiece(tokenizer: &Tokenizer, tokens: &mut [Token], header: &mut Header) -> Result<()> {
    let steps = tokenizer.steps();
    let space_prefix = pre::space_prefix(&steps)
        .ok_or_else(|| unsupported_steps("normalizer and pre-tokenizer", &steps))?;
    for byte in 0..=u8::MAX {
        let text = format!("<0x{byte:02X}>");
        let id = tokenizer
            .model
            .vocab
            .ids
            .get(&text)
            .ok_or_else(|| tokenizer.invalid(format!("the byte token {text} is missing")))?;
        tokens[*id as usize].kind = TokenKind::Byte;
    }
    // llama.cpp joins the pair whose result scores highest; the file lists merges best first.
    let merges = tokenizer.merges()?;
    let ranks: HashMap<String, usize> = merges
        .iter()
        .enumerate()
        .rev()
        .map(|(rank, (left, right))| (format!("{left}{right}"), rank))
        .collect();
    let scores = tokens
        .iter()
        .map(|token| -(*ranks.get(&token.text).unwrap_or(&merges.len()) as f32));
    header.set("tokenizer.ggml.scores", scores.collect::<Vec<_>>());
    let unnormalized = tokenizer.unnormalized_ids();
    for (id, token) in tokens.iter_mut().enumerate() {
        if token.kind != TokenKind::UserDefined || !token.text.contains(SPACE) {
            continue;
        }
        // Gemma lists its runs of spaces as added tokens, but only merges ever make them.
        if unnormalized.contains(&id) && ranks.contains_key(&token.text) {
            token.kind = TokenKind::Normal;
        } else {
            token.text = token.text.replace(SPACE, " ");
        }
    }
    header.set("tokenizer.ggml.model", "llama");
    header.set("tokenizer.ggml.pre", "default");
    header.set("tokenizer.ggml.add_space_prefix", space_prefix);
    Ok(())
}

/// Writes a WordPiece or Unigram tokenizer. Text never gives the ids from `vocabulary` to `rows`.
pub(super) fn write_for_encoder(
    folder: &Path,
    vocabulary: usize,
    rows: usize,
    lowercase: bool,
    header: &mut Header,
) -> Result<()> {
    let tokenizer = Tokenizer::read(folder)?;
    let mut tokens = tokenizer.tokens(vocabulary)?;
    match tokenizer.algorithm()? {
        Algorithm::WordPiece => {
            special::write_for_wordpiece(folder, &tokenizer, &tokens, header)?;
            wordpiece(&tokenizer, &mut tokens, lowercase, header)?;
        }
        Algorithm::Unigram if lowercase => {
            return Err(Error::unsupported(
                "a Unigram tokenizer with `do_lower_case`",
            ));
        }
        Algorithm::Unigram => {
            special::write_for_unigram(folder, &tokenizer, &tokens, header)?;
            unigram::write(&tokenizer, rows, header)?;
        }
        other => return Err(wrong_algorithm(other)),
    }
    tokens.extend((vocabulary..rows).map(Token::unused));
    tokenizer.store(&tokens, header)
}

fn wordpiece(
    tokenizer: &Tokenizer,
    tokens: &mut [Token],
    lowercase: bool,
    header: &mut Header,
) -> Result<()> {
    if let Some(limit) = tokenizer
        .model
        .max_input_chars_per_word
        .filter(|&limit| limit != MAX_WORD_CHARACTERS)
    {
        header.set("tokenizer.ggml.max_input_chars_per_word", limit);
    }
    let steps = tokenizer.steps();
    let normalizer = match steps[..] {
        [normalizer, splitter]
            if normalizer.kind == "BertNormalizer"
                && normalizer.clean_text != Some(false)
                && normalizer.handle_chinese_chars != Some(false)
                && splitter.kind == "BertPreTokenizer" =>
        {
            normalizer
        }
        _ => return Err(unsupported_steps("normalizer and pre-tokenizer", &steps)),
    };
    let folds_case = normalizer.lowercase.unwrap_or(true);
    header.set("tokenizer.ggml.model", "bert");
    header.set("tokenizer.ggml.pre", "default");
    header.set(
        "tokenizer.ggml.normalizer.lowercase",
        folds_case || lowercase,
    );
    header.set(
        "tokenizer.ggml.normalizer.strip_accents",
        normalizer.strip_accents.unwrap_or(folds_case),
    );

    // BERT marks the pieces that continue a word; llama.cpp marks those that start one.
    let continues = tokenizer
        .model
        .continuing_subword_prefix
        .as_deref()
        .unwrap_or("##");
    for token in tokens
        .iter_mut()
        .filter(|token| token.kind == TokenKind::Normal)
    {
        token.text = match token.text.strip_prefix(continues) {
            Some(rest) if !rest.is_empty() => rest.into(),
            _ => format!("{SPACE}{}", token.text),
        };
    }
    Ok(())
}
