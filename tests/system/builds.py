"""Where `./dev test` leaves its builds, and how to run what is in them."""

import functools
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
NATIVE = ROOT / "build/native"
SANITIZED = ROOT / "build/sanitized"
RACES = ROOT / "build/races"
AARCH64 = ROOT / "build/aarch64"
DIST = ROOT / "dist/aarch64"
LANEWISE = NATIVE / "cli/lanewise"
LIBRARY = NATIVE / "api/liblanewise.so"
ENGINE_HEADERS = Path(
    os.environ.get("ONNXRUNTIME_INCLUDE") or ROOT / "build/onnxruntime/include/onnxruntime/core/session"
)

IS_X86 = platform.machine() == "x86_64"
x86_only = pytest.mark.skipif(not IS_X86, reason="the x86 tiers are built on x86 hosts")
full = pytest.mark.full


# A test that takes this runs on this host, and under `--full` on emulated ARM too.
on_each_machine = pytest.mark.parametrize(
    "is_emulated", [pytest.param(False, id="native"), pytest.param(True, id="arm", marks=full)]
)


def on_arm(cpu="cortex-a53"):
    # The loader and the C library must come as a pair, even where multiarch offers another.
    libraries = "/usr/aarch64-linux-gnu"
    return ["qemu-aarch64", "-cpu", cpu, "-L", libraries, "-E", f"LD_LIBRARY_PATH={libraries}/lib"]


def program_on(is_emulated, path):
    """The command for one of a build's programs."""
    return [*on_arm("max"), AARCH64 / path] if is_emulated else [NATIVE / path]


def tiers_on(is_emulated):
    return set(tiers_of(is_arm=True) if is_emulated else host_tiers())


def run(*command, env=None, status=0, timeout=900, **options):
    clean = {name: value for name, value in os.environ.items() if not name.startswith("LANEWISE")}
    result = subprocess.run(
        [str(word) for word in command],
        env=clean | (env or {}),
        capture_output=True,
        text=True,
        timeout=timeout,
        **options,
    )
    if status is not None:
        assert result.returncode == status, (result.stdout + result.stderr)[-4000:]
    return result


def run_json(*command, **options):
    return json.loads(run(*command, **options).stdout)


@functools.cache
def dev(*command):
    """Brings a build up to date, for a test that a filter has chosen."""
    run(ROOT / "dev", *command, timeout=3600, cwd=ROOT)


def dev_prelude():
    """Shell commands that define ./dev's functions without running any."""
    lines = (ROOT / "dev").read_text().splitlines()
    sources = [line for line in lines if line.startswith("source ")]
    return "; ".join([f"root={shlex.quote(str(ROOT))}", *sources])


def wheel_python():
    """An interpreter that has today's wheel and all that its tests need."""
    if "LANEWISE_WHEEL_IS_READY" not in os.environ:
        dev("test", "--prepare")
    return ROOT / "build/python/bin/python"


def tier_features():
    """What the dispatcher demands of the host for each tier, of either architecture."""
    rows = re.findall(
        r'\{"(\w+)", features\("(.*)"\)', (NATIVE / "dispatch/tier_list.cpp").read_text()
    )
    return {name: features.split() for name, features in rows}


def tiers_of(is_arm):
    return [
        name
        for name, features in tier_features().items()
        if not features or ("asimd" in features) == is_arm
    ]


@functools.cache
def host_tiers():
    return run_json(LANEWISE, "info", "--json")["available"]


def copy_of_checkout(folder):
    listing = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).stdout
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name)
    return folder
