//! The `llama-rs` command.

// These macros panic when the reader has gone.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod answer;
mod args;
mod commands;
mod input;
mod kv_args;
mod progress;
mod stderr;
mod table;

use std::io::{self, IsTerminal};
use std::process::ExitCode;
use std::sync::LazyLock;

use clap::{ArgAction, Parser};
use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::stderr::note;

static VERSION: LazyLock<String> = LazyLock::new(|| {
    let (version, backends) = (env!("CARGO_PKG_VERSION"), env!("LLAMA_RS_BACKENDS"));
    format!(
        "{version} (llama.cpp {}; backends: {backends})",
        llama::UPSTREAM
    )
});

/// Runs language models on a compressed, faster KV cache.
#[derive(Parser)]
#[command(version = VERSION.as_str())]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
    /// Show llama.cpp's log; twice for its debug lines too
    #[arg(short, long, global = true, action = ArgAction::Count)]
    verbose: u8,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    start_logging(cli.verbose);
    match cli.command.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_broken_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => match error.downcast::<clap::Error>() {
            Ok(usage) => usage.exit(),
            Err(error) => {
                note!("error: {error:#}{}", advice(&error));
                ExitCode::FAILURE
            }
        },
    }
}

/// Names the option that fixes an error. The library's messages cannot mention options.
fn advice(error: &anyhow::Error) -> &'static str {
    match error.downcast_ref() {
        Some(llama::Error::ContextFull { .. }) => "; --ctx sets a larger one",
        _ => "",
    }
}

/// Whether the reader of standard output has gone, as `head` does once it has its lines.
fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    kind == Some(io::ErrorKind::BrokenPipe)
}

fn start_logging(verbosity: u8) {
    let filter = Targets::new().with_default(Level::WARN);
    let filter = match verbosity {
        // What these two log about a failure is in the error that gets printed.
        0 => filter.with_targets(["llama.cpp", "hf_hub"].map(|name| (name, LevelFilter::OFF))),
        1 => filter.with_target("llama", Level::DEBUG),
        _ => filter.with_target("llama", Level::TRACE),
    };
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .log_internal_errors(false)
        .with_ansi(io::stderr().is_terminal())
        .with_target(false)
        .without_time();
    tracing_subscriber::registry()
        .with(lines)
        .with(filter)
        .init();
}
