//! Whole models on a GPU give the CPU's logits. `scripts/check vulkan` runs this on software Vulkan.

use std::ffi::{CStr, CString};
use std::path::Path;

use llama::{
    AttentionPath, Batch, Context, Defer, Dequantize, Error, KvCache, KvType, Model, ModelOptions,
    Probe, Side,
};
use llama_sys as sys;
use llama_testkit::{Kind, Synthetic, TensorType};

use crate::{
    DEVICE_ROUNDING, assert_near, context, continuation, distance, logits, missed_broken_weights,
    options, prefill, stock, tokens,
};

/// Upstream's kernels on the two devices round differently.
const BETWEEN_DEVICES: f64 = 0.03;

fn on_gpu(path: &Path) -> Model {
    ModelOptions::new().device("Vulkan0").open(path).unwrap()
}

fn on_cpu(path: &Path) -> Model {
    ModelOptions::new().device("CPU").open(path).unwrap()
}

/// A batch too large for the window, one that fits it, and single tokens.
fn run(context: &mut Context) -> Vec<f32> {
    let tokens = tokens(92, 1);
    prefill(context, 0, &tokens[..70]);
    let batches = [&tokens[70..90], &tokens[90..91], &tokens[91..]];
    batches
        .into_iter()
        .flat_map(|batch| logits(context, 0, batch))
        .collect()
}

fn short_window(kind: KvType) -> KvCache {
    KvCache::new(kind).defer(Defer::Window(16))
}

/// Rounding flips some codes, so the two share most of the cache's loss, not all of it. The GPU's
/// must be no larger.
fn assert_devices_agree(cpu: &Model, gpu: &Model, cache: &KvCache, case: impl std::fmt::Debug) {
    let [exact, expected, actual] = [(cpu, &stock()), (cpu, cache), (gpu, cache)]
        .map(|(model, cache)| run(&mut context(model, cache.clone())));
    let (loss, case) = (distance(&expected, &exact), (case, cache));
    assert_near(&actual, &expected, BETWEEN_DEVICES.hypot(0.7 * loss), &case);
    assert_near(&actual, &exact, BETWEEN_DEVICES.hypot(1.15 * loss), &case);
}

/// The input layer is on the CPU, and all the rest on the GPU.
#[track_caller]
fn assert_wholly_native(probe: &Probe, case: impl std::fmt::Debug) {
    let (splits, casts) = (
        [probe.graph_splits, probe.prefill_graph_splits],
        probe.cast_nodes,
    );
    assert_eq!(
        (splits, casts, probe.cpu_weights.len()),
        ([2; 2], 0, 0),
        "{case:?}"
    );
    for layer in &probe.layers {
        assert_eq!(layer.device, "Vulkan0", "{case:?}");
        assert!(
            ![layer.attention, layer.prefill].contains(&AttentionPath::Dequantize),
            "{case:?}"
        );
    }
}

#[test]
fn every_pair_of_types_has_the_splits_of_f16() {
    let values = || KvType::ALL.iter().filter(|kind| kind.serves(Side::Values));
    let mut count = 0;
    for kind in [Kind::Llama, Kind::SlidingWindow, Kind::Hybrid] {
        let model = on_gpu(&Synthetic::new(kind).file());
        for (&keys, &values) in KvType::ALL
            .iter()
            .flat_map(|keys| values().map(move |values| (keys, values)))
        {
            let probe = model.probe(&options(KvCache::pair(keys, values))).unwrap();
            assert_wholly_native(&probe, (kind, keys, values));
            count += 1;
        }
    }
    assert_eq!(count, 3 * KvType::ALL.len() * (KvType::ALL.len() - 1));
}

#[test]
fn conversion_adds_no_split() {
    for kind in [
        Kind::Llama,
        Kind::SlidingWindow,
        Kind::Hybrid,
        Kind::HybridSlidingWindow,
    ] {
        let model = on_gpu(&Synthetic::new(kind).file());
        let cache = KvCache::new(KvType::Turbo4)
            .defer(Defer::Prompt)
            .no_calibration();
        let mut context = context(&model, cache.clone());
        let (mut live, planned) = (
            context.probe().unwrap(),
            model.probe(&options(cache)).unwrap(),
        );
        // llama.cpp adds 32 bytes when it pins the host's buffer.
        let host = planned.memory.len() - 1;
        assert!(
            live.memory[host]
                .scratch_bytes
                .abs_diff(planned.memory[host].scratch_bytes)
                <= 32
        );
        live.memory[host].scratch_bytes = planned.memory[host].scratch_bytes;
        assert_eq!(live, planned);
        prefill(&mut context, 0, &tokens(20, 1));
        assert!(context.has_deferred_keys());
        assert_wholly_native(&context.probe().unwrap(), kind);
        context.convert_deferred_keys().unwrap();
        assert_wholly_native(&context.probe().unwrap(), kind);
    }
}

#[test]
fn dequantized_and_kept_on_the_cpu() {
    let file = Synthetic::new(Kind::Llama).file();
    let cache = short_window(KvType::Turbo4);
    for cache in [
        cache.clone().dequantize(Dequantize::Always),
        cache.keep_on_cpu(),
    ] {
        assert_devices_agree(&on_cpu(&file), &on_gpu(&file), &cache, "plain");
    }
}

#[test]
fn every_kind_of_attention() {
    for kind in Kind::ALL.into_iter().filter(|&kind| kind != Kind::Mla) {
        let file = Synthetic::new(kind).file();
        assert_devices_agree(
            &on_cpu(&file),
            &on_gpu(&file),
            &short_window(KvType::Turbo4),
            kind,
        );
    }
}

#[test]
fn some_layers_on_the_gpu() {
    let file = Synthetic::new(Kind::Llama).layers(3).file();
    let partly = ModelOptions::new().gpu_layers(2).open(&file).unwrap();
    assert_devices_agree(
        &on_cpu(&file),
        &partly,
        &short_window(KvType::Turbo4),
        "partly",
    );
}

#[test]
fn sequences_shifts_and_conversion() {
    let file = Synthetic::new(Kind::Llama).layers(1).file();
    for cache in [
        short_window(KvType::Turbo4),
        KvCache::new(KvType::Turbo4).defer(Defer::Prompt),
    ] {
        let [expected, actual] = [on_cpu(&file), on_gpu(&file)].map(|model| {
            let mut context = model.context(&options(cache.clone()).sequences(3)).unwrap();
            let mut all = run(&mut context);
            context.copy(0, 1).unwrap();
            context.convert_deferred_keys().unwrap();
            context.shift(1, 10..30).unwrap();
            prefill(&mut context, 2, &tokens(5, 3));
            let mut batch = Batch::new();
            for sequence in 0..3 {
                batch.push(sequence, 40, true);
            }
            context
                .decode_each(&batch, |_, row| all.extend(row))
                .unwrap();
            all.extend(continuation(&mut context, 1));
            all
        });
        assert_near(&actual, &expected, DEVICE_ROUNDING, &cache);
    }
}

#[test]
fn state_saved_on_one_device_is_restored_on_the_other() {
    let file = Synthetic::new(Kind::Llama).layers(1).file();
    let models = [on_cpu(&file), on_gpu(&file)];
    for (from, to) in [(0, 1), (1, 0)] {
        let cache = short_window(KvType::Turbo4).no_calibration();
        let [mut from, mut to] = [from, to].map(|device| context(&models[device], cache.clone()));
        prefill(&mut from, 0, &tokens(70, 1));
        to.restore(0, &from.save(0).unwrap()).unwrap();
        assert_near(
            &continuation(&mut to, 0),
            &continuation(&mut from, 0),
            DEVICE_ROUNDING,
            "restored",
        );
    }
}

/// Half-precision products would clamp a NaN: see docs/library.md.
fn in_full_precision(kind: Kind) -> Synthetic {
    Synthetic::new(kind).layers(1).weights(TensorType::F32)
}

#[test]
fn a_broken_weight_is_an_error() {
    let cache = short_window(KvType::Turbo4);
    let cases = [
        (Kind::Llama, cache.clone()),
        (Kind::Llama, cache.clone().defer(Defer::Off)),
        (Kind::Softcap, cache),
    ];
    // A lone token, a batch that fits the window, and one that does not.
    let missed = cases.map(|(kind, cache)| {
        let synthetic = in_full_precision(kind);
        missed_broken_weights(&synthetic, "Vulkan0", &cache, &[&[1], &[5], &[70]])
    });
    assert!(missed.iter().all(Vec::is_empty), "{missed:#?}");
}

#[test]
fn a_broken_half_precision_weight_is_an_error_by_the_first_generated_token() {
    let synthetic = Synthetic::new(Kind::Llama).layers(1);
    let cache = short_window(KvType::Turbo4);
    let missed = missed_broken_weights(&synthetic, "Vulkan0", &cache, &[&[1], &[70, 1]]);
    assert!(missed.is_empty(), "{missed:#?}");
}

/// The broken token has left the window by the time that logits are read.
#[test]
fn a_broken_token_whose_logits_nobody_reads_is_an_error() {
    let file = in_full_precision(Kind::Llama).broken_file("token_embd.weight", f32::NAN);
    let cache = short_window(KvType::Turbo4).no_calibration();
    let mut context = context(&on_gpu(&file), cache);
    context.feed(0, &[9]).unwrap();
    prefill(&mut context, 0, &[0]);
    prefill(&mut context, 0, &tokens(70, 1));
    let result = context.feed(0, &[9]).map(drop);
    assert!(matches!(result, Err(Error::NotFinite { .. })), "{result:?}");
}

/// The name, type and row length of each matrix in the layers of a GGUF file.
fn matrices(path: &CStr) -> Vec<(CString, sys::ggml_type, usize)> {
    let mut tensors = std::ptr::null_mut();
    let mut found = Vec::new();
    // SAFETY: the file is ours, and both contexts are freed after their last use.
    unsafe {
        let file = sys::gguf_init_from_file(
            path.as_ptr(),
            sys::gguf_init_params {
                no_alloc: true,
                ctx: &mut tensors,
            },
        );
        for index in 0..sys::gguf_get_n_tensors(file) {
            let name = CStr::from_ptr(sys::gguf_get_tensor_name(file, index));
            let tensor = &*sys::ggml_get_tensor(tensors, name.as_ptr());
            if name.to_bytes().starts_with(b"blk.") && tensor.ne[1] > 1 {
                found.push((name.to_owned(), tensor.type_, tensor.ne[0] as usize));
            }
        }
        sys::gguf_free(file);
        sys::ggml_free(tensors);
    }
    found
}

/// Runs upstream's quantizer with an importance matrix, and checks that every matrix has the type.
fn quantize(from: &Path, to: &Path, file_type: sys::llama_ftype, tensor_type: sys::ggml_type) {
    let [from, to] = [from, to].map(|path| CString::new(path.to_str().unwrap()).unwrap());
    let mut rng = fastrand::Rng::with_seed(4);
    let (matrices_before, importance) = (
        matrices(&from),
        Vec::from_iter((0..256).map(|_| 0.5 + rng.f32())),
    );
    let entry = |name, size| sys::llama_model_imatrix_data {
        name,
        data: importance.as_ptr(),
        size,
    };
    let mut entries: Vec<_> = matrices_before
        .iter()
        .map(|(name, _, size)| entry(name.as_ptr(), importance[..*size].len()))
        .collect();
    entries.push(entry(std::ptr::null(), 0));
    // SAFETY: the entries end with a null name, and outlive the call.
    let status = unsafe {
        let params = sys::llama_model_quantize_params {
            nthread: 1,
            ftype: file_type,
            pure_: true,
            token_embedding_type: sys::GGML_TYPE_F16,
            output_tensor_type: sys::GGML_TYPE_F16,
            imatrix: entries.as_ptr(),
            ..sys::llama_model_quantize_default_params()
        };
        sys::llama_model_quantize(from.as_ptr(), to.as_ptr(), &params)
    };
    assert_eq!(status, 0);
    let types: Vec<_> = matrices(&to).into_iter().map(|(_, kind, _)| kind).collect();
    assert_eq!(types, [tensor_type; 7]);
}

#[test]
fn one_bit_weights() {
    let file = Synthetic::new(Kind::Llama)
        .layers(1)
        .width(256)
        .feed_forward(256)
        .file();
    let _started = on_cpu(&file);
    for (file_type, tensor_type) in [
        (sys::LLAMA_FTYPE_MOSTLY_IQ1_S, sys::GGML_TYPE_IQ1_S),
        (sys::LLAMA_FTYPE_MOSTLY_IQ1_M, sys::GGML_TYPE_IQ1_M),
    ] {
        let quantized = tempfile::NamedTempFile::new().unwrap().into_temp_path();
        quantize(&file, &quantized, file_type, tensor_type);
        let (cpu, gpu) = (on_cpu(&quantized), on_gpu(&quantized));
        for cache in [stock(), short_window(KvType::Turbo4)] {
            assert_wholly_native(&gpu.probe(&options(cache.clone())).unwrap(), tensor_type);
            assert_devices_agree(&cpu, &gpu, &cache, tensor_type);
        }
    }
}
