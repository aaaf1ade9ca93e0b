"""The convolutions around a depthwise one run as one call."""

import os
import subprocess
import sys
from pathlib import Path

import lanewise.onnxruntime
import numpy as np
import pytest
from graphs import Graph, assert_agrees, floats

WEIGHTS = floats(96, 16, 1, 1), floats(96, 1, 3, 3), floats(16, 96, 1, 1)


def block(shows_inner=False):
    graph = Graph(x=[None, 16, None, None], y=[None] * 4)
    wide = graph.Relu(graph.Conv("x", WEIGHTS[0]))
    filtered = graph.HardSwish(graph.Conv(wide, WEIGHTS[1], group=96, pads=[1] * 4))
    result = graph.Add(graph.Conv(filtered, WEIGHTS[2]), "y")
    return graph.model(result, *[wide, filtered] * shows_inner)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        ((2, 16, 70, 60), (2, 16, 70, 60)),
        ((1, 16, 70, 60), (3, 16, 70, 60)),
        ((1, 16, 5, 5), (1, 1, 1, 5)),
        ((0, 16, 5, 5), (0, 16, 5, 5)),
    ],
)
def test_it_has_the_bits_of_the_layers_with_any_residual(x, y):
    feed = {"x": floats(*x), "y": floats(*y)}
    joined, apart = (
        lanewise.onnxruntime.session(block(each)).run(None, feed)[0] for each in (False, True)
    )
    assert np.array_equal(joined, apart)
    if joined.size:
        assert_agrees(block(), feed)


@pytest.mark.parametrize(("shows_inner", "calls"), [(False, ["chain"]), (True, ["conv"] * 3)])
def test_only_values_that_nothing_else_reads_are_joined(shows_inner, calls):
    program = f"""
from test_blocks import *
x = floats(1, 16, 120, 120)
lanewise.onnxruntime.session(block({shows_inner})).run(None, {{"x": x, "y": x}})"""
    log = subprocess.run(
        [sys.executable, "-c", program],
        cwd=Path(__file__).parent,
        env=os.environ | {"LANEWISE_VERBOSE": "1"},
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    operations = [line.split()[1] for line in log.splitlines() if line.startswith("lanewise: ")]
    assert [each for each in operations if each in ("chain", "conv")] == calls
