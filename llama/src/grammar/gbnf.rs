//! Reads llama.cpp's GBNF, and writes it as Lark.

use std::collections::HashMap;

use super::lark::{self, Lark};
use crate::error::require;
use crate::{Error, Result, Token, Tokenizer};

const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 128;
/// A greater minimum is refused, and a greater maximum is read as none.
const MAX_REPEATS: usize = 100_000;

type Checked<T> = std::result::Result<T, String>;
type Alternatives = Vec<Vec<Term>>;

/// Rules by number, `root` first. Each group, and each repeat, is a rule of its own.
#[derive(Debug, PartialEq)]
pub(super) struct Gbnf(Vec<Alternatives>);

#[derive(Debug, PartialEq)]
enum Term {
    Text(String),
    /// A character class, in Lark.
    Class(String),
    /// `<name>` or `<[id]>`, or any other token than that.
    Token {
        spelling: String,
        negated: bool,
    },
    Rule {
        number: usize,
        min: usize,
        max: Option<usize>,
    },
}

impl Term {
    fn once(number: usize) -> Self {
        let (min, max) = (1, Some(1));
        Self::Rule { number, min, max }
    }
}

impl Gbnf {
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = |reason| Error::InvalidArgument(format!("invalid grammar: {reason}"));
        if text.len() > MAX_BYTES {
            return Err(invalid("it is larger than 1 MiB".into()));
        }
        let mut parser = Parser {
            rest: text.trim_start_matches('\u{feff}'),
            numbers: HashMap::new(),
            rules: Vec::new(),
        };
        parser.rule_number("root");
        parser.definitions().map_err(|reason| {
            let line = 1 + text[..text.len() - parser.rest.len()].matches('\n').count();
            invalid(format!("line {line}: {reason}"))
        })?;
        let is_undefined = |&(_, &number): &(_, &usize)| parser.rules[number].is_empty();
        let undefined = parser.numbers.iter().filter(is_undefined);
        match undefined.min_by_key(|&(_, number)| number) {
            Some((name, _)) => Err(invalid(format!("the rule `{name}` is not defined"))),
            None => Ok(Self(parser.rules)),
        }
    }

    /// A regular grammar becomes one terminal, which is fastest. Any other gets a terminal for
    /// each character.
    pub fn to_lark(&self, tokenizer: &Tokenizer) -> Result<String> {
        let is_regular = self.is_regular();
        let name = |number| format!("{}{number}", if is_regular { "G" } else { "g" });
        let write = |term: &Term| {
            Ok(match *term {
                Term::Text(ref text) if is_regular => lark::literal(text),
                Term::Text(ref text) => lark::characters(text),
                Term::Class(ref class) => class.clone(),
                Term::Token {
                    ref spelling,
                    negated,
                } => {
                    let not = if negated { "^" } else { "" };
                    format!("<[{not}{}]>", find_token(spelling, tokenizer)?)
                }
                Term::Rule { number, min, max } => match (min, max) {
                    (1, Some(1)) => name(number),
                    _ => lark::repeat(&name(number), min, max),
                },
            })
        };
        let mut grammar = Lark::default();
        for (number, alternatives) in self.0.iter().enumerate() {
            let mut bodies = Vec::new();
            for terms in alternatives {
                let terms: Vec<_> = terms.iter().map(write).collect::<Result<_>>()?;
                bodies.push(lark::sequence(terms));
            }
            grammar.define(&name(number), &lark::choice(bodies));
        }
        Ok(grammar.finish(&name(0)))
    }

    /// Whether no rule reaches itself, and none names a token.
    fn is_regular(&self) -> bool {
        let mut users = vec![Vec::new(); self.0.len()];
        let mut unsettled = vec![0; self.0.len()];
        for (user, alternatives) in self.0.iter().enumerate() {
            for term in alternatives.iter().flatten() {
                match *term {
                    Term::Token { .. } => return false,
                    Term::Rule { number, .. } => {
                        users[number].push(user);
                        unsettled[user] += 1;
                    }
                    _ => {}
                }
            }
        }
        let mut settled = Vec::from_iter((0..self.0.len()).filter(|&rule| unsettled[rule] == 0));
        while let Some(rule) = settled.pop() {
            for &user in &users[rule] {
                unsettled[user] -= 1;
                settled.extend((unsettled[user] == 0).then_some(user));
            }
        }
        unsettled.iter().all(|&count| count == 0)
    }
}

fn find_token(spelling: &str, tokenizer: &Tokenizer) -> Result<Token> {
    let id = spelling
        .strip_prefix("<[")
        .and_then(|rest| rest.strip_suffix("]>"));
    let tokens = match id.and_then(|id| id.parse().ok()) {
        Some(token) => vec![token],
        None => tokenizer.encode_special(spelling)?,
    };
    require!(
        matches!(tokens[..], [token] if tokenizer.check(token).is_ok()),
        "invalid grammar: `{spelling}` is not a token of this model"
    );
    Ok(tokens[0])
}

struct Parser<'a> {
    rest: &'a str,
    numbers: HashMap<&'a str, usize>,
    /// A rule that is not yet defined has no alternatives.
    rules: Vec<Alternatives>,
}

impl<'a> Parser<'a> {
    fn definitions(&mut self) -> Checked<()> {
        loop {
            self.skip_space(true);
            if self.rest.is_empty() {
                return Ok(());
            }
            let name = self.take_while(is_name);
            self.skip_space(false);
            if name.is_empty() || !self.eat("::=") {
                return Err("expected a rule, as in `name ::= ...`".into());
            }
            let number = self.rule_number(name);
            self.rules[number] = self.alternatives(0)?;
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

    fn rule_number(&mut self, name: &'a str) -> usize {
        *self.numbers.entry(name).or_insert_with(|| {
            self.rules.push(Vec::new());
            self.rules.len() - 1
        })
    }

    fn add_rule(&mut self, alternatives: Alternatives) -> usize {
        self.rules.push(alternatives);
        self.rules.len() - 1
    }

    fn alternatives(&mut self, depth: usize) -> Checked<Alternatives> {
        if depth > MAX_DEPTH {
            return Err(format!("groups nest deeper than {MAX_DEPTH} levels"));
        }
        let mut alternatives = Vec::new();
        while alternatives.is_empty() || self.eat("|") {
            self.skip_space(true);
            let mut terms = Vec::new();
            while let Some(term) = self.term(depth)? {
                terms.push(self.repeats(term, depth > 0)?);
            }
            alternatives.push(terms);
        }
        Ok(alternatives)
    }

    fn term(&mut self, depth: usize) -> Checked<Option<Term>> {
        let term = if self.eat("\"") {
            self.text()?
        } else if self.eat("[") {
            self.class()?
        } else if self.rest.starts_with('<') || self.rest.starts_with("!<") {
            let negated = self.eat("!");
            let spelling = format!("{}>", self.take_while(|c| c != '>'));
            self.expect(">")?;
            Term::Token { spelling, negated }
        } else if self.eat(".") {
            Term::Class(lark::ANY_CHARACTER.into())
        } else if self.eat("(") {
            let group = self.alternatives(depth + 1)?;
            self.expect(")")?;
            Term::once(self.add_rule(group))
        } else if self.rest.starts_with(is_name) {
            let name = self.take_while(is_name);
            Term::once(self.rule_number(name))
        } else {
            return Ok(None);
        };
        Ok(Some(term))
    }

    fn text(&mut self) -> Checked<Term> {
        let mut text = String::new();
        while !self.eat("\"") {
            let code = self.code_point('"')?;
            text.push(char::from_u32(code).ok_or(format!("U+{code:X} is not a character"))?);
        }
        Ok(Term::Text(text))
    }

    fn class(&mut self) -> Checked<Term> {
        let negated = self.eat("^");
        let mut ranges = Vec::new();
        while !self.eat("]") {
            let first = self.code_point(']')?;
            let is_range = !self.rest.starts_with("-]") && self.eat("-");
            let last = is_range.then(|| self.code_point(']')).transpose()?;
            ranges.push((first, last.unwrap_or(first)));
        }
        // To llama.cpp a class with nothing in it is no term at all.
        Ok(match ranges.is_empty() {
            true => Term::Text(String::new()),
            false => Term::Class(lark::class(&ranges, negated)),
        })
    }

    /// One character, or its escape, of a term that ends with `close`.
    fn code_point(&mut self, close: char) -> Checked<u32> {
        let unclosed = || format!("expected `{close}`");
        let first = self.next().ok_or_else(unclosed)?;
        if first != '\\' {
            return Ok(first.into());
        }
        let digits = match self.next().ok_or_else(unclosed)? {
            'x' => 2,
            'u' => 4,
            'U' => 8,
            't' => return Ok('\t'.into()),
            'r' => return Ok('\r'.into()),
            'n' => return Ok('\n'.into()),
            itself @ ('\\' | '"' | '[' | ']' | '-') => return Ok(itself.into()),
            other => return Err(format!("unknown escape `\\{other}`")),
        };
        (0..digits)
            .try_fold(0, |code, _| Some(code << 4 | self.next()?.to_digit(16)?))
            .ok_or_else(|| format!("expected {digits} hexadecimal digits"))
    }

    /// Applies the repeats that follow a term.
    fn repeats(&mut self, mut term: Term, across_lines: bool) -> Checked<Term> {
        loop {
            self.skip_space(across_lines);
            let (min, max) = if self.eat("*") {
                (0, None)
            } else if self.eat("+") {
                (1, None)
            } else if self.eat("?") {
                (0, Some(1))
            } else if self.eat("{") {
                self.bounds(across_lines)?
            } else {
                return Ok(term);
            };
            let number = self.add_rule(vec![vec![term]]);
            term = Term::Rule { number, min, max };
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
