name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.ref }}
  cancel-in-progress: true

env:
  # The oldest Rust that we support.
  RUSTUP_TOOLCHAIN: "1.100"
  CARGO_INCREMENTAL: 0
  CARGO_PROFILE_DEV_DEBUG: false

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-24.04
          - os: ubuntu-24.04-arm
          - os: windows-2025
          - os: macos-15
          - os: macos-15
            features: metal
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install --no-self-update --component clippy,rustfmt ${{ env.RUSTUP_TOOLCHAIN }}
      - uses: Swatinem/rust-cache@v2
        with:
          key: ${{ matrix.features }}
      - run: cargo test --workspace --locked --features=${{ matrix.features }}

  phones:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: macos-15
            target: aarch64-apple-ios
            features: metal
          - os: ubuntu-24.04
            target: aarch64-linux-android
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      IPHONEOS_DEPLOYMENT_TARGET: "16.4"
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install --no-self-update --component clippy,rustfmt ${{ env.RUSTUP_TOOLCHAIN }} && rustup target add ${{ matrix.target }}
      - if: matrix.target == 'aarch64-linux-android'
        run: |
          bin=$ANDROID_NDK_LATEST_HOME/toolchains/llvm/prebuilt/linux-x86_64/bin
          {
            echo "CC_aarch64_linux_android=$bin/aarch64-linux-android28-clang"
            echo "CXX_aarch64_linux_android=$bin/aarch64-linux-android28-clang++"
            echo "AR_aarch64_linux_android=$bin/llvm-ar"
            echo "CARGO_TARGET_AARCH64_LINUX_ANDROID_LINKER=$bin/aarch64-linux-android28-clang"
          } >>"$GITHUB_ENV"
      # Tests are linked, which a library is not.
      - run: cargo build --locked --package llama --tests --target ${{ matrix.target }} --features=${{ matrix.features }}

  check:
    strategy:
      fail-fast: false
      matrix:
        name: [lint, package, examples, arm, platforms, sanitize, vulkan, metal]
    runs-on: ubuntu-24.04
    # The committed Metal source is the output of Debian 12's SPIRV-Cross.
    container: ${{ matrix.name == 'metal' && 'rust:bookworm' || '' }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install --no-self-update --component clippy,rustfmt ${{ env.RUSTUP_TOOLCHAIN }}
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.name != 'metal'
      - run: scripts/check ${{ matrix.name }}
