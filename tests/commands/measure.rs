//! `llama-rs eval`, `bench`, `bench-attention` and `formats`.

use std::process::Command;

use llama::{KvCache, KvType};
use llama_testkit::{Kind, Synthetic, TensorType};
use serde_json::Value;

use crate::support::{Folder, objects, variations};

const EVAL: &str = "eval model.gguf --text text --json -c 256 --chunks 1";

fn numbers(lines: &[Value], key: &str) -> Vec<f64> {
    lines
        .iter()
        .map(|line| line[key].as_f64().unwrap())
        .collect()
}

fn text() -> String {
    (0..40)
        .map(|line| format!("Zeile {line}: 雨 {}\n", line * line))
        .collect()
}

#[test]
fn eval_ranks_types_by_their_bits() {
    let folder = Folder::new();
    folder.write("text", text());
    let lines = objects(&folder.run(
        &format!("{EVAL} --defer off --kv F16,q8_0,turbo4,turbo2"),
        "",
    ));
    assert_eq!(numbers(&lines, "bits"), [16.0, 8.5, 4.25, 2.25]);
    let (kld, top) = (numbers(&lines, "kld"), numbers(&lines, "top1"));
    assert!(
        kld[0] == 0.0 && kld.is_sorted_by(|a, b| 3.0 * a < *b),
        "{kld:?}"
    );
    assert!(top[0] == 1.0 && top[3] < 1.0 && numbers(&lines, "ppl")[0] > 1.0);

    // Deferred keys are converted before anything is scored.
    let [deferred, plain] = ["prompt", "128"].map(|defer| {
        numbers(
            &objects(&folder.run(&format!("{EVAL} --kv turbo2/f16 --defer {defer}"), "")),
            "kld",
        )[0]
    });
    assert!(deferred > plain / 2.0, "{deferred} against {plain}");
}

#[test]
fn eval_reads_text_as_any_editor_saves_it() {
    let folder = Folder::new();
    let eval = |bytes: Vec<u8>| {
        folder.write("text", bytes);
        folder.run(EVAL, "")
    };
    let clean = eval(text().into());
    for bytes in variations(&text()) {
        assert_eq!(eval(bytes), clean);
    }
    folder.write("text", "Too short.");
    folder.fails(EVAL, "", 1, "too few for 1 chunks of 256");
}

#[test]
fn eval_starts_a_chunk_with_the_token_that_the_model_expects() {
    for expects_one in [false, true] {
        let file = Synthetic::new(Kind::Llama)
            .edited_file(|header| header.set("tokenizer.ggml.add_bos_token", expects_one));
        let folder = Folder::new();
        folder.write("model.gguf", std::fs::read(file).unwrap());
        let [first, second] = ["a", "b"].map(|letter| {
            folder.write("text", letter.to_owned() + &text());
            folder.run(EVAL, "")
        });
        assert_eq!(first == second, expects_one);
    }
}

#[test]
fn the_benchmarks_print_a_line_for_each_type() {
    let folder = Folder::new();
    let lines = objects(&folder.run("bench model.gguf --depth 600 -n 2 --json --kv f16,fit3", ""));
    let bytes = numbers(&lines, "kv_bytes");
    assert!(bytes[1] < bytes[0] / 2.0 && lines[1]["kv"] == "fit3");
    let attention = "bench-attention --json --cells 256 --heads 2 --kv-heads 1 --cache-type-k q8_0";
    let attention = ["", " --stock"]
        .map(|stock| objects(&folder.run(&format!("{attention}{stock}"), "")))
        .concat();
    assert_eq!(attention[1]["kv"], "q8_0/f16");
    let figures = [
        numbers(&lines, "prefill_tps"),
        numbers(&lines, "decode_tps"),
        numbers(&attention, "ms"),
    ];
    assert!(
        figures
            .iter()
            .all(|pair| pair.len() == 2 && pair.iter().all(|&figure| figure > 0.0))
    );
}

#[test]
fn wrong_options_name_their_fault() {
    let folder = Folder::new();
    for (arguments, code, cause) in [
        ("bench model.gguf --kv fit9", 2, "turbo4"),
        (
            "bench model.gguf --kv fit3 --stock",
            2,
            "own cache has no fit3",
        ),
        ("bench model.gguf --kv f16/qjl1_256", 2, "only keys"),
        ("bench model.gguf --defer soon", 2, "`prompt` or `off`"),
        ("bench model.gguf --depth 99999999999", 1, "context size"),
        ("run model.gguf hello --kv f16,fit3", 2, "not a list"),
        ("bench-attention --kv-heads 0", 1, "do not divide"),
        ("bench-attention --cells 100", 1, "multiple of 256"),
        ("bench-attention --head-size 100", 1, "multiple of 16"),
    ] {
        folder.fails(arguments, "", code, cause);
    }
}

#[test]
fn the_command_and_the_manual_list_every_type() {
    let mut command = Command::new(env!("CARGO_BIN_EXE_llama-rs"));
    let output = command.args(["formats", "--json"]).output().unwrap();
    let lines = objects(std::str::from_utf8(&output.stdout).unwrap());
    assert_eq!(lines.len(), KvType::ALL.len());
    for (&kind, line) in KvType::ALL.iter().zip(lines) {
        assert_eq!(line["kv"], kind.name());
        let row = format!(
            "| `{kind}` | {} |",
            KvCache::new(kind).bits(64, 64).unwrap()
        );
        assert!(
            include_str!("../../docs/kv-types.md").contains(&row),
            "{row}"
        );
    }
}

#[test]
fn eval_compares_with_another_model_of_the_same_vocabulary() {
    let folder = Folder::new();
    folder.write("text", text());
    let llama = Synthetic::new(Kind::Llama);
    for (name, model) in [
        ("copy", llama),
        ("other", llama.weights(TensorType::Q4_0)),
        ("wider", llama.vocabulary(333)),
    ] {
        folder.write(name, std::fs::read(model.file()).unwrap());
    }
    let command = |name| format!("{EVAL} --reference {name}");
    let [copy, other] = ["copy", "other"].map(|name| objects(&folder.run(&command(name), "")));
    assert!(numbers(&copy, "kld") == [0.0] && numbers(&other, "kld")[0] > 1.0);
    assert_eq!(numbers(&copy, "ppl"), numbers(&other, "ppl"));
    folder.fails(&command("wider"), "", 1, "another vocabulary");
}
