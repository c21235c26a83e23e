//! Concurrent requests.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use futures_core::Stream;
use llama::{Engine, EngineBuilder, Error, Event, Message, Model, Response, StopReason};
use llama_testkit::{Kind, Synthetic};

use crate::support::*;

fn engine(model: &Model, context_size: usize, parallel: usize) -> EngineBuilder {
    model
        .engine()
        .context_options(options(context_size).micro_batch(32))
        .parallel(parallel)
}

fn prompt(number: usize) -> Vec<u32> {
    (0..5 + 29 * number)
        .map(|index| (4 + (index * 7 + number) % 256) as u32)
        .collect()
}

/// The log-probability of each token. The text is dictated, so that a near tie cannot change it.
fn start(engine: &Engine, number: usize) -> Response {
    let options = dictate(&"123456789"[number..]).log_probabilities(0);
    engine.generate(&prompt(number), &options).unwrap()
}

fn scores(response: Response) -> Vec<f32> {
    let score = |event| match event {
        Event::Token(token) => Some(token.chosen),
        _ => None,
    };
    response.map(Result::unwrap).filter_map(score).collect()
}

/// The largest difference between requests that share passes and the same ones run alone.
fn interference(builder: EngineBuilder) -> f32 {
    let (shared, solo) = (
        builder.clone().build().unwrap(),
        builder.parallel(1).build().unwrap(),
    );
    let responses = [0, 5, 1, 3].map(|number| (number, start(&shared, number)));
    let compare = |(number, response)| distance(&scores(response), &scores(start(&solo, number)));
    responses.into_iter().map(compare).fold(0.0, f32::max)
}

#[test]
fn requests_do_not_affect_each_other_in_any_kind_of_model() {
    for kind in [
        Kind::Llama,
        Kind::SlidingWindow,
        Kind::Hybrid,
        Kind::Recurrent,
    ] {
        let difference = interference(engine(&open(Synthetic::new(kind)), 256, 3));
        assert!(difference < 0.05, "{kind:?}: {difference}");
    }
}

#[test]
fn requests_do_not_affect_each_other_in_any_cache() {
    let model = tiny();
    for cache in every_cache() {
        let difference = interference(engine(&model, 256, 3).kv_cache(cache.clone()));
        assert!(difference < 0.5, "{cache}: {difference}");
    }
}

#[test]
fn threads_share_an_engine_and_its_cached_prompts() {
    let engine = engine(&tiny(), 128, 2).build().unwrap();
    let ask = |text: &str| {
        engine
            .chat(&[Message::user("Hi")], &dictate(text))
            .unwrap()
            .finish()
            .unwrap()
    };
    thread::scope(|scope| {
        for text in ["one", "two", "three", "four"] {
            scope.spawn(move || assert_eq!(ask(text).text, text));
        }
    });
    let usage = ask("five").usage;
    assert_eq!(usage.cached_tokens, usage.prompt_tokens - 1);
}

#[test]
fn an_idle_reader_stalls_nobody_and_loses_nothing() {
    let engine = engine(&tiny(), 256, 1).build().unwrap();
    let unread = engine.generate(&[9], &letters(100)).unwrap();
    let expected = engine
        .generate(&[9], &letters(100))
        .unwrap()
        .finish()
        .unwrap()
        .text;
    drop(engine);
    assert_eq!(
        unread.text().map(Result::unwrap).collect::<Vec<_>>(),
        [expected]
    );
}

#[test]
fn the_queue_is_bounded_and_places_are_freed() {
    let engine = engine(&tiny(), 1 << 17, 1).queue(2).build().unwrap();
    let endless = || engine.generate(&[9], &letters(usize::MAX));
    let [dropped, cancelled, last] = [(); 3].map(|()| endless().unwrap());
    assert!(matches!(endless(), Err(Error::Busy)));

    cancelled.cancel_handle().cancel();
    assert_eq!(cancelled.finish().unwrap().reason, StopReason::Cancelled);
    let short = engine.generate(&[9], &letters(2)).unwrap();
    drop((dropped, last));
    assert_eq!(short.finish().unwrap().reason, StopReason::MaxTokens);
}

#[test]
fn a_dropped_response_frees_its_place_at_once() {
    let engine = engine(&tiny(), 1 << 17, 1).queue(0).build().unwrap();
    for _ in 0..200 {
        drop(engine.generate(&[9], &letters(usize::MAX)).unwrap());
    }
    let answer = engine.generate(&[9], &letters(2)).unwrap().finish();
    assert_eq!(answer.unwrap().reason, StopReason::MaxTokens);
}

#[test]
fn a_bad_request_fails_alone() {
    let engine = engine(&tiny(), 16, 2).queue(0).build().unwrap();
    for _ in 0..3 {
        assert_refused(engine.generate(&[9; 17], &letters(1)), "do not fit");
        assert_refused(engine.generate(&[9999], &letters(1)), "vocabulary");
        let impossible = letters(1).grammar(llama::Grammar::gbnf(r#"root ::= "1""#).unwrap());
        assert_refused(
            engine.generate(&[9], &impossible).unwrap().finish(),
            "rule out",
        );
    }
    let answer = engine
        .generate(&[9], &letters(99))
        .unwrap()
        .finish()
        .unwrap();
    assert_eq!(answer.reason, StopReason::ContextFull);
}

#[test]
fn a_stream_needs_no_runtime() {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let engine = engine(&tiny(), 64, 1).build().unwrap();
    let mut stream = engine
        .generate(&[9], &dictate("streamed"))
        .unwrap()
        .into_stream();
    let (waker, mut text) = (
        Waker::from(Arc::new(Unpark(thread::current()))),
        String::new(),
    );
    loop {
        match Pin::new(&mut stream).poll_next(&mut Context::from_waker(&waker)) {
            Poll::Pending => thread::park(),
            Poll::Ready(Some(Ok(Event::Text(more)))) => text += &more,
            Poll::Ready(Some(event)) => drop(event.unwrap()),
            Poll::Ready(None) => break,
        }
    }
    assert_eq!(text, "streamed");
}
