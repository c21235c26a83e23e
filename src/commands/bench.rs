//! `llama-rs bench`: prefill up to a depth, then generation there.

use std::num::NonZeroUsize;
use std::time::Instant;

use anyhow::{Result, ensure};
use llama::{Context, Token};
use serde_json::json;

use crate::args::{ContextArgs, ModelArgs};
use crate::kv_args::KvArgs;
use crate::table::{Column, TableArgs};

/// The prefill at a depth is timed over this many tokens, as `llama-bench -p 512 -d N` does.
const PASS_TOKENS: usize = 512;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// Tokens in the cache when generation starts; a list is measured on one growing cache
    #[arg(
        short,
        long,
        value_name = "N",
        value_delimiter = ',',
        default_value = "0"
    )]
    depth: Vec<usize>,
    /// Tokens to generate
    #[arg(short = 'n', long, value_name = "N", default_value = "48")]
    tokens: NonZeroUsize,
    /// Times to generate and to run a pass at each depth; the medians are reported
    #[arg(short, long, value_name = "N", default_value = "1")]
    repeats: NonZeroUsize,
    #[command(flatten)]
    kv: KvArgs,
    #[command(flatten)]
    context: ContextArgs,
    #[command(flatten)]
    output: TableArgs,
}

pub fn run(mut args: Args) -> Result<()> {
    let caches = args.kv.list()?;
    args.depth.sort_unstable();
    args.depth.dedup();
    let model = args.model.load(args.kv.stock)?;
    let generated = args.tokens.get();
    let needed = args
        .depth
        .iter()
        .fold(0, |deepest, &depth| depth.max(deepest))
        .saturating_add(generated.saturating_add(1).max(PASS_TOKENS));
    let mut table = args.output.table([
        Column("kv", "type", -16, 0),
        Column("depth", "depth", 7, 0),
        Column("prefill_tps", "prefill/s", 9, 1),
        Column("prefill_at_depth_tps", "at depth/s", 10, 1),
        Column("first_token_ms", "first ms", 8, 1),
        Column("decode_tps", "generated/s", 11, 1),
        Column("kv_bytes", "cache bytes", 12, 0),
    ]);
    for cache in caches {
        let size = args.context.ctx.map_or(needed, NonZeroUsize::get);
        let mut context = model.context(
            &args
                .context
                .options()
                .context_size(size)
                .kv_cache(cache.clone()),
        )?;
        // Pages the weights in, and lets a GPU compile its kernels.
        for count in [PASS_TOKENS, 1] {
            feed(&mut context, count)?;
            context.clear(0)?;
        }
        let mut prefill_seconds = 0.0;
        for &depth in &args.depth {
            let missing = depth - context.tokens(0)?.len();
            prefill_seconds += feed(&mut context, missing)?;
            let runs = (0..args.repeats.get()).map(|_| measure(&mut context, generated));
            let runs = runs.collect::<Result<Vec<_>>>()?;
            let at_depth = PASS_TOKENS as f64 / median(runs.iter().map(|run| run.pass));
            let prefill = if depth == 0 {
                at_depth
            } else {
                depth as f64 / prefill_seconds
            };
            table.row([
                json!(context.kv_cache().to_string()),
                json!(depth),
                json!(prefill),
                json!(at_depth),
                json!(median(runs.iter().map(|run| run.first_token)) * 1e3),
                json!(generated as f64 / median(runs.iter().map(|run| run.generation))),
                json!(runs[0].kv_bytes),
            ])?;
        }
    }
    Ok(())
}

/// Times are in seconds.
struct Run {
    first_token: f64,
    generation: f64,
    pass: f64,
    kv_bytes: usize,
}

/// Times generation, then one prefill pass, each from the context's present depth.
fn measure(context: &mut Context, generated: usize) -> Result<Run> {
    let depth = context.tokens(0)?.len();
    let first_token = feed(context, 1)?;
    let generation = (0..generated)
        .map(|_| feed(context, 1))
        .sum::<Result<_>>()?;
    let kv_bytes = context.kv_bytes();
    context.truncate(0, depth)?;
    let pass = feed(context, PASS_TOKENS)?;
    context.truncate(0, depth)?;
    Ok(Run {
        first_token,
        generation,
        pass,
        kv_bytes,
    })
}

/// Panics if there are no numbers.
pub(super) fn median(numbers: impl Iterator<Item = f64>) -> f64 {
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_by(f64::total_cmp);
    numbers[numbers.len() / 2]
}

/// Appends arbitrary tokens, and returns how many seconds that took.
fn feed(context: &mut Context, count: usize) -> Result<f64> {
    if count == 0 {
        return Ok(0.0);
    }
    let (first, vocabulary) = (context.tokens(0)?.len(), context.model().tokenizer().size());
    ensure!(
        count <= context.capacity() - first,
        "the context of {} tokens is too small: leave out --ctx",
        context.capacity()
    );
    let tokens: Vec<_> = (first..first + count)
        .map(|index| (index.wrapping_mul(2_654_435_761) % vocabulary) as Token)
        .collect();
    let start = Instant::now();
    context.feed(0, &tokens)?;
    Ok(start.elapsed().as_secs_f64())
}
