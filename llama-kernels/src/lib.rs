//! The KV-cache formats of llama-rs, and attention over them on the CPU. Applications want the
//! `llama` crate.
//!
//! A [`KvType`] names a row of the format table. For one head size it gives a [`Layout`], which
//! places 64 cells in a tile. A [`Store`] is an array of tiles, and [`Attention`] reads stores
//! without decoding any row to floats.
//!
//! [`Multiplication`] and [`RowOperation`] compute the rest of a layer.

#![warn(missing_docs)]
// Kernels index several small arrays with one constant-bound counter, which unrolls into registers.
#![allow(clippy::needless_range_loop)]

#[cfg(target_endian = "big")]
compile_error!("stored rows are little-endian");

mod attention;
mod codec;
mod distance;
mod format;
mod matmul;
mod memory;
mod owned;
mod pool;
mod rowwise;
mod scratch;
mod simd;

pub use attention::window::{Placement, SINKS, Window};
pub use attention::{Attention, HIDDEN, Mask, Segment};
pub use codec::conditioning::Conditioning;
pub use codec::rope::RopePair;
pub use codec::statistics::{ChannelStatistics, Moments};
pub use codec::store::{Rows, Store, StoreShape, StoreWriter};
pub use distance::{all_finite, relative_distance};
pub use format::code::{Code, Trellis};
pub use format::layout::{Layout, MAX_HEAD_SIZE, Packing, Part, SLAB, TILE};
pub use format::shader::{BitFields, ShaderFormat};
pub use format::table::{KvType, ScaleRule, Side, UnknownKvType};
pub use matmul::{Codebook, Encoding, Multiplication, Product};
pub use memory::{OutOfMemory, try_collect, try_vec};
pub use owned::OwnedStore;
pub use pool::{PoolThread, SharedSlice};
pub use rowwise::{RowFunction, RowOperation, Strided};
pub use simd::{Isa, Line};

/// False in a dependent's debug build, unless its profile optimises this crate. The kernels are
/// then about a hundred times slower, so callers should prefer llama.cpp's wherever those will do.
pub const OPTIMIZED: bool = !matches!(env!("LLAMA_KERNELS_OPT_LEVEL").as_bytes(), b"0");
