import json
import re
import shutil
from pathlib import Path

import onnx
import pytest
from helpers import python

ROOT = Path(__file__).resolve().parents[2]
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.linux
@pytest.mark.hardware
def test_one_epoch_of_fashion_mnist():
    output = python(ROOT / "examples/fashion_mnist.py", "--epochs", 1).stdout.decode()
    accuracies = dict(re.findall(r"^(\w+) +([\d.]+)% +\d+ +\d+$", output, re.MULTILINE))
    assert list(accuracies) == ["f32", "int8", "q4_0"]
    assert all(float(accuracy) > 83 for accuracy in accuracies.values()), output


def test_the_dcgan_agrees_with_numpy_and_is_profiled(tmp_path):
    output = python(ROOT / "examples/dcgan.py", tmp_path / "trace.json").stdout.decode()
    assert output.count("differs from NumPy") == 6 and "(16, 28, 28, 1)" in output
    assert re.search(r'conv_transpose .* "generator/up 1"', output)
    assert len(json.loads((tmp_path / "trace.json").read_text("utf-8"))["traceEvents"]) == 6


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run_and_print_what_they_say(page, tmp_path):
    code = "".join(re.findall(r"(?s)```python\n(.*?)```", page.read_text("utf-8")))
    if "onnxruntime" in code:
        light = Path(onnx.__file__).parent / "backend/test/data/light"
        shutil.copy(light / "light_squeezenet.onnx", tmp_path / "squeezenet.onnx")
    printed = python("-c", code, cwd=tmp_path).stdout.decode().splitlines()
    assert printed and set(re.findall(r"# Prints (.*)", code)) <= set(printed)
