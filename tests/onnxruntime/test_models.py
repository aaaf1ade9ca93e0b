"""Whole networks against the CPU provider."""

import lanewise.onnxruntime
import numpy as np
import pytest
import whole_models
from graphs import assert_close, nodes_left, on_cpu, profiling, providers_that_ran
from whole_models import onnx_models

pytestmark = pytest.mark.models

FMA_TIERS = [isa for isa in lanewise.available_isas() if isa not in ("portable", "sse42")]
# The engine rounds these to 8 or 16 bits between its nodes, and not as the plugin does.
COARSE_SHARES = {"smollm2_q4": 2e-2, "minilm_fp16": 5e-3}


@pytest.mark.parametrize("name", ["resnet50", *onnx_models.LIGHT_NAMES])
def test_an_image_model(name):
    path = onnx_models.model_path(name)
    assert nodes_left(path) == {}
    theirs = on_cpu(path)
    feed = onnx_models.make_feed(theirs, batch=2 if name == "resnet50" else 1)
    assert_close(lanewise.onnxruntime.session(path).run(None, feed), theirs.run(None, feed))


def test_minilm_at_any_size_with_padding():
    path = onnx_models.model_path("minilm")
    assert nodes_left(path) == {}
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


@pytest.mark.parametrize("name", whole_models.NAMES)
def test_an_export_is_one_part_with_the_same_bits_on_every_tier(name, tmp_path):
    path = whole_models.path_of(name)
    # In ONNX Runtime 1.24, this fusion fails on the fp16 model.
    theirs = on_cpu(path, disabled_optimizers=["SimplifiedLayerNormFusion"])
    ours = lanewise.onnxruntime.session(
        path, threads=1, isa=FMA_TIERS[0], options=profiling(tmp_path)
    )
    feeds = whole_models.feeds_of(name, theirs)
    results = [ours.run(None, feed) for feed in feeds]
    assert providers_that_ran(ours) == [lanewise.onnxruntime.PROVIDER]
    # One step's difference grows from layer to layer in int8, so those have the next test.
    for feed, result in zip(feeds, results, strict=True):
        if name not in whole_models.INT8_NAMES:
            assert_close(result, theirs.run(None, feed), COARSE_SHARES.get(name, 1e-4))
    for isa in FMA_TIERS:
        other = lanewise.onnxruntime.session(path, threads=3, isa=isa)
        for feed, result in zip(feeds, results, strict=True):
            assert all(map(np.array_equal, other.run(None, feed), result)), isa


@pytest.mark.parametrize("name", whole_models.INT8_NAMES)
def test_an_int8_model_is_as_close_to_f32_as_on_the_engine(name):
    path, exact = whole_models.path_of(name), on_cpu(whole_models.path_of(name.split("_")[0]))
    feeds = [onnx_models.make_feed(exact, tokens=40, seed=seed) for seed in range(16)]

    def outputs(session):
        return np.concatenate([session.run(None, feed)[0].ravel() for feed in feeds])

    expected = outputs(exact)
    ours, theirs = (
        np.linalg.norm(outputs(session) - expected)
        for session in (lanewise.onnxruntime.session(path), on_cpu(path))
    )
    # Both follow the model's own roundings, so either may be a little luckier.
    assert ours <= 1.05 * theirs
    assert ours <= 0.5 * np.linalg.norm(expected)
