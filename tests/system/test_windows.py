"""What `./dev cross windows` makes, under Wine."""

import json
import re
import shutil

import pytest
from builds import ROOT, dev, full, host_tiers, run, tiers_of, wheel_python, x86_only
from object_rules import code_shared_by
from systems import SUITES, SUITES_NEED, build_tests, on_wine, python_on, run_suites
from test_emulated_cpus import expect_known_digests
from test_install import STRICT_C
from test_saved_files import DIGESTS, expect_known_outputs

pytestmark = [full, x86_only]
BUILD = ROOT / "build/x86_64-windows"
DIST = ROOT / "dist/windows"


@pytest.fixture(scope="module", autouse=True)
def _built():
    build_tests(
        "build_windows", *(f"tests/{x}.exe" for x in ("unit_tests", "bench_tests", "saved_runner"))
    )
    dev("cross", "windows")


def command(*arguments, **options):
    return run(*on_wine(), DIST / "bin/lanewise.exe", *arguments, **options)


def exports_of(path):
    return set(re.findall(r"Name: (\S+)", run("llvm-readobj", "--coff-exports", path).stdout))


def test_the_files_export_only_their_functions_and_need_only_the_system():
    headers = "".join(path.read_text() for path in (DIST / "include/lanewise").glob("*.h"))
    assert exports_of(DIST / "bin/lanewise.dll") == set(
        re.findall(r"(?m)^LW_API [^(]*?(lw_\w+)\(", headers)
    )
    assert exports_of(DIST / "bin/lanewise_onnxruntime.dll") == {
        "CreateEpFactories",
        "ReleaseEpFactory",
    }
    for path in (DIST / "bin").iterdir():
        needed = re.findall(r"DLL Name: (\S+)", run("llvm-objdump", "-p", path).stdout)
        assert needed and all(re.match("KERNEL32|ADVAPI32|api-ms-win-crt-", x) for x in needed)
    assert len(list(DIST.glob("*-win_amd64.whl"))) == 3


@pytest.mark.parametrize("tier", tiers_of(is_arm=False))
def test_a_tier_shares_no_code_and_trusts_no_alignment(tier):
    objects = list(BUILD.glob(f"kernels/libtier_{tier}.a.p/*.obj"))
    assert objects and code_shared_by(objects) == set()
    listing = run("llvm-objdump", "-d", "--no-show-raw-insn", *objects).stdout
    assert not re.search(r"vmov(ap[sd]|dqa\d*)\s(?=.*[yz]mm).*\(", listing)


@pytest.mark.parametrize(("program", "least"), [("unit_tests", 600), ("bench_tests", 5)])
def test_googletest(program, least):
    output = run(
        *on_wine(), BUILD / f"tests/{program}.exe", env={"WINEPATH": str(DIST / "bin")}
    ).stdout
    assert int(re.search(r"PASSED  \] (\d+) tests", output)[1]) > least
    assert set(re.findall(r"SKIPPED \] \S+/(\w+)", output)).isdisjoint(host_tiers())


def test_the_check_gives_linuxs_digests():
    tiers = json.loads(command("check", "--json").stdout)["tiers"]
    assert [each["isa"] for each in tiers] == host_tiers()
    for each in tiers:
        expect_known_digests(each)


def test_the_command_takes_any_path_and_pins_itself(tmp_path):
    (tmp_path / "形状.csv").write_text("m,n,k\n8,8,8\n")
    command("bench", "形状.csv", "--cpus", "0", "--json", "résumé 名.json", cwd=tmp_path)
    assert "8x8x8" in command("compare", "résumé 名.json", "résumé 名.json", cwd=tmp_path).stdout
    assert json.loads((tmp_path / "résumé 名.json").read_text())["benchmarks"]
    assert (
        "only CPUs that this process may use" in command("bench", "--cpus", "999", status=2).stderr
    )


def test_layers_that_linux_saved_give_their_bits():
    for name in DIGESTS:
        runner = ["env", f"WINEPATH={DIST}/bin", *on_wine(), BUILD / "tests/saved_runner.exe"]
        expect_known_outputs(runner, name, set(host_tiers()))


SAVE = """
import sys, helpers, numpy as np
for name, layer, x in helpers.one_of_each():
    layer.save(f"{sys.argv[1]}/{name}.lwl")
    np.savez(f"{sys.argv[1]}/{name}.npz", x=x, y=layer(x))
"""
OPEN = """
import pathlib, sys, lanewise, numpy as np
for path in (paths := list(pathlib.Path(sys.argv[1]).glob("*.lwl"))):
    arrays = np.load(path.with_suffix(".npz"))
    assert lanewise.load(path, mmap=True)(arrays["x"]).tobytes() == arrays["y"].tobytes(), path
print(len(paths))
"""


def test_layers_that_windows_saved_give_their_bits_on_linux(tmp_path):
    python = python_on("windows", "3.12", *SUITES_NEED)
    run(*python, "-c", SAVE, tmp_path, cwd=ROOT / "tests/python", input="")
    assert int(run(wheel_python(), "-c", OPEN, tmp_path).stdout) > 10


def test_a_program_with_msvcs_abi_and_its_kind_of_linker(tmp_path):
    """Without Microsoft's SDK there is no C runtime, so its one line of output is left out."""
    source = (ROOT / "examples/dense.c").read_text().replace("#include <stdio.h>", "")
    source = re.sub(r"printf\(.*", "if (y[0] != 6 || y[1] != 0) return 2;", source)
    source += """
    int _fltused;
    void* memset(void* p, int x, size_t n) { while (n) ((volatile char*)p)[--n] = x; return p; }
    int start(void) { return main() + 40; }\n"""
    flags = ["--target=x86_64-pc-windows-msvc", "-O1", f"-I{DIST}/include", *STRICT_C]
    run("clang", *flags, "-xc", "-c", "-", "-o", "dense.obj", input=source, cwd=tmp_path)
    options = ["/entry:start", "/subsystem:console", "/nodefaultlib", "/opt:ref"]
    run("lld-link", *options, "dense.obj", DIST / "lib/lanewise.lib", cwd=tmp_path)
    shutil.copy(DIST / "bin/lanewise.dll", tmp_path)
    run(*on_wine(), tmp_path / "dense.exe", status=40)


@pytest.mark.parametrize("version", ["3.10", "3.11"])
def test_the_package_on_an_earlier_python(version):
    run_suites(python_on("windows", version, "pytest"), "tests/python/test_layers.py", least=20)


def test_the_package_and_the_plugin():
    # Only Linux can export the models.
    run(
        wheel_python(),
        "-c",
        "import whole_models as m; [*map(m.path_of, m.NAMES)]",
        cwd=ROOT / "tests/onnxruntime",
        timeout=3000,
    )
    run_suites(python_on("windows", "3.12", *SUITES_NEED), *SUITES, least=1000)
