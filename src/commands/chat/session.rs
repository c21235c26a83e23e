//! The file that `--session` keeps a conversation in. Only one chat at a time may use it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
// The locks of `File` itself are not supported on Android.
use fs4::{FileExt, TryLockError};
use llama::{Chat, Restored, Role};
use llama_gguf::PartialFile;
use same_file::Handle;

use crate::stderr::note;

pub struct Session {
    path: PathBuf,
    _lock: Lock,
}

impl Session {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            _lock: Lock::acquire(path).with_context(|| cannot_use(path))?,
            path: path.to_owned(),
        })
    }

    /// A system prompt from the command line replaces the saved one.
    pub fn resume(&self, chat: &mut Chat) -> Result<()> {
        self.restore(chat).with_context(|| cannot_use(&self.path))
    }

    fn restore(&self, chat: &mut Chat) -> Result<()> {
        if !self.path.try_exists()? || self.path.metadata()?.len() == 0 {
            // A path that cannot be written should fail before the first message.
            return Ok(chat.save_history_to(&self.path)?);
        }
        let system = chat.history().to_vec();
        let restored = chat.restore_from(&self.path)?;
        if !system.is_empty() {
            chat.history_mut()
                .retain(|message| message.role != Role::System);
            chat.history_mut().splice(..0, system);
        }
        note!("Resumed {} messages.", chat.history().len());
        if let Restored::Rebuilt { reason } = restored {
            note!("They are read again, because {reason}.");
        }
        Ok(())
    }

    pub fn save_history(&self, chat: &Chat) -> Result<()> {
        let saved = chat.save_history_to(&self.path);
        saved.context("cannot save the session")
    }

    pub fn save(&self, chat: &mut Chat) -> Result<()> {
        chat.save_to(&self.path).context("cannot save the session")
    }
}

fn cannot_use(path: &Path) -> String {
    format!("cannot use the session {}", path.display())
}

/// Each save replaces the session's file, so the lock is on another file beside it. The system
/// releases the lock of a process that is killed.
struct Lock {
    path: PathBuf,
    _file: Handle,
}

impl Lock {
    fn acquire(session: &Path) -> Result<Self> {
        let mut path = PartialFile::destination(session)?;
        path.as_mut_os_string().push(".llama-rs.lock");
        loop {
            let file = File::options()
                .create(true)
                .append(true)
                .read(true)
                .open(&path)?;
            match FileExt::try_lock(&file) {
                Ok(()) => {}
                Err(TryLockError::WouldBlock) => {
                    bail!("another chat is using it; end that one, or name another file")
                }
                Err(TryLockError::Error(error)) => {
                    tracing::warn!("the session cannot be locked, so open it only once: {error}");
                }
            }
            // The last holder may have removed the file between our opening and our locking it.
            let file = Handle::from_file(file)?;
            if Handle::from_path(&path).is_ok_and(|named| named == file) {
                return Ok(Self { path, _file: file });
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // If this fails, the next chat reuses the empty file.
        let _ = fs::remove_file(&self.path);
    }
}
