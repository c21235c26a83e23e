//! Sixteen rows side by side: vector `i` holds value `i` of each row.
//!
//! Rows are rotated and rounded like this, so that nothing is ever added or compared across lanes.
//! As bytes, a vector holds a *quad*: four neighbouring values of each row.

use std::array::from_fn;

use super::{Floats, LANES, Line, Simd};

/// Values in a quad.
pub(crate) const QUAD: usize = 4;
/// Quads in a slab.
pub(crate) const QUADS: usize = LANES / QUAD;

/// Up to this many rows are moved faster a value at a time than by a transposition.
const FEW_ROWS: usize = 4;

/// Puts `count` rows side by side. The last of them also fills the spare lanes.
#[inline(always)]
pub(crate) fn gather<'a, S: Simd>(
    s: S,
    count: usize,
    row: impl Fn(usize) -> &'a [f32],
    out: &mut [Floats],
) {
    if count <= FEW_ROWS {
        for (out, &x) in out.iter_mut().zip(row(count - 1)) {
            *out = [x; LANES];
        }
        for lane in 0..count - 1 {
            out.iter_mut()
                .zip(row(lane))
                .for_each(|(out, &x)| out[lane] = x);
        }
        return;
    }
    let out = out.as_chunks_mut::<LANES>().0;
    let rows: [&[Floats]; LANES] =
        from_fn(|lane| &row(lane.min(count - 1)).as_chunks().0[..out.len()]);
    for (slab, out) in out.iter_mut().enumerate() {
        transpose(s, |lane| &rows[lane][slab], |index, x| out[index] = x);
    }
}

/// Writes the first `count` lanes as rows of `out` that start `stride` vectors apart.
#[inline(always)]
pub(crate) fn scatter<S: Simd>(
    s: S,
    count: usize,
    values: &[Floats],
    out: &mut [Floats],
    stride: usize,
) {
    if count <= FEW_ROWS {
        for lane in 0..count {
            let row = out[lane * stride..].as_flattened_mut();
            row.iter_mut()
                .zip(values)
                .for_each(|(out, x)| *out = x[lane]);
        }
        return;
    }
    for (slab, values) in values.as_chunks::<LANES>().0.iter().enumerate() {
        let store = |lane: usize, x| {
            if lane < count {
                out[lane * stride + slab] = x;
            }
        };
        transpose(s, |index| &values[index], store);
    }
}

/// Works on four vectors at a time, which is as many as fit in AVX2's registers.
#[inline(always)]
fn transpose<'a, S: Simd>(
    s: S,
    from: impl Fn(usize) -> &'a Floats,
    mut to: impl FnMut(usize, Floats),
) {
    let mut x = [[s.zero(); 4]; 4];
    for i in 0..4 {
        let [a, b] = s.exchange::<1>(s.load(from(4 * i)), s.load(from(4 * i + 1)));
        let [c, d] = s.exchange::<1>(s.load(from(4 * i + 2)), s.load(from(4 * i + 3)));
        [x[0][i], x[2][i]] = s.exchange::<2>(a, c);
        [x[1][i], x[3][i]] = s.exchange::<2>(b, d);
    }
    for i in 0..4 {
        for pair in 0..2 {
            let (low, high) = (&x[i][..2], &x[i][2..]);
            let (low, high) = (
                s.exchange::<4>(low[0], low[1])[pair],
                s.exchange::<4>(high[0], high[1])[pair],
            );
            let [first, second] = s.exchange::<8>(low, high);
            to(i + 4 * pair, s.floats(first));
            to(i + 4 * pair + 8, s.floats(second));
        }
    }
}

/// Lane `i` is the sum of the lanes of vector `i`, or with `MAX` the greatest of them.
#[inline(always)]
pub(crate) fn reduce_each<S: Simd, const MAX: bool>(s: S, vectors: &[S::F; LANES]) -> S::F {
    let mut x = *vectors;
    macro_rules! fold {
        ($($distance:literal)*) => {$(
            for i in 0..$distance {
                let [a, b] = s.exchange::<$distance>(x[i], x[i + $distance]);
                x[i] = if MAX { s.max(a, b) } else { s.add(a, b) };
            }
        )*};
    }
    fold!(8 4 2 1);
    x[0]
}

#[inline(always)]
pub(crate) fn load_quad<S: Simd>(s: S, [a, b, c, d]: &[Floats; QUAD]) -> [S::F; QUAD] {
    [s.load(a), s.load(b), s.load(c), s.load(d)]
}

#[inline(always)]
pub(crate) fn magnitudes<S: Simd>(s: S, quad: &[Floats; QUAD]) -> [S::F; QUAD] {
    let [a, b, c, d] = load_quad(s, quad);
    [s.abs(a), s.abs(b), s.abs(c), s.abs(d)]
}

/// Rounds `x * factor + offset` to signed bytes, with saturation.
#[inline(always)]
pub(crate) fn round_quad<S: Simd>(s: S, x: &[Floats; QUAD], factor: S::F, offset: f32) -> S::I {
    let mut scaled = [s.zero(); QUAD];
    for i in 0..QUAD {
        scaled[i] = s.mul_add(s.load(&x[i]), factor, s.splat(128.0 + offset));
    }
    s.xor(s.to_bytes(scaled), s.splat_byte(0x80))
}

/// The signed bytes of a quad as floats.
#[inline(always)]
pub(crate) fn widen_quad<S: Simd>(s: S, quad: &Line) -> [S::F; QUAD] {
    let (bytes, mut floats) = (s.load_line(quad), [s.zero(); QUAD]);
    for i in 0..QUAD {
        floats[i] = s.to_float(s.shr_signed(s.shl(bytes, 24 - 8 * i as u32), 24));
    }
    floats
}

/// Multiplies every vector by `factor`.
#[inline(always)]
pub(crate) fn scale<S: Simd>(s: S, values: &mut [Floats], factor: f32) {
    for x in values {
        *x = s.floats(s.mul(s.load(x), s.splat(factor)));
    }
}
