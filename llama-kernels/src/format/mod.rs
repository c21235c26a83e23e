//! What a stored row is: the table of formats, and the codes, rotations and bit layouts that it names.

pub(crate) mod code;
pub(crate) mod layout;
pub(crate) mod ranks;
mod rotation;
pub(crate) mod shader;
pub(crate) mod table;
