//! Choosing, fetching and caching a repository's files.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;
use std::{env, thread};

use llama_hub::{Hub, Result, Stage};
use serde_json::json;

use crate::checkpoint::Checkpoint;
use crate::server::{REPOSITORY, Server, hub_at};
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

fn runtime() -> tokio::runtime::Runtime {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_all().build().unwrap()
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

    let sent = server.state().sent.len();
    for hub in [server.hub(), server.hub().offline(true)] {
        let again = hub.resolve(REPOSITORY, |progress| panic!("{progress:?}"));
        assert_eq!(again.as_ref().unwrap(), path.as_ref().unwrap());
    }
    assert_eq!(server.state().sent.len(), sent);
    let quantized = llama::Model::open(resolve(server.hub(), "Q8_0").unwrap()).unwrap();
    assert_eq!(quantized.metadata()["general.file_type"], "7");
    assert_fails(resolve(server.hub(), "Q2_K"), "f16, bf16, q8_0, q6_k");
}

#[test]
fn what_cannot_be_imported_is_refused_before_its_weights_are_fetched() {
    let changed = |file, key, value| {
        let mut model = Checkpoint::llama();
        model.set(file, key, value);
        model
    };
    let mut extra_tensor = Checkpoint::llama();
    extra_tensor.add("model.layers.0.self_attn.sinks", &[2]);
    for (model, variant, saying) in [
        (
            changed("config.json", "model_type", json!("gemma")),
            "",
            "gemma",
        ),
        (
            changed("config.json", "hidden_act", json!("relu")),
            "",
            "relu",
        ),
        (
            changed("config.json", "hidden_size", json!(128)),
            "",
            "config.json implies",
        ),
        (
            changed(
                "tokenizer.json",
                "pre_tokenizer",
                json!({"type": "Whitespace"}),
            ),
            "",
            "Whitespace",
        ),
        (extra_tensor, "", "sinks"),
        (Checkpoint::llama(), "q3_k_l", "cannot be imported as"),
        (Checkpoint::llama(), "q4_k_m", "needs llama.cpp's quantizer"),
    ] {
        let files = model.files();
        let length = files["model.safetensors"].first_chunk().unwrap();
        let data_start = 8 + u64::from_le_bytes(*length) as usize;
        let server = Server::start(files);
        assert_fails(resolve(server.hub(), variant), saying);
        for (name, bytes) in &server.state().sent {
            assert!(
                name.ends_with(".json") || bytes.end <= data_start,
                "{saying}"
            );
        }
    }
}

#[test]
fn a_draft_head_is_not_taken_for_the_model() {
    for head in ["mtp", "eagle3", "dflash", "DSpark"] {
        let (before, within) = (
            format!("{head}-m-Q4_K_M.gguf"),
            format!("m-{head}-Q4_K_M.gguf"),
        );
        let server = serving(&[&before, &within, "m-Q8_0.gguf"]);
        assert_resolves(server.hub(), "", "m-Q8_0.gguf");
        assert_fails(resolve(server.hub(), "Q4_K_M"), "has no `Q4_K_M` model");
        assert_resolves(server.hub(), &within, &within);
        assert_fails(resolve(serving(&[&before]).hub(), ""), "has no GGUF file");
    }
    let server = serving(&["Model-MTP-Q4_K_M.gguf", "Model-MTP-Q8_0.gguf"]);
    assert_resolves(server.hub(), "", "Model-MTP-Q4_K_M.gguf");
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
    let client = hf_hub::HFClient::builder()
        .endpoint(&server.address)
        .cache_dir(server.caches.path().join("hub"));
    let repository = client.build().unwrap().model("owner", "model");
    let request = repository.download_file().filename("m.gguf");
    let found = runtime().block_on(request.local_files_only(true).send());
    assert_eq!(found.unwrap(), path);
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
        assert_eq!(server.state().sent.last().unwrap().1.start, resumed_at);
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

    for status in [401, 403, 404, 429, 503] {
        server.state().status = Some(status);
        server.state().requests = 0;
        assert_resolves(server.hub(), "Q4_0", "m-Q4_0.gguf");
        assert_eq!(server.state().requests, 1);
    }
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
    assert!(!server.state().storage_saw_token);

    // The list of a gated repository's files stays public.
    server.state().commit += 1;
    assert_resolves(server.hub(), "", "m.gguf");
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

#[test]
fn each_request_is_tried_again_after_a_passing_failure() {
    let start = |statuses: Vec<Option<u16>>| {
        let server = serving(&["m.gguf"]);
        server.state().next_statuses = statuses.into();
        assert_resolves(server.hub(), "", "m.gguf");
        server.state().requests
    };
    let requests = start(Vec::new());
    for (served, status) in (0..requests).zip([429, 500, 502, 503].into_iter().cycle()) {
        let statuses = [vec![None; served], vec![Some(status)]].concat();
        assert!(start(statuses) > requests);
    }
}

#[test]
fn storage_may_be_on_the_hub_itself() {
    let server = serving(&["m.gguf"]);
    server.state().storage = server.address.clone();
    let blob = resolve(server.hub(), "").unwrap();
    let blobs = blob.ancestors().nth(3).unwrap().join("blobs");
    assert!(blobs.join(server.state().hash("m.gguf")).is_file());
}

#[test]
fn partial_files_that_nobody_will_resume_are_removed() {
    let server = serving(&["m.gguf"]);
    let cache = server.caches.path().join("hub");
    let [blobs, locks] =
        ["models--owner--model/blobs", ".locks/models--owner--model"].map(|name| {
            fs::create_dir_all(cache.join(name)).unwrap();
            cache.join(name)
        });
    let lock = File::create(locks.join("cc.lock")).unwrap();
    fs4::FileExt::lock(&lock).unwrap();
    let finished = format!("{}.part", server.state().hash("m.gguf"));
    let (old, new) = (SystemTime::UNIX_EPOCH, SystemTime::now());
    let partials = [
        ("aa.part", old, false),
        ("aa.incomplete", old, false),
        (&finished, new, false),
        ("bb.incomplete", new, true),
        ("cc.incomplete", old, true),
    ];
    for (name, modified, _) in partials {
        let file = File::create(blobs.join(name)).unwrap();
        file.set_modified(modified).unwrap();
    }
    assert_resolves(server.hub(), "", "m.gguf");
    for (name, _, stays) in partials {
        assert_eq!(blobs.join(name).exists(), stays, "{name}");
    }
}

#[test]
fn a_caller_may_be_inside_an_async_runtime() {
    let server = serving(&["m.gguf"]);
    runtime().block_on(async { assert_resolves(server.hub(), "", "m.gguf") });
}

/// The test runs itself in a new process, whose environment it can set.
#[test]
fn a_proxy_is_used_except_for_the_hosts_in_no_proxy() {
    const ADDRESS: &str = "LLAMA_RS_TEST_HUB";
    if let Ok(address) = env::var(ADDRESS) {
        let caches = tempfile::tempdir().unwrap();
        return assert_resolves(hub_at(&address, caches.path()), "", "m.gguf");
    }
    for (no_proxy, is_direct) in [("localhost,127.0.0.1", true), ("localhost", false)] {
        let (server, proxy) = (serving(&["m.gguf"]), serving(&[]));
        let output = Command::new(env::current_exe().unwrap())
            .args(["--exact", thread::current().name().unwrap()])
            .env(ADDRESS, &server.address)
            .envs(["ALL_PROXY", "HTTP_PROXY"].map(|name| (name, &proxy.address)))
            .env("NO_PROXY", no_proxy)
            .output()
            .unwrap();
        assert_eq!(output.status.success(), is_direct, "{output:?}");
        assert_eq!(server.state().requests > 0, is_direct);
        assert_eq!(proxy.state().requests == 0, is_direct);
    }
}
