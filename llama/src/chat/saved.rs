//! Saving a conversation with its cache, and resuming it.

use std::borrow::Cow;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::LocalTime;
use crate::stored::{self, Envelope};
use crate::{Chat, Error, Message, Restored, Result};

/// The payload is the context's saved state, or nothing.
const ENVELOPE: Envelope = Envelope {
    what: "saved chat",
    magic: b"LRSCHAT\0",
    version: 1,
};

#[derive(Serialize, Deserialize)]
struct Header<'a> {
    history: Cow<'a, [Message]>,
    /// Absent from chats that 0.1.0 saved.
    time: Option<LocalTime>,
}

impl Chat {
    /// The history and its cache. Settings, such as sampling and tools, are not included.
    pub fn save(&mut self) -> Result<Vec<u8>> {
        let state = self.context.save(0)?;
        self.pack(&state)
    }

    /// As [`save`](Self::save), to a file that is replaced atomically.
    pub fn save_to(&mut self, path: impl AsRef<Path>) -> Result<()> {
        stored::write_atomically(path.as_ref(), &self.save()?)
    }

    /// As [`save_to`](Self::save_to) without the cache, which is quick enough for every turn.
    /// The first reply after restoring it evaluates the whole history.
    pub fn save_history_to(&self, path: impl AsRef<Path>) -> Result<()> {
        stored::write_atomically(path.as_ref(), &self.pack(&[])?)
    }

    /// Replaces the history and the cache with what [`save`](Self::save) gave.
    ///
    /// Damaged data is an error and changes nothing. The history opens with any model. A cache of
    /// another model or other settings is rebuilt, at the latest by the next reply.
    pub fn restore(&mut self, saved: &[u8]) -> Result<Restored> {
        let (header, state): (Header, _) = ENVELOPE.open(saved)?;
        let restored = match (!state.is_empty()).then(|| self.context.restore(0, state)) {
            None => Restored::Rebuilt {
                reason: "only the history was saved".into(),
            },
            // The checksum above covers the state, so a refused one is whole but does not suit.
            Some(Err(unsuited @ (Error::ContextFull { .. } | Error::Stored { .. }))) => {
                Restored::Rebuilt {
                    reason: unsuited.to_string(),
                }
            }
            Some(result) => result?,
        };
        self.conversation.history = header.history.into_owned();
        self.time = header.time;
        Ok(restored)
    }

    /// As [`restore`](Self::restore), from a file.
    pub fn restore_from(&mut self, path: impl AsRef<Path>) -> Result<Restored> {
        self.restore(&ENVELOPE.read(path.as_ref())?)
    }

    fn pack(&self, state: &[u8]) -> Result<Vec<u8>> {
        // JSON that nests too deeply can be written, but not parsed again.
        self.history().iter().try_for_each(Message::check)?;
        let header = Header {
            history: self.history().into(),
            time: self.time.clone(),
        };
        let mut bytes = ENVELOPE.begin(&header);
        crate::memory::reserve(
            &mut bytes,
            state.len() + stored::CHECKSUM_BYTES,
            ENVELOPE.what,
        )?;
        bytes.extend(state);
        Ok(stored::seal(bytes))
    }
}
