"""Small models written as Python expressions, and running them with and without the plugin."""

import json
from pathlib import Path

import lanewise.onnxruntime
import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

random = np.random.default_rng(0)
onnxruntime.set_default_logger_severity(4)


def floats(*shape):
    return random.uniform(-1, 1, shape).astype(np.float32)


class Graph:
    """graph.Relu(x) adds a node and returns its output. Arrays and numbers become constants."""

    def __init__(self, opset=17, prefix="", **inputs):
        self.opset, self.prefix, self.nodes, self.constants = opset, prefix, [], []
        self.inputs, self.hints = [], []
        for name, shape in inputs.items():
            kind, shape = shape if isinstance(shape, tuple) else (TensorProto.FLOAT, shape)
            self.inputs.append(helper.make_tensor_value_info(name, kind, shape))

    def name_of(self, operand):
        if isinstance(operand, str):
            return operand
        array = np.asarray(operand, np.float32 if isinstance(operand, float) else None)
        self.constants.append(
            numpy_helper.from_array(array, f"{self.prefix}c{len(self.constants)}")
        )
        return self.constants[-1].name

    def __getattr__(self, operator):
        def add(*operands, **attributes):
            output = f"{self.prefix}{operator}{len(self.nodes)}"
            inputs = [self.name_of(each) for each in operands]
            self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
            return output

        return add

    def declare(self, name, shape):
        """An inner value's shape, which need not be true."""
        self.hints.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
        return name

    def proto(self, *outputs, kind=TensorProto.FLOAT):
        results = [helper.make_tensor_value_info(name, kind, None) for name in outputs]
        return helper.make_graph(
            self.nodes, "test", self.inputs, results, self.constants, value_info=self.hints
        )

    def model(self, *outputs, kind=TensorProto.FLOAT):
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(
            self.proto(*outputs, kind=kind), opset_imports=opsets, ir_version=10
        ).SerializeToString()


TAKES_SUBGRAPHS = int(onnxruntime.__version__.split(".")[1]) >= 26


def on_cpu(model, **settings):
    return onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"], **settings)


def configured(**entries):
    """An entry's first underscore stands for its dot."""
    options = onnxruntime.SessionOptions()
    for key, value in entries.items():
        options.add_session_config_entry(key.replace("_", ".", 1), str(value))
    return options


def compiled(model, path, embeds=False, **settings):
    """Opens a model, and saves it compiled."""
    options = configured(
        ep_context_enable=1, ep_context_file_path=path, ep_context_embed_mode=int(embeds)
    )
    return lanewise.onnxruntime.session(model, options=options, **settings)


def nodes_left(model):
    return {
        each.operator: each.reason
        for each in lanewise.onnxruntime.report(model)
        if not each.is_taken
    }


def assert_close(actual, expected, share=1e-4):
    for ours, theirs in zip(actual, expected, strict=True):
        assert ours.shape == theirs.shape
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=share * np.abs(theirs).max(initial=0))


def assert_agrees(model, *feeds, left=(), share=1e-4, **settings):
    """Checks which operators the plugin leaves, and its results on each feed in turn."""
    assert set(nodes_left(model)) == set(left)
    ours, theirs = lanewise.onnxruntime.session(model, threads=2), on_cpu(model, **settings)
    for feed in feeds:
        before = {name: array.copy() for name, array in feed.items()}
        assert_close(ours.run(None, feed), theirs.run(None, feed), share)
        assert all(np.array_equal(before[name], feed[name]) for name in feed)


def profiling(folder):
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    return options


def providers_that_ran(session):
    """One for each node, by the engine's own profile, so that it does not rest on our word."""
    events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [event for event in events if "provider" in event.get("args", {})]
    return list({event["name"]: event["args"]["provider"] for event in nodes}.values())


def with_constants(model, constants):
    result = onnx.ModelProto.FromString(model.SerializeToString())
    for each in [each for each in result.graph.input if each.name in constants]:
        result.graph.input.remove(each)
        result.graph.initializer.append(
            numpy_helper.from_array(np.asarray(constants[each.name]), each.name)
        )
    return result
