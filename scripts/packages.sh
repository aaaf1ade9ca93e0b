# shellcheck shell=bash
# Which packages each job needs, by their Debian names.

declare -A packages=(
  [command]="g++ meson ninja-build pkg-config libhwy-dev libcli11-dev libfmt-dev libutfcpp-dev nlohmann-json3-dev
    libbenchmark-dev"
  [peers]="libopenblas-dev libdnnl-dev libxsimd-dev"
  [example]="libstb-dev curl ca-certificates"
  [cross]="g++-aarch64-linux-gnu"
  [model]="llvm-19"
  [tests]="libgtest-dev qemu-user libblas3 libblas-test libonnx-testdata python3-onnx python3-pytest python3-numpy python3-pil
    git cmake ccache dataset-fashion-mnist abigail-tools"
  [python]="python3-dev python3-venv"
  [llama]="cmake git time"
  [fuzz]="clang libclang-rt-dev ccache"
  [wheels]="ccache git"
  [systems]="ccache llvm"
  [hosts]="wine wine64 clang lld bochs libsamplerate0 lz4 debian-archive-keyring default-jre-headless"
  [lint]="git clang-format clang-tidy libomp-dev g++-mingw-w64-x86-64-posix shellcheck"
)
# On AArch64 the native compiler answers to the cross compiler's name.
if [ "$(uname -m)" = aarch64 ]; then packages[cross]=g++; fi

# Seconds to wait for another apt, such as the updates that a new machine starts with.
apt_patience=900

# usage: require JOB...
require() {
  local job package wanted=() missing=() sudo=()
  for job in "$@"; do read -ra wanted <<<"${wanted[*]} ${packages[$job]//$'\n'/}"; done
  if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu. The build names what it lacks of: ${wanted[*]}" >&2
    for package in c++ meson ninja; do command -v $package >/dev/null || missing+=("$package"); done
    [ ${#missing[@]} = 0 ] || { echo "Missing: ${missing[*]}" >&2 && exit 1; }
    return
  fi
  for package in "${wanted[@]}"; do
    dpkg-query -Wf '${db:Status-Status} ${Architecture}\n' "$package" 2>/dev/null |
      grep -E "^installed (all|$(dpkg --print-architecture))$" >/dev/null || missing+=("$package")
  done
  [ ${#missing[@]} != 0 ] || return 0
  echo "Installing: ${missing[*]}" >&2
  [ "$(id -u)" = 0 ] || sudo=(sudo)
  update_package_lists "${sudo[@]}"
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=$apt_patience \
    install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# usage: update_package_lists [sudo]
# apt's own time-out covers dpkg's lock, but not the one on its lists.
update_package_lists() {
  local output deadline=$((SECONDS + apt_patience)) has_said=false
  until output=$("$@" env LC_ALL=C apt-get -qq update 2>&1); do
    if [[ $output != *"Could not get lock"* ]] || [ $SECONDS -ge $deadline ]; then
      echo "$output" >&2
      return 1
    fi
    $has_said || echo "Waiting for another apt to finish" >&2
    has_said=true
    sleep 2
  done
}

# usage: unpack_source PACKAGE FOLDER
# Uses package lists of its own, so it needs no root and leaves the system's sources alone.
unpack_source() (
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  cd "$work" && mkdir -p sources lists/partial cache || exit
  for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
    [ ! -f "$file" ] || sed -E 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$file" >"sources/${file##*/}"
  done
  apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$work/sources"
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/cache" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update || true # Some other repository may have no sources.
  "${apt[@]}" source --download-only "$1" >/dev/null &&
    mkdir unpacked && tar -xf ./*.orig.tar.* -C unpacked --strip-components=1 && mv unpacked "$2"
)
