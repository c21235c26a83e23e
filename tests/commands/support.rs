//! Starts the command on a synthetic model, in a folder of its own.

use std::fs::{self, File};
use std::process::{Command, Output};

use llama_testkit::{Kind, Synthetic};
use tempfile::TempDir;

pub struct Folder(TempDir);

impl Folder {
    /// A folder with a chat model in `model.gguf`.
    pub fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write(
            "model.gguf",
            fs::read(Synthetic::new(Kind::Llama).file()).unwrap(),
        );
        folder
    }

    pub fn path(&self) -> &std::path::Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    /// `arguments` are split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_llama-rs"));
        command
            .current_dir(&self.0)
            .args(arguments.split(' '))
            .args(["--threads", "1"]);
        command
            .env("HF_HOME", self.0.path())
            .env("XDG_CACHE_HOME", self.0.path())
            .env("HF_HUB_OFFLINE", "1");
        command
    }

    pub fn output(&self, arguments: &str, input: &[u8]) -> Output {
        self.write("stdin", input);
        self.command(arguments)
            .stdin(File::open(self.0.path().join("stdin")).unwrap())
            .output()
            .unwrap()
    }

    /// Standard output, of a command that must succeed.
    #[track_caller]
    pub fn run(&self, arguments: &str, input: impl AsRef<[u8]>) -> String {
        let output = self.output(arguments, input.as_ref());
        assert!(
            output.status.success(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    pub fn fails(&self, arguments: &str, input: impl AsRef<[u8]>, code: i32, cause: &str) {
        let output = self.output(arguments, input.as_ref());
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(code) && message.contains(cause),
            "{arguments}: {}: {message}",
            output.status
        );
    }
}

/// A template whose prompt opens the reasoning, which a synthetic model never closes.
pub fn reasoning_template() -> String {
    let template = include_str!("../../llama/tests/templates/tagged-json.jinja");
    template.replace(
        "<|im_start|>assistant\\n",
        "<|im_start|>assistant\\n<think>\\n",
    )
}

/// A text with a final newline, as editors on other systems save it.
pub fn variations(text: &str) -> [Vec<u8>; 6] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        text.trim_end().into(),
        text.replace('\n', "\r\n").into(),
        text.replace('\n', "\r").into(),
        windows.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        windows.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        windows.into(),
    ]
}

/// The lines of `--json`.
pub fn objects(output: &str) -> Vec<serde_json::Value> {
    output
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}
