"""Outputs that the caller binds to the memory of inputs."""

import lanewise.onnxruntime
import numpy as np
import onnx
import pytest
from graphs import Graph, assert_close, floats, on_cpu
from onnx import TensorProto


def assert_agrees_in_place(model, feed, targets):
    """`targets` names the input that each output goes over, if any."""
    expected = on_cpu(model).run(None, feed)
    session = lanewise.onnxruntime.session(model)
    binding = session.io_binding()
    for name, array in feed.items():
        binding.bind_cpu_input(name, array)
    arrays = [feed.get(name, np.empty_like(y)) for name, y in zip(targets, expected, strict=True)]
    for each, y in zip(session.get_outputs(), arrays, strict=True):
        binding.bind_output(each.name, "cpu", 0, y.dtype.type, y.shape, y.ctypes.data)
    session.run_with_iobinding(binding)
    assert_close(arrays, expected)


@pytest.mark.parametrize(
    "outputs",
    [
        lambda g: [
            g.Concat(g.Slice("x", [1], [8], [0]), g.Slice("y", [0], [1], [0]), axis=0),
            g.Softmax("x"),
        ],
        lambda g: [g.Tanh(g.Add(g.MatMul("x", floats(8, 8)), "y")), g.Add("x", "y")],
        lambda g: [g.Softmax("y"), g.Transpose("x")],
    ],
    ids=["sliding cache", "recurrence", "swap"],
)
def test_each_output_goes_over_an_input(outputs):
    g = Graph(x=[8, 8], y=[8, 8])
    assert_agrees_in_place(g.model(*outputs(g)), {"x": floats(8, 8), "y": floats(8, 8)}, "xy")


def test_grouped_query_attention_adds_to_its_cache_where_it_lies():
    feed = {"q": floats(1, 1, 64), "k": floats(1, 1, 32), "v": floats(1, 1, 32)}
    feed |= {name: floats(1, 2, 9, 16) for name in ("keys", "values")}
    feed["keys"][:, :, 5:] = feed["values"][:, :, 5:] = 0
    g = Graph(last=(TensorProto.INT32, [1]), **{name: list(x.shape) for name, x in feed.items()})
    names, outputs = [*feed, "last", g.name_of(np.int32(6))], ["y", "new_keys", "new_values"]
    heads = {"num_heads": 4, "kv_num_heads": 2, "domain": "com.microsoft"}
    g.nodes.append(onnx.helper.make_node("GroupQueryAttention", names, outputs, **heads))
    assert_agrees_in_place(
        g.model(*outputs), feed | {"last": np.int32([5])}, ["", "keys", "values"]
    )
