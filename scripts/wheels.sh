# shellcheck shell=bash
# The Python package: one wheel for the tests here, and the portable ones for dist.

: "${root:?}" "${builds:?}" "${toolchains:?}"
local_wheels=$builds/local-wheel
# The last has the stable ABI, and so serves every later Python too.
wheel_pythons=(3.10 3.11 3.12)

prepare_packaging() {
  unpack_benchmark
  # Earlier pips keep only the last of a repeated setting.
  python_environment python 'pip>=23.1' tomli
  local requirements
  mapfile -t requirements < <("$builds/python/bin/python" -c \
    'import sys, tomli; print(*tomli.load(sys.stdin.buffer)["build-system"]["requires"], sep="\n")' <"$root/pyproject.toml")
  python_environment python "${requirements[@]}" "$@"
}

# usage: pip_wheel BUILD_NAME FOLDER MESON_OPTION...
pip_wheel() {
  local options=("${@:3}")
  rm -rf "$2"
  MESON=$(command -v meson) "$builds/python/bin/pip" wheel --quiet --disable-pip-version-check --no-deps \
    --no-build-isolation "--config-settings=build-dir=$builds/$1" "${options[@]/#/--config-settings=setup-args=}" \
    --wheel-dir "$2" "$root"
}

# With this machine's compiler and Python, so it shares the native build's objects.
build_local_wheel() {
  prepare_packaging
  echo "Building the wheel" >&2
  pip_wheel wheel "$local_wheels" -Dstatic_cli=true "-Donnxruntime_include=$(onnxruntime_headers)"
}

# usage: install_wheel ENVIRONMENT PACKAGE...
install_wheel() {
  python_environment "$@"
  python_environment "$1" --force-reinstall --no-deps "$local_wheels"/lanewise-*.whl
}

# usage: audit WHEEL
# `auditwheel repair` takes no tag of another architecture, and `show` never fails.
audit() {
  local verdict
  verdict=$("$builds/python/bin/auditwheel" show "$1" | tr '\n' ' ')
  [[ $verdict =~ following\ +platform\ +tag:\ +\"manylinux_2_([0-9]+)_ && ${BASH_REMATCH[1]} -le 28 ]] ||
    { echo "$verdict" >&2 && exit 1; }
}

# usage: build_wheels TARGET
# The target's Python never runs: only its headers, and its NumPy's, are read.
build_wheels() (
  case $1 in
    x86_64) cross_file=x86_64-manylinux platform=linux-64 tag=manylinux_2_28_x86_64 ;;
    aarch64) cross_file=aarch64-manylinux platform=linux-aarch64 tag=manylinux_2_28_aarch64 ;;
    windows) cross_file=x86_64-windows platform=win-64 tag=win_amd64 ;;
  esac
  prepare_packaging wheel 'auditwheel>=6.4' twine
  tools=$builds/python/bin
  use_toolchain "$cross_file"
  printf "[binaries]\npython = '%s'\n" "$tools/python" >"$toolchains/python.ini"
  toolchain_options+=("--cross-file=$toolchains/python.ini")
  numpy=$toolchains/numpy-$platform
  [ -d "$numpy/numpy" ] ||
    python_environment python --target "$numpy" --platform "$tag" --python-version 3.12 --only-binary :all: 'numpy==2.3.*'

  mkdir -p "$root/dist"
  # pip would prefer a local wheel to these.
  rm -f "$root"/dist/lanewise-*-{"$tag","linux_$1"}.whl
  for version in "${wheel_pythons[@]}"; do
    conda_environment "python-$version-$platform" --no-deps --platform "$platform" "python=$version"
    python=$toolchains/python-$version-$platform
    name=cp${version/./} abi=cp${version/./} is_abi3=false library=python${version/./}
    [ "$version" != "${wheel_pythons[-1]}" ] || abi=abi3 is_abi3=true library=python3
    options=("-Dpython_include=$python/include/python$version,$numpy/numpy/_core/include")
    [ "$1" != windows ] || options=("-Dpython_include=$python/include,$numpy/numpy/_core/include"
      "-Dpython_library=$python/libs/$library.lib" -Dcpp_link_args=-s)

    echo "Building the wheel for $name-$abi-$tag" >&2
    work=$builds/wheel-$1/unchecked
    pip_wheel "wheel-$1" "$work" "${toolchain_options[@]:?}" "-Dpython_abi3=$is_abi3" "${options[@]}"
    # It was named after the Python that ran the build.
    "$tools/wheel" tags --remove --python-tag "$name" --abi-tag "$abi" --platform-tag "$tag" "$work"/*.whl >/dev/null
    [ "$1" = windows ] || audit "$work"/*.whl
    mv "$work"/*.whl "$root/dist"
  done
  "$tools/twine" --no-color check --strict "$root"/dist/lanewise-*-"$tag".whl >&2
)

# It holds what is committed.
build_sdist() {
  prepare_packaging build twine
  echo "Building the sdist" >&2
  "$builds/python/bin/python" -m build --sdist --no-isolation --outdir "$root/dist" \
    "-Csetup-args=-Donnxruntime_include=$(onnxruntime_headers)" "$root" >"$builds/sdist.log" 2>&1 ||
    { tail -n 20 "$builds/sdist.log" >&2 && exit 1; }
  "$builds/python/bin/twine" --no-color check --strict "$root"/dist/lanewise-*.tar.gz >&2
}
