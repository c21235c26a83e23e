//! Carries one request's events to its reader, without ever making the engine wait.
//!
//! Unread text is merged and unread progress replaced, so a mailbox holds no more than one answer,
//! which the context bounds.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::task::{Poll, Waker};

use super::admission::Permit;
use crate::{Error, Event, Result};

#[derive(Debug, Default)]
struct Mailbox {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct State {
    events: VecDeque<Result<Event>>,
    /// Held until the last event is posted or the reader is dropped. Either way, the reader's next
    /// request finds the place free without waiting for the engine.
    permit: Option<Permit>,
    waker: Option<Waker>,
}

#[derive(Debug)]
pub(super) struct Sender(Arc<Mailbox>);

#[derive(Debug)]
pub(super) struct Receiver(Arc<Mailbox>);

pub(super) fn new(permit: Permit) -> (Sender, Receiver) {
    let mailbox = Arc::<Mailbox>::default();
    mailbox.lock().permit = Some(permit);
    (Sender(mailbox.clone()), Receiver(mailbox))
}

pub(super) fn engine_stopped() -> Error {
    Error::Poisoned("the engine has stopped".into())
}

impl Mailbox {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn is_closed(&self) -> bool {
        self.permit.is_none()
    }

    fn reader_must_wait(&self) -> bool {
        self.events.is_empty() && !self.is_closed()
    }
}

impl Sender {
    pub fn send(&self, event: Result<Event>) {
        let mut state = self.0.lock();
        if state.is_closed() {
            return;
        }
        if matches!(event, Ok(Event::End(_)) | Err(_)) {
            state.permit = None;
        }
        match (state.events.back_mut(), event) {
            (Some(Ok(Event::Text(unread))), Ok(Event::Text(more)))
            | (Some(Ok(Event::Reasoning(unread))), Ok(Event::Reasoning(more))) => {
                unread.push_str(&more)
            }
            (Some(Ok(unread @ Event::Prefill { .. })), Ok(newer @ Event::Prefill { .. })) => {
                *unread = newer
            }
            (_, event) => state.events.push_back(event),
        }
        let waker = state.waker.take();
        drop(state);
        self.0.changed.notify_one();
        if let Some(waker) = waker {
            waker.wake();
        }
    }

    /// Whether the last event has been posted, or the reader is gone.
    pub fn is_closed(&self) -> bool {
        self.0.lock().is_closed()
    }
}

impl Drop for Sender {
    /// Wakes the reader with an error if the engine stops or panics before the reply ends.
    fn drop(&mut self) {
        self.send(Err(engine_stopped()));
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        self.0.lock().permit = None;
    }
}

impl Receiver {
    pub fn wait(&self) -> Option<Result<Event>> {
        let must_wait = |state: &mut State| state.reader_must_wait();
        let state = self.0.changed.wait_while(self.0.lock(), must_wait);
        state
            .unwrap_or_else(PoisonError::into_inner)
            .events
            .pop_front()
    }

    pub fn poll(&self, waker: &Waker) -> Poll<Option<Result<Event>>> {
        let mut state = self.0.lock();
        if state.reader_must_wait() {
            state.waker = Some(waker.clone());
            return Poll::Pending;
        }
        Poll::Ready(state.events.pop_front())
    }
}
