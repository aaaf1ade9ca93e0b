import json
import re
from pathlib import Path

from helpers import python

ROOT = Path(__file__).resolve().parents[2]


def test_one_epoch_of_fashion_mnist():
    output = python(ROOT / "examples/fashion_mnist.py", "--epochs", 1).stdout.decode()
    accuracies = dict(re.findall(r"^(\w+) +([\d.]+)% +\d+ +\d+$", output, re.MULTILINE))
    assert list(accuracies) == ["f32", "int8", "q4_0"]
    assert all(float(accuracy) > 83 for accuracy in accuracies.values()), output


def test_the_dcgan_agrees_with_numpy_and_is_profiled(tmp_path):
    output = python(ROOT / "examples/dcgan.py", tmp_path / "trace.json").stdout.decode()
    assert output.count("differs from NumPy") == 6 and "(16, 28, 28, 1)" in output
    assert re.search(r'conv_transpose .* "generator/up 1"', output)
    assert len(json.loads((tmp_path / "trace.json").read_text())["traceEvents"]) == 6


def test_the_readme_example():
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert python("-c", code).stdout == b"(8, 256)\n"
