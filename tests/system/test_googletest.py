"""Runs each GoogleTest program, and reports its tests one by one."""

import functools
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from builds import AARCH64, NATIVE, RACES, SANITIZED, on_arm, run

PROGRAMS = {
    "native": ([NATIVE / "tests/unit_tests"], "*"),
    "oracles": ([NATIVE / "tests/oracle_tests"], "*"),
    "sanitized": ([SANITIZED / "tests/unit_tests"], "*"),
    "scale": ([NATIVE / "tests/scale_tests"], "*"),
    # ThreadSanitizer needs fixed addresses on newer kernels, and cannot start threads after a fork.
    "races": (
        ["setarch", "-R", RACES / "tests/unit_tests"],
        "Host*:Threads.*:Diagnostics.*-*Forking*",
    ),
    # The emulator has threads of its own, cannot fork beside them, and is slow.
    "emulated": (
        [*on_arm(), AARCH64 / "tests/unit_tests"],
        "-*/portable:*WorkersSleep*:Hosts.*:*EveryRoute*:*AllThreads*:*/neondot:*/neoni8mm",
    ),
    # These tiers share their float kernels with neon.
    "dots": (
        [*on_arm("max"), AARCH64 / "tests/unit_tests"],
        "Integer.*/neon?*:Quantized*/neon?*",
    ),
}


def listed(program):
    command, pattern = PROGRAMS[program]
    suite = ""
    for line in run(*command, "--gtest_list_tests", f"--gtest_filter={pattern}").stdout.split("\n"):
        if line.startswith("  "):
            yield program, suite + line.split()[0]
        elif line.endswith("."):
            suite = line


@functools.cache
def outcomes(program):
    command, pattern = PROGRAMS[program]

    def run_shard(index):
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder) / "report.json"
            shard = {"GTEST_TOTAL_SHARDS": "2", "GTEST_SHARD_INDEX": str(index)}
            options = [f"--gtest_filter={pattern}", f"--gtest_output=json:{report}"]
            result = run(*command, *options, env=shard, status=None)
            return result, json.loads(report.read_text())["testsuites"] if report.exists() else []

    with ThreadPoolExecutor(2) as pool:
        shards = list(pool.map(run_shard, range(2)))
    tests = [test for _, suites in shards for suite in suites for test in suite["testsuite"]]
    return [result for result, _ in shards], {f"{t['classname']}.{t['name']}": t for t in tests}


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_program_ends_cleanly(program):
    for result in outcomes(program)[0]:
        assert result.returncode == 0, result.stdout[-1500:] + result.stderr[:4000]


@pytest.mark.parametrize(("program", "name"), [test for each in PROGRAMS for test in listed(each)])
def test_googletest(program, name):
    outcome = outcomes(program)[1].get(name)
    assert outcome, "the program stopped early"
    if outcome["result"] == "SKIPPED":
        pytest.skip(f"this host cannot run the tier {name.split('/')[-1]}")
    assert not outcome.get("failures")
