"""Whole networks against the CPU provider."""

import sys
from pathlib import Path

import lanewise.onnxruntime
import numpy as np
import pytest
from graphs import assert_close, nodes_left, on_cpu

sys.path.append(str(Path(__file__).resolve().parents[2] / "bench"))
import onnx_models


@pytest.mark.parametrize("name", ["resnet50", *onnx_models.LIGHT_NAMES])
def test_an_image_model(name):
    path = onnx_models.model_path(name)
    assert set(nodes_left(path)) <= {"LRN"}
    theirs = on_cpu(path)
    feed = onnx_models.make_feed(theirs, batch=2 if name == "resnet50" else 1)
    assert_close(lanewise.onnxruntime.session(path).run(None, feed), theirs.run(None, feed))


def test_minilm_at_any_size_with_padding():
    path = onnx_models.model_path("minilm")
    assert set(nodes_left(path)) == {"Cast", "Gather", "Shape", "Slice", "Unsqueeze"}
    theirs = on_cpu(path)
    one, two = (lanewise.onnxruntime.session(path, threads=count) for count in (1, 2))
    for batch, tokens in [(1, 16), (3, 131), (2, 1), (1, 16)]:
        feed = onnx_models.make_feed(theirs, batch, tokens)
        feed["attention_mask"][1:, tokens // 2 + 1 :] = 0
        assert_close(one.run(None, feed), theirs.run(None, feed))
        assert np.array_equal(one.run(None, feed), two.run(None, feed))


@pytest.mark.parametrize("name", ["minilm", "resnet50"])
def test_int16_stays_within_a_thousandth(name):
    path = onnx_models.model_path(name)
    theirs = on_cpu(path)
    feed = onnx_models.make_feed(theirs)
    (expected,) = theirs.run(None, feed)
    one, two = (
        lanewise.onnxruntime.session(path, precision="int16", threads=count).run(None, feed)[0]
        for count in (1, 2)
    )
    assert 1e-5 < np.linalg.norm(one - expected) / np.linalg.norm(expected) < 1e-3
    assert np.array_equal(one, two)
