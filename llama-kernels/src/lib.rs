//! The KV-cache formats of llama-rs, and attention over them on the CPU. Applications want the
//! `llama` crate.
//!
//! A [`KvType`] names a row of the format table. For one head size it gives a [`Layout`], which
//! places 64 cells in a tile. A [`Store`] is an array of tiles, and [`Attention`] reads stores
//! without turning any row back into floats.
//!
//! [`Multiplication`] and [`RowOperation`] compute the rest of a layer, for `Q8_0` and `Q4_0` weights.

#![warn(missing_docs)]
// Kernels index several small arrays with one constant-bound counter, which unrolls into registers.
#![allow(clippy::needless_range_loop)]

#[cfg(target_endian = "big")]
compile_error!("stored rows are little-endian");

mod attention;
mod basis;
mod batch;
mod code;
mod codec;
mod distance;
mod format;
mod lanes;
mod layout;
mod owned;
mod quantize;
mod ranks;
mod rotation;
mod rowwise;
mod scratch;
mod shader;
mod simd;
mod statistics;
mod store;
mod team;
mod trellis;
mod turn;
mod weights;
mod window;

pub use attention::{Attention, HIDDEN, Mask, Segment};
pub use basis::Basis;
pub use code::{Code, Trellis};
pub use distance::relative_distance;
pub use format::{KvType, ScaleRule, Side, UnknownKvType};
pub use layout::{Layout, MAX_HEAD_SIZE, Packing, Part, SLAB, TILE};
pub use owned::OwnedStore;
pub use rowwise::{RowFunction, RowOperation, Strided};
pub use shader::ShaderFormat;
pub use simd::{Isa, Line};
pub use statistics::{ChannelStatistics, Moments};
pub use store::{Rows, Store, StoreShape, StoreWriter};
pub use team::{Shared, Team};
pub use turn::Turn;
pub use weights::{Encoding, Multiplication, Product, Weights};
pub use window::{ExactRows, Placement, SINKS, Window};

/// False in a dependent's debug build, unless its profile optimises this crate. The kernels are
/// then about a hundred times slower, so callers should prefer llama.cpp's wherever those will do.
pub const OPTIMIZED: bool = !matches!(env!("LLAMA_KERNELS_OPT_LEVEL").as_bytes(), b"0");
