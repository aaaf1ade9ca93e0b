"""Rewrites a model with ONNX Runtime's own tools. It runs in the exporters' environment."""

import argparse
import importlib
from pathlib import Path

import onnx

# MatMulNBits multiplies bytes at accuracy level 4, and floats by default.
ACCURACY_LEVELS = {"q4": 4, "q4_f32": None}
MINILM = {"model_type": "bert", "num_heads": 12, "hidden_size": 384}


def rewrite(kind: str, source: Path) -> onnx.ModelProto:
    result: onnx.ModelProto
    if kind == "optimized":
        optimizer = importlib.import_module("onnxruntime.transformers.optimizer")
        result = optimizer.optimize_model(str(source), **MINILM).model
    elif kind == "fp16":
        halves = importlib.import_module("onnxruntime.transformers.float16")
        result = halves.convert_float_to_float16(onnx.load(source), keep_io_types=True)
    else:
        nbits = importlib.import_module("onnxruntime.quantization.matmul_nbits_quantizer")
        settings = {"block_size": 32, "is_symmetric": True, "accuracy_level": ACCURACY_LEVELS[kind]}
        quantizer = nbits.MatMulNBitsQuantizer(onnx.load(source), **settings)
        quantizer.process()
        result = quantizer.model.model
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["optimized", "fp16", *ACCURACY_LEVELS])
    parser.add_argument("source", type=Path)
    parser.add_argument("path", type=Path)
    options = parser.parse_args()
    options.path.write_bytes(rewrite(options.kind, options.source).SerializeToString())


if __name__ == "__main__":
    main()
