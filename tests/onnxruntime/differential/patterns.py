"""Runs of nodes that the plugin makes into one call, spelt in many ways and sometimes wrongly."""

import math

import numpy as np
from operators import NOT_SCALARS, draw, with_axes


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


def attention(s):
    query, keys, width = s.pick((1, 2, 3, 3, 4, 4, 4, 4, 5)), s.size(), s.size()
    batch = s.broadcaster() if s.chance(0.4) else list
    if s.chance(0.5):
        turned = s.related(query, lambda n: [*batch(n[:-2]), n[-1], keys])
    else:
        key = s.related(query, lambda n: [*batch(n[:-2]), keys, n[-1]])
        turned = s.node("Transpose", key, perm=[*range(key.rank - 2), key.rank - 1, key.rank - 2])
    scores = s.node("MatMul", query, turned)
    if s.chance(0.7):
        scores = s.node(s.choice(["Mul", "Div"]), scores, number(s, s.choice([0.3, 2, -1])))
    if s.chance(0.6):
        scores = either_way(s, "Add", scores, s.related(scores, s.broadcaster()))
    weights = s.node("Softmax", scores, axis=s.choice([-1, -1, scores.rank - 1, None]))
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
    return ending(s, draw(s, operator), 1 if operator in images else -1)


def engines_own(s):
    """A node between the plugin's parts."""
    return s.pure(s.choice(["Neg", "Abs", "Identity", "Sin"]), s.pick())


PATTERNS = [gelu, gated, norm, norm, attention, attention, *[layer] * 6, engines_own, engines_own]
