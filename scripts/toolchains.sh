# shellcheck shell=bash
# The compilers for other systems, which come from conda-forge and PyPI into build/toolchains.

: "${root:?}" "${builds:?}"
toolchains=$builds/toolchains

# usage: conda_environment NAME ARGUMENT...
# Made afresh whenever the arguments have changed, or an earlier try was cut short.
conda_environment() {
  local folder=$toolchains/$1
  [ "$(cat "$folder/dev-state" 2>/dev/null)" != "${*:2}" ] || return 0
  command -v micromamba >/dev/null || { echo "Install micromamba, which fetches ${*: -1}." >&2 && exit 1; }
  echo "Fetching ${folder#"$root"/}" >&2
  rm -rf "$folder"
  micromamba create -q -y -p "$folder" -c conda-forge "${@:2}" >&2
  echo "${*:2}" >"$folder/dev-state"
}

# A folder with just this machine's header-only libraries, for compilers that must not see /usr/include.
header_libraries() {
  local name
  mkdir -p "$builds/headers"
  for name in hwy CLI fmt utf8 utf8.h nlohmann; do ln -sfn "/usr/include/$name" "$builds/headers/$name"; done
  echo "$builds/headers"
}

# usage: use_toolchain CROSS_FILE
# Puts that cross file's programs on the PATH, and sets toolchain_options for `meson setup`.
use_toolchain() {
  local headers
  case $1 in
    *-manylinux)
      local -A platforms=([x86_64]=linux-64 [aarch64]=linux-aarch64)
      conda_environment "$1" "gxx_impl_${platforms[${1%-*}]}=14" "sysroot_${platforms[${1%-*}]}=2.28"
      # Every file would otherwise look for its libraries in that folder.
      sed -i 's/%{!static:-rpath [^}]*}//' "$toolchains/$1"/lib/gcc/*/*/specs
      PATH=$toolchains/$1/bin:$PATH
      headers=$(header_libraries)
      ;;
    *-windows)
      conda_environment "$1" gxx_impl_win-64=14
      PATH=$toolchains/$1/bin:$PATH
      headers=$(header_libraries)
      ;;
    *-macos)
      # Debian's Meson does not know Zig, and its headers are too old for that clang.
      python_environment toolchains/zig ziglang==0.15.2 'meson>=1.9'
      ln -sf "$toolchains"/zig/lib/*/site-packages/ziglang/zig "$root/cross/zig-c++" "$toolchains/zig/bin"
      conda_environment headers --no-deps libhwy=1.4 cli11=2.7 fmt=12 utfcpp=4 nlohmann_json=3.12
      PATH=$toolchains/zig/bin:$PATH
      headers=$toolchains/headers/include
      ;;
  esac
  local engine
  engine=$(onnxruntime_headers)
  # shellcheck disable=SC2034 # The callers read it.
  toolchain_options=("--cross-file=$root/cross/$1.ini" "-Dcpp_args=['-isystem$headers']" "-Donnxruntime_include=$engine")
}
