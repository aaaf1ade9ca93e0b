"""What `./dev cross macos` makes. Nothing here can run it, so these read it."""

import re

import pytest
from builds import ROOT, full, run, tiers_of
from object_rules import code_shared_by
from systems import build_tests

pytestmark = [
    full,
    pytest.mark.parametrize(("name", "cpu"), [("arm64", "aarch64"), ("x86_64", "x86_64")]),
]


@pytest.fixture(scope="module", autouse=True)
def _built():
    """The tests too, which the workflow runs on Macs."""
    programs = ["unit_tests", "bench_tests", "onnx_runner", "saved_runner"]
    build_tests("build_macos", *(f"tests/{name}" for name in programs))


def test_the_files_are_for_that_mac_and_need_only_the_system(name, cpu):
    dist = ROOT / "dist/macos" / name
    for path in ["lanewise", "lib/liblanewise.dylib", "lib/liblanewise_onnxruntime.dylib"]:
        listing = run(
            "llvm-objdump", "--macho", "--private-headers", "--dylibs-used", dist / path
        ).stdout
        assert re.search(rf"MH_MAGIC_64 +{name.upper()} ", listing)
        assert name != "arm64" or "LC_CODE_SIGNATURE" in listing
        needed = re.findall(r"\t(\S+) \(compatibility", listing)
        assert [each for each in needed if "liblanewise" not in each] == [
            "/usr/lib/libSystem.B.dylib"
        ]
    headers = "".join(path.read_text() for path in (dist / "include/lanewise").glob("*.h"))
    symbols = run("llvm-nm", "-gj", dist / "lib/liblanewise.dylib").stdout.split()
    assert {f"_{each}" for each in re.findall(r"(?m)^LW_API [^(]*?(lw_\w+)\(", headers)} < set(
        symbols
    )
    assert "_sysctlbyname" in symbols and (ROOT / f"build/{cpu}-macos/tests/unit_tests").is_file()


def test_each_tier_is_there_and_keeps_to_itself(name, cpu):
    only_here = {
        "neondot": "sdot",
        "neoni8mm": "smmla",
        "avx2": "vfmadd",
        "avx2vnni": "vpdpbusd",
        "avx512": "zmm",
        "avx512vnni": "vpdpbusd",
    }
    barred = {
        "portable": "ymm|smmla",
        "sse42": "ymm",
        "avx2": "zmm|vpdp",
        "avx2vnni": "zmm",
        "avx512": "vpdp",
        "neon": "smmla",
        "neondot": "smmla",
    }
    for tier in tiers_of(is_arm=name == "arm64"):
        objects = list(ROOT.glob(f"build/{cpu}-macos/kernels/libtier_{tier}.a.p/*.o"))
        assert objects and code_shared_by(objects) == set()
        listing = run(
            "llvm-objdump", "-d", "--mattr=+i8mm,+dotprod", "--no-show-raw-insn", *objects
        ).stdout
        assert only_here.get(tier, "ret") in listing
        assert tier not in barred or not re.search(barred[tier], listing)
