"""The compiled code itself: forcing a low tier on a new CPU cannot show a leak, but this can."""

import re
import sys

import pytest
from builds import AARCH64, DIST, IS_X86, NATIVE, ROOT, run, x86_only
from object_rules import initialisers, instructions_above, tier_breaches, tool

BUILDS = [(NATIVE, not IS_X86), (AARCH64, True)]
TIER_OBJECTS = [
    pytest.param(path, is_arm, id=f"{build.name}-{path.parent.name}-{path.name}")
    for build, is_arm in BUILDS
    for path in sorted(build.glob("kernels/libtier_*.p/*.o"))
]


def test_every_tier_has_objects():
    tiers = {case.values[0].parent.name for case in TIER_OBJECTS}
    assert len(tiers) == (9 if IS_X86 else 4)


@pytest.mark.parametrize(("path", "is_arm"), TIER_OBJECTS)
def test_a_tier_object_keeps_to_itself(path, is_arm):
    tier = re.match(r"libtier_(\w+)", path.parent.name)[1]
    assert tier_breaches(tier, path, is_arm) == set()


@pytest.mark.parametrize(("build", "is_arm"), BUILDS, ids=["native", "aarch64"])
def test_the_rest_is_baseline_code_that_does_nothing_at_load(build, is_arm):
    objects = [*build.glob("dispatch/*.p/*.o"), *build.glob("adapters/blas/*.p/*.o")]
    assert len(objects) > 20
    for path in objects:
        assert instructions_above("portable", path, is_arm) == set(), path
        assert initialisers(path, is_arm) == set(), path


TABLE = "extern void (*const table)(float*); void (*const table)(float*) = {};"
ADD = "static void add(float* x) { for (int i = 0; i < 64; ++i) x[i] += 1; }" + TABLE.format("add")
WEAK = "inline void shared(float* x) { *x = 1; }" + TABLE.format("shared")
EAGER = ADD + "int start(); static int started = start();"
ROUND = "static void up(float* x) { *x = __builtin_ceilf(*x); }" + TABLE.format("up")
ASM = 'static void mix(float*) {{ asm("{}"); }}' + TABLE.replace("{}", "mix")
VEX_DOT = ASM.format("{vex} vpdpbusd %ymm0, %ymm1, %ymm2")
EVEX_DOT = ASM.format("vpdpbusd %ymm0, %ymm1, %ymm2")
SDOT = ASM.format("sdot v0.4s, v1.16b, v2.16b")
SMMLA = ASM.format("smmla v0.4s, v1.16b, v2.16b")
AES = 'static void mix(float*) { asm("aese v0.16b, v1.16b"); }' + TABLE.format("mix")


@pytest.mark.parametrize(
    ("tier", "source", "flag", "breach"),
    [
        pytest.param("sse42", ADD, "-msse4.2", None, marks=x86_only),
        pytest.param("portable", ROUND, "-msse4.2", "roundss", marks=x86_only),
        pytest.param("sse42", ADD, "-mavx", "vaddps", marks=x86_only),
        pytest.param("avx2", ADD, "-mavx512f", "vaddps", marks=x86_only),
        pytest.param("avx2vnni", VEX_DOT, "-mavx2", None, marks=x86_only),
        pytest.param("avx2", VEX_DOT, "-mavx2", "vpdpbusd", marks=x86_only),
        pytest.param("avx2vnni", EVEX_DOT, "-mavx2", "vpdpbusd", marks=x86_only),
        pytest.param("avx512vnni", VEX_DOT, "-mavx2", "vpdpbusd", marks=x86_only),
        ("neon", SDOT, "-march=armv8.2-a+dotprod", "sdot"),
        ("neondot", SMMLA, "-march=armv8.2-a+i8mm", "smmla"),
        ("neon", AES, "-march=armv8-a+crypto", "aese"),
        ("neon", WEAK, "-march=armv8-a", "symbols"),
        ("neon", EAGER, "-march=armv8-a", ".init_array"),
    ],
    ids=lambda value: "" if len(str(value)) > 30 else None,
)
def test_a_planted_leak_is_found(tmp_path, tier, source, flag, breach):
    is_arm = tier.startswith("neon")
    path = tmp_path / "leak.o"
    run(tool("g++", is_arm), "-O3", flag, "-xc++", "-c", "-", "-o", path, input=source)
    found = tier_breaches(tier, path, is_arm)
    assert any(each.startswith(breach) for each in found) if breach else not found


@pytest.mark.parametrize(
    ("library", "is_arm"),
    [(NATIVE / "dispatch/liblanewise.so", not IS_X86), (DIST / "lib/liblanewise.so", True)],
    ids=["native", "aarch64"],
)
def test_the_library_is_small_and_exports_only_its_headers(tmp_path, library, is_arm):
    headers = "".join(path.read_text() for path in (ROOT / "include/lanewise").glob("*.h"))
    exports = run(tool("nm", is_arm), "-Dj", "--defined-only", library).stdout.split()
    assert set(exports) == set(re.findall(r"^LW_API [^(]*?(lw_\w+)\(", headers, re.MULTILINE))

    needed = re.findall(r"NEEDED\s+(\S+?)\.so", run(tool("objdump", is_arm), "-p", library).stdout)
    assert all(re.match(r"lib(c|m|stdc\+\+|gcc_s)$|ld-linux", name) for name in needed), needed

    run(tool("strip", is_arm), library, "-o", tmp_path / "stripped.so")
    assert (tmp_path / "stripped.so").stat().st_size <= 3_500_000


@pytest.mark.parametrize(
    ("tier", "tile", "core", "share"),
    [
        ("neon", (4, 16), "cortex-a55", 0.9),
        ("neon", (4, 16), "cortex-a72", 0.9),
        ("neon", (4, 16), "neoverse-n1", 0.9),
        # The model gives each load a cycle of its own, which caps any tile at 0.83.
        ("neondot", (6, 16), "cortex-a55", 0.75),
        ("neondot", (6, 16), "neoverse-n1", 0.85),
        ("neoni8mm", (6, 16), "neoverse-v2", 0.85),
    ],
)
def test_the_neon_tiles_do_not_spill_and_model_near_the_peak(tier, tile, core, share):
    sys.path.append(str(ROOT / "bench"))
    import model_neon

    tiles = model_neon.packed_tiles(str(AARCH64 / "kernels"), tier)
    assert all(loop.spills == 0 for loop in tiles.values())
    peak = model_neon.TIERS[tier].peaks[core]
    assert model_neon.multiplies_a_cycle(tiles[tile], core) >= share * peak
