//! Context shift and calibration use the RoPE that each layer has in the model's graph.

use std::ops::Range;

use llama::{
    Calibration, Cancel, ContextOptions, Defer, Error, KvCache, KvType, Model, ModelOptions,
};
use llama_testkit::{Kind, RopeKind, Synthetic};

use crate::identity::without_digest;
use crate::{assert_near, continuation, distance, options, prefill, stock, tokens};

fn open(file: impl AsRef<std::path::Path>) -> Model {
    ModelOptions::new().gpu_layers(0).open(file).unwrap()
}

/// Whether a shift evaluates no token, which a cancelled context would refuse to do.
fn shifts_in_place(model: &Model, options: &ContextOptions) -> bool {
    let (mut context, cancel) = (model.context(options).unwrap(), Cancel::new());
    prefill(&mut context, 0, &tokens(8, 1));
    context.set_cancel(&cancel);
    cancel.cancel();
    match context.shift(0, 2..4) {
        Err(Error::Cancelled) => false,
        shifted => shifted.map(|()| true).unwrap(),
    }
}

#[test]
fn a_shifted_cache_matches_a_fresh_one() {
    let packed = KvCache::new(KvType::Q8_0).defer(Defer::Window(16));
    let caches = [
        (KvType::F16.into(), 0.01),
        (packed.no_calibration(), 0.03),
        (stock(), 0.01),
    ];
    for (kind, layer) in RopeKind::ALL
        .into_iter()
        .flat_map(|kind| [(kind, 0), (kind, 3)])
    {
        let model = open(kind.file(layer));
        // LongRoPE has its short factors in one, and its long ones in the other.
        let size = if layer == 0 { 512 } else { 1024 };
        for (cache, limit) in caches.clone() {
            let options = options(cache.clone()).context_size(size);
            let [mut shifted, mut fresh] = [(); 2].map(|()| model.context(&options).unwrap());
            prefill(&mut shifted, 0, &tokens(100, 1));
            shifted.shift(0, 10..47).unwrap();
            prefill(&mut fresh, 0, shifted.tokens(0).unwrap());
            let [shifted, fresh] =
                [shifted, fresh].map(|mut context| continuation(&mut context, 0));
            assert_near(&shifted, &fresh, limit, (kind, layer, cache));
        }
    }
}

#[test]
fn tokens_are_evaluated_again_only_where_a_shift_would_be_wrong() {
    for kind in RopeKind::ALL {
        let model = open(kind.file(0));
        let ours = shifts_in_place(&model, &options(KvType::F16));
        assert_eq!(ours, kind != RopeKind::Hunyuan, "{kind:?}");
        assert!(!shifts_in_place(&model, &options(stock())), "{kind:?}");
    }
    for kind in Kind::ALL
        .into_iter()
        .filter(|kind| !kind.has_recurrent_state())
    {
        let model = open(Synthetic::new(kind).file());
        for cache in [KvType::F16.into(), stock()] {
            assert!(shifts_in_place(&model, &options(cache)), "{kind:?}");
        }
    }
}

/// The mean, deviation and weight of some channels of the first head's keys, in the `index`th
/// layer that has a cache. A stored calibration ends with those of each layer, and a checksum.
fn statistics(
    calibration: &Calibration,
    layers: usize,
    channels_a_layer: usize,
    index: usize,
    channels: Range<usize>,
) -> Vec<f32> {
    let bytes = calibration.to_bytes();
    let layer = &bytes[bytes.len() - 8 - 12 * (layers - index) * channels_a_layer..];
    let floats = layer[12 * channels.start..12 * channels.end].as_chunks().0;
    floats.iter().copied().map(f32::from_le_bytes).collect()
}

fn calibrations(model: &Model, sizes: [usize; 2]) -> [Calibration; 2] {
    sizes.map(|size| {
        model
            .calibrate(&options(KvType::F16).context_size(size))
            .unwrap()
    })
}

/// Calibration spreads keys over the positions, which changes only the channels that rotate.
#[test]
fn calibration_rotates_only_what_the_model_does() {
    use RopeKind::{Cohere2, Exaone4, GraniteSwa, Llama4, LongRope, SmolLm3};
    for kind in [SmolLm3, Llama4, Cohere2, Exaone4, GraniteSwa, LongRope] {
        let both = calibrations(&open(kind.file(0)), [1024, 4096]);
        let layers = if kind == Exaone4 { 64 } else { 4 };
        let change = |layer, channels: Range<usize>| {
            let [short, long] = both
                .each_ref()
                .map(|one| statistics(one, layers, 128, layer, channels.clone()));
            distance(&short, &long)
        };
        let still = match kind {
            GraniteSwa | LongRope => change(0, 16..32),
            _ => change(3, 0..64),
        };
        let rotating = change(0, 0..16);
        assert!(
            still < 1e-3 && rotating > 0.01,
            "{kind:?}: {still}, {rotating}"
        );
    }

    let lfm2 = Synthetic::new(Kind::HybridSlidingWindow);
    let model = open(lfm2.edited_file(|header| header.set("lfm2.rope.freq_base", 1e30)));
    let [short, long] =
        calibrations(&model, [1024, 4096]).map(|one| statistics(&one, 1, 256, 0, 16..32));
    assert_near(&short, &long, 1e-3, "lfm2");
}

/// Statistics over other positions stand in for those that release 0.1.0 took with the wrong RoPE.
#[test]
fn a_calibration_of_0_1_0_is_made_again() {
    for kind in RopeKind::ALL {
        let model = open(kind.file(0));
        let cache = KvCache::new(KvType::Fit2).defer(Defer::Off);
        let logits = |cache| crate::fresh_continuation(&model, &cache, &tokens(50, 1));
        let given = |bytes: &[u8]| {
            logits(
                cache
                    .clone()
                    .calibration(Calibration::from_bytes(bytes).unwrap()),
            )
        };
        let [_, wrong] = calibrations(&model, [512, 4096]).map(|one| one.to_bytes());
        let right = logits(cache.clone());
        assert!(given(&without_digest(&wrong)) == right, "{kind:?}");
        // One of today's is used, unless it has LongRoPE's other factors.
        assert_eq!(
            given(&wrong) == right,
            kind == RopeKind::LongRope,
            "{kind:?}"
        );
    }
}
