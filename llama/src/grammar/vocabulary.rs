//! A model's tokens as llguidance sees them, and the compiling of grammars against them.

use std::sync::{Arc, LazyLock};
use std::{fmt, iter};

use llguidance::api::{ParserLimits, TopLevelGrammar};
use llguidance::toktrie::{
    ApproximateTokEnv, InferenceCapabilities, TokEnv, TokRxInfo, TokTrie, TokenId,
};
use llguidance::{Matcher, ParserFactory};

use crate::{Error, Result, Tokenizer, native};

/// llguidance recurses once for each rule, and for each part of a schema.
const STACK_PER_PART: usize = 32 << 10;

/// Every token stands for its bytes, special ones too. After the model's tokens come one for each
/// byte, so that any text can be fed to a matcher, and then one for the end of the text.
pub(crate) struct Vocabulary {
    factory: ParserFactory,
    size: TokenId,
    /// The model's end tokens. They have no bytes here.
    pub ends: Vec<TokenId>,
}

impl Vocabulary {
    pub fn of(tokenizer: &Tokenizer) -> Self {
        let tokens = 0..tokenizer.size() as TokenId;
        let piece = |token| tokenizer.piece(token).unwrap_or_default().to_vec();
        let ends = tokens.clone().filter(|&token| tokenizer.is_end(token));
        Self::new(tokens.map(piece).collect(), ends.collect())
    }

    fn new(mut pieces: Vec<Vec<u8>>, ends: Vec<TokenId>) -> Self {
        let size = pieces.len() as TokenId;
        for &end in &ends {
            pieces[end as usize].clear();
        }
        let bytes = (0..=u8::MAX).map(|byte| vec![byte]);
        pieces.extend(bytes.chain(iter::once(Vec::new())));
        let count = pieces.len() as TokenId;
        let trie = TokTrie::from(&TokRxInfo::new(count, count - 1), &pieces);
        let tokens: TokEnv = Arc::new(ApproximateTokEnv::new(trie));
        let mut factory = ParserFactory::new(&tokens, InferenceCapabilities::default(), &[])
            .expect("only slices can be refused");
        // Each limit on work is a second or two.
        *factory.quiet().limits_mut() = ParserLimits {
            max_items_in_row: 200_000,
            initial_lexer_fuel: 30_000_000,
            step_lexer_fuel: 20_000_000,
            step_max_items: 30_000_000,
            max_grammar_size: 4_000_000,
            verbose_errors: false,
            ..ParserLimits::default()
        };
        Self {
            factory,
            size,
            ends,
        }
    }

    /// For checking a grammar before there is a model.
    pub fn of_bytes() -> &'static Self {
        static BYTES: LazyLock<Vocabulary> = LazyLock::new(|| Vocabulary::new(vec![], vec![]));
        &BYTES
    }

    pub fn compile(&self, lark: String) -> Result<Matcher> {
        let parts = lark.matches(['\n', '{']).count() + lark.matches("true").count();
        native::with_stack(parts * STACK_PER_PART, || {
            let parser =
                llguidance::panic_utils::catch_unwind(std::panic::AssertUnwindSafe(|| {
                    self.factory.create_parser(TopLevelGrammar::from_lark(lark))
                }));
            let matcher = Matcher::new(parser);
            match matcher.get_error() {
                Some(error) => Err(Error::InvalidArgument(summary(&error))),
                None => Ok(matcher),
            }
        })
    }

    /// The tokens that spell `text` byte by byte.
    pub fn spell(&self, text: &[u8]) -> Vec<TokenId> {
        let token = |&byte| self.size + TokenId::from(byte);
        text.iter().map(token).collect()
    }
}

/// llguidance's message, without the place in our Lark text or the dump of its state.
pub(crate) fn summary(message: &str) -> String {
    let line = message.lines().next().unwrap_or_default();
    let placed = line.strip_prefix("at ").and_then(|at| at.split_once(": "));
    placed.map_or(line, |(_, cause)| cause).to_owned()
}

impl fmt::Debug for Vocabulary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Vocabulary of {} tokens", self.size)
    }
}
