# Builds the packages and keeps them with the run. It publishes nothing.
name: Packages

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        kinds: [wheel-x86_64 deb conda, wheel-aarch64, windows]
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: xargs scripts/package <<< "$KINDS"
        env:
          KINDS: ${{ matrix.kinds }}
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ strategy.job-index }}
          path: dist/

  try:
    needs: build
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - id: built
        run: echo "wheel=$(echo dist/*"$(uname -m)".whl)" >> "$GITHUB_OUTPUT"
      - uses: ./
        with:
          wheel: ${{ steps.built.outputs.wheel }}
          python: true
      - run: pip install pyopencl pytest pytest-xdist && pytest python/tests
