//! Encodes rows into a store, and decodes them.

pub(crate) mod basis;
mod batch;
mod quantize;
pub(crate) mod rope;
mod rows;
pub(crate) mod statistics;
pub(crate) mod store;
mod trellis;
