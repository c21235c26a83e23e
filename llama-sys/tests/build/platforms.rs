//! The plan for each platform.

use crate::plan::{BuildPlan, Metal};
use crate::target::Target;

const LINUX: &str = "x86_64-unknown-linux-gnu";
const ARM_LINUX: &str = "aarch64-unknown-linux-gnu";
const ANDROID: &str = "aarch64-unknown-android-";
const MACOS: &str = "aarch64-apple-macos-";
const INTEL_MACOS: &str = "x86_64-apple-macos-";
const IOS: &str = "aarch64-apple-ios-";
const WINDOWS: &str = "x86_64-pc-windows-msvc";

/// `platform` is the `cfg` values of arch, vendor, os and env.
fn target(platform: &str, cpu_features: &str, features: &str) -> Target {
    let words = |text: &str| text.split(['-', ' ']).map(String::from).collect::<Vec<_>>();
    let [arch, vendor, os, env] = words(platform).try_into().unwrap();
    Target {
        arch,
        vendor,
        os,
        env,
        cpu_features: words(cpu_features),
        cpu_is_named: false,
        features: words(features),
        mocks_metal: false,
    }
}

fn plan(platform: &str, cpu_features: &str, features: &str) -> BuildPlan {
    BuildPlan::new(&target(platform, cpu_features, features))
}

fn plan_for_named_cpu(platform: &str, cpu_features: &str) -> BuildPlan {
    BuildPlan::new(&Target {
        cpu_is_named: true,
        ..target(platform, cpu_features, "")
    })
}

#[test]
fn x86_gets_avx2_unless_a_cpu_is_named() {
    for platform in [LINUX, INTEL_MACOS] {
        let plan = plan(platform, "sse2", "");
        assert_eq!(
            plan.cpu_flags.join(" "),
            "-msse4.2 -mavx -mavx2 -mbmi2 -mf16c -mfma"
        );
        assert_eq!(plan.kernel_folder, Some("x86"));
    }
    assert_eq!(
        plan_for_named_cpu(LINUX, "sse2 sse4.2").cpu_flags,
        ["-msse4.2"]
    );
    assert!(
        plan(LINUX, "avx512vnni", "")
            .cpu_flags
            .contains(&"-mavx512vnni".into())
    );
}

#[test]
fn arm_gets_dot_products_only_where_the_target_has_them() {
    let mac = plan(MACOS, "neon dotprod fp16 sha3", "");
    assert_eq!(mac.cpu_flags, ["-march=armv8.2-a+dotprod+fp16"]);
    for platform in [ARM_LINUX, ANDROID, IOS] {
        let baseline = plan(platform, "neon", "");
        assert_eq!(
            (baseline.cpu_flags.len(), baseline.kernel_folder),
            (0, Some("arm"))
        );
        assert_eq!(
            plan(platform, "neon dotprod", "").cpu_flags,
            ["-march=armv8.2-a+dotprod"]
        );
    }
}

#[test]
fn native_asks_the_compiler_or_warns() {
    assert_eq!(plan(LINUX, "", "native").cpu_flags, ["-march=native"]);
    assert_eq!(plan(MACOS, "", "native").cpu_flags, ["-mcpu=native"]);
    assert!(plan(LINUX, "", "native").warnings.is_empty());
    assert!(plan(WINDOWS, "", "native").warnings[0].contains("target-cpu=native"));
}

#[test]
fn msvc_gets_its_own_flags() {
    let plan = plan(WINDOWS, "sse2", "");
    assert_eq!(plan.cpu_flags, ["/arch:AVX2", "-D__BMI2__"]);
    assert_eq!(plan.flags, ["/EHs", "/bigobj", "/utf-8"]);
    assert_eq!(plan.libraries, ["advapi32"]);
    let server = plan_for_named_cpu(WINDOWS, "avx avx2 avx512bw avx512vnni");
    assert_eq!(server.cpu_flags, ["/arch:AVX512", "-D__AVX512VNNI__"]);
}

#[test]
fn each_system_gets_its_own_definitions() {
    for (platform, expected) in [
        (LINUX, "_GNU_SOURCE"),
        (ANDROID, "_GNU_SOURCE"),
        (MACOS, "_DARWIN_C_SOURCE"),
        (IOS, "_DARWIN_C_SOURCE"),
        (WINDOWS, "_CRT_SECURE_NO_WARNINGS"),
    ] {
        assert_eq!(plan(platform, "", "").defines.last(), Some(&expected));
    }
}

#[test]
fn metal_is_built_only_for_apple_and_vulkan_wherever_it_is_asked_for() {
    for platform in [LINUX, ARM_LINUX, ANDROID, MACOS, INTEL_MACOS, IOS, WINDOWS] {
        let (plain, full) = (plan(platform, "", ""), plan(platform, "", "metal vulkan"));
        assert!(
            plain.metal.is_none() && !plain.vulkan && full.vulkan,
            "{platform}"
        );
        let apple = platform.contains("apple");
        assert_eq!(full.metal, apple.then_some(Metal::Apple), "{platform}");
        assert_eq!(
            full.libraries.contains(&"framework=Metal"),
            apple,
            "{platform}"
        );
        assert_eq!(full.libraries == plain.libraries, !apple, "{platform}");
    }
}

#[test]
fn the_mock_device_needs_the_feature_and_linux() {
    for (platform, features, expected) in [
        (LINUX, "metal", Some(Metal::Mock)),
        (LINUX, "", None),
        (WINDOWS, "metal", None),
        (MACOS, "metal", Some(Metal::Apple)),
    ] {
        let plan = BuildPlan::new(&Target {
            mocks_metal: true,
            ..target(platform, "", features)
        });
        assert_eq!(plan.metal, expected, "{platform}");
        assert_eq!(
            plan.libraries.contains(&"framework=Metal"),
            platform == MACOS
        );
    }
}

#[test]
fn other_processors_get_the_generic_kernels() {
    let plan = plan("riscv64-unknown-linux-gnu", "", "");
    assert_eq!(plan.cpu_flags, ["-DGGML_CPU_GENERIC"]);
    assert_eq!(plan.kernel_folder, None);
}
