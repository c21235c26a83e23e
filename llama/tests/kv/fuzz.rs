//! Seeded mutations of stored data and of names. Each is refused or harmless, and none takes much
//! memory. `FUZZ_CASES` sets how many are tried.

use std::collections::BTreeSet;

use fastrand::Rng;
use llama::{
    Calibration, Context, Defer, Dequantize, Error, KvCache, KvType, Message, Restored, Result,
    ToolCall,
};
use llama_testkit::fuzz::{cases, mutate_json};
use llama_testkit::{Kind, Synthetic};

use crate::{assert_near, continuation, load, model, one_layer, options, prefill, stock, tokens};

/// A few times what the good data takes.
const MEMORY_CAP: u64 = 256 << 10;
/// Where an envelope has the length of its header, and where that header starts.
const LENGTH: std::ops::Range<usize> = 12..20;

/// Appends the checksum.
pub fn seal(mut body: Vec<u8>) -> Vec<u8> {
    body.extend(twox_hash::XxHash3_64::oneshot(&body).to_le_bytes());
    body
}

/// The header and the payload.
pub fn parts(stored: &[u8]) -> (Vec<u8>, Vec<u8>) {
    let length = u64::from_le_bytes(stored[LENGTH].try_into().unwrap()) as usize;
    let (header, payload) = stored[LENGTH.end..stored.len() - 8].split_at(length);
    (header.into(), payload.into())
}

/// Changes the header or the payload, and mends the length and the checksum.
fn forge(stored: &[u8], rng: &mut Rng) -> Vec<u8> {
    let (mut header, mut payload) = parts(stored);
    match rng.u8(..8) {
        0 => damage(&mut header, rng),
        1..3 => {
            let mut json: serde_json::Value = serde_json::from_slice(&header).unwrap();
            match json.get_mut("tokens").and_then(|held| held.as_array_mut()) {
                // Blind mutations seldom leave a valid list of another length.
                Some(held) if rng.u8(..16) == 0 => drop(held.pop()),
                _ => mutate_json(&mut json, rng),
            }
            header = json.to_string().into_bytes();
        }
        _ if payload.starts_with(b"LRS") => payload = forge(&payload, rng),
        _ => (0..rng.u8(1..3)).for_each(|_| damage(&mut payload, rng)),
    }
    let length = match rng.u8(..50) {
        0 => rng.u64(..) >> rng.u8(..64),
        _ => header.len() as u64,
    };
    seal(
        [
            &stored[..LENGTH.start],
            &length.to_le_bytes(),
            &header,
            &payload,
        ]
        .concat(),
    )
}

/// Counts and positions are words, of which most are near the start.
fn damage(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let reach = bytes.len().min(rng.choice([16, 256, usize::MAX]).unwrap());
    let Some(at) = rng.choice(0..reach / 4).map(|word| word * 4) else {
        return;
    };
    let words = [
        0,
        1,
        2,
        11,
        12,
        64,
        513,
        1 << 24,
        i32::MAX,
        i32::MIN,
        -1,
        -2,
    ];
    match rng.u8(..8) {
        0 => bytes.truncate(at),
        1 => drop(bytes.drain(at..at + 4)),
        2 => bytes[at + rng.usize(..4)] ^= 1 << rng.u8(..8),
        _ => bytes[at..at + 4].copy_from_slice(&rng.choice(words).unwrap().to_le_bytes()),
    }
}

/// Rust's allocations are counted. llama.cpp's are not, but it must not have run out.
#[track_caller]
fn capped<T: std::fmt::Debug>(parse: impl FnOnce() -> T) -> T {
    let mut result = None;
    let memory = allocation_counter::measure(|| result = Some(parse()));
    assert!(memory.bytes_max < MEMORY_CAP, "{} bytes", memory.bytes_max);
    assert!(!format!("{result:?}").contains("out of memory"));
    result.unwrap()
}

/// Tries each seed. Every one of the `expected` outcomes must occur, which shows how deep they get.
#[track_caller]
fn fuzz(usual: u64, expected: &[&str], mut attempt: impl FnMut(&mut Rng) -> Result<String>) {
    let mut outcomes = BTreeSet::new();
    for seed in 0..cases(usual) {
        // An abort names no case, so `--nocapture` does.
        println!("seed {seed}");
        let outcome = match attempt(&mut Rng::with_seed(seed)) {
            Err(error @ Error::Poisoned(_)) => panic!("{error}"),
            outcome => outcome.unwrap_or_else(|error| error.to_string()),
        };
        assert!(!outcome.contains("checksum"), "{outcome}");
        outcomes.insert(outcome);
    }
    for part in expected {
        let found = outcomes.iter().any(|outcome| outcome.contains(part));
        assert!(found, "no {part:?} among {outcomes:?}");
    }
}

fn edit(context: &mut Context) -> Result<()> {
    context.feed(0, &tokens(8, 2))?;
    context.shift(0, 2..5)?;
    context.copy(0, 1)?;
    context.truncate(1, 3)?;
    context.feed(1, &[9])?;
    context.clear(1)
}

#[test]
fn saved_states() {
    let windowed = KvCache::new(KvType::Fit3).defer(Defer::Window(4));
    for (kind, cache) in [
        (Kind::Llama, windowed.clone()),
        (Kind::Llama, KvCache::new(KvType::Q8_0).defer(Defer::Prompt)),
        (Kind::Llama, stock()),
        (Kind::SlidingWindow, windowed.clone()),
        (Kind::Hybrid, windowed),
        (Kind::Recurrent, KvCache::default()),
    ] {
        println!("{kind:?} on {cache}");
        let model = load(&Synthetic::new(kind).heads(1, 1).width(32).feed_forward(32));
        let options = options(cache.no_calibration()).sequences(2);
        let mut context = model.context(&options).unwrap();
        prefill(&mut context, 0, &tokens(12, 1));
        let whole = context.save(0).unwrap();
        let expected = [
            "Loaded",
            "read its rows",
            "do not match",
            "saved with",
            "malformed",
        ];
        fuzz(600, &expected, |rng| {
            context.clear(0)?;
            let forged = forge(&whole, rng);
            // Forged rows may hold NaN, which stays in hidden cells even if the state is rebuilt.
            let is_nan = |error: &Error| matches!(error, Error::NotFinite { .. });
            let restored = capped(|| context.restore(0, &forged));
            if restored.as_ref().is_err_and(is_nan) {
                context = model.context(&options)?;
            }
            let restored = restored?;
            // Cells that are in the wrong order are found out only when they are used.
            if let Err(error) = edit(&mut context) {
                assert!(restored == Restored::Loaded || is_nan(&error), "{error}");
                context = model.context(&options)?;
                return Ok(error.to_string());
            }
            Ok(format!("{restored:?}"))
        });
    }
}

/// The first two would stay in the cache for ever, and llama.cpp asserts on the third.
#[test]
fn impossible_cells_are_rebuilt() {
    // Attention: the streams, the cells of the first, and a position. Recurrent: the cells, and
    // each one's position and a zero.
    for (kind, start) in [
        (Kind::Llama, &[2, 9, i32::MAX][..]),
        (Kind::Llama, &[2, 9, -2]),
        (Kind::Recurrent, &[2, 7, 0, 8, 0]),
    ] {
        let options = options(KvType::F16).sequences(2);
        let mut context = model(kind).context(&options).unwrap();
        prefill(&mut context, 0, &tokens(9, 1));
        let mut state = context.save(0).unwrap();
        let expected = continuation(&mut context, 0);
        let at = LENGTH.end + parts(&state).0.len();
        state[at..][..size_of_val(start)].copy_from_slice(bytemuck::cast_slice(start));
        state.truncate(state.len() - 8);
        let restored = context.restore(0, &seal(state)).unwrap();
        assert!(matches!(restored, Restored::Rebuilt { .. }), "{start:?}");
        assert_near(&continuation(&mut context, 0), &expected, 1e-3, start);
    }
}

#[test]
fn saved_chats() {
    let builder = one_layer().chat().context_options(options(KvType::Q8_0));
    let mut chat = builder.system("Rules").max_tokens(2).build().unwrap();
    chat.send("Hi").unwrap().finish().unwrap();
    let call = ToolCall {
        id: "1".into(),
        name: "f".into(),
        arguments: serde_json::json!({"a": [1]}),
    };
    chat.push(Message::tool_result(&call, "2"));
    let whole = chat.save().unwrap();
    let expected = [
        "Loaded",
        "Rebuilt",
        "chat has a malformed",
        "state has a malformed",
    ];
    fuzz(200, &expected, |rng| {
        let forged = forge(&whole, rng);
        let restored: Restored = capped(|| chat.restore(&forged))?;
        chat.send("More")?.finish()?;
        Ok(format!("{restored:?}"))
    });
}

#[test]
fn calibrations() {
    let model = one_layer();
    let whole = model.calibrate(&options(KvType::F16)).unwrap().to_bytes();
    let expected = [
        "used",
        "fewer channels",
        "not numbers",
        "another model",
        "does not fit",
    ];
    fuzz(1500, &expected, |rng| {
        let forged = forge(&whole, rng);
        let calibration = capped(|| Calibration::from_bytes(&forged))?;
        let cache = KvCache::new(
            rng.choice([KvType::Fit3, KvType::Q4_0, KvType::Turbo4])
                .unwrap(),
        );
        let cache = cache.defer(Defer::Off).calibration(calibration);
        continuation(&mut model.context(&options(cache))?, 0);
        Ok("used".into())
    });
}

#[test]
fn names() {
    let long = "é\0".repeat(1 << 20);
    let odd = [
        "/", "/", " ", "\r\n", "\u{feff}", "_", "İ", "-1", "64", "prompt", "never",
    ];
    let names = KvType::ALL
        .iter()
        .flat_map(|kind| kind.names().iter().copied());
    let parts: Vec<&str> = names.chain(odd.repeat(4)).chain([&*long]).collect();
    fuzz(2000, &["Window", "Never", "q8_0", "/", "unknown"], |rng| {
        let mut text = String::new();
        for _ in 0..rng.u8(..4) {
            text += rng.choice(&parts).unwrap();
        }
        let defer = capped(|| text.parse::<Defer>()).ok();
        let dequantize = capped(|| text.parse::<Dequantize>()).ok();
        if defer.is_some() || dequantize.is_some() {
            return Ok(format!("{defer:?} {dequantize:?}"));
        }
        let cache = capped(|| text.parse::<KvCache>())?;
        assert_eq!(cache.to_string().to_uppercase().parse::<KvCache>()?, cache);
        Ok(cache.to_string())
    });
}
