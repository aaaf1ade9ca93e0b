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

# usage: sysroot_includes SYSROOT
# Debian's cross compiler prefers its own C headers to a sysroot's, so the whole order is spelt out:
# the compiler's C++ headers, the sysroot's C library, and this machine's header-only libraries.
sysroot_includes() {
  local folder
  mkdir -p "$builds/headers"
  for folder in hwy CLI fmt utf8 utf8.h nlohmann; do ln -sfn "/usr/include/$folder" "$builds/headers/$folder"; done
  printf "'-nostdinc',"
  {
    aarch64-linux-gnu-g++ -xc++ -E -v /dev/null 2>&1 | grep -E '^ /\S*(/c\+\+/\S*|/[0-9.]+/include)$'
    printf '%s\n' "$1/usr/include/aarch64-linux-gnu" "$1/usr/include" "$builds/headers"
  } | while read -r folder; do printf " '-idirafter%s'," "$folder"; done
}

# A static command needs Google Benchmark's source.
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

build_wheel() {
  unpack_benchmark
  # Earlier pips keep only the last of a repeated setting.
  python_environment python 'pip>=23.1' tomli
  local requirements
  mapfile -t requirements < <("$builds/python/bin/python" -c \
    'import sys, tomli; print(*tomli.load(sys.stdin.buffer)["build-system"]["requires"], sep="\n")' <"$root/pyproject.toml")
  python_environment python "${requirements[@]}"
  rm -f "$root"/dist/lanewise-*.whl
  echo "Building the wheel" >&2
  MESON=$(command -v meson) "$builds/python/bin/pip" wheel --quiet --disable-pip-version-check --no-deps \
    --no-build-isolation "--config-settings=build-dir=$builds/wheel" --config-settings=setup-args=-Dstatic_cli=true \
    "--config-settings=setup-args=-Donnxruntime_include=$(onnxruntime_headers)" --wheel-dir "$root/dist" "$root"
}

# usage: install_wheel ENVIRONMENT PACKAGE...
install_wheel() {
  python_environment "$@"
  python_environment "$1" --force-reinstall --no-deps "$root"/dist/lanewise-*.whl
}

# Portable code and one tier over Highway stand for the rest, which would take long to compile.
build_fuzzers() {
  local tier=avx2 flags=(-g1 -fno-sanitize=vptr -fno-sanitize-recover=all -fsanitize=fuzzer-no-link)
  [ "$(uname -m)" = x86_64 ] || tier=neon
  CXX="ccache clang++" build fuzz --auto-features=disabled -Dfuzzers=true -Doptimization=1 -Dtiers=$tier \
    -Db_sanitize=address,undefined -Db_lundef=false "-Dcpp_args=${flags[*]}" -- tests/fuzz/{api,compiled_part,saved_layer,shape_csv}
}

# usage: build_aarch64 [SYSROOT]
# Only what is installed. The tests and examples can be built in the same folder.
build_aarch64() {
  local name=aarch64 options=()
  unpack_benchmark
  if [ -n "${1:-}" ]; then
    name="aarch64-sysroot"
    options=("-Dcpp_args=[$(sysroot_includes "$1") '--sysroot=$1']" -Dtests=disabled
      "-Dcpp_link_args=['--sysroot=$1', '-B$1/usr/lib/aarch64-linux-gnu']")
  fi
  build "$name" --cross-file "$root/cross/aarch64-linux-gnu.ini" --prefix=/usr/local --libdir=lib \
    -Dcli=enabled -Dstatic_cli=true -Dpeers=disabled -Dpkgconfig.relocatable=true "${options[@]}" \
    -- installed

  local stage=$builds/$name/stage
  rm -rf "$stage" "$root/dist/aarch64"
  meson install -C "$builds/$name" --destdir "$stage" --strip --quiet --no-rebuild
  mkdir -p "$root/dist"
  mv "$stage/usr/local" "$root/dist/aarch64"
  mv "$root/dist/aarch64/bin/lanewise" "$root/dist/aarch64"
  rmdir "$root/dist/aarch64/bin"
}
