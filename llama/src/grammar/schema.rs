//! Puts JSON schemas in the form that llama.cpp reads.

use schemars::transform::{RecursiveTransform, ReplaceBoolSchemas, Transform};
use schemars::{JsonSchema, Schema};
use serde_json::{Map, Value};

use super::{pattern, unenforced};
use crate::error::require;
use crate::{Error, Result};

/// Native code walks JSON by recursion.
const MAX_DEPTH: usize = 64;
const MAX_BYTES: usize = 1 << 20;
const ROOT: &str = "#/$defs/__root";
pub(super) const BOUNDS: [&str; 4] = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];

pub(super) type Node = Map<String, Value>;

pub(crate) fn schema_of<T: JsonSchema>() -> Value {
    let mut schema = schemars::schema_for!(T);
    // A tool's schema is part of the prompt, where these two only cost tokens.
    schema.remove("$schema");
    schema.remove("title");
    schema.to_value()
}

pub(crate) fn require_shallow(what: &str, value: &Value) -> Result<()> {
    fn fits(value: &Value, depth: usize) -> bool {
        match value {
            Value::Array(items) => depth > 0 && items.iter().all(|item| fits(item, depth - 1)),
            Value::Object(map) => depth > 0 && map.values().all(|item| fits(item, depth - 1)),
            _ => true,
        }
    }
    require!(
        fits(value, MAX_DEPTH),
        "{what} nests deeper than {MAX_DEPTH} levels"
    );
    Ok(())
}

/// Respells what llama.cpp would refuse, such as `true` as a schema or `#` as a reference, or misread.
pub(crate) fn normalize(schema: &Value) -> Result<Value> {
    require_shallow("the JSON schema", schema)?;
    require!(
        schema.to_string().len() <= MAX_BYTES,
        "the JSON schema is larger than 1 MiB"
    );
    let mut schema = Schema::try_from(schema.clone())
        .map_err(|_| Error::InvalidArgument("a JSON schema must be an object".into()))?;
    let mut replace_booleans = ReplaceBoolSchemas::default();
    replace_booleans.skip_additional_properties = true;
    replace_booleans.transform(&mut schema);

    let (mut refers_to_root, mut faults) = (false, Vec::new());
    RecursiveTransform(|node: &mut Schema| {
        let Some(node) = node.as_object_mut() else {
            return;
        };
        if node.get("$ref").is_some_and(|target| target == "#") {
            node.insert("$ref".into(), ROOT.into());
            refers_to_root = true;
        }
        drop_repeated_types(node);
        keep_properties_beside_reference(node);
        unwrap_lone_part(node);
        faults.extend(fit_integer_bounds(node).err());
        for keyword in unenforced::keywords(node) {
            tracing::warn!("the JSON schema's `{keyword}` cannot be enforced while generating");
        }
    })
    .transform(&mut schema);
    faults.into_iter().try_for_each(Err)?;

    let mut schema = schema.to_value();
    if refers_to_root {
        let root = schema.clone();
        if !schema["$defs"].is_object() {
            schema["$defs"] = Map::new().into();
        }
        schema["$defs"]["__root"] = root;
    }
    Ok(schema)
}

/// Not part of [`normalize`], because a model reads the patterns of its tools.
pub(super) fn respell_patterns(schema: &mut Value) {
    let mut respell = RecursiveTransform(|node: &mut Schema| {
        let text = node.get("pattern").and_then(Value::as_str);
        if let Some(spelled) = text.and_then(pattern::respell) {
            node.insert("pattern".into(), spelled.into());
        }
    });
    if let Ok(schema) = schema.try_into() {
        respell.transform(schema);
    }
}

/// llama.cpp copies a node once for each of its types, which nested repeats make exponential.
fn drop_repeated_types(node: &mut Node) {
    if let Some(Value::Array(types)) = node.get_mut("type") {
        let mut seen = std::collections::HashSet::new();
        types.retain(|name| seen.insert(name.to_string()));
    }
}

/// llama.cpp reads nothing beside a `$ref`, which is where the tag of an enum's variant stands.
fn keep_properties_beside_reference(node: &mut Node) {
    if node.contains_key("$ref") && node.contains_key("properties") && !node.contains_key("allOf") {
        let parts = [&["properties", "required"][..], &["$ref"]].map(|keywords| {
            let taken = keywords
                .iter()
                .filter_map(|&keyword| node.shift_remove_entry(keyword));
            Value::Object(taken.collect())
        });
        node.insert("allOf".into(), parts.into_iter().collect());
    }
}

/// llama.cpp takes every `allOf` for an object, but generators wrap any reference in one.
fn unwrap_lone_part(node: &mut Node) {
    let parts = node.get("allOf").and_then(Value::as_array);
    let is_lone =
        parts.is_some_and(|parts| matches!(&parts[..], [part] if part["$ref"].is_string()));
    let has_more = ["anyOf", "oneOf", "properties"]
        .iter()
        .any(|&keyword| node.contains_key(keyword));
    if is_lone
        && !has_more
        && let Some(parts) = node.shift_remove("allOf")
    {
        node.insert("anyOf".into(), parts);
    }
}

/// llama.cpp lets a bound wrap round 64 bits, and reads out of bounds if the two are in the wrong order.
fn fit_integer_bounds(node: &mut Node) -> Result<()> {
    if !has_type(node, "integer") {
        return Ok(());
    }
    let (mut least, mut most) = (i128::from(i64::MIN), i128::from(i64::MAX));
    for keyword in BOUNDS {
        let Some(number) = node.get(keyword).and_then(Value::as_number) else {
            continue;
        };
        let round = |how: fn(f64) -> f64| {
            let rounded = || how(number.as_f64().unwrap_or(0.0)) as i128;
            number.as_i128().unwrap_or_else(rounded)
        };
        let (below, above) = (round(f64::floor), round(f64::ceil));
        match keyword {
            "minimum" => least = least.max(above),
            "maximum" => most = most.min(below),
            "exclusiveMinimum" => least = least.max(below.saturating_add(1)),
            _ => most = most.min(above.saturating_sub(1)),
        }
        if below <= i64::MIN.into() || above >= i64::MAX.into() {
            node.shift_remove(keyword);
        }
    }
    require!(
        least <= most,
        "in the JSON schema, no 64-bit integer is at least {least} and at most {most}"
    );
    Ok(())
}

pub(super) fn has_type(node: &Node, name: &str) -> bool {
    match node.get("type") {
        Some(Value::Array(types)) => types.iter().any(|found| found == name),
        found => found.is_some_and(|found| found == name),
    }
}
