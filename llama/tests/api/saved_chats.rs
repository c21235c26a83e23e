//! Saving and resuming a conversation.

use llama::{Chat, KvCache, KvType, Overflow, Restored};
use llama_testkit::{Kind, Synthetic};

use crate::support::*;

fn begun(mut chat: Chat) -> Chat {
    chat.send("A first question. ".repeat(9))
        .unwrap()
        .finish()
        .unwrap();
    chat
}

#[test]
fn every_cache_resumes_where_it_stopped() {
    let model = tiny();
    for cache in every_cache() {
        let builder = chat(&model, 256).kv_cache(cache.clone());
        let mut original = begun(builder.clone().system("Rules.").build().unwrap());
        let mut resumed = builder.build().unwrap();
        assert_eq!(
            resumed.restore(&original.save().unwrap()).unwrap(),
            Restored::Loaded,
            "{cache}"
        );
        let [expected, found] =
            [&mut original, &mut resumed].map(|chat| chat.send("More").unwrap().finish().unwrap());
        assert_eq!(found, expected, "{cache}");
        assert!(found.usage.cached_tokens > 180);
        assert_eq!(resumed.history(), original.history());
    }
}

#[test]
fn the_history_survives_other_settings() {
    let (model, folder) = (tiny(), tempfile::tempdir().unwrap());
    let (whole, history) = (folder.path().join("whole"), folder.path().join("history"));
    let mut original = begun(chat(&model, 256).build().unwrap());
    original.save_to(&whole).unwrap();
    original.save_history_to(&history).unwrap();
    for (builder, path) in [
        (
            chat(&model, 256).kv_cache(KvCache::new(KvType::Turbo4)),
            &whole,
        ),
        (chat(&model, 64).overflow(Overflow::DropOldest), &whole),
        (chat(&model, 256), &history),
    ] {
        let mut resumed = builder.build().unwrap();
        assert!(matches!(
            resumed.restore_from(path).unwrap(),
            Restored::Rebuilt { .. }
        ));
        assert_eq!(resumed.history(), original.history());
        resumed.send("More").unwrap().finish().unwrap();
    }
}

#[test]
fn the_history_opens_with_another_model_and_the_cache_does_not() {
    let mut original = begun(chat(&tiny(), 256).build().unwrap());
    let builder = chat(&open(Synthetic::new(Kind::Llama).seed(1)), 256);
    let [mut resumed, mut fresh] = [(); 2].map(|()| builder.clone().build().unwrap());
    let restored = resumed.restore(&original.save().unwrap()).unwrap();
    assert!(matches!(restored, Restored::Rebuilt { reason } if reason.contains("another model")));
    *fresh.history_mut() = original.history().to_vec();
    let [found, expected] =
        [&mut resumed, &mut fresh].map(|chat| chat.send("More").unwrap().finish().unwrap());
    assert_eq!((found, resumed.history()), (expected, fresh.history()));
}

#[test]
fn damaged_or_foreign_data_changes_nothing() {
    let mut target = chat(&tiny(), 256).build().unwrap();
    target.send("Mine").unwrap().finish().unwrap();
    let before = target.save().unwrap();
    assert_refused(target.restore(b""), "empty");
    assert_refused(target.restore(b"GGUF and so on"), "other kind");
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..50 {
        let (mut altered, at) = (before.clone(), random.usize(8..before.len()));
        altered[at] ^= random.u8(1..);
        assert_refused(target.restore(&altered), "altered");
        assert_refused(target.restore(&before[..at]), "truncated");
    }
    assert!(target.save().unwrap() == before);
}

/// The bytes of version 1, which every later release must read.
#[test]
fn the_first_version_is_still_read() {
    let mut chat = chat(&tiny(), 64).build().unwrap();
    let call = r#"{"id":"1","name":"f","arguments":{"a":1}}"#;
    let header = format!(
        r#"{{"model":1234,"history":[{{"role":"assistant","content":"","reasoning":"Hm","tool_calls":[{call}]}},
            {{"role":"tool","content":"2","answers":{call}}}]}}"#
    );
    let mut bytes = [
        &b"LRSCHAT\0\x01\0\0\0"[..],
        &(header.len() as u64).to_le_bytes(),
        header.as_bytes(),
    ]
    .concat();
    bytes.extend(twox_hash::XxHash3_64::oneshot(&bytes).to_le_bytes());
    chat.restore(&bytes).unwrap();
    let [caller, result] = chat.history() else {
        panic!("{:?}", chat.history())
    };
    assert_eq!(
        (
            caller.reasoning.as_str(),
            &caller.tool_calls[0].arguments["a"]
        ),
        ("Hm", &1.into())
    );
    assert_eq!(
        *result,
        llama::Message::tool_result(&caller.tool_calls[0], "2")
    );
}
