//! How the KV cache stores keys and values.

mod calibrate;
mod calibration;
mod create;
mod deferral;
mod placement;
mod settings;

pub(crate) use calibrate::Calibrations;
pub use calibration::Calibration;
pub(crate) use create::{Holder, Rejection, Rows, create_native, stock_types};
pub use llama_kernels::{KvType, Side, UnknownKvType};
pub use placement::Dequantize;
pub use settings::{Defer, KvCache};
