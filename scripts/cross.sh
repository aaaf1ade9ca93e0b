# shellcheck shell=bash
# The libraries and the command for other systems. The target `installed` is all that dist needs, and
# the tests can be built in the same folder.

: "${root:?}" "${builds:?}"
cross_options=(--prefix=/usr/local --libdir=lib -Dcli=enabled -Dstatic_cli=true -Dpeers=disabled -Dpkgconfig.relocatable=true)

# usage: install_into BUILD_NAME FOLDER
install_into() {
  local stage=$builds/$1/stage
  rm -rf "$stage" "$2"
  meson install -C "$builds/$1" --destdir "$stage" --strip --quiet --no-rebuild
  mkdir -p "$(dirname "$2")"
  mv "$stage/usr/local" "$2"
  # The command comes to the top, where the one that copies it will look. Windows keeps it with its DLLs.
  [ ! -f "$2/bin/lanewise" ] || { mv "$2/bin/lanewise" "$2" && rmdir "$2/bin"; }
}

# usage: sysroot_includes SYSROOT
# Debian's cross compiler prefers its own C headers to a sysroot's, so the whole order is spelt out:
# the compiler's C++ headers, the sysroot's C library, and this machine's header-only libraries.
sysroot_includes() {
  local folder
  printf "'-nostdinc',"
  {
    aarch64-linux-gnu-g++ -xc++ -E -v /dev/null 2>&1 | grep -E '^ /\S*(/c\+\+/\S*|/[0-9.]+/include)$'
    printf '%s\n' "$1/usr/include/aarch64-linux-gnu" "$1/usr/include" "$(header_libraries)"
  } | while read -r folder; do printf " '-idirafter%s'," "$folder"; done
}

# usage: build_aarch64 [SYSROOT]
build_aarch64() {
  local name=aarch64 options=()
  unpack_benchmark
  if [ -n "${1:-}" ]; then
    name="aarch64-sysroot"
    options=("-Dcpp_args=[$(sysroot_includes "$1") '--sysroot=$1']" -Dtests=disabled
      "-Dcpp_link_args=['--sysroot=$1', '-B$1/usr/lib/aarch64-linux-gnu']")
  fi
  build "$name" --cross-file "$root/cross/aarch64-linux-gnu.ini" "${cross_options[@]}" "${options[@]}" -- installed
  install_into "$name" "$root/dist/aarch64"
}

# usage: build_with CROSS_FILE FOLDER TARGET...
build_with() (
  unpack_benchmark
  use_toolchain "$1"
  build "$1" "${toolchain_options[@]:?}" "${cross_options[@]}" -- "${@:3}"
  install_into "$1" "$2"
)

# usage: build_windows TARGET...
build_windows() { build_with x86_64-windows "$root/dist/windows" "$@"; }

# usage: build_macos TARGET...
build_macos() {
  build_with aarch64-macos "$root/dist/macos/arm64" "$@"
  build_with x86_64-macos "$root/dist/macos/x86_64" "$@"
}
