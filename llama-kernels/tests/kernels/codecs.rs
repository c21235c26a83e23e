use fastrand::Rng;
use llama_kernels::{
    ChannelStatistics, Isa, KvType, Moments, OwnedStore, RopePair, Side, StoreShape,
};

use crate::{normal, relative_error, shape, sides};

const ROWS: usize = 128;
/// The squared error of the best scalar quantizer on a standard normal, by its bits.
const LLOYD_MAX: [f64; 6] = [f64::NAN, 0.3634, 0.1175, 0.0345, 0.0095, 0.0025];

fn store(kind: KvType, side: Side, size: usize) -> OwnedStore {
    let mut kinds = [KvType::F16; 2];
    kinds[side as usize] = kind;
    OwnedStore::new(shape(kinds, [size; 2], 1, 2), 1)
}

fn read(store: &OwnedStore, side: Side, cells: &[i64]) -> Vec<f32> {
    let mut rows =
        vec![f32::NAN; cells.len() * store.shape.heads * store.shape.layout(side).head_size];
    store.view().read(
        Isa::best(),
        side,
        cells.iter().map(|&cell| cell as usize),
        &mut rows,
    );
    rows
}

fn round_trip(isa: Isa, store: &mut OwnedStore, side: Side, rows: &[f32]) -> Vec<f32> {
    let cells: Vec<i64> = (0..(rows.len() / store.shape.layout(side).head_size) as i64).collect();
    store.write(isa, 1, side, rows, &cells);
    read(store, side, &cells)
}

/// The squared error on a standard normal that the quantizer's theory gives.
fn theory(kind: KvType, side: Side) -> f64 {
    let mean = |errors: [f64; 4]| errors.iter().sum::<f64>() / 4.0;
    match (kind.name(), side) {
        ("f16", _) => 4.3e-8,
        ("q8_0", _) => 2.9e-5,
        ("q4_0", _) => 0.0115,
        ("tbq3_tcq", _) => 0.0225,
        // The sign's noise, π/2 - 1, averaged over two rotations.
        ("qjl1_256", _) => 0.2854,
        ("fit4", Side::Keys) => mean([5, 5, 4, 3].map(|bits| LLOYD_MAX[bits])),
        ("fit3", Side::Keys) => mean([4, 4, 3, 2].map(|bits| LLOYD_MAX[bits])),
        ("fit2", Side::Keys) => mean([0.0225, 0.0225, 0.0842, LLOYD_MAX[1]]),
        ("fit2", Side::Values) => 0.0842,
        _ => LLOYD_MAX[kind.bits(side, 128).unwrap() as usize],
    }
}

/// The theory has a fixed scale. Choosing one for each block does better, by this measured factor.
fn gain(kind: KvType, side: Side) -> f64 {
    match (kind.name(), side) {
        ("q4_0" | "tbq4_0", _) => 0.67,
        ("tbq3_0", _) => 0.76,
        ("fit4", Side::Keys) => 0.92,
        ("fit3", Side::Keys) | ("fit2" | "tbq3_tcq" | "qjl1_256", _) => 1.0,
        _ => match kind.bits(side, 128).unwrap() as usize {
            3 => 0.935,
            4 => 0.855,
            _ => 1.0,
        },
    }
}

/// The squared error that a format has on heads of 128 values.
fn usual_error(kind: KvType, side: Side) -> f64 {
    theory(kind, side) * gain(kind, side)
}

#[test]
fn errors_match_theory() {
    let rows = normal(&mut Rng::with_seed(1), ROWS * 128);
    for (kind, side) in sides() {
        for isa in Isa::available() {
            let decoded = round_trip(isa, &mut store(kind, side, 128), side, &rows);
            let ratio = relative_error(&decoded, &rows) / usual_error(kind, side);
            assert!(
                (0.95..1.05).contains(&ratio),
                "{kind} {side:?} {isa}: {ratio}"
            );
        }
    }
}

#[test]
fn every_head_size_keeps_its_last_values() {
    let mut rng = Rng::with_seed(2);
    for (kind, side) in sides() {
        // The last quarter of an uneven key has its coarsest code.
        let expected = match (kind, side) {
            (KvType::Fit4, Side::Keys) => LLOYD_MAX[3],
            (KvType::Fit3, Side::Keys) => LLOYD_MAX[2],
            (KvType::Fit2, Side::Keys) => LLOYD_MAX[1],
            _ => usual_error(kind, side),
        };
        let mut sum = 0.0;
        for size in (16..=512).step_by(16) {
            let rows = normal(&mut rng, 16 * size);
            let decoded = round_trip(Isa::best(), &mut store(kind, side, size), side, &rows);
            let tails = |rows: &[f32]| {
                rows.chunks(size)
                    .flat_map(|row| row[size - 16..].to_vec())
                    .collect::<Vec<_>>()
            };
            // One size has only 256 such values, so its error varies far more than the mean does.
            let ratio = relative_error(&tails(&decoded), &tails(&rows)) / expected;
            assert!(ratio < 1.6, "{kind} {side:?} {size}: {ratio}");
            sum += ratio;
        }
        let mean = sum / 32.0;
        assert!(mean < 1.1, "{kind} {side:?}: {mean}");
    }
}

#[test]
fn extreme_rows_stay_finite_and_large_ones_accurate() {
    let standard = normal(&mut Rng::with_seed(3), 16 * 64);
    for (kind, side) in sides() {
        for isa in Isa::available() {
            for magnitude in [0.0, 1e-8, 65504.0, 1e5, f32::MAX, f32::INFINITY, f32::NAN] {
                let case = format!("{kind} {side:?} {isa} {magnitude}");
                let rows = Vec::from_iter(standard.iter().map(|x| x * magnitude));
                let decoded = round_trip(isa, &mut store(kind, side, 64), side, &rows);
                assert!(decoded.iter().all(|x| x.is_finite()), "{case}");
                if magnitude == 0.0 {
                    assert!(decoded.iter().all(|x| x.abs() < 1e-20), "{case}");
                } else if magnitude <= 1e5 && kind != KvType::F16 {
                    let ratio = relative_error(&decoded, &rows) / usual_error(kind, side);
                    assert!(ratio < 1.12, "{case}: {ratio}");
                }
            }
        }
    }
}

#[test]
fn a_cell_is_untouched_by_its_neighbours_and_copies_exactly() {
    let mut rng = Rng::with_seed(4);
    for (kind, side) in sides() {
        let mut source = store(kind, side, 80);
        let mut cells: Vec<i64> = (0..128).collect();
        rng.shuffle(&mut cells);
        let (kept, others) = cells.split_at(50);
        source.write(Isa::best(), 3, side, &normal(&mut rng, 128 * 80), &cells);
        let before = read(&source, side, kept);
        source.write(
            Isa::best(),
            2,
            side,
            &normal(&mut rng, others.len() * 80),
            others,
        );
        assert_eq!(read(&source, side, kept), before, "{kind} {side:?}");

        for from in [cells.clone(), (0..128).collect(), (3..128).collect()] {
            let mut copy = store(kind, side, 80);
            let pairs: Vec<_> = from
                .iter()
                .enumerate()
                .map(|(to, &from)| (from as usize, to))
                .collect();
            source
                .view()
                .copy_cells(&pairs, &source.shape, copy.lines_mut());
            let to: Vec<i64> = (0..from.len() as i64).collect();
            assert_eq!(
                read(&copy, side, &to),
                read(&source, side, &from),
                "{kind} {side:?}"
            );
        }
    }
}

#[test]
fn conditioning_removes_a_large_bias() {
    let mut rng = Rng::with_seed(5);
    for (kind, side) in sides().into_iter().filter(|&(kind, _)| kind != KvType::F16) {
        let (bias, noise) = (normal(&mut rng, 64), normal(&mut rng, 128 * 64));
        let offsets = || bias.iter().cycle().map(|bias| 75.0 * bias);
        let rows: Vec<f32> = noise
            .iter()
            .zip(offsets())
            .map(|(x, offset)| x + offset)
            .collect();
        let mut moments = Moments::new(64);
        rows.chunks(64).for_each(|row| moments.add(row));
        let statistics = moments.statistics(None);

        let mut store = store(kind, side, 64);
        store.conditioning = store.shape.fit_conditioning(|_, _| Some(&statistics));
        let decoded = round_trip(Isa::best(), &mut store, side, &rows);
        let centred: Vec<f32> = decoded
            .iter()
            .zip(offsets())
            .map(|(x, offset)| x - offset)
            .collect();
        let ratio = relative_error(&centred, &noise) / usual_error(kind, side);
        assert!(ratio < 1.05, "{kind} {side:?}: {ratio}");
    }
}

/// Errors count in proportion to each channel's deviation, so every rotation must even them out.
#[test]
fn conditioning_evens_out_the_channels() {
    let standard = normal(&mut Rng::with_seed(9), ROWS * 128);
    let statistics = Vec::from_iter((0..128).map(|channel| {
        let deviation = [0.25, 1.0, 4.0][channel % 3];
        ChannelStatistics {
            mean: 0.0,
            deviation,
            weight: deviation.recip(),
        }
    }));
    let scaled = |rows: &[f32], power| {
        let channels = rows.iter().zip(statistics.iter().cycle());
        Vec::from_iter(channels.map(|(x, channel)| x * channel.deviation.powi(power)))
    };
    for (kind, side) in sides() {
        let mut store = store(kind, side, 128);
        store.conditioning = store.shape.fit_conditioning(|_, _| Some(&statistics));
        let decoded = round_trip(Isa::best(), &mut store, side, &scaled(&standard, 1));
        let ratio = relative_error(&scaled(&decoded, -1), &standard) / usual_error(kind, side);
        assert!(ratio < 1.07, "{kind} {side:?}: {ratio}");
    }
}

/// Three heads, each with its own order and gains.
fn conditioned_store(kind: KvType, side: Side, size: usize) -> OwnedStore {
    let (mut rng, mut moments) = (Rng::with_seed(6), Moments::new(size + 2));
    (0..4).for_each(|_| moments.add(&normal(&mut rng, size + 2)));
    let statistics = moments.statistics(None);
    let mut store = OwnedStore::new(
        StoreShape {
            heads: 3,
            ..store(kind, side, size).shape
        },
        1,
    );
    store.conditioning = store
        .shape
        .fit_conditioning(|_, head| Some(&statistics[head..][..size]));
    store
}

#[test]
fn stored_bits_do_not_depend_on_the_batch() {
    let mut rng = Rng::with_seed(7);
    for (kind, side) in sides() {
        for isa in Isa::available() {
            let (rows, cells) = (normal(&mut rng, 40 * 3 * 80), Vec::from_iter(43..83));
            let mut together = conditioned_store(kind, side, 80);
            let mut apart = together.clone();
            together.write(isa, 2, side, &rows, &cells);
            for (rows, &cell) in rows.chunks(3 * 80).zip(&cells) {
                apart.write(isa, 1, side, rows, &[cell]);
            }
            assert!(
                together.view().lines == apart.view().lines,
                "{kind} {side:?} {isa}"
            );
        }
    }
}

#[test]
fn rope_in_place_equals_reading_rotating_and_writing() {
    let mut rng = Rng::with_seed(8);
    let (all, moved) = (
        Vec::from_iter(0..128),
        Vec::from_iter((5..90).chain([101, 103, 127])),
    );
    for &kind in KvType::ALL {
        for isa in Isa::available() {
            let mut store = conditioned_store(kind, Side::Keys, 48);
            store.write(isa, 1, Side::Keys, &normal(&mut rng, 128 * 3 * 48), &all);
            let pairs = (0..20).map(|pair| {
                let (sin, cos) = (6.0 * rng.f32()).sin_cos();
                RopePair {
                    channels: [pair, 20 + pair],
                    cos,
                    sin,
                }
            });
            let (pairs, mut rows) = (Vec::from_iter(pairs), read(&store, Side::Keys, &moved));
            for row in rows.chunks_mut(48) {
                for &RopePair {
                    channels: [a, b],
                    cos,
                    sin,
                } in &pairs
                {
                    (row[a], row[b]) = (row[a] * cos - row[b] * sin, row[a] * sin + row[b] * cos);
                }
            }
            let mut expected = store.clone();
            expected.write(isa, 1, Side::Keys, &rows, &moved);
            store.apply_rope(isa, 3, &moved, &pairs);
            let error = relative_error(
                &read(&store, Side::Keys, &all),
                &read(&expected, Side::Keys, &all),
            );
            // Rounding may flip one code in the 13,000.
            let ratio = error / usual_error(kind, Side::Keys);
            assert!(ratio < 0.005, "{kind} {isa}: {ratio}");
        }
    }
}
