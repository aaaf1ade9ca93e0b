"""The shipped command on older CPUs, where a leaked instruction faults."""

import pytest
from builds import DIST, LANEWISE, on_arm, run, run_json, x86_only

# A change to either is a change to users' results.
DIGESTS = {True: "645a0b177686b5f3", False: "221bc87dcc2bc2b1"}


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


def test_cortex_a53():
    expect_tier_and_right_results([*on_arm(), DIST / "lanewise"], "neon")


def test_the_full_check_has_the_same_digests():
    for each in run_json(LANEWISE, "check", "--json")["tiers"]:
        assert each["passed"] > 600 and each["digest"] == DIGESTS[each["fma"]]


@x86_only
def test_an_old_cpu_is_told_what_it_lacks():
    nehalem = ["qemu-x86_64", "-cpu", "Nehalem", LANEWISE, "info"]
    text = run(*nehalem).stdout
    assert "avx2      lacks avx" in text and "-march=x86-64-v2" in text
    error = run(*nehalem, env={"LANEWISE_ISA": "avx2"}, status=2).stderr
    assert "this host lacks avx; available: portable, sse42" in error
