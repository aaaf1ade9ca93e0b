"""Small models that are hard on a plugin, for their shapes or for the way they are spelt."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper
from onnx_exports import GraphBuilder

Shapes = dict[str, tuple[int, ...]]


@dataclass(frozen=True)
class Cliff:
    build: Callable[[GraphBuilder], str]
    shapes: Shapes  # Of a run. The model leaves its sizes open.
    lists_weights: bool = False  # As inputs too, which older exports do.

    def model(self) -> onnx.ModelProto:
        graph = GraphBuilder({})
        output = self.build(graph)
        declared: dict[str, list[Any]] = {
            name: [None] * len(shape) for name, shape in self.shapes.items()
        }
        if self.lists_weights:
            declared |= {name: list(weights.shape) for name, weights in graph.weights.items()}
        inputs = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
            for name, shape in declared.items()
        ]
        return graph.model(inputs, output, None)

    def feed(self) -> dict[str, NDArray[Any]]:
        random = np.random.default_rng(1)
        return {
            name: random.standard_normal(shape, np.float32) for name, shape in self.shapes.items()
        }


def weights(graph: GraphBuilder, *shape: int) -> str:
    return graph.constant(np.random.default_rng(0).standard_normal(shape, np.float32) / 32)


def attention(graph: GraphBuilder, is_masked: bool = False, is_guarded: bool = False) -> str:
    add, scale = graph.add, graph.constant(64**-0.25)
    keys = add("Mul", add("Transpose", "k", perm=[0, 1, 3, 2]), scale)
    scores = add("MatMul", add("Mul", "q", scale), keys)
    if is_masked:
        start, axis = (graph.constant([each], np.int64) for each in (0, 3))
        scores = add(
            "Add", scores, add("Slice", "mask", start, add("Shape", "k", start=2, end=3), axis)
        )
    shares = add("Softmax", scores, axis=-1)
    if is_guarded:
        shares = add("Where", add("IsNaN", shares), graph.constant(0), shares)
    return add("MatMul", shares, "v")


def shared_weights(graph: GraphBuilder) -> str:
    x, shared = "x", weights(graph, 1024, 1024)
    for i in range(100):
        x = graph.add(
            "Tanh",
            graph.add("Add", graph.add("MatMul", x, shared), graph.constant([i / 100] * 1024)),
        )
    return x


def many_weights(graph: GraphBuilder) -> str:
    x = "x"
    for i in range(6):
        x = graph.add("MatMul", x, weights(graph, 2048 + i, 2049 + i))
    return x


def small_network(graph: GraphBuilder) -> str:
    x = "x"
    for inputs in (3, 64, 64):
        x = graph.add("Relu", graph.add("Conv", x, weights(graph, 64, inputs, 3, 3), pads=[1] * 4))
    return graph.add(
        "MatMul", graph.add("Flatten", graph.add("GlobalAveragePool", x)), weights(graph, 64, 10)
    )


def batch_norm(graph: GraphBuilder) -> str:
    return graph.add("BatchNormalization", "x", *(graph.constant([1, 2, 3]) for _ in range(4)))


def convolution(operator: str, shape: tuple[int, ...], x: tuple[int, ...], **window: Any) -> Cliff:
    return Cliff(lambda graph: graph.add(operator, "x", weights(graph, *shape), **window), {"x": x})


CACHE = dict.fromkeys("kv", (1, 8, 2048, 64))
CLIFFS = {
    "sdpa_decode": Cliff(
        lambda graph: attention(graph, is_masked=True),
        {"q": (1, 8, 1, 64), **CACHE, "mask": (1, 1, 1, 4096)},
    ),
    "nan_guard": Cliff(
        lambda graph: attention(graph, is_guarded=True), {"q": (1, 8, 2048, 64), **CACHE}
    ),
    "shared_keys": Cliff(
        attention, {"q": (1000, 1, 1, 64), **dict.fromkeys("kv", (1, 1, 2048, 64))}
    ),
    "row_plus_rows": Cliff(
        lambda graph: graph.add(
            "Relu", graph.add("Add", graph.add("MatMul", "x", weights(graph, 512, 512)), "y")
        ),
        {"x": (1, 512), "y": (1000, 512)},
    ),
    "shared_weights": Cliff(shared_weights, {"x": (1, 1024)}),
    "many_weights": Cliff(many_weights, {"x": (1, 2048)}),
    "listed_weights": Cliff(small_network, {"x": (1, 3, 32, 32)}, lists_weights=True),
    "listed_matrix": Cliff(
        lambda graph: graph.add("MatMul", "x", weights(graph, 1024, 1024)),
        {"x": (16, 1024)},
        lists_weights=True,
    ),
    "batched_constant": Cliff(
        lambda graph: graph.add("MatMul", "x", weights(graph, 1, 1024, 1024)), {"x": (64, 1, 1024)}
    ),
    "thin_pool": Cliff(
        lambda graph: graph.add("MaxPool", "x", kernel_shape=[2, 2], strides=[2, 2]),
        {"x": (32, 1, 64, 64)},
    ),
    "thin_padded_pool": Cliff(
        lambda graph: graph.add("MaxPool", "x", kernel_shape=[3, 3], pads=[1] * 4),
        {"x": (32, 1, 64, 64)},
    ),
    "thin_batch_norm": Cliff(batch_norm, {"x": (1, 3, 512, 512)}),
    "short_softmax": Cliff(lambda graph: graph.add("Softmax", "x"), {"x": (100_000, 2)}),
    "inverse_stft": convolution("ConvTranspose", (1026, 1, 1024), (1, 1026, 100), strides=[256]),
    "long_upsampling": convolution(
        "ConvTranspose", (21, 21, 64, 64), (1, 21, 16, 16), strides=[32, 32]
    ),
    "one_pixel": convolution("Conv", (256, 256, 3, 3), (1, 256, 1, 1), pads=[1] * 4),
    "narrow_groups": convolution("Conv", (64, 4, 1, 1), (1, 256, 32, 32), group=64),
    "multiplier": convolution("Conv", (128, 1, 3, 3), (1, 64, 56, 56), group=64, pads=[1] * 4),
    "one_channel": convolution("Conv", (1, 1, 5), (1, 1, 160_000)),
    "long_dot": Cliff(
        lambda graph: graph.add("MatMul", "x", "y"), {"x": (1, 100_000), "y": (100_000, 16)}
    ),
}
