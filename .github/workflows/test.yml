name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    # The distribution that ./dev is tested on. ThreadSanitizer must turn off address randomisation.
    container:
      image: debian:12
      options: --security-opt seccomp=unconfined
    timeout-minutes: 180
    defaults:
      run:
        shell: bash
    steps:
      - name: Install what the actions need
        run: apt-get -qq update && apt-get -qq install -y git curl bzip2 ca-certificates
      - uses: actions/checkout@v4
      - name: Install micromamba, which fetches ONNX Runtime's headers
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - name: Test
        run: |
          git config --global --add safe.directory "$PWD"
          ./dev test --full
