name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  linux:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # The distribution that ./dev is tested on. ThreadSanitizer must turn off address randomisation.
    container:
      image: debian:12
      options: --security-opt seccomp=unconfined
    timeout-minutes: 300
    steps:
      - name: Install what the actions need
        run: apt-get -qq update && apt-get -qq install -y git curl bzip2 ca-certificates
      - uses: actions/checkout@v4
      - uses: ./.github/actions/prepare-debian
      - run: ./dev test --full

  cross:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 90
    steps:
      - name: Install what the actions need
        run: apt-get -qq update && apt-get -qq install -y git curl bzip2 ca-certificates
      - uses: actions/checkout@v4
      - uses: ./.github/actions/prepare-debian
      - run: ./dev wheel && ./dev cross windows
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-cross
          path: dist/lanewise-*
      - uses: actions/upload-artifact@v4
        with:
          name: windows
          path: dist/windows

  windows:
    needs: cross
    runs-on: windows-2025
    timeout-minutes: 90
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: msys2/setup-msys2@v2
        with:
          msystem: UCRT64
          install: git
          pacboy: gcc:p meson:p ca-certificates:p
      - name: Build and test with MinGW-w64
        shell: msys2 {0}
        run: |
          meson setup build -Dcli=enabled -Dtests=enabled
          meson test -C build --print-errorlogs
          meson compile -C build && build/cli/lanewise check
      - uses: actions/download-artifact@v4
        with:
          name: windows
          path: dist/windows
      - name: Link the cross-built DLL with MSVC
        run: |
          cp examples/dense.c tests/consumers/cmake
          cmake -S tests/consumers/cmake -B build-msvc -DCMAKE_PREFIX_PATH="$PWD/dist/windows"
          cmake --build build-msvc --config Release
          PATH=$PWD/dist/windows/bin:$PATH build-msvc/Release/shared.exe | grep '^6 0'

  macos:
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      MACOSX_DEPLOYMENT_TARGET: "14.0"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: |
            3.10
            3.11
            3.12
      - run: pipx install meson && brew install ninja pkgconf ccache highway cli11 fmt utf8cpp nlohmann-json googletest
      - name: Build and test with Apple's compiler
        run: |
          headers=$(brew --prefix)/include
          export CXXFLAGS="-isystem $headers -isystem $headers/utf8cpp"
          echo "CXXFLAGS=$CXXFLAGS" >>"$GITHUB_ENV"
          meson setup build -Dcli=enabled -Dstatic_cli=true -Dtests=enabled
          meson test -C build --print-errorlogs
          meson compile -C build && build/cli/lanewise check
      - name: Build the wheels
        run: |
          options=(wheel --no-deps --config-settings=build-dir=build-wheel --config-settings=setup-args=-Dstatic_cli=true)
          for version in 3.10 3.11 3.12; do
            rm -rf build-wheel
            is_abi3=$([ "$version" = 3.12 ] && echo true || echo false)
            "python$version" -m venv "build-$version"
            "build-$version/bin/pip" install 'pip>=23.1' wheel
            "build-$version/bin/pip" "${options[@]}" "--config-settings=setup-args=-Dpython_abi3=$is_abi3" --wheel-dir dist .
          done
          build-3.12/bin/wheel tags --remove --abi-tag abi3 dist/*-cp312-*.whl
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.runner }}
          path: dist/*.whl

  wheels:
    needs: [cross, macos]
    if: ${{ !cancelled() }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: actions/download-artifact@v4
        with:
          pattern: wheels-*
          merge-multiple: true
          path: dist
      - name: Install the wheel
        run: |
          python -m pip install numpy pytest gguf onnx pillow tqdm
          python -m pip install --no-index --only-binary :all: --find-links dist lanewise
          lanewise check
      - name: Test the package and the plugin
        if: matrix.runner != 'macos-15-intel'
        run: |
          python -m pip install onnxruntime
          python -m pytest tests/python tests/onnxruntime -m 'not models and not hardware'
      - name: Test the package, where ONNX Runtime has no wheel
        if: matrix.runner == 'macos-15-intel'
        run: python -m pytest tests/python/test_{layers,matmul,tensors,saved,hosts}.py

  collect:
    needs: wheels
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/upload-artifact/merge@v4
        with:
          name: dist
          pattern: wheels-*
