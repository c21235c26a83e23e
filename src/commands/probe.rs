//! `llama-rs probe`: where each layer would run and how, with what memory.

use std::io::{self, Write};

use anyhow::{Result, ensure};
use llama::{AttentionPath, KvCache, KvType, Probe};
use serde_json::{Value, json};

use crate::args::{AdapterArgs, ContextArgs, ModelArgs};
use crate::kv_args::KvArgs;
use crate::stderr::note;
use crate::table::{Column, TableArgs, mebibytes};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    #[command(flatten)]
    adapters: AdapterArgs,
    #[command(flatten)]
    kv: KvArgs,
    #[command(flatten)]
    context: ContextArgs,
    /// Independent sequences, each with a cache of --ctx tokens
    #[arg(long, value_name = "N", default_value_t = 1, help_heading = "Compute")]
    sequences: usize,
    #[command(flatten)]
    output: TableArgs,
}

pub fn run(args: Args) -> Result<()> {
    let chosen = args.kv.list()?;
    let model = args.model.load(args.kv.stock)?;
    let options = args.context.options().sequences(args.sequences);
    let options = args.adapters.apply(&model, options)?;
    let probe = |cache: KvCache| model.probe(&options.clone().kv_cache(cache));
    if !args.kv.names_types() {
        let all = KvType::ALL.iter().map(|&kind| KvCache::new(kind));
        // With --stock, only llama.cpp's types remain.
        let all = all.filter_map(|cache| args.kv.configure(cache).ok());
        return compare(
            all.map(|cache| (cache.to_string(), probe(cache))),
            &args.output,
        );
    }
    for (index, cache) in chosen.into_iter().enumerate() {
        let probe = probe(cache)?;
        match (args.output.json, index) {
            (true, _) => writeln!(io::stdout(), "{}", to_json(&probe))?,
            (false, 0) => writeln!(io::stdout(), "{probe}")?,
            (false, _) => writeln!(io::stdout(), "\n{probe}")?,
        }
    }
    Ok(())
}

/// Prints a line for each type. One that these devices cannot run gets its reason.
fn compare(
    probes: impl Iterator<Item = (String, llama::Result<Probe>)>,
    output: &TableArgs,
) -> Result<()> {
    let mut table = output.table([
        Column("kv", "type", -16, 0),
        Column("cache", "cache MiB", 9, 1),
        Column("scratch", "scratch MiB", 11, 1),
        Column("splits", "splits", 6, 0),
        Column("attention", "attention", 0, 0),
    ]);
    let mut usable = None;
    for (name, probe) in probes {
        match probe {
            Err(error @ llama::Error::InvalidArgument(_)) => return Err(error.into()),
            Err(error) if output.json => writeln!(
                io::stdout(),
                "{}",
                json!({"kv": name, "error": error.to_string()})
            )?,
            Err(error) => {
                let [none, reason] = [Value::Null, json!(error.to_string())];
                table.row([json!(name), none.clone(), none.clone(), none, reason])?
            }
            Ok(probe) => {
                if output.json {
                    writeln!(io::stdout(), "{}", to_json(&probe))?;
                } else {
                    let [cache, scratch] = [probe.kv_bytes(), probe.scratch_bytes()].map(mebibytes);
                    let (splits, attention) = (json!(probe.graph_splits), json!(summary(&probe)));
                    table.row([json!(name), cache, scratch, splits, attention])?;
                }
                usable = Some(probe);
            }
        }
    }
    ensure!(usable.is_some(), "no KV type works with these options");
    for weights in usable.iter().flat_map(|probe| &probe.cpu_weights) {
        note!("{weights}");
    }
    Ok(())
}

/// How many layers take each path on each device.
fn summary(probe: &Probe) -> String {
    let mut counts: Vec<(String, usize)> = Vec::new();
    for layer in &probe.layers {
        let place = match (layer.attention, layer.prefill) {
            (AttentionPath::None, _) => continue,
            (path, prefill) if path == prefill => format!("{path} on {}", layer.device),
            (path, prefill) => format!("{path} ({prefill} in prefill) on {}", layer.device),
        };
        match counts.iter_mut().find(|(known, _)| *known == place) {
            Some((_, count)) => *count += 1,
            None => counts.push((place, 1)),
        }
    }
    let places = counts
        .iter()
        .map(|(place, count)| format!("{count} {place}"));
    let parts: Vec<_> = places.chain(probe.notes.iter().cloned()).collect();
    parts.join("; ")
}

fn to_json(probe: &Probe) -> Value {
    json!({
        "kv": probe.kv_cache.to_string(),
        "kv_bytes": probe.kv_bytes(),
        "weight_bytes": probe.weight_bytes(),
        "scratch_bytes": probe.scratch_bytes(),
        "graph_splits": probe.graph_splits,
        "prefill_graph_splits": probe.prefill_graph_splits,
        "cast_nodes": probe.cast_nodes,
        "memory": probe.memory,
        "cpu_weights": probe.cpu_weights,
        "notes": probe.notes,
        "layers": probe.layers,
    })
}
