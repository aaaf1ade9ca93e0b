"""Runs each GoogleTest program, and reports its tests one by one."""

import functools
import json
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import pytest
from builds import (
    AARCH64,
    IS_X86,
    NATIVE,
    RACES,
    SANITIZED,
    host_tiers,
    on_arm,
    run,
    tier_features,
    tiers_of,
)

UNIT = NATIVE / "tests/unit_tests"
# Those that take no tier of their own, and so run on the default one.
ON_ANY_TIER = "-" + ":".join(f"*/{tier}" for tier in tier_features())
# An emulator has threads of its own, cannot fork beside them, and is slow.
NOT_EMULATED = "*WorkersSleep*:*Forking*:*ManyCallers*:*SmallStack*:*EveryRoute*:*AllThreads*"


class Program(NamedTuple):
    command: list
    pattern: str = "*"
    default_tier: str = ""


def with_each_default_tier():
    for tier in host_tiers()[:-1]:
        yield f"default_{tier}", Program([UNIT], ON_ANY_TIER, tier)
    emulated = f"{ON_ANY_TIER}:{NOT_EMULATED}"
    # QEMU stops at AVX2. test_emulated_cpus.py has the tiers beyond.
    for tier in {"sse42", "avx2"} - set(host_tiers()) if IS_X86 else []:
        yield f"default_{tier}", Program(["qemu-x86_64", "-cpu", "Haswell", UNIT], emulated, tier)
    for tier in tiers_of(is_arm=True):
        if tier not in host_tiers():
            command = [*on_arm("max"), AARCH64 / "tests/unit_tests"]
            yield f"default_{tier}", Program(command, emulated, tier)


QUICK = {
    "native": Program([UNIT]),
    "bench": Program([NATIVE / "tests/bench_tests"]),
    "oracles": Program([NATIVE / "tests/oracle_tests"]),
    "scale": Program([NATIVE / "tests/scale_tests"]),
}
PROGRAMS = QUICK | {
    "sanitized": Program([SANITIZED / "tests/unit_tests"]),
    # ThreadSanitizer needs fixed addresses on newer kernels, and cannot start threads after a fork.
    "races": Program(
        ["setarch", "-R", RACES / "tests/unit_tests"], "Host*:Threads.*:Diagnostics.*-*Forking*"
    ),
    "emulated": Program(
        [*on_arm(), AARCH64 / "tests/unit_tests"],
        f"-*/portable:Hosts.*:*/neondot:*/neoni8mm:{NOT_EMULATED.replace('*SmallStack*:', '')}",
    ),
    # These tiers share their float kernels with neon.
    "dots": Program(
        [*on_arm("max"), AARCH64 / "tests/unit_tests"], "Integer.*/neon?*:Quantized*/neon?*"
    ),
    **dict(with_each_default_tier()),
}


@functools.cache
def listed(program):
    command, pattern, _ = PROGRAMS[program]
    suite, names = "", []
    for line in run(*command, "--gtest_list_tests", f"--gtest_filter={pattern}").stdout.split("\n"):
        if line.startswith("  "):
            names.append(suite + line.split()[0])
        elif line.endswith("."):
            suite = line
    assert names, f"{program} has no test that matches {pattern}"
    return names


def pytest_generate_tests(metafunc):
    programs = PROGRAMS if metafunc.config.getoption("full") else QUICK
    if "name" in metafunc.fixturenames:
        cases = [(program, name) for program in programs for name in listed(program)]
        metafunc.parametrize(("program", "name"), cases)
    else:
        metafunc.parametrize("program", programs)


@functools.cache
def outcomes(program, session):
    """Of those of its tests that the session has chosen, or of all if it has chosen none."""
    command, _, tier = PROGRAMS[program]
    cases = [item.callspec.params for item in session.items if item.function is test_googletest]
    names = [case["name"] for case in cases if case["program"] == program] or listed(program)

    def run_shard(shard):
        with tempfile.TemporaryDirectory() as folder:
            report = Path(folder) / "report.json"
            options = [f"--gtest_filter={':'.join(shard)}", f"--gtest_output=json:{report}"]
            result = run(*command, *options, env={"LANEWISE_ISA": tier}, status=None, timeout=3600)
            return result, json.loads(report.read_text())["testsuites"] if report.exists() else []

    with ThreadPoolExecutor(2) as pool:
        shards = list(pool.map(run_shard, filter(None, [names[::2], names[1::2]])))
    tests = [test for _, suites in shards for suite in suites for test in suite["testsuite"]]
    return [result for result, _ in shards], {f"{t['classname']}.{t['name']}": t for t in tests}


def expect_a_clean_end(program, session):
    for result in outcomes(program, session)[0]:
        assert result.returncode == 0, result.stdout[-1500:] + result.stderr[:4000]


def test_the_program_ends_cleanly(program, request):
    expect_a_clean_end(program, request.session)


def test_googletest(program, name, request):
    outcome = outcomes(program, request.session)[1].get(name)
    if not outcome:
        expect_a_clean_end(program, request.session)
    if outcome["result"] == "SKIPPED":
        tier = name.split("/")[-1]
        assert tier in tier_features() and tier not in host_tiers(), "only a missing tier may skip"
        pytest.skip(f"this host cannot run the tier {tier}")
    assert not outcome.get("failures")
