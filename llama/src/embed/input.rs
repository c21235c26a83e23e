//! Tokenizes texts and pairs the way the model was trained on them, within its limit.

use crate::{Error, LongInput, Model, Result, Token, Tokenizer};

#[derive(Debug)]
pub(super) struct Framing {
    model: Model,
    pub max_tokens: usize,
    policy: LongInput,
    /// Added to the tokens of a pair's second text. See the importer's BERT classifier.
    second_segment_offset: Token,
}

/// The special tokens before, between and after the texts of an input.
type Frame = [Vec<Token>; 3];

impl Framing {
    pub fn new(model: &Model, max_tokens: usize, policy: LongInput) -> Self {
        let second_segment_offset = model.setting("second_segment_offset").unwrap_or(0);
        Self {
            model: model.clone(),
            max_tokens,
            policy,
            second_segment_offset,
        }
    }

    pub fn text(&self, index: usize, text: &str) -> Result<Vec<Token>> {
        let tokenizer = self.model.tokenizer();
        let frame = [
            tokenizer.start().into_iter().collect(),
            Vec::new(),
            tokenizer.end().into_iter().collect(),
        ];
        self.frame(index, &frame, Vec::new(), self.encode(text)?, 0)
    }

    pub fn pairs(&self, query: &str, documents: &[impl AsRef<str>]) -> Result<Vec<Vec<Token>>> {
        let (frame, query) = (self.pair_frame()?, self.encode(query)?);
        let pair = |(index, document): (usize, &str)| {
            self.frame(
                index,
                &frame,
                query.clone(),
                self.encode(document)?,
                self.second_segment_offset,
            )
        };
        documents
            .iter()
            .map(AsRef::as_ref)
            .enumerate()
            .map(pair)
            .collect()
    }

    /// Stops soon after the limit, so that a huge text costs no more than a long one.
    fn encode(&self, text: &str) -> Result<Vec<Token>> {
        self.model
            .tokenizer()
            .encode_at_least(text, self.max_tokens + 1)
    }

    fn pair_frame(&self) -> Result<Frame> {
        let tokenizer = self.model.tokenizer();
        let mut frame = match self.model.named_template(c"rerank") {
            Some(template) => template_frame(tokenizer, &template)?,
            None => [
                Vec::new(),
                tokenizer.separators(),
                tokenizer.end().into_iter().collect(),
            ],
        };
        tokenizer.ensure_start(&mut frame[0]);
        Ok(frame)
    }

    fn frame(
        &self,
        index: usize,
        [before, between, after]: &Frame,
        mut first: Vec<Token>,
        mut second: Vec<Token>,
        second_offset: Token,
    ) -> Result<Vec<Token>> {
        let too_long = Error::InputTooLong {
            index,
            max_tokens: self.max_tokens,
        };
        let Some(room) = self
            .max_tokens
            .checked_sub(before.len() + between.len() + after.len())
        else {
            return Err(too_long);
        };
        if first.len() + second.len() > room {
            if self.policy == LongInput::Error {
                return Err(too_long);
            }
            first.truncate(room.saturating_sub(second.len()).max(room / 2));
            second.truncate(room - first.len());
        }
        let second_segment = second
            .iter()
            .chain(after)
            .map(|token| token.saturating_add(second_offset));
        let mut tokens = [before.as_slice(), &first, between].concat();
        tokens.extend(second_segment);
        if tokens.is_empty() {
            // A decoder adds nothing to a text, so an empty one is embedded as its end alone.
            tokens.extend(self.model.tokenizer().eos());
        }
        if tokens.is_empty() {
            return Err(Error::InvalidArgument(format!(
                "input {index} has no tokens to embed"
            )));
        }
        Ok(tokens)
    }
}

fn template_frame(tokenizer: &Tokenizer, template: &str) -> Result<Frame> {
    let split = || {
        let (before, rest) = template.split_once("{query}")?;
        let (between, after) = rest.split_once("{document}")?;
        Some([before, between, after])
    };
    let parts = split().ok_or_else(|| {
        Error::Unsupported("the model's rerank template lacks {query} and then {document}".into())
    })?;
    let [before, between, after] = parts.map(|part| tokenizer.encode_special(part));
    Ok([before?, between?, after?])
}
