//! What runs our nodes on each kind of device.

pub mod cpu;
pub mod shader;
