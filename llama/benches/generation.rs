//! What `Chat` costs beside a bare loop over llama.cpp's C API, what an `Engine` gains, and what a
//! grammar costs.
//!
//! `cargo bench -p llama --bench generation -- [MODEL.gguf]` measures the first, by default on a
//! small synthetic model with 150,000 tokens. A KV type after the model selects the second, and
//! `grammar` the third.

use std::ffi::CString;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use cpu_time::ThreadTime;
use llama::{
    ContextOptions, Event, Grammar, KvCache, Message, Model, ReplyOptions, Result, Sampler,
    Sampling, Token,
};
use llama_sys as sys;
use llama_testkit::{Kind, Synthetic, TensorType};

const THREADS: usize = 2;
const CONTEXT: usize = 256;
/// The answer to each of the engine's requests.
const TOKENS: usize = 128;
/// Many short rounds, so that both sides meet the same noise.
const ROUNDS: usize = 21;
const STEPS: usize = 16;
/// ggml's threads spin for a while after a pass, and would slow the other side.
const SETTLE: Duration = Duration::from_millis(250);
const REQUESTS: usize = 8;
const SEED: u32 = 1;

fn main() -> Result<()> {
    let mut arguments = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench");
    let synthetic = || {
        let shape = Synthetic::new(Kind::Llama)
            .layers(8)
            .width(256)
            .feed_forward(1024)
            .vocabulary(150_000);
        shape.weights(TensorType::Q8_0).file()
    };
    let given = arguments.next();
    let file = given.is_none().then(synthetic);
    let model = Model::open(given.as_deref().map(Path::new).or(file.as_deref()).unwrap())?;
    match arguments.next() {
        Some(word) if word == "grammar" => constraining(&model),
        Some(cache) => batching(&model, cache.parse()?),
        None => overhead(&model),
    }
}

fn settings() -> (ContextOptions, ReplyOptions) {
    let options = ContextOptions::new().threads(THREADS).context_size(CONTEXT);
    (
        options,
        ReplyOptions::new()
            .sampling(Sampling::new().seed(SEED.into()))
            .max_tokens(TOKENS),
    )
}

fn overhead(model: &Model) -> Result<()> {
    let (options, reply) = settings();
    // Both sides use llama.cpp's own cache, so that only the API differs.
    let stock = options.kv_cache(KvCache::default().stock());
    let mut chat = model
        .chat()
        .context_options(stock)
        .reply_options(reply.max_tokens(STEPS + 1))
        .build()?;
    let length = chat.send(question(0))?.finish()?.usage.prompt_tokens;
    let prompt = chat.context().tokens(0)?[..length].to_vec();
    let mut bare = Bare::new(model);
    let mut costs = Vec::new();
    for _ in 0..ROUNDS {
        chat.clear();
        thread::sleep(SETTLE);
        let mut events = chat.send(question(0))?;
        // The first token is sampled with the prompt's last pass.
        events.find(|event| matches!(event, Ok(Event::Prefill { done, total }) if done == total));
        let start = Instant::now();
        let steps = events.finish()?.usage.generated_tokens - 1;
        costs.push(start.elapsed().as_secs_f64() / bare.seconds(&prompt, steps));
    }
    report("time of Chat / time of the bare loop", costs);
    Ok(())
}

/// Times a free and a constrained sampler on the same logits, as the model writes under a grammar.
/// All runs on this thread, whose processor time does not depend on other programs.
fn constraining(model: &Model) -> Result<()> {
    #[derive(schemars::JsonSchema)]
    #[expect(dead_code, reason = "only its schema is used")]
    struct City {
        #[schemars(length(max = 40))]
        name: String,
        population: u32,
        sights: Vec<String>,
        summary: String,
    }
    const JSON: &str = r#"
        root ::= "{" space (string ":" space value ("," space string ":" space value)*)? space "}"
        value ::= root | string | [0-9]+ | "[" space (value ("," space value)*)? space "]"
        string ::= "\"" [^"\\\n]* "\""
        space ::= [ \n]{0,8}"#;
    let choices = Vec::from_iter((0..5000).map(|number| format!("city {number}")));
    let choices = serde_json::json!({"items": {"enum": choices}, "minItems": 8});
    let prompt = "Paris, with its name, population, sights and a summary, in JSON:\n";
    let prompt = model.tokenizer().encode_prompt(prompt)?;
    let mut context = model.context(&settings().0.threads(1))?;
    for (name, grammar) in [
        ("a struct", Grammar::of::<City>()?),
        ("an enum of 5,000 values", Grammar::json_schema(&choices)?),
        ("recursive GBNF", Grammar::gbnf(JSON)?),
    ] {
        let mut costs = Vec::new();
        for seed in 0..3 {
            let sampler = || Sampler::new(model, &Sampling::new().seed(seed));
            let (mut free, mut constrained) = (sampler()?, sampler()?.constrain(&grammar)?);
            context.clear(0)?;
            context.feed(0, &prompt[..prompt.len() - 1])?;
            let mut token = prompt[prompt.len() - 1];
            let [mut pass, mut free_pick, mut constrained_pick] = [Duration::ZERO; 3];
            for _ in 0..TOKENS {
                let logits = timed(&mut pass, || context.feed(0, &[token]))?;
                token = timed(&mut constrained_pick, || constrained.sample(logits))?;
                timed(&mut free_pick, || free.sample(logits))?;
                if model.tokenizer().is_end(token) {
                    break;
                }
            }
            println!(
                "{name}: passes {pass:.0?}, free picks {free_pick:.1?}, constrained {constrained_pick:.1?}"
            );
            costs.push((pass + constrained_pick).div_duration_f64(pass + free_pick));
        }
        report(&format!("constrained token / free token, {name}"), costs);
    }
    Ok(())
}

fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let start = ThreadTime::now();
    let result = work();
    *total += start.elapsed();
    result
}

fn batching(model: &Model, cache: KvCache) -> Result<()> {
    let (options, reply) = settings();
    let throughput = |parallel| -> Result<f64> {
        let engine = model
            .engine()
            .context_options(options.clone().kv_cache(cache.clone()))
            .parallel(parallel)
            .build()?;
        let start = Instant::now();
        let ask = |number| engine.chat(&[Message::user(question(number))], &reply);
        let mut tokens = 0;
        for response in (0..REQUESTS).map(ask).collect::<Result<Vec<_>>>()? {
            tokens += response.finish()?.usage.generated_tokens;
        }
        Ok(tokens as f64 / start.elapsed().as_secs_f64())
    };
    let gains = (0..3).map(|_| Ok(throughput(REQUESTS)? / throughput(1)?));
    report(
        "tokens/s of 8 requests at once / in turn",
        gains.collect::<Result<_>>()?,
    );
    Ok(())
}

fn question(number: usize) -> String {
    format!("Tell a long story about {} foxes.", number + 2)
}

fn report(what: &str, mut ratios: Vec<f64>) {
    ratios.sort_by(f64::total_cmp);
    let [low, median, high] = [1, 2, 3].map(|quartile| ratios[ratios.len() * quartile / 4]);
    println!("{what}: {median:.3} (quartiles {low:.3} and {high:.3})");
}

/// llama.cpp as a C program uses it. Its objects last until the process ends.
struct Bare {
    context: *mut sys::llama_context,
    sampler: *mut sys::llama_sampler,
}

impl Bare {
    fn new(model: &Model) -> Self {
        let path = CString::new(model.path().as_os_str().as_encoded_bytes()).unwrap();
        // SAFETY: llama.cpp is started, the file has loaded before, and the settings are valid.
        unsafe {
            let model =
                sys::llama_model_load_from_file(path.as_ptr(), sys::llama_model_default_params());
            assert!(!model.is_null());
            let mut params = sys::llama_context_default_params();
            (params.n_ctx, params.n_threads, params.n_threads_batch) =
                (CONTEXT as u32, THREADS as i32, THREADS as i32);
            let context = sys::llama_init_from_model(model, params);
            assert!(!context.is_null());
            let threads =
                sys::ggml_threadpool_new(&mut sys::ggml_threadpool_params_default(THREADS as i32));
            sys::llama_attach_threadpool(context, threads, threads);
            let sampler = sys::llama_sampler_chain_init(sys::llama_sampler_chain_default_params());
            for step in [
                sys::llama_sampler_init_top_k(40),
                sys::llama_sampler_init_top_p(0.95, 1),
                sys::llama_sampler_init_min_p(0.05, 1),
                sys::llama_sampler_init_temp(0.8),
                sys::llama_sampler_init_dist(SEED),
            ] {
                sys::llama_sampler_chain_add(sampler, step);
            }
            Self { context, sampler }
        }
    }

    /// The time of so many steps after the prompt.
    fn seconds(&mut self, prompt: &[Token], steps: usize) -> f64 {
        thread::sleep(SETTLE);
        // SAFETY: the context is live.
        unsafe { sys::llama_memory_clear(sys::llama_get_memory(self.context), false) };
        let mut token =
            self.step(&mut prompt.iter().map(|&token| token as i32).collect::<Vec<_>>());
        let start = Instant::now();
        for _ in 0..steps {
            token = self.step(&mut [token]);
        }
        start.elapsed().as_secs_f64()
    }

    fn step(&mut self, tokens: &mut [i32]) -> i32 {
        // SAFETY: the tokens are the model's, and fit in one batch.
        unsafe {
            let batch = sys::llama_batch_get_one(tokens.as_mut_ptr(), tokens.len() as i32);
            assert_eq!(sys::llama_decode(self.context, batch), 0);
            sys::llama_sampler_sample(self.sampler, self.context, -1)
        }
    }
}
