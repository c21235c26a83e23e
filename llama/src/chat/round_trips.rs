//! Takes chat templates through a call, its result and the next turn. The scripted model writes
//! what the template itself renders for the message that it is to give.

use std::path::Path;
use std::{env, fs};

use llama_testkit::vocabulary::EOS;
use llama_testkit::{Kind, Synthetic};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Template;
use super::prompt::Trigger;
use super::styles::{is_ruled_out, play_after};
use crate::{
    Answer, Error, Message, Model, ReplyOptions, Sampler, Sampling, Tool, ToolCall, ToolChoice,
};

type Checked<T = ()> = Result<T, Box<dyn std::error::Error>>;

macro_rules! check {
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err(format!($($message)+).into());
        }
    };
}

/// In alphabetical order, since some templates sort the arguments.
#[derive(Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
struct Forecast {
    /// Where.
    city: String,
    /// How far ahead.
    days: u8,
    /// Whether to give each hour.
    hourly: bool,
    /// Which hours.
    hours: Vec<u8>,
    /// The postcode.
    #[schemars(regex(pattern = r"^\d+$"))]
    postcode: String,
    /// Of temperature.
    unit: Unit,
    /// Anything else.
    wish: Option<String>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
enum Unit {
    Celsius,
    Fahrenheit,
}

const QUESTION: &str = "Will it rain?";
const RESULT: &str = "Drizzle";
const REPLY: &str = "Take an umbrella.";

fn forecast(number: usize) -> Forecast {
    Forecast {
        city: ["Zürich", "Bern"][number].into(),
        days: 2,
        hourly: number == 0,
        hours: vec![6, 18],
        postcode: "80417".into(),
        unit: Unit::Celsius,
        wish: (number == 1).then(|| "sun".into()),
    }
}

fn calling(count: usize) -> Message {
    let call = |number| ToolCall {
        id: format!("call0000{number}"),
        name: "forecast".into(),
        arguments: json!(forecast(number)),
    };
    Message {
        tool_calls: (0..count).map(call).collect(),
        ..Message::assistant("")
    }
}

struct Trip {
    model: Model,
    template: Template,
    /// Apriel's templates give ids to past calls, but its models write none.
    adds_ids: bool,
    options: ReplyOptions,
}

impl Trip {
    fn new(source: &str) -> Checked<Self> {
        let model = Model::open(Synthetic::new(Kind::Llama).file())?;
        let clock = Tool::with_schema(
            "clock",
            "The time",
            &json!({"type": "object", "properties": {}}),
        )?;
        let forecast = Tool::new::<Forecast>("forecast", "The weather")?;
        Ok(Self {
            template: Template::new(&model, Some(source))?,
            adds_ids: source.contains("add_tool_id"),
            options: ReplyOptions::new().tool(clock).tool(forecast),
            model,
        })
    }

    fn prompt(&self, history: &[Message]) -> Checked<String> {
        let prompt = self
            .template
            .render(history.iter(), &self.options, usize::MAX)?;
        Ok(self.model.tokenizer().decode(&prompt.tokens)?)
    }

    /// What the template renders for `message` after the prompt for `history`, and beyond.
    fn rendering(&self, history: &[Message], message: Message) -> Checked<String> {
        let before = self.prompt(history)?;
        let results = message
            .tool_calls
            .iter()
            .map(|call| Message::tool_result(call, RESULT));
        let next = match message.tool_calls.is_empty() {
            true => vec![Message::user(QUESTION)],
            false => results.collect(),
        };
        let after = self.prompt(&[history, &[message], &next].concat())?;
        let prompt = self
            .template
            .render(history.iter(), &self.options, usize::MAX)?;
        let layout = prompt.layout;
        let is_thinking = !layout.thinking_start.is_empty()
            && before.trim_end().ends_with(&layout.thinking_start);
        let apriel = "\n[BEGIN FINAL RESPONSE]\n".to_owned();
        let closing = match before.ends_with("Here are my reasoning steps:\n") {
            true => Some(&apriel),
            false => layout.thinking_ends.first().filter(|_| is_thinking),
        };
        if let Some(rest) = after.strip_prefix(&before) {
            let missing = closing.filter(|closing| !rest.contains(closing.trim()));
            return Ok(missing.cloned().unwrap_or_default() + rest);
        }

        // The prompt opens the turn in a way that the history does not keep.
        let last = &history[history.len() - 1].content;
        let start = after
            .match_indices(last)
            .nth(before.matches(last).count() - 1);
        let turn = &after[start.ok_or("the history is lost")?.0 + last.len()..];
        let markers = layout.triggers.iter().filter_map(|trigger| match trigger {
            Trigger::Word(word) => turn.find(word),
            Trigger::Pattern(_) => None,
        });
        let start = markers.chain(turn.find(REPLY)).min();
        let (opening, answer) =
            turn.split_at(start.ok_or_else(|| format!("no answer in {turn:?}"))?);
        let mut script = closing.cloned().unwrap_or_default();
        // Cohere's models put a tag of their own before text.
        let wrappers = ["<|START_TEXT|>", "<|START_RESPONSE|>"];
        script.extend(wrappers.into_iter().filter(|tag| opening.ends_with(tag)));
        Ok(script + answer)
    }

    /// The rendering of some calls, up to the last place where the grammar lets the turn end.
    fn script(&self, history: &[Message], count: usize) -> Checked<String> {
        let mut rendering = self.rendering(history, calling(count))?;
        for call in calling(count).tool_calls.iter().filter(|_| self.adds_ids) {
            rendering = rendering.replace(&format!(r#", "id": "{}""#, call.id), "");
        }
        let prompt = self
            .template
            .render(history.iter(), &self.options, usize::MAX)?;
        let sampler = Sampler::new(&self.model, &Sampling::greedy())?;
        let (mut sampler, _) = prompt.constrain(sampler, &self.model, None)?;
        let (mut length, mut read) = (0, 0);
        for token in self.model.tokenizer().encode(&rendering)? {
            if sampler.accept(token).is_err() {
                break;
            }
            read += 1;
            if !sampler.awaits_call() && sampler.accept(EOS).is_ok() {
                length = read;
            }
        }
        check!(
            length > 0 && rendering[..length].matches("80417").count() == count,
            "the grammar stops at byte {read} of {rendering:?}"
        );
        Ok(rendering[..length].into())
    }

    fn play(&self, history: &[Message], choice: ToolChoice, script: &str) -> Result<Answer, Error> {
        let options = self.options.clone().tool_choice(choice);
        play_after(&self.model, &self.template, history, options, script)
    }

    fn check_calls(
        &self,
        history: &[Message],
        choice: ToolChoice,
        count: usize,
    ) -> Checked<Answer> {
        let script = self.script(history, count)?;
        let answer = self.play(history, choice, &script);
        let answer = answer.map_err(|error| format!("{choice:?}: {error} in {script:?}"))?;
        let calls = answer.tool_calls.iter().map(ToolCall::parse);
        let calls: Vec<Forecast> = calls.collect::<Result<_, _>>()?;
        check!(
            calls == Vec::from_iter((0..count).map(forecast)) && answer.text.trim().is_empty(),
            "{choice:?}: {script:?} gave {answer:?}"
        );
        Ok(answer)
    }

    fn run(&self) -> Checked {
        let mut history = vec![Message::user(QUESTION)];
        let count = 1 + usize::from(self.template.has_parallel_calls());
        self.check_calls(&history, ToolChoice::Required, 1)?;
        let answer = self.check_calls(&history, ToolChoice::Auto, count)?;

        let script = self.script(&history, 1)?;
        for (right, wrong) in [("Celsius", "Kelvin"), ("80417", "80a17")] {
            let result = self.play(&history, ToolChoice::Auto, &script.replace(right, wrong));
            check!(is_ruled_out(result), "{wrong} can be written");
        }
        let forbidden = self.play(&history, ToolChoice::None, &script);
        check!(forbidden.is_err(), "a forbidden call gave {forbidden:?}");

        let calls = answer.tool_calls.clone();
        history.push(answer.into());
        history.extend(calls.iter().map(|call| Message::tool_result(call, RESULT)));
        let prompt = self.prompt(&history)?;
        check!(
            prompt.contains("80417") && prompt.contains(RESULT),
            "the call or its result is not in {prompt:?}"
        );
        self.check_calls(&history, ToolChoice::Auto, 1)?;
        self.check_calls(&history, ToolChoice::Required, 1)?;

        let rendering = self.rendering(&history, Message::assistant(REPLY))?;
        let script = &rendering[..rendering.find(REPLY).ok_or("no reply")? + REPLY.len()];
        for choice in [ToolChoice::Auto, ToolChoice::None] {
            let answer = self.play(&history, choice, script);
            let answer = answer.map_err(|error| format!("{choice:?}: {error} in {script:?}"))?;
            // A known fault: llama.cpp's parser leaves Solar Open's tag for text in the answer.
            let text = answer.text.trim_start_matches("<|content|>");
            check!(text.trim() == REPLY, "{script:?} gave {answer:?}");
        }
        Ok(())
    }
}

/// Prints the outcome for each template in a folder. Returns the names of those that refuse tools.
fn run_folder(folder: &Path) -> Vec<String> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let mut paths = Vec::from_iter(paths.filter(|path| path.extension() == Some("jinja".as_ref())));
    paths.sort();
    let (mut refusing, mut failed) = (Vec::new(), 0);
    for path in &paths {
        let name = path.file_stem().unwrap().display().to_string();
        let trip = Trip::new(&fs::read_to_string(path).unwrap());
        let outcome = trip.and_then(|trip| {
            if trip.template.supports_tools() {
                return trip.run().map(|()| "passes".to_owned());
            }
            refusing.push(name.clone());
            let refusal = trip.prompt(&[Message::user(QUESTION)]).err();
            Ok(refusal.ok_or("it takes tools after all")?.to_string())
        });
        failed += usize::from(outcome.is_err());
        println!(
            "{name}: {}",
            outcome.unwrap_or_else(|error| format!("FAILS: {error}"))
        );
    }
    assert!(failed == 0 && refusing.len() < paths.len(), "{failed} fail");
    refusing
}

#[test]
fn our_templates_make_the_round_trip() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/templates");
    assert_eq!(run_folder(&folder), [""; 0]);
}

#[test]
#[ignore = "needs CHAT_TEMPLATES, the folder models/templates of llama.cpp's repository"]
fn llama_cpps_templates_make_the_round_trip() {
    let folder = env::var_os("CHAT_TEMPLATES").expect("CHAT_TEMPLATES is not set");
    for name in run_folder(folder.as_ref()) {
        // Only a template that never reads `tools` may refuse them.
        let source = fs::read_to_string(Path::new(&folder).join(format!("{name}.jinja"))).unwrap();
        let mut words = source.split(|c: char| !c.is_alphanumeric() && c != '_');
        assert!(words.all(|word| word != "tools"), "{name} refuses tools");
    }
}
