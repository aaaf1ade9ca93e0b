"""Runs of nodes that the plugin makes into one call, spelt in many ways and sometimes wrongly."""

import math

import numpy as np
from operators import NOT_SCALARS, draw, with_axes
from quantized_operators import qdq_chain
from tensor_operators import truths


def number(s, value):
    near = value * 1.1 if s.chance(0.03) else value
    return np.full([1] * s.choice([0] * 8 + [1, 1, 3, 5]), near, np.float32)


def either_way(s, operator, a, b):
    return s.node(operator, *((a, b) if s.chance(0.5) else (b, a)))


def gelu(s):
    x = s.pick()
    if s.chance(0.5):
        scaled = s.node("Div", x, number(s, 2**0.5)) if s.chance(0.5) else None
        gate = s.node("Erf", scaled or either_way(s, "Mul", x, number(s, 0.5**0.5)))
    else:
        cube = s.node("Pow", x, number(s, 3)) if s.chance(0.5) else None
        cube = cube or either_way(s, "Mul", s.node("Mul", x, x), x)
        inner = either_way(s, "Add", x, either_way(s, "Mul", cube, number(s, 0.044715)))
        gate = s.node("Tanh", either_way(s, "Mul", inner, number(s, math.sqrt(2 / math.pi))))
    first, second, third = s.choice([(0, 1, 2), (0, 2, 1), (1, 2, 0)])
    factors = [x, either_way(s, "Add", gate, number(s, 1)), number(s, 0.5)]
    pair = either_way(s, "Mul", factors[first], factors[second])
    return either_way(s, "Mul", pair, factors[third])


def gated(s):
    x = s.pick()
    if s.chance(0.3):
        return either_way(s, "Mul", x, s.node("Tanh", s.node("Softplus", x)))
    if s.chance(0.5):
        return either_way(s, "Mul", x, s.node("Sigmoid", x))
    gate = s.node("HardSigmoid", x, alpha=s.choice([1 / 6, 1 / 6, None]), beta=s.maybe(0.5))
    return either_way(s, "Mul", x, gate)


def norm(s):
    x = s.pick(NOT_SCALARS)

    def mean(of):
        axis = s.choice([-1, x.rank - 1] * 8 + [0])
        return with_axes(s, "ReduceMean", of, [axis], keepdims=s.maybe(1))

    if s.chance(0.6):
        x = s.node("Sub", x, mean(x))
    square = s.node("Pow", x, number(s, 2)) if s.chance(0.5) else s.node("Mul", x, x)
    root = s.node("Sqrt", either_way(s, "Add", mean(square), number(s, s.choice([1e-5, 0.1]))))
    if s.chance(0.5):
        y = s.node("Div", x, root)
    else:
        inverse = s.node("Reciprocal", root) if s.chance(0.5) else s.node("Div", number(s, 1), root)
        y = either_way(s, "Mul", x, inverse)
    return ending(s, y, -1)


def factor(s):
    """PyTorch's older exporter computes it from a shape."""
    if s.chance(0.7):
        return number(s, 0.6)
    return s.pure("Sqrt", s.input(dict.fromkeys(s.model.live_runs, np.float32([0.4]))))


def repeated(s, x, axis, times):
    """Each index of an axis so many times in a row, as grouped heads are."""
    spread = with_axes(s, "Unsqueeze", x, [axis + 1])
    spread = s.node("Expand", spread, s.integers([times, *[1] * (x.rank - axis - 1)]))
    return s.pure("Reshape", spread, s.integers([*[0] * axis, -1, *x.shape[axis + 1 :]]))


def repeats(s):
    x = s.pick((1, 2, 3, 4))
    return repeated(s, x, s.between(0, x.rank - 1), s.between(1, 3))


def grouped_attention(s):
    key, times = s.pick([4], fixed=[1, 2, 3]), s.between(1, 3)
    query = s.related(key, lambda n: [n[0], n[1] * times, s.size(), n[3]])
    keys, values = (repeated(s, each, 1, times) for each in (key, s.related(key, list)))
    scores = s.node("MatMul", query, s.node("Transpose", keys, perm=[0, 1, 3, 2]))
    return s.node("MatMul", s.node("Softmax", scores, axis=-1), values)


def group_norm(s):
    x, groups = s.pick((2, 3, 4, 4)), s.choice([1, 2, 2, 3])
    parameters = [s.weights([groups]) for _ in range(2)]
    y = s.pure(
        "InstanceNormalization", s.pure("Reshape", x, np.array([0, groups, -1])), *parameters
    )
    shape = s.pure("Shape", x) if s.chance(0.7) else s.integers(x.shape)
    return ending(s, s.pure("Reshape", y, shape), 1)


def cross_stage(s):
    """A layer's output is cut up, and joined again with more."""
    x = s.pick([4], fixed=[1])
    whole = s.pure("Conv", x, s.weights([8, x.shape[1], 1, 1]), kernel_shape=[1, 1])
    s.pure("Split", whole, outputs=2, axis=1, num_outputs=2)
    pieces = [s.model.values[name] for name in s.nodes[-1].output]
    pieces.append(s.node("Tanh", pieces[1]))
    if s.chance(0.3):
        s.model.random.shuffle(pieces)
    return s.node("Concat", *pieces, axis=1)


def classifier(s):
    """The end of a transformer, of which one token is used."""
    x = s.pick((3, 3, 3, 3, 2, 4), fixed=[-1])
    width, inner = x.shape[-1], s.size(1)

    def dense(of, outputs):
        return s.node(
            "Add", s.node("MatMul", of, s.weights([of.shape[-1], outputs])), s.weights([outputs])
        )

    y = s.node("Add", dense(x, width), s.related(x, s.broadcaster()))
    z = s.pure("LayerNormalization", y, s.weights([width]), epsilon=0.1)
    if s.chance(0.2):
        z = s.pure("Reshape", z, np.array([*s.choice([[1, -1], [-1, 1], z.shape[1::-1]]), width]))
    z = dense(s.node("Tanh", dense(z, inner)), width)
    z = s.node("Add", z, y) if s.chance(0.7) else z
    return s.node("Gather", z, np.array(s.choice([0, -1, 1, [0]])), axis=s.choice([1, 1, 1, -2]))


def long_formula(s):
    x = y = s.pick()
    for _ in range(s.choice([3, 12, 24])):
        y = s.node(s.choice(["Add", "Max", "Sub"]), s.node("Sin", y), s.related(x, s.broadcaster()))
    return y


def attention(s):
    query, keys, width = s.pick((1, 2, 3, 3, 4, 4, 4, 4, 5)), s.size(), s.size()
    batch = s.broadcaster() if s.chance(0.4) else list
    if s.chance(0.5):
        turned = s.related(query, lambda n: [*batch(n[:-2]), n[-1], keys])
    else:
        key = s.related(query, lambda n: [*batch(n[:-2]), keys, n[-1]])
        turned = s.node("Transpose", key, perm=[*range(key.rank - 2), key.rank - 1, key.rank - 2])
    if s.chance(0.3):
        query, turned = (either_way(s, "Mul", each, factor(s)) for each in (query, turned))
    scores = s.node("MatMul", query, turned)
    if s.chance(0.7):
        scores = s.node(s.choice(["Mul", "Div"]), scores, number(s, s.choice([0.3, 2, -1])))
    if s.chance(0.2):
        pair = [scores, number(s, s.choice([-1e35, -1e35, -2]))][:: s.choice([1, -1])]
        scores = s.node("Where", truths(s, scores, s.broadcaster()), *pair)
    if s.chance(0.6):
        scores = either_way(s, "Add", scores, s.related(scores, s.broadcaster()))
    weights = s.node("Softmax", scores, axis=s.choice([-1, -1, scores.rank - 1, None]))
    if s.chance(0.3):
        weights = s.node("Where", s.node("IsNaN", weights), number(s, 0), weights)
    values = s.related(weights, lambda n: [*batch(n[:-2]), n[-1], width])
    return s.node("MatMul", weights, values)


def ending(s, x, axis):
    """Scales, biases, residuals and activations, which may join the layer before them."""
    for _ in range(s.between(0, 4)):
        channels = [*x.shape[axis:][:1], *[1] * (len(x.shape[axis:]) - 1)]
        kind = s.choice(["Mul", "Add", "Add", "residual", "residual", "other"])
        if kind == "other":
            x = draw(s, s.choice(["BatchNormalization", "Relu", "Clip", "LeakyRelu", "Tanh"]))
        elif kind == "residual":
            x = either_way(s, "Add", x, s.related(x, s.broadcaster()))
        else:
            shape = [1] * s.choice([0, 0, 1, 4]) + s.choice([channels, channels, []])
            large = np.asarray(s.model.floats(shape) * np.float32(1000))
            x = either_way(s, kind, x, large if s.chance(0.1) else s.weights(shape))
    return x


def layer(s):
    images = ["Conv", "Conv", "ConvTranspose", "MaxPool", "AveragePool", "GlobalAveragePool"]
    operator = s.choice([*images, "MatMul", "MatMul", "Gemm"])
    y = draw(s, operator)
    if operator not in images and y.rank > 0 and s.chance(0.3):
        y = s.pure("Reshape", y, np.array([*s.choice([[-1], [1, -1], [-1, 1]]), y.shape[-1]]))
    return ending(s, y, 1 if operator in images else -1)


def engines_own(s):
    """A node between the plugin's parts."""
    return s.pure(s.choice(["Atan", "Atan", "Identity"]), s.pick())


PATTERNS = [gelu, gated, norm, norm, attention, attention, *[layer] * 6, engines_own, engines_own]
PATTERNS += [repeats, grouped_attention, group_norm, cross_stage, classifier, long_formula]
PATTERNS += [qdq_chain] * 3
