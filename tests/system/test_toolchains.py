"""An older compiler, the other compiler, and the newest Highway, through the wrap's overlay."""

import shutil

from builds import IS_X86, NATIVE, ROOT, copy_of_checkout, full, run, run_json, x86_only
from object_rules import tier_breaches
from test_emulated_cpus import expect_known_digests


def newest_highway():
    prefix = ROOT / "build/highway-1.4"
    if not prefix.exists():
        packages = ["-c", "conda-forge", "--no-deps", "libhwy=1.4"]
        run("micromamba", "create", "--yes", "--quiet", "-p", prefix, *packages)
    return prefix / "include/hwy"


@x86_only
def test_a_tier_whose_flag_the_compiler_lacks_is_left_out(tmp_path):
    compiler = tmp_path / "c++"
    compiler.write_text(
        '#!/bin/sh\ncase " $* " in *" -mavxvnni "*) exit 1 ;; esac\nexec c++ "$@"\n'
    )
    compiler.chmod(0o755)

    def set_up(name, *options, status=0):
        command = ["meson", "setup", tmp_path / name, ROOT, "--auto-features=disabled", *options]
        return run(*command, env={"CXX": str(compiler)}, status=status).stdout

    assert "the tier avx2vnni is left out" in set_up("all")
    rules = (tmp_path / "all/build.ninja").read_text()
    assert "-mavxvnni" not in rules and "-mavx512vnni" in rules
    assert "whose flags this compiler lacks" in set_up("named", "-Dtiers=avx2,avx2vnni", status=1)


def test_a_32_bit_target_is_refused(tmp_path):
    machine = "system = 'linux'\ncpu_family = 'arm'\ncpu = 'arm'\nendian = 'little'"
    (tmp_path / "ilp32.ini").write_text(
        f"[binaries]\ncpp = ['aarch64-linux-gnu-g++', '-mabi=ilp32']\n[host_machine]\n{machine}"
    )
    command = ["meson", "setup", tmp_path / "build", ROOT, "--cross-file", tmp_path / "ilp32.ini"]
    assert "Lanewise needs a 64-bit target" in run(*command, status=1).stdout


@full
def test_clang_with_highway_1_4(tmp_path):
    source, build = copy_of_checkout(tmp_path / "source"), tmp_path / "source/build"
    wrap = source / "subprojects/highway"
    shutil.copytree(newest_highway(), wrap / "hwy")
    shutil.copy(source / "subprojects/packagefiles/highway/meson.build", wrap)
    options = ["--force-fallback-for=highway", "--auto-features=disabled", "--werror"]
    run("meson", "setup", build, source, *options, env={"CXX": "ccache clang++"})
    run("ninja", "-C", build, timeout=1800)
    assert "subprojects/highway/hwy/highway.h" in run("ninja", "-C", build, "-t", "deps").stdout

    for path in build.glob("kernels/libtier_*.p/*.o"):
        tier = path.parent.name.removeprefix("libtier_").removesuffix(".a.p")
        assert tier_breaches(tier, path, not IS_X86) == set(), path
    command, env = NATIVE / "tests/lanewise_shared", {"LD_LIBRARY_PATH": str(build / "api")}
    assert str(build) in run("ldd", command, env=env).stdout
    for tier in run_json(command, "check", "--json", env=env)["tiers"]:
        expect_known_digests(tier)
