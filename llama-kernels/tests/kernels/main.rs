//! Seeded property tests of every format on every back end of this CPU.

mod attention;
mod codecs;
mod isa;
mod names;
mod rowwise;
mod threads;
mod window;

use fastrand::Rng;
use llama_kernels::{KvType, Layout, Side, StoreShape};

fn normal(rng: &mut Rng, count: usize) -> Vec<f32> {
    let mut draw =
        || (-2.0 * (1.0 - rng.f32()).ln()).sqrt() * (std::f32::consts::TAU * rng.f32()).cos();
    (0..count).map(|_| draw()).collect()
}

/// The squared error over the squared length of `expected`. NaN fails every comparison.
fn relative_error<T: Copy + Into<f64>>(actual: &[f32], expected: &[T]) -> f64 {
    llama_kernels::relative_distance(actual, expected).powi(2)
}

fn shape(kinds: [KvType; 2], sizes: [usize; 2], heads: usize, tiles: usize) -> StoreShape {
    let keys = Layout::of(kinds[0], Side::Keys, sizes[0]).unwrap();
    StoreShape {
        keys,
        values: Some(Layout::of(kinds[1], Side::Values, sizes[1]).unwrap()),
        heads,
        tiles,
    }
}

/// Every type on each side that it serves.
fn sides() -> Vec<(KvType, Side)> {
    let all = KvType::ALL
        .iter()
        .flat_map(|&kind| Side::BOTH.map(|side| (kind, side)));
    let sides: Vec<_> = all.filter(|&(kind, side)| kind.serves(side)).collect();
    assert_eq!(sides.len(), 39);
    sides
}
