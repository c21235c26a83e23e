//! Reads GBNF before llama.cpp does. Its parser prints errors where we cannot get them, and some
//! grammars that it accepts, such as `"a"{3,2}` or hidden left recursion, exhaust memory.

use std::collections::HashMap;

use crate::{Error, Result};

const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 128;
/// llama.cpp refuses a greater minimum, and reads a greater maximum as none.
pub(super) const MAX_REPEATS: usize = 2000;
/// Elements after repeats are written out. Each takes 8 bytes.
const MAX_ELEMENTS: usize = 1 << 22;
/// Rules entered before the first character of a rule is reached, counting each way in.
const MAX_WAYS_IN: usize = 20_000;

type Checked<T> = std::result::Result<T, String>;
type Alternatives<'a> = Vec<Vec<Item<'a>>>;

struct Item<'a> {
    term: Term<'a>,
    optional: bool,
}

enum Term<'a> {
    Text,
    Rule(&'a str),
    Group(Alternatives<'a>),
}

pub(super) fn check(text: &str, complaint: &str) -> Result<()> {
    analyze(text).map_err(|reason| Error::InvalidArgument(format!("{complaint}: {reason}")))
}

fn analyze(text: &str) -> Checked<()> {
    if text.len() > MAX_BYTES || text.contains('\0') {
        return Err("it is larger than 1 MiB, or contains a NUL byte".into());
    }
    let mut parser = Parser {
        rest: text,
        elements: 0,
        references: vec!["root"],
    };
    let rules = parser.rules().map_err(|reason| {
        let line = 1 + text[..text.len() - parser.rest.len()].matches('\n').count();
        format!("line {line}: {reason}")
    })?;
    if let Some(name) = parser
        .references
        .iter()
        .find(|&name| !rules.contains_key(name))
    {
        return Err(format!("the rule `{name}` is not defined"));
    }
    let mut starts = Starts {
        rules: &rules,
        known: HashMap::new(),
    };
    parser
        .references
        .iter()
        .try_for_each(|name| starts.of_rule(name, 0).map(drop))?;
    rules
        .keys()
        .try_for_each(|name| starts.of_rule(name, 0).map(drop))
}

struct Parser<'a> {
    rest: &'a str,
    elements: usize,
    references: Vec<&'a str>,
}

impl<'a> Parser<'a> {
    fn rules(&mut self) -> Checked<HashMap<&'a str, Alternatives<'a>>> {
        let mut rules = HashMap::new();
        loop {
            self.skip_space(true);
            if self.rest.is_empty() {
                return Ok(rules);
            }
            let name = self.take_while(is_name);
            self.skip_space(false);
            if name.is_empty() || !self.eat("::=") {
                return Err("expected a rule, as in `name ::= ...`".into());
            }
            rules.insert(name, self.alternatives(0)?);
            if let Some(stray) = self
                .rest
                .chars()
                .next()
                .filter(|c| !matches!(c, '\r' | '\n'))
            {
                return Err(format!("unexpected `{stray}`"));
            }
        }
    }

    fn alternatives(&mut self, depth: usize) -> Checked<Alternatives<'a>> {
        if depth > MAX_DEPTH {
            return Err(format!("groups nest deeper than {MAX_DEPTH} levels"));
        }
        let mut alternatives = Vec::new();
        while alternatives.is_empty() || self.eat("|") {
            self.skip_space(true);
            let mut items = Vec::new();
            while let Some((term, size)) = self.term(depth)? {
                let optional = self.repeats(size, depth > 0)?;
                items.push(Item { term, optional });
            }
            alternatives.push(items);
        }
        Ok(alternatives)
    }

    /// A term, and the number of elements that it takes.
    fn term(&mut self, depth: usize) -> Checked<Option<(Term<'a>, usize)>> {
        let term = if self.eat("\"") {
            (Term::Text, self.characters("\"")?)
        } else if self.eat("[") {
            self.eat("^");
            (Term::Text, self.characters("]")?)
        } else if self.eat("<") || self.eat("!<") {
            self.take_while(|c| c != '>');
            self.expect(">")?;
            (Term::Text, 1)
        } else if self.eat(".") {
            (Term::Text, 1)
        } else if self.eat("(") {
            let group = self.alternatives(depth + 1)?;
            self.expect(")")?;
            (Term::Group(group), 1)
        } else if self.rest.starts_with(is_name) {
            let name = self.take_while(is_name);
            self.references.push(name);
            (Term::Rule(name), 1)
        } else {
            return Ok(None);
        };
        Ok(Some(term))
    }

    /// Reads up to and including `close`, and counts the characters.
    fn characters(&mut self, close: &str) -> Checked<usize> {
        let mut count = 0;
        while !self.eat(close) {
            let unclosed = || format!("expected `{close}`");
            if self.next().ok_or_else(unclosed)? == '\\' {
                let digits = match self.next().ok_or_else(unclosed)? {
                    'x' => 2,
                    'u' => 4,
                    'U' => 8,
                    't' | 'r' | 'n' | '\\' | '"' | '[' | ']' | '-' => 0,
                    other => return Err(format!("unknown escape `\\{other}`")),
                };
                if !(0..digits).all(|_| self.next().is_some_and(|c| c.is_ascii_hexdigit())) {
                    return Err(format!("expected {digits} hexadecimal digits"));
                }
            }
            count += 1;
        }
        Ok(count)
    }

    /// Reads the repeats after a term of `size` elements, and tells whether it may match nothing.
    fn repeats(&mut self, mut size: usize, across_lines: bool) -> Checked<bool> {
        let mut optional = size == 0;
        loop {
            self.skip_space(across_lines);
            let (min, max) = match self.rest.chars().next() {
                Some('*' | '+' | '?' | '{') if size == 0 => return Err("nothing to repeat".into()),
                _ if self.eat("*") => (0, None),
                _ if self.eat("+") => (1, None),
                _ if self.eat("?") => (0, Some(1)),
                _ if self.eat("{") => self.bounds(across_lines)?,
                _ => return Ok(optional),
            };
            let optional_copies = max.map_or(1, |max| max - min);
            let written = (size + 3).saturating_mul(min + optional_copies);
            self.elements = self.elements.saturating_add(written);
            if self.elements > MAX_ELEMENTS {
                return Err("the repeats make the grammar too large".into());
            }
            size = size * min + optional_copies.min(1);
            optional |= min == 0;
        }
    }

    fn bounds(&mut self, across_lines: bool) -> Checked<(usize, Option<usize>)> {
        let min = self.number(across_lines).ok_or("expected a number")?;
        let max = if self.eat(",") {
            self.number(across_lines)
        } else {
            Some(min)
        };
        self.expect("}")?;
        if min > max.unwrap_or(MAX_REPEATS).min(MAX_REPEATS) {
            return Err(format!(
                "a minimum of {min} repeats is above the maximum, or {MAX_REPEATS}"
            ));
        }
        Ok((min, max.filter(|&max| max <= MAX_REPEATS)))
    }

    fn number(&mut self, across_lines: bool) -> Option<usize> {
        self.skip_space(across_lines);
        let digits = self.take_while(|c| c.is_ascii_digit());
        self.skip_space(across_lines);
        (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
    }

    fn skip_space(&mut self, across_lines: bool) {
        loop {
            self.take_while(|c| {
                matches!(c, ' ' | '\t') || across_lines && matches!(c, '\r' | '\n')
            });
            if !self.eat("#") {
                return;
            }
            self.take_while(|c| !matches!(c, '\r' | '\n'));
        }
    }

    fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let length = self.rest.find(|c| !wanted(c)).unwrap_or(self.rest.len());
        let taken;
        (taken, self.rest) = self.rest.split_at(length);
        taken
    }

    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest
            .strip_prefix(text)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn expect(&mut self, text: &str) -> Checked<()> {
        self.eat(text)
            .then_some(())
            .ok_or_else(|| format!("expected `{text}`"))
    }
}

fn is_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-'
}

/// What happens before a rule's first character.
#[derive(Clone, Copy, Default)]
struct Start {
    may_be_empty: bool,
    ways_in: usize,
}

struct Starts<'a> {
    rules: &'a HashMap<&'a str, Alternatives<'a>>,
    /// `None` while a rule is being worked out.
    known: HashMap<&'a str, Option<Start>>,
}

impl<'a> Starts<'a> {
    fn of_rule(&mut self, name: &'a str, depth: usize) -> Checked<Start> {
        if let Some(known) = self.known.get(name) {
            return known.ok_or_else(|| format!("the rule `{name}` is left-recursive"));
        }
        self.known.insert(name, None);
        let start = self.of(&self.rules[name], depth)?;
        self.known.insert(name, Some(start));
        Ok(start)
    }

    fn of(&mut self, alternatives: &'a Alternatives<'a>, depth: usize) -> Checked<Start> {
        let mut start = Start::default();
        for items in alternatives {
            let mut may_be_empty = true;
            for item in items {
                let inner = match &item.term {
                    _ if depth > MAX_DEPTH => {
                        return Err(format!(
                            "rules nest deeper than {MAX_DEPTH} levels, as they do for so many optional properties in a row"
                        ));
                    }
                    Term::Text => Start::default(),
                    Term::Rule(name) => self.of_rule(name, depth + 1)?,
                    Term::Group(group) => self.of(group, depth + 1)?,
                };
                start.ways_in += inner.ways_in + usize::from(!matches!(item.term, Term::Text));
                if start.ways_in > MAX_WAYS_IN {
                    return Err(format!("a rule can start in more than {MAX_WAYS_IN} ways"));
                }
                may_be_empty = item.optional || inner.may_be_empty;
                if !may_be_empty {
                    break;
                }
            }
            start.may_be_empty |= may_be_empty;
        }
        Ok(start)
    }
}
