"""The calls between 8-bit layers."""

import pickle

import lanewise
import numpy as np
import pytest
from lanewise import Encoding, dequantize, quantize

random = np.random.default_rng(0)
A, B, Y = Encoding("uint8", 0.03, 100), Encoding("int8", 0.05, -9), Encoding("int8", 0.07, -30)


def codes(encoding, *shape):
    return random.integers(0, 256, shape, np.uint8).view(encoding.dtype)


def assert_rounds_to(actual, exact, encoding):
    limits = np.iinfo(encoding.dtype)
    steps = np.clip(exact / encoding.scale + encoding.zero_point, limits.min, limits.max)
    assert actual.dtype == encoding.dtype and actual.shape == exact.shape
    assert np.abs(actual - steps).max() <= 0.501


@pytest.mark.parametrize("operation", ["add", "subtract", "multiply"])
def test_arithmetic_broadcasts_and_clamps(operation):
    a, b = codes(A, 2, 9, 70), codes(B, 2, 1, 70)
    result = lanewise.binary(operation, a, b, activation="relu", encodings=(A, B, Y))
    exact = getattr(np, operation)(dequantize(a, A), dequantize(b, B))
    assert_rounds_to(result, np.maximum(exact, 0), Y)


@pytest.mark.parametrize("activation", [None, "hardswish", "gelu", ("leaky_relu", 0.3)])
def test_a_table_is_the_activation_of_each_byte(activation):
    x = codes(B, 5, 200)
    result = lanewise.lookup(x, lanewise.activation_table(activation, B, A))
    assert np.array_equal(result, quantize(lanewise.activate(dequantize(x, B), activation), A))


def test_parts_are_concatenated_through_tables():
    parts, whole = [(codes(A, 6, 20), A), (codes(B, 6, 7), B)], np.empty((6, 27), np.int8)
    for (part, encoding), seat in zip(parts, np.split(whole, [20], 1), strict=True):
        lanewise.lookup(part, lanewise.activation_table(None, encoding, Y), out=seat)
    assert_rounds_to(whole, np.hstack([dequantize(*each) for each in parts]), Y)


@pytest.mark.parametrize(
    "kind, arguments",
    [
        (lanewise.MaxPool, {"kernel": 3, "stride": 2, "pads": 1}),
        (lanewise.AveragePool, {"kernel": 3, "pads": 1, "count_padding": True}),
        (lanewise.GlobalMaxPool, {}),
        (lanewise.GlobalAveragePool, {}),
    ],
)
def test_a_pool_is_saved_in_the_second_format(kind, arguments):
    x = codes(A, 2, 9, 8, 70)
    pool = pickle.loads(pickle.dumps(kind(70, **arguments, input_encoding=A, output_encoding=Y)))
    assert pool.to_bytes()[8] == 2 and pool.output_encoding == Y
    assert_rounds_to(pool(x), kind(70, **arguments)(dequantize(x, A)), Y)
    assert kind(70, **arguments, input_encoding=A).output_encoding == A


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("shape", [(1, 11, 4, 70), (1, 5, 6, 70)])
def test_resizing_rounds_once(mode, shape):
    x = codes(A, 1, 5, 6, 70)
    exact = lanewise.resize(dequantize(x, A), shape, mode)
    assert_rounds_to(lanewise.resize(x, shape, mode, input_encoding=A), exact, A)
    assert_rounds_to(lanewise.resize(x, shape, mode, input_encoding=A, output_encoding=Y), exact, Y)


def test_eight_bit_blocks_with_zero_points():
    weight, zero_points = codes(A, 20, 3, 32), codes(A, 20, 3)
    scales, x = random.random((20, 3), np.float32), random.random((5, 96), np.float32)
    layer = lanewise.Dense(
        weight, weight_format="nbits8", weight_scales=scales, weight_zero_points=zero_points
    )
    decoded = (weight - zero_points[..., None].astype(float)) * scales[..., None]
    np.testing.assert_allclose(layer(x), x @ decoded.reshape(20, 96).T, atol=2e-3)


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda x: lanewise.binary("add", x, x, encodings=(A, B, Y)), "b has dtype uint8"),
        (lambda x: lanewise.binary("add", x, x, encodings=(A, A)), "must have 3"),
        (lambda x: lanewise.binary("divide", x, x, encodings=(A, A, A)), "bytes lack"),
        (lambda x: lanewise.lookup(x, x), r"must be \(256,\)"),
        (lambda x: lanewise.lookup(x / 2, codes(A, 256)), "x has dtype float64"),
        (lambda x: lanewise.resize(x, [4]), "x has dtype uint8"),
        (lambda x: lanewise.MaxPool(1, 2, output_encoding=A), "input.type"),
    ],
)
def test_a_wrong_argument_is_named(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call(codes(A, 8))
