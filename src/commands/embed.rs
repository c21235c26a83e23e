//! `llama-rs embed`: one vector for each line, or the lines ranked against a query.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use llama::{Embedder, Error, LongInput, Pooling};

use crate::args::{ContextArgs, ModelArgs};
use crate::input;

/// Enough lines to pack passes well, and few enough that output keeps flowing.
const LINES_AT_ONCE: usize = 256;

#[derive(clap::Args)]
#[command(
    mut_arg("ctx", |arg| arg.help("The most tokens in a line [default: the model's, up to 2048]")),
    mut_arg("ubatch", |arg| arg.hide(true))
)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// Read the lines from a file; - is standard input
    #[arg(short, long, default_value = input::STDIN)]
    file: PathBuf,
    /// Rank the lines against this query with a cross-encoder, best first
    #[arg(long, value_name = "TEXT", conflicts_with_all = ["pooling", "no_normalize"])]
    query: Option<String>,
    /// Keep the start of a line that is too long, in place of failing
    #[arg(long)]
    truncate: bool,
    /// How the vectors of a line's tokens become one [default: the model's]
    #[arg(long)]
    pooling: Option<PoolingName>,
    /// Do not scale vectors to length 1
    #[arg(long)]
    no_normalize: bool,
    /// Print a JSON object for each line, with its number
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    context: ContextArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum PoolingName {
    Mean,
    #[value(alias = "cls")]
    First,
    Last,
}

pub fn run(args: Args) -> Result<()> {
    let mut lines = input::lines(&args.file)?;
    let mut embedder = args.embedder()?;
    let mut out = BufWriter::new(io::stdout().lock());
    if let Some(query) = &args.query {
        let lines: Vec<_> = lines.collect::<Result<_>>()?;
        for ranked in embedder
            .rerank(query, &lines)
            .map_err(|error| name_line(error, 0))?
        {
            let (line, score, text) = (ranked.index + 1, ranked.score, &lines[ranked.index]);
            if args.json {
                let (score, text) = (serde_json::to_string(&score)?, serde_json::to_string(text)?);
                writeln!(out, r#"{{"line":{line},"score":{score},"text":{text}}}"#)?;
            } else {
                writeln!(out, "{score}\t{text}")?;
            }
        }
        return Ok(out.flush()?);
    }
    for done in (0..).step_by(LINES_AT_ONCE) {
        let texts: Vec<_> = lines.by_ref().take(LINES_AT_ONCE).collect::<Result<_>>()?;
        let vectors = embedder
            .embed(&texts)
            .map_err(|error| name_line(error, done))?;
        for (line, vector) in (done + 1..).zip(vectors) {
            let vector = serde_json::to_string(&vector)?;
            if args.json {
                writeln!(out, r#"{{"line":{line},"embedding":{vector}}}"#)?;
            } else {
                writeln!(out, "{vector}")?;
            }
        }
        out.flush()?;
        if texts.len() < LINES_AT_ONCE {
            break;
        }
    }
    Ok(())
}

impl Args {
    fn embedder(&self) -> Result<Embedder> {
        let policy = if self.truncate {
            LongInput::Truncate
        } else {
            LongInput::Error
        };
        let builder = self
            .model
            .load(false)?
            .embedder()
            .context_options(self.context.options());
        let builder = match self.pooling {
            Some(PoolingName::Mean) => builder.pooling(Pooling::Mean),
            Some(PoolingName::First) => builder.pooling(Pooling::First),
            Some(PoolingName::Last) => builder.pooling(Pooling::Last),
            None => builder,
        };
        Ok(builder
            .long_input(policy)
            .normalize(!self.no_normalize)
            .build()?)
    }
}

/// `done` lines came before the inputs that the error counts.
fn name_line(error: Error, done: usize) -> anyhow::Error {
    match error {
        Error::InputTooLong { index, max_tokens } => anyhow!(
            "line {} is longer than the limit of {max_tokens} tokens: split it, or pass --truncate",
            done + index + 1
        ),
        other => other.into(),
    }
}
