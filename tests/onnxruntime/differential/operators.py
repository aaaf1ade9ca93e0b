"""How to draw a node of each operator. One that has no recipe is drawn from its schema alone."""

import math

import numpy as np
from scope import RejectedError, schema_of

RECIPES = {}
IMAGES = (3, 4, 4, 4, 4, 5)
MATRICES = (1, 2, 2, 3, 3, 4, 5, 9)
NOT_SCALARS = (1, 2, 2, 3, 3, 4, 4, 5, 9)


def recipe(*operators):
    def register(function):
        RECIPES.update(dict.fromkeys(operators, function))
        return function

    return register


def draw(s, operator):
    return RECIPES.get(operator, from_schema)(s, operator)


def from_schema(s, operator):
    schema, x = schema_of(operator, s.opset), s.pick()
    least, most = (schema.min_input, min(schema.max_input, 4)) if schema else (1, 1)
    inputs = [x, *(s.related(x, s.broadcaster()) for _ in range(s.between(least, most) - 1))]
    return s.node(operator, *(inputs[::-1] if s.chance(0.3) else inputs))


def with_axes(s, operator, x, axes, **attributes):
    """They are an attribute in early opsets, and an input in later ones."""
    if "axes" in schema_of(operator, s.opset).attributes:
        return s.node(operator, x, axes=axes, **attributes)
    return s.node(operator, x, None if axes is None else s.integers(axes), **attributes)


def signed(s, axes, rank):
    return [axis - rank if s.chance(0.4) else axis for axis in axes]


def window(s, kernel):
    def each(*choices, times=1):
        return [s.choice(choices) for _ in kernel * times]

    padding = s.choice([None] * 5 + ["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
    pads = [s.between(0, size - s.chance(0.9)) for size in kernel * 2]
    return {
        "strides": s.maybe(each(1, 1, 2, 2, 3, 4), 0.6),
        "dilations": s.maybe(each(1, 1, 2, 3), 0.35),
        "auto_pad": padding,
        "pads": s.maybe(pads, 0.7 if padding in (None, "NOTSET") else 0.05),
    }


@recipe("Conv", "ConvTranspose")
def convolution(s, operator):
    x = s.pick(IMAGES, fixed=[1])
    channels, image = x.shape[1], x.shape[2:]
    groups = s.choice([1, 1, *(n for n in range(1, channels + 1) if channels % n == 0)])
    outputs = s.choice([s.size(), channels // groups, 1 if groups > 1 else 32])
    is_square = s.chance(0.25)
    kernel = [3 if is_square else s.choice([1, 1, 2, 3, 4, 5]) for _ in image]
    attributes = window(s, kernel) | {"group": groups, "kernel_shape": s.maybe(kernel)}
    if operator == "Conv":
        shape = [outputs * groups, channels // groups]
    else:
        shape, strides = [channels, outputs], attributes["strides"] or [1] * len(image)
        attributes["output_padding"] = s.maybe([s.between(0, n - 1) for n in strides], 0.4)
        sizes = [
            max(1, n * step + s.between(-2, 3)) for n, step in zip(image, strides, strict=True)
        ]
        front = [x.shape[0], outputs * groups] if s.chance(0.2) else []
        attributes["output_shape"] = s.maybe(front + sizes, 0.3)
    bias = s.weights([outputs * groups]) if s.chance(0.6) else None
    return s.node(operator, x, s.weights(shape + kernel), bias, **attributes)


@recipe("MaxPool", "AveragePool")
def pool(s, operator):
    x = s.pick(IMAGES)
    kernel = [s.choice([1, 2, 2, 3, 3, 4, 5, max(size, 1), size + 1]) for size in x.shape[2:]]
    outputs = 2 if operator == "MaxPool" and s.chance(0.1) else 1
    flags = {name: s.choice([None, 0, 1] * 5 + [2]) for name in ("ceil_mode", "count_include_pad")}
    return s.node(operator, x, outputs=outputs, kernel_shape=kernel, **window(s, kernel), **flags)


@recipe("GlobalAveragePool", "GlobalMaxPool")
def global_pool(s, operator):
    return s.node(operator, s.pick((*IMAGES, 6, 9)))


@recipe("ReduceMean")
def mean(s, operator):
    x = s.pick(IMAGES)
    some = [axis for axis in range(x.rank) if s.chance(0.4)]
    axes = s.choice([list(range(2, x.rank)), [x.rank - 1, x.rank - 2], some])
    return with_axes(s, operator, x, s.maybe(signed(s, axes, x.rank), 0.95))


@recipe("Gemm")
def gemm(s, operator):
    a, turns_a, turns_b = s.pick((2, 2, 2, 2, 1)), s.chance(0.25), s.chance(0.5)
    rows, depth = ([1, *a.shape][-2:])[:: -1 if turns_a else 1]
    columns = s.size()
    b = s.weights([columns, depth] if turns_b else [depth, columns])
    shapes = [[columns], [columns], [1, columns], [rows, columns], [rows, 1], [1], []]
    c = s.weights(s.choice(shapes)) if s.opset < 11 or s.chance(0.7) else None
    return s.node(operator, a, b, c, transA=int(turns_a), transB=int(turns_b))


@recipe("MatMul")
def matmul(s, operator):
    a, columns = s.pick(MATRICES, fixed=[-1]), s.size()
    if s.chance(0.5):
        return s.node(operator, a, s.weights([a.shape[-1], *[columns][: s.chance(0.9)]]))
    batch = s.broadcaster()
    if s.chance(0.2) and a.rank > 1:
        return s.node(operator, s.related(a, lambda n: [*batch(n[:-2]), columns, n[-2]]), a)
    return s.node(operator, a, s.related(a, lambda n: [*batch(n[:-2]), n[-1], columns]))


@recipe("com.microsoft.MatMulNBits")
def matmul_nbits(s, operator):
    x, numbers = s.pick(MATRICES, fixed=[-1]), s.model.numbers
    if s.chance(0.5):
        x = s.node("MatMul", x, s.weights([x.shape[-1], s.choice([32, 70, 129])]))
    depth, columns, block = x.shape[-1], s.size(1), s.choice([16, 32, 32, 64, 128, 256])
    bits, blocks = s.choice([4, 4, 4, 4, 8]), -(-depth // block)
    if depth == 0:
        raise RejectedError
    codes = numbers.integers(0, 256, (columns, blocks, block * bits // 8), np.uint8)
    scales = s.model.floats([columns, blocks] if s.chance(0.5) else [columns * blocks]) / 2**bits
    zero_points = numbers.integers(0, 256, columns * -(-blocks * bits // 8), np.uint8)
    level = s.choice([None, 0, 1, 4])
    optional = [s.maybe(zero_points), None, s.maybe(s.model.floats([columns]))]
    sizes = {"K": depth, "N": columns, "bits": bits, "block_size": block}
    y = s.node(operator, x, codes, scales, *optional, **sizes, accuracy_level=level)
    if level == 4:
        # Both sides round the input to 8 bits, though not alike.
        s.model.coarse.add(y.name)
        s.visible[:] = [each for each in s.visible if each is not y]
        y.is_usable = False
    return y


@recipe("BatchNormalization")
def batch_norm(s, operator):
    x, spatial = s.pick((1, 2, 3, 4, 4, 4, 5, 9), fixed=[1]), s.choice([None, 1, 1, 0])
    shape = (x.shape[1:] if spatial == 0 and s.opset < 9 else x.shape[1:2]) or (1,)
    parameters = [s.weights(shape, low) for low in (-1, -1, -1, 0.1)]
    training = s.choice([None] * 4 + [0, 0, 0, 1])
    outputs = 3 if training and s.opset >= 14 else 1
    if outputs == 3:
        # The engine writes the running statistics over these.
        parameters[2:] = [s.node("Abs", each) for each in parameters[2:]]
        s.visible[:] = [each for each in s.visible if each not in parameters[2:]]
    return s.node(
        operator, x, *parameters, outputs=outputs, spatial=spatial, training_mode=training
    )


@recipe("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")
def norm(s, operator):
    x = s.pick(NOT_SCALARS, fixed=[-1])
    axis = s.choice([None, -1, s.axis(x.rank)])

    def parameter():
        row = list(x.shape[-1 if axis is None else axis :])
        others = [s.broadcaster(False)(list(x.shape)), [math.prod(row)], row[::-1], [*row, 1]]
        return s.weights(row if s.chance(0.7) else s.choice(others))

    is_layer = operator == "LayerNormalization"
    inputs = [x, parameter(), parameter() if is_layer and s.chance(0.6) else None]
    epsilon = s.choice([None, 1e-5, 1e-12, 0.1, 0.0, -1e-3])
    outputs = s.choice([1, 1, 1, 1, 2, 3]) if is_layer else 1
    attributes = {"axis": axis, "epsilon": epsilon, "stash_type": s.maybe(1)}
    return s.node(operator, *inputs, outputs=outputs, **attributes)


@recipe("Softmax")
def softmax(s, operator):
    x = s.pick(NOT_SCALARS)
    return s.node(operator, x, axis=s.maybe(s.axis(x.rank), 0.7))


@recipe("Clip")
def clip(s, operator):
    low, high = (
        s.maybe(s.choice([-1.0, 0.0, 0.5, 6.0, edge]), 0.7) for edge in (-math.inf, math.inf)
    )
    if s.opset < 11:
        return s.node(operator, s.pick(), min=low, max=high)
    return s.node(operator, s.pick(), s.weights([]) if s.chance(0.2) else low, high)


@recipe("Gelu")
def gelu(s, operator):
    return s.node(operator, s.pick(), approximate=s.choice([None, "none", "tanh"]))


@recipe("Concat")
def concat(s, operator):
    x = s.pick(NOT_SCALARS)
    axis = s.choice([s.axis(x.rank), min(1, x.rank - 1), -1])

    def part():
        size = s.choice([x.shape[axis], s.size(), 0])
        at = axis % x.rank
        return s.related(x, lambda shape: [*shape[:at], size, *shape[at + 1 :]])

    parts = [x, *(part() for _ in range(s.between(0, 3)))]
    if s.chance(0.05):
        parts.append(s.weights([0] * x.rank))
    s.model.random.shuffle(parts)
    return s.node(operator, *parts, axis=axis)


@recipe("Reshape")
def reshape(s, operator):
    x = s.pick()
    if s.chance(0.15):
        return s.node(operator, s.pure("Transpose", x), s.pure("Shape", x))
    kept = s.between(0, x.rank)
    sizes = list(x.shape[kept:])
    s.model.random.shuffle(sizes)
    if len(sizes) > 1 and s.chance(0.5):
        sizes[-2:] = [sizes[-2] * sizes[-1]]
    elif sizes and sizes[-1] % 2 == 0:
        sizes[-1:] = [2, sizes[-1] // 2]
    if s.chance(0.3):
        sizes.insert(s.between(0, len(sizes)), 1)
    if sizes and s.chance(0.6):
        sizes[s.axis(len(sizes))] = -1
    return s.node(operator, x, s.integers([0] * kept + sizes), allowzero=s.choice([None, 0, 0, 1]))


@recipe("Flatten")
def flatten(s, operator):
    x = s.pick()
    return s.node(operator, x, axis=s.maybe(s.between(-x.rank, x.rank), 0.8))


@recipe("Squeeze")
def squeeze(s, operator):
    x = s.pick()
    if 1 not in x.shape:
        x = with_axes(s, "Unsqueeze", x, [s.between(0, x.rank)])
    ones = [axis for axis, size in enumerate(x.shape) if size == 1]
    axes = [s.choice(ones) for _ in range(s.choice([0, 1, 1, 1, 2, 3]))] if ones else []
    return with_axes(s, operator, x, s.maybe(signed(s, axes, x.rank), 0.9))


@recipe("Unsqueeze")
def unsqueeze(s, operator):
    x, count = s.pick(), s.choice([0, 1, 1, 1, 2, 3, 6])
    axes = s.model.random.sample(range(x.rank + count), count)
    return with_axes(s, operator, x, signed(s, axes, x.rank + count))


@recipe("Transpose")
def transpose(s, operator):
    x = s.pick()
    return s.node(operator, x, perm=s.maybe(s.model.random.sample(range(x.rank), x.rank), 0.8))
