# shellcheck shell=bash
# Builds what the tests need, and runs them.

: "${root:?}" "${builds:?}" "${oldest_onnxruntime:?}"
python_suites=(tests/python tests/onnxruntime)
has_run=false
has_failed=false

# usage: run_pytest PYTHON ARGUMENT...
run_pytest() {
  local status=0
  "$1" -m pytest "${@:2}" || status=$?
  # Under a filter, a suite may have nothing to run, which pytest reports as 5.
  [ $status = 5 ] || has_run=true
  [ $status = 0 ] || { [ $status = 5 ] && [ -n "$filter" ]; } || has_failed=true
}

prepare_python_suites() {
  [ -z "${LANEWISE_WHEEL_IS_READY:-}" ] || return 0
  [ -n "$(onnxruntime_headers)" ] || { echo "The plugin cannot be tested without them." >&2 && exit 1; }
  build_wheel
  install_wheel python pytest gguf onnx onnxruntime
  export LANEWISE_WHEEL_IS_READY=1
}

run_full_python_suites() {
  local tier tiers
  install_wheel oldest-onnxruntime pytest 'onnx==1.20.*' "onnxruntime==$oldest_onnxruntime"
  run_pytest "$builds/oldest-onnxruntime/bin/python" tests/onnxruntime "$@"
  read -ra tiers < <(host_tiers)
  for tier in "${tiers[@]::${#tiers[@]}-1}"; do
    echo "With $tier as the default tier"
    LANEWISE_ISA=$tier run_pytest "$builds/python/bin/python" "${python_suites[@]}" "$@"
  done
}

# usage: run_tests [--full] [FILTER]
run_tests() {
  local argument full=() filter='' chosen=()
  for argument in "$@"; do
    case $argument in
      --full) full=(--full) ;;
      --prepare) prepare_python_suites && return ;; # For a system test that needs the wheel.
      -*) usage >&2 && exit 2 ;;
      *) filter+=${filter:+ }$argument && chosen=(-k "$filter") ;;
    esac
  done
  require command peers example cross tests python ${full:+model avx512 fuzz}
  build_native
  if [ -n "${full:-}" ]; then
    build_sanitized
    build_fuzzers
    build_aarch64
    ninja --quiet -C "$builds/aarch64"
  elif [ -z "$filter" ]; then
    build_aarch64 # Under a filter, the tests that need it ask for it.
  fi

  cd "$root" || exit
  [ -n "$filter" ] || prepare_python_suites
  run_pytest /usr/bin/python3 tests/system "${full[@]}" "${chosen[@]}"
  # Listing these tests takes the wheel, so a filter that has matched elsewhere must show in their names.
  if [ -z "$filter" ] || ! $has_run ||
    grep -roE '^def test_\w+' --include='test_*.py' "${python_suites[@]}" | grep -iF -- "$filter" >/dev/null; then
    prepare_python_suites
    run_pytest "$builds/python/bin/python" "${python_suites[@]}" "${chosen[@]}"
    [ -z "${full:-}" ] || run_full_python_suites "${chosen[@]}"
  fi
  $has_run || { echo "No test's name matches \"$filter\"." >&2 && exit 1; }
  ! $has_failed
}
