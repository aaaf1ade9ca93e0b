"""A model with its inputs, and the ways of running it."""

import copy
from dataclasses import dataclass, field

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

Level = onnxruntime.GraphOptimizationLevel


def subgraphs_of(node):
    return [each.g for each in node.attribute if each.HasField("g")]


def graphs_within(graph):
    yield graph
    for node in graph.node:
        for inner in subgraphs_of(node):
            yield from graphs_within(inner)


def reads_of(node):
    """Its inputs, and what its subgraphs take from outside."""
    names = [name for name in node.input if name]
    for graph in subgraphs_of(node):
        own = {each.name for each in [*graph.input, *graph.initializer]}
        own |= {name for inner in graph.node for name in inner.output}
        names += [name for inner in graph.node for name in reads_of(inner) if name not in own]
    return list(dict.fromkeys(names))


def declare(name, array, shape=None):
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), shape)


def model_of(graph, opset):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


def on_engine(model, level):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.graph_optimization_level = 1, level
    return onnxruntime.InferenceSession(
        model, options, providers=["CPUExecutionProvider"], enable_fallback=False
    )


def agree(actual, expected, share):
    """Within a share of the largest ordinary number, or of 1."""
    if actual.shape != expected.shape or actual.dtype != expected.dtype:
        return False
    if expected.dtype.kind != "f":
        return np.array_equal(actual, expected)
    sizes = np.abs(expected)
    room = share * sizes.max(initial=1, where=sizes < 1e30)
    with np.errstate(all="ignore"):
        is_near = (np.abs(actual - expected) <= room) | (actual == expected)
    return bool((is_near | (np.isnan(actual) & np.isnan(expected))).all())


@dataclass
class Case:
    graph: onnx.GraphProto
    opset: int
    feeds: list
    settings: dict = field(default_factory=dict)  # For lanewise.onnxruntime.session.
    external: dict = field(default_factory=dict)  # Weights in a file, and the gap before each.
    is_unaligned: bool = False  # Its input arrays.
    is_compiled: bool = False  # It is saved with ep.context_enable, and opened again.
    coarse: set = field(default_factory=set)  # Outputs that round to 8 bits, or whose inputs do.

    def copy(self):
        return copy.deepcopy(self)

    def save(self, folder):
        model, data = model_of(self.graph, self.opset), bytearray()
        for graph in graphs_within(model.graph):
            for tensor in graph.initializer:
                if tensor.name not in self.external:
                    continue
                data += bytes(self.external[tensor.name])
                onnx.external_data_helper.set_external_data(
                    tensor, "weights.bin", len(data), len(tensor.raw_data)
                )
                data += tensor.raw_data
                tensor.ClearField("raw_data")
        if self.external:
            # An earlier session may still have the old file mapped.
            (folder / "weights.bin").unlink(missing_ok=True)
            (folder / "weights.bin").write_bytes(data)
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        return folder / "model.onnx"

    def describe(self):
        graph = copy.deepcopy(self.graph)
        for inner in graphs_within(graph):
            for tensor in inner.initializer:
                array = numpy_helper.to_array(tensor)
                tensor.ClearField("raw_data")
                if array.size <= 6 and array.dtype.name in ("float32", "int64"):
                    target = tensor.float_data if array.dtype.kind == "f" else tensor.int64_data
                    target.extend(array.flat)
        runs = [
            {
                name: array.shape if array.dtype.kind == "f" else array.tolist()
                for name, array in feed.items()
            }
            for feed in self.feeds
        ]
        facts = {
            "opset": self.opset,
            "runs": runs,
            "settings": self.settings,
            "external weights": self.external,
            "unaligned inputs": self.is_unaligned,
            "compiled": self.is_compiled,
        }
        lines = [f"{name}: {value}" for name, value in facts.items() if value]
        return "\n".join([onnx.printer.to_text(graph), *lines])
