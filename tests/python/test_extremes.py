"""Very long sums, constant rows, and numbers near the ends of float32, on every tier."""

import ctypes

import lanewise as lw
import numpy as np
import pytest
from helpers import CONTEXTS, OnlyDLPack, floats, random

LONG = 131_072


@pytest.fixture(params=CONTEXTS, ids=lambda context: context.isa)
def context(request):
    return request.param


def full(value, *shape):
    return np.full(shape, value, np.float32)


def assert_near(actual, expected, share=1e-5):
    np.testing.assert_allclose(actual, np.broadcast_to(expected, actual.shape), share)


@pytest.mark.parametrize("rows, columns", [(1, 1), (1, 20), (3, 20), (9, 3), (20, 20)])
@pytest.mark.parametrize("depth", [32_769, LONG])
def test_a_long_product_of_constants(rows, columns, depth, context):
    a, b = full(0.1, rows, depth), full(0.7, depth, columns)
    assert_near(lw.Dense(b.T)(a, context=context), 0.07 * depth)
    for x in (a, np.asfortranarray(a)):
        for y in (b, np.asfortranarray(b)):
            assert_near(lw.matmul(x, y, context=context), 0.07 * depth)


def test_four_million_uniform_terms():
    a, b = random.random((2, 4_000_000), np.float32), random.random((4_000_000, 13), np.float32)
    expected = [(row[:, None] * b).sum(0, np.float64) for row in a]
    layer = lw.Dense(b.T)
    for context in CONTEXTS:
        assert_near(lw.matmul(a, b, context=context), expected, 1e-6)
        assert_near(layer(a, context=context), expected, 1e-6)


@pytest.mark.parametrize(
    "options",
    [
        {"weight_format": "f16"},
        {"weight_format": "bf16"},
        {"weight_format": "q4_0"},
        {"weight_format": "q5_1"},
        {"weight_format": "q6_k"},
        {"weight_format": "nbits4", "block_size": 256},
    ],
    ids=lambda options: options["weight_format"],
)
def test_a_long_sum_over_compressed_weights(options, context):
    layer, x = lw.Dense(full(0.75, 18, 4 * LONG), **options), full(0.1, 6, 4 * LONG)
    together = layer(x, context=context)
    assert_near(together, 0.075 * 4 * LONG)
    assert np.array_equal(layer(x[:1], context=context), together[:1])


@pytest.mark.parametrize(
    "weight, options",
    [
        ((20, 4096, 9), {}),
        ((2, 4096, 9), {}),
        ((2, 1, LONG), {}),
        ((4, 1, LONG), {"groups": 4}),
        ((4, 1, LONG), {"groups": 2}),
        ((4, 2, LONG), {"groups": 2}),
    ],
)
def test_a_long_window(weight, options, context):
    x = full(0.1, 1, weight[2] + 2, weight[1] * options.get("groups", 1))
    layer = lw.Conv(full(0.7, *weight), **options)
    assert_near(layer(x, context=context), 0.07 * weight[1] * weight[2])


def test_long_averages_norms_and_softmaxes(context):
    image, row = full(0.1, 1, 2048, 2048, 1), full(0.1, 2**22)
    assert_near(lw.GlobalAveragePool(1)(image, context=context), 0.1)
    assert_near(lw.rms_norm(row, epsilon=1e-20, context=context), 1)
    assert not lw.layer_norm(row, context=context).any()
    row[0] = 1
    assert_near(lw.softmax(row, context=context).sum(dtype=np.float64), 1)


def test_attention_over_a_million_keys(context):
    keys, values = floats(1, 1, 2**20, 4), full(0.1, 1, 1, 2**20, 4)
    for query in (full(0, 1, 1, 2, 4), floats(1, 1, 2, 4)):
        assert_near(lw.attention(query, keys, values, context=context), 0.1)


def test_attention_over_very_deep_heads(context):
    keys = np.stack([full(0.7, LONG), full(0, LONG)])[None, None]
    values = np.float32([[[[1], [0]]]])
    result = lw.attention(full(0.1, 1, 1, 1, LONG), keys, values, scale=1e-4, context=context)
    assert_near(result, 1 / (1 + np.exp(-0.07e-4 * LONG)))


def test_queries_on_both_sides_of_a_long_sum_get_their_own_bits(context):
    query, key, value = floats(1, 1, 40, 8), floats(1, 1, 32_790, 8), floats(1, 1, 32_790, 5)
    together = lw.attention(query, key, value, causal="last", context=context)
    for i in (0, 17, 18, 39):
        seen = np.s_[:, :, : 32_751 + i]
        alone = lw.attention(query[:, :, i : i + 1], key[seen], value[seen], context=context)
        assert np.array_equal(alone[0, 0, 0], together[0, 0, i])


def test_a_long_sum_keeps_an_infinity(context):
    x = full(1, 2, LONG)
    x[0, 5], x[1, 5] = np.inf, np.nan
    y = lw.Dense(full(1, 20, LONG))(x, context=context)
    assert np.isposinf(y[0]).all() and np.isnan(y[1]).all()


@pytest.mark.parametrize("value", [3.3, 1000.1, -1e-3, 1e20, 3e38, 1e-30])
@pytest.mark.parametrize("epsilon", [1e-12, 1e-5])
def test_layer_norm_of_a_constant_row_is_zero(value, epsilon, context):
    for columns in (3, 768, 5001):
        y = lw.layer_norm(full(value, 2, columns), epsilon=epsilon, context=context)
        np.testing.assert_allclose(y, 0, atol=1e-25)


@pytest.mark.parametrize("mean, spread", [(30, 1), (1e4, 1), (1e6, 0.2), (0, 1e25), (3e38, 1e33)])
def test_a_norm_of_a_row_that_is_far_from_zero(mean, spread, context):
    x = (mean + spread * random.standard_normal((3, 768))).astype(np.float32)
    exact = x.astype(np.float64)
    for norm, centred in [(lw.layer_norm, exact - exact.mean(1)[:, None]), (lw.rms_norm, exact)]:
        expected = centred / np.sqrt((centred**2).mean(1)[:, None] + 1e-5)
        np.testing.assert_allclose(norm(x, context=context), expected, atol=1e-5)


COUNTING = {
    "ones": 1,
    "mean": 1 / 9,
    "blur": np.exp(-np.add.outer([1, 0, 1], [1, 0, 1]) / 1.7),
    "integers": random.integers(-99, 99, (64, 3, 3)),
    "weighted boxes": floats(64, 1, 1),
}


@pytest.mark.parametrize("kind", COUNTING)
def test_one_filter_that_counts_leaves_a_hole_exactly_empty(kind, context):
    mask, weight = full(1, 1, 32, 32, 64), floats(64, 64, 3, 3)
    mask[:, 9:20, 9:20], weight[40] = 0, COUNTING[kind]
    assert not lw.Conv(weight, pads=1, input_size=32)(mask, context=context)[:, 10:19, 10:19].any()


def test_other_weights_and_a_request_still_get_winograd():
    def packed(weight, **options):
        return len(lw.Conv(weight, input_size=(16, 16), **options).to_bytes())

    trained, ones = floats(64, 64, 3, 3), full(1, 64, 64, 3, 3)
    # Pruned, and dead in 16 bits.
    trained[:9], trained[0, :4, 1, 1], trained[1, :5] = 0, floats(4), 2**-24
    assert packed(trained) == packed(ones, algorithm="winograd") > packed(ones)


@pytest.mark.parametrize("name, most, beyond", [("f16", 65519, 65520), ("bf16", 3.39e38, 3.4e38)])
def test_a_weight_that_would_round_to_infinity_is_refused(name, most, beyond):
    weight = np.float32([[1, most], [np.inf, 1]])
    y = lw.Dense(weight, weight_format=name)(full(1, 2))
    assert np.isfinite(y[0]) and np.isposinf(y[1])
    with pytest.raises(ValueError, match=rf"weights\[1\] is -.*kept as {name}"):
        lw.Dense(np.float32([[1, -beyond]]), weight_format=name)


@pytest.mark.parametrize(
    "weight, options",
    [
        (1e-30, {"weight_format": "int8"}),
        (1e-30, {"weight_format": "nbits4", "compute": "int8"}),
        (2**-10, {"weight_format": "q4_0"}),
        (2**-10, {"weight_format": "q4_1"}),
        (2**-10, {"weight_format": "q6_k"}),
        (15 * 63 * 2**-20, {"weight_format": "q4_k"}),
        (127 * 2**-17, {"weight_format": "q8_0"}),
    ],
)
@pytest.mark.parametrize("rows", [2, 30])
def test_huge_inputs_meet_tiny_weights(weight, options, rows, context):
    layer = lw.Dense(full(weight, 20, 2309), full(1e9, 20), scale=full(0.5, 20), **options)
    x = floats(rows, 2309)
    x[1] = 1e37
    y = layer(x, context=context)
    assert_near(y[1], 0.5 * 2309 * 1e37 * weight + 1e9)
    assert np.array_equal(y[0], layer(x[0], context=context))


class Bfloat16(OnlyDLPack):
    """As PyTorch gives it. NumPy exports the bits, and the type's code is then changed."""

    def __init__(self, bits):
        super().__init__(bits)
        self.bits, self.__dlpack__ = bits, self.export

    def export(self, **_):
        capsule, find = self.bits.__dlpack__(), ctypes.pythonapi.PyCapsule_GetPointer
        find.restype, find.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
        ctypes.c_uint8.from_address(find(capsule, b"dltensor") + 20).value = 4
        return capsule


def test_bf16_weights_as_bytes_or_through_dlpack():
    bits = (floats(5, 7).view(np.uint32) >> 16).astype(np.uint16)
    expected = lw.Dense(bits, weight_format="bf16").to_bytes()
    as_bytes = bits.view(np.uint8)
    for weight in (
        as_bytes,
        np.asfortranarray(as_bytes),
        OnlyDLPack(as_bytes),
        Bfloat16(bits),
        Bfloat16(np.asfortranarray(bits)),
    ):
        assert lw.Dense(weight, weight_format="bf16").to_bytes() == expected
    with pytest.raises(ValueError, match=r"2 \* inputs"):
        lw.Dense(as_bytes[:, 1:], weight_format="bf16")
