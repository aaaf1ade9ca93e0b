"""16-bit fixed point against float64. The unit tests have its worst cases."""

import lanewise as lw
import numpy as np
import pytest
from helpers import CONTEXTS, floats, random


def normal(*shape):
    return random.standard_normal(shape, np.float32)


def error(actual, expected):
    assert actual.shape == expected.shape
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("context", CONTEXTS, ids=lambda context: context.isa)
def test_dense_with_every_epilogue(context):
    x, weight, bias, scale, residual = (
        normal(9, 700),
        normal(40, 700),
        normal(40),
        normal(40),
        normal(9, 40),
    )
    layer = lw.Dense(weight, bias, scale=scale, activation="relu", weight_format="int16")
    expected = np.maximum(x.astype(float) @ weight.T * scale + bias + residual, 0)
    assert layer.weight_format == "int16"
    assert 1e-5 < error(layer(x, residual=residual, context=context), expected) < 3e-4


def test_16_bit_floats_give_the_layer_that_their_values_would():
    x, halves = floats(3, 300), floats(20, 300).astype(np.float16)
    brains = (floats(20, 300).view(np.uint32) >> 16).astype(np.uint16)
    for weight, values in [
        (halves, halves.astype(np.float32)),
        (brains, (brains.astype(np.uint32) << 16).view(np.float32)),
    ]:
        given, widened = (lw.Dense(each, weight_format="int16") for each in (weight, values))
        assert np.array_equal(given(x), widened(x))


@pytest.mark.parametrize("kind", [lw.Conv, lw.ConvTranspose])
@pytest.mark.parametrize("window", [(1,), (5,), (1, 1), (3, 3), (2, 3, 2)])
@pytest.mark.parametrize("channels", [48, 256])
def test_convolutions(kind, window, channels):
    weight, x = normal(channels, channels, *window), normal(1, *[8] * len(window), channels)
    layer = kind(weight, weight_format="int16")
    assert layer.weight_format == "int16"
    assert 1e-5 < error(layer(x), kind(weight)(x)) < 8e-4


def test_a_depthwise_layer_stays_in_f32():
    weight, x = floats(64, 1, 3, 3), floats(1, 6, 6, 64)
    layer = lw.Conv(weight, groups=64, weight_format="int16")
    assert layer.weight_format == "f32"
    assert np.array_equal(layer(x), lw.Conv(weight, groups=64)(x))


def test_attention():
    query, key, value = normal(2, 4, 150, 40), normal(2, 2, 150, 40), normal(2, 2, 150, 24)
    output = lw.attention(query, key, value, causal=True, compute="int16")
    assert 1e-5 < error(output, lw.attention(query, key, value, causal=True)) < 3e-4
    cached = lw.attention(query[:, :, -1:], key, value, compute="int16")
    assert np.array_equal(cached, output[:, :, -1:])


def test_refusals_name_the_argument():
    x = floats(1, 1, 2, 8)
    with pytest.raises(ValueError, match="compute"):
        lw.attention(x, x, x, compute="int8")
    with pytest.raises(TypeError, match="weight has dtype int16"):
        lw.Dense(np.ones((4, 4), np.int16), weight_format="int16")
    with pytest.raises(ValueError, match="input"):
        lw.Dense(floats(4, 4), weight_format="int16", input_encoding=lw.Encoding("uint8", 1, 0))
