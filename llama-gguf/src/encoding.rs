//! Conversions between `f32` and the element types of model files.

use half::{bf16, f16, slice::HalfFloatSliceExt};

/// Values in one block of the simple quantized types.
const BLOCK: usize = 32;
/// Values in one block of a K-quant.
const SUPER_BLOCK: usize = 256;

/// A little-endian float type that weights are read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FloatType {
    /// IEEE single precision.
    F32,
    /// IEEE half precision.
    F16,
    /// The upper half of an `f32`.
    Bf16,
}

impl FloatType {
    /// Bytes in one value.
    pub fn size(self) -> usize {
        match self {
            Self::F32 => 4,
            Self::F16 | Self::Bf16 => 2,
        }
    }

    /// The values that `bytes` holds.
    pub fn decode(self, bytes: &[u8]) -> Vec<f32> {
        let pairs = bytes.as_chunks().0.iter().copied();
        match self {
            Self::F32 => bytes
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(f32::from_le_bytes)
                .collect(),
            Self::F16 => {
                let halves: Vec<f16> = pairs.map(f16::from_le_bytes).collect();
                let mut values = vec![0.0; halves.len()];
                halves.convert_to_f32_slice(&mut values);
                values
            }
            Self::Bf16 => pairs
                .map(|[low, high]| f32::from_le_bytes([0, 0, low, high]))
                .collect(),
        }
    }
}

/// How a tensor is stored. The numbers are those of `ggml_type`.
///
/// This crate encodes the floats, `Q4_0` and `Q8_0`. The others take bytes that ggml has encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TensorType {
    /// Single precision.
    F32 = 0,
    /// Half precision.
    F16 = 1,
    /// Blocks of 32 four-bit codes with an f16 scale.
    Q4_0 = 2,
    /// Blocks of 32 five-bit codes with an f16 scale.
    Q5_0 = 6,
    /// Blocks of 32 five-bit codes with an f16 scale and minimum.
    Q5_1 = 7,
    /// Blocks of 32 eight-bit codes with an f16 scale.
    Q8_0 = 8,
    /// Blocks of 256 four-bit codes, with a scale and a minimum for each 32.
    Q4K = 12,
    /// Blocks of 256 five-bit codes, with a scale and a minimum for each 32.
    Q5K = 13,
    /// Blocks of 256 six-bit codes, with a scale for each 16.
    Q6K = 14,
    /// Blocks of 32 four-bit indices into a table, with an f16 scale.
    Iq4Nl = 20,
    /// Blocks of 256 four-bit indices into a table, with a scale for each 32.
    Iq4Xs = 23,
    /// The upper half of an `f32`.
    Bf16 = 30,
}

impl TensorType {
    /// Every type.
    pub const ALL: [Self; 12] = [
        Self::F32,
        Self::F16,
        Self::Q4_0,
        Self::Q5_0,
        Self::Q5_1,
        Self::Q8_0,
        Self::Q4K,
        Self::Q5K,
        Self::Q6K,
        Self::Iq4Nl,
        Self::Iq4Xs,
        Self::Bf16,
    ];

    /// The type with this `ggml_type`.
    pub fn from_id(id: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|&known| known as u32 == id)
    }

    /// Values in a block, bytes in a block, and `llama_ftype`.
    fn layout(self) -> (usize, usize, u32) {
        match self {
            Self::F32 => (1, 4, 0),
            Self::F16 => (1, 2, 1),
            Self::Bf16 => (1, 2, 32),
            Self::Q4_0 => (BLOCK, 18, 2),
            Self::Q5_0 => (BLOCK, 22, 8),
            Self::Q5_1 => (BLOCK, 24, 9),
            Self::Q8_0 => (BLOCK, 34, 7),
            Self::Iq4Nl => (BLOCK, 18, 25),
            Self::Q4K => (SUPER_BLOCK, 144, 15),
            Self::Q5K => (SUPER_BLOCK, 176, 17),
            Self::Q6K => (SUPER_BLOCK, 210, 18),
            Self::Iq4Xs => (SUPER_BLOCK, 136, 30),
        }
    }

    /// Values in one block. A row is a whole number of blocks.
    pub fn block_values(self) -> usize {
        self.layout().0
    }

    /// Bytes in one block.
    pub fn block_bytes(self) -> usize {
        self.layout().1
    }

    /// The `general.file_type` of a model whose matrices are mostly of this type.
    pub fn file_type(self) -> u32 {
        self.layout().2
    }

    /// Whether every value is finite and small enough to be stored in this type.
    pub fn holds(self, values: &[f32]) -> bool {
        let limit = match self {
            Self::F32 => f32::MAX,
            Self::Bf16 => bf16::MAX.to_f32(),
            _ => f16::MAX.to_f32(),
        };
        largest_magnitude(values) <= limit
    }

    /// The bytes of `values`, which are a whole number of blocks, if this crate has an encoder.
    pub(crate) fn encode(self, values: &[f32]) -> Option<Vec<u8>> {
        let blocks = values.as_chunks().0.iter();
        Some(match self {
            Self::F32 => joined(values.iter().map(|value| value.to_le_bytes())),
            Self::F16 => {
                let mut halves = vec![f16::ZERO; values.len()];
                halves.convert_from_f32_slice(values);
                joined(halves.iter().map(|half| half.to_le_bytes()))
            }
            Self::Bf16 => joined(
                values
                    .iter()
                    .map(|&value| bf16::from_f32(value).to_le_bytes()),
            ),
            Self::Q4_0 => joined(blocks.map(q4_0)),
            Self::Q8_0 => joined(blocks.map(q8_0)),
            _ => return None,
        })
    }
}

fn joined<const N: usize>(blocks: impl Iterator<Item = [u8; N]>) -> Vec<u8> {
    blocks.collect::<Vec<_>>().into_flattened()
}

/// NaN if any value is. Magnitudes order as their bits do, and an integer maximum vectorises.
fn largest_magnitude(values: &[f32]) -> f32 {
    f32::from_bits(
        values
            .iter()
            .fold(0, |most, value| most.max(value.abs().to_bits())),
    )
}

/// Stores `scale` at the start of `block`, and returns the factor that turns values into codes.
fn put_scale(scale: f32, block: &mut [u8]) -> f32 {
    block[..2].copy_from_slice(&f16::from_f32(scale).to_le_bytes());
    if scale.is_normal() {
        scale.recip()
    } else {
        0.0
    }
}

/// value = scale × code, with the largest magnitude at ±127.
fn q8_0(values: &[f32; BLOCK]) -> [u8; 2 + BLOCK] {
    // Baseline x86-64 has no rounding instruction. Adding the float below 0.5 and truncating
    // rounds halves away from zero, as ggml does.
    const BELOW_HALF: f32 = 0.5f32.next_down();
    let mut block = [0; 2 + BLOCK];
    let factor = put_scale(largest_magnitude(values) / 127.0, &mut block);
    for (code, value) in block[2..].iter_mut().zip(values) {
        *code = (value * factor + BELOW_HALF.copysign(*value)) as i32 as u8;
    }
    block
}

/// value = scale × (code − 8), with the extreme value at code 0. Byte `i` holds values `i` (low
/// nibble) and `i + 16`.
fn q4_0(values: &[f32; BLOCK]) -> [u8; 2 + BLOCK / 2] {
    let magnitude = largest_magnitude(values);
    let extreme = values.iter().find(|value| value.abs() == magnitude);
    let mut block = [0; 2 + BLOCK / 2];
    let factor = put_scale(extreme.unwrap_or(&magnitude) / -8.0, &mut block);
    let codes = values.map(|value| ((value * factor + 8.5) as i32).min(15) as u8);
    for (i, byte) in block[2..].iter_mut().enumerate() {
        *byte = codes[i] | codes[i + BLOCK / 2] << 4;
    }
    block
}

#[cfg(test)]
mod tests {
    use super::*;

    /// As ggml defines the two quantized types.
    fn decode(block: &[u8]) -> Vec<f32> {
        let scale = f16::from_le_bytes([block[0], block[1]]).to_f32();
        let codes = &block[2..];
        let code = |i: usize| match codes.len() {
            BLOCK => codes[i] as i8,
            _ => (codes[i % 16] >> (i / 16 * 4) & 15) as i8 - 8,
        };
        (0..BLOCK).map(|i| scale * f32::from(code(i))).collect()
    }

    #[test]
    fn quantized_values_are_within_a_step_at_any_scale() {
        let mut rng = fastrand::Rng::with_seed(0);
        // Q4_0 has no code for the opposite of its extreme value, so it may be a whole step off.
        for (stored_as, tolerance) in [
            (TensorType::Q8_0, 0.6 / 127.0),
            (TensorType::Q4_0, 1.01 / 8.0),
        ] {
            for size in [0.0, 1e-40, 0.01, 1.0, 65_504.0].repeat(50) {
                let values: Vec<f32> = (0..BLOCK).map(|_| size * (2.0 * rng.f32() - 1.0)).collect();
                let limit = tolerance * largest_magnitude(&values) + 1e-30;
                for (found, value) in decode(&stored_as.encode(&values).unwrap())
                    .iter()
                    .zip(&values)
                {
                    assert!(
                        (found - value).abs() <= limit,
                        "{stored_as:?}: {value} became {found}"
                    );
                }
            }
        }
    }

    #[test]
    fn values_that_would_not_be_finite_are_not_held() {
        for value in [f32::NAN, f32::NEG_INFINITY, 1e5] {
            assert!(!TensorType::F16.holds(&[1.0, value, 2.0]));
        }
        assert!(TensorType::F32.holds(&[1e5]) && TensorType::F16.holds(&[-65_504.0]));
    }
}
