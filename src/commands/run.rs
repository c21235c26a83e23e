//! `llama-rs run`: streams one answer.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use llama::{Grammar, ReplyOptions, StopReason};

use crate::args::{GenerationArgs, ModelArgs};
use crate::{answer, input};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// The prompt. Text that is piped in comes before it [default: standard input]
    prompt: Option<String>,
    /// Read the prompt from a file
    #[arg(short, long, conflicts_with = "prompt")]
    file: Option<PathBuf>,
    /// Continue the prompt as it is, without the chat template
    #[arg(long, conflicts_with = "ChatArgs")]
    raw: bool,
    /// Answer in JSON that follows the JSON schema in this file
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,
    /// Answer within the GBNF grammar in this file
    #[arg(long, value_name = "FILE", conflicts_with = "schema")]
    grammar: Option<PathBuf>,
    /// Print one JSON object at the end: the answer, the reasoning, counts and speeds
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    generation: GenerationArgs,
}

pub fn run(args: Args) -> Result<()> {
    let grammar = args.grammar()?;
    let constrained = grammar.is_some();
    let reply = args.generation.sampling.reply_options();
    let reply = grammar.into_iter().fold(reply, ReplyOptions::grammar);
    // Before the prompt, which takes whatever is left of standard input.
    let template = args.generation.chat.read_template()?;
    let mut prompt = args.prompt()?;
    ensure!(args.raw || !prompt.trim().is_empty(), "the prompt is empty");
    let (model, options) = args.generation.load(&args.model)?;
    let print = match args.json {
        true => answer::print_json,
        false => answer::stream,
    };
    let answer = if args.raw {
        print(model.context(&options)?.generate_text(0, &prompt, &reply)?)?
    } else {
        prompt.truncate(prompt.trim_end().len());
        let builder = args.generation.chat.builder(&model, template, reply);
        print(builder.context_options(options).build()?.send(prompt)?)?
    };
    // A grammar may allow an empty answer.
    if constrained && answer.reason == StopReason::EndOfTurn {
        return Ok(());
    }
    answer::require_text(&answer)?;
    ensure!(
        !constrained,
        "the answer was cut short after {} tokens, so it is not complete",
        answer.usage.generated_tokens
    );
    Ok(())
}

impl Args {
    fn prompt(&self) -> Result<String> {
        let mut text = match (&self.prompt, &self.file) {
            (Some(prompt), _) if io::stdin().is_terminal() => return Ok(prompt.clone()),
            (_, Some(path)) => input::read_text(path)?,
            (_, None) => input::read_stdin()?,
        };
        // The newline that ends a file is not part of its text.
        if text.ends_with('\n') {
            text.pop();
        }
        Ok(match &self.prompt {
            None => text,
            Some(prompt) if text.trim().is_empty() => prompt.clone(),
            Some(prompt) => {
                text.truncate(text.trim_end().len());
                input::reserve(&mut text, 2 + prompt.len())?;
                text + "\n\n" + prompt
            }
        })
    }

    fn grammar(&self) -> Result<Option<Grammar>> {
        let read = |path: &Path, parse: fn(&str) -> Result<Grammar>| {
            parse(&input::read_text(path)?)
                .with_context(|| format!("cannot use {}", path.display()))
        };
        match (&self.schema, &self.grammar) {
            (Some(path), _) => read(path, |text| {
                Ok(Grammar::json_schema(&serde_json::from_str(text)?)?)
            })
            .map(Some),
            (_, Some(path)) => read(path, |text| Ok(Grammar::gbnf(text)?)).map(Some),
            (None, None) => Ok(None),
        }
    }
}
