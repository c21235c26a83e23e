//! A reasoning model calls one tool, then another with its result, and answers:
//! `cargo run --release --example tool_loop [MODEL]`. The default model is a 6 GB download.

use llama::{Message, Model, Sampling, Tool, ToolCall, ToolChoice};

/// A model may go on calling tools for ever.
const MAX_ROUNDS: usize = 5;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Person {
    name: String,
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Place {
    city: String,
}

fn run(call: &ToolCall) -> llama::Result<&'static str> {
    Ok(match call.name.as_str() {
        "find_city" => match call.parse::<Person>()?.name.as_str() {
            "Ingrid" => "Ingrid is in Bergen.",
            _ => "Nobody has that name.",
        },
        _ => match call.parse::<Place>()?.city.as_str() {
            "Bergen" => "Rain, 7 degrees Celsius.",
            _ => "No city has that name.",
        },
    })
}

fn main() -> anyhow::Result<()> {
    let name = std::env::args().nth(1);
    let model = Model::from_hub(name.as_deref().unwrap_or("HuggingFaceTB/SmolLM3-3B:q4_k_m"))?;
    let mut chat = model
        .chat()
        .system("Call one tool at a time, and wait for its result.")
        .sampling(Sampling::greedy())
        .reasoning_budget(128)
        .max_tokens(512)
        .tool(Tool::new::<Person>(
            "find_city",
            "The city that a person is in",
        )?)
        .tool(Tool::new::<Place>("weather", "Today's weather in a city")?)
        .build()?;

    chat.push(Message::user("What is the weather where Ingrid is?"));
    for round in 1..=MAX_ROUNDS {
        let mut options = chat.options().clone();
        if round == MAX_ROUNDS {
            options = options.tool_choice(ToolChoice::None);
        }
        let answer = chat.respond_with(&options)?.finish()?;
        if answer.tool_calls.is_empty() {
            println!("{}", answer.text);
            break;
        }
        for call in &answer.tool_calls {
            let result = run(call)?;
            println!("{}({}) -> {result}", call.name, call.arguments);
            chat.push(Message::tool_result(call, result));
        }
    }
    Ok(())
}
