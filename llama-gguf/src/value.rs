//! Metadata values and their bytes.

const ARRAY: u32 = 9;

trait Scalar {
    const TYPE: u32;
    fn put(&self, out: &mut Vec<u8>);
}

macro_rules! numbers {
    ($($number:ty = $id:literal),*) => {$(
        impl Scalar for $number {
            const TYPE: u32 = $id;
            fn put(&self, out: &mut Vec<u8>) {
                out.extend(self.to_le_bytes());
            }
        }
    )*};
}
numbers!(u8 = 0, u32 = 4, i32 = 5, f32 = 6);

impl Scalar for bool {
    const TYPE: u32 = 7;
    fn put(&self, out: &mut Vec<u8>) {
        out.push(u8::from(*self));
    }
}

impl Scalar for &str {
    const TYPE: u32 = 8;
    fn put(&self, out: &mut Vec<u8>) {
        put_string(self, out);
    }
}

pub(crate) fn put_string(text: &str, out: &mut Vec<u8>) {
    out.extend((text.len() as u64).to_le_bytes());
    out.extend(text.as_bytes());
}

/// A metadata value: `u8`, `u32`, `i32`, `f32`, `bool`, `&str`, or a `Vec` of one of them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Value(pub(crate) Vec<u8>);

macro_rules! values {
    ($($scalar:ty),*) => {$(
        impl From<$scalar> for Value {
            fn from(scalar: $scalar) -> Self {
                let mut bytes = <$scalar>::TYPE.to_le_bytes().to_vec();
                scalar.put(&mut bytes);
                Self(bytes)
            }
        }

        impl From<Vec<$scalar>> for Value {
            fn from(items: Vec<$scalar>) -> Self {
                let mut bytes = [ARRAY, <$scalar>::TYPE].map(u32::to_le_bytes).concat();
                bytes.extend((items.len() as u64).to_le_bytes());
                items.iter().for_each(|item| item.put(&mut bytes));
                Self(bytes)
            }
        }
    )*};
}
values!(u8, u32, i32, f32, bool, &str);
