"""Odd files, empty tensors, untrue shapes and extreme constants. The engine's answer is right."""

import lanewise.onnxruntime
import numpy as np
import onnx
import onnxruntime
import pytest
from graphs import Graph, assert_agrees, assert_close, floats, nodes_left, on_cpu
from helpers import unaligned
from onnx import TensorProto

FLT_MAX = float(np.finfo(np.float32).max)
COUNTING = {"kernel_shape": [5], "strides": [5], "count_include_pad": 1}


def full(value, *shape):
    return np.full(shape, value, np.float32)


def run(model, **feed):
    return lanewise.onnxruntime.session(model).run(None, feed)[0]


def with_external_data(model, folder):
    options = {"save_as_external_data": True, "location": "weights", "size_threshold": 100}
    onnx.save(onnx.ModelProto.FromString(model), folder / "model.onnx", **options)
    return folder / "model.onnx"


@pytest.mark.parametrize("operator", ["If", "Loop"])
@pytest.mark.parametrize(
    "node, shapes",
    [
        ("LayerNormalization", [(256,), (256,)]),
        ("Gemm", [(256, 256), (256,)]),
        ("MatMul", [(256, 256)]),
        ("Conv", [(256, 256, 1), (256,)]),
    ],
)
def test_a_subgraph_reads_its_outer_graphs_external_weights(operator, node, shapes, tmp_path):
    x = full(0, 1, 256, 1) if node == "Conv" else full(0, 1, 256)
    g = Graph(x=list(x.shape), flag=(TensorProto.BOOL, []))
    weights = [g.name_of(full(7, *shape)) for shape in shapes]
    carried = {"turn": (TensorProto.INT64, []), "on": (TensorProto.BOOL, [])}
    inner, other = Graph(prefix="a", **(carried if operator == "Loop" else {})), Graph(prefix="b")
    body = inner.proto(getattr(inner, node)("x", *weights))
    if operator == "If":
        y = g.If("flag", then_branch=body, else_branch=other.proto(other.Atan("x")))
    else:
        body.node.append(onnx.helper.make_node("Identity", ["on"], ["still_on"]))
        body.output.insert(0, onnx.helper.make_tensor_value_info("still_on", TensorProto.BOOL, []))
        y = g.Loop(2, "flag", body=body)
    result = run(with_external_data(g.model(y), tmp_path), x=x, flag=np.array(True))
    assert result.size >= 256 and (result == (0 if node == "MatMul" else 7)).all()


def test_a_weights_file_that_is_one_byte_short_is_refused(tmp_path):
    g = Graph(x=[1, 256])
    path = with_external_data(g.model(g.Gemm("x", full(0, 256, 256), full(7, 256))), tmp_path)
    assert (run(path, x=floats(1, 256)) == 7).all()
    (tmp_path / "weights").write_bytes((tmp_path / "weights").read_bytes()[:-1])
    with pytest.raises(Exception, match="(?i)external|file"):
        lanewise.onnxruntime.session(path)


def test_weights_inputs_and_outputs_at_odd_addresses(tmp_path):
    g = Graph(x=[2, 33], at=(TensorProto.INT64, [2]))
    rows = g.Cast(g.Gather(np.ones((33, 33), np.int8), "at"), to=TensorProto.FLOAT)
    path = with_external_data(g.model(g.MatMul(g.Add("x", rows), floats(33, 40))), tmp_path)
    assert nodes_left(path) == {}
    x, at, y = unaligned(floats(2, 33)), unaligned(np.array([3, 4])), unaligned(full(0, 2, 40))
    session = lanewise.onnxruntime.session(path)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_cpu_input("at", at)
    binding.bind_output(session.get_outputs()[0].name, "cpu", 0, np.float32, y.shape, y.ctypes.data)
    session.run_with_iobinding(binding)
    assert_close([y], on_cpu(path).run(None, {"x": x, "at": at}))


@pytest.mark.parametrize(
    "product, steps, expected",
    [
        (2, [("Add", -2.0), ("Mul", FLT_MAX)], 0),
        (1000001, [("Add", -1e6), ("Mul", 0.1)], np.float32(0.1)),
        (1 + 2**-23, [("Add", -1.0), ("Mul", 3e6)], np.float32(3e6 * 2**-23)),
        (0.75, [("Add", 1.5 * 2**23), ("Add", -1.5 * 2**23)], 1),
        (1, [("Mul", -1.0), ("Add", 1.0), ("Add", 1e-8)], np.float32(1e-8)),
        (1 + 2**-23, [("Add", -1.0), ("Mul", 3.0)], 3 * 2**-23),
        (2, [("Add", -np.float32([2, 2, 2, 2 + 1e6])), ("Mul", np.float32([1e38, 1, 2, 0]))], 0),
        (2**-100, [("Mul", 2.0**100), ("Mul", 2.0**100)], 2**100),
        (2**100, [("Mul", 2.0**-100), ("Mul", 2.0**-100)], 2**-100),
    ],
)
def test_constants_merge_only_where_nothing_is_lost(product, steps, expected):
    g = Graph(x=["n", "t", 1])
    y = g.MatMul("x", full(1, 1, 4))
    for operator, constant in steps:
        y = getattr(g, operator)(y, constant)
    assert nodes_left(g.model(y)) == {}
    assert (run(g.model(y), x=full(product, 1, 1, 1)) == expected).all()


@pytest.mark.parametrize("mean, epsilon", [(3.3, 1e-12), (1000.1, 1e-5)])
def test_batch_norm_of_a_constant_channel_is_zero(mean, epsilon):
    g, zeros = Graph(x=[1, 4, 3, 3]), full(0, 4)
    y = g.BatchNormalization("x", full(1, 4), zeros, full(mean, 4), zeros, epsilon=epsilon)
    assert nodes_left(g.model(y)) == {}
    assert not run(g.model(y), x=full(mean, 1, 4, 3, 3)).any()


def test_an_alpha_of_0_lets_a_nan_through():
    g, x = Graph(x=[2, 2]), np.float32([[np.inf, 1], [1, 1]])
    model = g.model(g.Gemm("x", "x", full(7, 2), alpha=0.0))
    np.testing.assert_array_equal(run(model, x=x), on_cpu(model).run(None, {"x": x})[0])


def test_a_mask_keeps_its_hole():
    g, mask = Graph(x=[1, 64, 32, 32]), full(1, 1, 64, 32, 32)
    mask[..., 9:20, 9:20] = 0
    model = g.model(g.Conv("x", full(1, 64, 64, 3, 3), pads=[1] * 4))
    assert np.array_equal(run(model, x=mask), on_cpu(model).run(None, {"x": mask})[0])


def stale(g, shape):
    return g.declare(g.Atan("x"), shape)


def spelt_out_norm(g, x, first, second):
    centred = g.Sub(x, g.ReduceMean(x, axes=[first]))
    variance = g.ReduceMean(g.Pow(centred, 2.0), axes=[second])
    return g.Mul(g.Div(centred, g.Sqrt(g.Add(variance, 1e-5))), floats(4))


def attention(g, x, axis):
    return g.MatMul(g.Softmax(g.Mul(g.MatMul(x, x), 0.5), axis=axis), x)


def batch_norm(g, x):
    return g.BatchNormalization(x, floats(4), floats(4), floats(4), floats(4) + 2)


# What each makes of x, what it declares for x, and the shapes that x then has.
STALE = {
    "output_shape": (
        lambda g, x: g.ConvTranspose(x, floats(4, 4, 3), strides=[2], output_shape=[10]),
        [1, 4, 4],
        [(1, 4, 5), (1, 4, 4)],
    ),
    "pool's scale": (
        lambda g, x: g.Mul(g.MaxPool(x, kernel_shape=[2, 2]), floats(4, 1, 1)),
        [1, 4, 3, 3],
        [(2, 1, 5, 3)],
    ),
    "global pool": (
        lambda g, x: g.Add(g.GlobalMaxPool(x), floats(4, 1, 1)),
        [1, 4, 3, 3],
        [(1, 4, 5), (1, 4, 2, 3, 2)],
    ),
    "mean": (
        lambda g, x: g.Relu(g.ReduceMean(x, axes=[-1, -2])),
        [1, 4, 3, 3],
        [(5, 3), (2, 4, 5), (1, 4, 2, 3, 2)],
    ),
    "norm": (lambda g, x: spelt_out_norm(g, x, 2, 2), [1, 3, 4], [(2, 3, 5, 4), (2, 3, 1)]),
    "norm on two axes": (lambda g, x: spelt_out_norm(g, x, 2, -1), [1, 3, 4], [(2, 3, 5, 4)]),
    "norm's scale": (
        lambda g, x: g.LayerNormalization(floats(3, 4), x),
        [4],
        [(4,), (1,)],
    ),
    "attention": (lambda g, x: attention(g, x, 2), [2, 4, 4], [(2, 3, 4, 4), (2, 1, 3, 4, 4)]),
    "batch norm": (
        lambda g, x: g.Mul(batch_norm(g, x), floats(4, 1, 1)),
        [1, 4, 3, 3],
        [(4, 4, 3), (1, 4, 4, 2, 2)],
    ),
    "dense, batch norm": (
        lambda g, x: batch_norm(g, g.Mul(g.MatMul(x, floats(3, 4)), floats(4))),
        [2, 3],
        [(2, 4, 3)],
    ),
    "dense, bias": (
        lambda g, x: g.Mul(g.MatMul(x, floats(3, 4)), floats(1, 1, 4)),
        [2, 2, 3],
        [(2, 3), (3,)],
    ),
    "weights": (lambda g, x: g.Conv(floats(1, 4, 5), x, kernel_shape=[2]), [4, 4, 2], [(7, 4, 2)]),
}


@pytest.mark.parametrize("name", STALE)
def test_a_declared_inner_shape_is_only_a_hint(name):
    build, declared, shapes = STALE[name]
    g = Graph(x=None)
    model = g.model(g.Softmax(build(g, stale(g, declared)), axis=0))
    assert set(nodes_left(model)) == {"Atan"}
    # The engine's own fusions and its sharing of buffers believe such shapes.
    plain = onnxruntime.SessionOptions()
    plain.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    plain.enable_mem_reuse = False
    ours, theirs = lanewise.onnxruntime.session(model), onnxruntime.InferenceSession(model, plain)
    for feed in [{"x": floats(*shape)} for shape in shapes]:
        assert_close(ours.run(None, feed), theirs.run(None, feed))


# What each makes of x, and its shapes, of which nothing is declared.
UNDECLARED = {
    "alpha 0": (lambda g: g.Gemm("x", "x", floats(300), alpha=0.0, transA=1), [(300, 300)]),
    "gemm of a vector": (lambda g: g.Gemm("x", floats(4, 3), floats(3)), [(4,), (2, 4)]),
    "turned vector": (lambda g: g.Gemm("x", floats(1, 3), transA=1), [(4,)]),
    "padded conv": (
        lambda g: g.Relu(g.Conv("x", floats(4, 4, 1, 1), floats(4), pads=[1] * 4)),
        [(1, 4, 0, 3), (0, 4, 2, 2)],
    ),
    "concat": (lambda g: g.Concat("x", floats(0, 5), "x", axis=0), [(0, 3), (2, 5)]),
    "squeeze": (lambda g: g.Softmax(g.Squeeze("x", [1, 1, -2])), [(2, 1, 3)]),
    "nine axes": (
        lambda g: g.LayerNormalization(
            g.Relu(g.Add(g.Transpose("x"), "x")), floats(2), epsilon=0.1
        ),
        [(2,) * 9, (2, 3, 1, 2, 2, 2, 2, 1, 3, 2)],
    ),
    "batch norm of a vector": (lambda g: g.BatchNormalization("x", *[full(2, 1)] * 4), [(5,)]),
    "overhang": (
        lambda g: g.AveragePool("x", kernel_shape=[3], strides=[3], count_include_pad=1),
        [(1, 8, 2), (1, 8, 7), (0, 8, 1)],
    ),
}


@pytest.mark.parametrize("name", UNDECLARED)
def test_what_it_takes_it_runs(name):
    build, shapes = UNDECLARED[name]
    g = Graph(x=None)
    assert_agrees(g.model(build(g)), *[{"x": floats(*shape)} for shape in shapes])


def test_the_mean_of_an_empty_image():
    g = Graph(x=["n", "c", "h", "w"])
    model = g.model(g.ReduceMean("x", axes=[2, 3]))
    assert_agrees(model, {"x": floats(2, 4, 0, 3)}, {"x": floats(2, 0, 1, 3)})


@pytest.mark.parametrize(
    "opset, node",
    [
        (17, lambda g: g.Conv("x", full(1, 1, 1, 1), strides=[4], auto_pad="SAME_UPPER")),
        (17, lambda g: g.MaxPool("x", kernel_shape=[2], dilations=[2], auto_pad="SAME_UPPER")),
        (17, lambda g: g.MaxPool("x", kernel_shape=[2], dilations=[2], pads=[1, 1])),
        (17, lambda g: g.AveragePool("x", ceil_mode=1, **COUNTING)),
        (19, lambda g: g.AveragePool("x", **COUNTING)),
    ],
)
def test_where_the_engine_departs_from_onnx_it_keeps_the_node(opset, node):
    g = Graph(opset, x=[1, 1, "w"])
    (reason,) = nodes_left(g.model(node(g))).values()
    assert "disagree" in reason


def test_a_gemm_of_three_axes_is_an_error_as_in_the_engine():
    g = Graph(x=None)
    with pytest.raises(Exception, match="too many axes"):
        run(g.model(g.Gemm("x", floats(4, 3))), x=floats(2, 2, 4))


def test_the_report_keeps_what_was_taken_before_a_function_was_expanded():
    g = Graph(18, x=[2, 4])
    report = lanewise.onnxruntime.report(
        g.model(g.MatMul(g.CenterCropPad(g.MatMul("x", floats(4, 4)), [2, 4]), floats(4, 4)))
    )
    assert [each.operator for each in report if each.is_taken] == ["MatMul", "MatMul"]
    assert report[0].is_taken and report[-1].is_taken and len(report) > 3


def test_the_report_tells_apart_branches_with_the_same_names():
    g = Graph(x=[2, 4], flag=(TensorProto.BOOL, []))
    yes, no = Graph(prefix="a"), Graph(prefix="a")
    branches = [yes.proto(yes.Asin("x")), no.proto(no.Acos("x"))]
    for branch in branches:
        branch.node[0].output[0] = branch.output[0].name = "y"
    model = g.model(g.If("flag", then_branch=branches[0], else_branch=branches[1]))
    assert set(nodes_left(model)) == {"If", "Asin", "Acos"}


def test_another_providers_nodes_are_its_own():
    g, options = Graph(x=[2, 4]), onnxruntime.SessionOptions()
    cpu = [each for each in onnxruntime.get_ep_devices() if each.ep_name == "CPUExecutionProvider"]
    options.add_provider_for_devices(cpu[:1], {})
    (node,) = lanewise.onnxruntime.report(g.model(g.MatMul("x", floats(4, 4))), options=options)
    assert (node.is_taken, node.reason) == (False, "CPUExecutionProvider has it")


def test_a_model_that_is_wholly_taken_needs_no_cpu_provider():
    def open_alone(model):
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        return lanewise.onnxruntime.session(model, options=options)

    g = Graph(x=[2, 4])
    y = g.MatMul("x", full(1, 4, 4))
    assert (open_alone(g.model(y)).run(None, {"x": full(1, 2, 4)})[0] == 4).all()
    with pytest.raises(Exception, match="fallback"):
        open_alone(g.model(g.Atan(y)))


def test_a_masks_lowest_float_stays_low_as_an_integer():
    g = Graph(x=[3])
    model = g.model(g.Cast("x", to=TensorProto.INT32), kind=TensorProto.INT32)
    assert run(model, x=np.float32([-FLT_MAX, -2.5, 7])).tolist() == [-(2**31), -2, 7]
