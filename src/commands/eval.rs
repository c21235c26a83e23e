//! `llama-rs eval`: how far a cache moves the model's predictions from those of an f16 cache.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use llama::{Batch, ContextOptions, KvCache, Model, Token};
use serde_json::json;

use crate::args::{ContextArgs, ModelArgs};
use crate::kv_args::{KvArgs, usage_error};
use crate::table::{Column, TableArgs};
use crate::{input, progress};

const DEFAULT_CHUNK: usize = 2048;
const MIN_CHUNK: usize = 4;

#[derive(clap::Args)]
#[command(mut_arg("ctx", |arg| arg.help("Tokens in a chunk, whose second half is scored [default: 2048]")))]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// The text to predict
    #[arg(long, value_name = "FILE")]
    text: PathBuf,
    /// How many chunks to take from the start of the text
    #[arg(long, value_name = "N", default_value = "2")]
    chunks: NonZeroUsize,
    /// Compare with this model's predictions, such as the same model's with f16 weights
    #[arg(long, value_name = "MODEL")]
    reference: Option<PathBuf>,
    #[command(flatten)]
    kv: KvArgs,
    #[command(flatten)]
    context: ContextArgs,
    #[command(flatten)]
    output: TableArgs,
}

/// Sums over the scored positions.
#[derive(Clone, Default)]
struct Score {
    positions: f64,
    divergence: f64,
    same_top: f64,
    /// The positions that have a next token, which a chunk's last does not.
    predictions: f64,
    negative_log_likelihood: f64,
}

pub fn run(args: Args) -> Result<()> {
    let (caches, size) = (
        args.kv.list()?,
        args.context.ctx.map_or(DEFAULT_CHUNK, NonZeroUsize::get),
    );
    if size < MIN_CHUNK {
        return Err(usage_error(format!(
            "a chunk needs at least {MIN_CHUNK} tokens"
        )));
    }
    let text = input::read_text(&args.text)?;
    let model = args.model.load(args.kv.stock)?;
    let (tokens, chunks) = (model.tokenizer().encode(&text)?, args.chunks.get());
    ensure!(
        tokens.len() / size >= chunks,
        "{} has {} tokens, too few for {chunks} chunks of {size}: lower --chunks or --ctx",
        args.text.display(),
        tokens.len()
    );
    let load = |name| args.model.load_another(name, args.kv.stock);
    let other = args.reference.as_deref().map(load).transpose()?;
    let reference_model = other.as_ref().unwrap_or(&model);
    let tokenizer = reference_model.tokenizer();
    ensure!(
        other.is_none()
            || tokenizer.size() == model.tokenizer().size() && tokenizer.encode(&text)? == tokens,
        "the reference has another vocabulary than the model, so their predictions cannot be compared"
    );
    let options = |cache: &KvCache| {
        args.context
            .options()
            .context_size(size)
            .kv_cache(cache.clone())
    };
    // Before any work, the probe turns a budget into a type and refuses a cache that cannot run.
    let resolved = |cache| Ok(model.probe(&options(cache))?.kv_cache);
    let caches = caches.iter().map(resolved).collect::<Result<Vec<_>>>()?;
    let exact = if args.kv.stock {
        KvCache::default().stock()
    } else {
        KvCache::default()
    };

    let mut scores = vec![Score::default(); caches.len()];
    let report = progress::fraction("Evaluating");
    let start = model.tokenizer().encode_prompt("")?;
    // The log-probabilities on an f16 cache, of every token after each scored position.
    let (mut reference, vocabulary) = (Vec::new(), model.tokenizer().size());
    let count = size.div_ceil(2).saturating_mul(vocabulary);
    let (what, bytes) = ("log-probabilities", count.saturating_mul(size_of::<f32>()));
    let reserved = reference.try_reserve_exact(count);
    reserved.map_err(|_| llama::Error::OutOfMemory { what, bytes })?;
    for (number, chunk) in tokens.chunks_exact(size).take(chunks).enumerate() {
        // A model that expects a first token predicts badly without it.
        let chunk = &[&start, &chunk[start.len()..]].concat();
        reference.clear();
        predict(reference_model, &options(&exact), chunk, |_, logs| {
            reference.extend(logs)
        })?;
        for (index, (cache, score)) in caches.iter().zip(&mut scores).enumerate() {
            report((number * caches.len() + index) as f32 / (chunks * caches.len()) as f32);
            predict(&model, &options(cache), chunk, |scored, logs| {
                let reference = &reference[scored * vocabulary..][..vocabulary];
                score.add(reference, &logs, chunk.get(size / 2 + scored + 1))
            })?;
        }
    }
    report(1.0);

    let mut table = args.output.table([
        Column("kv", "type", -16, 0),
        Column("bits", "bits", 6, 3),
        Column("ppl", "perplexity", 10, 3),
        Column("kld", "KLD", 8, 5),
        Column("top1", "same top", 8, 3),
    ]);
    let [key_size, value_size] = model.head_sizes();
    for (cache, score) in caches.iter().zip(scores) {
        table.row([
            json!(cache.to_string()),
            json!(cache.bits(key_size, value_size)),
            json!((score.negative_log_likelihood / score.predictions).exp()),
            json!(score.divergence / score.positions),
            json!(score.same_top / score.positions),
        ])?;
    }
    Ok(())
}

/// Hands `visit` the log-probabilities after each token of the second half, counted from its start.
fn predict(
    model: &Model,
    options: &ContextOptions,
    chunk: &[Token],
    mut visit: impl FnMut(usize, Vec<f32>),
) -> Result<()> {
    let (given, scored) = chunk.split_at(chunk.len() / 2);
    let mut context = model.context(options)?;
    context.decode(Batch::new().extend(0, given, false))?;
    context.convert_deferred_keys()?;
    let mut batch = Batch::new();
    for &token in scored {
        batch.push(0, token, true);
    }
    Ok(context.decode_each(&batch, |index, logits| {
        visit(index, log_probabilities(logits))
    })?)
}

fn log_probabilities(logits: &[f32]) -> Vec<f32> {
    let largest = logits[top(logits)];
    let total: f64 = logits
        .iter()
        .map(|logit| f64::from((logit - largest).exp()))
        .sum();
    let offset = largest + total.ln() as f32;
    logits.iter().map(|logit| logit - offset).collect()
}

fn top(logs: &[f32]) -> usize {
    (0..logs.len()).fold(0, |best, token| {
        if logs[token] > logs[best] {
            token
        } else {
            best
        }
    })
}

impl Score {
    fn add(&mut self, reference: &[f32], logs: &[f32], next: Option<&Token>) {
        // A token with probability 0 in the reference adds nothing to the divergence.
        let pairs = reference
            .iter()
            .zip(logs)
            .filter(|(reference, _)| reference.is_finite());
        self.divergence += pairs
            .map(|(reference, log)| f64::from(reference.exp() * (reference - log)))
            .sum::<f64>();
        self.same_top += f64::from(top(reference) == top(logs));
        self.positions += 1.0;
        if let Some(&next) = next {
            self.negative_log_likelihood -= f64::from(logs[next as usize]);
            self.predictions += 1.0;
        }
    }
}
