name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [.github/workflows/wheels.yml, Cargo.lock, Cargo.toml, pyproject.toml]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  wheel:
    strategy:
      fail-fast: false
      matrix:
        # Each runner builds for its own processor, so that it can run what it built.
        include:
          - { name: linux-x86_64, runner: ubuntu-24.04 }
          - { name: linux-aarch64, runner: ubuntu-24.04-arm }
          - { name: macos-x86_64, runner: macos-15-intel }
          - { name: macos-aarch64, runner: macos-15 }
          - { name: windows-x86_64, runner: windows-2025 }
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: "2_28"
      - name: Check the wheel on the oldest Python
        run: |
          python -m venv "$RUNNER_TEMP/clean"
          python -m pip --python "$RUNNER_TEMP/clean" install dist/*-abi3-*.whl
          "$RUNNER_TEMP/clean/$BIN/python" scripts/check_installed.py
        env:
          BIN: ${{ runner.os == 'Windows' && 'Scripts' || 'bin' }}
      - uses: actions/setup-python@v6
        with:
          python-version: "3.x"
      - name: Check the wheel and its extras on the newest Python
        run: |
          wheel=$(echo dist/*-abi3-*.whl)
          python -m pip install "${wheel}[dask,formula,plot]"
          python scripts/check_installed.py dask formula plot
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.name }}
          path: dist

  sdist:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          command: sdist
          args: --out dist
      - name: Build from the sdist and check it
        run: |
          python -m venv "$RUNNER_TEMP/clean"
          "$RUNNER_TEMP/clean/bin/pip" install dist/*.tar.gz
          "$RUNNER_TEMP/clean/bin/python" scripts/check_installed.py
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist
