"""Runs tests/torch, with conda-forge's build of PyTorch for the CPU."""

from builds import ROOT, full, run, wheel_python
from systems import conda_environment, run_suites


@full
def test_against_pytorch():
    version = run(wheel_python(), "-c", "import sysconfig as s; print(s.get_python_version())")
    packages = [f"python={version.stdout.strip()}", "pytorch=*=cpu*", "numpy", "pip", "pytest"]
    python = conda_environment("torch", *packages) / "bin/python"
    (wheel,) = (ROOT / "build/local-wheel").glob("*.whl")
    run(python, "-m", "pip", "install", "--quiet", "--force-reinstall", "--no-deps", wheel)
    run_suites([python], "tests/torch", least=240)
