"""Where `./dev test` leaves its builds, and how to run what is in them."""

import json
import os
import platform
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

IS_X86 = platform.machine() == "x86_64"
x86_only = pytest.mark.skipif(not IS_X86, reason="the x86 tiers are built on x86 hosts")


def on_arm(cpu="cortex-a53"):
    # The loader and the C library must come as a pair, even where multiarch offers another.
    libraries = "/usr/aarch64-linux-gnu"
    return ["qemu-aarch64", "-cpu", cpu, "-L", libraries, "-E", f"LD_LIBRARY_PATH={libraries}/lib"]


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


def copy_of_checkout(folder):
    listing = run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).stdout
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, folder / name)
    return folder
