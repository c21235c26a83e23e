//! Chooses the instruction set of our CPU kernels.

use std::sync::OnceLock;

use llama_kernels::Isa;

use crate::Result;

const ISA_VARIABLE: &str = "LLAMA_RS_ISA";

/// The instruction set of our kernels: the fastest, or the one that `LLAMA_RS_ISA` names.
pub fn isa() -> Result<Isa> {
    static CHOSEN: OnceLock<Result<Isa>> = OnceLock::new();
    let choose = || {
        let Some(name) = std::env::var_os(ISA_VARIABLE) else {
            return Ok(Isa::best());
        };
        let available = Isa::available();
        available
            .iter()
            .copied()
            .find(|isa| name.eq_ignore_ascii_case(isa.to_string()))
            .ok_or_else(|| {
                let names: Vec<_> = available.iter().map(Isa::to_string).collect();
                crate::Error::Environment(format!(
                    "{ISA_VARIABLE} is {name:?}, but this CPU offers {}",
                    names.join(", ")
                ))
            })
    };
    CHOSEN.get_or_init(choose).clone()
}
