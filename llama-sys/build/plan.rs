//! The build's decisions, as a pure function of the target, so that any machine can test them all.

use crate::target::Target;

/// Every x86-64 CPU since 2015 or so has these. `missing_cpu_features` catches the older ones.
const X86_DEFAULT: &[&str] = &["sse4.2", "avx", "avx2", "bmi2", "f16c", "fma"];
const X86_OPTIONAL: &[&str] = &[
    "avxvnni",
    "avx512f",
    "avx512cd",
    "avx512vl",
    "avx512dq",
    "avx512bw",
    "avx512vbmi",
    "avx512vnni",
    "avx512bf16",
];
/// Boards and phones without these are still sold, so none is assumed.
const ARM_OPTIONAL: &[&str] = &["dotprod", "fp16", "i8mm"];

/// What lies under the Metal backend's C++.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Metal {
    Apple,
    /// `tests/metal-mock`.
    Mock,
}

#[derive(Debug)]
pub struct BuildPlan {
    /// For every source.
    pub defines: Vec<&'static str>,
    /// For every source.
    pub flags: Vec<&'static str>,
    /// For ggml's CPU backend alone, so that the rest runs on any CPU and can report an old one.
    pub cpu_flags: Vec<String>,
    /// Upstream's folder of kernels for this CPU, under `arch/`.
    pub kernel_folder: Option<&'static str>,
    pub vulkan: bool,
    pub metal: Option<Metal>,
    /// In the form of `rustc -l`. `cc` adds the C++ runtime.
    pub libraries: Vec<&'static str>,
    /// Features that cannot do what they say on this target.
    pub warnings: Vec<&'static str>,
}

impl BuildPlan {
    pub fn new(target: &Target) -> Self {
        let (apple, msvc) = (target.vendor == "apple", target.env == "msvc");
        let native = target.has_feature("native");
        let mut plan = Self {
            flags: Vec::new(),
            defines: match target.os.as_str() {
                "windows" => vec!["_CRT_SECURE_NO_WARNINGS"],
                "linux" | "android" => vec!["_XOPEN_SOURCE=600", "_GNU_SOURCE"],
                _ if apple => vec!["_XOPEN_SOURCE=600", "_DARWIN_C_SOURCE"],
                _ => Vec::new(),
            },
            cpu_flags: match target.arch.as_str() {
                "x86_64" if msvc => msvc_flags(&x86_features(target)),
                "x86_64" if native => vec!["-march=native".into()],
                "x86_64" => x86_features(target)
                    .iter()
                    .map(|name| format!("-m{name}"))
                    .collect(),
                "aarch64" if native && !msvc => vec!["-mcpu=native".into()],
                "aarch64" => arm_flags(target),
                _ => vec!["-DGGML_CPU_GENERIC".into()],
            },
            kernel_folder: match target.arch.as_str() {
                "x86_64" => Some("x86"),
                "aarch64" => Some("arm"),
                _ => None,
            },
            vulkan: target.has_feature("vulkan"),
            metal: match target.has_feature("metal") {
                true if apple => Some(Metal::Apple),
                true if target.mocks_metal && target.os == "linux" => Some(Metal::Mock),
                _ => None,
            },
            libraries: Vec::new(),
            warnings: Vec::new(),
        };
        if msvc {
            // Unlike /EHsc, /EHs lets an exception leave an `extern "C"` function.
            plan.flags.extend(["/EHs", "/bigobj", "/utf-8"]);
        }
        if msvc && native && !target.cpu_is_named {
            plan.warnings.push("MSVC cannot detect the CPU for the `native` feature; set RUSTFLAGS=-Ctarget-cpu=native");
        }
        if target.os == "windows" {
            plan.libraries.push("advapi32");
        }
        if plan.metal == Some(Metal::Apple) {
            plan.libraries.extend([
                "framework=Foundation",
                "framework=Metal",
                "framework=MetalKit",
            ]);
        }
        plan
    }
}

/// What Rust is compiled for, and the defaults too unless `-C target-cpu` names a CPU.
fn x86_features(target: &Target) -> Vec<&'static str> {
    let assumed = |name: &str| !target.cpu_is_named && X86_DEFAULT.contains(&name);
    let mut features = [X86_DEFAULT, X86_OPTIONAL].concat();
    features.retain(|name| target.has_cpu_feature(name) || assumed(name));
    features
}

/// MSVC takes one level, and defines no macro for the extensions beyond it.
fn msvc_flags(features: &[&str]) -> Vec<String> {
    let levels = [
        ("avx512bw", "/arch:AVX512"),
        ("avx2", "/arch:AVX2"),
        ("avx", "/arch:AVX"),
    ];
    let macros = [
        ("bmi2", "-D__BMI2__"),
        ("avxvnni", "-D__AVXVNNI__"),
        ("avx512vbmi", "-D__AVX512VBMI__"),
        ("avx512vnni", "-D__AVX512VNNI__"),
    ];
    let enabled = |(feature, flag): (&str, &str)| features.contains(&feature).then(|| flag.into());
    let level = levels.into_iter().find_map(enabled);
    level
        .into_iter()
        .chain(macros.into_iter().filter_map(enabled))
        .collect()
}

fn arm_flags(target: &Target) -> Vec<String> {
    let mut extensions = ARM_OPTIONAL.to_vec();
    extensions.retain(|name| target.has_cpu_feature(name));
    if extensions.is_empty() {
        return Vec::new();
    }
    vec![format!("-march=armv8.2-a+{}", extensions.join("+"))]
}
