"""Rewrites a model with ONNX Runtime's own tools. It runs in the exporters' environment."""

import argparse
import importlib
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx

# MatMulNBits multiplies bytes at accuracy level 4, and floats by default.
ACCURACY_LEVELS = {"q4": 4, "q4_f32": None}
MINILM = {"model_type": "bert", "num_heads": 12, "hidden_size": 384}
# The format of each kind of static int8, and the type of its activations.
STATIC = {"qdq": ("QDQ", "QInt8"), "qdq_u8": ("QDQ", "QUInt8"), "qlinear": ("QOperator", "QUInt8")}
CALIBRATION_IMAGES = 4


def quantize(kind: str, source: Path, target: Path) -> None:
    tools = importlib.import_module("onnxruntime.quantization")
    if kind == "dynamic":
        tools.quantize_dynamic(source, target)
        return
    # As the tools advise: it folds the batch norms and constants.
    tools.quant_pre_process(source, target, skip_symbolic_shape=True)
    (image,) = onnx.load(target).graph.input
    shape = [max(each.dim_value, 1) for each in image.type.tensor_type.shape.dim]
    images = np.random.default_rng(0).standard_normal((CALIBRATION_IMAGES, *shape), np.float32)
    feeds = ({image.name: each} for each in images)
    layout, activations = STATIC[kind]
    tools.quantize_static(
        target,
        target,
        SimpleNamespace(get_next=lambda: next(feeds, None)),
        quant_format=tools.QuantFormat[layout],
        activation_type=tools.QuantType[activations],
        per_channel=True,
    )


def rewrite(kind: str, source: Path) -> onnx.ModelProto:
    result: onnx.ModelProto
    if kind == "optimized":
        optimizer = importlib.import_module("onnxruntime.transformers.optimizer")
        result = optimizer.optimize_model(str(source), **MINILM).model
    elif kind == "fp16":
        halves = importlib.import_module("onnxruntime.transformers.float16")
        result = halves.convert_float_to_float16(onnx.load(source), keep_io_types=True)
    elif kind not in ACCURACY_LEVELS:
        with tempfile.TemporaryDirectory() as folder:
            quantize(kind, source, Path(folder, "model.onnx"))
            result = onnx.load(Path(folder, "model.onnx"))
    else:
        nbits = importlib.import_module("onnxruntime.quantization.matmul_nbits_quantizer")
        settings = {"block_size": 32, "is_symmetric": True, "accuracy_level": ACCURACY_LEVELS[kind]}
        quantizer = nbits.MatMulNBitsQuantizer(onnx.load(source), **settings)
        quantizer.process()
        result = quantizer.model.model
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["optimized", "fp16", "dynamic", *STATIC, *ACCURACY_LEVELS])
    parser.add_argument("source", type=Path)
    parser.add_argument("path", type=Path)
    options = parser.parse_args()
    options.path.write_bytes(rewrite(options.kind, options.source).SerializeToString())


if __name__ == "__main__":
    main()
