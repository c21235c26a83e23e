//! `llama-rs chat`.

use std::io::{Read, Write};
use std::process::Stdio;

use llama::Model;
use llama_testkit::{Kind, Synthetic};

use crate::support::{Folder, reasoning_template, variations};

const CHAT: &str = "chat model.gguf -n 8 --temp 0";

/// The text of each message in the session `chat`.
fn saved_messages(folder: &Folder) -> Vec<String> {
    let model = Model::open(folder.path().join("model.gguf")).unwrap();
    let mut chat = model.chat().threads(1).context_size(16).build().unwrap();
    chat.restore(&folder.read("chat")).unwrap();
    let messages = chat.history().iter();
    messages.map(|message| message.content.clone()).collect()
}

#[test]
fn a_session_goes_on_as_one_conversation() {
    let folder = Folder::new();
    for kv in ["f16", "turbo4"] {
        let whole = folder.run(&format!("{CHAT} --kv {kv}"), "One\nTwo\n");
        let part = |line| folder.run(&format!("{CHAT} --kv {kv} --session {kv}.chat"), line);
        assert_eq!(part("One") + &part("Two"), whole, "{kv}");
    }
    assert!(
        !folder
            .run(&format!("{CHAT} --session turbo4.chat"), "Three")
            .is_empty()
    );
}

#[test]
fn a_session_is_refused_while_another_chat_holds_it() {
    let (folder, resume) = (Folder::new(), format!("{CHAT} --session chat"));
    let mut command = folder.command(&resume);
    command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut first = command.spawn().unwrap();
    // The second answer begins after the first turn has replaced the file.
    writeln!(first.stdin.as_ref().unwrap(), "One\nTwo").unwrap();
    let answered = folder.run(CHAT, "One").len();
    let stdout = first.stdout.as_mut().unwrap();
    stdout.read_exact(&mut vec![0; answered + 1]).unwrap();
    folder.fails(&resume, "Lost", 1, "another chat is using it");
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink("chat", folder.path().join("link")).unwrap();
        folder.fails(&format!("{CHAT} --session link"), "Lost", 1, "another chat");
    }

    first.kill().unwrap();
    first.wait().unwrap();
    folder.run(&resume, "Three");
    let messages = saved_messages(&folder);
    assert_eq!(
        [&messages[0], &messages[messages.len() - 2]],
        ["One", "Three"]
    );
    assert!(!folder.path().join("chat.llama-rs.lock").exists());
}

#[test]
fn a_retry_that_fails_keeps_the_last_turn() {
    let folder = Folder::new();
    folder.write("think.jinja", reasoning_template());
    folder.run(
        &format!("{CHAT} --session chat"),
        "One\nA second question\n",
    );
    let before = saved_messages(&folder);
    for (options, cause) in [
        ("--ctx 16", "do not fit"),
        ("--ctx 48 --keep-all", "do not fit"),
        ("--template think.jinja", "no answer"),
    ] {
        let arguments = format!("{CHAT} --session chat {options}");
        folder.fails(&arguments, "/retry", 1, cause);
        assert_eq!(saved_messages(&folder), before, "{options}");
    }
}

#[test]
fn a_message_with_no_answer_sets_the_status_and_the_rest_are_read() {
    let folder = Folder::new();
    folder.write("think.jinja", reasoning_template());
    let arguments = format!("{CHAT} --template think.jinja --session chat");
    folder.fails(
        &arguments,
        "One\nTwo\n",
        1,
        "2 of the messages got no answer",
    );
    assert_eq!(saved_messages(&folder), ["One", "", "Two", ""]);
}

#[test]
fn a_session_goes_on_with_another_model() {
    let folder = Folder::new();
    let other = Synthetic::new(Kind::Llama).seed(1).file();
    folder.write("other.gguf", std::fs::read(other).unwrap());
    folder.run(&format!("{CHAT} --session chat"), "One");
    let before = saved_messages(&folder);
    folder.run("chat other.gguf -n 8 --temp 0 --session chat", "Two");
    assert_eq!(
        saved_messages(&folder)[..3],
        [&before[0], &before[1], "Two"]
    );
}

#[test]
fn a_file_that_is_no_session_is_left_alone() {
    let folder = Folder::new();
    folder.write("notes.txt", "My notes");
    folder.fails(&format!("{CHAT} --session notes.txt"), "Hi", 1, "notes.txt");
    assert_eq!(folder.read("notes.txt"), b"My notes");
    folder.fails(&format!("{CHAT} --session none/chat"), "Hi", 1, "none/chat");
}

#[test]
fn commands_and_line_endings_are_understood() {
    let folder = Folder::new();
    let once = folder.run(CHAT, "Ünë\n");
    for bytes in variations("Ünë\n\n/undo\nÜnë\n/retry\n/clear\nÜnë\n/exit\nUnread\n") {
        assert_eq!(folder.run(CHAT, bytes), once.repeat(4));
    }
}

#[test]
fn a_full_context_drops_turns_unless_told_not_to() {
    let (folder, lines) = (Folder::new(), "A question\n".repeat(6));
    folder.run(&format!("{CHAT} --ctx 128"), &lines);
    folder.fails(
        &format!("{CHAT} --ctx 128 --keep-all"),
        &lines,
        1,
        "do not fit",
    );
}

#[cfg(unix)]
#[test]
fn on_a_terminal_lines_are_edited_and_ctrl_c_stops_only_the_answer() {
    // This model never ends its turn, and what it writes waits for the terminal to be read.
    let (folder, endless) = (Folder::new(), Synthetic::new(Kind::Recurrent).file());
    folder.write("model.gguf", std::fs::read(&endless).unwrap());
    let mut command = folder.command("chat model.gguf --ctx 1000000 --seed 1 --session chat");
    command.env("TERM", "xterm");
    let mut terminal = rexpect::session::spawn_command(command, Some(120_000)).unwrap();
    let prompt = "\x1b[K> ";
    for keys in ["alk\x01T\r", "Again\r"] {
        terminal.exp_string(prompt).unwrap();
        terminal.send(keys).unwrap();
        terminal.flush().unwrap();
        // The editor turns bracketed paste off when it returns a line.
        terminal.exp_string("\x1b[?2004l").unwrap();
        terminal.exp_regex("[a-z]b[a-z]b").unwrap();
        terminal.send_control('c').unwrap();
    }
    terminal.exp_string(prompt).unwrap();
    terminal.send_control('d').unwrap();
    terminal.exp_eof().unwrap();

    let contents = saved_messages(&folder);
    assert!(
        matches!(&contents[..], [talk, first, again, second]
            if [talk, again] == ["Talk", "Again"] && first.len().min(second.len()) >= 4),
        "{contents:?}"
    );
}
