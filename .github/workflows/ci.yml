# For forks on GitHub. The job `test` is the test step of `cargo xtask ci`, and `xtask` has the rest.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: 0
  # The limits on instructions and sizes were set with this compiler.
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - run: cargo fmt --all --check
      - run: cargo clippy --locked --workspace --all-targets -- -D warnings
      - run: cargo test --locked --workspace

  xtask:
    strategy:
      fail-fast: false
      matrix:
        task:
          - ci lint
          - ci host
          - ci arm
          - ci boards
          - ci bindings
          - ci installed
          - ci manual
          # These draw more cases, or link more builds, than the steps above.
          - cross
          - link-matrix
          - board m4 suite
          - board m55 suite
          - board rv32imc suite
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile default
      - run: sudo apt-get update && xargs sudo apt-get install -y --no-install-recommends <.ci/packages.txt
      - run: cargo xtask setup
      - run: cargo xtask ${{ matrix.task }}
