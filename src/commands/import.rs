//! `llama-rs import`: writes a GGUF file.

use std::path::PathBuf;

use anyhow::Result;
use llama::hub::{Hub, Weights};

use crate::progress;
use crate::stderr::note;

#[derive(clap::Args)]
pub struct Args {
    /// A folder of safetensors, or a Hugging Face name (owner/repo)
    model: PathBuf,
    /// The GGUF file to write; an existing one is replaced once the new one is whole
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The type of the matrices: f16, bf16, q8_0, q6_k, q5_k_m, q4_k_m, q4_0 or iq4_xs; one after a
    /// colon in the name wins
    #[arg(long, value_name = "TYPE", default_value_t)]
    weights: Weights,
}

pub fn run(args: Args) -> Result<()> {
    let hub = Hub::from_env().weights(args.weights);
    hub.import(&args.model, &args.output, progress::transfer())?;
    note!("Wrote {}", args.output.display());
    Ok(())
}
