"""bench/onnx_speed.py and its peer LiteRT. No test depends on a time."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

BENCH = Path(__file__).resolve().parents[2] / "bench"
sys.path.append(str(BENCH))
from litert_peer import open_litert  # noqa: E402
from onnx_exports import GraphBuilder  # noqa: E402
from onnx_models import make_feed, model_path  # noqa: E402
from paired_timing import LEAST_ROUNDS, Round, summarize, wants_more  # noqa: E402

RANDOM = np.random.default_rng(0)


def open_both(path, scale=1):
    """open_litert raises unless XNNPACK runs the whole model, and gives what it is told to."""
    session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
    feed = make_feed(session)
    return open_litert(path, feed, 1, session.run(None, feed)[0] * scale)


def saved(folder, build):
    graph = GraphBuilder({})
    image = onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [1, 4, 10, 9])
    onnx.save(graph.model([image], build(graph), None), folder / "model.onnx")
    return folder / "model.onnx"


def conv(graph, shape=(4, 4, 3, 3), **attributes):
    return graph.add("Conv", "x", graph.constant(RANDOM.standard_normal(shape)), **attributes)


def test_litert_agrees_on_mobilenetv2_and_a_difference_is_noticed():
    path = model_path("mobilenetv2", is_small=True)
    open_both(path)()
    with pytest.raises(RuntimeError, match="LiteRT differs"):
        open_both(path, scale=1.01)


@pytest.mark.parametrize(
    "build",
    [
        lambda g: conv(g, pads=[1] * 4, strides=[2, 2]),
        lambda g: conv(g, pads=[0, 1, 1, 1], strides=[2, 2]),
        lambda g: conv(g, (5, 4, 3, 2), pads=[2, 0, 0, 1], strides=[1, 2], dilations=[2, 1]),
        lambda g: conv(g, (8, 1, 3, 3), group=4),
        lambda g: g.add("Relu", g.add("Add", conv(g, pads=[1] * 4), "x")),
        lambda g: g.add(
            "Gemm",
            g.add("ReduceMean", conv(g), axes=[-1, -2], keepdims=0),
            g.constant(RANDOM.standard_normal((4, 7))),
        ),
    ],
    ids=["padded", "same", "uneven", "depthwise", "residual", "head"],
)
def test_litert_agrees_on_each_operator(tmp_path, build):
    open_both(saved(tmp_path, build))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g: g.add("Sigmoid", conv(g)), "lacks Sigmoid"),
        (lambda g: conv(g, (4, 2, 3, 3), group=2), "grouped"),
        (lambda g: g.add("Clip", conv(g), g.constant(0), g.constant(5)), "bounds"),
        (lambda g: g.add("Add", y := conv(g), g.add("Relu", y)), "cannot be fused"),
        (lambda g: g.add("Flatten", conv(g)), "one pixel"),
        (lambda g: g.add("ReduceMean", conv(g), axes=[1]), "not over the image"),
    ],
)
def test_litert_refuses_what_the_writer_lacks(tmp_path, build, message):
    with pytest.raises(NotImplementedError, match=message):
        open_both(saved(tmp_path, build))


CALM, PREEMPTED = Round((0.002, 0.003), 0), Round((0.008, 0.004), 0.5)


def test_disturbed_rounds_are_dropped_and_made_up_for():
    rounds = [CALM] * 5 + [PREEMPTED] * 8
    figures = summarize(rounds, ["peer"])
    assert (figures["ms"], figures["peers"]["peer"]["ratio"], figures["doubts"]) == (2, 1.5, [])
    assert wants_more(rounds, elapsed=3, seconds=1)
    assert not wants_more(rounds + [PREEMPTED] * 5, elapsed=3, seconds=1)
    assert not wants_more([CALM] * LEAST_ROUNDS, elapsed=1, seconds=1)


def test_figures_that_cannot_be_trusted_say_why():
    assert summarize([CALM] + [PREEMPTED] * 17, ["peer"])["doubts"] == ["busy"]
    assert summarize([CALM, PREEMPTED._replace(lost=0)] * 5, ["peer"])["doubts"] == ["unsteady"]


def test_the_json_has_what_was_printed(tmp_path):
    options = ["--litert", "--threads=1", "--seconds=0", f"--json={tmp_path}/a.json"]
    command = [sys.executable, BENCH / "onnx_speed.py", "shared_keys", *options]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "shared_keys.onnx is not timed in LiteRT: the writer lacks" in result.stderr
    run = json.loads((tmp_path / "a.json").read_text())
    assert run["context"]["peer ONNX Runtime"] == onnxruntime.__version__
    assert {"cpu", "isa", "lanewise", "peer LiteRT"} <= run["context"].keys()
    (entry,) = run["models"]
    assert (entry["model"], entry["threads"]) == ("shared_keys", 1)
    assert f"{entry['peers']['ONNX Runtime']['ratio']:.2f}x" in result.stdout
