//! Models that differ in one byte share nothing that is stored.

use std::fs;
use std::path::{Path, PathBuf};

use llama::{
    Calibration, Context, ContextOptions, Error, KvCache, KvType, Model, ModelOptions, Restored,
};
use llama_testkit::{Kind, Synthetic};
use serde_json::{Map, Value};
use tempfile::TempDir;

use crate::fuzz::{parts, seal};
use crate::{context, continuation, fresh_continuation, options, prefill, tokens};

/// Users' files hold digests, so the method must keep giving this one.
const TINY_DIGEST: u64 = 9_502_758_625_009_311_778;

/// Stored data with its JSON header edited.
pub fn with_header(stored: &[u8], edit: impl FnOnce(&mut Map<String, Value>)) -> Vec<u8> {
    let (header, payload) = parts(stored);
    let mut header = serde_json::from_slice(&header).unwrap();
    edit(&mut header);
    let header = serde_json::to_vec(&header).unwrap();
    let length = (header.len() as u64).to_le_bytes();
    seal([&stored[..12], &length, &header, &payload].concat())
}

fn header_field(stored: &[u8], name: &str) -> Value {
    serde_json::from_slice::<Value>(&parts(stored).0).unwrap()[name].take()
}

/// A golden file with the digest of `tiny.gguf`, so that what the model computed is used.
pub fn proved(path: &Path) -> Vec<u8> {
    with_header(&fs::read(path).unwrap(), |header| {
        header.insert("digest".into(), TINY_DIGEST.into());
    })
}

/// The form that release 0.1.0 wrote.
pub fn without_digest(stored: &[u8]) -> Vec<u8> {
    with_header(stored, |header| {
        drop(header.shift_remove("digest").unwrap())
    })
}

/// Two files that differ in the sign of one f16 or f32 weight, which no sample meets.
fn twins(file: &Path) -> (TempDir, [PathBuf; 2]) {
    let folder = tempfile::tempdir().unwrap();
    let paths = ["first.gguf", "second.gguf"].map(|name| folder.path().join(name));
    let mut bytes = fs::read(file).unwrap();
    fs::write(&paths[0], &bytes).unwrap();
    let last = bytes.len() - 1;
    bytes[last] ^= 0x80;
    fs::write(&paths[1], &bytes).unwrap();
    (folder, paths)
}

fn twin_models() -> (TempDir, [PathBuf; 2]) {
    twins(&Synthetic::new(Kind::Llama).file())
}

fn open(path: impl AsRef<Path>) -> Model {
    ModelOptions::new().gpu_layers(0).open(path).unwrap()
}

fn filled(model: &Model, options: &ContextOptions) -> Context {
    let mut context = model.context(options).unwrap();
    prefill(&mut context, 0, &tokens(20, 1));
    context
}

fn state_of(model: &Model) -> Vec<u8> {
    filled(model, &options(KvType::F16)).save(0).unwrap()
}

fn restore(model: &Model, state: &[u8]) -> llama::Result<Restored> {
    context(model, KvType::F16).restore(0, state)
}

#[track_caller]
fn assert_foreign<T: std::fmt::Debug>(result: llama::Result<T>) {
    let error = result.unwrap_err();
    assert!(matches!(error, Error::Stored { .. }), "{error}");
    assert!(error.to_string().contains("another model"), "{error}");
}

#[test]
fn a_twin_refuses_states_and_calibrations() {
    let (folder, paths) = twin_models();
    let [first, second] = paths.each_ref().map(open);
    let state = state_of(&first);
    assert_eq!(
        header_field(&state, "model"),
        header_field(&state_of(&second), "model")
    );
    assert_foreign(restore(&second, &state));

    let copy = folder.path().join("copy.gguf");
    fs::copy(&paths[0], &copy).unwrap();
    assert_eq!(restore(&open(copy), &state).unwrap(), Restored::Loaded);

    let calibrations = folder.path().join("calibrations");
    let cached = options(KvCache::new(KvType::Fit3).calibration_folder(&calibrations));
    let calibration = first.calibrate(&cached).unwrap();
    second.calibrate(&cached).unwrap();
    assert_eq!(calibrations.read_dir().unwrap().count(), 2);
    assert_foreign(second.context(&options(
        KvCache::new(KvType::Fit3).calibration(calibration),
    )));
}

#[test]
fn what_has_no_digest_is_evaluated_again() {
    let (_folder, paths) = twin_models();
    let [first, second] = paths.map(open);
    let mut restored = context(&second, KvType::F16);
    let outcome = restored.restore(0, &without_digest(&state_of(&first)));
    assert!(matches!(outcome, Ok(Restored::Rebuilt { reason }) if reason.contains("prove")));
    assert_eq!(
        continuation(&mut restored, 0),
        continuation(&mut filled(&second, &options(KvType::F16)), 0)
    );

    // Statistics of other weights under the twins' fingerprint would show in the logits.
    let fit3 = KvCache::new(KvType::Fit3).defer(llama::Defer::Off);
    let other = open(Synthetic::new(Kind::KeyBias).file());
    let foreign = other.calibrate(&options(fit3.clone())).unwrap().to_bytes();
    let fingerprint = header_field(&state_of(&first), "model");
    let old = with_header(&without_digest(&foreign), |header| {
        header["model"] = fingerprint
    });
    let calibration = Calibration::from_bytes(&old).unwrap();
    assert!(calibration.to_bytes() == old);
    let given = options(fit3.clone().calibration(calibration));
    assert_eq!(
        continuation(&mut filled(&second, &given), 0),
        continuation(&mut filled(&second, &options(fit3)), 0)
    );
}

#[test]
fn what_0_1_0_stored_opens_without_a_digest() {
    let golden = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/kv/golden");
    let model = open(golden.join("tiny.gguf"));
    assert_eq!(header_field(&state_of(&model), "digest"), TINY_DIGEST);
    let calibration = Calibration::load(golden.join("v1.calibration")).unwrap();
    let cache = KvCache::new(KvType::Fit3).calibration(calibration);
    let mut restored = context(&model, cache.clone());
    let outcome = restored.restore_from(0, golden.join("v1-fit3.state"));
    assert!(matches!(outcome, Ok(Restored::Rebuilt { .. })));
    let held = restored.tokens(0).unwrap().to_vec();
    assert_eq!(held.len(), 40);
    assert_eq!(
        continuation(&mut restored, 0),
        fresh_continuation(&model, &cache, &held)
    );
}

#[test]
fn a_twin_adapter_rebuilds_a_state() {
    let synthetic = Synthetic::new(Kind::Llama).width(256);
    let (model, (_folder, paths)) = (open(synthetic.file()), twins(&synthetic.adapter_file()));
    let [mut first, mut second] = paths.map(|path| {
        let adapter = model.load_adapter(path).unwrap();
        filled(&model, &options(KvType::F16).adapter(&adapter, 1.0))
    });
    let state = first.save(0).unwrap();
    assert_eq!(first.restore(0, &state).unwrap(), Restored::Loaded);
    let outcome = second.restore(0, &state);
    assert!(matches!(outcome, Ok(Restored::Rebuilt { reason }) if reason.contains("adapters")));
}

#[cfg(unix)]
#[test]
fn the_identity_is_that_of_the_loaded_bytes() {
    let (_folder, [path, twin]) = twin_models();
    let (state, replaced, touched) = (state_of(&open(&path)), open(&path), open(&twin));
    fs::rename(&twin, &path).unwrap();
    assert_eq!(restore(&replaced, &state).unwrap(), Restored::Loaded);

    let file = fs::File::options().write(true).open(&path).unwrap();
    file.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(header_field(&state_of(&touched), "digest"), Value::Null);
}
