name: Prepare Debian
description: What ./dev does not install by itself in a container.
runs:
  using: composite
  steps:
    - name: Install micromamba, which fetches ONNX Runtime's headers and the compilers for other systems
      uses: mamba-org/setup-micromamba@v2
      with:
        micromamba-binary-path: /usr/local/bin/micromamba
        init-shell: none
    - shell: bash
      run: git config --global --add safe.directory "$PWD"
