//! Files that a release wrote still open, and continue as they did. They are never rewritten; with
//! `WRITE_GOLDEN` set, those that are missing are added.

use std::fs;
use std::path::{Path, PathBuf};

use llama::{Calibration, Defer, KvCache, KvType, ModelOptions, Restored, Token};
use llama_testkit::{Kind, Synthetic};
use serde_json::Value;

use crate::fuzz::parts;
use crate::identity::{proved, with_header};
use crate::loss::usual_loss;
use crate::{assert_near, context, every_cache, logits, options, prefill, stock};

fn golden(name: &str, write: impl FnOnce(&Path)) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/kv/golden")
        .join(name);
    if !path.exists() && std::env::var_os("WRITE_GOLDEN").is_some() {
        write(&path);
    }
    path
}

fn golden_logits(name: &str, compute: impl FnOnce() -> Vec<f32>) -> Vec<f32> {
    let write = |path: &Path| fs::write(path, bytemuck::cast_slice(&compute())).unwrap();
    let bytes = fs::read(golden(name, write)).unwrap();
    let floats = bytes.as_chunks().0.iter().copied();
    floats.map(f32::from_le_bytes).collect()
}

/// A state as the pinned llama.cpp would have saved it, so that its rows are read after the pin moves.
fn at_this_pin(state: &[u8]) -> Vec<u8> {
    with_header(state, |header| {
        header["settings"]["llama.cpp"] = llama::UPSTREAM.into();
    })
}

/// The revision of the rows' format that a state has.
fn revision(state: &[u8]) -> Value {
    serde_json::from_slice::<Value>(&parts(state).0).unwrap()["settings"]["revision"].take()
}

#[test]
fn version_1_opens_and_continues_as_it_did() {
    let tiny = Synthetic::new(Kind::Llama)
        .layers(1)
        .heads(1, 1)
        .width(32)
        .feed_forward(32)
        .vocabulary(260);
    let model = ModelOptions::new()
        .gpu_layers(0)
        .open(golden("tiny.gguf", |path| tiny.write(path).unwrap()))
        .unwrap();
    let calibrate = |path: &Path| {
        model
            .calibrate(&options(KvType::F16))
            .unwrap()
            .save(path)
            .unwrap()
    };
    let calibration =
        Calibration::from_bytes(&proved(&golden("v1.calibration", calibrate))).unwrap();

    let packed = every_cache().map(|cache| (cache.keys().to_string(), cache.defer(Defer::Off)));
    let deferred = (
        "fit3-deferred".into(),
        KvCache::new(KvType::Fit3).defer(Defer::Prompt),
    );
    let ours = packed
        .chain([deferred])
        .map(|(name, cache)| (name, cache.calibration(calibration.clone())));
    let text: Vec<Token> = (0..48).map(|index| 3 + index * 37 % 256).collect();
    let (held, next) = text.split_at(40);
    let exact = golden_logits("v1.logits", || {
        let mut context = context(&model, stock());
        prefill(&mut context, 0, held);
        logits(&mut context, 0, next)
    });
    for (name, cache) in ours.chain([("stock".into(), KvCache::new(KvType::Q4_0).stock())]) {
        let path = golden(&format!("v1-{name}.state"), |path| {
            let mut context = context(&model, cache.clone());
            prefill(&mut context, 0, held);
            context.save_to(0, path).unwrap();
        });
        let resume = |state: &[u8], cache: KvCache| {
            let mut context = context(&model, cache);
            let restored = context.restore(0, state).unwrap();
            assert_eq!(context.tokens(0).unwrap(), held, "{name}");
            (restored, logits(&mut context, 0, next))
        };
        let state = fs::read(&path).unwrap();

        // The file does not prove which model saved it, so its tokens are evaluated again.
        let (restored, found) = resume(&state, KvType::F16.into());
        assert_ne!(restored, Restored::Loaded, "{name}");
        assert_near(&found, &exact, 0.002, &name);

        // Its rows may be given up only by raising their revision.
        if revision(&state) == revision(&context(&model, cache.clone()).save(0).unwrap()) {
            let (restored, found) = resume(&at_this_pin(&proved(&path)), cache.clone());
            assert_eq!(restored, Restored::Loaded, "{name}");
            let expected = golden_logits(&format!("v1-{name}.logits"), || found.clone());
            // Instruction sets round differently, and may flip a new token's codes: up to 0.11 of the loss.
            let loss = usual_loss(&cache);
            let limit = loss.min(0.02).max(0.2 * loss);
            assert_near(&found, &expected, limit, &name);
        }
    }
}
