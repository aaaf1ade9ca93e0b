"""Float operators between DequantizeLinear and QuantizeLinear."""

import lanewise.onnxruntime
import numpy as np
import onnx
import pytest
from graphs import assert_close, floats, nodes_left, on_cpu
from quantized_graphs import BYTES, QuantizedGraph, assert_within_a_step, reference, run_whole

pytestmark = pytest.mark.parametrize("kind", BYTES)


def check(g, y, folder, nodes, scale=0.03, share=0.02):
    model = g.quantized_model(y, scale)
    actual, ran = run_whole(model, g.feed, folder)
    assert_within_a_step(actual, reference(model, g.feed), share)
    assert ran == sorted(nodes)


def maybe_clamped(g, x):
    return g.choice([lambda: x, lambda: g.Relu(x), lambda: g.Clip(x, -1.0, 2.0)])()


@pytest.mark.parametrize("seed", range(24))
def test_a_convolution_is_one_layer(kind, seed, tmp_path):
    g = QuantizedGraph(seed, kind)
    rank, kernel, stride = g.choice([1, 2, 2, 3]), g.choice([1, 2, 3]), g.choice([1, 2])
    is_transposed = seed % 3 == 0
    # The reference lacks groups in a transposed one.
    shapes = [(1, 3, 20), (1, 16, 33), (24, 1, 1), (8, 4, 4), (3, 1, 2)]
    groups, inputs, outputs = g.choice(shapes[: 2 if is_transposed else None])
    channels = [inputs, outputs] if is_transposed else [groups * outputs, inputs]
    weights = g.weights(channels + [kernel] * rank, int(is_transposed), inputs * kernel**rank)
    y = (g.ConvTranspose if is_transposed else g.Conv)(
        g.decoded(2, groups * inputs, *[5] * rank),
        weights,
        *[g.bias(groups * outputs) for _ in range(seed % 2)],
        group=groups,
        strides=[stride] * rank,
        pads=[kernel // 2] * 2 * rank,
    )
    check(g, maybe_clamped(g, y), tmp_path, ["Conv"])


def test_a_grouped_transposed_convolution_repeats_its_scales(kind, tmp_path):
    g = QuantizedGraph(1, kind)
    scales = np.float32([1e-3, 2e-3, 3e-3])
    weights = g.DequantizeLinear(g.codes(8, 3, 2, 2, kind=np.int8), scales, axis=1)
    model = g.quantized_model(
        g.ConvTranspose(g.decoded(1, 8, 5, 5), weights, group=2, strides=[2, 2])
    )
    actual, ran = run_whole(model, g.feed, tmp_path)
    assert_within_a_step(actual, on_cpu(model).run(None, g.feed)[0])
    assert ran == ["Conv"]


@pytest.mark.parametrize("seed", range(12))
def test_a_dense_layer_is_one_layer(kind, seed, tmp_path):
    g = QuantizedGraph(seed, kind)
    if seed % 3 == 0:
        y = g.Gemm(g.decoded(7, 50), g.weights([21, 50], 0, 50), g.bias(21), transB=1, alpha=0.5)
    else:
        y = g.MatMul(g.decoded(2, 7, 50), g.weights([50, 21], 1, 50))
        y = g.Add(y, g.bias(21)) if seed % 3 == 1 else y
    check(g, maybe_clamped(g, y) if seed < 9 else g.Tanh(y), tmp_path, ["Dense"])


def test_a_product_of_two_activations_multiplies_bytes(kind, tmp_path):
    g = QuantizedGraph(0, kind)
    y = g.MatMul(g.decoded(3, 9, 20), g.Transpose(g.decoded(3, 11, 20), perm=[0, 2, 1]))
    check(g, y, tmp_path, ["Product", "Quantize"], scale=0.6)


@pytest.mark.parametrize("operator", ["Add", "Sub", "Mul"])
@pytest.mark.parametrize("shape", [(2, 20, 5, 7), (2, 20, 1, 1), (7,), (9, 1, 1, 1, 1)])
def test_arithmetic_stays_in_bytes(kind, operator, shape, tmp_path):
    g = QuantizedGraph(len(shape), kind)
    constant = len(shape) == 1 and g.DequantizeLinear(g.codes(*shape), *g.encoding())
    y = getattr(g, operator)(constant or g.decoded(*shape), g.decoded(2, 20, 5, 7))
    check(g, maybe_clamped(g, y), tmp_path, ["ByteBinary"], scale=0.06)


FUNCTIONS = {
    "another encoding": lambda g, x: x,
    "sigmoid": lambda g, x: g.Mul(g.Sigmoid(x), np.float32([[[[3]]]])),
    "hard swish": lambda g, x: g.HardSwish(x),
    "rounded gate": lambda g, x: g.Mul(x, g.rounded(g.HardSigmoid(x), 0.01)),
    "selection": lambda g, x: g.Where(g.Less(x, 0.5), g.Neg(x), g.Exp(g.Div(x, 4.0))),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_any_function_of_one_tensor_is_one_table(kind, name, tmp_path):
    g = QuantizedGraph(0, kind)
    check(g, FUNCTIONS[name](g, g.decoded(3, 9, 40)), tmp_path, ["Lookup"])


SCALES = np.float32([1, 1, 2, 3])
WINDOW = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}
RESAMPLINGS = {
    "average": lambda g, x: g.AveragePool(x, **WINDOW),
    "global average": lambda g, x: g.GlobalAveragePool(x),
    "linear": lambda g, x: g.Resize(x, "", SCALES, mode="linear"),
    "cubic": lambda g, x: g.Resize(x, "", SCALES, mode="cubic"),
}
MOVES = {
    "maximum": lambda g, x: g.MaxPool(x, **WINDOW),
    "nearest": lambda g, x: g.Resize(x, "", SCALES),
    "pad": lambda g, x: g.Pad(x, [0, 0, 1, 2, 0, 0, 2, 1]),
    "reshape": lambda g, x: g.Flatten(g.Transpose(x, perm=[0, 3, 1, 2])),
    "slice": lambda g, x: g.Slice(x, [1], [5], [2], [2]),
    "split": lambda g, x: g.outputs("Split", 2, x, [2, 3], axis=2)[1],
    "gather": lambda g, x: g.Gather(x, [2, 0], axis=1),
}


@pytest.mark.parametrize("name", RESAMPLINGS | MOVES)
@pytest.mark.parametrize("channels", [3, 70])
def test_pools_and_moves_never_make_floats(kind, name, channels, tmp_path):
    g = QuantizedGraph(channels, kind)
    y = (RESAMPLINGS | MOVES)[name](g, g.decoded(2, channels, 5, 6))
    check(g, y, tmp_path, ["Lookup"] * (name in MOVES))


def test_a_concatenation_changes_only_the_parts_that_differ(kind, tmp_path):
    g = QuantizedGraph(0, kind)
    encoding = g.encoding()
    same = g.DequantizeLinear(g.given(g.codes(1, 20, 4, 4)), *encoding)
    layer = g.Conv(g.decoded(1, 8, 4, 4), g.weights([16, 8, 1, 1], 0, 8))
    y = g.Concat(same, g.decoded(1, 17, 4, 4), layer, axis=1)
    model = g.ending_in(g.QuantizeLinear(y, *encoding), kind)
    actual, ran = run_whole(model, g.feed, tmp_path)
    assert_within_a_step(actual, reference(model, g.feed))
    assert ran == ["Conv", "Lookup"]


@pytest.mark.parametrize("seed", range(20))
def test_a_network_in_powers_of_two_is_exact(kind, seed, tmp_path):
    """Nothing in it rounds but the conversions, so no error can hide behind an earlier one."""
    g = QuantizedGraph(seed, kind)

    def rounded(x):
        encoding = np.float32(g.choice([1 / 16, 1 / 32])), g.encoding()[1]
        return g.DequantizeLinear(g.QuantizeLinear(x, *encoding), *encoding)

    def conv(x, inputs=16, groups=1):
        codes = g.codes(16, inputs // groups, 3, 3, kind=np.int8)
        weights = g.DequantizeLinear(codes, np.float32(1 / 256 if groups > 1 else 1 / 1024))
        return g.Conv(x, weights, pads=[1] * 4, group=groups)

    steps = [
        lambda a, b: maybe_clamped(g, conv(a)),
        lambda a, b: conv(a, groups=16),
        lambda a, b: g.Add(conv(a), b),
        lambda a, b: g.choice([g.Add, g.Sub, g.Mul])(a, b),
        lambda a, b: g.MaxPool(a, kernel_shape=[3, 3], pads=[1] * 4),
        lambda a, b: g.Mul(a, rounded(g.GlobalAveragePool(b))),
        lambda a, b: conv(rounded(g.Concat(a, b, axis=1)), 32),
        lambda a, b: g.LeakyRelu(g.Transpose(a, perm=[0, 1, 3, 2]), alpha=0.25),
    ]
    values = [rounded(g.given(3 * floats(2, 16, 8, 8)))]
    for _ in range(8):
        values.append(rounded(g.choice(steps)(values[-1], g.choice(values))))
    model = g.model(values[-1])
    assert np.array_equal(run_whole(model, g.feed, tmp_path)[0], reference(model, g.feed))


ODD_PARAMETERS = {
    "weights by input": lambda g: (
        g.decoded(1, 4, 5, 5),
        g.DequantizeLinear(g.codes(6, 4, 1, 1), floats(4) / 300, axis=1),
    ),
    "input by channel": lambda g: (
        g.DequantizeLinear(g.given(g.codes(1, 4, 5, 5)), floats(4) / 50, g.codes(4)),
        g.weights([6, 4, 1, 1], 0, 4),
    ),
    "negative scale": lambda g: (
        g.DequantizeLinear(g.given(g.codes(1, 4, 5, 5)), -0.01),
        g.weights([6, 4, 1, 1], 0, 4),
    ),
    "scale as an input": lambda g: (
        g.DequantizeLinear(g.given(g.codes(1, 4, 5, 5)), g.given(np.float32(0.01))),
        g.weights([6, 4, 1, 1], 0, 4),
    ),
    # The engine itself would quantise constant ones.
    "float weights": lambda g: (g.decoded(1, 4, 5, 5), g.given(floats(6, 4, 1, 1))),
    "too many terms": lambda g: (g.decoded(1, 66000, 2, 2), g.weights([6, 66000, 1, 1], 0, 66000)),
}


@pytest.mark.parametrize("name", ODD_PARAMETERS)
def test_parameters_that_no_integer_layer_takes_run_in_floats(kind, name, tmp_path):
    g = QuantizedGraph(0, kind)
    model = g.quantized_model(g.Conv(*ODD_PARAMETERS[name](g)))
    actual, ran = run_whole(model, g.feed, tmp_path)
    assert_within_a_step(actual, reference(model, g.feed))
    assert "Quantize" in ran


@pytest.mark.parametrize("wide", ["input", "weights", "output", "nothing, but it is excluded"])
def test_a_group_that_cannot_be_taken_is_left_whole_with_its_reason(kind, wide):
    g = QuantizedGraph(0, kind)

    def encoding(place):
        return np.float32(0.02), (np.int16 if place == wide else kind)(3)

    first = g.Conv(g.given(floats(1, 4, 5, 5)), floats(4, 4, 1, 1))
    x = g.DequantizeLinear(g.QuantizeLinear(first, *encoding("input")), *encoding("input"))
    codes = g.random.integers(0, 30, (6, 4, 1, 1)).astype(encoding("weights")[1].dtype)
    weights, bias = g.DequantizeLinear(codes, *encoding("weights")), g.bias(6)
    conv = g.Conv(x, weights, bias)
    relu = g.Relu(conv)
    y = g.QuantizeLinear(relu, *encoding("output"))
    model = g.model(g.DequantizeLinear(y, *encoding("output")))
    exclude = [conv] * ("excluded" in wide)
    report = {each.node: each for each in lanewise.onnxruntime.report(model, exclude=exclude)}
    assert report[first].is_taken
    for name in (x, weights, bias, conv, relu, y):
        assert ("exclude" if exclude else "a type that Lanewise lacks") in report[name].reason
    ours = lanewise.onnxruntime.session(model, exclude=exclude)
    assert_close(ours.run(None, g.feed), on_cpu(model).run(None, g.feed), 0.02)


def test_weights_stay_with_their_layer_in_a_later_part(kind):
    g = QuantizedGraph(0, kind)
    early = g.rounded(g.Conv(g.decoded(1, 4, 5, 5), g.weights([8, 4, 1, 1], 0, 4)))
    y = g.Add(g.Atan(early), g.Conv(g.rounded(g.Atan(early)), g.weights([8, 8, 1, 1], 0, 8)))
    model = g.model(y)
    assert "Conv" not in nodes_left(model)
    ours = lanewise.onnxruntime.session(model).run(None, g.feed)
    assert_close(ours, [reference(model, g.feed)], 0.02)


def test_an_empty_batch(kind):
    g = QuantizedGraph(0, kind)
    x = g.rounded(g.Conv(g.decoded(0, 8, 5, 5), g.weights([8, 8, 3, 3], 0, 72)))
    x = g.rounded(g.MaxPool(g.rounded(g.Add(x, g.rounded(g.Sigmoid(x)))), kernel_shape=[2, 2]))
    model = g.quantized_model(g.GlobalAveragePool(x))
    assert lanewise.onnxruntime.session(model).run(None, g.feed)[0].shape == (0, 8, 1, 1)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("block", [None, 0, 32, 96, 512])
@pytest.mark.parametrize("seed", range(4))
def test_weights_alone_stay_in_their_bits(kind, bits, block, seed, tmp_path):
    """A block of None is one scale in all, and 0 is one for each output."""
    g, depth, outputs = QuantizedGraph(seed, kind), 1000, 160
    is_transposed, has_zero_points = seed % 2, seed // 2
    narrow = onnx.TensorProto.INT4 if kind == np.int8 else onnx.TensorProto.UINT4

    def codes(shape):
        drawn = g.codes(*shape)
        return (
            drawn
            if bits == 8
            else (drawn >> 4).astype(onnx.helper.tensor_dtype_to_np_dtype(narrow))
        )

    def oriented(rows, columns):
        return (columns, rows) if is_transposed else (rows, columns)

    shape = oriented(-(-depth // block), outputs) if block else (outputs,) * (block == 0)
    weights = g.DequantizeLinear(
        codes(oriented(depth, outputs)),
        np.asarray(g.random.uniform(0.01, 0.02, shape), np.float32),
        *[codes(shape)] * has_zero_points,
        axis=is_transposed if block else 1 - is_transposed,
        block_size=block or 0,
    )
    x = g.given(floats(6, depth))
    model = g.model(g.Gemm(x, weights, transB=1) if is_transposed else g.MatMul(x, weights))
    actual, ran = run_whole(model, g.feed, tmp_path)
    assert_close([actual], [reference(model, g.feed)], 1e-5)
    assert ran == ["Dense"]
    assert next(tmp_path.glob("*.lwp")).stat().st_size < depth * outputs * (bits + 2) / 8


def test_blocks_that_are_too_small_are_left(kind):
    g = QuantizedGraph(0, kind)
    weights = g.DequantizeLinear(g.codes(64, 8), floats(4, 8), axis=0, block_size=16)
    left = nodes_left(g.model(g.MatMul(g.given(floats(2, 64)), weights)))
    assert len(left) == 2 and all("not a multiple of 32" in reason for reason in left.values())


def test_other_constants_are_decoded_once_but_embeddings_by_row(kind, tmp_path):
    g = QuantizedGraph(0, kind)
    table = g.DequantizeLinear(g.codes(4000, 6, 5), *g.encoding())
    rows = g.Gather(table, g.given([3, 1999]))
    y = g.Conv(rows, g.weights([4, 6, 3], 0, 18), g.bias(4))
    model = g.model(g.Conv(y, g.weights([4, 4, 1], 0, 4)))
    assert_close([run_whole(model, g.feed, tmp_path)[0]], [reference(model, g.feed)])
    assert next(tmp_path.glob("*.lwp")).stat().st_size < 1.2 * 4000 * 30


@pytest.mark.parametrize("scale", [1e-7, 1e-9])
def test_a_nearly_dead_channel_keeps_its_float_bias(kind, scale, tmp_path):
    g = QuantizedGraph(0, kind)
    scales = np.array([scale, 1e-3], np.float32)
    weights = g.DequantizeLinear(g.codes(2, 8, 3, 3, kind=np.int8), scales, axis=0)
    y = g.Conv(g.decoded(1, 8, 6, 6), weights, np.array([0.71, 0.5], np.float32))
    check(g, y, tmp_path, ["Conv"])
