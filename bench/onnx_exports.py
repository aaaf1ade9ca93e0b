"""Published weights as ONNX graphs, with the nodes that PyTorch's exporter writes at opset 17."""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

Tensors = dict[str, NDArray[Any]]

HEADS, WIDTH, LAYERS = 12, 768, 12
IMAGE = helper.make_tensor_value_info("image", TensorProto.FLOAT, ["batch", 3, 224, 224])


class GraphBuilder:
    def __init__(self, weights: Tensors) -> None:
        self.weights = dict(weights)
        self.nodes: list[onnx.NodeProto] = []

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def constant(self, value: Any, dtype: Any = np.float32) -> str:
        name = f"constant_{len(self.weights)}"
        self.weights[name] = np.array(value, dtype)
        return name

    def reshape(self, x: str, *sizes: int) -> str:
        return self.add("Reshape", x, self.constant(sizes, np.int64))

    def conv(self, x: str, name: str, norm: str, stride: int = 1) -> str:
        pad = self.weights[f"{name}.weight"].shape[2] // 2
        y = self.add("Conv", x, f"{name}.weight", strides=[stride] * 2, pads=[pad] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return self.add("BatchNormalization", y, *(f"{norm}.{part}" for part in parts))

    def linear(self, x: str, name: str) -> str:
        weight = self.constant(self.weights[f"{name}.weight"].T)
        return self.add("Add", f"{name}.bias", self.add("MatMul", x, weight))

    def norm(self, x: str, name: str) -> str:
        parts = ("weight", "bias") if f"{name}.bias" in self.weights else ("gamma", "beta")
        parameters = (f"{name}.{part}" for part in parts)
        return self.add("LayerNormalization", x, *parameters, axis=-1, epsilon=1e-12)

    def attention(self, x: str, projections: str, output: str, mask: str = "") -> str:
        def heads(part: str, *order: int) -> str:
            y = self.reshape(self.linear(x, f"{projections}.{part}"), 0, 0, HEADS, WIDTH // HEADS)
            return self.add("Transpose", y, perm=order)

        scores = self.add("MatMul", heads("query", 0, 2, 1, 3), heads("key", 0, 2, 3, 1))
        scores = self.add("Div", scores, self.constant(np.sqrt(WIDTH // HEADS)))
        weights = self.add("Softmax", self.add("Add", scores, mask) if mask else scores, axis=-1)
        y = self.add("MatMul", weights, heads("value", 0, 2, 1, 3))
        y = self.reshape(self.add("Transpose", y, perm=[0, 2, 1, 3]), 0, 0, WIDTH)
        return self.linear(y, output)

    def feed_forward(self, x: str, layer: str) -> str:
        y = self.linear(x, f"{layer}.intermediate.dense")
        erf = self.add("Erf", self.add("Div", y, self.constant(np.sqrt(2))))
        y = self.add("Mul", y, self.add("Add", erf, self.constant(1)))
        return self.linear(self.add("Mul", y, self.constant(0.5)), f"{layer}.output.dense")

    def model(
        self, inputs: list[onnx.ValueInfoProto], output: str, shape: list[int | str] | None
    ) -> onnx.ModelProto:
        used = {name for node in self.nodes for name in node.input}
        graph = helper.make_graph(
            self.nodes,
            "model",
            inputs,
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, shape)],
            [numpy_helper.from_array(x, name) for name, x in self.weights.items() if name in used],
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def resnet50(weights: Tensors) -> onnx.ModelProto:
    graph = GraphBuilder(weights)
    add, conv = graph.add, graph.conv
    x = add("Relu", conv("image", "conv1", "bn1", 2))
    x = add("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage, blocks in enumerate((3, 4, 6, 3), 1):
        for index in range(blocks):
            block, stride = f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1
            y = add("Relu", conv(x, f"{block}.conv1", f"{block}.bn1"))
            y = add("Relu", conv(y, f"{block}.conv2", f"{block}.bn2", stride))
            y = conv(y, f"{block}.conv3", f"{block}.bn3")
            if index == 0:
                x = conv(x, f"{block}.downsample.0", f"{block}.downsample.1", stride)
            x = add("Relu", add("Add", y, x))
    x = add("Gemm", add("Flatten", add("GlobalAveragePool", x)), "fc.weight", "fc.bias", transB=1)
    return graph.model([IMAGE], x, ["batch", 1000])


def bert(weights: Tensors) -> onnx.ModelProto:
    graph = GraphBuilder(weights)
    add, constant = graph.add, graph.constant
    table = "bert.embeddings.{}_embeddings.weight".format
    tokens = add("Shape", "input_ids", start=1)
    x = add("Gather", table("word"), "input_ids")
    x = add("Add", x, add("Gather", table("token_type"), "token_type_ids"))
    x = add("Add", x, add("Slice", table("position"), constant([0], np.int64), tokens))
    x = graph.norm(x, "bert.embeddings.LayerNorm")
    mask = add("Unsqueeze", "attention_mask", constant([1, 2], np.int64))
    mask = add("Sub", constant(1), add("Cast", mask, to=TensorProto.FLOAT))
    mask = add("Mul", mask, constant(np.finfo(np.float32).min))
    for layer in (f"bert.encoder.layer.{i}" for i in range(LAYERS)):
        y = graph.attention(x, f"{layer}.attention.self", f"{layer}.attention.output.dense", mask)
        x = graph.norm(add("Add", y, x), f"{layer}.attention.output.LayerNorm")
        x = graph.norm(add("Add", graph.feed_forward(x, layer), x), f"{layer}.output.LayerNorm")
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "tokens"])
        for name in ("input_ids", "attention_mask", "token_type_ids")
    ]
    return graph.model(inputs, x, ["batch", "tokens", WIDTH])


def vit(weights: Tensors) -> onnx.ModelProto:
    graph = GraphBuilder(weights)
    add, constant = graph.add, graph.constant
    patches = "vit.embeddings.patch_embeddings.projection"
    x = add("Conv", "image", f"{patches}.weight", f"{patches}.bias", strides=[16, 16])
    x = add("Transpose", graph.reshape(x, 0, 0, -1), perm=[0, 2, 1])
    sizes = add("Concat", add("Shape", "image", end=1), constant([1, 1], np.int64), axis=0)
    x = add("Concat", add("Expand", "vit.embeddings.cls_token", sizes), x, axis=1)
    x = add("Add", x, "vit.embeddings.position_embeddings")
    for layer in (f"vit.encoder.layer.{i}" for i in range(LAYERS)):
        y = graph.norm(x, f"{layer}.layernorm_before")
        y = graph.attention(y, f"{layer}.attention.attention", f"{layer}.attention.output.dense")
        x = add("Add", y, x)
        x = add("Add", graph.feed_forward(graph.norm(x, f"{layer}.layernorm_after"), layer), x)
    x = add("Gather", graph.norm(x, "vit.layernorm"), constant(0, np.int64), axis=1)
    x = add("Gemm", x, "classifier.weight", "classifier.bias", transB=1)
    return graph.model([IMAGE], x, ["batch", 1000])
