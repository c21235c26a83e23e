//! Saving and restoring sequences.

use llama::{Context, Defer, Error, KvCache, KvType, Model, Restored};
use llama_testkit::{Kind, Synthetic};

use crate::fuzz::seal;
use crate::{
    ROUNDING, assert_near, context, continuation, every_cache, fresh_continuation, load, model,
    one_layer, options, prefill, stock, tokens,
};

/// Saves sequence 1 after `edit`, and restores it as sequence 0 of another context.
fn assert_round_trip(model: &Model, cache: &KvCache, edit: impl Fn(&mut Context)) {
    let [mut first, mut second] = [(); 2].map(|()| {
        model
            .context(&options(cache.clone()).sequences(2).micro_batch(64))
            .unwrap()
    });
    prefill(&mut first, 1, &tokens(333, 1));
    edit(&mut first);
    prefill(&mut second, 0, &tokens(70, 2));
    let state = first.save(1).unwrap();
    assert_eq!(
        second.restore(0, &state).unwrap(),
        Restored::Loaded,
        "{cache:?}"
    );
    assert_eq!(second.tokens(0).unwrap(), first.tokens(1).unwrap());
    assert_eq!(second.has_deferred_keys(), first.has_deferred_keys());
    // Cells move to other tiles, in which weights round differently.
    assert_near(
        &continuation(&mut second, 0),
        &continuation(&mut first, 1),
        ROUNDING,
        (model.description(), cache),
    );
}

#[test]
fn every_type_round_trips() {
    let model = one_layer();
    for cache in every_cache().chain([stock(), KvCache::new(KvType::Q4_0).stock()]) {
        assert_round_trip(&model, &cache, |_| {});
        assert_round_trip(&model, &cache, |context| context.shift(1, 5..50).unwrap());
    }
    assert_round_trip(&model, &KvType::Fit3.into(), |context| {
        context.clear(1).unwrap()
    });
}

#[test]
fn every_kind_round_trips_before_and_after_conversion() {
    for kind in Kind::ALL {
        let cache = match kind {
            Kind::Mla => KvCache::default(),
            _ => KvCache::new(KvType::Q8_0).defer(Defer::Prompt),
        };
        assert_round_trip(&model(kind), &cache, |_| {});
        assert_round_trip(&model(kind), &cache, |context| {
            context.convert_deferred_keys().unwrap()
        });
    }
}

#[test]
fn deferred_keys_restore_into_a_converted_cache() {
    let (model, held, cache) = (one_layer(), tokens(200, 1), KvCache::new(KvType::Fit3));
    let mut context = model
        .context(&options(cache.clone().defer(Defer::Prompt)).sequences(2))
        .unwrap();
    prefill(&mut context, 0, &held);
    let state = context.save(0).unwrap();
    context.convert_deferred_keys().unwrap();
    assert_eq!(context.restore(1, &state).unwrap(), Restored::Loaded);
    assert_near(
        &continuation(&mut context, 1),
        &fresh_continuation(&model, &cache, &held),
        1e-3,
        "converted",
    );
}

#[test]
fn other_settings_rebuild_from_the_tokens() {
    let (model, held, fit3) = (one_layer(), tokens(200, 1), KvCache::new(KvType::Fit3));
    let (mut saved, folder) = (context(&model, fit3.clone()), tempfile::tempdir().unwrap());
    let path = folder.path().join("state");
    prefill(&mut saved, 0, &held);
    saved.save_to(0, &path).unwrap();
    for (cache, setting) in [
        (KvCache::new(KvType::Fit4), "types"),
        (fit3.clone().defer(Defer::Off), "window"),
        (fit3.no_calibration(), "calibration"),
    ] {
        let mut context = context(&model, cache.clone());
        let restored = context.restore_from(0, &path).unwrap();
        assert!(
            matches!(&restored, Restored::Rebuilt { reason } if reason.contains(setting)),
            "{restored:?}"
        );
        assert_eq!(
            continuation(&mut context, 0),
            fresh_continuation(&model, &cache, &held)
        );
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn a_refused_state_names_its_fault_and_changes_nothing() {
    let (model, held, cache) = (one_layer(), tokens(100, 1), KvCache::new(KvType::Fit3));
    let saved = |model: &Model, count| {
        let mut context = model
            .context(&options(cache.clone()).context_size(1024))
            .unwrap();
        prefill(&mut context, 0, &tokens(count, 2));
        context.save(0).unwrap()
    };
    let whole = saved(&model, 50);
    let (mut altered, mut newer) = (whole.clone(), whole[..whole.len() - 8].to_vec());
    altered[whole.len() / 2] ^= 1;
    newer[8] += 1;
    let mut context = context(&model, cache.clone());
    prefill(&mut context, 0, &held);
    for (state, fault) in [
        (vec![], "empty"),
        (whole[..5].to_vec(), "truncated"),
        (whole[..whole.len() - 1].to_vec(), "truncated"),
        (altered, "altered"),
        (seal(newer), "later release"),
        (
            model.calibrate(&options(KvType::F16)).unwrap().to_bytes(),
            "other kind",
        ),
        (
            saved(&load(&Synthetic::new(Kind::Llama).layers(1).seed(1)), 50),
            "another model",
        ),
        (saved(&model, 513), "do not fit"),
    ] {
        let error = context.restore(0, &state).unwrap_err().to_string();
        assert!(error.contains(fault), "{error}");
    }
    assert!(matches!(
        context.restore(1, &whole),
        Err(Error::InvalidArgument(_))
    ));
    assert_eq!(
        continuation(&mut context, 0),
        fresh_continuation(&model, &cache, &held)
    );
}

#[test]
fn a_longrope_state_is_rebuilt_across_the_original_context() {
    for (scaling, is_loaded) in [("longrope", false), ("yarn", true)] {
        let file = Synthetic::new(Kind::Llama).layers(1).edited_file(|header| {
            header.set("llama.rope.scaling.type", scaling);
            header.set("llama.rope.scaling.original_context_length", 512u32);
        });
        let model = Model::open(file).unwrap();
        let sized = |size| {
            model
                .context(&options(KvType::F16).context_size(size))
                .unwrap()
        };
        let mut short = sized(256);
        prefill(&mut short, 0, &tokens(9, 1));
        let state = short.save(0).unwrap();
        let loads = |size| sized(size).restore(0, &state).unwrap() == Restored::Loaded;
        assert_eq!([loads(512), loads(513)], [true, is_loaded], "{scaling}");
    }
}
