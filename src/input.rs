//! Reads the text that commands are given: UTF-8, or what a byte-order mark says, with any line ending.

use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::iter;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;

const MAX_BYTES: usize = 64 << 20;
/// The path that means standard input.
pub const STDIN: &str = "-";

/// Reads a text file, or standard input for `-`. Every line ending becomes `\n`.
pub fn read_text(path: &Path) -> Result<String> {
    read(&mut open(path)?, Read::read_to_string).with_context(|| cannot_read(path))
}

pub fn read_stdin() -> Result<String> {
    read_text(Path::new(STDIN))
}

/// As [`read_text`], but a line at a time, so that there may be any number.
pub fn lines(path: &Path) -> Result<impl Iterator<Item = Result<String>>> {
    let mut source = open(path)?;
    let chunks = iter::repeat_with(move || read(&mut source, BufRead::read_line));
    let chunks = chunks.take_while(|chunk| !chunk.as_ref().is_ok_and(String::is_empty));
    // A chunk has several lines where they end in a lone carriage return.
    Ok(chunks.flat_map(|chunk| match chunk {
        Ok(text) => text.lines().map(|line| Ok(line.to_owned())).collect(),
        Err(error) => vec![Err(error.context(cannot_read(path)))],
    }))
}

type Source = io::Take<Box<dyn BufRead>>;

fn open(path: &Path) -> Result<Source> {
    let bytes: Box<dyn Read> = match path.to_str() {
        Some(STDIN) => Box::new(io::stdin()),
        _ => Box::new(File::open(path).with_context(|| cannot_read(path))?),
    };
    let text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes);
    Ok(Read::take(Box::new(BufReader::new(text)), 0))
}

fn read(
    source: &mut Source,
    how: fn(&mut Source, &mut String) -> io::Result<usize>,
) -> Result<String> {
    let mut text = String::new();
    source.set_limit(MAX_BYTES as u64 + 1);
    let result = how(source, &mut text);
    ensure!(
        source.limit() > 0,
        "it is larger than {} MiB",
        MAX_BYTES >> 20
    );
    match result {
        Err(error) if error.kind() != ErrorKind::InvalidData => Err(error.into()),
        Err(_) => bail!("it is not valid UTF-8 text: save it as UTF-8"),
        Ok(_) if text.contains('\0') => bail!("it contains a NUL byte: save it as UTF-8 text"),
        Ok(_) => Ok(text.replace("\r\n", "\n").replace('\r', "\n")),
    }
}

fn cannot_read(path: &Path) -> String {
    match path.to_str() {
        Some(STDIN) => "cannot read standard input".into(),
        _ => format!("cannot read {}", path.display()),
    }
}
