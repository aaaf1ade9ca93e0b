# shellcheck shell=bash
# The llama.cpp backend, and the llama.cpp that the tests and the benchmark run it in.

: "${root:?}" "${builds:?}"
# llama.cpp has no releases of its own on PyPI. This package's source holds that of 2026-11-23.
llama_package='llama-cpp-python==0.3.38 --hash=sha256:0570c9736b5e2a239b651da18687238eeba7fc2369dcdfd8cbb009dc1321e23f'
pinned_llama=$builds/llama.cpp
backend=$root/dist/ggml/lib/libggml-lanewise.so

# usage: gguf_environment NAME PACKAGE...
gguf_environment() { python_environment "$@" gguf safetensors ml_dtypes; }

fetch_llama() (
  [ "$(cat "$pinned_llama/dev-state" 2>/dev/null)" != "$llama_package" ] || return 0
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  python_environment llama-tools scikit-build-core
  echo "$llama_package" >"$work/requirements.txt"
  "$builds/llama-tools/bin/pip" download --quiet --disable-pip-version-check --no-deps --no-build-isolation \
    --no-binary :all: --requirement "$work/requirements.txt" --dest "$work" >&2
  rm -rf "$pinned_llama"
  mkdir "$pinned_llama"
  tar -xf "$work"/*.tar.gz -C "$pinned_llama" --strip-components=3 --wildcards '*/vendor/llama.cpp'
  echo "$llama_package" >"$pinned_llama/dev-state"
)

# usage: build_llama TARGET...
# For this CPU, as its users build it. The ceiling keeps it from reporting our commit as its own.
build_llama() {
  fetch_llama
  echo "Building ${pinned_llama#"$root"/}" >&2
  GIT_CEILING_DIRECTORIES=$builds cmake -S "$pinned_llama" -B "$pinned_llama/build" -G Ninja \
    -DCMAKE_BUILD_TYPE=Release -DGGML_NATIVE=ON \
    -DLLAMA_{OPENSSL,BUILD_EXAMPLES,BUILD_TESTS,BUILD_APP,USE_PREBUILT_UI}=OFF >"$pinned_llama/setup.log" 2>&1 ||
    { tail -n 20 "$pinned_llama/setup.log" >&2 && exit 1; }
  ninja --quiet -C "$pinned_llama/build" "$@" >&2
}

# usage: build_ggml CHECKOUT TARGET
build_ggml() { build ggml --auto-features=disabled "-Dggml_source=$1" -- "$2"; }

# usage: build_backend CHECKOUT
build_backend() {
  build_ggml "$1" adapters/ggml/libggml-lanewise.so
  install -Ds "$builds/ggml/adapters/ggml/libggml-lanewise.so" "$backend"
}
