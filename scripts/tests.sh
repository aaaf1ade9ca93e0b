# shellcheck shell=bash
# Builds what the tests need, and runs them.

: "${root:?}" "${builds:?}" "${oldest_onnxruntime:?}" "${pinned_llama:?}"
python_suites=(tests/python tests/onnxruntime tests/bench)
export LANEWISE_TALLY # Each pytest adds a line to this file: how many of its tests ran.

# usage: run_pytest PYTHON ARGUMENT...
run_pytest() {
  local status=0
  "$1" -m pytest "${@:2}" || status=$?
  # Under a filter, a suite may have nothing to run, which pytest reports as 5.
  [ $status = 0 ] || { [ $status = 5 ] && [ -n "$filter" ]; } || echo broken >>"$LANEWISE_TALLY"
}

any_test_ran() { grep -q '[1-9]' "$LANEWISE_TALLY"; }

# usage: may_match SUITE...
# Listing some suites takes a long build, which is made only if their sources have a word of the filter.
may_match() {
  local word
  for word in ${filter//[^[:alnum:]_]/ }; do
    if find "$@" -name '*.py' -print -exec cat {} + | grep -iF "$word" >/dev/null; then return 0; fi
  done
  return 1
}

prepare_python_suites() {
  [ -z "${LANEWISE_WHEEL_IS_READY:-}" ] || return 0
  [ -n "$(onnxruntime_headers)" ] || { echo "The plugin cannot be tested without them." >&2 && exit 1; }
  build_local_wheel
  install_wheel python pytest gguf onnx onnxruntime ai-edge-litert pillow tqdm
  export LANEWISE_WHEEL_IS_READY=1
}

run_full_python_suites() {
  local tier tiers
  # The onnx package of its day is no oracle: its QLinearMatMul wraps where it should saturate.
  install_wheel oldest-onnxruntime pytest 'onnx>=1.24' "onnxruntime==$oldest_onnxruntime"
  # Random graphs find that engine's own faults, which later releases have mended.
  run_pytest "$builds/oldest-onnxruntime/bin/python" tests/onnxruntime \
    --ignore tests/onnxruntime/test_differential.py "$@"
  read -ra tiers < <(host_tiers)
  for tier in "${tiers[@]::${#tiers[@]}-1}"; do
    echo "With $tier as the default tier"
    LANEWISE_ISA=$tier run_pytest "$builds/python/bin/python" "${python_suites[@]}" "$@"
  done
}

run_llama_suite() {
  build_llama llama-{bench,quantize,perplexity,cli,server}
  build_backend "$pinned_llama"
  gguf_environment llama-tools pytest
  run_pytest "$builds/llama-tools/bin/python" tests/ggml "$@"
}

# usage: run_tests [--full] [FILTER]
run_tests() {
  local argument full=() filter='' chosen=()
  for argument in "$@"; do
    case $argument in
      --full) full=(--full) ;;
      --prepare) prepare_python_suites; return ;; # For a system test that needs the wheel.
      -*) usage >&2 && exit 2 ;;
      *) filter+=${filter:+ }$argument && chosen=(-k "$filter") ;;
    esac
  done
  require command peers example cross tests python ${full:+model fuzz llama wheels systems hosts}
  build_native
  if [ -n "${full:-}" ]; then
    [ "$(uname -m)" != x86_64 ] || build_native tests/unit_tests_static
    build_sanitized
    build_fuzzers
    build_aarch64
    ninja --quiet -C "$builds/aarch64"
  elif [ -z "$filter" ]; then
    build_aarch64 # Under a filter, the tests that need it ask for it.
  fi

  cd "$root" || exit
  LANEWISE_TALLY=$(mktemp)
  trap 'rm -f "$LANEWISE_TALLY" "$LANEWISE_TALLY.log"' EXIT
  if [ -z "$filter" ]; then
    prepare_python_suites
    # Most tests of either kind leave a core idle.
    run_pytest "$builds/python/bin/python" "${python_suites[@]}" >"$LANEWISE_TALLY.log" 2>&1 &
    run_pytest /usr/bin/python3 tests/system "${full[@]}"
    wait $!
    cat "$LANEWISE_TALLY.log"
  else
    run_pytest /usr/bin/python3 tests/system "${full[@]}" "${chosen[@]}"
    if ! any_test_ran || may_match "${python_suites[@]}"; then
      prepare_python_suites
      run_pytest "$builds/python/bin/python" "${python_suites[@]}" "${chosen[@]}"
    fi
  fi
  if [ -n "${full:-}" ] && [ -n "${LANEWISE_WHEEL_IS_READY:-}" ]; then run_full_python_suites "${chosen[@]}"; fi
  if [ -n "${full:-}" ] && { [ -z "$filter" ] || may_match tests/ggml; }; then run_llama_suite "${chosen[@]}"; fi
  any_test_ran || { echo "No test that this host can run matches \"$filter\"." >&2 && exit 1; }
  ! grep -q broken "$LANEWISE_TALLY"
}
