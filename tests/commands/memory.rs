//! Commands whose address space is limited.
#![cfg(target_os = "linux")]

use std::process::{Command, Output, Stdio};

use crate::support::Folder;

const STEP_KIB: usize = 3 << 10;

fn limited(folder: &Folder, arguments: &str, kib: usize) -> Output {
    let command = folder.command(arguments);
    let variables = command.get_envs();
    Command::new("sh")
        .args(["-c", &format!("ulimit -v {kib}; exec \"$0\" \"$@\"")])
        .arg(command.get_program())
        .args(command.get_args())
        .envs(variables.filter_map(|(name, value)| Some((name, value?))))
        .current_dir(folder.path())
        .stdin(Stdio::null())
        .output()
        .unwrap()
}

#[test]
fn a_lack_of_memory_is_an_error_at_every_limit() {
    let folder = Folder::new();
    folder.write("text", "a b c\n");
    folder.write("long", "a b c\n".repeat(100));
    // With less, the system cannot even map the program.
    let starts = |&kib: &usize| limited(&folder, "run --help", kib).status.success();
    let least = (STEP_KIB..1 << 20).step_by(STEP_KIB).find(starts).unwrap();
    for arguments in [
        "run model.gguf hello -n 2 --ctx 16384",
        "run model.gguf hello -n 2 --ctx 16384 --kv fit3",
        "embed model.gguf --pooling mean --file text",
        "eval model.gguf --text long --ctx 256 --chunks 1 --kv q8_0",
    ] {
        let limits = (least + STEP_KIB..1 << 21).step_by(STEP_KIB);
        let mut outputs = limits.map(|kib| (kib, limited(&folder, arguments, kib)));
        let failures = outputs.position(|(kib, output)| {
            let (status, message) = (output.status, String::from_utf8_lossy(&output.stderr));
            let has_size = [" bytes", " MB", " MiB", "of size "].map(|unit| message.contains(unit));
            let is_explained = has_size.contains(&true) || message.contains("thread");
            assert!(
                status.success() || status.code() == Some(1) && is_explained,
                "{arguments}, in {kib} KiB: {status}: {message}"
            );
            status.success()
        });
        assert!(failures > Some(3), "{arguments}: {failures:?}");
    }
}
