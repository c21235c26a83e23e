//! Reads the text that commands are given: UTF-8, or what a byte-order mark says, with any line ending.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{iter, mem, thread};

use anyhow::{Context, Result, bail, ensure};
use encoding_rs::{Decoder, DecoderResult, UTF_8};

use crate::stderr::note;

const MAX_BYTES: usize = 64 << 20;
/// How long a pipe may stay open before the user is told why nothing is happening.
const SILENT_WAIT: Duration = Duration::from_millis(500);
/// The path that means standard input.
pub const STDIN: &str = "-";

/// Reads a text file, or standard input for `-`. Every line ending becomes `\n`.
pub fn read_text(path: &Path) -> Result<String> {
    let read = || Reader::open(path)?.read_to_end();
    read().with_context(|| cannot_read(path))
}

/// Reads standard input to its end, and says so if that means waiting.
pub fn read_stdin() -> Result<String> {
    if io::stdin().is_terminal() {
        note!("Type the prompt, then Ctrl-D.");
        return read_text(Path::new(STDIN));
    }
    let (_reading, finished) = mpsc::channel::<()>();
    thread::Builder::new().spawn(move || {
        if finished.recv_timeout(SILENT_WAIT) == Err(RecvTimeoutError::Timeout) {
            let nothing = if cfg!(windows) { "NUL" } else { "/dev/null" };
            note!("Waiting for standard input to end. To give no input, add `< {nothing}`.");
        }
    })?;
    read_text(Path::new(STDIN))
}

/// As [`read_text`], but a line at a time, so that there may be any number.
pub fn lines(path: &Path) -> Result<impl Iterator<Item = Result<String>>> {
    let mut reader = Reader::open(path).with_context(|| cannot_read(path))?;
    let next = move || reader.read_line().with_context(|| cannot_read(path));
    let mut results = iter::repeat_with(next);
    Ok(iter::from_fn(move || results.next()?.transpose()).fuse())
}

/// Makes room for `more` bytes, or fails where `String` would end the process.
pub fn reserve(text: &mut String, more: usize) -> Result<()> {
    let (what, bytes) = ("text", text.len() + more);
    let reserved = text.try_reserve(more);
    Ok(reserved.map_err(|_| llama::Error::OutOfMemory { what, bytes })?)
}

/// Opened as a file, `/dev/stdin` may start from the beginning and so give its text twice.
fn is_stdin(path: &Path) -> bool {
    matches!(path.to_str(), Some(STDIN | "/dev/stdin"))
}

fn cannot_read(path: &Path) -> String {
    match is_stdin(path) {
        true => "cannot read standard input".into(),
        false => format!("cannot read {}", path.display()),
    }
}

/// Decodes bytes as they arrive. The text before a fault is handed out before the fault is reported.
struct Reader {
    bytes: Box<dyn BufRead>,
    decoder: Decoder,
    /// Decoded text, of which the first `taken` bytes have been handed out.
    text: String,
    taken: usize,
    /// The number of the line that is being decoded.
    line: usize,
    after_carriage_return: bool,
    state: State,
}

enum State {
    Open,
    Ended,
    /// What is wrong with the current line.
    Faulty(&'static str),
}

impl Reader {
    fn open(path: &Path) -> Result<Self> {
        Ok(Self::new(match is_stdin(path) {
            true => Box::new(io::stdin().lock()),
            false => Box::new(BufReader::new(File::open(path)?)),
        }))
    }

    fn new(bytes: Box<dyn BufRead>) -> Self {
        Self {
            bytes,
            // This decoder follows a byte-order mark.
            decoder: UTF_8.new_decoder(),
            text: String::new(),
            taken: 0,
            line: 1,
            after_carriage_return: false,
            state: State::Open,
        }
    }

    fn read_to_end(mut self) -> Result<String> {
        while self.decode_more()? {
            let size = self.text.len();
            ensure!(
                size <= MAX_BYTES,
                "it is larger than {} MiB",
                MAX_BYTES >> 20
            );
        }
        Ok(self.text)
    }

    fn read_line(&mut self) -> Result<Option<String>> {
        let mut searched = 0;
        loop {
            let rest = &self.text[self.taken..];
            let end = rest[searched..].find('\n').map(|at| searched + at);
            searched = end.unwrap_or(rest.len());
            if searched > MAX_BYTES {
                let line = self.line - rest.matches('\n').count();
                bail!("line {line} is larger than {} MiB", MAX_BYTES >> 20);
            }
            if let Some(end) = end {
                self.taken += end + 1;
                let mut line = String::new();
                reserve(&mut line, end)?;
                return Ok(Some(line + &rest[..end]));
            }
            self.text.drain(..mem::take(&mut self.taken));
            if !self.decode_more()? {
                return Ok(Some(mem::take(&mut self.text)).filter(|last| !last.is_empty()));
            }
        }
    }

    /// Appends to `text` what one read gives. Returns false once there is nothing left to decode.
    fn decode_more(&mut self) -> Result<bool> {
        match self.state {
            State::Open => {}
            State::Ended => return Ok(false),
            State::Faulty(fault) => bail!("line {} {fault}", self.line),
        }
        let bytes = match self.bytes.fill_buf() {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Ok(true),
            bytes => bytes?,
        };
        let (decoder, last) = (&mut self.decoder, bytes.is_empty());
        let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
        let mut decoded = String::with_capacity(room.expect("a read is small"));
        let (result, read) =
            decoder.decode_to_string_without_replacement(bytes, &mut decoded, last);
        self.bytes.consume(read);
        self.state = match (result, decoder.encoding() == UTF_8, last) {
            (DecoderResult::Malformed(..), true, _) => {
                State::Faulty("is not valid UTF-8: save the text as UTF-8")
            }
            (DecoderResult::Malformed(..), false, true) => {
                State::Faulty("ends inside a UTF-16 character: the text is cut short")
            }
            (DecoderResult::Malformed(..), false, false) => State::Faulty("is not valid UTF-16"),
            (_, _, true) => State::Ended,
            (_, _, false) => State::Open,
        };
        reserve(&mut self.text, decoded.len())?;
        self.append(&decoded);
        Ok(true)
    }

    fn append(&mut self, decoded: &str) {
        for character in decoded.chars() {
            let after_return = mem::replace(&mut self.after_carriage_return, character == '\r');
            match character {
                '\0' => {
                    self.state = State::Faulty("has a NUL byte: save the text as UTF-8");
                    return;
                }
                '\n' if after_return => {}
                '\r' | '\n' => {
                    self.text.push('\n');
                    self.line += 1;
                }
                other => self.text.push(other),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reader(bytes: &[u8], read_size: usize) -> Reader {
        let bytes = io::Cursor::new(bytes.to_vec());
        Reader::new(Box::new(BufReader::with_capacity(read_size, bytes)))
    }

    fn utf16(text: &str) -> Vec<u8> {
        let units = iter::once(0xfeff).chain(text.encode_utf16());
        units.flat_map(u16::to_le_bytes).collect()
    }

    #[test]
    fn any_text_is_read_alike_however_its_bytes_arrive() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let length = random.usize(..12);
            let pick = |_| random.choice(['a', 'é', '世', '🦀', '\r', '\n']).unwrap();
            let text: String = (0..length).map(pick).collect();
            let clean = text.replace("\r\n", "\n").replace('\r', "\n");
            for bytes in [utf16(&text), format!("\u{feff}{text}").into(), text.into()] {
                let size = random.usize(1..9);
                assert_eq!(reader(&bytes, size).read_to_end().unwrap(), clean);
                let mut reader = reader(&bytes, size);
                let lines = iter::from_fn(|| reader.read_line().unwrap());
                assert_eq!(Vec::from_iter(lines), Vec::from_iter(clean.lines()));
            }
        }
    }

    #[test]
    fn a_fault_names_its_line_after_the_lines_before_it_are_read() {
        let whole = utf16("a\r\nb\r🦀");
        let cut = |bytes| &whole[..whole.len() - bytes];
        for (bytes, fault) in [
            (&b"a\r\nb\rcaf\xe9\nd"[..], "line 3 is not valid UTF-8"),
            (b"a\nb\n\xf0\x9f", "line 3 is not valid UTF-8"),
            (b"a\nb\nc\0", "line 3 has a NUL"),
            (cut(1), "line 3 ends inside a UTF-16"),
            (cut(2), "line 3 ends inside a UTF-16"),
            (cut(3), "line 3 ends inside a UTF-16"),
            (&[cut(2), b"c\0"].concat(), "line 3 is not valid UTF-16"),
        ] {
            for size in [1, 3, 64] {
                let mut lines = reader(bytes, size);
                let before = [(); 2].map(|()| lines.read_line().unwrap().unwrap());
                assert_eq!(before, ["a", "b"]);
                let whole = reader(bytes, size).read_to_end().unwrap_err();
                for error in [lines.read_line().unwrap_err(), whole] {
                    assert!(error.to_string().starts_with(fault), "{error}");
                }
            }
        }
    }
}
