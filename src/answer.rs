//! Prints a reply: as it comes, or at its end as JSON.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use llama::{Answer, Event, Reply, StopReason};
use serde_json::json;

use crate::progress;
use crate::stderr::{self, note};

/// Streams the answer to standard output, and the reasoning to standard error.
pub fn stream(reply: Reply<'_>) -> Result<Answer> {
    let mut out = io::stdout().lock();
    let mut reasoning = false;
    read(reply, |event| {
        if std::mem::replace(&mut reasoning, matches!(event, Event::Reasoning(_))) && !reasoning {
            note!("");
        }
        match event {
            Event::Reasoning(text) => stderr::print(text),
            Event::Text(text) => out.write_all(text.as_bytes())?,
            Event::End(_) => writeln!(out)?,
            _ => {}
        }
        out.flush()
    })
}

/// Prints one object when the reply ends.
pub fn print_json(reply: Reply<'_>) -> Result<Answer> {
    let started = Instant::now();
    let mut prefill = Duration::ZERO;
    let answer = read(reply, |event| {
        if let Event::Prefill { .. } = event {
            prefill = started.elapsed();
        }
        Ok(())
    })?;
    let (usage, decode) = (answer.usage, started.elapsed() - prefill);
    let rate = |tokens: usize, time: Duration| match time.is_zero() {
        true => 0.0,
        false => tokens as f64 / time.as_secs_f64(),
    };
    let object = json!({
        "text": answer.text,
        "reasoning": answer.reasoning,
        "finish_reason": match answer.reason {
            StopReason::MaxTokens | StopReason::ContextFull => "length",
            _ => "stop",
        },
        "prompt_tokens": usage.prompt_tokens,
        "cached_tokens": usage.cached_tokens,
        "generated_tokens": usage.generated_tokens,
        "prefill_tps": rate(usage.prompt_tokens - usage.cached_tokens, prefill),
        // The prefill gives the first token.
        "decode_tps": rate(usage.generated_tokens.saturating_sub(1), decode),
    });
    writeln!(io::stdout(), "{object}")?;
    Ok(answer)
}

/// Reads a reply to its end, with the progress bar and the warnings that every form of output has.
fn read(reply: Reply<'_>, mut show: impl FnMut(&Event) -> io::Result<()>) -> Result<Answer> {
    let prefill = progress::fraction("Reading");
    for event in reply {
        let event = event?;
        match event {
            Event::Prefill { done, total } => prefill(done as f32 / total as f32),
            _ => prefill(1.0),
        }
        show(&event)?;
        if let Event::End(answer) = event {
            if answer.dropped_messages > 0 {
                let count = answer.dropped_messages;
                tracing::warn!("the context was full, so the oldest {count} messages were dropped");
            }
            if answer.reason == StopReason::ContextFull && !answer.text.is_empty() {
                tracing::warn!("the answer filled the context; --ctx sets a larger one");
            }
            return Ok(answer);
        }
    }
    bail!("the reply had no end")
}

/// Fails, with the cause and its remedy, if the reply ended before any of its answer.
pub fn require_text(answer: &Answer) -> Result<()> {
    if !answer.text.is_empty() {
        return Ok(());
    }
    let (cause, limit) = match answer.reason {
        StopReason::MaxTokens => ("the reply reached its limit of tokens", Some("-n")),
        StopReason::ContextFull => ("the context filled up", Some("--ctx")),
        StopReason::StopString => ("it began with a stop string", None),
        StopReason::Cancelled => ("the reply was stopped", None),
        _ => ("the model ended its turn", None),
    };
    match limit {
        None => bail!("there is no answer: {cause}"),
        Some(limit) if answer.reasoning.is_empty() => {
            bail!("there is no answer: {cause}; raise {limit}")
        }
        Some(limit) => bail!(
            "there is no answer: {cause} while the model was reasoning; \
             raise {limit}, or pass --reasoning-budget or --no-reasoning"
        ),
    }
}
