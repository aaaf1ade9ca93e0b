"""The shipped command on older CPUs, where a leaked instruction faults."""

import pytest
from bochs import run_on_avx512
from builds import DIST, LANEWISE, NATIVE, on_arm, run, run_json, x86_only

# A change to either is a change to users' results.
DIGESTS = {True: "b628fb8c1b3b9718", False: "9be41aeeb6b62450"}
SMALL_SUITES = ["Integer", "Quantized", "Tensors"]


def expect_tier_and_right_results(command, tier):
    info = run_json(*command, "info", "--json")
    assert info["isa"] == tier
    tiers = run_json(*command, "check", "--quick", "--json")["tiers"]
    assert [each["isa"] for each in tiers] == info["available"]
    for each in tiers:
        assert each["passed"] > 50 and each["failed"] == 0
        assert each["digest"] == DIGESTS[each["fma"]]


@x86_only
@pytest.mark.parametrize(
    ("cpu", "tier"),
    [
        ("qemu64", "portable"),
        ("Nehalem", "sse42"),
        ("SandyBridge", "sse42"),
        ("Haswell", "avx2"),
        ("Haswell,-xsave", "sse42"),
        ("Haswell,-fma", "sse42"),
    ],
)
def test_x86(cpu, tier):
    expect_tier_and_right_results(["qemu-x86_64", "-cpu", cpu, LANEWISE], tier)


@pytest.mark.parametrize(
    ("cpu", "tier"), [("cortex-a53", "neon"), ("cortex-a76", "neondot"), ("max", "neoni8mm")]
)
def test_arm(cpu, tier):
    expect_tier_and_right_results([*on_arm(cpu), DIST / "lanewise"], tier)


@x86_only
def test_the_vnni_and_avx512_tiers_whatever_this_host_has():
    """On the host if it has AVX-512's VNNI, and otherwise on an emulated machine."""
    program = NATIVE / "tests/unit_tests_evex"
    tiers = ["avx2vnni", "avx512", "avx512vnni"]
    if "avx512vnni" in run_json(LANEWISE, "info", "--json")["available"]:
        output = run(program, "--gtest_filter=*/avx2vnni").stdout
        tiers = tiers[:1]
    else:
        tests = ":".join(f"{suite}.*/{tier}" for suite in SMALL_SUITES for tier in tiers)
        result = run_on_avx512(program, f"--gtest_filter={tests}", timeout=1500)
        output = result.stdout
        assert result.returncode == 0, output[-4000:]
    assert "SKIPPED" not in output
    for tier in tiers:
        assert f"OK ] Integer.ExtremeOperandsDoNotSaturate/{tier} " in output


def test_the_full_check_has_the_same_digests():
    for each in run_json(LANEWISE, "check", "--json")["tiers"]:
        assert each["passed"] > 600 and each["digest"] == DIGESTS[each["fma"]]


@x86_only
def test_an_old_cpu_is_told_what_it_lacks():
    nehalem = ["qemu-x86_64", "-cpu", "Nehalem", LANEWISE, "info"]
    text = run(*nehalem).stdout
    assert "avx2        lacks avx" in text and "-march=x86-64-v2" in text
    error = run(*nehalem, env={"LANEWISE_ISA": "avx2"}, status=2).stderr
    assert "this host lacks avx; available: portable, sse42" in error
