"""The whole models that the ONNX Runtime plugin is timed and tested on."""

import json
import os
import shutil
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

Feed = dict[str, NDArray[Any]]

FOLDER = Path(__file__).resolve().parent.parent / "build/models"
LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
LIGHT_NAMES = sorted(path.stem for path in LIGHT.glob("light_*.onnx"))
NAMES = ["resnet50", "minilm", *LIGHT_NAMES]


def _cached(name: str, write: Callable[[Path], object]) -> Path:
    path = FOLDER / name
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".part")
        write(partial)
        partial.replace(path)
    return path


def _download(repository: str, file: str) -> Path:
    def fetch(path: Path) -> None:
        hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
        address = f"{hub}/{repository}/resolve/main/{file}"
        with urllib.request.urlopen(address, timeout=300) as source, path.open("wb") as target:
            shutil.copyfileobj(source, target)
            if source.length:
                raise OSError(f"{address} ended early")

    return _cached(f"{Path(repository).name}{Path(file).suffix}", fetch)


def _read_safetensors(path: Path) -> Feed:
    data = path.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return {
        name: np.frombuffer(
            data, "<f4", np.prod(entry["shape"]), start + entry["data_offsets"][0]
        ).reshape(entry["shape"])
        for name, entry in json.loads(data[8:start]).items()
        if entry.get("dtype") == "F32"
    }


def _export_resnet50(weights: Feed) -> onnx.ModelProto:
    """The nodes that PyTorch's exporter writes for timm's network."""
    nodes: list[onnx.NodeProto] = []

    def add(operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"{operator}_{len(nodes)}"
        nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def conv(x: str, name: str, norm: str, stride: int = 1) -> str:
        pad = weights[f"{name}.weight"].shape[2] // 2
        y = add("Conv", x, f"{name}.weight", strides=[stride] * 2, pads=[pad] * 4)
        parts = ("weight", "bias", "running_mean", "running_var")
        return add("BatchNormalization", y, *(f"{norm}.{part}" for part in parts))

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
    graph = helper.make_graph(
        nodes,
        "resnet50",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 3, 224, 224])],
        [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, ["batch", 1000])],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def _with_random_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """The light models fill their weights with one number, which would hide most mistakes."""
    graph, random = model.graph, np.random.default_rng(0)
    constants = {tensor.name: tensor for tensor in graph.initializer}
    offsets = {
        name for node in graph.node if node.op_type in ("Conv", "Gemm") for name in node.input[2:]
    }
    offsets |= {
        name
        for node in graph.node
        if node.op_type == "BatchNormalization"
        for name in node.input[2:4]
    }
    for node in [node for node in graph.node if node.op_type == "ConstantOfShape"]:
        shape = numpy_helper.to_array(constants.pop(node.input[0])).tolist()
        values = random.random(shape, np.float32) - np.float32(0.5)
        if len(shape) > 1:
            # Such that activations keep their size.
            values *= np.float32(np.sqrt(18 / np.prod(shape[1:] if shape[0] > 1 else shape[-1])))
        else:
            values = values / 5 if node.output[0] in offsets else values / 2 + np.float32(0.75)
        constants[node.output[0]] = numpy_helper.from_array(values, node.output[0])
        graph.node.remove(node)
    used = {name for node in graph.node for name in node.input}
    inputs = [each for each in graph.input if each.name in used and each.name not in constants]
    weights = [tensor for name, tensor in constants.items() if name in used]
    result = helper.make_graph(graph.node, graph.name, inputs, graph.output, weights)
    return helper.make_model(result, opset_imports=model.opset_import, ir_version=4)


def model_path(name: str) -> Path:
    """Downloads or makes a model on first use. Raises OSError if it cannot be downloaded."""
    if name == "minilm":
        return _download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")

    def write(path: Path) -> None:
        if name == "resnet50":
            model = _export_resnet50(
                _read_safetensors(_download("timm/resnet50.a1_in1k", "model.safetensors"))
            )
        else:
            model = _with_random_weights(onnx.load(LIGHT / f"{name}.onnx"))
        path.write_bytes(model.SerializeToString())

    return _cached(f"{name}.onnx", write)


def make_feed(session: Any, batch: int = 1, tokens: int = 128) -> Feed:
    random = np.random.default_rng(1)
    feed: Feed = {}
    for each in session.get_inputs():
        if each.type == "tensor(float)":
            feed[each.name] = random.standard_normal([batch, *each.shape[1:]], np.float32)
        elif each.name == "input_ids":
            feed[each.name] = random.integers(1000, 20000, (batch, tokens))
        else:
            feed[each.name] = np.full((batch, tokens), each.name == "attention_mask", np.int64)
    return feed
