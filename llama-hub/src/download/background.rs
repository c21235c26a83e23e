//! Runs the asynchronous HTTP client for a caller that blocks.
//!
//! The caller only waits on a channel, so it may itself be inside any async runtime.

use std::pin::pin;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{io, iter};

use futures_util::{Stream, StreamExt, stream};
use tokio::runtime::{Builder, Runtime};

use super::failure::Failure;

/// Items that may wait for the caller.
const QUEUE_LENGTH: usize = 64;

/// A tokio runtime on threads of its own. It is `None` only while it is dropped.
pub(super) struct Background(Option<Runtime>);

impl Background {
    pub(super) fn start() -> io::Result<Self> {
        // A full queue blocks one worker.
        let mut builder = Builder::new_multi_thread();
        let runtime = builder.worker_threads(2).enable_all().build()?;
        Ok(Self(Some(runtime)))
    }

    pub(super) fn wait<T: Send + 'static, E: Into<Failure>>(
        &self,
        timeout: Duration,
        request: impl Future<Output = Result<T, E>> + Send + 'static,
    ) -> Result<T, Failure> {
        let outcome = self.iterate(timeout, stream::once(request)).next();
        outcome.unwrap_or_else(|| Err(Failure::Remote("the HTTP client stopped".into())))
    }

    /// `timeout` applies to each item.
    pub(super) fn iterate<T: Send + 'static, E: Into<Failure>>(
        &self,
        timeout: Duration,
        items: impl Stream<Item = Result<T, E>> + Send + 'static,
    ) -> impl Iterator<Item = Result<T, Failure>> {
        let (sender, receiver) = mpsc::sync_channel(QUEUE_LENGTH);
        if let Some(runtime) = &self.0 {
            runtime.spawn(async move {
                let mut items = pin!(items.map(|item| item.map_err(Into::into)));
                while let Some(item) = items.next().await
                    && sender.send(item).is_ok()
                {}
            });
        }
        iter::from_fn(move || match receiver.recv_timeout(timeout) {
            Ok(item) => Some(item),
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => Some(Err(Failure::Remote(format!(
                "nothing arrived for {} seconds",
                timeout.as_secs()
            )))),
        })
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        // A runtime's own drop waits for its threads, and so panics inside another runtime.
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
