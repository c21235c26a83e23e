//! Thread pools: their default size, and pools with more threads than there are cores.

use llama::{KvCache, KvType};

use crate::support::{distance, options, tiny};

/// Such threads must yield or sleep at every barrier. One that is never woken hangs this test.
#[test]
fn far_more_threads_than_cores_give_the_same_logits() {
    let model = tiny();
    let cores = std::thread::available_parallelism().unwrap().get();
    for cache in [KvCache::default(), KvCache::new(KvType::F16).stock()] {
        let [one, many] = [1, (4 * cores).min(64)].map(|threads| {
            let options = options(64).kv_cache(cache.clone()).threads(threads);
            let mut context = model.context(&options).unwrap();
            let logits = |token| context.feed(0, &[token]).unwrap().to_vec();
            (9..60).flat_map(logits).collect::<Vec<_>>()
        });
        assert!(distance(&one, &many) < 1e-4, "{}", distance(&one, &many));
    }
}

#[cfg(target_os = "linux")]
#[test]
fn the_default_count_follows_the_affinity() {
    unsafe extern "C" {
        safe fn sched_getcpu() -> i32;
        fn sched_setaffinity(thread: i32, size: usize, mask: *const usize) -> i32;
    }
    let on_one_core = || {
        let (core, bits) = (sched_getcpu() as usize, usize::BITS as usize);
        let mut mask = vec![0; core / bits + 1];
        mask[core / bits] = 1 << (core % bits);
        // SAFETY: the mask has this size, and thread 0 is the calling one.
        let status = unsafe { sched_setaffinity(0, size_of_val(&mask[..]), mask.as_ptr()) };
        assert_eq!(status, 0);
        format!("{:?}", llama::ContextOptions::new())
    };
    let options = std::thread::spawn(on_one_core).join().unwrap();
    assert!(options.contains("threads: 1,"), "{options}");
}
