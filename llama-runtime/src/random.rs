//! Repeatable test rows.

/// Roughly normal numbers: each is a sum of four bytes of a hash.
pub(crate) fn random(count: usize, seed: u64) -> Vec<f32> {
    let hash = |index: u64| {
        (index ^ (index >> 15))
            .wrapping_mul(0x9e37_79b9_7f4a_7c15)
            .rotate_left(29)
    };
    let draw = |index: usize| {
        hash(hash(index as u64 + (seed << 40))).to_le_bytes()[..4]
            .iter()
            .map(|&byte| f32::from(byte) - 127.5)
            .sum::<f32>()
            / 147.8
    };
    (0..count).map(draw).collect()
}
