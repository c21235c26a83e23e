//! Each of our nodes on the first GPU against the CPU. `scripts/check vulkan` runs this on software
//! Vulkan, and `scripts/check metal` on a mock device.
#![cfg(any(feature = "vulkan", metal))]

#[cfg(feature = "vulkan")]
mod one_bit;

use llama_kernels::{KvType, Side};
use llama_runtime::backend::shader::Comparison;
use llama_runtime::ggml::Device;

const USUAL: Comparison = Comparison::USUAL;

fn device() -> Device {
    llama_runtime::backend::register();
    // SAFETY: the backends have started.
    let found = unsafe { Device::all() }
        .into_iter()
        .find(|device| !device.is_cpu());
    found.expect("these tests need a GPU")
}

/// Runs each case for its few tokens and for a batch, since they have different kernels. Drivers
/// compile on one thread, so the runs go side by side.
fn agree(cases: impl IntoIterator<Item = Comparison>) -> usize {
    let faults_of = |case: Comparison| {
        // SAFETY: the sizes are small.
        let differences =
            unsafe { case.run(device()) }.unwrap_or_else(|reason| panic!("{case:?}: {reason}"));
        println!(
            "{:?} {:?} x{}: {differences:?}",
            case.types, case.sizes, case.tokens
        );
        let faults = differences.faults().into_iter().flatten();
        Vec::from_iter(faults.map(|fault| format!("{case:?}: {fault}")))
    };
    let with_batch = |case: Comparison| {
        [
            case,
            Comparison {
                tokens: case.tokens + 18,
                ..case
            },
        ]
    };
    let runs = Vec::from_iter(cases.into_iter().flat_map(with_batch));
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let faults: Vec<_> = std::thread::scope(|scope| {
        let share = |first| {
            let own = runs.iter().copied().skip(first).step_by(threads);
            scope.spawn(move || Vec::from_iter(own.flat_map(faults_of)))
        };
        let shares = Vec::from_iter((0..threads).map(share));
        shares
            .into_iter()
            .flat_map(|share| share.join().unwrap())
            .collect()
    });
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    runs.len() / 2
}

/// Keys of one type with values of the next, so that each type is tried on each side that it serves.
fn mixed_pairs() -> impl Iterator<Item = [KvType; 2]> {
    let values = KvType::ALL
        .iter()
        .filter(|kind| kind.serves(Side::Values))
        .cycle()
        .skip(1);
    KvType::ALL
        .iter()
        .zip(values)
        .map(|(&keys, &values)| [keys, values])
}

#[test]
fn the_usual_shape() {
    assert_eq!(agree([USUAL]), 1);
}

#[test]
fn every_type_on_each_side() {
    let cases = mixed_pairs().map(|types| Comparison {
        types,
        sizes: [64; 2],
        ..USUAL
    });
    assert_eq!(agree(cases), KvType::ALL.len());
}

#[test]
fn head_sizes() {
    use KvType::*;
    let cases = [
        ([Fit3, Q4_0], [80, 96]),
        ([Fit4, Turbo4], [192, 128]),
        ([Qjl1_256, Rotor3], [48, 16]),
        ([Fit2, Turbo2], [512, 256]),
    ];
    assert_eq!(
        agree(cases.map(|(types, sizes)| Comparison {
            types,
            sizes,
            ..USUAL
        })),
        4
    );
}

#[test]
fn groups_streams_and_tokens() {
    let cases = [(1, 3, 2, 1), (3, 2, 1, 2), (7, 1, 2, 7), (8, 1, 1, 64)];
    let case = |(group, kv_heads, streams, tokens)| Comparison {
        group,
        kv_heads,
        streams,
        tokens,
        ..USUAL
    };
    assert_eq!(agree(cases.map(case)), 4);
}

#[test]
fn sinks_caps_slopes_and_deferred_keys() {
    let extras = Comparison {
        extras: true,
        group: 3,
        kv_heads: 2,
        ..USUAL
    };
    assert_eq!(
        agree([
            extras,
            Comparison {
                prompt_keys: true,
                ..extras
            }
        ]),
        2
    );
}

#[test]
fn long_caches() {
    assert_eq!(
        agree([Comparison {
            tiles: 19,
            group: 16,
            tokens: 14,
            ..USUAL
        }]),
        1
    );
}

/// More tiles than are unpacked at once, with narrow heads so that software can write them.
#[test]
#[cfg(feature = "vulkan")]
fn caches_of_several_chunks() {
    let case = Comparison {
        tiles: 259,
        sizes: [16; 2],
        tokens: 2,
        ..USUAL
    };
    assert_eq!(
        agree([
            case,
            Comparison {
                extras: true,
                ..case
            }
        ]),
        2
    );
}

#[test]
fn small_and_large_rows() {
    assert_eq!(
        agree([1e-3, 1e3].map(|magnitude| Comparison { magnitude, ..USUAL })),
        2
    );
}

#[test]
fn extreme_rows_stay_finite() {
    // Attention over zeros is only noise, which has no relative error to compare.
    for (magnitude, tokens) in [
        (0.0, 1),
        (0.0, 19),
        (1e-8, 1),
        (1e-8, 19),
        (1e5, 1),
        (1e5, 19),
    ] {
        // SAFETY: the device is registered, and the sizes are small.
        let found = unsafe {
            Comparison {
                magnitude,
                tokens,
                ..USUAL
            }
            .run(device())
        }
        .unwrap();
        assert!(found.attend.is_finite(), "{magnitude}: {found:?}");
    }
}

#[test]
fn repeats_are_identical() {
    for tokens in [1, 19] {
        // SAFETY: the device is registered, and the sizes are small.
        let run = || unsafe { Comparison { tokens, ..USUAL }.run(device()) }.unwrap();
        let first = run();
        assert!((0..20).all(|_| run() == first));
    }
}
