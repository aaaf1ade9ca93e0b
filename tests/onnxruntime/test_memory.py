"""The plugin's memory against the engine's, each in a process of its own."""

import pytest
from graphs import Graph, floats
from helpers import python
from whole_models import onnx_models

pytestmark = [pytest.mark.linux, pytest.mark.hardware]

OPEN = r"""
import re, sys, lanewise.onnxruntime, numpy as np, onnxruntime
options = onnxruntime.SessionOptions()
options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
if sys.argv[2] == "cpu":
    session = onnxruntime.InferenceSession(sys.argv[1], options, ["CPUExecutionProvider"])
else:
    session = lanewise.onnxruntime.session(sys.argv[1], options=options)
for shapes in eval(sys.argv[3]):
    session.run(None, {name: np.ones(shape, "f") for name, shape in shapes.items()})
print(re.search(sys.argv[4] + r":\s*(\d+)", open("/proc/self/status").read())[1])
"""


def share_of_the_engines(path, runs, field):
    ours, theirs = (int(python("-c", OPEN, path, who, runs, field).stdout) for who in ("", "cpu"))
    return ours / theirs


@pytest.mark.parametrize(
    "name, most",
    [("nan_guard", 0.3), ("shared_keys", 1.2), ("shared_weights", 1.2), ("many_weights", 1.15)],
)
def test_the_peak(name, most):
    runs = [onnx_models.CLIFFS[name].shapes]
    assert share_of_the_engines(onnx_models.model_path(name), runs, "VmHWM") < most


def test_a_large_images_memory_is_given_back_after_small_ones(tmp_path):
    g = Graph(x=[1, 3, "h", "w"])
    y = g.Conv(g.Relu(g.Conv("x", floats(32, 3, 3, 3))), floats(32, 32, 3, 3))
    (tmp_path / "model.onnx").write_bytes(g.model(g.GlobalAveragePool(y)))
    runs = [{"x": (1, 3, side, side)} for side in (1200, 32, 32)]
    assert share_of_the_engines(tmp_path / "model.onnx", runs, "VmRSS") < 1.2
