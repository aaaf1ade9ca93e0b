"""Writes a MobileNetV2-like ONNX graph as LiteRT's own converter would: channels last, and with
each activation inside the operator before it. Anything else raises NotImplementedError."""

import collections
from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
import onnx
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Operator, Activation = schema.BuiltinOperator, schema.ActivationFunctionType
CLIPS = {(0, 6): Activation.RELU6, (0, np.inf): Activation.RELU, (-1, 1): Activation.RELU_N1_TO_1}


def _make(kind: str, **fields: Any) -> Any:
    """Earlier releases' classes take no arguments."""
    made = getattr(schema, f"{kind}T")()
    vars(made).update(fields)
    return made


def _require(condition: object, node: onnx.NodeProto, what: str) -> None:
    if not condition:
        raise NotImplementedError(f"its {node.op_type} {node.output[0]} {what}")


class _Writer:
    def __init__(self, graph: onnx.GraphProto, input_shape: Sequence[int]) -> None:
        self.constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
        self.readers = collections.Counter(name for node in graph.node for name in node.input)
        self.readers.update(each.name for each in graph.output)
        self.tensors: list[Any] = []
        self.buffers = [_make("Buffer")]
        self.operators: list[Any] = []
        self.codes: list[int] = []
        self.values = {graph.input[0].name: self.tensor([input_shape[i] for i in (0, 2, 3, 1)])}
        self.unfused: dict[str, Any] = {}  # The options that can still take an activation.

    def tensor(self, shape: Sequence[int], kind: int = schema.TensorType.FLOAT32) -> int:
        name = f"tensor_{len(self.tensors)}"
        self.tensors.append(_make("Tensor", shape=list(shape), type=kind, name=name))
        return len(self.tensors) - 1

    def constant(self, array: NDArray[Any]) -> int:
        is_float = array.dtype == np.float32
        index = self.tensor(
            array.shape, getattr(schema.TensorType, "FLOAT32" if is_float else "INT32")
        )
        data = array.astype("<f4" if is_float else "<i4").tobytes()
        self.tensors[index].buffer = len(self.buffers)
        self.buffers.append(_make("Buffer", data=np.frombuffer(data, np.uint8)))
        return index

    def operand(self, node: onnx.NodeProto, place: int, rank: int = 0) -> tuple[int, list[int]]:
        _require(node.input[place] in self.values, node, "has a constant operand")
        index = self.values[node.input[place]]
        _require(rank in (0, len(self.tensors[index].shape)), node, f"needs {rank} axes")
        return index, self.tensors[index].shape

    def parameter(self, node: onnx.NodeProto, place: int, default: Any = None) -> NDArray[Any]:
        if place >= len(node.input) or not node.input[place]:
            return np.asarray(default, np.float32)
        _require(node.input[place] in self.constants, node, "has a parameter that is not constant")
        return self.constants[node.input[place]]

    def emit(self, code: int, inputs: list[int], shape: list[int], kind: str, **fields: Any) -> int:
        if code not in self.codes:
            self.codes.append(code)
        output = self.tensor(shape)
        operator = _make(
            "Operator", opcodeIndex=self.codes.index(code), inputs=inputs, outputs=[output]
        )
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
        operator.builtinOptions = _make(kind, **fields)
        self.operators.append(operator)
        return output

    def add(self, node: onnx.NodeProto) -> None:
        attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        if node.op_type == "Constant":
            _require("value" in attributes, node, "is not a tensor")
            self.constants[node.output[0]] = numpy_helper.to_array(attributes["value"])
        elif node.op_type == "Identity":  # PyTorch's exporter shares equal weights this way.
            self.constants[node.output[0]] = self.parameter(node, 0)
        else:
            self.values[node.output[0]] = OPERATORS[node.op_type](self, node, attributes)
            if node.op_type in ("Conv", "Add", "Gemm") and self.readers[node.output[0]] == 1:
                self.unfused[node.output[0]] = self.operators[-1].builtinOptions

    def conv(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> int:
        x, (batch, *image, channels) = self.operand(node, 0, 4)
        weight = self.parameter(node, 1)
        groups = attributes.get("group", 1)
        _require(groups in (1, channels), node, "is grouped, but not depthwise")
        _require(attributes.get("auto_pad", b"NOTSET") == b"NOTSET", node, "has auto_pad")
        strides, dilations = (attributes.get(name, [1, 1]) for name in ("strides", "dilations"))
        pads = np.reshape(attributes.get("pads", [0] * 4), (2, 2)).T
        spans = (np.array(weight.shape[2:]) - 1) * dilations + 1
        padded = image + pads.sum(axis=1)
        size = (padded - spans) // strides + 1
        same = np.maximum((np.array(image) - 1) // strides * strides + spans - image, 0)
        is_same = np.array_equal(pads.T, [same // 2, same - same // 2])
        if pads.any() and not is_same:
            # PyTorch pads a strided layer on the other side. XNNPACK folds this into the layer.
            amounts = self.constant(np.array([[0, 0], *pads, [0, 0]]))
            x = self.emit(Operator.PAD, [x, amounts], [batch, *padded, channels], "PadOptions")
        fields = {
            "padding": schema.Padding.SAME if pads.any() and is_same else schema.Padding.VALID
        }
        fields |= {"strideH": strides[0], "strideW": strides[1]}
        fields |= {"dilationHFactor": dilations[0], "dilationWFactor": dilations[1]}
        code, kind, order = Operator.CONV_2D, "Conv2DOptions", (0, 2, 3, 1)
        if groups > 1:
            code, kind, order = Operator.DEPTHWISE_CONV_2D, "DepthwiseConv2DOptions", (1, 2, 3, 0)
            fields["depthMultiplier"] = len(weight) // channels
        bias = self.parameter(node, 2, np.zeros(len(weight)))
        inputs = [x, self.constant(weight.transpose(order)), self.constant(bias)]
        return self.emit(code, inputs, [batch, *size, len(weight)], kind, **fields)

    def activation(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> int:
        low = self.parameter(
            node, 1, attributes.get("min", 0 if node.op_type == "Relu" else -np.inf)
        )
        high = self.parameter(node, 2, attributes.get("max", np.inf))
        _require((low.item(), high.item()) in CLIPS, node, "has bounds that LiteRT cannot fuse")
        _require(node.input[0] in self.unfused, node, "cannot be fused with the node before it")
        self.unfused[node.input[0]].fusedActivationFunction = CLIPS[low.item(), high.item()]
        return self.values[node.input[0]]

    def sum(self, node: onnx.NodeProto, _: dict[str, Any]) -> int:
        (a, shape), (b, other) = self.operand(node, 0), self.operand(node, 1)
        _require(shape == other, node, "broadcasts")
        return self.emit(Operator.ADD, [a, b], shape, "AddOptions")

    def mean(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> int:
        x, (batch, _, _, channels) = self.operand(node, 0, 4)
        if node.op_type == "ReduceMean":
            axes = self.parameter(node, 1, attributes.get("axes", []))
            _require(sorted(axes % 4) == [2, 3], node, "is not over the image")
        keeps = bool(attributes.get("keepdims", 1))
        shape = [batch, 1, 1, channels] if keeps else [batch, channels]
        inputs = [x, self.constant(np.array([1, 2]))]
        return self.emit(Operator.MEAN, inputs, shape, "ReducerOptions", keepDims=keeps)

    def flatten(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> int:
        x, (batch, *image, channels) = self.operand(node, 0)
        _require(attributes.get("axis", 1) == 1 and set(image) <= {1}, node, "is not of one pixel")
        shape = [batch, channels]
        inputs = [x, self.constant(np.array(shape))]
        return self.emit(Operator.RESHAPE, inputs, shape, "ReshapeOptions", newShape=shape)

    def gemm(self, node: onnx.NodeProto, attributes: dict[str, Any]) -> int:
        x, (batch, _) = self.operand(node, 0, 2)
        is_plain = attributes.get("alpha", 1) == attributes.get("beta", 1) == 1
        _require(is_plain and not attributes.get("transA"), node, "is not a plain dense layer")
        weight = self.parameter(node, 1) if attributes.get("transB") else self.parameter(node, 1).T
        bias = self.parameter(node, 2, np.zeros(len(weight)))
        _require(bias.shape == (len(weight),), node, "has no plain bias")
        inputs = [x, self.constant(weight), self.constant(bias)]
        shape = [batch, len(weight)]
        return self.emit(Operator.FULLY_CONNECTED, inputs, shape, "FullyConnectedOptions")


OPERATORS = {
    "Conv": _Writer.conv,
    "Clip": _Writer.activation,
    "Relu": _Writer.activation,
    "Add": _Writer.sum,
    "GlobalAveragePool": _Writer.mean,
    "ReduceMean": _Writer.mean,
    "Flatten": _Writer.flatten,
    "Gemm": _Writer.gemm,
}


def to_tflite(graph: onnx.GraphProto, input_shape: Sequence[int]) -> bytes:
    """`input_shape` is ONNX's, with channels first. The result takes them last."""
    if unknown := {node.op_type for node in graph.node} - {"Constant", "Identity", *OPERATORS}:
        raise NotImplementedError(f"the writer lacks {', '.join(sorted(unknown))}")
    if (len(graph.input), len(graph.output), len(input_shape)) != (1, 1, 4):
        raise NotImplementedError("the writer needs one image in, and one tensor out")
    writer = _Writer(graph, input_shape)
    for node in graph.node:
        writer.add(node)
    subgraph = _make("SubGraph", tensors=writer.tensors, operators=writer.operators)
    subgraph.inputs, subgraph.outputs = [0], [writer.values[graph.output[0].name]]
    codes = [
        _make("OperatorCode", builtinCode=code, deprecatedBuiltinCode=code) for code in writer.codes
    ]
    model = _make(
        "Model", version=3, operatorCodes=codes, subgraphs=[subgraph], buffers=writer.buffers
    )
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())
