//! The table of formats. Names, sizes, parsing and every kernel's constants come from it.

use std::{fmt, str::FromStr};

use super::code::{
    BYTE, Code, LLOYD1, LLOYD2, LLOYD3, LLOYD4, LLOYD5, TRELLIS2, TRELLIS3, UNIFORM4,
};
use super::rotation::Rotation;

/// The half of a cache that a row belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// Rows that queries are compared with.
    Keys,
    /// Rows that are averaged into the output.
    Values,
}

impl Side {
    /// Keys, then values: the order of every pair that is indexed by side.
    pub const BOTH: [Self; 2] = [Self::Keys, Self::Values];
}

/// Which values of a row share a scale.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Block {
    Row,
    Of32,
}

/// The scale that is stored for rotated values `y`, once their levels `c` are chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScaleRule {
    /// The largest magnitude is level 127.
    Largest,
    /// `⟨y, c⟩ / ⟨c, c⟩`: the least squared error.
    Closest,
    /// `‖y‖ / ‖c‖`: the row keeps its length.
    Length,
    /// `⟨y, y⟩ / ⟨y, c⟩`: dot products with the row are unbiased.
    Unbiased,
}

/// How rows are coded, at any head size.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Coding {
    pub rotation: Rotation,
    /// The code of each quarter of the channels, the strongest first.
    pub codes: [&'static Code; 4],
    pub block: Block,
    pub scale: ScaleRule,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Scheme {
    Half,
    Coded(Coding),
    Absent,
}

const fn uneven(codes: [&'static Code; 4]) -> Scheme {
    Scheme::Coded(Coding {
        rotation: Hadamard,
        codes,
        block: Row,
        scale: Length,
    })
}

const fn even(rotation: Rotation, code: &'static Code, block: Block, scale: ScaleRule) -> Scheme {
    Scheme::Coded(Coding {
        rotation,
        codes: [code; 4],
        block,
        scale,
    })
}

const fn turbo(code: &'static Code) -> Scheme {
    uneven([code; 4])
}

macro_rules! formats {
    ($(#[doc = $summary:literal] $variant:ident $name:literal $(| $alias:literal)* => $keys:expr $(, $values:expr)?;)*) => {
        /// How the keys or the values of a cache are stored.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[allow(non_camel_case_types)]
        pub enum KvType {
            $(#[doc = $summary] $variant,)*
        }

        impl KvType {
            /// Every type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name, then its aliases.
            pub fn names(self) -> &'static [&'static str] {
                match self { $(Self::$variant => &[$name $(, $alias)*],)* }
            }

            /// What the type is, in one sentence.
            pub fn summary(self) -> &'static str {
                match self { $(Self::$variant => $summary.trim_ascii(),)* }
            }

            pub(crate) fn scheme(self, side: Side) -> Scheme {
                let schemes: &[Scheme] = match self { $(Self::$variant => &const { [$keys $(, $values)?] },)* };
                schemes[(side as usize).min(schemes.len() - 1)]
            }
        }
    };
}

use {Block::*, Rotation::*, ScaleRule::*};

// A row gives the scheme of keys, then that of values if it differs.
formats! {
    /// Half-precision floats: no loss.
    F16 "f16" => Scheme::Half;
    /// 8-bit integers, with a scale for every 32.
    Q8_0 "q8_0" => even(Hadamard, BYTE, Of32, Largest);
    /// 16 evenly spaced levels, with a scale for every 32.
    Q4_0 "q4_0" => even(Hadamard, UNIFORM4, Of32, Closest);
    /// 4 bits on average, with more for the key channels that matter most.
    Fit4 "fit4" => uneven([LLOYD5, LLOYD5, LLOYD4, LLOYD3]), turbo(LLOYD4);
    /// 3 bits on average, with more for the key channels that matter most.
    Fit3 "fit3" => uneven([LLOYD4, LLOYD4, LLOYD3, LLOYD2]), turbo(LLOYD3);
    /// 2 bits on average, with uneven bits for keys and trellis codes.
    Fit2 "fit2" => uneven([TRELLIS3, TRELLIS3, TRELLIS2, LLOYD1]), turbo(TRELLIS2);
    /// A Hadamard rotation of the head, then 16 Lloyd–Max levels.
    Turbo4 "turbo4" => turbo(LLOYD4);
    /// A Hadamard rotation of the head, then 8 Lloyd–Max levels.
    Turbo3 "turbo3" => turbo(LLOYD3);
    /// A Hadamard rotation of the head, then 4 Lloyd–Max levels.
    Turbo2 "turbo2" => turbo(LLOYD2);
    /// A Hadamard rotation and a scale for every 32 values, then 16 Lloyd–Max levels.
    Tbq4_0 "tbq4_0" => even(Hadamard32, LLOYD4, Of32, Closest);
    /// A Hadamard rotation and a scale for every 32 values, then 8 Lloyd–Max levels.
    Tbq3_0 "tbq3_0" => even(Hadamard32, LLOYD3, Of32, Closest);
    /// A Hadamard rotation of the head, then a 3-bit trellis code.
    Tbq3Tcq "tbq3_tcq" | "turbo3_tcq" => turbo(TRELLIS3);
    /// The signs of a random sketch twice as wide as the head. For keys only.
    Qjl1_256 "qjl1_256" => even(Sketch, LLOYD1, Row, Unbiased), Scheme::Absent;
    /// As turbo4, but the scale does not restore the row's length.
    Q4Polar "q4_polar" => even(Hadamard, LLOYD4, Row, Closest);
    /// A plane rotation of every 2 values, then 16 Lloyd–Max levels.
    Planar4 "planar4" => even(Givens, LLOYD4, Row, Length);
    /// A plane rotation of every 2 values, then 8 Lloyd–Max levels.
    Planar3 "planar3" => even(Givens, LLOYD3, Row, Length);
    /// A quaternion rotation of every 4 values, then 16 Lloyd–Max levels.
    Iso4 "iso4" => even(Quaternion, LLOYD4, Row, Length);
    /// A quaternion rotation of every 4 values, then 8 Lloyd–Max levels.
    Iso3 "iso3" => even(Quaternion, LLOYD3, Row, Length);
    /// A rotor on every 3 values, then 16 Lloyd–Max levels.
    Rotor4 "rotor4" => even(Rotor, LLOYD4, Row, Length);
    /// A rotor on every 3 values, then 8 Lloyd–Max levels.
    Rotor3 "rotor3" => even(Rotor, LLOYD3, Row, Length);
}

impl KvType {
    /// The name that is parsed and displayed.
    pub fn name(self) -> &'static str {
        self.names()[0]
    }

    /// Whether the type can store this side.
    pub fn serves(self, side: Side) -> bool {
        !matches!(self.scheme(side), Scheme::Absent)
    }

    /// Whether llama.cpp has a type of this name.
    pub fn is_stock(self) -> bool {
        matches!(self, Self::F16 | Self::Q8_0 | Self::Q4_0)
    }
}

impl fmt::Display for KvType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A name that no [`KvType`] has.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownKvType(String);

impl fmt::Display for UnknownKvType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<_> = KvType::ALL.iter().map(|kind| kind.name()).collect();
        write!(
            f,
            "unknown KV type {:?}; the types are {}",
            self.0,
            names.join(", ")
        )
    }
}

impl std::error::Error for UnknownKvType {}

impl FromStr for KvType {
    type Err = UnknownKvType;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let named = |kind: &Self| {
            kind.names()
                .iter()
                .any(|name| name.eq_ignore_ascii_case(text.trim()))
        };
        Self::ALL
            .iter()
            .copied()
            .find(named)
            .ok_or_else(|| UnknownKvType(text.chars().take(40).collect()))
    }
}

impl serde::Serialize for KvType {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

impl<'de> serde::Deserialize<'de> for KvType {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(serde::de::Error::custom)
    }
}
