//! Calibration rescues biased keys, runs once, and can be stored.

use std::sync::{Arc, Mutex};

use llama::{Calibration, Cancel, ContextOptions, Defer, Error, KvCache, KvType};
use llama_testkit::{Kind, Synthetic};

use crate::loss::limits;
use crate::{
    context, distance, every_cache, fresh_continuation, load, model, options, stock, tokens,
};

/// Options that record each report of progress.
fn watched(cache: KvCache) -> (ContextOptions, impl Fn() -> Vec<f32>) {
    let reports = Arc::new(Mutex::new(Vec::new()));
    let sink = reports.clone();
    let options = options(cache).progress(move |fraction| sink.lock().unwrap().push(fraction));
    (options, move || {
        std::mem::take(&mut *reports.lock().unwrap())
    })
}

#[test]
fn large_key_biases_are_right_by_default() {
    let (model, held) = (model(Kind::KeyBias), tokens(300, 1));
    let expected = fresh_continuation(&model, &stock(), &held);
    let loss = |cache: &KvCache| distance(&fresh_continuation(&model, cache, &held), &expected);
    limits(1.45, 0.82).check("key bias", every_cache(), loss);
    let q4 = KvCache::new(KvType::Q4_0);
    assert!(loss(&q4) * 3.0 < loss(&q4.clone().stock()).min(loss(&q4.clone().no_calibration())));
}

#[test]
fn it_runs_once_for_each_range_and_is_deterministic() {
    let (model, again) = (model(Kind::Llama), model(Kind::Llama));
    let (watched, reports) = watched(KvType::Fit3.into());
    model.context(&watched).unwrap();
    let first = reports();
    assert!(
        first.len() > 2 && first.is_sorted() && first.ends_with(&[1.0]),
        "{first:?}"
    );
    model
        .context(
            &watched
                .clone()
                .context_size(400)
                .kv_cache(KvType::Q4_0.into()),
        )
        .unwrap();
    assert!(reports().is_empty());
    let longer = model.calibrate(&watched.clone().context_size(513)).unwrap();
    assert_eq!((longer.positions(), reports()), (1024, first));
    assert_eq!(
        model.calibrate(&watched).unwrap(),
        again
            .calibrate(&options(KvType::Iso3).micro_batch(7))
            .unwrap()
    );
}

#[test]
fn it_can_be_cancelled() {
    let (model, cancel) = (model(Kind::Llama), Cancel::new());
    let stop = cancel.clone();
    let cancelling = options(KvType::Fit3)
        .cancel(&cancel)
        .progress(move |_| stop.cancel());
    assert!(matches!(model.context(&cancelling), Err(Error::Cancelled)));
    context(&model, KvType::Fit3);
}

#[test]
fn a_stored_calibration_gives_the_same_logits_and_serves_only_its_model() {
    let (model, folder, held) = (
        model(Kind::Llama),
        tempfile::tempdir().unwrap(),
        tokens(100, 1),
    );
    let (path, automatic) = (
        folder.path().join("calibration"),
        KvCache::new(KvType::Fit3).defer(Defer::Off),
    );
    model
        .calibrate(&options(KvType::F16))
        .unwrap()
        .save(&path)
        .unwrap();
    let given = automatic
        .clone()
        .calibration(Calibration::load(&path).unwrap());
    assert_eq!(
        fresh_continuation(&model, &given, &held),
        fresh_continuation(&model, &automatic, &held)
    );

    let other = load(&Synthetic::new(Kind::Llama).seed(1));
    assert!(
        other
            .context(&options(given.clone()))
            .unwrap_err()
            .to_string()
            .contains("another model")
    );
    assert!(
        model
            .context(&options(given).context_size(513))
            .unwrap_err()
            .to_string()
            .contains("up to 512")
    );
}

#[test]
fn a_folder_spares_later_runs_and_is_mended() {
    let folder = tempfile::tempdir().unwrap();
    let (options, reports) =
        watched(KvCache::new(KvType::Fit3).calibration_folder(folder.path().join("new")));
    let calibrates = || {
        model(Kind::Llama).context(&options).unwrap();
        !reports().is_empty()
    };
    assert_eq!([calibrates(), calibrates()], [true, false]);
    let file = folder
        .path()
        .join("new")
        .read_dir()
        .unwrap()
        .next()
        .unwrap()
        .unwrap();
    std::fs::write(file.path(), "damaged").unwrap();
    assert_eq!([calibrates(), calibrates()], [true, false]);
}
