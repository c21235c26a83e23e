//! Files that a release wrote still open. They are never rewritten; with `WRITE_GOLDEN` set,
//! those that are missing are added.

use std::path::{Path, PathBuf};

use llama::{Calibration, Defer, KvCache, KvType, ModelOptions, Restored, Token};
use llama_testkit::{Kind, Synthetic};

use crate::identity::proved;
use crate::{
    assert_near, context, continuation, every_cache, fresh_continuation, loss_limit, options,
    prefill,
};

fn golden(name: &str, write: impl FnOnce(&Path)) -> PathBuf {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/kv/golden")
        .join(name);
    if !path.exists() && std::env::var_os("WRITE_GOLDEN").is_some() {
        write(&path);
    }
    path
}

#[test]
fn version_1_opens() {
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
    let held: Vec<Token> = (0..40).map(|index| 3 + index * 37 % 256).collect();
    for (name, cache) in ours.chain([("stock".into(), KvCache::new(KvType::Q4_0).stock())]) {
        let path = golden(&format!("v1-{name}.state"), |path| {
            let mut context = context(&model, cache.clone());
            prefill(&mut context, 0, &held);
            context.save_to(0, path).unwrap();
        });
        let mut context = context(&model, cache.clone());
        // Rows may be given up only for a stated change of their format or of llama.cpp.
        if let Restored::Rebuilt { reason } = context.restore(0, &proved(&path)).unwrap() {
            assert!(
                reason.contains("revision") || reason.contains("llama.cpp"),
                "{name}: {reason}"
            );
        }
        assert_eq!(context.tokens(0).unwrap(), held);
        assert_near(
            &continuation(&mut context, 0),
            &fresh_continuation(&model, &cache, &held),
            loss_limit(&cache) / 2.0,
            name,
        );
    }
}
