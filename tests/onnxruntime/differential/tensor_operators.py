"""Recipes for the operators that take truths and integers, move elements, or reduce them."""

import numpy as np
from onnx import TensorProto
from operators import IMAGES, NOT_SCALARS, recipe, signed, with_axes
from scope import RejectedError, schema_of

TYPES = [TensorProto.FLOAT, TensorProto.INT64, TensorProto.INT32, TensorProto.BOOL]


def like(s, x, draw, reshape=list):
    """An input that is draw(shape) in each run, or a constant."""
    if s.chance(0.3):
        return s.constant(draw(reshape(list(x.shape))))
    return s.input({run: draw(reshape(list(x.runs[run][0].shape))) for run in s.model.live_runs})


def wholes(s, x, reshape=list, dtype=np.int64, low=-3):
    return like(s, x, lambda shape: s.model.numbers.integers(low, 4, shape).astype(dtype), reshape)


def truths(s, x, reshape=list):
    return like(s, x, lambda shape: np.asarray(s.model.numbers.random(shape) < 0.7), reshape)


def any_type(s, ranks=NOT_SCALARS, **options):
    x = s.pick(ranks, **options)
    if s.chance(0.75):
        return x
    return truths(s, x) if s.chance(0.3) else wholes(s, x, dtype=s.choice([np.int64, np.int32]))


def as_float(s, y):
    """So that later nodes can read it."""
    is_wanted = y.runs[0][0].dtype != np.float32 and s.chance(0.7)
    return s.pure("Cast", y, to=TensorProto.FLOAT) if is_wanted else y


def some_axes(s, rank):
    return s.model.random.sample(range(rank), s.between(min(rank, 1), min(rank, 3)))


@recipe("Add", "Sub", "Mul", "Div", "Min", "Max", "Equal", "Less", "Greater")
@recipe("LessOrEqual", "GreaterOrEqual")
def arithmetic(s, operator):
    x = s.pick()
    if s.chance(0.75):
        operands = [x, s.related(x, s.broadcaster())]
    else:
        dtype = s.choice([np.int64, np.int64, np.int32])
        operands = [wholes(s, x, dtype=dtype), wholes(s, x, s.broadcaster(), dtype, low=1)]
    is_swapped = s.chance(0.3) and (operator != "Div" or operands[0] is x)
    return as_float(s, s.node(operator, *(operands[::-1] if is_swapped else operands)))


@recipe("And", "Or", "Xor", "Not")
def logic(s, operator):
    x = s.pick()
    first = s.node("Less", x, 0.25) if s.chance(0.5) else truths(s, x)
    others = [] if operator == "Not" else [truths(s, x, s.broadcaster())]
    return as_float(s, s.node(operator, first, *others))


@recipe("Where")
def where(s, operator):
    x = s.pick()
    condition = truths(s, x, s.broadcaster())
    if s.chance(0.3):
        return as_float(s, s.node(operator, condition, wholes(s, x), wholes(s, x, s.broadcaster())))
    return s.node(operator, condition, x, s.related(x, s.broadcaster()))


@recipe("Cast")
def cast(s, operator):
    to = s.choice([*TYPES, TensorProto.INT8])
    return as_float(s, s.node(operator, any_type(s), to=to, round_mode=s.maybe("up")))


def positive(s, x):
    return s.node("Add", s.pure("Abs", x), 0.5)


@recipe("Sqrt", "Log", "Reciprocal")
def of_a_positive(s, operator):
    return s.node(operator, positive(s, s.pick()))


@recipe("Pow")
def power(s, operator):
    x = s.pick()
    if s.chance(0.5):
        return s.node(operator, x, np.full([1] * s.choice([0, 0, 1, 5]), s.between(1, 4), "f"))
    return s.node(operator, positive(s, x), s.choice([0.5, -1.5, s.related(x, s.broadcaster())]))


@recipe("PRelu")
def prelu(s, operator):
    x = s.pick()
    return s.node(operator, x, s.related(x, s.broadcaster(False)))


@recipe("com.microsoft.BiasGelu", "com.microsoft.FastGelu")
def biased_gelu(s, operator):
    x = s.pick(NOT_SCALARS, fixed=[-1])
    has_bias = "Bias" in operator or s.chance(0.5)
    return s.node(operator, x, s.weights(x.shape[-1:]) if has_bias else None)


@recipe("ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd", "ReduceL1", "ReduceL2")
@recipe("ReduceSumSquare", "ReduceLogSum", "ReduceLogSumExp")
def reduction(s, operator):
    x = s.pick()
    x = positive(s, x) if operator == "ReduceLogSum" else wholes(s, x) if s.chance(0.15) else x
    axes = s.maybe(signed(s, some_axes(s, x.rank), x.rank), 0.85)
    return as_float(s, with_axes(s, operator, x, axes))


@recipe("ArgMax", "ArgMin", "LogSoftmax")
def along_an_axis(s, operator):
    x = s.pick(NOT_SCALARS)
    return as_float(s, s.node(operator, x, axis=s.maybe(s.axis(x.rank), 0.8)))


@recipe("Shape", "Size")
def shape(s, operator):
    return as_float(s, s.node(operator, s.pick()))


@recipe("ConstantOfShape")
def constant_of_shape(s, operator):
    value = s.choice([None, np.float32([1.5]), np.int64([-2]), np.array([True])])
    return as_float(s, s.node(operator, s.pure("Shape", s.pick()), value=value))


@recipe("Range")
def numbers(s, operator):
    limit = s.pure("Gather", s.pure("Shape", s.pick(NOT_SCALARS)), np.array(s.choice([0, -1])))
    start, delta = s.choice([(0, 1), (1, 3), (9, -2)])
    if s.chance(0.3):
        limit = s.pure("Cast", limit, to=TensorProto.FLOAT)
        return s.node(operator, start + 0.25, limit, delta * 0.5, stash_type=1)
    return as_float(s, s.node(operator, np.array(start), limit, np.array(delta), stash_type=1))


@recipe("Expand")
def expand(s, operator):
    x = any_type(s, (0, 1, 2, 3, 4, 9))
    sizes = [s.choice([1, 3]) if size == 1 else s.choice([1, size]) for size in [1, *x.shape]]
    return as_float(s, s.node(operator, x, s.integers(sizes[s.choice([0, 1, 1, 2]) :])))


@recipe("Tile")
def tile(s, operator):
    x = any_type(s)
    repeats = [s.choice([1] * 9 + [2, 2, 3, 0]) for _ in x.shape]
    return as_float(s, s.node(operator, x, s.integers(repeats)))


@recipe("Slice")
def slice_(s, operator):
    x = any_type(s)
    axes = some_axes(s, x.rank)
    steps = [s.choice([1, 1, 1, 2, 3, -1, -2]) for _ in axes]
    starts = [s.choice([0, 0, 1, -1, -2, 5, -(2**63)]) for _ in axes]
    ends = [s.choice([2**63 - 1, 2**63 - 1, -1, 2, 3, -(2**63)]) for _ in axes]
    axes = s.maybe(signed(s, axes, x.rank), 0.9)
    if s.opset < 10:
        return as_float(s, s.node(operator, x, starts=starts, ends=ends, axes=axes))
    lists = [starts, ends, axes, s.maybe(steps, 0.7)]
    return as_float(s, s.node(operator, x, *(each and s.integers(each) for each in lists)))


@recipe("Split")
def split(s, operator):
    x, count = any_type(s), s.between(1, 3)
    axis = s.choice([s.axis(x.rank), min(1, x.rank - 1)])
    cuts = sorted(s.between(0, x.shape[axis]) for _ in range(count - 1))
    sizes = s.maybe(np.diff([0, *cuts, x.shape[axis]]).tolist(), 0.7)
    given = [s.integers(sizes)] if sizes and s.opset >= 13 else []
    evenly = None if sizes else count
    return s.node(operator, x, *given, outputs=count, axis=axis, split=sizes, num_outputs=evenly)


@recipe("Pad")
def pad(s, operator):
    x = s.pick(NOT_SCALARS)
    mode = s.choice([None, "constant", "reflect", "edge", *["wrap"][: s.opset >= 19]])
    axes = some_axes(s, x.rank) if s.opset >= 18 and s.chance(0.3) else None
    pads = [s.choice([0, 0, 0, 0, 1, 1, 2, -1]) for _ in range(2 * len(axes or x.shape))]
    if s.opset < 11:
        return s.node(operator, x, pads=pads, mode=mode)
    axes = axes and s.integers(signed(s, axes, x.rank))
    return s.node(operator, x, s.integers(pads), s.maybe(0.5), axes, mode=mode)


def indices(s, shape, size, dtype=np.int64):
    array = s.model.numbers.integers(-size * (s.opset >= 11), max(size, 1), shape).astype(dtype)
    return s.constant(array) if s.chance(0.5) else s.input(dict.fromkeys(s.model.live_runs, array))


@recipe("Gather", "GatherElements")
def gather(s, operator):
    x = any_type(s)
    axis = s.axis(x.rank)
    shape = s.choice([[], [], [1], [s.size()], [2, 3]])
    if operator == "GatherElements":
        shape = [s.choice([size, size, min(size, 1)]) for size in x.shape]
        shape[axis] = s.size()
    places = indices(s, shape, x.shape[axis], s.choice([np.int64, np.int64, np.int32]))
    return as_float(s, s.node(operator, x, places, axis=axis))


@recipe("GatherND", "ScatterND")
def by_tuples(s, operator):
    x = s.pick((1, 2, 3, 4))
    sizes = x.shape[: s.between(1, x.rank)]
    if 0 in sizes:
        raise RejectedError
    # Without repeats, whose order the engine does not keep.
    count = s.between(1, min(6, np.prod(sizes)))
    flat = s.model.numbers.choice(np.prod(sizes), count, replace=False)
    tuples = np.stack(np.unravel_index(flat, sizes), -1)
    tuples -= s.model.numbers.integers(0, 2, tuples.shape) * sizes
    tuples = tuples.reshape(s.choice([[-1], [1, -1]]) + [len(sizes)])
    if operator == "GatherND":
        return s.node(operator, x, tuples, batch_dims=s.maybe(0))
    updates = s.weights([*tuples.shape[:-1], *x.shape[len(sizes) :]])
    return s.node(operator, x, tuples, updates, reduction=s.choice([None, None, "none", "add"]))


@recipe("Trilu")
def trilu(s, operator):
    k = s.maybe(np.array(s.choice([0, 1, -1, 3, -40])))
    return as_float(s, s.node(operator, any_type(s, (2, 2, 3, 4)), k))


@recipe("DepthToSpace")
def depth_to_space(s, operator):
    x, block = s.pick([4], fixed=[1]), s.choice([1, 2, 2, 3])
    x = s.pure("Conv", x, s.weights([block**2 * s.size(1), x.shape[1], 1, 1]), kernel_shape=[1, 1])
    return s.node(operator, x, blocksize=block, mode=s.choice([None, "DCR", "CRD"]))


@recipe("SpaceToDepth")
def space_to_depth(s, operator):
    block = s.choice([1, 2, 2, 3])
    x = s.pure("Tile", s.pick([4]), np.array([1, 1, block, block]))
    return s.node(operator, x, blocksize=block, mode=s.choice(["DCR", "CRD", "CRD"]))


@recipe("Resize", "Upsample")
def resize(s, operator):
    x = s.pick((2, 4, 4, 4, 4, 3, 5))
    mode = s.choice([None, "nearest", "linear", "linear", *["cubic"] * 2 * (s.opset >= 11)])
    factors = [1, 1.5, 2, 2, 3, *[0.5, 0.6, 1.1] * (operator == "Resize")]
    axes = list(range(x.rank))[-3 if x.rank == 5 else -2 :]
    scales = np.float32([s.choice(factors) if axis in axes else 1 for axis in range(x.rank)])
    if s.opset < 9:
        return s.node(operator, x, scales=scales.tolist(), mode=mode)
    if s.opset < 11:
        return s.node(operator, x, scales, mode=mode)
    placements = ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
    placements += ["tf_half_pixel_for_nn" if s.opset < 19 else "half_pixel_symmetric"]
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": s.maybe(s.choice(placements), 0.8),
        "nearest_mode": s.choice([None, "round_prefer_ceil", "floor", "ceil"]),
        "cubic_coeff_a": s.maybe(-0.5),
        "exclude_outside": s.maybe(int(mode == "cubic")),
        "antialias": s.choice([None] * 6 + [0, 1]),
        "axes": s.maybe(axes, 0.4 * (s.opset >= 18)),
    }
    named = attributes["axes"] or list(range(x.rank))
    nothing = np.float32([]) if s.opset < 13 else None
    if s.chance(0.5):
        return s.node(operator, x, nothing, scales[named], **attributes)
    sizes = [s.size(1) if axis in axes else x.shape[axis] for axis in named]
    policy = s.choice(["stretch", "not_larger", "not_smaller"]) if attributes["axes"] else None
    attributes["keep_aspect_ratio_policy"] = policy
    return s.node(operator, x, nothing, nothing, s.integers(sizes), **attributes)


@recipe("InstanceNormalization", "GroupNormalization")
def group_norm(s, operator):
    x = s.pick(IMAGES, fixed=[1])
    channels = x.shape[1]
    groups = s.choice([n for n in range(1, channels + 1) if channels % n == 0] or [1])
    is_by_group = operator == "GroupNormalization" and s.opset < 21
    scale, bias = (s.weights([groups if is_by_group else channels]) for _ in range(2))
    attributes = {"num_groups": groups, "epsilon": s.maybe(0.1), "stash_type": s.maybe(1)}
    if schema_of(operator, s.opset) is None:
        raise RejectedError
    return s.node(operator, x, scale, bias, **attributes)


@recipe("LRN")
def local_response_norm(s, operator):
    numbers = {"alpha": s.maybe(0.5), "beta": s.choice([None, 0.75, 0.5]), "bias": s.maybe(2.0)}
    return s.node(operator, s.pick([4]), size=s.choice([1, 3, 5]), **numbers)
