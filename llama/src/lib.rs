//! Runs llama.cpp safely from Rust, with a compressed and faster KV cache.
//!
//! ```no_run
//! let model = llama::Model::open("model.gguf")?;
//! let mut chat = model.chat().kv_cache("fit3".parse()?).build()?;
//! for text in chat.send("Why is the sky blue?")?.text() {
//!     print!("{}", text?);
//! }
//! # Ok::<(), llama::Error>(())
//! ```
//!
//! # The safety promise
//!
//! No argument and no order of calls aborts the process, unwinds through C or causes undefined
//! behaviour. What llama.cpp would assert on is checked first, and becomes an [`Error`] that names
//! the cause. A C++ exception is caught: the object that threw answers [`Error::Poisoned`] from
//! then on, and everything else goes on. Text in a [`Message`] never becomes a control token.
//!
//! The promise has limits:
//!
//! - Model files, adapters, chat templates and saved states are trusted, as code is. A missing,
//!   truncated or mismatched file is an error, as is odd metadata, but a crafted one can crash llama.cpp.
//! - A model file is mapped into memory, and must not be changed while the model lives.
//! - A GPU driver can fault, and the system can kill a process that runs out of memory. An allocation
//!   that follows the size of the model, the context or the input fails with an error instead.
//! - The checks come from reading llama.cpp's shared code, not that of each of its architectures.
//!
//! # What each type owns
//!
//! | Type | Made by | Owns | Threads |
//! |---|---|---|---|
//! | [`Model`] | [`Model::open`] | the weights; clones share them | `Send + Sync` |
//! | [`Chat`] | [`Model::chat`] | a history and its context | `Send` |
//! | [`Engine`] | [`Model::engine`] | a thread, and a context for many requests; clones share them | `Send + Sync` |
//! | [`Embedder`] | [`Model::embedder`] | buffers for one pass | `Send` |
//! | [`Context`] | [`Model::context`] | a KV cache, compute buffers and CPU threads | `Send` |
//! | [`Sampler`] | [`Sampler::new`] | the state of penalties, grammar and draws | `Send` |
//! | [`Adapter`] | [`Model::load_adapter`] | LoRA weights; clones share them | `Send + Sync` |
//!
//! Each keeps its model alive and is `'static`. There is no init call. llama.cpp's log goes to
//! `tracing`, with the target `llama.cpp`. [`KvCache`] chooses how a cache is stored.
//!
//! Only short views borrow. Logits do not survive the next pass:
//!
//! ```compile_fail,E0499
//! # fn run(context: &mut llama::Context) -> llama::Result<()> {
//! let logits = context.feed(0, &[1])?;
//! context.feed(0, &[2])?;
//! println!("{}", logits[0]);
//! # Ok(()) }
//! ```
//!
//! A chat cannot be changed under its reply:
//!
//! ```compile_fail,E0499
//! # fn run(chat: &mut llama::Chat) -> llama::Result<()> {
//! let reply = chat.send("Hello")?;
//! chat.clear();
//! reply.finish()?;
//! # Ok(()) }
//! ```
//!
//! A token's bytes do not outlive the model:
//!
//! ```compile_fail,E0505
//! # fn run(model: llama::Model) -> llama::Result<()> {
//! let piece = model.tokenizer().piece(1)?;
//! drop(model);
//! println!("{piece:?}");
//! # Ok(()) }
//! ```
//!
//! And two threads cannot share a context, since even reading one writes to it:
//!
//! ```compile_fail,E0277
//! # fn run(context: &llama::Context) {
//! std::thread::scope(|scope| drop(scope.spawn(|| context.capacity())));
//! # }
//! ```
//!
//! # Features
//!
//! | Feature | Adds |
//! |---|---|
//! | `hub` | `Model::from_hub`: downloads from Hugging Face, and imports safetensors |
//! | `vulkan`, `metal` | a GPU backend; the CPU backend is always there |
//! | `native` | llama.cpp's CPU code for the building machine's instructions |

#![warn(missing_docs)]

mod adapter;
pub mod bench;
mod cancel;
mod chat;
mod context;
mod device;
mod embed;
mod engine;
mod error;
mod grammar;
#[cfg(feature = "hub")]
pub mod hub;
mod kv;
mod memory;
mod model;
mod native;
mod probe;
mod reply;
mod sampler;
mod stored;
mod tokenizer;

pub use adapter::Adapter;
pub use cancel::Cancel;
pub use chat::{Chat, ChatBuilder, Message, Overflow, Role, Tool, ToolCall};
pub use context::{Batch, Context, ContextOptions, Outputs, Restored};
pub use device::{Device, Devices, UnavailableBackend, devices, load_backend};
pub use embed::{Embedder, EmbedderBuilder, LongInput, Pooling, Ranked};
pub use engine::{Engine, EngineBuilder, Response, ResponseStream};
pub use error::{Error, FileProblem, Result};
pub use grammar::Grammar;
pub use kv::{Calibration, Defer, Dequantize, KvCache, KvType, Side, UnknownKvType};
pub use model::{Model, ModelOptions};
pub use probe::{AttentionPath, CpuWeights, DeviceMemory, LayerProbe, Probe};
pub use reply::{Answer, Event, Reply, ReplyOptions, StopReason, Text, ToolChoice, Usage};
pub use sampler::{LogProbabilities, Sampler, Sampling};
pub use tokenizer::{Token, Tokenizer};

/// The version and build number of the llama.cpp inside.
pub const UPSTREAM: &str = llama_sys::UPSTREAM;

// The crate page's table of threads.
const _: () = {
    const fn moves<T: Send + 'static>() {}
    const fn is_shared<T: Send + Sync + 'static>() {}
    moves::<(Chat, Context, Embedder, Sampler, Response, ResponseStream)>();
    is_shared::<(Model, Engine, Adapter, Cancel, Grammar, Error)>();
};
