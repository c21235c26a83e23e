//! Embeddings and reranking.

mod builder;
mod input;
mod relevance;

use llama_sys as sys;

pub use builder::{EmbedderBuilder, LongInput, Pooling};
use input::Framing;
use relevance::Relevance;

use crate::{Batch, Cancel, Context, Error, Model, Result, Token, memory, native};

/// Attention over a pass costs the square of its length, so short texts fill only this many tokens.
const PACKED_TOKENS: usize = 512;
const PACKED_TEXTS: usize = 64;

/// Turns texts into vectors, or ranks documents, several to a pass. Made by [`Model::embedder`].
///
/// An embedder keeps its model alive, and may move between threads.
#[derive(Debug)]
pub struct Embedder {
    context: Context,
    framing: Framing,
    ranks: bool,
    normalize: bool,
}

/// A document's place in the result of [`Embedder::rerank`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Ranked {
    /// Its index among the documents given.
    pub index: usize,
    /// The model's score: higher is more relevant. Its scale is the model's own.
    pub score: f32,
}

impl Model {
    /// [`Embedder::embed`] with default settings. To embed often, keep an [`Embedder`].
    pub fn embed(&self, texts: &[impl AsRef<str>]) -> Result<Vec<Vec<f32>>> {
        self.embedder().build()?.embed(texts)
    }

    /// [`Embedder::rerank`] with default settings.
    pub fn rerank(&self, query: &str, documents: &[impl AsRef<str>]) -> Result<Vec<Ranked>> {
        self.embedder().build()?.rerank(query, documents)
    }
}

impl Embedder {
    /// One vector for each text, in order.
    pub fn embed(&mut self, texts: &[impl AsRef<str>]) -> Result<Vec<Vec<f32>>> {
        if self.ranks {
            return Err(Error::Unsupported(
                "this model is a reranker, and gives no embeddings".into(),
            ));
        }
        let frame = |(index, text)| self.framing.text(index, text);
        let inputs: Vec<_> = texts
            .iter()
            .map(AsRef::as_ref)
            .enumerate()
            .map(frame)
            .collect::<Result<_>>()?;
        let mut vectors = self.evaluate(&inputs, self.dimensions())?;
        if self.normalize {
            vectors.iter_mut().for_each(|vector| normalize(vector));
        }
        Ok(vectors)
    }

    /// Scores each document against the query with a cross-encoder, and sorts them, best first.
    pub fn rerank(&mut self, query: &str, documents: &[impl AsRef<str>]) -> Result<Vec<Ranked>> {
        if !self.ranks {
            return Err(Error::Unsupported("this model is not a reranker".into()));
        }
        let relevance = Relevance::of(self.context.model())?;
        let scores = self.evaluate(&self.framing.pairs(query, documents)?, relevance.outputs())?;
        let rank = |(index, scores): (usize, Vec<f32>)| Ranked {
            index,
            score: relevance.score(&scores),
        };
        let mut ranked: Vec<_> = scores.into_iter().enumerate().map(rank).collect();
        ranked.sort_by(|a, b| b.score.total_cmp(&a.score));
        Ok(ranked)
    }

    /// The length of a vector.
    pub fn dimensions(&self) -> usize {
        self.context.model().get(sys::llama_model_n_embd_out) as usize
    }

    /// The most tokens in one input, the model's special tokens included.
    pub fn max_tokens(&self) -> usize {
        self.framing.max_tokens
    }

    /// Makes calls fail with [`Error::Cancelled`] once `cancel` is triggered, until another is set.
    pub fn set_cancel(&mut self, cancel: &Cancel) {
        self.context.set_cancel(cancel);
    }

    /// The first `width` pooled values of each input.
    fn evaluate(&mut self, mut inputs: &[Vec<Token>], width: usize) -> Result<Vec<Vec<f32>>> {
        let most_texts = self.context.sequences();
        let mut results = Vec::new();
        let mut batch = Batch::new();
        while !inputs.is_empty() {
            let mut count = 0;
            batch.clear();
            for input in inputs.iter().take(most_texts) {
                if count > 0 && batch.len() + input.len() > PACKED_TOKENS {
                    break;
                }
                for &token in input {
                    batch.push(count, token, true);
                }
                count += 1;
            }
            self.context.pool(&batch)?;
            for sequence in 0..count {
                memory::push_row(&mut results, self.pooled(sequence, width)?, "embeddings")?;
            }
            inputs = &inputs[count..];
        }
        Ok(results)
    }

    fn pooled(&mut self, sequence: usize, width: usize) -> Result<&[f32]> {
        const READ: &str = "read an embedding";
        // SAFETY: the context is live, and a sequence that was not in the pass gives null.
        let values = self.context.call(READ, |raw| unsafe {
            sys::lrs_pooled_embedding(raw, sequence as i32)
        })?;
        if values.is_null() {
            return Err(native::failure(READ));
        }
        // SAFETY: there are `dimensions` values, or for a reranker one for each class, and at least one.
        let values = unsafe { std::slice::from_raw_parts(values, width) };
        let what = if self.ranks { "scores" } else { "embeddings" };
        self.context.require_finite(what, values)?;
        Ok(values)
    }
}

fn normalize(vector: &mut [f32]) {
    let length = vector
        .iter()
        .map(|&value| f64::from(value).powi(2))
        .sum::<f64>()
        .sqrt();
    if length > 0.0 {
        vector
            .iter_mut()
            .for_each(|value| *value = (f64::from(*value) / length) as f32);
    }
}
