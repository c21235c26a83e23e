//! Attention against an f64 oracle over the decoded rows.

use fastrand::Rng;
use half::f16;
use llama_kernels::{
    Attention, ChannelStatistics, HIDDEN, Isa, KvType, Mask, OwnedStore, Rows, Segment, Side, TILE,
    relative_distance,
};

use crate::{normal, shape};

#[derive(Clone, Debug)]
struct Case {
    seed: u64,
    kinds: [KvType; 2],
    sizes: [usize; 2],
    kv_heads: usize,
    group: usize,
    streams: usize,
    tokens: usize,
    /// Of the cache, then of each f16 segment.
    tiles: Vec<usize>,
    threads: usize,
    /// The deviation of the scores.
    sharpness: f32,
    softcap: f32,
    max_bias: f32,
    sinks: bool,
}

struct Limits {
    largest: f64,
    mean: f64,
}

/// AVX2 adds products in 16 bits, so it rounds queries and weights to fewer levels.
fn rounds_coarsely(isa: Isa) -> bool {
    matches!(isa.to_string().as_str(), "avx2" | "avx-vnni")
}

impl Case {
    fn random(seed: u64, kinds: [KvType; 2]) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self {
            seed,
            kinds,
            sizes: rng
                .choice([
                    [64, 64],
                    [80, 80],
                    [96, 96],
                    [128, 128],
                    [192, 128],
                    [32, 48],
                ])
                .unwrap(),
            kv_heads: rng.usize(1..3),
            group: rng.choice([1, 2, 3, 7, 8]).unwrap(),
            streams: rng.usize(1..3),
            tokens: rng.choice([1, 1, 2, 7]).unwrap(),
            tiles: [rng.usize(1..4), 1, 1][..rng.usize(1..4)].to_vec(),
            threads: rng.usize(1..4),
            sharpness: rng.choice([0.0, 1.0, 3.0]).unwrap(),
            softcap: rng.choice([0.0, 0.0, 5.0]).unwrap(),
            max_bias: rng.choice([0.0, 0.0, 8.0]).unwrap(),
            sinks: rng.bool(),
        }
    }

    /// Queries start at the store's second stream.
    fn store(&self, rng: &mut Rng, kinds: [KvType; 2], tiles: usize) -> OwnedStore {
        let mut store = OwnedStore::new(
            shape(kinds, self.sizes, self.kv_heads, tiles),
            self.streams + 1,
        );
        let mut channel = |_| ChannelStatistics {
            mean: rng.f32() - 0.5,
            deviation: 0.7 + rng.f32(),
            weight: 0.7 + rng.f32(),
        };
        let statistics: Vec<_> = (0..1024).map(&mut channel).collect();
        store.conditioning = store.shape.fit_conditioning(|side, head| {
            Some(&statistics[head * 9 + side as usize..][..self.sizes[side as usize]])
        });
        let cells: Vec<i64> = (tiles * TILE..(self.streams + 1) * tiles * TILE)
            .map(|cell| cell as i64)
            .collect();
        for side in Side::BOTH {
            let rows = normal(rng, cells.len() * self.kv_heads * self.sizes[side as usize]);
            store.write(Isa::best(), 1, side, &rows, &cells);
        }
        store
    }

    /// Tiles are open, hidden or mixed at random.
    fn mask(&self, rng: &mut Rng, tiles: usize) -> Vec<u16> {
        let mut mask = Vec::new();
        for _ in 0..self.streams * self.tokens * tiles {
            let kind = rng.u8(..4);
            mask.extend((0..TILE).map(|_| match kind {
                0 => HIDDEN,
                1 if rng.bool() => HIDDEN,
                1 => f16::from_f32(-3.0 * rng.f32()).to_bits(),
                _ => 0,
            }));
        }
        mask
    }

    /// Just above the largest distance from the oracle that these tests meet, and the mean one.
    /// Queries and weights are rounded to bytes wherever rows are coded.
    fn limits(&self, isa: Isa) -> Limits {
        let (largest, mean) = match (rounds_coarsely(isa), self.sharpness) {
            _ if self.kinds == [KvType::F16; 2] => (6e-6, 6e-6),
            (false, 0.0) => (0.006, 0.0027),
            (false, 1.0) => (0.021, 0.008),
            (false, _) => (0.04, 0.0107),
            (true, 0.0 | 1.0) => (0.032, 0.015),
            (true, _) => (0.045, 0.015),
        };
        Limits { largest, mean }
    }

    /// Returns the distance on each instruction set, over its limit for the mean.
    fn check(&self) -> Vec<f64> {
        let mut rng = Rng::with_seed(self.seed);
        let heads = self.kv_heads * self.group;
        let kinds = |segment| {
            if segment == 0 {
                self.kinds
            } else {
                [KvType::F16; 2]
            }
        };
        let stores: Vec<_> = self
            .tiles
            .iter()
            .enumerate()
            .map(|(i, &tiles)| self.store(&mut rng, kinds(i), tiles))
            .collect();
        let masks: Vec<_> = self
            .tiles
            .iter()
            .map(|&tiles| self.mask(&mut rng, tiles))
            .collect();
        let segments: Vec<_> = stores
            .iter()
            .zip(&masks)
            .map(|(store, halves)| {
                let cells = store.shape.cells();
                let mask = Mask {
                    halves,
                    cells,
                    token_stride: cells,
                    stream_stride: cells * self.tokens,
                };
                Segment {
                    keys: store.view(),
                    values: store.view(),
                    first_stream: 1,
                    mask,
                }
            })
            .collect();
        let queries = normal(&mut rng, self.streams * self.tokens * heads * self.sizes[0]);
        let sinks = normal(&mut rng, heads);
        let attention = Attention {
            queries: Rows::contiguous(&queries, heads, self.sizes[0]),
            streams: self.streams,
            tokens: self.tokens,
            heads,
            segments: &segments,
            scale: self.sharpness / (self.sizes[0] as f32).sqrt(),
            softcap: self.softcap,
            max_bias: self.max_bias,
            sinks: self.sinks.then_some(&sinks),
        };
        let expected = oracle(&attention);
        let check = |isa| {
            let distance = relative_distance(&attention.compute(isa, self.threads), &expected);
            let limits = self.limits(isa);
            assert!(distance < limits.largest, "{isa}: {distance} in {self:?}");
            distance / limits.mean
        };
        Isa::available().into_iter().map(check).collect()
    }
}

fn oracle(attention: &Attention) -> Vec<f64> {
    let shape = attention.segments[0].keys.shape;
    let [key_size, value_size] = Side::BOTH.map(|side| shape.layout(side).head_size);
    let decode = |segment: &Segment, side, stream: usize| {
        let first = (segment.first_stream + stream) * segment.mask.cells;
        let mut rows = vec![0.0; segment.mask.cells * shape.heads * shape.layout(side).head_size];
        segment.keys.read(
            Isa::best(),
            side,
            first..first + segment.mask.cells,
            &mut rows,
        );
        rows
    };
    let mut output = Vec::new();
    for stream in 0..attention.streams {
        let [keys, values] = Side::BOTH.map(|side| {
            attention
                .segments
                .iter()
                .flat_map(|segment| decode(segment, side, stream))
                .collect::<Vec<_>>()
        });
        for token in stream * attention.tokens..(stream + 1) * attention.tokens {
            let mask: Vec<f64> = attention
                .segments
                .iter()
                .flat_map(|segment| {
                    &segment.mask.halves[token * segment.mask.cells..][..segment.mask.cells]
                })
                .map(|&bits| f16::from_bits(bits).to_f64())
                .collect();
            for head in 0..attention.heads {
                let kv_head = head * shape.heads / attention.heads;
                let query = attention.queries.row(token, head, key_size);
                let mut total = attention
                    .sinks
                    .map_or(0.0, |sinks| f64::from(sinks[head]).exp());
                let mut sum = vec![0.0; value_size];
                for (cell, mask) in mask.iter().enumerate().filter(|(_, mask)| mask.is_finite()) {
                    let row = cell * shape.heads + kv_head;
                    let product: f64 = query
                        .iter()
                        .zip(&keys[row * key_size..])
                        .map(|(&q, &k)| f64::from(q) * f64::from(k))
                        .sum();
                    let (score, cap) = (
                        product * f64::from(attention.scale),
                        f64::from(attention.softcap),
                    );
                    let score = if cap == 0.0 {
                        score
                    } else {
                        cap * (score / cap).tanh()
                    };
                    let weight = (score + slope(attention, head) * mask).exp();
                    total += weight;
                    sum.iter_mut()
                        .zip(&values[row * value_size..])
                        .for_each(|(sum, &v)| *sum += weight * f64::from(v));
                }
                output.extend(sum.iter().map(|sum| sum / total.max(1e-300)));
            }
        }
    }
    output
}

/// The geometric slopes for a power of two of heads, then every other slope for twice as many.
fn slope(attention: &Attention, head: usize) -> f64 {
    let slopes = |heads: usize| {
        (1..=heads).map(move |i| (-f64::from(attention.max_bias) * i as f64 / heads as f64).exp2())
    };
    let whole = 1 << attention.heads.ilog2();
    slopes(whole)
        .chain(slopes(2 * whole).step_by(2))
        .nth(head)
        .unwrap()
}

#[test]
fn every_pair_of_types_matches_the_oracle() {
    let (mut cases, mut sums) = (0, vec![0.0; Isa::available().len()]);
    for &keys in KvType::ALL {
        for &values in KvType::ALL.iter().filter(|kind| kind.serves(Side::Values)) {
            let distances = Case::random(cases, [keys, values]).check();
            for (sum, distance) in sums.iter_mut().zip(distances) {
                *sum += distance;
            }
            cases += 1;
        }
    }
    assert_eq!(cases, 380);
    // A small fault in every case moves the mean long before it passes any one limit.
    for (isa, sum) in Isa::available().into_iter().zip(sums) {
        let mean = sum / cases as f64;
        assert!(
            mean < 1.0,
            "{isa}: the mean distance is {mean} of its limit"
        );
    }
}

/// A part of the test above that is quick enough for an emulator.
#[test]
fn every_type_matches_the_oracle() {
    for (seed, &keys) in KvType::ALL.iter().enumerate() {
        let serves = keys.serves(Side::Values);
        let values = if serves { keys } else { KvType::Tbq3_0 };
        Case::random(1000 + seed as u64, [keys, values]).check();
    }
}

const MAIN_PATHS: [KvType; 4] = [KvType::F16, KvType::Q8_0, KvType::Fit4, KvType::Fit2];

#[test]
fn every_head_size_matches_the_oracle() {
    for (seed, size) in (16..=512).step_by(16).enumerate() {
        for kind in MAIN_PATHS {
            Case {
                sizes: [size; 2],
                tiles: vec![1],
                streams: 1,
                ..Case::random(seed as u64, [kind; 2])
            }
            .check();
        }
    }
}

#[test]
fn many_rows_and_split_cells_match_the_oracle() {
    for (seed, kind) in MAIN_PATHS.into_iter().enumerate() {
        let case = Case {
            sizes: [32; 2],
            kv_heads: 1,
            group: 3,
            streams: 1,
            ..Case::random(seed as u64, [kind; 2])
        };
        Case {
            tokens: 101,
            tiles: vec![2, 1],
            ..case.clone()
        }
        .check();
        Case {
            tokens: 1,
            tiles: vec![70],
            threads: 1,
            ..case.clone()
        }
        .check();
        Case {
            tokens: 2,
            tiles: vec![40, 1],
            threads: 5,
            ..case
        }
        .check();
    }
}

/// Equal rows and weights drive every integer sum to its bound.
#[test]
fn aligned_rows_do_not_overflow() {
    let mut rng = Rng::with_seed(9);
    for &kind in KvType::ALL.iter().filter(|kind| kind.serves(Side::Values)) {
        let mut store = OwnedStore::new(shape([kind; 2], [128; 2], 1, 1), 1);
        let cells: Vec<i64> = (0..64).collect();
        let row = normal(&mut rng, 128);
        let rows: Vec<f32> = (0..64)
            .flat_map(|cell| row.iter().map(move |x| if cell < 48 { *x } else { -x }))
            .collect();
        Side::BOTH
            .into_iter()
            .for_each(|side| store.write(Isa::best(), 1, side, &rows, &cells));
        let mask = Mask {
            halves: &[0; 64],
            cells: 64,
            token_stride: 64,
            stream_stride: 64,
        };
        let segments = [Segment {
            keys: store.view(),
            values: store.view(),
            first_stream: 0,
            mask,
        }];
        let queries = Rows::contiguous(&row, 1, 128);
        let attention = Attention {
            queries,
            streams: 1,
            tokens: 1,
            heads: 1,
            segments: &segments,
            scale: 0.004,
            softcap: 0.0,
            max_bias: 0.0,
            sinks: None,
        };
        for isa in Isa::available() {
            let distance = relative_distance(&attention.compute(isa, 1), &oracle(&attention));
            let limit = if rounds_coarsely(isa) { 0.034 } else { 0.007 };
            assert!(distance < limit, "{kind} {isa}: {distance}");
        }
    }
}

#[test]
fn hidden_cells_cannot_poison_and_scratch_ignores_the_cache() {
    let mut rng = Rng::with_seed(10);
    for kind in MAIN_PATHS {
        let mut store = OwnedStore::new(shape([kind; 2], [64; 2], 1, 4096), 1);
        let (rows, queries) = (normal(&mut rng, 32 * 64), normal(&mut rng, 64));
        let (even, odd): (Vec<i64>, Vec<i64>) = (0..64).partition(|cell| cell % 2 == 0);
        let halves: Vec<u16> = (0..4096 * TILE)
            .map(|cell| {
                if cell < 64 && cell % 2 == 0 {
                    0
                } else {
                    HIDDEN
                }
            })
            .collect();
        let mut results = Vec::new();
        for (poison, cells) in [(0.0, 64), (f32::INFINITY, 64), (f32::NAN, halves.len())] {
            for side in Side::BOTH {
                store.write(Isa::best(), 1, side, &rows, &even);
                store.write(Isa::best(), 1, side, &[poison; 32 * 64], &odd);
            }
            let mask = Mask {
                halves: &halves,
                cells,
                token_stride: cells,
                stream_stride: cells,
            };
            let segments = [Segment {
                keys: store.view(),
                values: store.view(),
                first_stream: 0,
                mask,
            }];
            let queries = Rows::contiguous(&queries, 1, 64);
            let attention = Attention {
                queries,
                streams: 1,
                tokens: 1,
                heads: 1,
                segments: &segments,
                scale: 0.3,
                softcap: 0.0,
                max_bias: 0.0,
                sinks: None,
            };
            results.push((
                attention.compute(Isa::best(), 1),
                attention.scratch_lines(8),
            ));
        }
        assert!(results.iter().all(|result| *result == results[0]), "{kind}");
    }
}
