//! Encodes rows into a store, and decodes them.

mod batch;
pub(crate) mod conditioning;
mod quantize;
pub(crate) mod rope;
mod rows;
pub(crate) mod statistics;
pub(crate) mod store;
mod trellis;
