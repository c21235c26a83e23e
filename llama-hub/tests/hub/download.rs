//! Choosing, fetching and caching a repository's files.

use std::path::PathBuf;
use std::{fs, thread};

use llama_hub::{Hub, Result, Stage};
use serde_json::json;

use crate::checkpoint::Checkpoint;
use crate::server::{REPOSITORY, Server};
use crate::{assert_fails, files_under};

/// Serves files that each hold their own name many times over.
fn serving(names: &[&str]) -> Server {
    Server::start(
        names
            .iter()
            .map(|name| (name.to_string(), contents(name)))
            .collect(),
    )
}

fn contents(name: &str) -> Vec<u8> {
    name.repeat(20_000).into()
}

fn resolve(hub: Hub, variant: &str) -> Result<PathBuf> {
    hub.resolve(format!("{REPOSITORY}:{variant}"), |_| {})
}

#[track_caller]
fn assert_resolves(hub: Hub, variant: &str, name: &str) {
    let path = resolve(hub, variant).unwrap();
    assert!(
        path.ends_with(name) && fs::read(&path).unwrap() == contents(name),
        "{path:?}"
    );
}

#[test]
fn safetensors_are_downloaded_and_imported_once() {
    let mut files = Checkpoint {
        shards: 2,
        ..Checkpoint::llama()
    }
    .files();
    let needed = files.len();
    files.insert("pytorch_model.bin".into(), contents("unused"));
    let server = Server::start(files);

    let mut finished = Vec::new();
    let path = server.hub().resolve(REPOSITORY, |progress| {
        assert!(progress.done <= progress.total);
        finished.extend((progress.done == progress.total).then_some(progress.stage));
    });
    assert_eq!(
        finished,
        [vec![Stage::Download; needed], vec![Stage::Import]].concat()
    );
    llama::Model::open(path.as_ref().unwrap()).unwrap();

    for hub in [server.hub(), server.hub().offline(true)] {
        let again = hub.resolve(REPOSITORY, |progress| panic!("{progress:?}"));
        assert_eq!(again.as_ref().unwrap(), path.as_ref().unwrap());
    }
    assert_eq!(server.state().sent.len(), needed);
    let quantized = llama::Model::open(resolve(server.hub(), "Q8_0").unwrap()).unwrap();
    assert_eq!(quantized.metadata()["general.file_type"], "7");
    assert_fails(resolve(server.hub(), "Q2_K"), "f16, bf16, q8_0, q6_k");
}

#[test]
fn another_architecture_is_refused_before_its_weights_are_fetched() {
    let mut model = Checkpoint::llama();
    model.set("config.json", "model_type", json!("gemma"));
    let server = Server::start(model.files());
    assert_fails(resolve(server.hub(), ""), "convert_hf_to_gguf.py");
    assert_eq!(server.state().sent, [("config.json".into(), 0)]);
}

#[test]
fn a_gguf_file_is_chosen_by_its_quantization() {
    let server = serving(&[
        "m-Q4_K.gguf",
        "m-Q4_K_M.gguf",
        "m-BF16.gguf",
        "m v2.f16.gguf",
        "mmproj-F16.gguf",
        "a-Q8_0.gguf",
        "b-Q8_0.gguf",
    ]);
    for (variant, name) in [
        ("", "m-Q4_K_M.gguf"),
        ("q4_k", "m-Q4_K.gguf"),
        ("F16", "m v2.f16.gguf"),
        ("b-Q8_0", "b-Q8_0.gguf"),
    ] {
        assert_resolves(server.hub(), variant, name);
    }
    assert_fails(
        resolve(server.hub(), "Q8_0"),
        "several `Q8_0` models; add one of these after a colon: a-Q8_0, b-Q8_0",
    );
    assert_fails(resolve(server.hub(), "Q2_K"), "BF16, Q4_K, Q4_K_M");
}

#[test]
fn every_part_of_a_split_model_is_fetched() {
    let parts = ["Q8_0/m-00001-of-00002.gguf", "Q8_0/m-00002-of-00002.gguf"];
    let server = serving(&[parts[0], parts[1], "m-Q4_0-00001-of-00002.gguf"]);
    assert_resolves(server.hub(), "Q8_0", parts[0]);
    let second = resolve(server.hub().offline(true), "Q8_0")
        .unwrap()
        .with_file_name("m-00002-of-00002.gguf");
    assert!(fs::read(&second).unwrap() == contents(parts[1]));
    assert_fails(
        resolve(server.hub(), "Q4_0"),
        "has no m-Q4_0-00002-of-00002.gguf",
    );
    fs::remove_file(second).unwrap();
    assert_fails(
        resolve(server.hub().offline(true), "Q8_0"),
        "the cache has no Q8_0/m-00002",
    );
}

#[test]
fn the_cache_has_the_layout_that_other_clients_read() {
    let server = serving(&["m.gguf"]);
    let path = resolve(server.hub(), "").unwrap();
    let cache = hf_hub::Cache::new(server.caches.path().join("hub"));
    assert_eq!(cache.model(REPOSITORY.into()).get("m.gguf"), Some(path));
}

#[test]
fn an_interrupted_download_does_not_look_whole_and_is_resumed() {
    for (ignores_ranges, resumed_at) in [(false, 70_000), (true, 0)] {
        let server = serving(&["m.gguf"]);
        server.state().ignores_ranges = ignores_ranges;
        server.state().cut_after = Some(70_000);
        assert_fails(resolve(server.hub(), ""), "run again to resume");
        for path in files_under(server.caches.path()) {
            assert!(
                ["incomplete", "lock"]
                    .map(Some)
                    .contains(&path.extension().and_then(|end| end.to_str()))
            );
        }
        assert_fails(
            resolve(server.hub().offline(true), ""),
            "not complete in the cache",
        );

        server.state().cut_after = None;
        assert_resolves(server.hub(), "", "m.gguf");
        assert_eq!(server.state().sent[1].1, resumed_at);
    }
}

#[test]
fn a_corrupted_download_is_thrown_away() {
    let server = serving(&["m.gguf"]);
    server.state().corrupts = true;
    assert_fails(resolve(server.hub(), ""), "checksum");
    server.state().corrupts = false;
    assert_resolves(server.hub(), "", "m.gguf");
}

#[test]
fn offline_mode_makes_no_request_and_a_failing_hub_falls_back_on_the_cache() {
    let server = serving(&["m-Q4_0.gguf", "m-Q8_0.gguf"]);
    assert_fails(
        resolve(server.hub().offline(true), "Q4_0"),
        "HF_HUB_OFFLINE",
    );
    assert_eq!(server.state().requests, 0);
    assert_resolves(server.hub(), "Q4_0", "m-Q4_0.gguf");

    server.state().status = Some(503);
    assert_resolves(server.hub(), "Q4_0", "m-Q4_0.gguf");
    assert_fails(resolve(server.hub(), "Q8_0"), "503; the cache has Q4_0");
}

#[test]
fn a_new_commit_fetches_only_what_changed() {
    let server = serving(&["m.gguf"]);
    resolve(server.hub(), "").unwrap();
    server.state().commit += 1;
    assert_resolves(server.hub(), "", "m.gguf");
    assert_eq!(server.state().sent.len(), 1);

    server.state().commit += 1;
    server.state().files.insert("m.gguf".into(), b"new".into());
    for hub in [server.hub(), server.hub().offline(true)] {
        assert_eq!(fs::read(resolve(hub, "").unwrap()).unwrap(), b"new");
    }
}

#[test]
fn missing_and_gated_repositories_say_what_to_do() {
    let server = serving(&["m.gguf"]);
    assert_fails(
        server.hub().resolve("owner/other", |_| {}),
        "check the spelling",
    );
    server.state().token = Some("secret");
    assert_fails(
        resolve(server.hub(), ""),
        "accept its terms on its page and set HF_TOKEN",
    );
    assert_resolves(server.hub().token(Some("secret".into())), "", "m.gguf");
}

#[test]
fn a_listed_name_cannot_reach_outside_the_cache() {
    let server = serving(&["../../../../m.gguf"]);
    assert_fails(resolve(server.hub(), ""), "has no GGUF file");
}

#[test]
fn callers_at_the_same_time_share_one_download() {
    let server = serving(&["m.gguf"]);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_resolves(server.hub(), "", "m.gguf"));
        }
    });
    assert_eq!(server.state().sent.len(), 1);
}
