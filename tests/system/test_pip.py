"""Each way of installing the Python package, into a new environment."""

import shutil
import sys

import pytest
from builds import IS_X86, ROOT, copy_of_checkout, full, run, run_json, tiers_of, wheel_python

PROGRAM = """
import lanewise, numpy as np
ones = np.ones((40, 64), np.float32)
print(lanewise.Context().isa, lanewise.Dense(ones, weight_format="q4_0")(ones).mean().round(2))
"""


def install(folder, *arguments):
    run(sys.executable, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", "--quiet", *arguments, timeout=1800)
    info = run_json(folder / "venv/bin/lanewise", "info", "--json")
    assert len(info["available"]) + len(info["missing"]) == len(tiers_of(not IS_X86))
    assert run(folder / "venv/bin/python", "-c", PROGRAM, cwd="/").stdout == f"{info['isa']} 64.0\n"
    return folder / "venv/bin"


def test_the_wheel(tmp_path):
    wheel_python()
    (wheel,) = (ROOT / "dist").glob("lanewise-*.whl")
    programs = install(tmp_path, wheel)
    assert "NEEDED" not in run("objdump", "-p", programs / "lanewise").stdout
    if IS_X86:
        nehalem = ["qemu-x86_64", "-cpu", "Nehalem"]
        # The environment may have pinned NumPy's own BLAS to this host's CPU.
        blas = {"OPENBLAS_CORETYPE": "Nehalem"}
        assert run(*nehalem, programs / "python", "-c", PROGRAM, env=blas).stdout == "sse42 64.0\n"
        assert run_json(*nehalem, programs / "lanewise", "info", "--json")["isa"] == "sse42"


@full
@pytest.mark.parametrize("route", ["folder", "git"])
def test_from_source(tmp_path, route):
    source = copy_of_checkout(tmp_path / "source")
    if route == "git":
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
            run("git", *command, cwd=source)
    programs = install(tmp_path, f"git+file://{source}" if route == "git" else source)
    shutil.rmtree(source)
    assert run(programs / "python", "-c", PROGRAM).stdout.endswith(" 64.0\n")
