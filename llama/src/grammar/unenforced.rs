//! Finds the keywords of a JSON schema that llama.cpp's grammar leaves out without a word.

use serde_json::Value;

use super::gbnf::MAX_REPEATS;
use super::schema::{BOUNDS, Node, has_type};

const NEVER_ENFORCED: [&str; 11] = [
    "contains",
    "dependentRequired",
    "dependentSchemas",
    "if",
    "maxProperties",
    "minProperties",
    "multipleOf",
    "not",
    "patternProperties",
    "propertyNames",
    "uniqueItems",
];

/// Those of one node, without its children's.
pub(super) fn keywords(node: &Node) -> Vec<&'static str> {
    let has = |keyword: &str| node.contains_key(keyword);
    let mut found = NEVER_ENFORCED.to_vec();
    if has_type(node, "number") {
        found.extend(BOUNDS);
    }
    // Of these, only the first that a node has is read.
    if has("oneOf") || has("anyOf") {
        found.extend(["properties", "allOf"]);
    } else if has("properties") {
        found.push("allOf");
    }
    if has("pattern") {
        found.extend(["minLength", "maxLength"]);
    } else {
        let count = |keyword: &str| node.get(keyword).and_then(Value::as_u64);
        let is_too_many = |keyword: &&str| count(keyword) > Some(MAX_REPEATS as u64);
        found.extend(["maxLength", "maxItems"].into_iter().filter(is_too_many));
    }
    let describes = |name: &Value| node.get("properties")?.get(name.as_str()?);
    let required = node.get("required").and_then(Value::as_array);
    if required.is_some_and(|names| names.iter().any(|name| describes(name).is_none())) {
        found.push("required");
    }
    found.retain(|keyword| has(keyword));
    found
}

#[test]
fn only_what_is_left_out_is_named() {
    use serde_json::json;

    for (schema, expected) in [
        (json!({"type": "integer", "minimum": 1}), &[][..]),
        (
            json!({"type": ["number", "null"], "minimum": 1}),
            &["minimum"],
        ),
        (
            json!({"properties": {}, "oneOf": [], "not": {}}),
            &["not", "properties"],
        ),
        (json!({"properties": {}, "allOf": []}), &["allOf"]),
        (json!({"properties": {"a": {}}, "required": ["a"]}), &[]),
        (json!({"required": ["a"]}), &["required"]),
        (json!({"maxLength": 2000}), &[]),
        (json!({"maxLength": 2001}), &["maxLength"]),
        (json!({"maxLength": 9, "pattern": "^a+$"}), &["maxLength"]),
    ] {
        assert_eq!(keywords(schema.as_object().unwrap()), expected, "{schema}");
    }
}
