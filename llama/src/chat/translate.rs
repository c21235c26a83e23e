//! Turns the syntax of a template's answers into a grammar, with the users' schemas in their places.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde_json::Value;

use super::arguments::Argument;
use super::syntax::{self, Node, NodeId, Syntax};
use super::tool::Tool;
use crate::grammar::Schema;
use crate::grammar::lark::{self, Lark};

/// Enough for indented JSON. With no limit, a model can fill its context with spaces.
const SPACE: &str = r#"(" " | "\n"{1,2} /[ \t]/{0,20})?"#;
const ANY_JSON: &str = "%json {}";
const GEMMA_QUOTE: &str = "<|\"|>";

/// A grammar in Lark for text that one of the `starts` reads.
pub(super) fn translate(
    syntax: &Syntax,
    starts: impl Iterator<Item = NodeId>,
    tools: &[Tool],
    answer: Option<&Schema>,
) -> String {
    let mut grammar = Lark::default();
    let mut translator = Translator {
        syntax,
        tools,
        has_bare_values: syntax.has_bare_values(),
        space: grammar.rule(SPACE),
        grammar,
        places: vec![answer.map_or(Place::Unknown, Place::Whole)],
        properties: HashMap::new(),
        rules: HashMap::new(),
    };
    let starts = lark::choice(starts.map(|start| translator.text(start, 0)));
    translator.grammar.finish(&starts)
}

/// What a value at some place in the answer must follow.
#[derive(Clone)]
enum Place<'a> {
    Unknown,
    Whole(&'a Schema),
    Part(Argument<'a>),
}

/// An index into [`Translator::places`].
type PlaceId = usize;

/// A member of a sequence. A bare value and the tag after it become one terminal.
enum Piece {
    Lark(String),
    Literal(String),
    ClosingTag(String),
    BareValue(PlaceId, NodeId),
}

struct Translator<'a> {
    syntax: &'a Syntax,
    tools: &'a [Tool],
    has_bare_values: bool,
    grammar: Lark,
    space: String,
    places: Vec<Place<'a>>,
    properties: HashMap<PlaceId, serde_json::Map<String, Value>>,
    rules: HashMap<(NodeId, PlaceId), String>,
}

impl<'a> Translator<'a> {
    /// A node as a sequence of Lark's items.
    fn text(&mut self, id: NodeId, place: PlaceId) -> String {
        let mut pieces = Vec::new();
        self.flatten(id, place, &mut pieces);
        let mut pieces = pieces.into_iter().peekable();
        let mut items = Vec::new();
        while let Some(piece) = pieces.next() {
            items.push(match piece {
                Piece::Lark(item) => item,
                Piece::Literal(text) => lark::characters(&text),
                Piece::ClosingTag(tag) => closing_tag(&tag, lark::characters),
                Piece::BareValue(place, until) => match (self.argument(place), pieces.peek()) {
                    (Some(argument), Some(Piece::Literal(tag) | Piece::ClosingTag(tag))) => {
                        let value = self.bare_value(&argument, tag);
                        pieces.next();
                        value
                    }
                    _ => self.text(until, place),
                },
            });
        }
        lark::sequence(items)
    }

    fn flatten(&mut self, id: NodeId, place: PlaceId, pieces: &mut Vec<Piece>) {
        let item = match self.syntax.node(id) {
            Node::Sequence { children } => {
                return (children.iter()).for_each(|&child| self.flatten(child, place, pieces));
            }
            Node::Tag { name, child } => return self.flatten_tag(name, *child, place, pieces),
            Node::Literal { text } => return pieces.push(Piece::Literal(text.clone())),
            Node::Choice { children } => {
                let body = lark::choice(children.iter().map(|&child| self.text(child, place)));
                self.grammar.rule(&body)
            }
            &Node::Repeat { child, min, max } => {
                let body = lark::repeat(&self.text(child, place), min, max);
                self.grammar.rule(&body)
            }
            Node::Rule { name, child, .. } => self.rule(name, *child, place),
            Node::Class {
                ranges,
                negated,
                min,
                max,
            } => lark::repeat(&lark::class(ranges, *negated), *min, *max),
            Node::Until { delimiters } => until(delimiters, &mut self.grammar),
            Node::String { quote } => {
                format!(
                    r#"(/[^{quote}\\\x00-\x1F]/ | "\\" (/[{quote}\\bfnrt]/ | "u" /[[:xdigit:]]/{{4,4}}))*"#
                )
            }
            Node::Schema => match &self.places[place] {
                Place::Whole(schema) => self.grammar.json(&schema.guidance),
                _ => self.grammar.rule(ANY_JSON),
            },
            Node::Space => self.space.clone(),
            Node::Any => lark::ANY_CHARACTER.into(),
        };
        pieces.push(Piece::Lark(item));
    }

    fn flatten_tag(&mut self, name: &str, child: NodeId, place: PlaceId, pieces: &mut Vec<Piece>) {
        match (name, self.syntax.node(child)) {
            (syntax::ARGUMENT, _) => {
                let name = self.syntax.argument_name(child);
                let property = name.and_then(|name| self.properties(place).get(name).cloned());
                let place = self.descend(place, property);
                self.flatten(child, place, pieces);
            }
            (syntax::ITEM, _) => {
                let array = self.argument(place);
                let items = array.and_then(|array| array.document.items(&array.schema));
                let place = self.descend(place, items);
                self.flatten(child, place, pieces);
            }
            (syntax::BARE_VALUE, _) => pieces.push(Piece::BareValue(place, child)),
            (syntax::JSON_VALUE, _) if let Place::Part(argument) = &self.places[place] => {
                // Where strings are bare, they have a branch of their own.
                let excluded: &[_] = if self.has_bare_values {
                    &["string"]
                } else {
                    &[]
                };
                let mut values = argument.json_or_python(excluded, &mut self.grammar);
                if !self.has_bare_values {
                    values.extend(argument.single_quoted(&mut self.grammar));
                }
                pieces.push(Piece::Lark(self.grammar.rule(&lark::choice(values))));
            }
            (syntax::ARGUMENT_CLOSE, Node::Literal { text }) => {
                pieces.push(Piece::ClosingTag(text.clone()));
            }
            (syntax::ARGUMENTS, _)
                if self.syntax.lone_rule(child) == Some("gemma4-dict")
                    && !self.properties(place).is_empty() =>
            {
                pieces.push(Piece::Lark(self.gemma_arguments(place)));
            }
            _ => self.flatten(child, place, pieces),
        }
    }

    fn rule(&mut self, name: &str, child: NodeId, mut place: PlaceId) -> String {
        if let Some(rule) = self.rules.get(&(child, place)) {
            return rule.clone();
        }
        let rule = self.grammar.reserve();
        self.rules.insert((child, place), rule.clone());
        // llama.cpp names the rule for a call after the index of its tool.
        let index = name.rsplit_once("tool-").map(|(_, index)| index.parse());
        if let Some(tool) = index.and_then(|index: Result<usize, _>| self.tools.get(index.ok()?)) {
            place = self.places.len();
            self.places.push(Place::Whole(&tool.parameters));
        }
        let body = self.text(child, place);
        self.grammar.define(&rule, &body);
        rule
    }

    fn argument(&self, place: PlaceId) -> Option<Argument<'a>> {
        match self.places[place] {
            Place::Unknown => None,
            Place::Whole(Schema { document, .. }) => Some(Argument {
                document,
                schema: document.root.clone(),
            }),
            Place::Part(ref argument) => Some(argument.clone()),
        }
    }

    fn properties(&mut self, place: PlaceId) -> &serde_json::Map<String, Value> {
        let object = &self.places[place];
        self.properties
            .entry(place)
            .or_insert_with(|| match object {
                Place::Unknown => Default::default(),
                Place::Whole(whole) => whole.document.properties(&whole.document.root),
                Place::Part(part) => part.document.properties(&part.schema),
            })
    }

    /// The place of a value inside the one at `outer`. With no schema, it may be anything.
    fn descend(&mut self, outer: PlaceId, schema: Option<Value>) -> PlaceId {
        let document = match self.places[outer] {
            Place::Unknown => return outer,
            Place::Whole(whole) => &whole.document,
            Place::Part(ref part) => part.document,
        };
        let schema = schema.unwrap_or(true.into());
        self.places.push(Place::Part(Argument { document, schema }));
        self.places.len() - 1
    }

    /// A value without quotes, and the tag that closes it.
    fn bare_value(&mut self, argument: &Argument<'_>, tag: &str) -> String {
        let (bare_tag, close) = (lark::literal(tag.trim()), closing_tag(tag, lark::literal));
        let string = argument.bare_string(&bare_tag, &close, &mut self.grammar);
        let close = closing_tag(tag, lark::characters);
        let others = argument.json_or_python(&["string"], &mut self.grammar);
        let others = others.into_iter().map(|value| format!("{value} {close}"));
        self.grammar.rule(&lark::choice(others.chain(string)))
    }

    /// Gemma 4 has a notation of its own, in which llama.cpp's syntax allows any object.
    fn gemma_arguments(&mut self, place: PlaceId) -> String {
        let (quote, space) = (lark::literal(GEMMA_QUOTE), self.space.clone());
        let mut members = Vec::new();
        for (name, schema) in self.properties(place).clone() {
            let inner = self.descend(place, Some(schema));
            let Some(argument) = self.argument(inner) else {
                continue;
            };
            let string = argument.bare_string(&quote, &quote, &mut self.grammar);
            let opening = lark::characters(GEMMA_QUOTE);
            let mut values = Vec::from_iter(string.map(|string| format!("{opening} {string}")));
            values.extend(argument.json(&["string", "array", "object"], &mut self.grammar));
            for (container, rule) in [("array", "gemma4-array"), ("object", "gemma4-dict")] {
                if let Some(rule) = self.syntax.find_rule(rule)
                    && argument.types().contains(container)
                {
                    values.push(self.text(rule, 0));
                }
            }
            let (key, values) = (lark::characters(&name), lark::choice(values));
            members.push(format!(r#"{key} ":" {space} ({values})"#));
        }
        let member = self.grammar.rule(&lark::choice(members));
        let list = format!(r#"({member} ("," {space} {member})* {space})?"#);
        self.grammar.rule(&format!(r#""{{" {space} {list} "}}""#))
    }
}

/// A tag whose leading whitespace may be left out, as the parser allows.
fn closing_tag(tag: &str, write: fn(&str) -> String) -> String {
    match tag.split_at(tag.len() - tag.trim_start().len()) {
        ("", _) | (_, "") => write(tag),
        (space, rest) => format!("({})? {}", write(space), write(rest)),
    }
}

/// Text that holds none of the delimiters. Each rule stands for the texts that end in one prefix of
/// a delimiter. The rules recurse on the left, which costs an Earley parser nothing.
fn until(delimiters: &[String], grammar: &mut Lark) -> String {
    let prefixes = delimiters.iter().flat_map(|delimiter| {
        let starts = delimiter.char_indices();
        starts.map(|(length, _)| &delimiter[..length])
    });
    let prefixes: BTreeSet<&str> = prefixes.chain([""]).collect();
    let rules: BTreeMap<_, _> = prefixes.iter().map(|&at| (at, grammar.reserve())).collect();
    let alphabet: BTreeSet<char> = delimiters.iter().flat_map(|text| text.chars()).collect();

    let mut ways_in: BTreeMap<&str, Vec<String>> = BTreeMap::from([("", vec![lark::EMPTY.into()])]);
    for (&from, rule) in &rules {
        let mut leaving = Vec::new();
        for &character in &alphabet {
            let text = format!("{from}{character}");
            let is_delimited = delimiters.iter().any(|end| text.ends_with(end.as_str()));
            let mut suffixes = text.char_indices().map(|(start, _)| &text[start..]);
            let to = suffixes.find_map(|suffix| prefixes.get(suffix));
            if is_delimited || to.is_some() {
                leaving.push((character.into(), character.into()));
            }
            if let Some(to) = to.filter(|_| !is_delimited) {
                let step = lark::characters(&text[from.len()..]);
                ways_in
                    .entry(to)
                    .or_default()
                    .push(format!("{rule} {step}"));
            }
        }
        let others = lark::class(&leaving, true);
        ways_in
            .entry("")
            .or_default()
            .push(format!("{rule} {others}"));
    }
    for (at, rule) in &rules {
        grammar.define(rule, &lark::choice(ways_in.remove(at).unwrap_or_default()));
    }
    grammar.rule(&lark::choice(rules.into_values()))
}
