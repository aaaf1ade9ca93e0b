"""The portable wheels of `./dev wheel`: what they hold, and their tests on each Python."""

import re
import zipfile

import pytest
from builds import ROOT, dev, full, on_arm, run, run_json, tiers_of, wheel_python, x86_only
from object_rules import objects_of, tier_breaches
from systems import SUITES, SUITES_NEED, TARGETS, python_on, run_suites
from test_emulated_cpus import expect_known_digests, expect_tier_and_right_results

pytestmark = [full, x86_only]
LINUXES = ["x86_64", "aarch64"]


def wheels_of(target):
    dev("wheel", target)
    return sorted((ROOT / "dist").glob(f"lanewise-*-{TARGETS[target][1]}.whl"))


def tool(name):
    run(wheel_python(), "-m", "pip", "install", "--quiet", name)
    return wheel_python().with_name(name)


@pytest.mark.parametrize("target", TARGETS)
def test_each_has_the_plugin_the_command_and_the_licences(target):
    wheels = wheels_of(target)
    tags = [wheel.name.split("-")[2:4] for wheel in wheels]
    assert tags == [["cp310", "cp310"], ["cp311", "cp311"], ["cp312", "abi3"]]
    run(tool("twine"), "check", "--strict", *wheels)
    run(tool("abi3audit"), "--strict", wheels[-1])
    licences = [ROOT / "LICENSE", ROOT / "NOTICE", *ROOT.glob("licenses/*")]
    for wheel in wheels:
        names = "\n".join(zipfile.ZipFile(wheel).namelist())
        assert len(re.findall(r"(?m)^lanewise/_core\..*(so|pyd)$", names)) == 1
        assert re.search(r"(?m)^lanewise/(lib)?lanewise_onnxruntime\.(so|dll)$", names)
        assert re.search(r"(?m)\.data/scripts/lanewise(\.exe)?$", names)
        assert not re.search(r"(?m)\.(a|lib|h)$|\.libs/", names)
        assert all(f".dist-info/licenses/{path.relative_to(ROOT)}" in names for path in licences)


@pytest.mark.parametrize("target", LINUXES)
def test_they_need_only_glibc_2_28(target, tmp_path):
    for wheel in wheels_of(target):
        verdict = " ".join(run(tool("auditwheel"), "show", wheel).stdout.split())
        assert int(re.search(r'following platform tag: "manylinux_2_(\d+)_', verdict)[1]) <= 28
        zipfile.ZipFile(wheel).extractall(tmp_path)
    exported = run("llvm-nm", "-Dj", "--defined-only", *tmp_path.rglob("*.so")).stdout
    assert set(re.findall(r"(?m)^\w\S*$", exported)) == {
        "PyInit__core",
        "CreateEpFactories",
        "ReleaseEpFactory",
    }
    for path in [*tmp_path.rglob("*.so"), *tmp_path.glob("*/scripts/*")]:
        assert not re.search(r"RPATH|RUNPATH|libstdc\+\+", run("readelf", "-d", path).stdout), path


@pytest.mark.parametrize("target", LINUXES)
def test_their_compiler_leaks_nothing_and_gives_the_same_bits(target, tmp_path):
    zipfile.ZipFile(wheels_of(target)[-1]).extractall(tmp_path)
    (command,) = tmp_path.glob("*/scripts/lanewise")
    command.chmod(0o755)
    is_arm = target == "aarch64"
    for tier in tiers_of(is_arm):
        objects = objects_of(ROOT / f"build/wheel-{target}", rf"kernels/libtier_{tier}\.a")
        assert objects and all(tier_breaches(tier, path, is_arm) == set() for path in objects)
    if is_arm:
        expect_tier_and_right_results([*on_arm(), command], "neon")
        expect_tier_and_right_results([*on_arm("max"), command], "neoni8mm")
    else:
        expect_tier_and_right_results(["qemu-x86_64", "-cpu", "Nehalem", command], "sse42")
        for tier in run_json(command, "check", "--json")["tiers"]:
            expect_known_digests(tier)


@pytest.mark.parametrize("version", ["3.10", "3.11", "3.12"])
def test_on_each_python(version):
    """ONNX Runtime 1.24 has no wheel for the first."""
    files = [f"tests/python/test_{name}.py" for name in ("layers", "matmul", "saved", "tensors")]
    run_suites(python_on("x86_64", version, "pytest"), *files, least=100)


def test_the_stable_abi_on_a_later_python():
    python = python_on("x86_64", "3.14", *SUITES_NEED)
    run_suites(python, *SUITES, "-m", "not models", least=1000)


def test_on_arm():
    """test_models_on_arm.py has the whole models."""
    python = python_on("aarch64", "3.12", *SUITES_NEED)
    run_suites(python, *SUITES, "-m", "not models and not hardware", least=1000)
