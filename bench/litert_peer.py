"""An ONNX model in LiteRT, with the whole of it in the XNNPACK delegate."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray
from paired_timing import Run
from tflite_writer import to_tflite

TOLERANCE = 1e-3


def open_litert(
    path: Path, feed: dict[str, NDArray[Any]], threads: int, expected: NDArray[Any]
) -> Run:
    """The input is already in LiteRT's own buffer, channels last, so a run converts nothing."""
    image = next(iter(feed.values()))
    model = to_tflite(onnx.load(path).graph, image.shape)
    interpreter = Interpreter(model_content=model, num_threads=threads)
    interpreter.allocate_tensors()
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    # A node left to LiteRT's own kernels would flatter us.
    parts = [each for each in interpreter._get_ops_details() if each["op_name"] == "DELEGATE"]
    if not any(
        source["index"] in each["inputs"] and result["index"] in each["outputs"] for each in parts
    ):
        raise RuntimeError(f"XNNPACK does not take the whole of {path.name}")

    interpreter.set_tensor(source["index"], np.ascontiguousarray(image.transpose(0, 2, 3, 1)))
    # Twice, since the timed runs rely on the input's staying as it is.
    for _ in range(2):
        interpreter.invoke()
    output = interpreter.get_tensor(result["index"])
    if output.ndim == 4:
        output = output.transpose(0, 3, 1, 2)
    error = np.abs(output - expected).max() / np.abs(expected).max()
    if not error <= TOLERANCE:
        raise RuntimeError(f"LiteRT differs from ONNX Runtime on {path.name}, by {error:.1e}")
    run: Run = interpreter.invoke
    return run
