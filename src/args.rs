//! Options that several commands share.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use llama::hub::Hub;
use llama::{ChatBuilder, ContextOptions, Model, ModelOptions, ReplyOptions, Sampling};
use serde_json::Value;

use crate::kv_args::KvArgs;
use crate::{input, progress};

#[derive(clap::Args)]
pub struct ModelArgs {
    /// A GGUF file, a folder of safetensors, or a Hugging Face name (owner/repo or owner/repo:Q4_K_M)
    model: PathBuf,
    /// Layers to put on the GPU [default: all]
    #[arg(
        long,
        value_name = "N",
        visible_alias = "n-gpu-layers",
        help_heading = "Compute"
    )]
    gpu_layers: Option<usize>,
    /// The GPUs to use, as `devices` names them, or none [default: all]
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        help_heading = "Compute"
    )]
    device: Vec<String>,
    #[command(flatten)]
    backends: BackendArgs,
}

#[derive(clap::Args)]
pub struct BackendArgs {
    /// Load a ggml backend from this shared library; may be repeated
    #[arg(long, value_name = "FILE", help_heading = "Compute")]
    backend: Vec<PathBuf>,
}

impl BackendArgs {
    pub fn load(&self) -> Result<()> {
        for path in &self.backend {
            // SAFETY: the user vouches for the library, and no other thread has a model yet.
            unsafe { llama::load_backend(path) }?;
        }
        Ok(())
    }
}

impl ModelArgs {
    /// With `stock`, as llama.cpp alone would.
    pub fn load(&self, stock: bool) -> Result<Model> {
        self.backends.load()?;
        self.load_another(&self.model, stock)
    }

    /// Loads the model called `name` with the same options, after [`Self::load`].
    pub fn load_another(&self, name: &Path, stock: bool) -> Result<Model> {
        let path = Hub::from_env().resolve(name, progress::transfer())?;
        let mut options = ModelOptions::new().progress(progress::fraction("Loading"));
        if let Some(layers) = self.gpu_layers {
            options = options.gpu_layers(layers);
        }
        if stock {
            options = options.stock();
        }
        let options = self.device.iter().fold(options, ModelOptions::device);
        Ok(options.open(path)?)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Compute")]
pub struct ContextArgs {
    /// The context size in tokens [default: the model's, up to 8192]
    #[arg(short, long, value_name = "N", alias = "ctx-size")]
    pub ctx: Option<NonZeroUsize>,
    /// CPU threads [default: one for each core]
    #[arg(short, long, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Tokens evaluated in one pass [default: 512]
    #[arg(long, value_name = "N", alias = "ubatch-size")]
    pub ubatch: Option<NonZeroUsize>,
}

impl ContextArgs {
    /// Everything but the KV cache.
    pub fn options(&self) -> ContextOptions {
        let mut options = ContextOptions::new().progress(progress::fraction("Calibrating"));
        if let Some(tokens) = self.ctx {
            options = options.context_size(tokens.get());
        }
        if let Some(threads) = self.threads {
            options = options.threads(threads.get());
        }
        if let Some(tokens) = self.ubatch {
            options = options.micro_batch(tokens.get());
        }
        options
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sampling")]
pub struct SamplingArgs {
    /// The most tokens in a reply, reasoning included [default: until it ends or the context is full]
    #[arg(short = 'n', long, value_name = "N")]
    max_tokens: Option<usize>,
    /// End the answer before this text, but never the reasoning; may be repeated
    #[arg(long, value_name = "TEXT")]
    stop: Vec<String>,
    /// Ask a reasoning model to answer at once
    #[arg(long)]
    no_reasoning: bool,
    /// The temperature; 0 always takes the likeliest token [default: 0.8]
    #[arg(long, value_name = "T", alias = "temperature")]
    temp: Option<f32>,
    /// Makes the answer repeatable [default: random]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Keep the K likeliest tokens; 0 keeps all [default: 40]
    #[arg(long, value_name = "K")]
    top_k: Option<usize>,
    /// Keep the fewest tokens whose probabilities add up to P [default: 0.95]
    #[arg(long, value_name = "P")]
    top_p: Option<f32>,
    /// Keep tokens at least P times as likely as the likeliest [default: 0.05]
    #[arg(long, value_name = "P")]
    min_p: Option<f32>,
    /// Weaken recent tokens by this factor [default: 1]
    #[arg(long, value_name = "FACTOR")]
    repeat_penalty: Option<f32>,
}

impl SamplingArgs {
    pub fn reply_options(&self) -> ReplyOptions {
        let options = ReplyOptions::new()
            .sampling(self.sampling())
            .reasoning(!self.no_reasoning);
        let options = self
            .max_tokens
            .into_iter()
            .fold(options, ReplyOptions::max_tokens);
        self.stop.iter().fold(options, ReplyOptions::stop)
    }

    fn sampling(&self) -> Sampling {
        let sampling = Sampling::new();
        let sampling = self.temp.into_iter().fold(sampling, Sampling::temperature);
        let sampling = self.seed.into_iter().fold(sampling, Sampling::seed);
        let sampling = self.top_k.into_iter().fold(sampling, Sampling::top_k);
        let sampling = self.top_p.into_iter().fold(sampling, Sampling::top_p);
        let sampling = self.min_p.into_iter().fold(sampling, Sampling::min_p);
        self.repeat_penalty
            .into_iter()
            .fold(sampling, Sampling::repeat_penalty)
    }
}

#[derive(clap::Args)]
pub struct ChatArgs {
    /// The system prompt
    #[arg(long, value_name = "TEXT")]
    pub system: Option<String>,
    /// A Jinja chat template to use in place of the model's
    #[arg(long, value_name = "FILE")]
    template: Option<PathBuf>,
    /// Set a variable of the chat template, to JSON or else to text; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = parse_variable)]
    template_var: Vec<(String, Value)>,
    /// End a model's reasoning after this many tokens, so that it answers [default: no limit]
    #[arg(long, value_name = "N")]
    reasoning_budget: Option<usize>,
}

fn parse_variable(text: &str) -> Result<(String, Value)> {
    let (name, value) = text.split_once('=').context("it has no `=`")?;
    let value = match value.to_ascii_lowercase().as_str() {
        // Templates are often documented in Python, and the text `False` would count as true.
        "true" => true.into(),
        "false" => false.into(),
        _ => serde_json::from_str(value).unwrap_or_else(|_| value.into()),
    };
    Ok((name.to_owned(), value))
}

impl ChatArgs {
    pub fn read_template(&self) -> Result<Option<String>> {
        self.template.as_deref().map(input::read_text).transpose()
    }

    /// `template` is what [`read_template`](Self::read_template) gave.
    pub fn builder(
        &self,
        model: &Model,
        template: Option<String>,
        reply: ReplyOptions,
    ) -> ChatBuilder {
        let source = template.clone().or_else(|| model.chat_template());
        let mut builder = model.chat().reply_options(reply);
        for (name, value) in &self.template_var {
            if source.as_ref().is_some_and(|source| !source.contains(name)) {
                tracing::warn!("the chat template does not mention the variable `{name}`");
            }
            builder = builder.template_var(name, value.clone());
        }
        let budget = self.reasoning_budget.into_iter();
        let builder = budget.fold(builder, ChatBuilder::reasoning_budget);
        let builder = template.into_iter().fold(builder, ChatBuilder::template);
        self.system.iter().fold(builder, ChatBuilder::system)
    }
}

#[derive(clap::Args)]
pub struct AdapterArgs {
    /// Apply the LoRA adapter in this GGUF file; may be repeated
    #[arg(long, value_name = "FILE")]
    lora: Vec<PathBuf>,
}

impl AdapterArgs {
    pub fn apply(&self, model: &Model, options: ContextOptions) -> Result<ContextOptions> {
        let add =
            |options: ContextOptions, path| Ok(options.adapter(&model.load_adapter(path)?, 1.0));
        self.lora.iter().try_fold(options, add)
    }
}

/// What `run` and `chat` share.
#[derive(clap::Args)]
pub struct GenerationArgs {
    #[command(flatten)]
    pub chat: ChatArgs,
    #[command(flatten)]
    adapters: AdapterArgs,
    #[command(flatten)]
    pub sampling: SamplingArgs,
    #[command(flatten)]
    kv: KvArgs,
    #[command(flatten)]
    context: ContextArgs,
}

impl GenerationArgs {
    /// Reports a mistake in these options before it loads the model.
    pub fn load(&self, model: &ModelArgs) -> Result<(Model, ContextOptions)> {
        let options = self.context.options().kv_cache(self.kv.single()?);
        let model = model.load(self.kv.stock)?;
        let trained = model.trained_context();
        if trained > 0 && self.context.ctx.is_some_and(|size| size.get() > trained) {
            tracing::warn!(
                "the model was trained on {trained} tokens, and may answer badly past them"
            );
        }
        let options = self.adapters.apply(&model, options)?;
        Ok((model, options))
    }
}
