//! Whole runs of the command, beside `--stock`. Those that have no such option are timed alone.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use llama_testkit::Kind;

use crate::checkpoint::checkpoint;
use crate::{TYPES, median_ms, model, print_row, sizes, time};

/// A line of about 100 tokens.
const LINE: &str = "The tide came in over the flats, and the boats that lay on their sides stood up one after another.\n";

pub fn sweep() {
    for (case, scale) in sizes("command") {
        let folder = checkpoint(4 * scale, 512);
        let folder = folder.path();
        let plain = model(Kind::Llama);
        plain.write(folder.join("plain")).unwrap();
        plain.layers(4 * scale).write(folder.join("deep")).unwrap();
        fs::copy(plain.encoder_file(false), folder.join("encoder")).unwrap();
        fs::write(folder.join("text"), LINE.repeat(6 * scale)).unwrap();
        fs::write(folder.join("line"), LINE).unwrap();
        fs::write(
            folder.join("grammar"),
            format!("root ::= [a-z]{{{}}}", 100 * scale),
        )
        .unwrap();

        let compare = |work: &str, once: &dyn Fn(&str) -> Duration| {
            let ours = TYPES
                .iter()
                .map(|kind| median_ms(|| once(&format!("--kv {kind}"))));
            let ours = Vec::from_iter(ours);
            print_row(&case, work, median_ms(|| once("--stock")), &ours);
        };
        compare("first start, calibrating", &|cache| {
            _ = fs::remove_dir_all(folder.join("cache"));
            run(folder, &format!("run deep Hi -n 1 {cache}"))
        });
        for (work, arguments) in [
            ("start", "run deep Hi -n 1"),
            ("prompt", "run plain -n 1"),
            ("answer with a grammar", "run plain Hi --grammar grammar"),
            ("chat that overflows", "chat plain -n 1 --ctx 512"),
            ("probe", "probe deep"),
        ] {
            compare(work, &|cache| run(folder, &format!("{arguments} {cache}")));
        }
        compare("resume and save a chat", &|cache| {
            let chat = format!("chat plain -n 1 --session session {cache}");
            _ = fs::remove_file(folder.join("session"));
            run(folder, &chat);
            run_on(folder, &chat, "line")
        });
        for arguments in [
            "import . -o imported".into(),
            "embed encoder".into(),
            format!(
                "eval plain --text text --kv fit3 --ctx 256 --chunks {}",
                2 * scale
            ),
        ] {
            let work = format!("{}, ours alone", arguments.split(' ').next().unwrap());
            print_row(&case, &work, median_ms(|| run(folder, &arguments)), &[]);
        }
    }
}

fn run(folder: &Path, arguments: &str) -> Duration {
    run_on(folder, arguments, "text")
}

/// Runs in `folder`, with one of its files as the standard input.
fn run_on(folder: &Path, arguments: &str, input: &str) -> Duration {
    let mut command = Command::new(env!("CARGO_BIN_EXE_llama-rs"));
    command
        .args(arguments.split(' '))
        .current_dir(folder)
        .env("LLAMA_RS_CACHE", folder.join("cache"))
        .env("HF_HUB_OFFLINE", "1")
        .stdin(File::open(folder.join(input)).unwrap());
    time(|| {
        let output = command.output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{arguments}: {errors}");
    })
}
