"""python -m lanewise.onnxruntime."""

import json
import subprocess
import sys

import numpy as np
import pytest
import whole_models
from graphs import Graph, compiled, floats


@pytest.fixture
def model(tmp_path):
    g = Graph(x=["batch", "tokens", 64])
    y = g.MatMul("x", floats(64, 512))
    y = g.MatMul(g.Atan(y, name="\x1b[2J"), floats(512, 2))
    (tmp_path / "my model.onnx").write_bytes(g.model(y, g.Sign(y)))
    return tmp_path / "my model.onnx"


def trial(*arguments, status=0):
    command = [sys.executable, "-m", "lanewise.onnxruntime", "--seconds=0.01", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result


def test_it_gives_times_errors_parts_and_what_is_left(model):
    result = trial(model, "--json", "--size", "tokens=300", "--threads=1")
    assert "Timing" in result.stderr
    facts = json.loads(result.stdout)
    assert facts["inputs"] == {"x": [1, 300, 64]}
    cpu, f32, int16 = facts["results"]
    assert (cpu["speedup"], cpu["error"], int16["precision"]) == (1, 0, "int16")
    assert f32["error"] < 1e-5 < int16["error"] and f32["milliseconds"] > 0
    assert (facts["taken"], facts["nodes"], len(facts["parts"])) == (2, 4, 2)
    assert [each["operator"] for each in facts["left"]] == ["Atan", "Sign"]


def test_the_tables_and_the_users_own_inputs(model, tmp_path):
    np.savez(tmp_path / "inputs.npz", x=np.ones((3, 2, 64)))
    text = trial(model, "--inputs", tmp_path / "inputs.npz").stdout
    assert "x 3x2x64" in text and "Lanewise int16" in text and "Atan (1): Lanewise has no" in text


def test_a_name_that_the_outputs_encoding_lacks(model, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    assert "\\u540d.onnx" in trial(model.rename(model.with_name("名.onnx"))).stdout


def test_it_excludes_a_list_and_asks_for_a_compiled_models_source(model, tmp_path):
    assert json.loads(trial(model, "--json", "--exclude", "Atan, MatMul").stdout)["taken"] == 0
    compiled(model, tmp_path / "compiled.onnx")
    assert "is compiled" in trial(tmp_path / "compiled.onnx", status=1).stderr


@pytest.mark.models
def test_a_decoder_needs_no_sizes():
    facts = json.loads(trial(whole_models.path_of("smollm2"), "--json").stdout)
    assert facts["inputs"]["attention_mask"] == [1, 65] and facts["left"] == []


@pytest.mark.parametrize(
    "arguments, words",
    [
        (["--size", "token=3"], "[batch, tokens]"),
        (["--size", "tokens"], "like tokens=128"),
        (["--size", "x=1x2x3"], "fails on these inputs"),
        (["--inputs", __file__], "not a whole .npz"),
        (["--threads", "0"], "at least 1"),
    ],
)
def test_a_mistake_gets_one_line(model, arguments, words):
    result = trial(model, *arguments, status=1)
    assert words in result.stderr.splitlines()[-1] and "Traceback" not in result.stderr
