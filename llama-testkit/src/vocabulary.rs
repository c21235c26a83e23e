//! The vocabulary of every synthetic model.
//!
//! Text becomes one token a byte, and no token is added before it. After the bytes come words of
//! two or more letters, which a model can generate but the tokenizer never produces.

use llama_gguf::{Header, Token, TokenKind};

/// The spellings of the special tokens, whose ids are their indices.
pub const SPECIAL: [&str; 4] = ["<|endoftext|>", "<|im_start|>", "<|im_end|>", "<s>"];
/// The token that ends a turn, `<|im_end|>`.
pub const EOS: u32 = 2;
/// The token that may start a text, `<s>`.
pub const BOS: u32 = 3;
/// The id of byte 0. The other bytes follow in order.
pub const FIRST_BYTE: u32 = SPECIAL.len() as u32;
/// The id of the first word, and the size of the smallest vocabulary.
pub const FIRST_WORD: u32 = FIRST_BYTE + 256;

/// ChatML, with no default system message.
pub const CHAT_TEMPLATE: &str = "\
{% for message in messages %}\
{{ '<|im_start|>' + message.role + '\\n' + message.content + '<|im_end|>\\n' }}\
{% endfor %}\
{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}";

/// How byte-level BPE spells each byte: as itself if that is visible, or else from U+0100 onward.
pub fn byte_spellings() -> impl Iterator<Item = char> {
    let mut spare = '\u{100}'..;
    (0..=u8::MAX).filter_map(move |byte| match byte {
        b'!'..=b'~' | 0xa1..=0xac | 0xae..=0xff => Some(char::from(byte)),
        _ => spare.next(),
    })
}

/// The vocabulary of this size, in the order of ids.
pub fn tokens(size: usize) -> Vec<Token> {
    let bytes = byte_spellings().map(String::from);
    let words = (26..).map(word);
    SPECIAL
        .into_iter()
        .map(|text| Token::new(text, TokenKind::Control))
        .chain(
            bytes
                .chain(words)
                .map(|text| Token::new(text, TokenKind::Normal)),
        )
        .take(size)
        .collect()
}

pub(crate) fn describe(size: usize, header: &mut Header) {
    header.set_tokens(&tokens(size));
    header.set("tokenizer.ggml.model", "gpt2");
    header.set("tokenizer.ggml.pre", "gpt-2");
    header.set("tokenizer.ggml.merges", Vec::<&str>::new());
    header.set("tokenizer.ggml.bos_token_id", BOS);
    header.set("tokenizer.ggml.eos_token_id", EOS);
    header.set("tokenizer.ggml.add_bos_token", false);
    header.set("tokenizer.ggml.clean_spaces", false);
    header.set("tokenizer.chat_template", CHAT_TEMPLATE);
}

/// `number` in base 26, lowest digit first.
fn word(number: usize) -> String {
    std::iter::successors(Some(number), |rest| {
        Some(rest / 26).filter(|&rest| rest > 0)
    })
    .map(|rest| char::from(b'a' + (rest % 26) as u8))
    .collect()
}
