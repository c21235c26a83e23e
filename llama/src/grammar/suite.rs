//! Runs the JSON Schema Test Suite through the sampler and the check of the finished answer.

use std::{env, fs};

use llama_testkit::{Kind, Synthetic};
use serde::Deserialize;
use serde_json::Value;

use crate::{Grammar, Model, Result, Sampler, Sampling};

#[derive(Deserialize)]
struct Group {
    description: String,
    schema: Value,
    tests: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    data: Value,
    valid: bool,
}

fn write(model: &Model, grammar: &Grammar, text: &str) -> Result<()> {
    let mut sampler = Sampler::new(model, &Sampling::greedy())?.constrain(grammar)?;
    let tokens = model.tokenizer().encode(text)?.into_iter();
    let mut tokens = tokens.chain(model.tokenizer().eos());
    tokens.try_for_each(|token| sampler.accept(token))
}

#[test]
#[ignore = "needs JSON_SCHEMA_SUITE, the suite's folder tests/draft2020-12"]
fn no_invalid_instance_is_accepted() {
    let folder = env::var_os("JSON_SCHEMA_SUITE").expect("JSON_SCHEMA_SUITE is not set");
    let model = Model::open(Synthetic::new(Kind::Llama).file()).unwrap();
    let (mut valid, mut accepted, mut in_refused_schemas) = (0, 0, 0);
    let (mut invalid, mut left_to_validator) = (0, 0);
    for entry in fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            continue;
        }
        for group in serde_json::from_slice::<Vec<Group>>(&fs::read(&path).unwrap()).unwrap() {
            let grammar = Grammar::json_schema(&group.schema);
            let name = format!(
                "{}: {}",
                path.file_name().unwrap().display(),
                group.description
            );
            for case in group.tests {
                *(if case.valid { &mut valid } else { &mut invalid }) += 1;
                let Ok(grammar) = &grammar else {
                    in_refused_schemas += usize::from(case.valid);
                    if case.valid {
                        println!("{name}: {}", grammar.as_ref().unwrap_err());
                    }
                    continue;
                };
                let text = case.data.to_string();
                let is_written = write(&model, grammar, &text).is_ok();
                let passes = grammar.schema().unwrap().fault_in_text(&text).is_none();
                assert!(case.valid || !(is_written && passes), "{name}: {text}");
                accepted += usize::from(is_written && passes);
                left_to_validator += usize::from(is_written && !case.valid);
                if case.valid && !(is_written && passes) {
                    println!("{name}: refuses {text}");
                }
            }
        }
    }
    println!("invalid: 0 of {invalid} accepted, {left_to_validator} refused only after sampling");
    println!("valid: {accepted} of {valid} accepted, {in_refused_schemas} in refused schemas");
    assert!(invalid > 400 && accepted * 3 > valid * 2);
}
