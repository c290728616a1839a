name: Wheels

on:
  push:
    tags: ["v*"]
  pull_request:
    paths: [.github/workflows/wheels.yml, cmake/**, pyproject.toml, scripts/download-moltenvk]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash # Named, it fails a pipeline whose first command fails.

jobs:
  build:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7.0.0
        with:
          python-version: "3.13"
      # manylinux has no package of glslang. conda-forge's brings its own libraries, and so runs there too.
      - uses: mamba-org/setup-micromamba@v3.0.0
        id: glslang
        with:
          environment-name: glslang
          create-args: glslang=16
          init-shell: none
      - run: python -m pip install cibuildwheel==4.4.0
      - run: python -m cibuildwheel
        env:
          GLSLANG: ${{ steps.glslang.outputs.environment-path }}/bin/glslang
      - uses: actions/upload-artifact@v7.0.1
        with:
          name: wheel-${{ matrix.system }}
          path: wheelhouse/*.whl
          if-no-files-found: error

  # On machines that have built nothing, with the oldest Python and a recent one.
  try:
    needs: build
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
        python: ["3.10", "3.13"]
    steps:
      - uses: actions/checkout@v7.0.1
        with:
          persist-credentials: false
          sparse-checkout: demo
      - uses: actions/setup-python@v7.0.0
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v8.0.1
        with:
          name: wheel-${{ matrix.system }}
          path: wheelhouse
      - name: Install the wheel
        run: python -m pip install "$(echo wheelhouse/*.whl)[tensorflow]"
      - name: Run the doctor
        run: wootz doctor | tee doctor.txt
      - name: See that it found the wheel's MoltenVK
        if: runner.os == 'macOS'
        run: grep -E '^Vulkan .*/wootz/libMoltenVK\.dylib$' doctor.txt
      - name: Run the doctor on a software GPU
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update
          sudo apt-get install --yes libvulkan1 mesa-vulkan-drivers
          WOOTZ_DEVICE=gpu wootz doctor
      - name: Run the demo
        run: python demo/compare.py
