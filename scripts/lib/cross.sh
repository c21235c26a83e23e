# Sourced from the repository root by checks that build for other targets. Their standard libraries
# come from conda-forge, whose newest Rust with all of them is older than ours.
source scripts/lib/tools.sh

arm_linux=aarch64-unknown-linux-gnu
other_platforms=(aarch64-apple-darwin aarch64-apple-ios aarch64-linux-android x86_64-pc-windows-msvc)
rust=1.93.1
libraries=(x86_64-unknown-linux-gnu "$arm_linux" "${other_platforms[@]}")
libraries=("${libraries[@]/#/rust-std-}")
need_conda arm --no-deps "rust=$rust" "${libraries[@]/%/=$rust}"
export PATH=$CONDA/bin:$PATH CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/cross

# That compiler has the features of Rust 1.100 that we use, as unstable ones.
export RUSTC_BOOTSTRAP=1
export RUSTFLAGS="-Zcrate-attr=feature(atomic_try_update,cfg_select,if_let_guard) -Astable_features -Aunused_features"
cargo() {
    command cargo "$1" --ignore-rust-version "${@:2}"
}
