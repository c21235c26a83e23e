//! How far each cache is measured to be from f16, and limits just above that.

use std::fmt::Debug;

use llama::{KvCache, KvType};

/// The distance of the logits from f16's, on the plain synthetic model with no residual window.
fn measured(kind: KvType) -> f64 {
    use KvType::*;
    match kind {
        F16 => 0.0015,
        Q8_0 => 0.016,
        Tbq4_0 => 0.123,
        Q4_0 | Fit4 | Turbo4 | Q4Polar | Planar4 | Iso4 | Rotor4 => 0.14,
        Tbq3Tcq => 0.23,
        Tbq3_0 => 0.245,
        Turbo3 | Planar3 | Iso3 | Rotor3 => 0.27,
        Fit3 => 0.28,
        Fit2 | Turbo2 => 0.455,
        // For keys alone: with `tbq3_0` values the distance is 0.6.
        Qjl1_256 => 0.8,
        other => panic!("measure the loss of {other}"),
    }
}

/// The errors of keys and values are independent, and count about equally.
pub fn usual_loss(cache: &KvCache) -> f64 {
    measured(cache.keys()).hypot(measured(cache.values())) / 2f64.sqrt()
}

/// Limits on a test's distances, in multiples of each cache's [`usual_loss`]. One distance varies
/// with the codes that its rows happen to get, so the mean has the tighter limit.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub largest: f64,
    pub mean: f64,
}

impl Limits {
    /// Measures each cache with `distance`. `--nocapture` shows the figures.
    #[track_caller]
    pub fn check(
        self,
        case: impl Debug,
        caches: impl IntoIterator<Item = KvCache>,
        mut distance: impl FnMut(&KvCache) -> f64,
    ) {
        let mut ratios = Vec::new();
        for cache in caches {
            let ratio = distance(&cache) / usual_loss(&cache);
            assert!(
                ratio < self.largest,
                "{case:?}, {cache:?}: {ratio:.2}, {self:?}"
            );
            ratios.push(ratio);
        }
        let mean = ratios.iter().sum::<f64>() / ratios.len() as f64;
        let largest = ratios.into_iter().fold(0.0, f64::max);
        println!("{case:?}: largest {largest:.2}, mean {mean:.2}, {self:?}");
        assert!(
            mean < self.mean,
            "{case:?}: the mean is {mean:.2}, {self:?}"
        );
    }
}

pub const fn limits(largest: f64, mean: f64) -> Limits {
    Limits { largest, mean }
}
