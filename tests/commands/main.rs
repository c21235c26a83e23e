//! The commands, run as a user would run them.

mod chat;
mod embed;
mod measure;
mod memory;
mod probe;
mod run;
mod support;
