//! Attention and encoding, for every type: `cargo bench --bench kernels [FILTER]`.

use criterion::{Criterion, SamplingMode, Throughput, criterion_group, criterion_main};
use llama::bench::{Attention, AttentionShape};
use llama::{ContextOptions, KvCache, KvType, Side};
use llama_kernels::{Isa, Layout, OwnedStore, StoreShape, TILE};

const HEAD_SIZE: usize = 128;
const KV_HEADS: usize = 8;

fn attention(criterion: &mut Criterion) {
    for (name, cells, queries, caches) in [("generation", 32_768, 1, 8), ("prefill", 8192, 512, 1)]
    {
        let shape = AttentionShape {
            heads: 32,
            kv_heads: KV_HEADS,
            head_size: HEAD_SIZE,
            cells,
            queries,
            caches,
        };
        let mut group = criterion.benchmark_group(name);
        group.sample_size(10).sampling_mode(SamplingMode::Flat);
        let ours = KvType::ALL
            .iter()
            .map(|&kind| (kind.name(), KvCache::new(kind)));
        for (name, cache) in [("stock f16", KvCache::default().stock())]
            .into_iter()
            .chain(ours)
        {
            // Made on first use, so that a filter skips the filling too.
            let (options, mut made, mut index) = (ContextOptions::new().kv_cache(cache), None, 0);
            group.bench_function(name, |bencher| {
                let attention =
                    made.get_or_insert_with(|| Attention::new(shape, &options, None).unwrap());
                bencher.iter(|| {
                    index += 1;
                    attention.run(index).unwrap();
                });
            });
        }
    }
}

fn encoding(criterion: &mut Criterion) {
    let cells: Vec<i64> = (0..4 * TILE as i64).collect();
    let rows: Vec<f32> = (0..cells.len() * KV_HEADS * HEAD_SIZE)
        .map(|index| (index as f32).powi(2).sin())
        .collect();
    let mut group = criterion.benchmark_group("encoding");
    group.throughput(Throughput::Elements(rows.len() as u64));
    for &kind in KvType::ALL {
        let keys = Layout::of(kind, Side::Keys, HEAD_SIZE).unwrap();
        let mut store = OwnedStore::new(
            StoreShape {
                keys,
                values: None,
                heads: KV_HEADS,
                tiles: cells.len() / TILE,
            },
            1,
        );
        let isa = Isa::best();
        group.bench_function(kind.name(), |bencher| {
            bencher.iter(|| store.write(isa, 1, Side::Keys, &rows, &cells))
        });
    }
}

criterion_group!(benches, attention, encoding);
criterion_main!(benches);
