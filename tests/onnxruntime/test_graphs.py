"""Fusions, patterns, layouts and dynamic shapes, each in a small graph."""

import re

import lanewise.onnxruntime
import numpy as np
import onnxruntime
import pytest
from graphs import TAKES_SUBGRAPHS, Graph, assert_agrees, floats, nodes_left, random
from helpers import python
from onnx import TensorProto

IMAGE = ["n", 8, "h", "w"]
SIZES = [(1, 8, 9, 7), (3, 8, 4, 12), (0, 8, 3, 3), (2, 8, 1, 1)]


def images():
    return [{"x": floats(*size)} for size in SIZES]


def conv(graph, x, inputs=8, outputs=8, **attributes):
    return graph.Conv(x, floats(outputs, inputs, 3, 3), floats(outputs), pads=[1] * 4, **attributes)


def log_of(model, folder, **shapes):
    """The library calls of one run. An output that is a view ends in a copy."""
    (folder / "model.onnx").write_bytes(model)
    program = (
        "import lanewise, numpy, sys; session = lanewise.onnxruntime.session(sys.argv[1]);"
        "print('run', file=sys.stderr, flush=True);"
        f"session.run(None, {{name: numpy.ones(size, 'f') for name, size in {shapes}.items()}})"
    )
    log = python(
        "-c", program, folder / "model.onnx", env={"LANEWISE_VERBOSE": "1"}
    ).stderr.decode()
    return log.split("run\n")[1].splitlines()


def calls(model, folder, **shapes):
    return [line.split()[1] for line in log_of(model, folder, **shapes)]


def test_a_network_stays_channels_last_and_concatenates_in_place(tmp_path):
    g = Graph(x=IMAGE)
    stem = g.Relu(conv(g, "x"))
    block = g.Clip(g.Add(g.Mul(conv(g, stem), floats(8, 1, 1)), stem), 0.0, 6.0)
    joined = g.Concat(
        g.Concat(block, conv(g, block), axis=1), g.MaxPool(block, kernel_shape=[1, 1]), axis=1
    )
    norm = g.BatchNormalization(joined, floats(24), floats(24), floats(24), floats(24) + 2)
    gated = g.Mul(g.HardSwish(norm), g.Sigmoid(g.GlobalAveragePool(joined)))
    model = g.model(
        g.Gemm(g.ReduceMean(gated, axes=[2, 3], keepdims=0), floats(5, 24), floats(5), transB=1)
    )
    assert_agrees(model, *images()[:2])
    assert sorted(calls(model, tmp_path, x=SIZES[0])) == [
        "activate",
        *["conv"] * 3,
        "copy",
        "dense",
        "formula",
        *["global_average_pool"] * 2,
        "max_pool",
    ]


def test_a_residual_that_is_read_again_or_returned_is_not_overwritten():
    g = Graph(x=IMAGE)
    kept, returned, viewed = conv(g, "x"), conv(g, "x"), conv(g, "x")
    view = g.Transpose(viewed, perm=[0, 1, 3, 2])
    sums = [g.Add(conv(g, "x"), each) for each in (kept, returned, viewed, "x")]
    assert_agrees(g.model(g.Sum(*sums, kept), returned, g.Relu(view)), *images()[:2])


def test_a_residual_that_broadcasts_either_way():
    g = Graph(x=IMAGE, y=["a", 8, "b", "c"])
    model = g.model(g.Relu(g.Add(conv(g, "x"), "y")))
    pairs = [
        ((2, 8, 3, 4), (2, 8, 3, 4)),
        ((2, 8, 3, 4), (1, 8, 1, 4)),
        ((1, 8, 1, 4), (2, 8, 3, 1)),
    ]
    assert_agrees(model, *[{"x": floats(*x), "y": floats(*y)} for x, y in pairs])


def test_awkward_concatenations():
    g = Graph(x=IMAGE)
    a, b = conv(g, "x"), conv(g, "x")
    outputs = [
        g.Concat(a, a, "x", b, axis=1),
        g.Concat(b, a, axis=-3),
        g.Concat(a, b, axis=2),
        g.Concat(b, axis=1),
    ]
    assert_agrees(g.model(*outputs, conv(g, outputs[0], 32), a), *images())


def test_a_shuffle_of_channels_is_one_copy(tmp_path):
    g = Graph(x=[1, 24, 5, 5])
    groups = g.Transpose(g.Reshape(conv(g, "x", 24, 36), [1, 4, 9, 5, 5]), perm=[0, 2, 1, 3, 4])
    model = g.model(g.GlobalMaxPool(g.Reshape(groups, [1, 36, 5, 5])))
    assert_agrees(model, {"x": floats(1, 24, 5, 5)})
    assert calls(model, tmp_path, x=(1, 24, 5, 5)) == [
        "copy",
        "conv",
        "copy",
        "global_max_pool",
        "copy",
    ]


def erf_gate(g, x):
    return g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)


def tanh_gate(g, x):
    return g.Add(1.0, g.Tanh(g.Mul(0.7978845608, g.Add(x, g.Mul(0.044715, g.Pow(x, 3.0))))))


def root_mean_square(g, x):
    return g.Sqrt(g.Add(g.ReduceMean(g.Pow(x, 2.0), axes=[-1]), 1e-5))


def layer_norm(g, x):
    centred = g.Sub(x, g.ReduceMean(x, axes=[2]))
    return g.Add(g.Mul(g.Div(centred, root_mean_square(g, centred)), floats(20)), floats(20))


@pytest.mark.parametrize(
    "pattern, extra",
    [
        (lambda g, x: g.Mul(g.Mul(x, erf_gate(g, x)), 0.5), []),
        (lambda g, x: g.Mul(erf_gate(g, x), g.Mul(0.5, x)), []),
        (lambda g, x: g.Mul(g.Mul(x, 0.5), tanh_gate(g, x)), []),
        (lambda g, x: g.Mul(x, g.Sigmoid(x)), []),
        (layer_norm, ["layer_norm"]),
        (
            lambda g, x: g.Mul(floats(20), g.Mul(x, g.Div(1.0, root_mean_square(g, x)))),
            ["rms_norm"],
        ),
    ],
)
def test_a_pattern_becomes_one_call_or_none(pattern, extra, tmp_path):
    g = Graph(x=["n", "t", 12])
    model = g.model(pattern(g, g.Add(g.MatMul("x", floats(12, 20)), floats(20))))
    assert_agrees(model, {"x": floats(2, 5, 12)})
    assert calls(model, tmp_path, x=(2, 5, 12)) == ["dense", *extra]


def test_a_near_miss_or_a_shared_part_is_no_pattern():
    g = Graph(x=[3, 12])
    x, y = g.MatMul("x", floats(12, 20)), g.MatMul("x", floats(12, 20))
    shared = erf_gate(g, y)
    model = g.model(g.Mul(g.Mul(x, erf_gate(g, x)), 0.51), g.Mul(g.Mul(y, shared), 0.5), shared)
    assert_agrees(model, {"x": floats(3, 12)})


@pytest.mark.parametrize("mask", [(2, 1, 1, 7), (7, 7), (2, 3, 7, 1), (1,)])
def test_attention_reads_its_heads_where_they_lie(mask, tmp_path):
    g = Graph(x=["n", "t", 12], mask=[f"m{i}" for i in range(len(mask))])
    query, key, value = (
        g.Transpose(g.Reshape(g.MatMul("x", floats(12, 12)), [0, 0, 3, 4]), perm=order)
        for order in ([0, 2, 1, 3], [0, 2, 3, 1], [0, 2, 1, 3])
    )
    weights = g.Softmax(g.Add("mask", g.Div(g.MatMul(query, key), 2.0)))
    model = g.model(g.Reshape(g.Transpose(g.MatMul(weights, value), perm=[0, 2, 1, 3]), [0, 0, 12]))
    assert_agrees(model, {"x": floats(2, 7, 12), "mask": floats(*mask)})
    if mask[-1] == 7:
        assert calls(model, tmp_path, x=(2, 7, 12), mask=mask) == ["dense"] * 3 + [
            "attention",
            "copy",
        ]


def test_a_decoder_copies_its_cache_once_and_reads_grouped_heads_in_place(tmp_path):
    fresh, past = (1, 2, 1, 8), (1, 2, 50, 8)
    shapes = {"q": (1, 6, 1, 8), "k": fresh, "v": fresh, "keys": past, "values": past}
    g = Graph(**{name: ["n", shape[1], None, 8] for name, shape in shapes.items()})
    caches = [g.Concat(*pair, axis=2) for pair in (("keys", "k"), ("values", "v"))]
    keys, values = (
        g.Reshape(g.Expand(g.Unsqueeze(x, [2]), [3, 1, 1]), [0, 6, -1, 8]) for x in caches
    )
    weights = g.Softmax(g.MatMul(g.Mul("q", 0.6), g.Mul(g.Transpose(keys, perm=[0, 1, 3, 2]), 0.6)))
    model = g.model(g.MatMul(g.Where(g.IsNaN(weights), 0.0, weights), values), *caches)
    assert_agrees(model, {name: floats(*shape) for name, shape in shapes.items()})
    long = [
        line.split()[1]
        for line in log_of(model, tmp_path, **shapes)
        if re.search(r"\b5[01]]|x5[01]x", line)
    ]
    assert long == ["copy", "copy", "attention"]


def test_keys_that_a_batch_shares_are_read_once(tmp_path):
    shapes = {"q": (30, 2, 3, 8), "k": (1, 2, 9, 8), "mask": (30, 1, 1, 9)}
    g = Graph(**{name: list(shape) for name, shape in shapes.items()})
    scores = g.Add(g.MatMul("q", g.Transpose("k", perm=[0, 1, 3, 2])), "mask")
    model = g.model(g.MatMul(g.Softmax(scores), "k"))
    assert_agrees(model, {name: floats(*shape) for name, shape in shapes.items()})
    assert "attention [2x30x3x8" in log_of(model, tmp_path, **shapes)[0]


@pytest.mark.parametrize("shape", [[2, 7, 12], ["n", "t", 12]])
def test_a_classifier_computes_one_token_with_the_same_bits(shape, tmp_path):
    g, x = Graph(x=shape), floats(2, 7, 12)
    y = g.Add(g.Add(g.MatMul("x", floats(12, 12)), floats(12)), "x")
    z = g.Relu(g.Add(g.MatMul(g.LayerNormalization(y, floats(12)), floats(12, 20)), floats(20)))
    z = g.Add(g.Add(g.MatMul(z, floats(20, 12)), floats(12)), y)
    whole, model = g.model(z), g.model(g.Gather(z, -2, axis=1))
    (expected,), (token,) = (
        lanewise.onnxruntime.session(each).run(None, {"x": x}) for each in (whole, model)
    )
    assert np.array_equal(token, expected[:, -2])
    layers = [line for line in log_of(model, tmp_path, x=x.shape) if " dense " in line]
    assert len(layers) == 3 and all("[2x" in line for line in layers)


def test_few_queries_against_keys_that_are_stored_transposed():
    g = Graph(q=[2, 3, "n", 8], k=[2, 3, 8, 50], v=[2, 3, 50, 5], mask=[2, 1, 1, 50])
    model = g.model(g.MatMul(g.Softmax(g.Add(g.Mul(g.MatMul("q", "k"), 0.3), "mask")), "v"))
    cache = {"k": floats(2, 3, 8, 50), "v": floats(2, 3, 50, 5), "mask": floats(2, 1, 1, 50)}
    assert_agrees(model, *[cache | {"q": floats(2, 3, queries, 8)} for queries in (1, 9)])


@pytest.mark.parametrize("pool", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("kernel, stride", [(7, 7), (4, 2)])
def test_a_window_that_overhangs_its_image_as_the_engine_allows(pool, kernel, stride):
    g = Graph(x=IMAGE)
    model = g.model(getattr(g, pool)("x", kernel_shape=[kernel] * 2, strides=[stride] * 2))
    assert_agrees(model, {"x": floats(1, 8, kernel - 1, 15)})


def test_a_window_that_overhangs_by_a_stride_gives_nothing():
    g = Graph(x=IMAGE)
    session = lanewise.onnxruntime.session(g.model(g.MaxPool("x", kernel_shape=[2, 2])))
    assert session.run(None, {"x": floats(1, 8, 1, 15)})[0].shape == (1, 8, 0, 14)


def test_an_empty_cache_of_any_shape_joins():
    g = Graph(x=["a", "b"], cache=["c", "d"])
    assert_agrees(
        g.model(g.Softmax(g.Concat("cache", "x", axis=0))),
        {"x": floats(2, 4), "cache": floats(0, 0)},
    )


@pytest.mark.parametrize(
    "node, words",
    [
        (
            lambda g: g.MaxPool("x", kernel_shape=[2, 2], strides=[4, 4], auto_pad="SAME_UPPER"),
            "disagree",
        ),
        (
            lambda g: g.ConvTranspose(
                "x", floats(2, 8, 1, 1), strides=[2, 2], auto_pad="SAME_UPPER"
            ),
            "disagree",
        ),
        (lambda g: g.Conv("x", floats(2, 1, 3, 3), group=2), "faster"),
    ],
)
def test_what_the_engine_does_otherwise_or_faster_stays_with_it(node, words):
    g = Graph(x=[1, 2, 300, 300])
    (reason,) = nodes_left(g.model(node(g))).values()
    assert words in reason


def test_sizes_that_the_graph_computes():
    g = Graph(x=["n", "t", 12], sizes=(TensorProto.INT64, [3]))
    y = g.MatMul("x", floats(12, 12))
    model = g.model(
        g.Softmax(g.Reshape(y, "sizes")), g.Softmax(g.Reshape(g.Transpose(y), g.Shape(y)))
    )
    feeds = [{"x": floats(2, 3, 12), "sizes": np.array(sizes)} for sizes in ([2, 2, -1], [0, 9, 4])]
    assert_agrees(model, *feeds)


def test_the_branches_of_an_if():
    g = Graph(x=IMAGE, flag=(TensorProto.BOOL, []))
    stem, weights = conv(g, "x"), g.name_of(floats(8, 8, 1, 1))
    yes, no = Graph(prefix="yes"), Graph(prefix="no")
    branches = {
        "then_branch": yes.proto(yes.Conv(stem, weights)),
        "else_branch": no.proto(conv(no, stem)),
    }
    model = g.model(conv(g, g.If("flag", **branches)))
    assert_agrees(
        model,
        *[images()[0] | {"flag": np.array(flag)} for flag in (True, False)],
        left=["If"] if TAKES_SUBGRAPHS else ["If", "Conv"],
    )


# At level 4 both sides round each input to 8 bits, though not alike.
@pytest.mark.parametrize("level, share", [(0, 1e-4), (4, 2e-2)])
@pytest.mark.parametrize("block, has_zero_points", [(32, False), (128, True)])
def test_matmul_nbits(level, share, block, has_zero_points, tmp_path):
    g, blocks = Graph(x=["n", "t", 300]), -(-300 // block)

    def projection(count):
        codes = random.integers(0, 256, (count, blocks, block // 2), np.uint8)
        zeros = (
            random.integers(0, 256, count * -(-blocks // 2), np.uint8) if has_zero_points else ""
        )
        attributes = {"K": 300, "N": count, "bits": 4, "block_size": block, "accuracy_level": level}
        return g.MatMulNBits(
            "x", codes, floats(count * blocks), zeros, domain="com.microsoft", **attributes
        )

    model = g.model(g.Relu(g.Add(projection(40), floats(40))), projection(21))
    assert_agrees(model, {"x": floats(1, 1, 300)}, {"x": floats(2, 9, 300)}, share=share)
    assert calls(model, tmp_path, x=(1, 1, 300)).count("dense") == 1


def random_step(g, values, shapes):
    """One more node over values whose shapes are known, so that it is valid."""
    x = values[random.integers(len(values))]
    shape = shapes[x]
    alike = [each for each in values if shapes[each] == shape]
    other, axis, order = (
        alike[random.integers(len(alike))],
        int(random.integers(4)),
        random.permutation(4),
    )
    part = [size if random.integers(2) else 1 for size in shape]
    return [
        lambda: (conv(g, x, shape[1], shape[1]), shape),
        lambda: (g.Add(conv(g, x, shape[1], shape[1]), other), shape),
        lambda: (g.AveragePool(x, kernel_shape=[3, 3], pads=[1] * 4), shape),
        lambda: (g.MatMul(x, floats(shape[3], shape[3])), shape),
        lambda: (g.MatMul(x, g.Transpose(other, perm=[0, 1, 3, 2])), (*shape[:3], shape[2])),
        lambda: (g.Add(x, other), shape),
        lambda: (g.Mul(floats(*part), x), shape),
        lambda: (g.Tanh(x), shape),
        lambda: (g.Softmax(x, axis=axis), shape),
        lambda: (g.Transpose(x, perm=order.tolist()), tuple(shape[i] for i in order)),
        lambda: (g.Reshape(x, [shape[i] for i in order]), tuple(shape[i] for i in order)),
        lambda: (g.Concat(x, other, axis=1), (shape[0], 2 * shape[1], *shape[2:])),
        lambda: (
            g.Concat(x, other, axis=axis),
            tuple(size * (1 + (i == axis)) for i, size in enumerate(shape)),
        ),
        lambda: (g.Atan(x), shape),
    ][random.integers(14)]()


def test_random_graphs():
    # On ARM, the engine's own rewrites lose some outputs that other nodes also read.
    plain = onnxruntime.SessionOptions()
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    for _ in range(300):
        shapes = {"x": tuple(random.integers(1, 5, 4).tolist())}
        g = Graph(x=list(shapes["x"]))
        for _ in range(10):
            name, shape = random_step(g, list(shapes)[-4:], shapes)
            shapes[name] = shape
        read = {name for node in g.nodes for name in node.input}
        model = g.model(
            *[name for name in list(shapes)[1:] if name not in read or random.integers(6) == 0]
        )
        assert_agrees(
            model,
            {"x": floats(*shapes["x"])},
            left=nodes_left(model),
            share=2e-3,
            sess_options=plain,
        )
