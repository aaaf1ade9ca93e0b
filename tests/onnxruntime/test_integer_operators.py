"""The Integer and QLinear operators, dynamic quantisation, and 8-bit MatMulNBits."""

import lanewise.onnxruntime
import numpy as np
import pytest
from graphs import assert_close, floats, nodes_left, on_cpu
from onnx import TensorProto
from quantized_graphs import BYTES, QuantizedGraph, assert_within_a_step, reference, run_whole

MICROSOFT = {"domain": "com.microsoft"}


def operands(g, is_constant, *arrays):
    return [each if is_constant else g.given(each) for each in arrays]


@pytest.mark.parametrize("kind", BYTES)
@pytest.mark.parametrize("weight_kind", BYTES)
@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("operator", ["MatMulInteger", "ConvInteger"])
def test_integer_sums_are_exact(kind, weight_kind, is_constant, operator, tmp_path):
    g, is_conv = QuantizedGraph(0, kind), operator == "ConvInteger"
    x = g.given(g.codes(2, 6, 9, 70))
    weights = g.codes(*((20, 6, 3, 3) if is_conv else (70, 20)), kind=weight_kind)
    zero_points = g.codes(*(20,) * (is_conv or is_constant), kind=weight_kind)
    rest = operands(g, is_constant, weights, g.codes(), zero_points)
    y = getattr(g, operator)(
        x, *rest, **{"pads": [1] * 4, "kernel_shape": [3, 3]} if is_conv else {}
    )
    model = g.ending_in(y, np.int32)
    assert np.array_equal(run_whole(model, g.feed, tmp_path)[0], reference(model, g.feed))


def test_a_product_too_deep_for_one_call_is_cut_up(tmp_path):
    g = QuantizedGraph(0)
    y = g.MatMulInteger(
        g.given(g.codes(3, 70000)), g.given(g.codes(70000, 2)), g.codes(), g.codes()
    )
    model = g.ending_in(y, np.int32)
    assert np.array_equal(run_whole(model, g.feed, tmp_path)[0], reference(model, g.feed))


def test_what_could_overflow_or_has_a_zero_point_for_each_row_is_left():
    g = QuantizedGraph(0)
    deep = g.MatMulInteger(g.given(g.codes(3, 40000)), g.codes(40000, 2))
    assert "could overflow" in nodes_left(g.ending_in(deep, np.int32))["MatMulInteger"]
    g = QuantizedGraph(0)
    by_row = g.MatMulInteger(g.given(g.codes(3, 4)), g.codes(4, 2), g.codes(3))
    assert "for each row" in nodes_left(g.ending_in(by_row, np.int32))["MatMulInteger"]


@pytest.mark.parametrize("kind", BYTES)
@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("is_conv", [False, True])
def test_a_qlinear_layer(kind, is_constant, is_conv, tmp_path):
    g = QuantizedGraph(1, kind)
    x, scales = g.given(g.codes(2, 6, 9, 54)), np.float32(g.random.uniform(1e-3, 2e-3, 20))
    weights = g.codes(*((20, 6, 3, 3) if is_conv else (54, 20)), kind=np.int8)
    zero_points = np.zeros(20, np.int8)
    if not is_conv and not is_constant:
        scales, zero_points = scales[0], zero_points[0]
    given = [*g.encoding(), weights, scales, zero_points, *g.encoding()]
    if is_conv:
        rest = operands(g, is_constant, *given, g.random.integers(-9000, 9000, 20, np.int32))
        y = g.QLinearConv(x, *rest, pads=[1] * 4, kernel_shape=[3, 3])
    else:
        y = g.QLinearMatMul(x, *operands(g, is_constant, *given))
    model = g.ending_in(y, kind)
    actual, ran = run_whole(model, g.feed, tmp_path)
    assert_within_a_step(actual, reference(model, g.feed))
    assert len(ran) == 1 or not is_constant


def encoded(g, *shape):
    return g.given(g.codes(*shape)), *g.encoding()


def small_weights(g, *shape):
    """Within 7 bits, or the engine's own sums could saturate."""
    return g.codes(*shape, kind=np.int8) // 2


IMAGE = (2, 20, 6, 6)
ENGINES_OWN = {
    "QLinearAdd": lambda g: ([*encoded(g, *IMAGE), *encoded(g, 20, 1, 1), *g.encoding(0.06)], {}),
    "QLinearMul": lambda g: (
        [*encoded(g, *IMAGE), g.codes(6), *g.encoding(), *g.encoding(0.1)],
        {},
    ),
    "QLinearSigmoid": lambda g: ([*encoded(g, *IMAGE), *g.encoding(0.01)], {}),
    "QLinearLeakyRelu": lambda g: ([*encoded(g, *IMAGE), *g.encoding()], {"alpha": 0.2}),
    "QLinearGlobalAveragePool": lambda g: ([*encoded(g, *IMAGE), *g.encoding()], {}),
    "QLinearAveragePool": lambda g: (
        [*encoded(g, *IMAGE), *g.encoding()],
        {"kernel_shape": [3, 3], "pads": [1] * 4},
    ),
    "QLinearConcat": lambda g: (
        [*g.encoding(), *encoded(g, *IMAGE), *encoded(g, *IMAGE)],
        {"axis": 1},
    ),
    "QLinearSoftmax": lambda g: (
        [*encoded(g, *IMAGE), np.float32(1 / 256), np.uint8(0)],
        {"axis": -1, "opset": 13},
    ),
    "QLinearWhere": lambda g: (
        [g.given(floats(*IMAGE) > 0), *encoded(g, *IMAGE), *encoded(g, 6), *g.encoding()],
        {},
    ),
    "QGemm": lambda g: (
        [
            *encoded(g, 9, 40),
            small_weights(g, 20, 40),
            np.float32(g.random.uniform(2e-3, 4e-3, 20)),
            np.zeros(20, np.int8),
            g.random.integers(-9000, 9000, 20, np.int32),
            *g.encoding(),
        ],
        {"transB": 1, "alpha": 0.7},
    ),
}


@pytest.mark.parametrize("operator", ENGINES_OWN)
def test_the_engines_own_qlinear_operators(operator, tmp_path):
    g = QuantizedGraph(2)
    inputs, attributes = ENGINES_OWN[operator](g)
    model = g.ending_in(getattr(g, operator)(*inputs, **attributes, **MICROSOFT), np.uint8)
    actual = run_whole(model, g.feed, tmp_path)[0]
    assert_within_a_step(actual, on_cpu(model).run(None, g.feed)[0], share=0.05)


def dynamic_layer(g, x, weights, scales, operator="MatMulInteger", **attributes):
    codes, scale, zero_point = g.outputs("DynamicQuantizeLinear", 3, x)
    zero_points = np.full(np.size(scales), 0 if weights.dtype == np.int8 else 120, weights.dtype)
    sums = getattr(g, operator)(codes, weights, zero_point, zero_points, **attributes)
    return g.Mul(g.Cast(sums, to=TensorProto.FLOAT), g.Mul(scale, scales))


@pytest.mark.parametrize("weight_kind", BYTES)
@pytest.mark.parametrize("count", [(), (40,)])
@pytest.mark.parametrize("shift", [0, 5, -5])
def test_a_dynamic_dense_layer_has_the_references_bits(weight_kind, count, shift, tmp_path):
    g = QuantizedGraph(0)
    x, weights = g.given(floats(2, 9, 70) + shift), g.codes(70, 40, kind=weight_kind)
    y = dynamic_layer(g, x, weights, np.asarray(floats(*count) / 100, np.float32))
    model = g.model(g.Relu(g.Add(y, floats(40))))
    actual, ran = run_whole(model, g.feed, tmp_path)
    assert np.array_equal(actual, reference(model, g.feed))
    assert ran == ["Dense"]


@pytest.mark.parametrize("groups", [1, 16])
def test_a_dynamic_convolution_pads_with_each_runs_zero_point(groups, tmp_path):
    g = QuantizedGraph(0)
    x, weights = g.given(floats(1, 16, 9, 9) + 0.4), g.codes(16, 16 // groups, 3, 3, kind=np.int8)
    y = dynamic_layer(g, x, weights, np.float32(0.01), "ConvInteger", pads=[1] * 4, group=groups)
    model = g.model(g.Add(g.Add(y, floats(1, 16, 1, 1)), x))
    actual, ran = run_whole(model, g.feed, tmp_path)
    assert_close([actual], [reference(model, g.feed)], 1e-6)
    assert ran == ["Conv"]


def test_dynamic_inputs_that_are_zero_tiny_empty_or_not_finite():
    g = QuantizedGraph(0)
    x = g.given(floats(3, 20))
    g.inputs[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    model = g.model(g.Add(dynamic_layer(g, x, g.codes(20, 5, kind=np.int8), np.float32(0.01)), 2.0))
    session = lanewise.onnxruntime.session(model)
    for rows, value, expected in [
        (3, 0, 2),
        (3, 1e-42, 2),
        (0, 1, 2),
        (3, np.nan, np.nan),
        (3, np.inf, np.nan),
    ]:
        (result,) = session.run(None, {x: np.full((rows, 20), value, np.float32)})
        np.testing.assert_array_equal(result, np.full((rows, 5), expected, np.float32))


@pytest.mark.parametrize(
    "operator", ["DynamicQuantizeMatMul", "MatMulIntegerToFloat", "QAttention"]
)
def test_the_engines_fused_dynamic_operators(operator, tmp_path):
    g = QuantizedGraph(0)
    x, weights, bias = g.given(floats(2, 9, 16)), small_weights(g, 16, 48), floats(48)
    scales, zero_points = np.abs(floats(48)) / 100, np.zeros(48, np.int8)
    if operator == "DynamicQuantizeMatMul":
        inputs = [x, weights, scales, zero_points, bias]
    else:
        codes, scale, zero_point = g.outputs("DynamicQuantizeLinear", 3, x)
        inputs = [codes, weights, scale, scales, zero_point, zero_points, bias]
    if operator == "QAttention":
        inputs = [codes, weights, bias, scale, scales, np.int32([9, 5]), zero_point, zero_points]
    heads = {"num_heads": 2} if operator == "QAttention" else {}
    model = g.model(getattr(g, operator)(*inputs, **heads, **MICROSOFT))
    actual, ran = run_whole(model, g.feed, tmp_path)
    assert_close([actual], on_cpu(model).run(None, g.feed))
    assert ran == ["Dense"]


@pytest.mark.parametrize("block", [32, 128])
@pytest.mark.parametrize("level", [0, 4])
@pytest.mark.parametrize("has_zero_points", [False, True])
def test_two_projections_in_eight_bit_blocks(block, level, has_zero_points):
    g, blocks = QuantizedGraph(0), -(-200 // block)
    x, results, expected = g.given(floats(5, 200)), [], []
    for outputs in (24, 40):
        codes, scales = g.codes(outputs, blocks, block), floats(outputs, blocks) / 100
        zero_points = (
            g.codes(outputs, blocks) if has_zero_points else np.full((outputs, blocks), 128)
        )
        results.append(
            g.MatMulNBits(
                x,
                codes,
                scales,
                *[zero_points] * has_zero_points,
                K=200,
                N=outputs,
                bits=8,
                block_size=block,
                accuracy_level=level,
                **MICROSOFT,
            )
        )
        decoded = (codes - zero_points[..., None].astype(float)) * scales[..., None]
        expected.append(g.feed[x] @ decoded.reshape(outputs, -1)[:, :200].T)
    model = g.model(*results)
    assert nodes_left(model) == {}
    assert_close(
        lanewise.onnxruntime.session(model).run(None, g.feed), expected, 1e-2 if level else 1e-5
    )


@pytest.mark.parametrize("kind", BYTES)
def test_a_maximum_and_a_nearest_resize_of_plain_bytes(kind, tmp_path):
    g = QuantizedGraph(0, kind)
    pooled = g.MaxPool(g.given(g.codes(2, 5, 8, 8)), kernel_shape=[2, 2])
    model = g.ending_in(g.Resize(pooled, "", np.float32([1, 1, 2, 2])), kind)
    assert np.array_equal(run_whole(model, g.feed, tmp_path)[0], on_cpu(model).run(None, g.feed)[0])


ON_PLAIN_BYTES = {
    "clip": lambda g, x: g.Clip(x, g.kind(3), g.kind(100)),
    "clip above": lambda g, x: g.Clip(x, "", g.kind(100)),
    "relu": lambda g, x: g.Relu(x) if g.kind == np.int8 else g.Clip(x, g.kind(90)),
    "largest": lambda g, x: g.ReduceMax(x, np.array([1])),
    "least": lambda g, x: g.ReduceMin(x, np.array([-1]), keepdims=0),
    "linear resize": lambda g, x: g.Resize(
        x, "", np.array([1, 1, 2, 1.5], np.float32), mode="linear"
    ),
}


@pytest.mark.parametrize("name", ON_PLAIN_BYTES)
@pytest.mark.parametrize("kind", BYTES)
def test_what_quantisers_put_on_plain_bytes_is_taken(kind, name, tmp_path):
    g = QuantizedGraph(0, kind)
    model = g.ending_in(ON_PLAIN_BYTES[name](g, g.given(g.codes(2, 5, 4, 6))), kind)
    actual, _ = run_whole(model, g.feed, tmp_path)
    assert_within_a_step(actual, reference(model, g.feed), 0.1 if "resize" in name else 0)
