//! Downloads from a local mock of the hub, and imports of small made-up models.

mod checkpoint;
mod download;
mod fuzz;
mod import;
mod quantize;
mod reference;
mod server;
mod transformers;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// Contents by name.
type Files = BTreeMap<String, Vec<u8>>;

fn write_files(files: &Files, folder: &Path) {
    for (name, bytes) in files {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }
}

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| {
            if path.is_dir() {
                files_under(&path)
            } else {
                vec![path]
            }
        })
        .collect()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: llama_hub::Result<T>, saying: &str) {
    let message = result.unwrap_err().to_string();
    assert!(
        message.contains(saying),
        "expected `{saying}` in: {message}"
    );
}

/// The logits after `tokens`.
fn logits(model: &llama::Model, tokens: &[u32]) -> llama::Result<Vec<f32>> {
    logits_with(model, llama::KvCache::default(), tokens)
}

/// llama.cpp rounds activations alike on every x86 processor, so these show the weights' own loss.
fn stock_logits(model: &llama::Model, tokens: &[u32]) -> Vec<f32> {
    logits_with(model, llama::KvCache::default().stock(), tokens).unwrap()
}

fn logits_with(
    model: &llama::Model,
    cache: llama::KvCache,
    tokens: &[u32],
) -> llama::Result<Vec<f32>> {
    let options = llama::ContextOptions::new().threads(1).context_size(64);
    Ok(model
        .context(&options.kv_cache(cache))?
        .feed(0, tokens)?
        .into())
}
