//! `llama-rs run`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::process::Stdio;

use llama_testkit::vocabulary::CHAT_TEMPLATE;

use crate::support::{Folder, objects, reasoning_template, variations};

const RUN: &str = "run model.gguf -n 20 --seed 1";

#[test]
fn a_prompt_is_answered_alike_from_any_source_and_editor() {
    let (folder, prompt) = (Folder::new(), "Grüße,\n世界\n");
    let expected = folder.run(&format!("{RUN} {}", prompt.trim_end()), "");
    assert_eq!(folder.run(RUN, prompt), expected);
    for bytes in variations(prompt) {
        folder.write("prompt.txt", bytes);
        assert_eq!(
            folder.run(&format!("{RUN} --file prompt.txt"), ""),
            expected
        );
    }
    for other in ["--raw", "--system Rules", "Another"] {
        assert_ne!(
            folder.run(&format!("{RUN} {other}"), prompt),
            expected,
            "{other}"
        );
    }
}

#[test]
fn a_piped_document_comes_before_the_question() {
    let folder = Folder::new();
    let expected = folder.run(RUN, "A\ndocument\n\nWhy?");
    for bytes in variations("A\ndocument\n") {
        assert_eq!(folder.run(&format!("{RUN} Why?"), bytes), expected);
    }
    let padded = folder.run(&format!("{RUN} Why?"), "A\ndocument \n\n \n");
    assert_eq!(padded, expected);
    let alone = folder.run(&format!("{RUN} Why?"), "");
    assert_ne!(alone, expected);
    for path in ["-", "/dev/stdin"] {
        let arguments = format!("{RUN} Why? --template {path}");
        assert_eq!(folder.run(&arguments, CHAT_TEMPLATE), alone);
    }

    let mut command = folder.command(&format!("{RUN} Why?"));
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    let notice = log.next().unwrap().unwrap();
    assert!(notice.starts_with("Waiting for standard input"), "{notice}");
    write!(child.stdin.take().unwrap(), "A\ndocument").unwrap();
    assert_eq!(
        child.wait_with_output().unwrap().stdout,
        expected.as_bytes()
    );
}

#[test]
fn json_has_the_answer_and_its_counts() {
    let folder = Folder::new();
    let text = folder.run(RUN, "Hi");
    let [result] = &objects(&folder.run(&format!("{RUN} --json"), "Hi"))[..] else {
        panic!("there must be one object");
    };
    assert_eq!(result["text"], text.strip_suffix('\n').unwrap());
    assert_eq!(result["reasoning"], "");
    assert_eq!(result["finish_reason"], "length");
    assert_eq!(result["prompt_tokens"], "#user\nHi#\n#assistant\n".len());
    assert_eq!(result["cached_tokens"], 0);
    assert_eq!(result["generated_tokens"], 20);
    for key in ["prefill_tps", "decode_tps"] {
        assert!(result[key].as_f64().unwrap() > 0.0, "{result}");
    }
    folder.write("yes.gbnf", r#"root ::= "yes""#);
    let result = folder.run(&format!("{RUN} --json --raw --grammar yes.gbnf"), "Hi");
    assert_eq!(objects(&result)[0]["finish_reason"], "stop");
}

#[test]
fn a_reply_with_no_answer_fails_unless_a_budget_ends_the_reasoning() {
    let folder = Folder::new();
    folder.write("think.jinja", reasoning_template());
    let run = format!("{RUN} --template think.jinja --json");
    folder.fails(&run, "Hi", 1, "while the model was reasoning; raise -n");
    let cut = folder.output(&run, b"Hi").stdout;
    let cut = &objects(str::from_utf8(&cut).unwrap())[0];
    assert_eq!(cut["text"], "");

    let result = &objects(&folder.run(&format!("{run} --reasoning-budget 4"), "Hi"))[0];
    let [all, first] = [cut, result].map(|reply| reply["reasoning"].as_str().unwrap().trim());
    assert!(!first.is_empty() && all.starts_with(first) && all != first);
    assert_ne!(result["text"], "");

    folder.fails("run model.gguf -n 0", "Hi", 1, "no answer");
    folder.write("empty.gbnf", r#"root ::= """#);
    assert_eq!(
        folder.run(&format!("{RUN} --grammar empty.gbnf"), "?"),
        "\n"
    );
}

#[test]
fn template_variables_are_json_or_else_text() {
    let folder = Folder::new();
    let show =
        "{% if shown is defined %}{{ raise_exception('got ' ~ (shown | tojson)) }}{% endif %}";
    folder.write("show.jinja", format!("{show}{CHAT_TEMPLATE}"));
    for (value, json) in [
        ("a=b", r#""a=b""#),
        ("", r#""""#),
        ("[2]", "[2]"),
        (r#""2""#, r#""2""#),
        ("False", "false"),
    ] {
        let arguments = format!("{RUN} --template show.jinja --template-var shown={value}");
        folder.fails(&arguments, "Hi", 1, &format!("got {json}"));
    }
    folder.fails(&format!("{RUN} --template-var shown"), "Hi", 2, "no `=`");
    let log = folder.output(&format!("{RUN} --template-var typo=1"), b"Hi");
    let log = String::from_utf8(log.stderr).unwrap();
    assert!(
        log.contains("does not mention the variable `typo`"),
        "{log}"
    );
}

#[test]
fn a_closed_output_changes_no_status() {
    let folder = Folder::new();
    folder.write("think.jinja", reasoning_template());
    folder.write("lines.txt", "A first line\nA second line\n");
    let reasons = "--template think.jinja --reasoning-budget 4 --ctx 5000 -vv";
    for (arguments, code) in [
        (format!("{RUN} Hi {reasons}"), 0),
        (format!("{RUN} Hi --json"), 0),
        ("probe model.gguf --kv f16".into(), 0),
        ("chat model.gguf -n 2 --session chat".into(), 0),
        ("embed model.gguf --pooling mean".into(), 0),
        ("eval model.gguf --ctx 8 --text -".into(), 0),
        ("run --help".into(), 0),
        ("run none.gguf Hi".into(), 1),
        ("run --none".into(), 2),
    ] {
        for also_stdout in [false, true] {
            let closed = || io::pipe().unwrap().1;
            let mut command = folder.command(&arguments);
            command.stdin(File::open(folder.path().join("lines.txt")).unwrap());
            if also_stdout {
                command.stdout(closed());
            }
            let status = command.stderr(closed()).output().unwrap().status;
            assert_eq!(status.code(), Some(code), "{arguments}");
        }
    }
}

#[test]
fn a_schema_or_grammar_shapes_the_answer() {
    let folder = Folder::new();
    for bytes in variations("{\n\"enum\": [\"süß\"]\n}\n") {
        folder.write("schema.json", bytes);
        assert_eq!(
            folder
                .run(&format!("{RUN} --schema schema.json"), "?")
                .trim(),
            "\"süß\""
        );
    }
    folder.fails(
        "run model.gguf ? --schema schema.json -n 2",
        "",
        1,
        "cut short",
    );
    for bytes in variations("root ::= word\nword ::= \"да\"\n") {
        folder.write("answer.gbnf", bytes);
        assert_eq!(
            folder.run(&format!("{RUN} --raw --grammar answer.gbnf"), "?"),
            "да\n"
        );
    }
}

#[test]
fn a_context_past_the_trained_one_gets_a_warning() {
    for (size, warns) in [(4096, false), (4097, true)] {
        let folder = Folder::new();
        let output = folder.command(&format!("{RUN} ? --ctx {size}")).output();
        let log = String::from_utf8(output.unwrap().stderr).unwrap();
        assert_eq!(log.contains("trained on 4096"), warns, "{log}");
    }
}

#[test]
fn mistakes_are_named() {
    let folder = Folder::new();
    folder.write("broken.json", "{\n,");
    folder.fails(RUN, "\n", 1, "empty");
    folder.fails(RUN, b"Un\ncaf\xe9", 1, "line 2 is not valid UTF-8");
    folder.fails(RUN, b"\xff\xfeh\0i", 1, "cut short");
    folder.fails(RUN, b"h\0i\0", 1, "UTF-8");
    folder.fails("run model.gguf --file none.txt", "", 1, "none.txt");
    folder.fails("run model.gguf ? --schema broken.json", "", 1, "line 2");
    folder.fails("run model.gguf ? --ctx 4", "", 1, "context of 4; --ctx");
    folder.fails("run broken.json ?", "", 1, "not a GGUF");
    folder.fails("run model.gguf ? --kv none", "", 2, "none");
    folder.fails(
        "run model.gguf ? --raw --system Rules",
        "",
        2,
        "cannot be used with",
    );
}
