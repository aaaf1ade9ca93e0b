"""Random graphs, with the plugin and without. `./dev fuzz graphs` runs more."""

import json
import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest

pytestmark = [pytest.mark.posix, pytest.mark.hardware]

FOLDER = Path(__file__).with_name("differential")
GRAPHS = 1300


def fuzz(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True)


def test_random_graphs_agree_with_the_engine(tmp_path):
    result = fuzz(FOLDER, "--seed", 0, "--graphs", GRAPHS, "--coverage", tmp_path / "seen.json")
    assert result.returncode == 0, result.stdout + result.stderr

    # It proves nothing about what it did not draw, or what the plugin did not take.
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert seen["counts"]["taken"] > 0.6 * GRAPHS
    assert set(seen["table"]) - set(seen["taken"]) == set()
    opsets = sorted(value for kind, value in seen["drawn"] if kind == "opset")
    assert opsets == list(range(7, max(opsets[-1], 24) + 1))
    attributes = {
        (operator, name)
        for operator in seen["table"]
        for opset in opsets
        if onnx.defs.has(operator, opset)
        for name in onnx.defs.get_schema(operator, opset).attributes
    }
    assert attributes - set(map(tuple, seen["drawn"])) == set()


# A plugin that takes Tanh for Sigmoid, or that crashes on it.
PLANTED = """
import os, runpy, sys, lanewise.onnxruntime, onnx
real = lanewise.onnxruntime.session
def faulty(path, **options):
    model = onnx.load(path)
    for node in model.graph.node:
        if node.op_type == "Tanh":
            node.op_type = "Sigmoid" if fault == "wrong" else os.kill(os.getpid(), 9)
    return real(model.SerializeToString(), **options)
lanewise.onnxruntime.session, fault, sys.argv = faulty, sys.argv[1], sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_a_planted_fault_is_found_shrunk_and_repeated(tmp_path):
    for fault, words in [("wrong", "where the engine's is"), ("crash", "it crashed")]:
        command = ["-c", PLANTED, fault, FOLDER, "--keep", tmp_path / fault]
        found = fuzz(*command, "--seed", 0, "--graphs", 200)
        assert found.returncode == 1 and words in found.stdout, found.stdout + found.stderr
        (saved,) = (tmp_path / fault).glob("*/model.onnx")
        assert [node.op_type for node in onnx.load(saved).graph.node] == ["Tanh"]
        again = fuzz(*command, *re.search("fuzz graphs (.*)", found.stdout)[1].split())
        assert again.stdout.split("To repeat")[0] == found.stdout.split("To repeat")[0]
