//! `llama-rs chat`: a conversation.

mod session;
mod terminal;

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use llama::{Chat, Error, Message, Overflow, Role, StopReason};

use crate::args::{GenerationArgs, ModelArgs};
use crate::stderr::note;
use crate::{answer, is_broken_pipe};
use session::Session;
use terminal::Interrupt;

const HELP: &str = "\
/undo   forget the last message and its answer
/retry  answer the last message again
/clear  forget everything but the system prompt
/exit   end the chat";

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    model: ModelArgs,
    /// Resume the conversation in this file if it exists, and save it there
    #[arg(long, value_name = "FILE")]
    session: Option<PathBuf>,
    /// When the context is full, refuse messages in place of dropping the oldest turns
    #[arg(long)]
    keep_all: bool,
    #[command(flatten)]
    generation: GenerationArgs,
}

/// The result of a message, unless an error ends the chat.
#[derive(PartialEq)]
enum Outcome {
    Answered,
    /// There was nothing to answer, or the user stopped the reply before its answer began.
    Skipped,
    /// The user has been told why there is no answer.
    Unanswered,
}

pub fn run(args: Args) -> Result<()> {
    let session = args.session.as_deref().map(Session::open).transpose()?;
    let mut chat = args.build()?;
    let Some(session) = session else {
        return converse(&mut chat, None);
    };
    session.resume(&mut chat)?;
    let result = converse(&mut chat, Some(&session));
    let saved = session.save(&mut chat);
    match result {
        // A closed standard output counts as success, so it must not hide a failure to save.
        Err(error) if !is_broken_pipe(&error) => Err(error),
        _ => saved,
    }
}

fn converse(chat: &mut Chat, session: Option<&Session>) -> Result<()> {
    let messages = terminal::messages()?;
    // After the line editor, which installs a handler of its own.
    let interrupt = Interrupt::install()?;
    let mut unanswered = 0;
    for line in messages {
        let (line, mut outcome) = (line?, Ok(Outcome::Skipped));
        match line.trim() {
            "" => continue,
            "/exit" | "/quit" => break,
            "/help" => note!("{HELP}"),
            "/clear" => chat.clear(),
            "/undo" => drop(undo(chat)),
            "/retry" => outcome = retry(chat, &interrupt),
            _ => outcome = send(chat, &line, &interrupt),
        }
        // The cache may be gigabytes, so it is saved only at the end.
        session.map_or(Ok(()), |session| session.save_history(chat))?;
        unanswered += usize::from(outcome? == Outcome::Unanswered);
    }
    ensure!(
        unanswered == 0 || io::stdin().is_terminal(),
        "{unanswered} of the messages got no answer"
    );
    Ok(())
}

impl Args {
    fn build(&self) -> Result<Chat> {
        let template = self.generation.chat.read_template()?;
        let (model, options) = self.generation.load(&self.model)?;
        let reply = self.generation.sampling.reply_options();
        let builder = self.generation.chat.builder(&model, template, reply);
        let overflow = if self.keep_all {
            Overflow::Error
        } else {
            Overflow::DropOldest
        };
        Ok(builder
            .context_options(options)
            .overflow(overflow)
            .build()?)
    }
}

fn send(chat: &mut Chat, text: &str, interrupt: &Interrupt) -> Result<Outcome> {
    let answer = match chat.send(text) {
        Ok(reply) => interrupt.during(reply.cancel_handle(), || answer::stream(reply))?,
        Err(full @ Error::ContextFull { .. }) if io::stdin().is_terminal() => {
            note!("error: {full}; shorten the message, /clear, or start with a larger --ctx");
            return Ok(Outcome::Unanswered);
        }
        Err(error) => return Err(error.into()),
    };
    Ok(match answer::require_text(&answer) {
        Ok(()) => Outcome::Answered,
        Err(_) if answer.reason == StopReason::Cancelled => Outcome::Skipped,
        Err(error) => {
            note!("error: {error}");
            Outcome::Unanswered
        }
    })
}

/// Answers the last message again. Without a new answer, the history stays as it was.
fn retry(chat: &mut Chat, interrupt: &Interrupt) -> Result<Outcome> {
    let before = chat.history().to_vec();
    let Some(message) = undo(chat) else {
        note!("There is no message to answer again.");
        return Ok(Outcome::Skipped);
    };
    let outcome = send(chat, &message.content, interrupt);
    if !matches!(outcome, Ok(Outcome::Answered)) {
        *chat.history_mut() = before;
    }
    outcome
}

/// Removes the last turn, and returns the message that began it.
fn undo(chat: &mut Chat) -> Option<Message> {
    let last = chat
        .history()
        .iter()
        .rposition(|message| message.role == Role::User)?;
    chat.history_mut().drain(last..).next()
}
