# shellcheck shell=bash
# The build folders that ./dev keeps under build/. They lie at one depth and use one Meson, so that
# ccache compiles the library only once for all those that have the same flags.

: "${root:?}"
builds=$root/build
oldest_onnxruntime=1.24.2

# usage: build NAME OPTION... -- [TARGET...]
# Configures again whenever the options or the installed packages have changed.
build() {
  local folder=$builds/$1 options=() state
  shift
  while [ "$1" != -- ]; do options+=("$1") && shift; done
  shift
  state="${options[*]} $(stat -c %Y /var/lib/dpkg/status 2>/dev/null || true)"
  if [ "$(cat "$folder/dev-state" 2>/dev/null)" != "$state" ]; then
    # Without its record Meson looks for everything afresh, while Ninja keeps what it has built.
    rm -rf "$folder/meson-private"
    mkdir -p "$folder"
    meson setup "$folder" "$root" "${options[@]}" >"$folder/setup.log" ||
      { tail -n 20 "$folder/setup.log" >&2 && exit 1; }
    echo "$state" >"$folder/dev-state"
  fi
  echo "Building ${folder#"$root"/}" >&2
  if [ -t 2 ]; then ninja -C "$folder" "$@"; else ninja --quiet -C "$folder" "$@"; fi >&2
}

# The plugin's headers: from ONNXRUNTIME_INCLUDE, else from conda-forge if micromamba is installed.
onnxruntime_headers() {
  local folder=${ONNXRUNTIME_INCLUDE:-$builds/onnxruntime/include/onnxruntime/core/session}
  if [ -z "${ONNXRUNTIME_INCLUDE:-}" ] && [ ! -d "$folder" ]; then
    command -v micromamba >/dev/null &&
      micromamba create -q -y --no-deps -p "$builds/onnxruntime" -c conda-forge \
        "onnxruntime-cpp=$oldest_onnxruntime=*cpu" >&2 || folder=
  fi
  [ -n "$folder" ] || echo "No ONNX Runtime plugin: set ONNXRUNTIME_INCLUDE, or install micromamba." >&2
  echo "$folder"
}

build_native() { build native -Dcli=enabled -- "$@"; }

# The tiers that this host can run, best last.
host_tiers() {
  "$builds/native/cli/lanewise" info --json |
    /usr/bin/python3 -c 'import json, sys; print(*json.load(sys.stdin)["available"])'
}

build_sanitized() {
  local tiers
  tiers=$(host_tiers)
  build sanitized -Db_sanitize=address,undefined -Doptimization=1 -Dcpp_args=-fno-sanitize-recover=all \
    "-Dtiers=${tiers// /,}" -Dcli=disabled -Dexamples=disabled "-Donnxruntime_include=$(onnxruntime_headers)" \
    -- tests/unit_tests adapters/onnxruntime/liblanewise_onnxruntime.so
  build races -Db_sanitize=thread -Doptimization=1 -Dtiers=portable -Dcli=disabled -Dexamples=disabled -- tests/unit_tests
}

# Distributions ship no static Google Benchmark, so a static command needs its source.
unpack_benchmark() {
  local benchmark=$root/subprojects/packaged-benchmark
  if [ ! -d "$benchmark" ] && command -v apt-get >/dev/null; then
    unpack_source benchmark "$benchmark" || echo "Google Benchmark will come from its wrap." >&2
  fi
  [ ! -d "$benchmark" ] || cp -p "$root/subprojects/packagefiles/benchmark/meson.build" "$benchmark"
}

# usage: python_environment NAME PACKAGE...
python_environment() {
  [ -x "$builds/$1/bin/pip" ] || /usr/bin/python3 -m venv "$builds/$1"
  "$builds/$1/bin/pip" install --quiet --disable-pip-version-check "${@:2}"
}

# Portable code and one tier over Highway stand for the rest, which would take long to compile.
build_fuzzers() {
  local tier=avx2 flags=(-g1 -fno-sanitize=vptr -fno-sanitize-recover=all -fsanitize=fuzzer-no-link)
  [ "$(uname -m)" = x86_64 ] || tier=neon
  CXX="ccache clang++" build fuzz --auto-features=disabled -Dfuzzers=true -Doptimization=1 -Dtiers=$tier \
    -Db_sanitize=address,undefined -Db_lundef=false "-Dcpp_args=${flags[*]}" -- tests/fuzz/{api,compiled_part,saved_layer,shape_csv}
}
