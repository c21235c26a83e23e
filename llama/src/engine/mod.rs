//! Answers many requests at once, by batching them in one context.

mod admission;
mod builder;
mod mailbox;
mod response;
mod worker;

use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use admission::Admission;
pub use builder::EngineBuilder;
pub use response::{Response, ResponseStream};
use worker::Job;

use crate::chat::Template;
use crate::reply::Generation;
use crate::{Cancel, Error, Message, Model, ReplyOptions, Result, Token};

/// Serves concurrent requests from one thread and one context. Made by [`Model::engine`].
///
/// Every pass through the model advances all running requests, so they share the cost of reading
/// its weights. Clones share the engine, and can be used from any thread. It stops when the last
/// clone and the last [`Response`] are dropped.
#[derive(Debug, Clone)]
pub struct Engine(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    model: Model,
    capacity: usize,
    /// A base model has none, and serves raw prompts only.
    template: Option<Mutex<Template>>,
    queue: Option<Sender<Job>>,
    admission: Arc<Admission>,
    stop: Cancel,
    worker: Option<JoinHandle<()>>,
}

impl Engine {
    /// Starts answering a conversation. It returns at once, with [`Error::Busy`] if the queue is full.
    pub fn chat(&self, messages: &[Message], options: &ReplyOptions) -> Result<Response> {
        let template = self.0.template.as_ref().ok_or_else(Template::missing)?;
        self.submit(|| {
            let template = template.lock().unwrap_or_else(PoisonError::into_inner);
            let prompt = template.render(messages.iter(), options, self.0.capacity)?;
            drop(template);
            Generation::chat(&self.0.model, prompt, options)
        })
    }

    /// As [`chat`](Self::chat), but continues a prompt as it is.
    pub fn generate(&self, prompt: &[Token], options: &ReplyOptions) -> Result<Response> {
        self.submit(|| Generation::raw(&self.0.model, prompt, self.0.capacity, options))
    }

    /// The model that this engine runs.
    pub fn model(&self) -> &Model {
        &self.0.model
    }

    fn submit(&self, prepare: impl FnOnce() -> Result<Generation>) -> Result<Response> {
        let permit = self.0.admission.try_acquire().ok_or(Error::Busy)?;
        let generation = prepare()?;
        let cancel = generation.cancel.clone();
        let (sender, receiver) = mailbox::new(permit);
        let queue = self.0.queue.as_ref().expect("only `drop` takes the queue");
        let sent = queue.send(Job { generation, sender });
        sent.map_err(|_| mailbox::engine_stopped())?;
        Ok(Response::new(receiver, cancel, self.clone()))
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.stop.cancel();
        self.queue = None;
        // A waker may drop the last response on the worker's own thread.
        let is_elsewhere = |worker: &JoinHandle<()>| worker.thread().id() != thread::current().id();
        if let Some(worker) = self.worker.take().filter(is_elsewhere) {
            // A panic there was already reported to every reader.
            let _ = worker.join();
        }
    }
}
