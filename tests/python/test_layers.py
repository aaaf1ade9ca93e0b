import ast
import re
import tracemalloc
from pathlib import Path

import lanewise as lw
import numpy as np
import pytest
from helpers import LAYOUTS, OnlyDLPack, close, floats, integers
from numpy.lib.stride_tricks import sliding_window_view


def windows(x, kernel, stride, pads, fill=0):
    padded = np.pad(x, [(0, 0), pads[::2], pads[1::2], (0, 0)], constant_values=fill)
    return sliding_window_view(padded, kernel, (1, 2))[:, :: stride[0], :: stride[1]]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_argument_in_every_layout(layout):
    arrange = LAYOUTS[layout]
    x, weight, bias, residual = (
        floats(2, 6, 7, 3),
        floats(5, 3, 3, 2),
        floats(5),
        floats(2, 4, 7, 5),
    )
    conv = lw.Conv(
        arrange(weight), arrange(bias), stride=(2, 1), pads=(1, 0, 2, 1), activation="relu"
    )
    sums = np.einsum("nyxcij,ocij->nyxo", windows(x, (3, 2), (2, 1), (1, 0, 2, 1)), weight)
    close(conv(arrange(x), residual=arrange(residual)), np.maximum(sums + bias + residual, 0))
    dense = lw.Dense(arrange(weight[..., 0, 0]), scale=arrange(bias))
    for part in (x, x[0, 0], x[0, 0, 0], x[:0]):
        close(dense(arrange(part)), part @ weight[..., 0, 0].T * bias)
    if layout not in ("read-only", "dlpack"):
        out = arrange(residual)
        assert conv(x, residual=out, out=out) is out
        close(out, np.maximum(sums + bias + residual, 0))


def test_out_may_overlap_the_input_or_residual():
    weight, whole = floats(8, 8), floats(11, 8)
    x = whole.copy()
    close(lw.Dense(weight)(x, out=x), whole @ weight.T)
    x = whole.copy()
    close(lw.Dense(weight)(whole[1:], residual=x[1:], out=x[:-1]), whole[1:] @ weight.T + whole[1:])


def test_channels_of_a_wider_tensor_are_not_copied():
    conv, x, out = lw.Conv(floats(8, 8, 1, 1)), floats(2, 50, 50, 20), floats(2, 50, 50, 20)
    before = out.copy()
    tracemalloc.start()
    conv(OnlyDLPack(x[..., 3:11]), out=out[..., 12:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes / 20
    np.testing.assert_array_equal(out, np.concatenate([before[..., :12], conv(x[..., 3:11])], -1))


def test_a_transposed_convolution_is_the_adjoint():
    weight, small, large = floats(6, 2, 3, 3), floats(1, 4, 4, 6), floats(1, 8, 8, 4)
    shared = {"stride": 2, "pads": 1, "groups": 2}
    up = lw.ConvTranspose(weight, output_padding=1, **shared)(small)
    assert np.vdot(up, large) == pytest.approx(
        np.vdot(lw.Conv(weight, **shared)(large), small), 1e-4
    )


def test_pools():
    x = floats(2, 7, 6, 3)
    close(lw.MaxPool(3, 2)(x), windows(x, (2, 2), (2, 2), (0,) * 4).max((-1, -2)))
    patches = windows(x, (3, 2), (1, 1), (1,) * 4, np.nan)
    close(lw.AveragePool(3, (3, 2), stride=1, pads=1)(x), np.nanmean(patches, (-1, -2)))
    padded = lw.AveragePool(3, (3, 2), stride=1, pads=1, count_padding=True)
    close(padded(x), np.nansum(patches, (-1, -2)) / 6)
    assert lw.MaxPool(3, 2, ceil_mode=True)(x).shape == (2, 4, 3, 3)
    close(lw.GlobalAveragePool(3)(x), x.mean((1, 2), keepdims=True))
    close(lw.GlobalMaxPool(3, rank=1)(x[0]), x[0].max(1, keepdims=True))


@pytest.mark.parametrize(
    ("activation", "function"),
    [
        ("relu6", lambda x: x.clip(0, 6)),
        ("leaky_relu", lambda x: np.maximum(x, x / 100)),
        (("leaky_relu", 0.2), lambda x: np.maximum(x, x / 5)),
        (("leaky_relu", 0), lambda x: x.clip(0)),
        (("clamp", -1, np.inf), lambda x: x.clip(-1)),
        ("hardsigmoid", lambda x: (x / 6 + 0.5).clip(0, 1)),
        ("hardswish", lambda x: x * (x / 6 + 0.5).clip(0, 1)),
        ("sigmoid", lambda x: 1 / (1 + np.exp(-x))),
        ("silu", lambda x: x / (1 + np.exp(-x))),
        ("tanh", np.tanh),
        ("gelu_tanh", lambda x: x / 2 * (1 + np.tanh(0.79788456 * (x + 0.044715 * x**3)))),
    ],
    ids=lambda each: "" if callable(each) else str(each),
)
def test_activations(activation, function):
    x = 8 * floats(5, 9).T
    close(lw.activate(x, activation), function(x))
    close(lw.Dense(np.eye(5, dtype="f4"), activation=activation)(x), function(x))


def test_a_static_convolution_from_floats_to_floats():
    inner, outer = lw.Encoding("uint8", 1 / 127, 128), lw.Encoding(np.int8, 0.05, -3)
    x, weight, bias = floats(1, 6, 6, 4), floats(5, 4, 3, 3), floats(5)
    layer = lw.Conv(
        weight, bias, pads=1, weight_format="int8", input_encoding=inner, output_encoding=outer
    )
    assert (layer.input_encoding, layer.output_encoding, layer.weight_format) == (
        inner,
        outer,
        "int8",
    )
    result = lw.dequantize(layer(lw.quantize(x, inner)), outer)
    close(result, lw.Conv(weight, bias, pads=1)(x).clip(-6.25, 6.5), 0.02)


def test_sums_with_an_integer_bias_and_zero_points():
    x, weight, points = integers("i1", 3, 50), integers("u1", 7, 50), integers("u1", 7)
    bias = np.arange(7, dtype=np.int32)
    encodings = {
        "input_encoding": lw.Encoding("int8", zero_point=5),
        "output_encoding": lw.Encoding("int32"),
    }
    layer = lw.Dense(weight, bias, weight_format="int8", weight_zero_points=points, **encodings)
    expected = (x.astype(int) - 5) @ (weight.astype(int).T - points) + bias
    np.testing.assert_array_equal(layer(x), expected)


W, K = floats(4, 3), floats(4, 3, 3, 3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: lw.Dense(W.astype(float)),
            TypeError,
            "weight has dtype float64; it must be float32",
        ),
        (lambda: lw.Dense(K), ValueError, "(4, 3, 3, 3); it must be (outputs, inputs)"),
        (lambda: lw.Dense(W, floats(3)), ValueError, "bias has shape (3,); it must be (4,)"),
        (lambda: lw.Dense(W, np.zeros(4)), TypeError, "bias has dtype float64; it must be float32"),
        (lambda: lw.Dense(W, activation="Relu"), ValueError, "'Relu'; it must be one of 'relu',"),
        (lambda: lw.Dense(W, activation="clamp"), ValueError, "clamp takes 2 numbers"),
        (lambda: lw.Dense(W, weight_format="q3_k"), ValueError, "it must be one of 'f32'"),
        (lambda: lw.Dense(W, weight_format="nbits4", block_size=48), lw.UnsupportedError, "is 48"),
        (lambda: lw.Dense(integers("u1", 4, 20), weight_format="q4_0"), ValueError, "blocks * 18"),
        (lambda: lw.Dense(W, input_channels=2), ValueError, "input_channels is 2"),
        (lambda: lw.Dense(W, scales=1), TypeError, "unexpected keyword argument 'scales'"),
        (lambda: lw.Dense(W, name="a\0b"), ValueError, "null character"),
        (lambda: lw.Dense(W)(W.T), ValueError, "x has shape (3, 4); it must be (..., 3)"),
        (
            lambda: lw.Dense(W)([1.0, 2.0, 3.0]),
            TypeError,
            "x has dtype float64; it must be float32",
        ),
        (
            lambda: lw.Dense(W)(W, residual=W),
            ValueError,
            "residual has shape (4, 3); it must be (4, 4)",
        ),
        (lambda: lw.Conv(W), ValueError, "(outputs, inputs / groups, *kernel)"),
        (
            lambda: lw.Conv(K, pads=(1, 1)),
            ValueError,
            "(1, 1); it must be an integer, or 4 of them",
        ),
        (lambda: lw.Conv(K, stride=0), ValueError, "stride is 0; it must be at least 1"),
        (lambda: lw.Conv(K, stride=1.5), TypeError, "stride is 1.5; it must be an integer"),
        (lambda: lw.Conv(K, groups=3), ValueError, "not divisible by groups, 3"),
        (lambda: lw.Conv(K, weight_format="f16"), lw.UnsupportedError, "a convolution takes F32"),
        (lambda: lw.Conv(K)(K[0]), ValueError, "it must be (batch, height, width, 3)"),
        (lambda: lw.Conv(K)(floats(1, 2, 9, 3)), ValueError, "leaves an empty output"),
        (lambda: lw.Encoding("float64"), ValueError, "dtype is 'float64'; it must be one of"),
        (lambda: lw.Encoding("uint8", 0), ValueError, "scale is 0; it must be positive"),
        (lambda: lw.quantize(W, lw.Encoding("int32")), ValueError, "must be uint8 or int8"),
    ],
)
def test_errors_name_what_came_and_what_is_needed(call, error, message):
    with pytest.raises(error, match=re.escape(message)):
        call()


def test_the_package_has_its_stubs_and_docstrings():
    folder = Path(lw.__file__).parent
    assert (folder / "py.typed").exists()
    stub = ast.parse((folder / "_core.pyi").read_text()).body
    stubbed = {node.name for node in stub if hasattr(node, "name")} - {"_DLPack"}
    assert stubbed == {name for name in dir(lw._core) if not name.startswith("__")}
    assert all(len(getattr(lw, name).__doc__) > 20 for name in lw.__all__)
