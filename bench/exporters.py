"""An environment with PyTorch and ONNX Runtime's tools, which only the making of models needs."""

import os
import subprocess
from pathlib import Path

BENCH = Path(__file__).resolve().parent
FOLDER = BENCH.parent / "build/exporters"
# PyPI's builds of PyTorch bring gigabytes of CUDA with them.
CONDA_PACKAGES = ["python=3.12", "pip", "pytorch=*=cpu*", "torchvision=*=cpu*"]
PIP_PACKAGES = ["transformers==4.49", "timm", "onnx", "onnxscript", "onnxruntime", "sympy"]


def _run(*command: str | Path) -> None:
    # Sanitizers that the caller has preloaded are not for these programs.
    clean = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    result = subprocess.run(command, env=clean, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise OSError(f"{' '.join(map(str, command))} failed: {result.stderr[-2000:]}")


def run_script(name: str, *arguments: str | Path) -> None:
    """Makes the environment on first use, with micromamba. Raises OSError on any failure."""
    import fcntl  # Not at the top: Windows, which lacks it, can still use the models once made.

    python, ready = FOLDER / "bin/python", FOLDER / "ready"
    FOLDER.parent.mkdir(exist_ok=True)
    # Two suites of tests may want it at once.
    with FOLDER.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not ready.exists():
            _run("micromamba", "create", "-y", "-p", FOLDER, "-c", "conda-forge", *CONDA_PACKAGES)
            _run(python, "-m", "pip", "install", *PIP_PACKAGES)
            ready.touch()
    _run(python, BENCH / name, *arguments)
