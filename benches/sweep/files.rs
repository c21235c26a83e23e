//! What a program does before its first pass, through the library: import, load and calibration.

use std::ffi::CString;
use std::path::Path;

use llama::hub::{Hub, Weights};
use llama::{ContextOptions, KvCache, Model};
use llama_testkit::{Kind, TensorType};

use crate::checkpoint::checkpoint;
use crate::{median_ms, model, print_row, sizes, time, tokens};

/// As many as a calibration evaluates.
const CALIBRATION_TOKENS: usize = 384;

pub fn sweep() {
    for (case, scale) in sizes("import layers") {
        import(&case, checkpoint(4 * scale, 512).path());
    }
    for (case, scale) in sizes("import tokens") {
        import(&case, checkpoint(1, 16_000 * scale).path());
    }
    for (case, scale) in sizes("load") {
        let deep = model(Kind::Llama).layers(4 * scale);
        load(&case, "Q8_0", &deep.file());
        load(&case, "Q4_0", &deep.weights(TensorType::Q4_0).file());
        load(
            &case,
            "tokens",
            &model(Kind::Llama).vocabulary(16_000 * scale).file(),
        );
    }
    for (case, scale) in sizes("calibration") {
        calibrate(&case, &model(Kind::Llama).layers(4 * scale).file());
    }
}

/// llama.cpp imports only through a Python script, so there is no ratio.
fn import(case: &str, folder: &Path) {
    let (hub, output) = (Hub::from_env().offline(true), folder.join("model.gguf"));
    for weights in [Weights::F16, Weights::Q8_0, Weights::Q4_0] {
        let hub = hub.clone().weights(weights);
        let ms = median_ms(|| time(|| hub.import(folder, &output, |_| {}).unwrap()));
        print_row(case, &format!("to {weights:?}, ours alone"), ms, &[]);
    }
}

fn load(case: &str, work: &str, path: &Path) {
    let ours = median_ms(|| time(|| Model::open(path).unwrap()));
    let path = CString::new(path.to_str().unwrap()).unwrap();
    // SAFETY: the library is initialised, the file has just been loaded, and its model is freed once.
    let bare = || unsafe {
        let options = llama_sys::llama_model_default_params();
        let model = llama_sys::llama_model_load_from_file(path.as_ptr(), options);
        assert!(!model.is_null());
        llama_sys::llama_model_free(model);
    };
    print_row(
        case,
        &format!("{work}, beside the C API"),
        median_ms(|| time(bare)),
        &[ours],
    );
}

fn calibrate(case: &str, path: &Path) {
    let options = ContextOptions::new().context_size(2048);
    let stock = options.clone().kv_cache(KvCache::default().stock());
    // A model remembers its calibration, so each run opens it anew.
    let on_new_model = |work: &dyn Fn(&Model)| {
        median_ms(|| {
            let model = Model::open(path).unwrap();
            time(|| work(&model))
        })
    };
    let prompt = on_new_model(&|model| {
        let mut context = model.context(&stock).unwrap();
        context.feed(0, &tokens(CALIBRATION_TOKENS)).unwrap();
    });
    let ours = on_new_model(&|model| drop(model.calibrate(&options).unwrap()));
    print_row(case, "beside a prompt as long", prompt, &[ours]);
}
