//! Respells the `pattern` of a JSON schema for llama.cpp.
//!
//! It matches a pattern against the JSON text, where `.` would let a quote end the string. It also
//! lacks `\d`, `\w` and `\s`, and repeats only the last byte of a character. So whatever matches one
//! character is written out as ranges of those that a JSON string holds as they are.

use std::fmt::Write;
use std::iter::Peekable;
use std::str::Chars;

/// Code points, both ends included.
type Ranges = Vec<(u32, u32)>;
type Rest<'a> = Peekable<Chars<'a>>;

const DIGITS: &[(u32, u32)] = &[(0x30, 0x39)];
const WORD: &[(u32, u32)] = &[(0x30, 0x39), (0x41, 0x5a), (0x5f, 0x5f), (0x61, 0x7a)];
/// As ECMAScript has them.
const SPACES: &[(u32, u32)] = &[
    (0x09, 0x0d),
    (0x20, 0x20),
    (0xa0, 0xa0),
    (0x1680, 0x1680),
    (0x2000, 0x200a),
    (0x2028, 0x2029),
    (0x202f, 0x202f),
    (0x205f, 0x205f),
    (0x3000, 0x3000),
    (0xfeff, 0xfeff),
];
const LINE_ENDS: &[(u32, u32)] = &[(0x0a, 0x0a), (0x0d, 0x0d), (0x2028, 0x2029)];
/// Controls, the quote, the backslash and surrogates.
const NOT_PLAIN: &[(u32, u32)] = &[(0, 0x1f), (0x22, 0x22), (0x5c, 0x5c), (0xd800, 0xdfff)];

/// `None` for a pattern that llama.cpp will warn of in any case.
pub(super) fn respell(pattern: &str) -> Option<String> {
    let inner = pattern.strip_prefix('^')?.strip_suffix('$')?;
    let (mut rest, mut spelled) = (inner.chars().peekable(), String::from('^'));
    while let Some(character) = rest.next() {
        match character {
            '.' => spelled += &spell(complement(LINE_ENDS.into()))?,
            '[' => spelled += &spell(class(&mut rest)?)?,
            '\\' | '"' | ..' ' | '\x7f'.. => spelled += &spell(atom(character, &mut rest)?)?,
            '(' if rest.next_if_eq(&'?').is_some() => {
                rest.next_if_eq(&':')?;
                spelled.push('(');
            }
            '*' | '+' | '?' | '}' => {
                // A lazy repeat matches the same texts.
                rest.next_if_eq(&'?');
                spelled.push(character);
            }
            _ => spelled.push(character),
        }
    }
    Some(spelled + "$")
}

/// One character, or the escape that it starts.
fn atom(character: char, rest: &mut Rest) -> Option<Ranges> {
    let only = |code: u32| Some(vec![(code, code)]);
    if character != '\\' {
        return only(character.into());
    }
    let escape = rest.next()?;
    let mut hexadecimal =
        |digits| (0..digits).try_fold(0, |code, _| Some(16 * code + rest.next()?.to_digit(16)?));
    match escape {
        'd' => Some(DIGITS.into()),
        'w' => Some(WORD.into()),
        's' => Some(SPACES.into()),
        'D' => Some(complement(DIGITS.into())),
        'W' => Some(complement(WORD.into())),
        'S' => Some(complement(SPACES.into())),
        'n' => only('\n'.into()),
        'r' => only('\r'.into()),
        't' => only('\t'.into()),
        'x' => only(hexadecimal(2)?),
        'u' => only(hexadecimal(4)?),
        _ if escape.is_ascii_alphanumeric() => None,
        _ => only(escape.into()),
    }
}

/// Reads from after the opening bracket.
fn class(rest: &mut Rest) -> Option<Ranges> {
    let (is_negated, mut ranges) = (rest.next_if_eq(&'^').is_some(), Ranges::new());
    while rest.next_if_eq(&']').is_none() {
        let first = atom(rest.next()?, rest)?;
        let mut ahead = rest.clone();
        if ahead.next() == Some('-')
            && let Some(next) = ahead.next().filter(|&next| next != ']')
            && let (Some(low), Some(high)) = (single(&first), single(&atom(next, &mut ahead)?))
        {
            ranges.push((low <= high).then_some((low, high))?);
            *rest = ahead;
        } else {
            ranges.extend(first);
        }
    }
    Some(if is_negated {
        complement(ranges)
    } else {
        ranges
    })
}

fn single(ranges: &Ranges) -> Option<u32> {
    match ranges[..] {
        [(low, high)] if low == high => Some(low),
        _ => None,
    }
}

fn complement(mut ranges: Ranges) -> Ranges {
    let end = u32::from(char::MAX) + 1;
    ranges.sort_unstable();
    let (mut gaps, mut next) = (Ranges::new(), 0);
    for (low, high) in ranges.into_iter().chain([(end, end)]) {
        if low > next {
            gaps.push((next, low - 1));
        }
        next = next.max(high + 1);
    }
    gaps
}

/// The plain characters among these, or if there are none, the JSON escape of the first.
fn spell(ranges: Ranges) -> Option<String> {
    let first = ranges.first()?.0;
    let plain = complement([&complement(ranges), NOT_PLAIN].concat());
    if plain.is_empty() {
        let quoted = serde_json::to_string(&char::from_u32(first)?).ok()?;
        let escape = quoted[1..quoted.len() - 1].bytes();
        let escape: String = escape.map(|byte| format!("[\\x{byte:02X}]")).collect();
        return Some(format!("({escape})"));
    }
    let mut spelled = String::from('[');
    for (low, high) in plain {
        write!(spelled, "\\U{low:08X}-\\U{high:08X}").ok()?;
    }
    Some(spelled + "]")
}
