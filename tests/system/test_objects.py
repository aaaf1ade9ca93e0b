"""The compiled code itself: forcing a low tier on a new CPU cannot show a leak, but this can."""

import re
import sys

import pytest
from builds import AARCH64, DIST, IS_X86, LIBRARY, NATIVE, ROOT, dev, full, run, tiers_of, x86_only
from object_rules import (
    initialisers,
    instructions_above,
    objects_of,
    tier_breaches,
    tool,
    x86_inner_loops,
)

sys.path.append(str(ROOT / "bench"))
import model_neon

BUILDS = [(NATIVE, not IS_X86), (AARCH64, True)]


@pytest.fixture
def is_arm(build):
    if build == AARCH64:
        dev("cross")
    return dict(BUILDS)[build]


@pytest.mark.parametrize(
    ("build", "tier"),
    [
        pytest.param(build, tier, id=f"{build.name}-{tier}")
        for build, is_arm in BUILDS
        for tier in tiers_of(is_arm)
    ],
)
def test_a_tiers_objects_keep_to_themselves(build, is_arm, tier):
    objects = objects_of(build, rf"kernels/libtier_{tier}\.a")
    assert objects
    for path in objects:
        assert tier_breaches(tier, path, is_arm) == set(), path


@pytest.mark.parametrize("build", [NATIVE, AARCH64], ids=["native", "aarch64"])
def test_the_rest_is_baseline_code_that_does_nothing_at_load(build, is_arm):
    objects = objects_of(build, r"(?:api|adapters/blas)/liblanewise\S+")
    assert len(objects) > 60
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
X86_LEAKS = [
    "tdpbssd %tmm0, %tmm1, %tmm2",
    "vdpbf16ps %zmm0, %zmm1, %zmm2",
    "vaddph %zmm0, %zmm1, %zmm2",
    "vpermb %zmm0, %zmm1, %zmm2",
    "vaesenc %xmm0, %xmm1, %xmm2",
    "lzcnt %eax, %eax",
    "movbe (%rdi), %eax",
    "adcx %eax, %eax",
]
ARM_LEAKS = ["fadd v0.8h, v1.8h, v2.8h", "bfdot v0.4s, v1.8h, v2.8h", "add z0.s, z1.s, z2.s"]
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
        pytest.param(
            "avx2",
            ASM.format("{evex} vaddps %xmm0, %xmm1, %xmm2"),
            "-mavx2",
            "vaddps",
            marks=x86_only,
        ),
        *(
            pytest.param("avx512vnni", ASM.format(leak), "-mavx2", leak.split()[0], marks=x86_only)
            for leak in X86_LEAKS
        ),
        *(
            ("neoni8mm", ASM.format(leak), "-march=armv8.6-a+fp16+sve", leak.split()[0])
            for leak in ARM_LEAKS
        ),
        ("neoni8mm", ASM.format(".inst 0xffffffff"), "-march=armv8-a", ".inst"),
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


@pytest.mark.parametrize("build", [NATIVE, AARCH64], ids=["native", "aarch64"])
def test_the_library_is_small_and_exports_only_its_headers(tmp_path, build, is_arm):
    library = LIBRARY if build == NATIVE else DIST / "lib/liblanewise.so"
    headers = "".join(path.read_text() for path in (ROOT / "include/lanewise").glob("*.h"))
    exports = run(tool("nm", is_arm), "-Dj", "--defined-only", library).stdout.split()
    assert set(exports) == set(re.findall(r"^LW_API [^(]*?(lw_\w+)\(", headers, re.MULTILINE))

    needed = re.findall(r"NEEDED\s+(\S+?)\.so", run(tool("objdump", is_arm), "-p", library).stdout)
    assert all(re.match(r"lib(c|m|stdc\+\+|gcc_s)$|ld-linux", name) for name in needed), needed

    run(tool("strip", is_arm), library, "-o", tmp_path / "stripped.so")
    assert (tmp_path / "stripped.so").stat().st_size <= 3_500_000


@full
@pytest.mark.parametrize(
    ("tier", "tile", "core", "share"),
    [
        ("neon", (4, 16), "cortex-a55", 0.9),
        ("neon", (4, 16), "cortex-a72", 0.9),
        ("neon", (4, 16), "neoverse-n1", 0.9),
        ("neon-int16", (4, 16), "neoverse-n1", 0.9),
        # The model gives each load a cycle of its own, which caps any tile at 0.83.
        ("neondot", (6, 16), "cortex-a55", 0.75),
        ("neondot", (6, 16), "neoverse-n1", 0.85),
        ("neoni8mm", (6, 16), "neoverse-v2", 0.85),
    ],
)
def test_the_neon_tiles_do_not_spill_and_model_near_the_peak(tier, tile, core, share):
    tiles = model_neon.packed_tiles(str(AARCH64 / "kernels"), tier)
    assert all(loop.spills == 0 for loop in tiles.values())
    peak = model_neon.TILES[tier].peaks[core]
    assert model_neon.multiplies_a_cycle(tiles[tile], core) >= share * peak


@x86_only
@pytest.mark.parametrize("tier", ["avx2vnni", "avx512vnni"])
def test_the_vnni_tiles_keep_their_sums_in_registers(tier):
    loops = [
        "\n".join(loop)
        for path in objects_of(NATIVE, rf"kernels/libtier_{tier}\.a")
        for loop in x86_inner_loops(path, "BroadcastTiles<")
    ]
    products = [loop for loop in loops if "vpdpbusd" in loop]
    assert max(loop.count("vpdpbusd") for loop in products) >= 12
    assert [loop for loop in products if re.search(r"mm\d+,\S*\(", loop)] == []


@pytest.mark.parametrize("name", model_neon.PASSES)
def test_a_pass_has_a_neon_loop_that_does_not_spill(name):
    dev("cross")
    loop = model_neon.main_loop(str(AARCH64 / "kernels"), model_neon.PASSES[name])
    assert loop.spills == 0 and len(loop.instructions) < 120
