"""The shipped command on older CPUs, where a leaked instruction faults."""

import json
import re

import pytest
from bochs import run_on_sapphire_rapids
from builds import (
    DIST,
    LANEWISE,
    NATIVE,
    ROOT,
    dev,
    full,
    host_tiers,
    on_arm,
    run,
    run_json,
    x86_only,
)

# A change to any of these is a change to users' results. A new family adds its own.
DIGESTS = json.loads((ROOT / "tests/fixtures/check_digests.json").read_text())
SMALL_SUITES = ["Bytes", "ExactSums", "Int16", "Integer", "Quantized", "QuantizedConv", "Tensors"]
WIDE_TIERS = ["avx2vnni", "avx512", "avx512vnni"]
STATIC_TESTS = NATIVE / "tests/unit_tests_static"


def expect_known_digests(report):
    known = DIGESTS["with FMA" if report["fma"] else "without FMA"]
    assert report["families"] == known["families"]
    assert report["digest"] == known["digest"]


def expect_tier_and_right_results(command, tier):
    info = run_json(*command, "info", "--json")
    assert info["isa"] == tier
    tiers = run_json(*command, "check", "--quick", "--json")["tiers"]
    assert [each["isa"] for each in tiers] == info["available"]
    for each in tiers:
        assert each["passed"] > 50 and each["failed"] == 0
        expect_known_digests(each)


@x86_only
@pytest.mark.parametrize(
    ("cpu", "tier"),
    [
        pytest.param("qemu64", "portable", marks=full),
        ("Nehalem", "sse42"),
        pytest.param("SandyBridge", "sse42", marks=full),
        pytest.param("Haswell", "avx2", marks=full),
        pytest.param("Haswell,-xsave", "sse42", marks=full),
        pytest.param("Haswell,-fma", "sse42", marks=full),
    ],
)
def test_x86(cpu, tier):
    expect_tier_and_right_results(["qemu-x86_64", "-cpu", cpu, LANEWISE], tier)


@pytest.mark.parametrize(
    ("cpu", "tier"),
    [
        ("cortex-a53", "neon"),
        pytest.param("cortex-a76", "neondot", marks=full),
        pytest.param("max", "neoni8mm", marks=full),
    ],
)
def test_arm(cpu, tier):
    dev("cross")
    expect_tier_and_right_results([*on_arm(cpu), DIST / "lanewise"], tier)


def with_tier(tier, tests, **options):
    """The unit tests on this host if it has the tier, and otherwise on an emulated machine."""
    if tier in host_tiers():
        return run(STATIC_TESTS, f"--gtest_filter={tests}", **options).stdout
    result = run_on_sapphire_rapids(
        STATIC_TESTS, f"--gtest_filter={tests}", timeout=1500, **options
    )
    assert result.returncode == 0, result.stdout[-4000:]
    return result.stdout


@full
@x86_only
@pytest.mark.parametrize("tier", WIDE_TIERS)
def test_a_wide_tier_whatever_this_host_has(tier):
    output = with_tier(tier, ":".join(f"{suite}.*/{tier}" for suite in SMALL_SUITES))
    assert "SKIPPED" not in output
    assert f"OK ] Integer.ExtremeOperandsDoNotSaturate/{tier} " in output


@full
@x86_only
@pytest.mark.parametrize("tier", WIDE_TIERS)
def test_a_wide_tier_as_the_default_still_takes_threads(tier):
    """What the tier changes for the tests that name none is how much work a second thread takes."""
    output = with_tier(tier, "Hosts.TheCallersTasks*:Threads.Lazy*", env={"LANEWISE_ISA": tier})
    assert int(re.search(r"PASSED  \] (\d+) tests", output)[1]) > 20


def test_the_full_check_has_the_same_digests():
    for each in run_json(LANEWISE, "check", "--json")["tiers"]:
        assert each["passed"] > 600
        expect_known_digests(each)


@x86_only
def test_an_old_cpu_is_told_what_it_lacks():
    nehalem = ["qemu-x86_64", "-cpu", "Nehalem", LANEWISE, "info"]
    text = run(*nehalem).stdout
    assert "avx2        lacks avx" in text and "-march=x86-64-v2" in text
    error = run(*nehalem, env={"LANEWISE_ISA": "avx2"}, status=2).stderr
    assert "this host lacks avx; available: portable, sse42" in error
