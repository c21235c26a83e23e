//! Writes to standard error. Unlike `eprint!`, this does not panic when the reader has gone.

use std::fmt::Display;
use std::io::{self, Write};

pub fn print(text: impl Display) {
    // There is nowhere left to report this failure, and the command's result does not depend on it.
    let _ = write!(io::stderr(), "{text}");
}

/// Prints a line, with the arguments of `format!`.
macro_rules! note {
    ($($arguments:tt)*) => {
        $crate::stderr::print(format!($($arguments)*) + "\n")
    };
}
pub(crate) use note;
