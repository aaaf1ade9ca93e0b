import json
import re
import runpy
import shutil
from pathlib import Path

import lanewise as lw
import numpy as np
import onnx
import pytest
from helpers import python
from PIL import Image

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


def train_dcgan(folder, *arguments, **env):
    return python(ROOT / "examples/dcgan.py", *arguments, cwd=folder, env=env)


@pytest.mark.linux
@pytest.mark.parametrize("threads", ["1", "2"])
@pytest.mark.parametrize("isa", lw.available_isas())
def test_the_dcgan_learns_the_same_weights_everywhere(isa, threads, tmp_path):
    digest = "45011be53284a3a8" if isa in ("portable", "sse42") else "107467203fbf63ea"
    result = train_dcgan(
        tmp_path, "--steps=3", "--batch=6", LANEWISE_ISA=isa, LANEWISE_THREADS=threads
    )
    assert (
        f"isa='{isa}', threads={threads})\ndigest of the weights: {digest}"
        in result.stdout.decode()
    )
    assert b"3/3" in result.stderr


@pytest.mark.linux
@pytest.mark.hardware
def test_the_dcgan_soon_draws_what_is_near_real_clothes(tmp_path):
    train_dcgan(tmp_path, "--steps=200", "--batch=32")
    sheet = np.asarray(Image.open(tmp_path / "dcgan.png"), np.float32) / 255
    samples = sheet.reshape(10, 28, 10, 28).transpose(0, 2, 1, 3).reshape(100, 784)
    example = runpy.run_path(ROOT / "examples/fashion_mnist.py")
    real, labels = example["read"](example["DATA"], "t10k")
    distances = (samples**2).sum(1)[:, None] + (real**2).sum(1) - 2 * samples @ real.T
    # Untrained, it draws a grey that is nearest to three kinds.
    assert np.corrcoef(samples.mean(0), real.mean(0))[0, 1] > 0.9
    assert len(set(labels[distances.argmin(1)])) >= 8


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
