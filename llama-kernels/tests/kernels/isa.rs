//! The other tests run on the instruction sets that this CPU has. This one says which those are.

use std::io::{self, Write};

use llama_kernels::Isa;

/// Each instruction set of this architecture, and whether the CPU has its distinguishing feature.
fn instruction_sets() -> Vec<(&'static str, bool)> {
    vec![
        #[cfg(target_arch = "x86_64")]
        ("avx512", is_x86_feature_detected!("avx512vnni")),
        #[cfg(target_arch = "x86_64")]
        ("avx-vnni", is_x86_feature_detected!("avxvnni")),
        #[cfg(target_arch = "x86_64")]
        ("avx2", is_x86_feature_detected!("avx2")),
        #[cfg(target_arch = "aarch64")]
        ("neon-i8mm", std::arch::is_aarch64_feature_detected!("i8mm")),
        #[cfg(target_arch = "aarch64")]
        (
            "neon-dotprod",
            std::arch::is_aarch64_feature_detected!("dotprod"),
        ),
        #[cfg(target_arch = "aarch64")]
        ("neon", true),
        ("portable", true),
    ]
}

#[test]
fn every_instruction_set_of_this_cpu_is_tested() {
    let names = |present| {
        let sets = instruction_sets().into_iter();
        Vec::from_iter(sets.filter(|set| set.1 == present).map(|set| set.0))
    };
    let tested = Vec::from_iter(Isa::available().iter().map(Isa::to_string));
    let lacking = names(false);
    // The test harness would hide `eprintln!`.
    let report = format!("instruction sets tested: {tested:?}; not on this CPU: {lacking:?}\n");
    io::stderr().write_all(report.as_bytes()).unwrap();
    assert_eq!(tested, names(true));
}
