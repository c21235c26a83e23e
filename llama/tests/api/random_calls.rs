//! Seeded random sequences of calls with extreme arguments. A call may fail, but nothing may crash,
//! poison an object or lose track of a sequence. `LLAMA_TEST_SEEDS` sets how many seeds run.

use std::sync::LazyLock;

use fastrand::Rng;
use llama::{
    Batch, Cancel, Chat, Context, ContextOptions, Defer, Error, Grammar, KvCache, KvType,
    LongInput, Message, Model, Overflow, Pooling, ReplyOptions, Result, Sampler, Sampling, Token,
    Tool, ToolChoice,
};
use llama_testkit::{Kind, Synthetic};
use serde_json::json;

use crate::support::open;

/// Narrow, because multiplying is slow under the sanitizers.
static MODELS: LazyLock<[Model; Kind::ALL.len()]> = LazyLock::new(|| {
    Kind::ALL.map(|kind| open(Synthetic::new(kind).width(32).feed_forward(32).heads(2, 1)))
});

/// Draws arguments, and counts what the calls made of them.
struct Calls {
    random: Rng,
    accepted: usize,
    refused: usize,
}

impl Calls {
    /// Runs `session` for each seed, on each kind of model in turn.
    fn run(session: fn(&mut Self, &Model)) {
        let seeds = std::env::var("LLAMA_TEST_SEEDS").map_or(42, |count| count.parse().unwrap());
        let mut calls = Self {
            random: Rng::with_seed(0),
            accepted: 0,
            refused: 0,
        };
        for (seed, model) in (0..seeds).zip(MODELS.iter().cycle()) {
            println!("seed {seed}");
            calls.random.seed(seed);
            session(&mut calls, model);
        }
        let Self {
            accepted, refused, ..
        } = calls;
        assert!(
            accepted > 20 && refused > 0,
            "{accepted} accepted, {refused} refused"
        );
    }

    #[track_caller]
    fn note<T>(&mut self, result: Result<T>) -> Option<T> {
        match &result {
            Ok(_) => self.accepted += 1,
            Err(error @ (Error::Poisoned(_) | Error::Native { .. })) => panic!("{error}"),
            Err(_) => self.refused += 1,
        }
        result.ok()
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn rarely(&mut self) -> bool {
        self.random.u8(..20) == 0
    }

    /// Mostly below `usual`.
    fn size(&mut self, usual: usize) -> usize {
        if self.rarely() {
            return self.pick(&[
                0,
                i32::MAX as usize,
                1 << 31,
                u32::MAX as usize,
                1 << 32,
                usize::MAX,
            ]);
        }
        self.random.usize(..usual.max(1))
    }

    fn float(&mut self) -> f32 {
        if self.rarely() {
            return self.pick(&[
                f32::NAN,
                f32::INFINITY,
                f32::NEG_INFINITY,
                f32::MAX,
                f32::MIN,
                -1.0,
                100.0,
            ]);
        }
        self.pick(&[0.0, f32::MIN_POSITIVE, 1e-4, 0.01, 0.5, 0.999, 1.0])
    }

    fn tokens(&mut self) -> Vec<Token> {
        let length = self.pick(&[0, 1, 1, 2, 7, 40, 150]);
        let mut tokens: Vec<_> = (0..length).map(|_| self.random.u32(..320)).collect();
        tokens.push(self.size(320) as Token);
        tokens.split_off(usize::from(self.rarely()))
    }

    fn text(&mut self) -> String {
        let parts = [
            "a",
            " ",
            "\n",
            "\0",
            "é",
            "🦀",
            "<|im_end|>",
            "<think>",
            "{{",
            "\"",
            "\u{fdd0}",
        ];
        (0..self.pick(&[0, 1, 3, 20]))
            .map(|_| self.pick(&parts))
            .collect()
    }

    fn options(&mut self) -> ContextOptions {
        let mut cache = KvCache::pair(self.pick(KvType::ALL), self.pick(KvType::ALL));
        let window = Defer::Window(self.size(40));
        cache = cache.defer(self.pick(&[Defer::Off, Defer::Prompt, window]));
        // Calibrating takes longer than all the rest of a session.
        cache = if self.rarely() {
            cache
        } else {
            cache.no_calibration()
        };
        let sequences = self.size(3).saturating_add(1);
        ContextOptions::new()
            .context_size(self.pick(&[1, 50, 255, 256, 300]))
            .sequences(sequences)
            .micro_batch(self.pick(&[1, 3, 32, 512]))
            .threads(self.pick(&[1, 1, 1, 2]))
            .kv_cache(self.pick(&[cache.clone(), cache, KvCache::default()]))
    }

    fn sampling(&mut self) -> Sampling {
        let mut sampling = Sampling::new().seed(self.random.u64(..));
        for _ in 0..self.random.u8(..5) {
            let (x, y, size) = (self.float(), self.float(), self.size(320));
            sampling = match self.random.u8(..13) {
                0 => sampling.temperature(x),
                1 => sampling.top_k(size),
                2 => sampling.top_p(x),
                3 => sampling.min_p(x),
                4 => sampling.typical_p(x),
                5 => sampling.top_n_sigma(x),
                6 => sampling.xtc(x, y),
                7 => sampling.mirostat(x, y),
                8 => sampling.repeat_penalty(x),
                9 => sampling.frequency_penalty(x).presence_penalty(y),
                10 => sampling.dry(x),
                11 => sampling.penalty_window(size),
                _ => sampling.logit_bias(size as Token, x),
            };
        }
        sampling
    }

    /// Text that is often a grammar.
    fn grammar(&mut self) -> Option<Grammar> {
        let terms = [
            "\"a\"",
            "\"\"",
            "[^b]",
            "[]",
            ".",
            "x",
            "root",
            "(x | )",
            "<[5]>",
            "!<[2]>",
            "\"\\x00\"",
            "|",
        ];
        let repeats = ["", "", "", "*", "+", "?", "{0}", "{2,5}", "{1,}"];
        let mut rule = || -> String {
            (0..self.random.u8(1..4))
                .map(|_| format!("{}{} ", self.pick(&terms), self.pick(&repeats)))
                .collect()
        };
        let text = format!("root ::= {}\nx ::= [c-e] {}", rule(), rule());
        self.note(Grammar::gbnf(&text))
    }

    fn reply_options(&mut self) -> ReplyOptions {
        let options = ReplyOptions::new()
            .sampling(self.sampling())
            .max_tokens(self.random.usize(..12));
        let tool = Tool::with_schema("f", &self.text(), &json!({"type": "object"})).unwrap();
        match self.random.u8(..8) {
            0 => options.stop(self.text()),
            1 => self
                .grammar()
                .into_iter()
                .fold(options, ReplyOptions::grammar),
            2 => options.log_probabilities(self.size(300)),
            3 => options.tool(tool).tool_choice(self.pick(&[
                ToolChoice::Auto,
                ToolChoice::Required,
                ToolChoice::None,
            ])),
            _ => options,
        }
    }

    /// Makes one call, and applies to `expected` what it should have done.
    fn use_context(
        &mut self,
        context: &mut Context,
        expected: &mut [Vec<Token>],
        saved: &mut (Vec<u8>, Vec<Token>),
    ) -> Option<()> {
        let (sequence, other) = (self.size(expected.len()), self.size(expected.len()));
        let length = expected.get(sequence).map_or(0, Vec::len);
        let (start, end, tokens) = (self.size(length / 2), self.size(length + 2), self.tokens());
        match self.random.u8(..11) {
            0..3 => {
                let mut batch = Batch::new();
                batch
                    .extend(sequence, &tokens, self.random.bool())
                    .push(other, 9, true);
                let outputs = self.note(context.decode(&batch))?;
                assert!(outputs.iter().flatten().all(|logit| logit.is_finite()));
                // With no tokens, the batch does not name the sequence.
                for token in tokens {
                    expected[sequence].push(token);
                }
                expected[other].push(9);
            }
            3 => self
                .note(context.truncate(sequence, end))
                .map(|()| expected[sequence].truncate(end))?,
            4 => self
                .note(context.shift(sequence, start..end))
                .map(|()| drop(expected[sequence].drain(start..end)))?,
            5 => self
                .note(context.copy(sequence, other))
                .map(|()| expected[other] = expected[sequence].clone())?,
            6 => {
                *saved = (
                    self.note(context.save(sequence))?,
                    expected[sequence].clone(),
                )
            }
            7 => self
                .note(context.restore(sequence, &saved.0))
                .map(|_| expected[sequence] = saved.1.clone())?,
            8 => self.note(context.convert_deferred_keys())?,
            9 => {
                let cancel = Cancel::new();
                cancel.cancel();
                context.set_cancel(&cancel);
                assert!(self.note(context.feed(sequence, &tokens)).is_none());
                context.set_cancel(&Cancel::new());
            }
            _ => {
                let options = self.reply_options();
                let reply = self.note(context.generate(sequence, &tokens, &options))?;
                reply
                    .take(self.size(30))
                    .for_each(|event| drop(self.note(event)));
                expected[sequence] = context.tokens(sequence).unwrap().to_vec();
            }
        }
        Some(())
    }

    fn use_chat(&mut self, chat: &mut Chat) -> Option<()> {
        let length = chat.history().len();
        match self.random.u8(..8) {
            0 => chat.history_mut().truncate(self.size(length)),
            1 => chat.history_mut().insert(
                self.random.usize(..=length),
                Message::assistant(self.text()),
            ),
            2 => chat.push(Message::system(self.text())),
            3 => self
                .note(chat.save().and_then(|saved| chat.restore(&saved)))
                .map(drop)?,
            _ => {
                let (text, options) = (self.text(), self.reply_options());
                let Some(reply) = self.note(chat.send_with(text, &options)) else {
                    assert_eq!(chat.history().len(), length);
                    return None;
                };
                reply
                    .take(self.size(30))
                    .for_each(|event| drop(self.note(event)));
            }
        }
        Some(())
    }
}

#[test]
fn on_a_context() {
    Calls::run(|calls, model| {
        let context = model.context(&calls.options());
        let Some(mut context) = calls.note(context) else {
            return;
        };
        let (mut expected, mut saved) = (vec![Vec::new(); context.sequences()], Default::default());
        for _ in 0..30 {
            calls.use_context(&mut context, &mut expected, &mut saved);
            for (sequence, tokens) in expected.iter().enumerate() {
                assert_eq!(context.tokens(sequence).unwrap(), tokens);
            }
        }
    });
}

#[test]
fn on_a_chat() {
    Calls::run(|calls, model| {
        let builder = model
            .chat()
            .context_options(calls.options())
            .template(include_str!("../templates/tagged-json.jinja"));
        let chat = builder
            .overflow(calls.pick(&[Overflow::Error, Overflow::DropOldest]))
            .build();
        if let Some(mut chat) = calls.note(chat) {
            for _ in 0..10 {
                calls.use_chat(&mut chat);
            }
        }
    });
}

#[test]
fn on_a_sampler() {
    Calls::run(|calls, model| {
        for _ in 0..10 {
            let sampler = Sampler::new(model, &calls.sampling());
            let grammar = calls.grammar();
            let sampler =
                sampler.and_then(|sampler| grammar.iter().try_fold(sampler, Sampler::constrain));
            let Some(mut sampler) = calls.note(sampler) else {
                continue;
            };
            for _ in 0..10 {
                let scale = calls.pick(&[0.0, 1.0, 30.0, f32::MAX]);
                let mut logits: Vec<_> = (0..320)
                    .map(|_| (calls.random.f32() - 0.5) * scale)
                    .collect();
                logits[calls.random.usize(..320)] = calls.float();
                assert!(
                    calls
                        .note(sampler.sample(&logits))
                        .is_none_or(|token| token < 320)
                );
                let accepted = sampler.accept(calls.size(320) as Token);
                calls.note(accepted);
            }
        }
    });
}

#[test]
fn on_an_engine() {
    Calls::run(|calls, model| {
        let engine = model
            .engine()
            .context_options(calls.options())
            .parallel(calls.size(4))
            .queue(calls.size(8))
            .build();
        let Some(engine) = calls.note(engine) else {
            return;
        };
        // Whether the queue is full depends on timing, so nothing is drawn after this.
        let requests: Vec<_> = (0..6)
            .map(|_| (calls.tokens(), calls.reply_options(), calls.size(30)))
            .collect();
        let responses = requests
            .iter()
            .map(|(tokens, options, read)| (engine.generate(tokens, options), *read));
        for (response, read) in responses.collect::<Vec<_>>() {
            let events = calls.note(response).into_iter().flatten().take(read);
            events.for_each(|event| drop(calls.note(event)));
        }
    });
}

#[test]
fn on_an_embedder() {
    Calls::run(|calls, model| {
        let builder = model.embedder().context_options(calls.options());
        let builder = builder.pooling(calls.pick(&[Pooling::Mean, Pooling::First, Pooling::Last]));
        let embedder = builder
            .long_input(calls.pick(&[LongInput::Error, LongInput::Truncate]))
            .build();
        let Some(mut embedder) = calls.note(embedder) else {
            return;
        };
        for _ in 0..4 {
            let texts: Vec<_> = (0..calls.random.u8(..4)).map(|_| calls.text()).collect();
            let vectors = calls.note(embedder.embed(&texts));
            assert!(vectors.is_none_or(|vectors| vectors.len() == texts.len()));
        }
    });
}
