"""The option precision=int16."""

import lanewise
import lanewise.onnxruntime
import numpy as np
import pytest
from graphs import Graph, assert_close, floats, on_cpu


def in_int16(model, feed):
    return lanewise.onnxruntime.session(model, precision="int16", threads=2).run(None, feed)


def test_joined_projections_give_the_bits_of_separate_layers():
    graph, x = Graph(x=["batch", "tokens", 70]), floats(2, 5, 70)
    weights, bias = [floats(70, count) for count in (40, 33, 64)], floats(33)
    model = graph.model(
        graph.MatMul("x", weights[0]),
        graph.Relu(graph.Add(graph.MatMul("x", weights[1]), bias)),
        graph.MatMul("x", weights[2]),
    )
    endings = [{}, {"bias": bias, "activation": "relu"}, {}]
    for output, weight, ending in zip(in_int16(model, {"x": x}), weights, endings, strict=True):
        assert np.array_equal(output, lanewise.Dense(weight.T, weight_format="int16", **ending)(x))


def test_convolutions_take_it_and_the_default_does_not():
    graph, x, weight = Graph(x=[1, 32, 9, 9]), floats(1, 32, 9, 9), floats(32, 32, 3, 3)
    model = graph.model(graph.Conv("x", weight, strides=[2, 2]))
    plain = lanewise.onnxruntime.session(model).run(None, {"x": x})
    for (output,), name in [(in_int16(model, {"x": x}), "int16"), (plain, "f32")]:
        layer = lanewise.Conv(weight, stride=2, weight_format=name)
        assert np.array_equal(output.transpose(0, 2, 3, 1), layer(x.transpose(0, 2, 3, 1)))


def test_attention_takes_it():
    shape = [1, 2, 20, 16]
    graph, feed = Graph(q=shape, k=shape, v=shape), {name: floats(*shape) for name in "qkv"}
    scores = graph.Mul(graph.MatMul("q", graph.Transpose("k", perm=[0, 1, 3, 2])), 0.25)
    model = graph.model(graph.MatMul(graph.Softmax(scores), "v"))
    (output,) = in_int16(model, feed)
    assert np.array_equal(output, lanewise.attention(*feed.values(), compute="int16"))
    assert_close([output], on_cpu(model).run(None, feed), 1e-3)


def test_a_query_alone_gets_the_same_bits_from_keys_that_are_stored_transposed():
    graph = Graph(q=[1, 2, "queries", 16], k=[1, 2, 16, 20], v=[1, 2, 20, 16])
    model = graph.model(graph.MatMul(graph.Softmax(graph.MatMul("q", "k")), "v"))
    feed = {"q": floats(1, 2, 9, 16), "k": floats(1, 2, 16, 20), "v": floats(1, 2, 20, 16)}
    (alone,) = in_int16(model, feed | {"q": feed["q"][:, :, :1].copy()})
    assert np.array_equal(alone, in_int16(model, feed)[0][:, :, :1])


def test_an_unknown_precision_is_refused_by_name():
    graph = Graph(x=[1])
    with pytest.raises(Exception, match=r"precision.*f32 or int16"):
        lanewise.onnxruntime.session(graph.model(graph.Relu("x")), precision="bf16")
