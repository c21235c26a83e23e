//! What the tests that mutate good input share.

use fastrand::Rng;
use serde_json::{Value, json};

/// How many cases to try: `FUZZ_CASES`, or else `usual`.
pub fn cases(usual: u64) -> u64 {
    let asked = std::env::var("FUZZ_CASES").ok();
    asked.map_or(usual, |cases| {
        cases.parse().expect("FUZZ_CASES is a number")
    })
}

fn odd_value(rng: &mut Rng) -> Value {
    let values = json!([
        null, true, false, -1, 0, 1, 2, 3, 31, 259, 288, 65_536, 4_000_000, u32::MAX, u64::MAX,
        0.5, 1e-45, 1e30, "", " ", "\0", "a\0b", "a", "../x", "▁", "<s>", "<0x41>", "[CLS]", "F16",
        "Sequence", "yarn", [], [0], [1, 1, 1], [[]], {}, {"type": "yarn", "factor": 1e30}
    ]);
    rng.choice(values.as_array().unwrap()).unwrap().clone()
}

/// Replaces, removes or renames one node. Shallow nodes are as likely as the many deep ones.
pub fn mutate_json(value: &mut Value, rng: &mut Rng) {
    match value {
        Value::Object(map) if !map.is_empty() && rng.u8(..12) > 0 => {
            let key = rng.choice(map.keys()).unwrap().clone();
            match rng.u8(..8) {
                0 => drop(map.remove(&key)),
                1 => {
                    let moved = map.remove(&key).unwrap();
                    map.insert(odd_value(rng).as_str().unwrap_or("x").into(), moved);
                }
                _ => mutate_json(&mut map[&key], rng),
            }
        }
        Value::Array(items) if !items.is_empty() && rng.u8(..4) > 0 => {
            mutate_json(rng.choice(items).unwrap(), rng);
        }
        _ => *value = odd_value(rng),
    }
}
