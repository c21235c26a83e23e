//! How far a result is from its reference.

/// The length of the difference over that of `expected`. A NaN in either gives NaN.
///
/// # Panics
/// If the two differ in length.
pub fn relative_distance<T: Copy + Into<f64>>(found: &[f32], expected: &[T]) -> f64 {
    assert_eq!(found.len(), expected.len());
    // Not quite zero, so that two rows of zeros are equal.
    let (mut errors, mut squares) = (0.0, 1e-60);
    for (&found, &expected) in found.iter().zip(expected) {
        errors += (f64::from(found) - expected.into()).powi(2);
        squares += expected.into().powi(2);
    }
    (errors / squares).sqrt()
}

/// Whether none of the values is NaN or infinite.
pub fn all_finite(values: &[f32]) -> bool {
    // Unlike `all`, this has no early exit, and so it is vectorised.
    values.iter().fold(true, |all, x| all & x.is_finite())
}
