"""Recipes for the conversions to bytes and back, and for the operators that take bytes."""

import contextlib

import numpy as np
from operators import IMAGES, MATRICES, NOT_SCALARS, draw, recipe, window
from scope import RejectedError
from transformer_operators import Sizes, masking

BYTES = (np.uint8, np.uint8, np.int8)


def codes(s, shape, kind):
    """Signed weights get 7 bits, since the engine's sums saturate on CPUs without VNNI."""
    low, high = (0, 256) if kind == np.uint8 else (-64, 64)
    return np.asarray(s.model.numbers.integers(low, high, shape), kind)


def encoding(s, kind=None, shape=(), scale=0.05):
    scales = np.asarray(s.model.numbers.uniform(0.5, 1, shape) * scale, np.float32)
    return scales, codes(s, shape, kind or s.choice(BYTES))


def reject_ties(s, x, steps_of):
    """Floats that differ by rounding could fall on both sides."""
    for run in s.model.live_runs:
        with np.errstate(all="ignore"):
            if (np.abs(steps_of(x.runs[run][0]) % 1 - 0.5) < 2e-4).any():
                raise RejectedError


def encoded(s, x, kind=None):
    """Its bytes, scale and zero point."""
    scale, zero_point = encoding(s, kind)
    reject_ties(s, x, lambda array: array / scale)
    return s.pure("QuantizeLinear", x, scale, zero_point), scale, zero_point


def coded_weights(s, shape, outputs, kind=None):
    kind = kind or s.choice([np.int8, np.int8, np.uint8])
    scale, zero_point = encoding(s, kind, s.choice([(), (outputs,)]), 0.005)
    return (
        codes(s, shape, kind),
        scale,
        zero_point if kind == np.uint8 or s.chance(0.2) else np.zeros_like(zero_point),
    )


def requantizing(s, operator, *inputs, **attributes):
    """The engine's own arithmetic may end a step away."""
    y = s.node(operator, *inputs, **attributes)
    s.model.coarse.add(y.name)
    return y


@recipe(
    "QuantizeLinear",
    "DequantizeLinear",
    "com.microsoft.QuantizeLinear",
    "com.microsoft.DequantizeLinear",
)
def conversions(s, operator):
    domain, x = "com.microsoft." * ("." in operator), s.pick(NOT_SCALARS, fixed=range(10))
    axis, block = s.axis(x.rank), s.maybe(s.between(1, 4), 0.3 * (s.opset >= 21 and not domain))
    is_by_axis = block or (s.opset >= 13 and s.chance(0.4))
    shape = list(x.shape) if block else [1] * x.rank
    shape[axis] = -(-x.shape[axis] // (block or 1)) if is_by_axis else 1
    scale, zero_point = encoding(s, shape=shape)
    spread = np.repeat(scale, block or 1, axis).take(
        np.arange(x.shape[axis] if is_by_axis else 1), axis
    )
    with contextlib.suppress(ValueError):  # The engine refuses a run whose shape does not fit.
        reject_ties(s, x, lambda array: array / spread)
    if not block:
        scale, zero_point = (each.reshape([-1] * is_by_axis) for each in (scale, zero_point))
    operands = scale, s.maybe(zero_point, 0.8)
    attributes = {"axis": axis if is_by_axis else None, "block_size": block}
    rarities = {"saturate": s.maybe(1), "precision": s.maybe(0), "output_dtype": s.maybe(0)}
    rarities = {} if domain else rarities
    y = s.node(f"{domain}QuantizeLinear", x, *operands, **attributes, **rarities)
    return s.node(f"{domain}DequantizeLinear", y, *operands, **attributes, **rarities)


def measured(s, x):
    def steps_of(array):
        low, high = array.min(initial=0), array.max(initial=0)
        return np.append(array, low) * 255 / (high - low)

    reject_ties(s, x, steps_of)
    return x


@recipe("DynamicQuantizeLinear")
def dynamic(s, operator, x=None):
    s.node(operator, measured(s, x or s.pick()), outputs=3)
    y, scale, zero_point = (s.model.values[name] for name in s.nodes[-1].output)
    return y, scale, zero_point


@recipe("ConvInteger", "QLinearConv")
def integer_convolution(s, operator):
    x = s.pick(IMAGES, fixed=[1])
    groups = s.choice([1, 1, *(n for n in range(1, x.shape[1] + 1) if x.shape[1] % n == 0)])
    outputs, kernel = groups * s.choice([1, s.size(1)]), [s.between(1, 3) for _ in x.shape[2:]]
    attributes = window(s, kernel) | {"group": groups, "kernel_shape": s.maybe(kernel)}
    w = coded_weights(s, [outputs, x.shape[1] // groups, *kernel], outputs)
    x = encoded(s, x, np.uint8 if w[0].dtype == np.uint8 else None)
    zero_point = np.asarray(w[2].flat[0])
    if operator == "ConvInteger":
        return s.node(operator, x[0], w[0], s.maybe(x[2]), s.maybe(zero_point), **attributes)
    bias = s.maybe(s.model.numbers.integers(-3000, 3000, outputs, np.int32))
    operands = *x, *w[:2], np.full_like(w[2], zero_point), *encoding(s, x[2].dtype.type), bias
    return requantizing(s, operator, *operands, **attributes)


@recipe(
    "MatMulInteger",
    "QLinearMatMul",
    "com.microsoft.QGemm",
    "com.microsoft.MatMulIntegerToFloat",
    "com.microsoft.DynamicQuantizeMatMul",
)
def integer_product(s, operator):
    x, columns = s.pick((2,) if "Gemm" in operator else MATRICES, fixed=[-1]), s.size(1)
    w, w_scale, w_zero = coded_weights(s, [x.shape[-1], columns], columns)
    bias = s.maybe(s.model.floats([columns]))
    if "Dynamic" in operator:
        return s.node(operator, measured(s, x), w, w_scale, s.maybe(w_zero), bias)
    is_dynamic = s.opset >= 11 and "Integer" in operator and s.chance(0.5)
    a, scale, zero = (
        dynamic(s, "DynamicQuantizeLinear", x) if is_dynamic else encoded(s, x, BYTES[0])
    )
    if s.chance(0.3) and operator == "MatMulInteger":
        other = s.related(x, lambda n: [*n[:-2], n[-1], columns])
        w, w_scale, w_zero = encoded(s, other, np.uint8)
    if operator == "MatMulInteger":
        sums = s.pure("Cast", s.node(operator, a, w, zero, s.maybe(w_zero, 0.8)), to=1)
        return s.node("Mul", sums, s.node("Mul", scale, w_scale))
    if "ToFloat" in operator:
        return s.node(operator, a, w, scale, w_scale, zero, w_zero, bias)
    if "Gemm" not in operator:
        return requantizing(s, operator, a, scale, zero, w, w_scale, w_zero, *encoding(s, np.uint8))
    is_turned, result = s.chance(0.5), s.maybe(encoding(s, np.uint8)) or ()
    bias = s.maybe(s.model.numbers.integers(-3000, 3000, columns, np.int32))
    operands = a, scale, zero, w.T.copy() if is_turned else w, w_scale, w_zero, bias, *result
    make = requantizing if result else type(s).node
    return make(s, operator, *operands, transB=int(is_turned), alpha=s.maybe(0.5))


@recipe("com.microsoft.QAttention")
def quantized_attention(s, operator):
    n, width = Sizes(s, groups=[1]), s.size(1)
    n.set(p=lambda _: 0)
    outputs = 3 * n.heads * n.depth
    x, scale, zero = encoded(s, n.floats("b", "q", width), np.uint8)
    w, w_scale, w_zero = coded_weights(s, [width, outputs], outputs)
    operands = x, w, s.weights([outputs]), scale, w_scale, n.padding(), zero, w_zero
    return s.node(operator, *operands, **masking(s, n))


QLINEAR = ["Add", "Mul", "Concat", "Where", "AveragePool", "GlobalAveragePool"]
QLINEAR += ["LeakyRelu", "Sigmoid", "Softmax"]


@recipe(*(f"com.microsoft.QLinear{name}" for name in QLINEAR))
def between_layers(s, operator):
    name, kind = operator.removeprefix("com.microsoft.QLinear"), s.choice(BYTES)
    x = s.pick(IMAGES if "Pool" in name else NOT_SCALARS)
    operands, result, attributes = list(encoded(s, x, kind)), encoding(s, kind), {}
    if name in ("Add", "Mul", "Concat", "Where"):
        operands += encoded(s, s.related(x, list if name == "Concat" else s.broadcaster()), kind)
    if name == "Concat":
        return requantizing(s, operator, *result, *operands, axis=s.axis(x.rank))
    if name == "Where":
        operands.insert(0, s.pure("Less", x, 0.25))
    elif name == "AveragePool":
        kernel = [s.between(1, 3) for _ in x.shape[2:]]
        attributes = window(s, kernel) | {"dilations": None, "kernel_shape": kernel}
        attributes["count_include_pad"] = s.maybe(1)
    elif name == "LeakyRelu":
        attributes = {"alpha": s.maybe(0.3)}
    elif name == "Softmax":
        if s.model.is_stale:
            raise RejectedError  # The engine builds its table from the declared shape.
        attributes = {"axis": s.axis(x.rank), "opset": s.choice([11, 13])}
        result = np.array(1 / 256, np.float32), np.array(np.iinfo(kind).min, kind)
    return requantizing(s, operator, *operands, *result, **attributes)


def rounded(s, x, kind):
    return s.pure("DequantizeLinear", *encoded(s, x, kind))


def qdq_chain(s):
    """Float operators between conversions, whose weights are decoded too."""
    kind = s.choice(BYTES)

    def weights(shape, _low=-1):
        axis = s.choice([0, 0, 1])
        w = coded_weights(s, shape, [*shape, 1, 1][axis], np.int8)
        return s.pure("DequantizeLinear", *w, axis=axis)

    layers = ["Conv", "Conv", "ConvTranspose", "MatMul", "Gemm"]
    others = ["Add", "Mul", "Concat", "MaxPool", "AveragePool", "GlobalAveragePool", "Resize"]
    others += ["Sigmoid", "HardSwish", "Clip", "Transpose", "Reshape", "Pad", "Slice"]
    y = rounded(s, s.pick((2, 3, 4, 4, 4), fixed=[1, -1]), kind)
    s.weights = weights
    try:
        for _ in range(s.between(1, 4)):
            s.visible[:] = [each for each in s.visible if each.name[0] == "v"][-3:] + [y]
            y = draw(s, s.choice(s.choice([layers, others])))
            y = rounded(s, s.node("Relu", y) if s.chance(0.3) else y, kind)
    finally:
        del s.weights
    return y
