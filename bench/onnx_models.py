"""The whole models that the ONNX Runtime plugin is timed and tested on."""

import json
from pathlib import Path
from typing import Any

import exporters
import numpy as np
import onnx
import onnx_exports
from downloads import cached, download
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx_cliffs import CLIFFS

Feed = dict[str, NDArray[Any]]

LIGHT = Path(onnx.__file__).parent / "backend/test/data/light"
LIGHT_NAMES = sorted(path.stem for path in LIGHT.glob("light_*.onnx"))
EXPORTS = {
    "resnet50": ("timm/resnet50.a1_in1k", onnx_exports.resnet50),
    "bert": ("google-bert/bert-base-uncased", onnx_exports.bert),
    "vit": ("google/vit-base-patch16-224", onnx_exports.vit),
}
TRAINED_NAMES = ["minilm", *EXPORTS]
# The arguments of torch_models.py.
TORCH_EXPORTS = {
    "smollm2": ["smollm2", "--opset=17"],
    "smollm2_dynamo": ["smollm2", "--exporter=dynamo"],
    "vit_s": ["vit_s", "--exporter=dynamo"],
    "vit_s_opset23": ["vit_s", "--exporter=dynamo", "--opset=23"],
    "mobilenetv2": ["mobilenetv2", "--opset=17"],
    "mobilenetv3": ["mobilenetv3", "--opset=17"],
    "efficientnet": ["efficientnet", "--opset=17"],
    "yolo": ["yolo", "--opset=17"],
    "unet": ["unet", "--opset=17"],
    "unet_instance": ["unet_instance", "--opset=17"],
}
# Each is a model's name and then a kind of onnx_variants.py.
STATIC_INT8 = [
    *(
        f"{name}_qdq{kind}"
        for name in ("resnet50", "mobilenetv2", "mobilenetv3")
        for kind in ("", "_u8")
    ),
    "mobilenetv3_qlinear",
    "unet_qdq",
    "yolo_qdq",
]
DYNAMIC_INT8 = ["minilm_dynamic", "bert_dynamic"]
VARIANTS = ["smollm2_q4", "smollm2_q4_f32", "minilm_optimized", "minilm_fp16"]
VARIANTS += [*STATIC_INT8, *DYNAMIC_INT8]
NAMES = [*TRAINED_NAMES, *TORCH_EXPORTS, *VARIANTS, *LIGHT_NAMES, *CLIFFS]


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


def model_path(name: str, is_small: bool = False) -> Path:
    """Downloads or makes a model on first use, or raises OSError. Only PyTorch's can be small."""
    if name == "minilm":
        return download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")

    def write(path: Path) -> None:
        if name in TORCH_EXPORTS:
            arguments = [*TORCH_EXPORTS[name], *["--small"] * is_small]
            exporters.run_script("torch_models.py", *arguments, path)
        elif name in VARIANTS:
            source, _, kind = name.partition("_")
            exporters.run_script("onnx_variants.py", kind, model_path(source, is_small), path)
        elif name in CLIFFS:
            path.write_bytes(CLIFFS[name].model().SerializeToString())
        elif name in EXPORTS:
            repository, export = EXPORTS[name]
            weights = _read_safetensors(download(repository, "model.safetensors"))
            path.write_bytes(export(weights).SerializeToString())
        else:
            model = _with_random_weights(onnx.load(LIGHT / f"{name}.onnx"))
            path.write_bytes(model.SerializeToString())

    return cached(f"{name}{'_small' * is_small}.onnx", write)


def decoding_feed(session: Any, past: int, batch: int = 1, tokens: int = 1) -> Feed:
    random = np.random.default_rng(1)
    feed: Feed = {
        "input_ids": random.integers(0, 500, (batch, tokens)),
        "attention_mask": np.ones((batch, past + tokens), np.int64),
        "position_ids": np.tile(np.arange(past, past + tokens), (batch, 1)),
    }
    for each in session.get_inputs()[len(feed) :]:
        _, heads, _, depth = each.shape
        feed[each.name] = random.standard_normal((batch, heads, past, depth), np.float32)
    return feed


def make_feed(session: Any, batch: int = 1, tokens: int = 128, seed: int = 1) -> Feed:
    """A decoder gets that many tokens in its cache, and one fresh one."""
    if session.get_inputs()[-1].name.startswith("past"):
        return decoding_feed(session, tokens, batch)
    random = np.random.default_rng(seed)
    feed: Feed = {}
    for each in session.get_inputs():
        if each.type == "tensor(float)":
            feed[each.name] = random.standard_normal([batch, *each.shape[1:]], np.float32)
        elif each.name == "input_ids":
            feed[each.name] = random.integers(1000, 20000, (batch, tokens))
        else:
            feed[each.name] = np.full((batch, tokens), each.name == "attention_mask", np.int64)
    return feed
