"""The example, with pretrained weights and a photograph."""

import numpy as np
import pytest
import resnet18_float64
from builds import AARCH64, LANEWISE, NATIVE, ROOT, full, on_arm, run, run_json
from PIL import Image

INPUTS = ROOT / "build/resnet18"
MODEL, PHOTO, LABELS = INPUTS / "model.safetensors", INPUTS / "cat.png", INPUTS / "labels.txt"
EXAMPLE = NATIVE / "examples/resnet18"


@pytest.fixture(scope="module", autouse=True)
def inputs():
    run(ROOT / "examples/fetch-resnet18", INPUTS)


def logits(*command, **env):
    text = run(*command, MODEL, PHOTO, "--logits", env=env).stdout
    return np.array([float.fromhex(word) for word in text.split()])


@pytest.mark.parametrize("with_arm", [False, pytest.param(True, marks=full)])
def test_logits_match_float64_and_have_the_same_bits_everywhere(with_arm):
    expected = resnet18_float64.logits(MODEL, PHOTO)
    first = {True: logits(*on_arm(), AARCH64 / "examples/resnet18")} if with_arm else {}
    for threads, tier in enumerate(run_json(LANEWISE, "check", "--quick", "--json")["tiers"], 1):
        actual = logits(EXAMPLE, LANEWISE_ISA=tier["isa"], LANEWISE_THREADS=str(threads))
        assert np.abs(actual - expected).max() <= 1e-4 * np.abs(expected).max()
        assert actual.tobytes() == first.setdefault(tier["fma"], actual).tobytes(), tier["isa"]


@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_it_sees_a_cat(tmp_path, suffix):
    Image.open(PHOTO).save(tmp_path / f"cat.{suffix}")
    lines = run(EXAMPLE, MODEL, tmp_path / f"cat.{suffix}", LABELS).stdout.splitlines()
    assert len(lines) == 6 and " cat" in lines[0] and " ms on " in lines[5]


def test_bad_files_are_named(tmp_path):
    short = tmp_path / "short.safetensors"
    short.write_bytes(MODEL.read_bytes()[:100_000])
    assert (
        "short.safetensors: it is cut short" in run(EXAMPLE, short, PHOTO, LABELS, status=1).stderr
    )
    assert "labels.txt" in run(EXAMPLE, MODEL, LABELS, LABELS, status=1).stderr
