//! Prepares the schema that llguidance enforces while the model writes.
//!
//! It leaves out what only the validator can check. It also narrows what is valid to what is meant:
//! an object has only the properties that it names, and `properties` with no `type` is an object.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use super::document::{Document, choices, list};
use super::lark::Lark;
use super::strings;
use super::vocabulary::Vocabulary;
use crate::{Error, Result};

/// Keywords that llguidance takes as they are.
const COPIED: [&str; 12] = [
    "type",
    "const",
    "enum",
    "required",
    "format",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
];
/// Keywords that may call for properties which an object does not name.
const OPENING: [&str; 8] = [
    "additionalProperties",
    "unevaluatedProperties",
    "patternProperties",
    "propertyNames",
    "minProperties",
    "dependentRequired",
    "dependentSchemas",
    "if",
];
const IMPLIED_TYPES: [(&str, &[&str]); 3] = [
    ("object", &["properties", "additionalProperties"]),
    ("array", &["items", "prefixItems"]),
    ("string", &["pattern", "minLength", "maxLength"]),
];
/// llguidance reads a bound as a 64-bit integer.
const LARGEST_BOUND: f64 = 9e18;
/// Enough for indented JSON. With no limit, a model can fill its context with spaces.
const WHITESPACE: &str = r" |(\r?\n){1,2}[ \t]{0,20}";

/// The closest schema to `node` that llguidance compiles. It fails if no value is valid.
pub(crate) fn prepare(document: &Document, node: &Value) -> Result<Value> {
    let compile = |schema: Value| {
        let schema = with_options(schema);
        let mut grammar = Lark::default();
        let start = grammar.json(&schema);
        Vocabulary::of_bytes().compile(grammar.finish(&start))?;
        Ok(schema)
    };
    let is_whole = std::ptr::eq(node, &document.root);
    let result = match is_whole && !document.has_plain_references {
        true => compile(node.clone()),
        false => compile(Rewriter::run(document, node, true))
            .or_else(|_| compile(Rewriter::run(document, node, false))),
    };
    match result {
        Err(Error::InvalidArgument(ref reason))
            if let Some((_, cause)) = reason.split_once("Unsatisfiable schema: ") =>
        {
            let message = format!("no value follows the JSON schema: {cause}");
            Err(Error::InvalidArgument(message))
        }
        // For one, llguidance cannot join a recursive reference with keywords beside it.
        Err(_) => {
            let outline = Document::new(document.outline(node))?;
            compile(Rewriter::run(&outline, &outline.root, true))
        }
        schema => schema,
    }
}

fn with_options(schema: Value) -> Value {
    let mut schema = match schema {
        Value::Object(_) => schema,
        boolean => json!({"allOf": [boolean]}),
    };
    schema["x-guidance"] = json!({
        "lenient": true,
        "whitespace_pattern": WHITESPACE,
        "json_allow_general_unicode_escapes": true,
    });
    schema
}

/// What else holds for the value that a node describes.
#[derive(Clone)]
enum Beside {
    /// Nothing: the node stands alone.
    Nothing,
    /// The node is a branch of a schema that names these properties.
    Properties(Vec<String>),
    /// Something that forbids narrowing the node.
    Unknown,
}

/// Copies a node, and the definitions that it reaches, into a schema of its own.
struct Rewriter<'a> {
    document: &'a Document,
    narrows: bool,
    /// The index in `definitions` of each reference, narrowed or not.
    indices: HashMap<(String, bool), usize>,
    definitions: Vec<(&'a Value, Beside)>,
}

impl<'a> Rewriter<'a> {
    fn run(document: &'a Document, node: &Value, narrows: bool) -> Value {
        let mut rewriter = Self {
            document,
            narrows,
            indices: HashMap::new(),
            definitions: Vec::new(),
        };
        let mut schema = rewriter.rewrite(node, &Beside::Nothing);
        let mut written = Map::new();
        while let Some((target, beside)) = rewriter.definitions.get(written.len()).cloned() {
            let definition = rewriter.rewrite(target, &beside);
            written.insert(written.len().to_string(), definition);
        }
        if !written.is_empty() {
            schema["$defs"] = written.into();
        }
        schema
    }

    fn rewrite(&mut self, node: &Value, beside: &Beside) -> Value {
        let Some(keywords) = node.as_object() else {
            return node.clone();
        };
        let applies = |keyword: &str| {
            COPIED.contains(&keyword)
                || OPENING.contains(&keyword)
                || ["properties", "$ref", "allOf", "anyOf", "oneOf"].contains(&keyword)
        };
        let count = keywords.keys().filter(|keyword| applies(keyword)).count();
        let is_alone = matches!(beside, Beside::Nothing);
        // A lone reference, or a lone choice, stands for its target or its branches.
        let is_wrapper = is_alone && count == 1 && list(&node["allOf"]).len() < 2;
        let names = self.closed_names(node, beside);
        let of_parts = match is_wrapper {
            true => Beside::Nothing,
            false => Beside::Unknown,
        };
        let of_branches = match &names {
            Some(names) if !is_wrapper => Beside::Properties(names.clone()),
            _ => of_parts.clone(),
        };

        let mut schema = Map::new();
        for (keyword, value) in keywords {
            let rewritten = match keyword.as_str() {
                "$ref" => self.reference(node, &of_parts),
                "allOf" => Some(self.rewrite_all(value, &of_parts)),
                "anyOf" | "oneOf" => Some(self.rewrite_all(value, &of_branches)),
                _ => self.rewrite_keyword(keyword, value),
            };
            schema.extend(rewritten.map(|value| (keyword.clone(), value)));
        }
        let combines = self.document.parts(node).next().is_some() || choices(node).next().is_some();
        if self.narrows && is_alone && !combines {
            imply_type(&mut schema);
        }
        let is_last = choices(node).next().is_none() && !(is_wrapper && combines);
        let has_own_list = node.get("properties").is_some();
        if let Some(names) = names.filter(|names| is_last && (has_own_list || !names.is_empty())) {
            close(&mut schema, names);
        }
        schema.into()
    }

    fn rewrite_all(&mut self, nodes: &Value, beside: &Beside) -> Value {
        let nodes = list(nodes).iter();
        nodes.map(|node| self.rewrite(node, beside)).collect()
    }

    /// A keyword that does not combine schemas for the same value. `None` leaves it out.
    fn rewrite_keyword(&mut self, keyword: &str, value: &Value) -> Option<Value> {
        let alone = &Beside::Nothing;
        match keyword {
            "properties" | "patternProperties" => {
                let entry = |(name, node): (&String, _)| (name.clone(), self.rewrite(node, alone));
                Some(Value::Object(
                    value.as_object()?.iter().map(entry).collect(),
                ))
            }
            "items" | "prefixItems" if value.is_array() => Some(self.rewrite_all(value, alone)),
            "items" | "additionalItems" | "additionalProperties" => {
                Some(self.rewrite(value, alone))
            }
            "pattern" => Some(format!("^(?:{})$", strings::whole_match(value.as_str()?)?).into()),
            "minimum" | "exclusiveMinimum" if value.as_f64()? > -LARGEST_BOUND => {
                Some(value.clone())
            }
            "maximum" | "exclusiveMaximum" if value.as_f64()? < LARGEST_BOUND => {
                Some(value.clone())
            }
            _ => COPIED.contains(&keyword).then(|| value.clone()),
        }
    }

    fn reference(&mut self, node: &Value, beside: &Beside) -> Option<Value> {
        let target = self.document.target(node)?;
        let key = (node["$ref"].to_string(), matches!(beside, Beside::Nothing));
        let index = self.indices.entry(key).or_insert_with(|| {
            self.definitions.push((target, beside.clone()));
            self.definitions.len() - 1
        });
        Some(format!("#/$defs/{index}").into())
    }

    /// The only properties that an object here should have, apart from those of the node's
    /// branches. `None` if it may have any.
    fn closed_names(&self, node: &Value, beside: &Beside) -> Option<Vec<String>> {
        let is_closed = node["additionalProperties"] == false;
        if !self.narrows || is_closed || self.is_open(node) || choices(node).count() > 1 {
            return None;
        }
        let mut names = match beside {
            Beside::Nothing => Vec::new(),
            Beside::Properties(names) => names.clone(),
            Beside::Unknown => return None,
        };
        let own = node["properties"].as_object().into_iter();
        names.extend(own.flat_map(Map::keys).cloned());
        let required = list(&node["required"]).iter().filter_map(Value::as_str);
        names.extend(required.map(str::to_owned));
        for part in self.document.parts(node) {
            let properties = self.document.properties(part).into_iter();
            names.extend(properties.map(|(name, _)| name));
        }
        Some(names)
    }

    fn is_open(&self, node: &Value) -> bool {
        let opens = |keyword: &&str| node.get(keyword).is_some_and(|value| value != false);
        let mut parts = self.document.parts(node);
        OPENING.iter().any(opens) || parts.any(|part| self.is_open(part))
    }
}

fn imply_type(schema: &mut Map<String, Value>) {
    let has_any = |keywords: &[&str]| keywords.iter().any(|&name| schema.contains_key(name));
    let implied = IMPLIED_TYPES.iter().find(|(_, keywords)| has_any(keywords));
    if let Some((name, _)) = implied.filter(|_| !has_any(&["type", "enum", "const"])) {
        schema.insert("type".into(), (*name).into());
    }
}

/// Forbids every property but `names`.
fn close(schema: &mut Map<String, Value>, names: Vec<String>) {
    if let Value::Object(properties) = schema.entry("properties").or_insert(json!({})) {
        for name in names {
            properties.entry(name).or_insert(true.into());
        }
    }
    schema.insert("additionalProperties".into(), false.into());
}
