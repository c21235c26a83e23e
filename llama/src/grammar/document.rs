//! Answers simple questions about a part of a JSON schema, through its references and combinations.
//!
//! An answer may allow more than the schema does. The validator has the last word.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Map, Value, json};

use crate::Result;
use crate::error::require;

/// References and combinations that apply to one value, one inside the other.
const MAX_CHAIN: usize = 32;
/// Parts of a schema, with each reference written out where it applies to the same value.
const MAX_EXPANSION: usize = 1_000_000;
const MAX_TARGETS: usize = 1024;
/// How many properties an outline describes in full.
const OUTLINE_SIZE: usize = 2000;
const OUTLINE_DEPTH: usize = 6;

pub(crate) type Types = BTreeSet<&'static str>;

/// In a set, `number` always comes with `integer`.
const TYPES: [&str; 7] = [
    "null", "boolean", "integer", "number", "string", "array", "object",
];

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Document {
    pub root: Value,
    /// Whether every reference is a JSON pointer from the root. If not, none is followed here.
    pub has_plain_references: bool,
}

impl Document {
    /// Refuses references that would make a walk over the schema endless, or too long.
    pub fn new(root: Value) -> Result<Self> {
        let mut objects = Vec::new();
        collect_objects(&root, &mut objects);
        let references = objects.iter().filter_map(|node| node["$ref"].as_str());
        let targets: HashSet<_> = references.collect();
        require!(
            targets.len() <= MAX_TARGETS,
            "the JSON schema refers to more than {MAX_TARGETS} definitions"
        );
        let resolves = |target: &&str| resolve(&root, target).is_some();
        let has_own_base = |node: &&Value| node["$id"].is_string();
        let document = Self {
            has_plain_references: targets.iter().all(resolves)
                && (targets.is_empty() || !objects.iter().skip(1).any(has_own_base)),
            root: root.clone(),
        };
        let mut budget = MAX_EXPANSION;
        for node in objects {
            document.check_chain(node, 0, &mut budget)?;
        }
        Ok(document)
    }

    fn check_chain(&self, node: &Value, length: usize, budget: &mut usize) -> Result<()> {
        require!(
            length <= MAX_CHAIN,
            "the JSON schema's references form a loop, or a chain longer than {MAX_CHAIN}"
        );
        require!(
            *budget > 0,
            "the JSON schema is too large once its references are written out"
        );
        *budget -= 1;
        let conditions = ["not", "if", "then", "else"].map(|keyword| node.get(keyword));
        (self.parts(node).chain(choices(node).flatten()))
            .chain(conditions.into_iter().flatten())
            .try_for_each(|part| self.check_chain(part, length + 1, budget))
    }

    /// What the node's `$ref` points to.
    pub fn target(&self, node: &Value) -> Option<&Value> {
        resolve(&self.root, node["$ref"].as_str()?).filter(|_| self.has_plain_references)
    }

    /// The schemas that hold for a value beside the node's own keywords.
    pub fn parts<'a>(&'a self, node: &'a Value) -> impl Iterator<Item = &'a Value> {
        self.target(node).into_iter().chain(list(&node["allOf"]))
    }

    pub fn types(&self, node: &Value) -> Types {
        let mut types = Types::from(TYPES);
        let mut keep = |allowed: Types| types.retain(|name| allowed.contains(name));
        if node == false {
            keep(Types::new());
        }
        if let Some(names) = node.get("type") {
            let has = |name: &str| names == name || list(names).iter().any(|found| found == name);
            let is_named = |name: &&str| has(name) || *name == "integer" && has("number");
            keep(TYPES.into_iter().filter(is_named).collect());
        }
        for values in constants(node) {
            let mut found: Types = values.iter().map(type_of).collect();
            if found.contains("number") {
                found.insert("integer");
            }
            keep(found);
        }
        self.parts(node).for_each(|part| keep(self.types(part)));
        for branches in choices(node) {
            keep(branches.iter().flat_map(|one| self.types(one)).collect());
        }
        types
    }

    /// The schema of each property that the node names, in any branch.
    pub fn properties(&self, node: &Value) -> Map<String, Value> {
        let mut own = node["properties"].as_object().cloned().unwrap_or_default();
        for name in list(&node["required"]).iter().filter_map(Value::as_str) {
            own.entry(name).or_insert(true.into());
        }
        let of_parts = self.parts(node).map(|part| self.properties(part));
        let of_choices = choices(node)
            .map(|branches| merge(branches.iter().map(|one| self.properties(one)), "anyOf"));
        merge([own].into_iter().chain(of_parts).chain(of_choices), "allOf")
    }

    /// The properties that every branch of objects requires.
    fn required<'a>(&'a self, node: &'a Value) -> BTreeSet<&'a str> {
        let own = list(&node["required"]).iter().filter_map(Value::as_str);
        let of_parts = self.parts(node).flat_map(|part| self.required(part));
        let of_choices = choices(node).filter_map(|branches| {
            let is_object = |one: &&Value| self.types(one).contains("object");
            let each = branches.iter().filter(is_object);
            each.map(|one| self.required(one)).reduce(|a, b| &a & &b)
        });
        own.chain(of_parts).chain(of_choices.flatten()).collect()
    }

    /// A schema for any item of an array.
    pub fn items(&self, node: &Value) -> Option<Value> {
        if node["items"].is_object() && node.get("prefixItems").is_none() {
            return Some(node["items"].clone());
        }
        let mut inner = self.parts(node).chain(choices(node).flatten());
        inner.find_map(|part| self.items(part))
    }

    /// Only the node's types, properties and items, with no references. llama.cpp can read this.
    pub fn outline(&self, node: &Value) -> Value {
        self.outline_within(node, OUTLINE_DEPTH, &mut OUTLINE_SIZE.clone())
    }

    fn outline_within(&self, node: &Value, depth: usize, budget: &mut usize) -> Value {
        let types = self.types(node);
        let mut outline = match Vec::from_iter(&types)[..] {
            [] => json!({"type": "null"}),
            [name] => json!({"type": name}),
            [&"integer", &"number"] => json!({"type": "number"}),
            ref names => json!({"type": names}),
        };
        if depth == 0 || *budget == 0 {
            return outline;
        }
        let mut properties = self.properties(node);
        if types.contains("object") && !properties.is_empty() {
            *budget = budget.saturating_sub(properties.len());
            for property in properties.values_mut() {
                *property = self.outline_within(property, depth - 1, budget);
            }
            outline["properties"] = properties.into();
            outline["required"] = json!(self.required(node));
        }
        if let Some(items) = self.items(node) {
            outline["items"] = self.outline_within(&items, depth - 1, budget);
        }
        outline
    }
}

fn resolve<'a>(root: &'a Value, reference: &str) -> Option<&'a Value> {
    root.pointer(reference.strip_prefix('#')?)
}

fn collect_objects<'a>(value: &'a Value, objects: &mut Vec<&'a Value>) {
    objects.extend(value.is_object().then_some(value));
    let members = value.as_object().into_iter().flat_map(Map::values);
    for inner in members.chain(list(value)) {
        collect_objects(inner, objects);
    }
}

/// Joins the schemas that several maps give to one name under `keyword`.
fn merge(maps: impl Iterator<Item = Map<String, Value>>, keyword: &str) -> Map<String, Value> {
    let mut merged = Map::new();
    for (name, schema) in maps.flatten() {
        if let Value::Array(schemas) = merged.entry(name).or_insert(json!([])) {
            schemas.push(schema);
        }
    }
    for schemas in merged.values_mut() {
        *schemas = match list(schemas).len() {
            1 => schemas[0].take(),
            _ => Map::from_iter([(keyword.to_owned(), schemas.take())]).into(),
        };
    }
    merged
}

/// The items of an array. Anything else has none.
pub(crate) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The branches of the node's `anyOf`, and those of its `oneOf`.
pub(crate) fn choices(node: &Value) -> impl Iterator<Item = &[Value]> {
    let keywords = ["anyOf", "oneOf"].into_iter();
    keywords.filter_map(|keyword| node.get(keyword).map(list))
}

/// The values of the node's `enum`, and that of its `const`.
pub(crate) fn constants(node: &Value) -> impl Iterator<Item = &[Value]> {
    let constant = node.get("const").map(std::slice::from_ref);
    node.get("enum").map(list).into_iter().chain(constant)
}

pub(crate) fn type_of(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(number) if number.is_f64() => "number",
        Value::Number(_) => "integer",
        Value::String(_) => "string",
        Value::Array(_) => "array",
        Value::Object(_) => "object",
    }
}
