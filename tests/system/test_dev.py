"""The promises of ./dev itself."""

import os

import pytest
from builds import ROOT, dev_prelude, run

FAKE_APT = """#!/bin/sh
echo "$*" >>calls
case "$* $(grep -c update calls)" in
  *update\\ 1) echo "E: Could not get lock /var/lib/apt/lists/lock" >&2; exit 100 ;;
esac
"""


def in_dev_shell(script, folder, **options):
    path = {"PATH": f"{folder}:{os.environ['PATH']}"}
    return run("bash", "-euc", f"{dev_prelude()}; {script}", env=path, cwd=folder, **options)


def test_it_waits_for_apts_lock(tmp_path):
    for name, text in [("apt-get", FAKE_APT), ("sudo", '#!/bin/sh\nexec "$@"\n')]:
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    result = in_dev_shell("packages[job]=not-a-package; require job", tmp_path)
    assert "Waiting for another apt" in result.stderr
    first, second, third = (tmp_path / "calls").read_text().splitlines()
    assert first == second == "-qq update"
    assert "DPkg::Lock::Timeout=" in third and third.endswith("not-a-package")


NO_BUILDS = "require() { :; }; build_native() { :; }; build_aarch64() { :; }; "


def test_a_filter_that_matches_nothing_fails(tmp_path):
    # Only the system suite, since the others would need the wheel.
    only_system = (
        "prepare_python_suites() { :; }; python_suites=(tests/system/test_dev.py); "
        f"builds={tmp_path}; mkdir -p python/bin; ln -s /usr/bin/python3 python/bin/python; "
    )
    result = in_dev_shell(NO_BUILDS + only_system + "run_tests xyzzy", tmp_path, status=1)
    assert 'No test that this host can run matches "xyzzy"' in result.stderr


def test_it_fails_without_the_engines_headers(tmp_path):
    result = in_dev_shell(NO_BUILDS + "onnxruntime_headers() { :; }; run_tests", tmp_path, status=1)
    assert "The plugin cannot be tested" in result.stderr


@pytest.mark.parametrize(
    "words",
    [
        "cross riscv",
        "cross windows --sysroot /",
        "cross macos macos",
        "wheel x86_64 sdist",
        "wheel arm",
    ],
)
def test_an_unknown_target_gets_the_usage(words):
    assert run(ROOT / "dev", *words.split(), status=2).stderr.startswith("usage: ")
