//! Setting up an engine.

use std::sync::{Arc, Mutex, mpsc};
use std::thread;

use super::admission::Admission;
use super::worker::Worker;
use super::{Engine, Shared};
use crate::chat::Template;
use crate::context::context_setters;
use crate::error::require_in;
use crate::{Cancel, ContextOptions, Error, Model, Result};

const MAX_QUEUE: usize = 1 << 12;

/// The settings of an [`Engine`], from [`Model::engine`].
#[derive(Debug, Clone)]
#[must_use]
pub struct EngineBuilder {
    model: Model,
    context: ContextOptions,
    parallel: usize,
    queue: usize,
    template: Option<String>,
}

impl Model {
    /// Starts setting up an engine for concurrent requests.
    pub fn engine(&self) -> EngineBuilder {
        EngineBuilder {
            model: self.clone(),
            context: ContextOptions::new(),
            parallel: 4,
            queue: 64,
            template: None,
        }
    }
}

impl EngineBuilder {
    context_setters!();

    /// How many requests run at once, up to 256. By default 4. Each has a whole context of its own.
    pub fn parallel(mut self, requests: usize) -> Self {
        self.parallel = requests;
        self
    }

    /// How many more may wait, up to 4,096. By default 64.
    pub fn queue(mut self, requests: usize) -> Self {
        self.queue = requests;
        self
    }

    /// See [`ChatBuilder::template`](crate::ChatBuilder::template).
    pub fn template(mut self, source: impl Into<String>) -> Self {
        self.template = Some(source.into());
        self
    }

    /// Allocates the cache and starts the engine's thread.
    pub fn build(self) -> Result<Engine> {
        require_in("the length of the queue", self.queue, 0..=MAX_QUEUE)?;
        let has_template = self.template.is_some() || self.model.chat_template().is_some();
        let template = has_template.then(|| Template::new(&self.model, self.template.as_deref()));
        let template = template.transpose()?.map(Mutex::new);
        let mut context = self.model.context(&self.context.sequences(self.parallel))?;
        let (capacity, stop) = (context.capacity(), Cancel::new());
        context.set_cancel(&stop);

        let (queue, jobs) = mpsc::channel();
        let worker = thread::Builder::new()
            .name("llama-engine".into())
            .spawn(move || Worker::new(context, jobs).run())
            .map_err(|error| {
                Error::Unsupported(format!("cannot start the engine's thread: {error}"))
            })?;
        Ok(Engine(Arc::new(Shared {
            model: self.model,
            capacity,
            template,
            queue: Some(queue),
            admission: Admission::new(self.parallel + self.queue),
            stop,
            worker: Some(worker),
        })))
    }
}
