//! `llama-rs bench-attention`: times the attention operation alone.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use llama::ContextOptions;
use llama::bench::{self, Attention, AttentionShape};
use serde_json::json;

use crate::kv_args::KvArgs;
use crate::table::{Column, TableArgs};

/// With few queries, runs cycle through this many KV caches, so that each is read from memory
/// and not from the processor's cache.
const CACHES: usize = 8;
const MIN_RUNS: usize = 3;
const MIN_TIME: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Query heads
    #[arg(long, value_name = "N", default_value_t = 32)]
    heads: usize,
    /// KV heads
    #[arg(long, value_name = "N", default_value_t = 8)]
    kv_heads: usize,
    /// Values in a head
    #[arg(long, value_name = "N", default_value_t = 128)]
    head_size: usize,
    /// Cells in the cache, a multiple of 256
    #[arg(long, value_name = "N", default_value_t = 32768)]
    cells: usize,
    /// Tokens that attend
    #[arg(long, value_name = "N", default_value_t = 1)]
    queries: usize,
    /// CPU threads [default: one for each core]
    #[arg(short, long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// The device, such as Vulkan0 [default: the CPU]
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    #[command(flatten)]
    kv: KvArgs,
    #[command(flatten)]
    output: TableArgs,
}

pub fn run(args: Args) -> Result<()> {
    let Args {
        heads,
        kv_heads,
        head_size,
        cells,
        queries,
        ..
    } = args;
    let shape = AttentionShape {
        heads,
        kv_heads,
        head_size,
        cells,
        queries,
        caches: if queries <= 16 { CACHES } else { 1 },
    };
    let options = args
        .threads
        .map(NonZeroUsize::get)
        .into_iter()
        .fold(ContextOptions::new(), ContextOptions::threads);
    let kernels = if args.kv.stock {
        "stock".into()
    } else if let Some(device) = &args.device {
        device.clone()
    } else {
        bench::instruction_set()?
    };
    let mut table = args.output.table([
        Column("kv", "type", -16, 0),
        Column("ms", "median ms", 10, 3),
        Column("kernels", "kernels", 0, 0),
    ]);
    for cache in args.kv.list()? {
        let mut attention = Attention::new(
            shape,
            &options.clone().kv_cache(cache.clone()),
            args.device.as_deref(),
        )?;
        let median = median_seconds(&mut attention)?;
        let output = attention.output()?;
        ensure!(
            output.iter().all(|x| x.is_finite()) && output.iter().any(|&x| x != 0.0),
            "{cache} gave a broken output"
        );
        table.row([
            json!(cache.to_string()),
            json!(median * 1e3),
            json!(kernels),
        ])?;
    }
    Ok(())
}

fn median_seconds(attention: &mut Attention) -> Result<f64> {
    // A GPU compiles its kernels in the first run.
    attention.run(0)?;
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < MIN_RUNS || start.elapsed() < MIN_TIME {
        let began = Instant::now();
        attention.run(times.len())?;
        times.push(began.elapsed().as_secs_f64());
    }
    Ok(super::bench::median(times.into_iter()))
}
