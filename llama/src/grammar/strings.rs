//! A schema's strings as regular expressions, for tool arguments that are written without quotes.

use regex_syntax::hir::{Dot, Hir, HirKind, Look, Repetition};
use serde_json::Value;

use super::document::{Document, choices, constants};
use super::lark::{self, Lark};

/// The shapes of common formats. The validator checks the rest, such as the days of a month.
fn format_shape(name: &str) -> Option<String> {
    const DATE: &str = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])";
    const TIME: &str =
        r"([01][0-9]|2[0-3])(:[0-5][0-9]){2}(\.[0-9]+)?(Z|[+-][0-2][0-9]:[0-5][0-9])";
    const OCTET: &str = "(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])";
    Some(match name {
        "date" => DATE.into(),
        "time" => TIME.into(),
        "date-time" => format!("{DATE}T{TIME}"),
        "ipv4" => format!(r"{OCTET}(\.{OCTET}){{3}}"),
        "uuid" => "[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}".into(),
        "email" => r"[!#-'*+\-.0-9=?A-Z^-~]+@[[:alnum:]-]+(\.[[:alnum:]-]+)*".into(),
        _ => return None,
    })
}

/// A terminal for the strings that `node` allows. `None` if it allows all.
pub(crate) fn terminal(document: &Document, node: &Value, grammar: &mut Lark) -> Option<String> {
    if !document.types(node).contains("string") {
        return Some(lark::NOTHING.into());
    }
    let mut conditions = Vec::new();
    for values in constants(node) {
        let literals = values.iter().filter_map(Value::as_str).map(lark::literal);
        conditions.push(grammar.terminal(&lark::choice(literals)));
    }
    let pattern = node["pattern"].as_str().and_then(whole_match);
    let format = node["format"].as_str().and_then(format_shape);
    for regex in pattern.into_iter().chain(format) {
        conditions.push(format!("/(?:{})/", llguidance::regex_to_lark(&regex, "")));
    }
    let length = |keyword| {
        let length = node[keyword].as_f64()?;
        (length < f64::from(i32::MAX)).then_some(length as usize)
    };
    let (min, max) = (length("minLength").unwrap_or(0), length("maxLength"));
    if max.is_some_and(|max| max < min) {
        return Some(lark::NOTHING.into());
    } else if min > 0 || max.is_some() {
        conditions.push(lark::repeat(lark::ANY_CHARACTER, min, max));
    }
    for part in document.parts(node) {
        conditions.extend(terminal(document, part, grammar));
    }
    for branches in choices(node) {
        let each = branches.iter().map(|one| terminal(document, one, grammar));
        if let Some(each) = each.collect::<Option<Vec<_>>>() {
            conditions.push(grammar.terminal(&lark::choice(each)));
        }
    }
    (!conditions.is_empty()).then(|| grammar.terminal(&conditions.join(" & ")))
}

/// A pattern in the syntax that Rust and strict ECMAScript read alike. Schemas are often written in
/// lax ECMAScript, such as `[\w-.]` or `\@`.
pub(super) fn respell(pattern: &str) -> String {
    const SPACES: &str = r"\t-\r \xA0\u1680\u2000-\u200A\u2028\u2029\u202F\u205F\u3000\uFEFF";
    const SETS: [&str; 6] = [r"\d", r"\D", r"\s", r"\S", r"\w", r"\W"];
    let by_code = |character: char| format!(r"\x{:02X}", u32::from(character));
    let (mut spelled, mut in_class) = (String::new(), false);
    let mut characters = pattern.char_indices();
    while let Some((at, character)) = characters.next() {
        let is_set = |set| pattern[..at].ends_with(set) || pattern[at + 1..].starts_with(set);
        spelled += &match character {
            '\\' => match characters.next().map(|(_, escaped)| escaped) {
                Some('s') if in_class => SPACES.into(),
                Some('s') => format!("[{SPACES}]"),
                Some('S') if !in_class => format!("[^{SPACES}]"),
                Some(mark) if mark.is_ascii_punctuation() || mark == ' ' => by_code(mark),
                escaped => ['\\'].into_iter().chain(escaped).collect(),
            },
            '.' if !in_class => r"[^\n\r\u2028\u2029]".into(),
            '-' if in_class && SETS.into_iter().any(is_set) => by_code('-'),
            '[' | '&' | '~' if in_class => by_code(character),
            _ => {
                in_class = character == '[' || in_class && character != ']';
                character.into()
            }
        };
    }
    spelled
}

/// A regex without anchors for the whole of each string in which `pattern` is found. `None` if
/// that takes look-around or a back-reference.
pub(super) fn whole_match(pattern: &str) -> Option<String> {
    // In a JSON schema `\d` and `\w` are ASCII.
    let search = regex_syntax::parse(&llguidance::regex_to_lark(&respell(pattern), "dw")).ok()?;
    let whole = extend_to(&extend_to(&search, Look::Start), Look::End);
    let has_anchors = !whole.properties().look_set().is_empty();
    (!has_anchors).then(|| whole.to_string())
}

/// Removes the anchor at one edge of a regex. Where there is none, lets any text stand there.
fn extend_to(regex: &Hir, edge: Look) -> Hir {
    match regex.kind() {
        HirKind::Look(look) if *look == edge => Hir::empty(),
        HirKind::Capture(group) => extend_to(&group.sub, edge),
        HirKind::Alternation(branches) => {
            Hir::alternation(branches.iter().map(|one| extend_to(one, edge)).collect())
        }
        HirKind::Concat(items) => {
            let mut items = items.clone();
            let outer = if edge == Look::End {
                items.len() - 1
            } else {
                0
            };
            items[outer] = extend_to(&items[outer], edge);
            Hir::concat(items)
        }
        _ => {
            let any_text = Hir::repetition(Repetition {
                min: 0,
                max: None,
                greedy: true,
                sub: Box::new(Hir::dot(Dot::AnyChar)),
            });
            Hir::concat(match edge {
                Look::End => vec![regex.clone(), any_text],
                _ => vec![any_text, regex.clone()],
            })
        }
    }
}
