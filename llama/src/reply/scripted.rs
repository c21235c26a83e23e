//! Tests stop strings, the reasoning budget and leading newlines on a model that follows a script.

use llama_testkit::vocabulary::EOS;
use llama_testkit::{Kind, Synthetic};

use super::Generation;
use crate::chat::Template;
use crate::{Answer, Event, Grammar, Message, Model, ReplyOptions, Sampling, StopReason};

const TEMPLATE: &str = include_str!("../../tests/templates/tagged-json.jinja");
const CLOSING: &str = "\n</think>";

/// The model prefers the bytes of `script`, then the end of its turn. The streamed pieces must
/// add up to the answer.
fn reply(options: ReplyOptions, script: &str) -> Answer {
    let model = Model::open(Synthetic::new(Kind::Llama).file()).unwrap();
    let options = options.sampling(Sampling::greedy());
    let template = Template::new(&model, Some(TEMPLATE)).unwrap();
    let prompt = template.render([Message::user("Hi")].iter(), &options, usize::MAX);
    let mut generation = Generation::chat(&model, prompt.unwrap(), &options).unwrap();
    let mut script = model.tokenizer().encode(script).unwrap().into_iter();
    while !generation.has_ended() {
        let mut logits = vec![0.0; model.tokenizer().size()];
        logits[script.next().unwrap_or(EOS) as usize] = 1.0;
        generation.advance(Some(&logits)).unwrap();
    }
    let Some(Event::End(answer)) = generation.events.pop_back() else {
        panic!("the last event is not the end");
    };
    let (mut text, mut reasoning) = (String::new(), String::new());
    for event in generation.events {
        match event {
            Event::Text(more) => text += &more,
            Event::Reasoning(more) => reasoning += &more,
            _ => {}
        }
    }
    assert_eq!(text, answer.text);
    assert_eq!(reasoning.trim_end(), answer.reasoning.trim_end());
    answer
}

#[test]
fn stop_strings_apply_to_the_answer_only() {
    let script = "<think>\nParis. Yes.\n</think>\nIt is Paris. Truly.";
    for (stop, text) in [
        ("Paris", "It is "),
        (". ", "It is Paris"),
        ("\n", "It is Paris. Truly."),
        ("think", "It is Paris. Truly."),
        (">\nIt", "It is Paris. Truly."),
        ("Truly.!", "It is Paris. Truly."),
        ("It", ""),
    ] {
        let answer = reply(ReplyOptions::new().stop(stop), script);
        assert_eq!(answer.text, text, "{stop:?}");
        assert_eq!(answer.reasoning.trim_end(), "Paris. Yes.", "{stop:?}");
        let stopped = answer.reason == StopReason::StopString;
        assert_eq!(stopped, !text.ends_with('.'), "{stop:?}");
    }
}

#[test]
fn an_answer_does_not_start_with_a_newline() {
    for script in ["\n\nA\n\nB", "<think>\nHm.\n</think>\n\nA\n\nB"] {
        assert_eq!(reply(ReplyOptions::new(), script).text, "A\n\nB");
    }
}

#[test]
fn a_budget_closes_the_reasoning_at_a_whole_character() {
    // The script goes on under the forced tag, so these bytes are never written.
    let overruled = "#".repeat(CLOSING.len());
    let schema = Grammar::of::<u8>().unwrap();
    for options in [ReplyOptions::new(), ReplyOptions::new().grammar(schema)] {
        for (budget, written) in [(0, ""), (3, "\nab"), (4, "\nabü"), (5, "\nabü")] {
            let script = format!("<think>{written}{overruled}\n42");
            let answer = reply(options.clone().reasoning_budget(budget), &script);
            assert_eq!(
                (answer.reasoning.trim(), answer.text.as_str()),
                (written.trim(), "42"),
                "{budget}"
            );
        }
    }
}

#[test]
fn a_budget_leaves_short_reasoning_and_the_answer_alone() {
    let options = ReplyOptions::new().reasoning_budget(16);
    let text = "The tag <think> opens what a model reasons, at any length.";
    let answer = reply(options, &format!("<think>\nHm.\n</think>\n{text}"));
    assert_eq!((answer.reasoning.trim(), &*answer.text), ("Hm.", text));
}
