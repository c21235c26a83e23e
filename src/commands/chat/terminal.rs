//! Reads the user's lines, and handles Ctrl-C.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use llama::Cancel;
use rustyline::error::ReadlineError;
use rustyline::{Behavior, Config, DefaultEditor};

use crate::input;
use crate::stderr::note;

/// What a shell reports for a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Edited lines from a terminal, or plain ones from a pipe.
pub fn messages() -> Result<Box<dyn Iterator<Item = Result<String>>>> {
    if !io::stdin().is_terminal() {
        return Ok(Box::new(input::lines(Path::new(input::STDIN))?));
    }
    // The prompt goes to the terminal, so that standard output holds only answers.
    let config = Config::builder()
        .behavior(Behavior::PreferTerm)
        .auto_add_history(true);
    let mut editor = DefaultEditor::with_config(config.build())?;
    note!("Ctrl-C stops an answer, Ctrl-D ends the chat, and /help lists the commands.");
    Ok(Box::new(std::iter::from_fn(move || {
        match editor.readline("> ") {
            Ok(line) => Some(Ok(line)),
            Err(ReadlineError::Interrupted) => Some(Ok(String::new())),
            Err(ReadlineError::Eof) => None,
            Err(error) => Some(Err(error.into())),
        }
    })))
}

/// Makes Ctrl-C stop the answer under way. With none, it ends a process that reads a pipe.
pub struct Interrupt(Arc<Mutex<Option<Cancel>>>);

impl Interrupt {
    pub fn install() -> Result<Self> {
        let current = Arc::<Mutex<Option<Cancel>>>::default();
        let shared = current.clone();
        ctrlc::set_handler(move || {
            match &*shared.lock().unwrap_or_else(PoisonError::into_inner) {
                Some(cancel) => cancel.cancel(),
                None if io::stdin().is_terminal() => {}
                None => process::exit(INTERRUPTED),
            }
        })?;
        Ok(Self(current))
    }

    /// Runs `work`, during which Ctrl-C triggers `cancel`.
    pub fn during<T>(&self, cancel: Cancel, work: impl FnOnce() -> T) -> T {
        let set = |cancel| *self.0.lock().unwrap_or_else(PoisonError::into_inner) = cancel;
        set(Some(cancel));
        let result = work();
        set(None);
        result
    }
}
