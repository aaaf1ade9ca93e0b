"""Where `./dev test --full` leaves llama.cpp and the backend, and how to run them."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ROOT / "build/llama.cpp"
PROGRAMS = SOURCES / "build/bin"
BACKEND = ROOT / "dist/ggml/lib/libggml-lanewise.so"


def environment(is_ours=True, **variables):
    clean = {k: v for k, v in os.environ.items() if not k.startswith(("LANEWISE", "GGML", "LLAMA"))}
    return clean | ({"GGML_BACKEND_PATH": str(BACKEND)} if is_ours else {}) | variables


def run(*command, is_ours=True, status=0, **variables):
    result = subprocess.run(
        list(map(str, command)),
        env=environment(is_ours, **variables),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=900,
    )
    assert result.returncode == status, (result.stdout + result.stderr)[-4000:]
    return result
