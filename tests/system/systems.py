"""The Pythons of other systems, with today's wheels installed, and how to run them here."""

import functools
import os
import re
import shutil
import subprocess

from builds import ROOT, dev, dev_prelude, run, wheel_python

FOLDER = ROOT / "build/systems"
# For each target of `./dev wheel`: conda's name for it, and the wheels' tag.
TARGETS = {
    "x86_64": ("linux-64", "manylinux_2_28_x86_64"),
    "aarch64": ("linux-aarch64", "manylinux_2_28_aarch64"),
    "windows": ("win-64", "win_amd64"),
}
SUITES = ["tests/python", "tests/onnxruntime"]
SUITES_NEED = ["pytest", "gguf", "onnx", "onnxruntime", "pillow", "tqdm"]
WINE = {
    "WINEPREFIX": str(FOLDER / "wine"),
    "WINEDEBUG": "-all",
    # Python's own runtimes are more complete than Wine's, and the two kinds do not mix.
    # No crash waits for a debugger, and nothing offers to install .NET or a browser.
    "WINEDLLOVERRIDES": "ucrtbase,msvcp140,msvcp140_1=n,b;winedbg.exe,mscoree,mshtml=d",
    "LC_ALL": "C.UTF-8",
}


def conda_environment(name, *arguments):
    prefix = FOLDER / name
    if not (prefix / "is-whole").exists():
        shutil.rmtree(prefix, ignore_errors=True)
        run(
            "micromamba",
            "create",
            "--yes",
            "--quiet",
            "-p",
            prefix,
            "-c",
            "conda-forge",
            *arguments,
        )
        (prefix / "is-whole").touch()
    return prefix


@functools.cache
def start_wine():
    """Its services would hold the first program's pipes open, so they start here without any."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    for command in (["wineboot"], ["winecfg", "-v", "win10"]):
        subprocess.run(["wine", *command], env=os.environ | WINE, check=True, **quiet)


def on_wine():
    start_wine()
    return ["env", *(f"{name}={value}" for name, value in WINE.items()), "wine"]


def qemu_10():
    """Debian 12's QEMU cannot load ONNX Runtime. This one also emulates what a program starts."""
    return conda_environment("qemu", "qemu-execve-aarch64=10") / "bin/qemu-execve-aarch64"


@functools.cache
def python_on(target, version, *packages):
    """The command for that Python."""
    dev("wheel", target)
    platform, tag = TARGETS[target]
    prefix = conda_environment(f"{target}-{version}", "--platform", platform, f"python={version}")
    site = prefix / "packages"
    tags = [
        tag,
        *(tag.replace("2_28", older) for older in ("2_27", "2_26", "2_17")),
        "manylinux2014_" + target,
    ]
    pip = [wheel_python(), "-m", "pip", "install", "--quiet", "--only-binary=:all:", "--no-compile"]
    pip += ["--python-version", version, *(f"--platform={each}" for each in tags), "--target", site]
    if not (record := site / "packages.txt").exists() or record.read_text() != str(packages):
        shutil.rmtree(site, ignore_errors=True)
        # pip goes by its own Python in deciding what pytest needs.
        run(*pip, "numpy", "colorama", "exceptiongroup", "tomli", *packages)
        record.write_text(str(packages))
    # pip chooses among the wheels, as it will for users.
    run(*pip, "--upgrade", "--no-deps", "--no-index", "--find-links", ROOT / "dist", "lanewise")

    drive = "Z:" * (target == "windows")
    settings = ["env", f"PYTHONPATH={drive}{site}", "OPENBLAS_NUM_THREADS=1"]
    if target == "windows":
        (prefix / "DLLs/_wmi.pyd").unlink(missing_ok=True)  # It crashes under Wine.
        shutil.rmtree(prefix / "lib", ignore_errors=True)  # conda's own, which would hide Lib.
        # Wine 8 lacks this call, which shutil uses only if Python offers it.
        (site / "sitecustomize.py").write_text("import _winapi; vars(_winapi).pop('CopyFile2', 0)")
        path = f"WINEPATH={prefix};{prefix}/Library/bin"
        return [*settings, path, *on_wine(), prefix / "python.exe"]
    if target == "aarch64":
        # Signed pointers and SVE, which NumPy and the C library would use, are slow to emulate.
        # ONNX Runtime warns unless the CPU has a known maker.
        cpu = "QEMU_CPU=max,pauth=off,sve=off,sme=off,midr=0x410fd490"
        libraries = [cpu, "QEMU_LD_PREFIX=/usr/aarch64-linux-gnu", f"QEMU_EXECVE={qemu_10()}"]
        return [*settings, *libraries, qemu_10(), prefix / "bin/python"]
    return [*settings, prefix / "bin/python"]


def build_tests(function, *targets):
    """Calls one of scripts/cross.sh's functions, as ./dev would."""
    script = f'{dev_prelude()}; {function} "$@"'
    run("bash", "-euo", "pipefail", "-c", script, "dev", "installed", *targets, timeout=3600)


def run_suites(python, *arguments, least):
    """At least that many of the package's own tests must pass, and none may be skipped."""
    output = run(*python, "-m", "pytest", *arguments, cwd=ROOT, timeout=3600, input="").stdout
    assert int(re.findall(r"(\d+) passed", output)[-1]) >= least and "skipped" not in output, (
        output[-3000:]
    )
