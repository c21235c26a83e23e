//! Kernels that share work among threads give one thread's result. `scripts/check sanitize` runs
//! these under ThreadSanitizer, so they are small.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use fastrand::Rng;
use half::f16;
use llama_kernels::{
    Attention, Codebook, Encoding, Isa, KvType, Mask, Multiplication, OwnedStore, PoolThread,
    Product, RopePair, Rows, Segment, SharedSlice, Side, StoreWriter, TILE, relative_distance,
};

use crate::{normal, shape};

const THREADS: usize = 3;
const HEADS: usize = 2;
const HEAD_SIZE: usize = 32;
const CELLS: usize = 3 * TILE;

/// ThreadSanitizer does not see loads and stores of more than 16 bytes.
fn portable() -> Isa {
    Isa::available().pop().unwrap()
}

/// As [`PoolThread::run`], but with a barrier and joins that ThreadSanitizer sees. The standard
/// library's own are compiled without it.
fn run_pool(count: usize, work: impl Fn(PoolThread) + Sync) {
    let arrived = AtomicUsize::new(0);
    let barrier = || {
        let all = (arrived.fetch_add(1, Ordering::AcqRel) + 1).next_multiple_of(count);
        while arrived.load(Ordering::Acquire) < all {
            thread::yield_now();
        }
    };
    let member = |index| {
        work(PoolThread {
            index,
            count,
            barrier: &barrier,
        })
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter((0..count).map(|index| scope.spawn(move || member(index))));
        for thread in threads {
            thread.join().unwrap();
        }
    });
}

/// Writes every cell in a random order, then applies RoPE to half of them.
fn filled_store(kind: KvType, threads: usize) -> OwnedStore {
    let mut rng = Rng::with_seed(1);
    let mut store = OwnedStore::new(shape([kind; 2], [HEAD_SIZE; 2], HEADS, CELLS / TILE), 1);
    let (shape, conditioning) = (store.shape, store.conditioning.clone());
    let writer = StoreWriter {
        shape,
        lines: SharedSlice::new(store.lines_mut()),
        conditioning: &conditioning,
    };
    let mut cells = Vec::from_iter(0..CELLS as i64);
    rng.shuffle(&mut cells);
    let floats = normal(&mut rng, CELLS * HEADS * HEAD_SIZE);
    let rows = Rows::contiguous(&floats, HEADS, HEAD_SIZE);
    // SAFETY: the whole pool makes these calls, and has the store to itself.
    run_pool(threads, |thread| unsafe {
        writer.write(portable(), thread, Side::Keys, rows, &cells);
        writer.write(portable(), thread, Side::Values, rows, &cells);
    });
    let pairs = [RopePair {
        channels: [0, 1],
        cos: 0.6,
        sin: 0.8,
    }];
    // SAFETY: as above.
    run_pool(threads, |thread| unsafe {
        writer.apply_rope(portable(), thread, &cells[..CELLS / 2], &pairs)
    });
    store
}

#[test]
fn writing_and_rope() {
    for kind in [KvType::F16, KvType::Q8_0, KvType::Fit3] {
        let [alone, shared] = [1, THREADS].map(|threads| filled_store(kind, threads));
        assert!(alone.view().lines == shared.view().lines, "{kind}");
    }
}

#[test]
fn attention() {
    let store = filled_store(KvType::Fit3, 1);
    // The threads split the cells of one token, and take whole jobs of many. Split cells have other
    // softmax references, so their weights round differently.
    for (tokens, barriers, limit) in [(1, 2, 0.004), (260, 1, 0.0)] {
        let queries = normal(&mut Rng::with_seed(2), tokens * HEADS * HEAD_SIZE);
        let mask = Mask {
            halves: &[0; CELLS],
            cells: CELLS,
            token_stride: 0,
            stream_stride: 0,
        };
        let attention = Attention {
            queries: Rows::contiguous(&queries, HEADS, HEAD_SIZE),
            streams: 1,
            tokens,
            heads: HEADS,
            segments: &[Segment {
                keys: store.view(),
                values: store.view(),
                first_stream: 0,
                mask,
            }],
            scale: 0.2,
            softcap: 0.0,
            max_bias: 0.0,
            sinks: None,
        };
        let threads = if tokens == 1 { 2 * THREADS } else { THREADS };
        assert_eq!(attention.barriers(threads), barriers);
        let [alone, shared] = [1, threads].map(|threads| {
            // A graph's scratch holds whatever was there before, such as these NaNs.
            let mut lines = vec![[u32::MAX; 16]; attention.scratch_lines(threads)];
            let mut floats = vec![f32::NAN; queries.len()];
            let (scratch, output) = (SharedSlice::new(&mut lines), SharedSlice::new(&mut floats));
            // SAFETY: the whole pool makes the call, and has both buffers to itself.
            run_pool(threads, |thread| unsafe {
                attention.run(portable(), thread, scratch, output)
            });
            floats
        });
        let distance = relative_distance(&shared, &alone);
        assert!(distance <= limit, "{tokens} tokens: {distance}");
    }
}

#[test]
fn weight_multiplication() {
    let (mut rng, rows, columns) = (Rng::with_seed(3), 400, 64);
    let mut bytes = Vec::new();
    for _ in 0..rows * columns / 32 {
        bytes.extend(f16::from_f32(rng.f32()).to_le_bytes());
        bytes.extend([(); 32].map(|()| rng.i8(-127..) as u8));
    }
    for tokens in [1, 20] {
        let input = normal(&mut rng, tokens * columns);
        let [alone, shared] = [1, THREADS].map(|threads| {
            let mut output = vec![f32::NAN; tokens * rows];
            let multiplication = Multiplication {
                encoding: Encoding::Q8_0,
                codebook: &Codebook::EMPTY,
                columns,
                tokens,
                products: &[Product {
                    weights: &bytes,
                    rows,
                    output: SharedSlice::new(&mut output),
                }],
                experts: None,
            };
            let mut lines =
                vec![
                    [0; 16];
                    Multiplication::scratch_lines(Encoding::Q8_0, columns, tokens, threads)
                ];
            let scratch = SharedSlice::new(&mut lines);
            // SAFETY: the whole pool makes the call, and has the scratch and the output to itself.
            run_pool(threads, |thread| unsafe {
                multiplication.run(portable(), thread, scratch, &|token| {
                    &input[token * columns..]
                })
            });
            output
        });
        assert_eq!(alone, shared, "{tokens} tokens");
    }
}
