//! `llama-rs run`.

use crate::support::{Folder, variations};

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
    folder.fails(RUN, b"caf\xe9", 1, "UTF-8");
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
