//! The reading end of a request.

use std::iter::FusedIterator;
use std::pin::Pin;
use std::task::{self, Poll};

use super::Engine;
use super::mailbox::Receiver;
use crate::{Answer, Cancel, Event, Result, Text, reply};

/// The [`Event`]s of one request to an [`Engine`], as a blocking iterator.
///
/// The engine never waits for a reader: text that goes unread is merged into larger pieces.
/// Dropping the response ends the request and frees its place at once.
#[derive(Debug)]
#[must_use = "dropping a response ends its request"]
pub struct Response {
    receiver: Receiver,
    cancel: Cancel,
    _engine: Engine,
}

/// A [`Response`] as a [`Stream`](futures_core::Stream). It works under any async runtime.
#[derive(Debug)]
#[must_use = "dropping a response ends its request"]
pub struct ResponseStream(Response);

impl Response {
    pub(super) fn new(receiver: Receiver, cancel: Cancel, engine: Engine) -> Self {
        Self {
            receiver,
            cancel,
            _engine: engine,
        }
    }

    /// The same events, for async code.
    pub fn into_stream(self) -> ResponseStream {
        ResponseStream(self)
    }

    /// Only the answer's text, piece by piece.
    pub fn text(self) -> Text<Self> {
        Text(self)
    }

    /// Waits for the whole answer.
    pub fn finish(self) -> Result<Answer> {
        reply::finish(self)
    }

    /// A handle that ends this request after the pass under way, keeping the answer so far.
    pub fn cancel_handle(&self) -> Cancel {
        self.cancel.clone()
    }
}

impl Iterator for Response {
    type Item = Result<Event>;

    fn next(&mut self) -> Option<Self::Item> {
        self.receiver.wait()
    }
}

impl FusedIterator for Response {}

impl futures_core::Stream for ResponseStream {
    type Item = Result<Event>;

    fn poll_next(
        self: Pin<&mut Self>,
        context: &mut task::Context<'_>,
    ) -> Poll<Option<Self::Item>> {
        self.0.receiver.poll(context.waker())
    }
}
