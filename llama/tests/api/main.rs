//! The public API, on synthetic models. `scripts/check sanitize` runs those that probe its limits.

mod adapters;
mod broken_weights;
mod chat;
mod embed;
mod engine;
mod files;
mod guards;
mod odd_metadata;
mod random_calls;
mod replies;
mod sampling;
mod saved_chats;
mod structured;
mod support;
mod threads;
mod weights;
