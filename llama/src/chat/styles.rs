//! Plays the model's part in the template styles of several families: each scripted answer must
//! pass the template's grammar token by token, and parse into what it says.

use llama_testkit::vocabulary::EOS;
use llama_testkit::{Kind, Synthetic};
use serde_json::json;

use super::Template;
use crate::reply::Generation;
use crate::{
    Answer, Error, Event, Grammar, Message, Model, ReplyOptions, Result, Sampling, Tool, ToolChoice,
};

macro_rules! template {
    ($name:literal) => {
        include_str!(concat!("../../tests/templates/", $name, ".jinja"))
    };
}

const TAGGED_CALL: &str = "<tool_call>\n{\"name\": \"weather\", \"arguments\": {\"city\": \"Zürich\", \"days\": 2}}\n</tool_call>";

/// A template, how its models reason, and how they call the tool.
const STYLES: [(&str, &str, &str); 6] = [
    (
        template!("tagged-json"),
        "<think>\nHm.</think>\n",
        TAGGED_CALL,
    ),
    (
        template!("xml"),
        "",
        "<tool_call>\n<function=weather>\n<parameter=city>\nZürich\n</parameter>\n\
         <parameter=days>\n2\n</parameter>\n</function>\n</tool_call>",
    ),
    (
        template!("key-value"),
        "<think>\nHm.</think>\n",
        "<tool_call>weather\n<arg_key>city</arg_key>\n<arg_value>Zürich</arg_value>\n\
         <arg_key>days</arg_key>\n<arg_value>2</arg_value>\n</tool_call>",
    ),
    (
        template!("bare-json"),
        "",
        r#"{"name": "weather", "parameters": {"city": "Zürich", "days": 2}}"#,
    ),
    (
        template!("brackets"),
        "",
        r#"[TOOL_CALLS]weather[ARGS]{"city": "Zürich", "days": 2}"#,
    ),
    (
        template!("channels"),
        "<|channel|>analysis<|message|>Hm.<|end|><|start|>assistant",
        r#"<|channel|>commentary to=functions.weather<|message|>{"city": "Zürich", "days": 2}"#,
    ),
];

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Weather {
    city: String,
    days: u8,
}

fn with_tool() -> ReplyOptions {
    ReplyOptions::new().tool(Tool::new::<Weather>("weather", "The forecast").unwrap())
}

/// Lets the sampler pick only the tokens of `script`, and then the end of the turn.
fn play(template: &str, options: ReplyOptions, script: &str) -> Result<Answer> {
    let model = Model::open(Synthetic::new(Kind::Llama).file())?;
    let template = Template::new(&model, Some(template))?;
    play_after(&model, &template, &[Message::user("Hi")], options, script)
}

pub(super) fn play_after(
    model: &Model,
    template: &Template,
    history: &[Message],
    options: ReplyOptions,
    script: &str,
) -> Result<Answer> {
    let options = options.sampling(Sampling::greedy());
    let prompt = template.render(history.iter(), &options, usize::MAX)?;
    let mut generation = Generation::chat(model, prompt, &options)?;
    for token in model.tokenizer().encode(script)?.into_iter().chain([EOS]) {
        let mut logits = vec![f32::NEG_INFINITY; model.tokenizer().size()];
        logits[token as usize] = 0.0;
        generation.advance(Some(&logits))?;
    }
    let (mut text, mut reasoning, mut calls) = (String::new(), String::new(), Vec::new());
    for event in generation.events {
        match event {
            Event::Text(more) => text += &more,
            Event::Reasoning(more) => reasoning += &more,
            Event::ToolCall(call) => calls.push(call),
            Event::End(answer) => {
                assert_eq!(
                    (text.trim(), reasoning.trim()),
                    (answer.text.trim(), answer.reasoning.trim())
                );
                assert_eq!(calls, answer.tool_calls);
                return Ok(answer);
            }
            _ => {}
        }
    }
    panic!("the answer did not end");
}

pub(super) fn is_ruled_out(result: Result<Answer>) -> bool {
    result.is_err_and(|error| error.to_string().contains("rule out every token"))
}

#[test]
fn calls_and_reasoning_are_parsed_in_every_style() {
    for (template, thought, call) in STYLES {
        for choice in [ToolChoice::Auto, ToolChoice::Required] {
            let answer = play(
                template,
                with_tool().tool_choice(choice),
                &format!("{thought}{call}"),
            );
            let answer = answer.unwrap_or_else(|error| panic!("{call} under {choice:?}: {error}"));
            assert_eq!(
                answer.reasoning.trim(),
                if thought.is_empty() { "" } else { "Hm." }
            );
            assert_eq!(
                (answer.text.trim(), answer.tool_calls.len()),
                ("", 1),
                "{call}"
            );
            let expected = Weather {
                city: "Zürich".into(),
                days: 2,
            };
            assert_eq!(answer.tool_calls[0].parse::<Weather>().unwrap(), expected);
        }
    }
}

#[test]
fn a_call_that_breaks_its_schema_cannot_be_written() {
    for (template, thought, call) in STYLES {
        let script = format!("{thought}{}", call.replace('2', "-2"));
        assert!(
            is_ruled_out(play(
                template,
                with_tool().tool_choice(ToolChoice::Required),
                &script
            )),
            "{call}"
        );
    }
    let script = TAGGED_CALL.replace("weather", "whether");
    assert!(is_ruled_out(play(STYLES[0].0, with_tool(), &script)));
}

#[test]
fn text_may_come_before_several_calls_or_none() {
    let answer = play(
        STYLES[0].0,
        with_tool(),
        &format!("One moment.{TAGGED_CALL}{TAGGED_CALL}"),
    )
    .unwrap();
    assert_eq!(
        (answer.text.as_str(), answer.tool_calls.len()),
        ("One moment.", 2)
    );
    assert_ne!(answer.tool_calls[0].id, answer.tool_calls[1].id);

    let answer = play(STYLES[0].0, with_tool(), "It is 1 < 2.").unwrap();
    assert_eq!(
        (answer.text.as_str(), answer.tool_calls.len()),
        ("It is 1 < 2.", 0)
    );
    assert!(is_ruled_out(play(
        STYLES[0].0,
        with_tool().tool_choice(ToolChoice::Required),
        "No."
    )));
}

#[test]
fn a_closing_tag_without_its_newline_still_ends_the_argument() {
    let (template, _, call) = STYLES[1];
    let hasty = call.replace("\n</parameter>", "</parameter>");
    let script = format!("{hasty}\n{}", call.replace("Zürich", "Bern"));
    let answer = play(template, with_tool(), &script).unwrap();
    let arguments = Vec::from_iter(answer.tool_calls.into_iter().map(|call| call.arguments));
    let expected = ["Zürich", "Bern"].map(|city| json!({"city": city, "days": 2}));
    assert_eq!(arguments, expected);
}

#[test]
fn a_bare_value_gets_a_type_that_its_schema_allows() {
    let either = json!({"anyOf": [{"type": "integer", "minimum": 10}, {"type": "string"}]});
    for (schema, written, expected) in [
        (json!({"type": "string"}), "null", json!("null")),
        (json!({"type": ["string", "null"]}), "None", json!(null)),
        (json!({"type": ["string", "null"]}), "12", json!("12")),
        (json!({"type": "boolean"}), "True", json!(true)),
        (json!({"enum": ["a", null]}), "null", json!(null)),
        (json!(true), r#"{"a": [1]}"#, json!({"a": [1]})),
        (either.clone(), "12", json!(12)),
        (either, "5", json!("5")),
    ] {
        let parameters = json!({"properties": {"x": schema}, "required": ["x"]});
        let options = ReplyOptions::new().tool(Tool::with_schema("f", "", &parameters).unwrap());
        let xml = format!(
            "<tool_call>\n<function=f>\n<parameter=x>\n{written}\n</parameter>\n</function>\n</tool_call>"
        );
        let tags = format!(
            "<tool_call>f\n<arg_key>x</arg_key>\n<arg_value>{written}</arg_value>\n</tool_call>"
        );
        for (template, script) in [(STYLES[1].0, xml), (STYLES[2].0, tags)] {
            let answer = play(template, options.clone(), &script).expect(&script);
            assert_eq!(answer.tool_calls[0].arguments["x"], expected, "{script}");
        }
    }
}

#[test]
fn arguments_that_only_the_validator_refuses_are_an_error() {
    let parameters = json!({"properties": {"x": {"type": "array", "uniqueItems": true}}});
    let options = ReplyOptions::new().tool(Tool::with_schema("f", "", &parameters).unwrap());
    let script = "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"x\": [1, 1]}}\n</tool_call>";
    let Err(Error::Output { reason, text }) = play(STYLES[0].0, options, script) else {
        panic!("the call was let through");
    };
    assert!(reason.contains("unique"), "{reason}");
    assert_eq!(text, r#"{"x": [1, 1]}"#);
}

#[test]
fn where_calls_have_no_marker_other_json_is_text() {
    let text = r#"Write {"name": "Bob"} or {x}."#;
    assert_eq!(play(STYLES[3].0, with_tool(), text).unwrap().text, text);
    let call = STYLES[3].2.replace('2', "-2");
    assert!(is_ruled_out(play(STYLES[3].0, with_tool(), &call)));
}

#[test]
fn a_forbidden_call_cannot_start_an_answer_or_pass_for_text() {
    let options = with_tool().tool_choice(ToolChoice::None);
    for (template, _, call) in [STYLES[1], STYLES[3], STYLES[4]] {
        assert!(
            is_ruled_out(play(template, options.clone(), call)),
            "{call}"
        );
    }
    for call in [TAGGED_CALL, STYLES[3].2] {
        let result = play(STYLES[0].0, options.clone(), &format!("Well: {call}"));
        assert!(matches!(result, Err(Error::Output { reason, .. }) if reason.contains("must not")));
    }
    assert_eq!(play(STYLES[0].0, options, "1 < 2").unwrap().text, "1 < 2");
}

#[test]
fn reasoning_about_a_call_does_not_start_one() {
    let answer = play(
        STYLES[0].0,
        with_tool(),
        "<think>\nA <tool_call> is useless.</think>\nNo.",
    )
    .unwrap();
    assert_eq!(
        (answer.reasoning.trim(), answer.text.as_str()),
        ("A <tool_call> is useless.", "No.")
    );
}

#[test]
fn a_schema_leaves_room_to_reason() {
    let options = ReplyOptions::new().grammar(Grammar::of::<Vec<u8>>().unwrap());
    let answer = play(STYLES[0].0, options.clone(), "<think>\nHm.</think>\n[1, 2]").unwrap();
    assert_eq!(
        (answer.reasoning.trim(), answer.text.as_str()),
        ("Hm.", "[1, 2]")
    );
    assert!(is_ruled_out(play(
        STYLES[0].0,
        options,
        "<think>\nHm.</think>\n[1, 256]"
    )));
}

#[test]
fn an_opening_with_an_end_token_does_not_end_the_grammar() {
    let template = STYLES[0]
        .0
        .replace("'<|im_start|>assistant", "'<|im_end|><|im_start|>assistant");
    let answer = play(
        &template,
        with_tool().tool_choice(ToolChoice::Required),
        TAGGED_CALL,
    )
    .unwrap();
    assert_eq!(answer.tool_calls.len(), 1);
}

#[test]
fn deeply_nested_arguments_do_not_overflow_the_stack() {
    const DEPTH: usize = 3000;
    let tool = Tool::with_schema("any", "", &json!({"type": "object"})).unwrap();
    let script = format!(
        r#"{{"name": "any", "parameters": {{"a": {}{}}}}}"#,
        "[".repeat(DEPTH),
        "]".repeat(DEPTH)
    );
    let result = play(STYLES[3].0, ReplyOptions::new().tool(tool), &script);
    assert!(matches!(result, Err(Error::Output { .. })));
}
