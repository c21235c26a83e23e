//! The graph nodes that write, read and attend to our cache, on any backend.

mod node;
mod store;

pub use node::{Attend, Expand, Node, Shift, Write};
pub use store::StoreTensor;
pub(crate) use store::{raw_store, zeroed_lines};
