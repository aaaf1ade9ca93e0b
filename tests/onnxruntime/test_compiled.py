"""Models that ep.context_enable saves, and their caches."""

import shutil
from pathlib import Path

import lanewise.onnxruntime
import numpy as np
import onnx
import pytest
from graphs import TAKES_SUBGRAPHS, Graph, assert_close, compiled, configured, floats, on_cpu

FIXTURE = Path(__file__).resolve().parents[1] / "fixtures/compiled1"


def network(is_split=False):
    """It has each kind of node that only a cache holds."""
    g = Graph(x=["n", 4, 5, 5])
    y = g.ConvTranspose("x", floats(4, 8, 2, 2), floats(8), output_shape=[5, 5])
    y = g.PRelu(g.InstanceNormalization(y, floats(8), floats(8)), floats(8, 1, 1))
    y = g.Transpose(g.Reshape(g.Atan(y) if is_split else y, [0, 8, 25]), perm=[0, 2, 1])
    y = g.Attention(y, floats(8, 24), floats(24), num_heads=2, domain="com.microsoft")
    y = g.LayerNormalization(y, floats(8), floats(8))
    scores = g.MatMul(g.Relu(g.MatMul(y, floats(8, 8))), g.Transpose(y, perm=[0, 2, 1]))
    y = g.MatMul(g.MatMul(g.Softmax(g.Mul(scores, 0.3)), y), floats(8, 8))
    return g.model(g.Gather(y, 3, axis=1), g.Neg("x"))


def run(model, x, **settings):
    return lanewise.onnxruntime.session(model, **settings).run(None, {"x": x})


@pytest.mark.parametrize("precision", ["f32", "int16"])
@pytest.mark.parametrize("embeds", [False, True])
@pytest.mark.parametrize("is_split", [False, True])
def test_it_moves_to_another_folder_and_keeps_its_bits(is_split, embeds, precision, tmp_path):
    (first := tmp_path / "first").mkdir()
    model, x = network(is_split), floats(2, 4, 5, 5)
    expected = compiled(model, first / "é.onnx", embeds, precision=precision).run(None, {"x": x})
    moved = first.rename(tmp_path / "moved here")
    assert len(list(moved.iterdir())) == 1 + (0 if embeds else 1 + is_split)
    assert all(map(np.array_equal, run(moved / "é.onnx", x), expected))
    assert_close(run(moved / "é.onnx", x, isa="portable"), on_cpu(model).run(None, {"x": x}), 2e-3)


@pytest.mark.linux
def test_its_weights_are_mapped(tmp_path):
    compiled(network(), tmp_path / "model.onnx")
    session = lanewise.onnxruntime.session(tmp_path / "model.onnx")
    assert str(*tmp_path.glob("*.lwp")) in Path("/proc/self/maps").read_text()
    del session
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()


def test_it_can_be_compiled_again_while_its_cache_is_in_use(tmp_path):
    model, x = network(), floats(1, 4, 5, 5)
    compiled(model, tmp_path / "名.onnx")
    first = lanewise.onnxruntime.session(tmp_path / "名.onnx")
    (tmp_path / "名.onnx").unlink()
    compiled(model, tmp_path / "名.onnx")
    assert len(list(tmp_path.iterdir())) == 2
    assert all(map(np.array_equal, first.run(None, {"x": x}), run(tmp_path / "名.onnx", x)))


def test_by_default_it_is_saved_beside_the_model(tmp_path):
    (tmp_path / "model.onnx").write_bytes(network())
    x = floats(1, 4, 5, 5)
    expected = run(tmp_path / "model.onnx", x, options=configured(ep_context_enable=1))
    assert all(map(np.array_equal, run(tmp_path / "model_ctx.onnx", x), expected))


def test_from_bytes_it_needs_to_be_told_its_folder(tmp_path):
    compiled(network(), path := tmp_path / "model.onnx")
    x = floats(1, 4, 5, 5)
    with pytest.raises(Exception, match=r"set ep\.context_file_path"):
        run(path.read_bytes(), x)
    told = run(path.read_bytes(), x, options=configured(ep_context_file_path=path))
    assert all(map(np.array_equal, told, run(path, x)))


@pytest.mark.parametrize("folder", [FIXTURE, FIXTURE / "quantized"], ids=["floats", "bytes"])
def test_one_that_was_saved_in_the_first_format_still_runs(folder):
    arrays = np.load(folder / "arrays.npz")
    assert_close(run(folder / "model.onnx", arrays["x"])[:1], [arrays["y"]])


DAMAGE = {
    "is empty": lambda data: b"",
    "is truncated": lambda data: data[:-64],
    "is truncated at 9": lambda data: data[:9],
    "is too long": lambda data: data + b"\n",
    "checksum does not match": lambda data: data[:-99] + bytes([data[-99] ^ 1]) + data[-98:],
    "line ends were changed": lambda data: data.replace(b"\r\n", b"\n"),
    "is not a Lanewise cache": lambda data: b"version 1\noid sha256:" + b"0" * 64,
    "has format 2.*upgrade": lambda data: data[:8] + b"\2" + data[9:],
}


@pytest.mark.parametrize("words", DAMAGE)
def test_a_damaged_or_newer_cache_is_refused_by_name(words, tmp_path):
    (cache,) = shutil.copytree(FIXTURE, tmp_path / "copy").glob("*.lwp")
    cache.write_bytes(DAMAGE[words](cache.read_bytes()))
    with pytest.raises(Exception, match=f"{cache.name} .*{words}"):
        lanewise.onnxruntime.session(cache.with_name("model.onnx"))


@pytest.mark.parametrize(
    "name, words",
    [(b"gone.lwp", "gone.lwp cannot be read"), (b"../a.lwp", "outside its own folder")],
)
def test_a_cache_that_is_elsewhere_is_refused(name, words, tmp_path):
    model = onnx.load(FIXTURE / "model.onnx")
    (held,) = [each for each in model.graph.node[0].attribute if each.name == "ep_cache_context"]
    held.s = name
    onnx.save(model, tmp_path / "model.onnx")
    with pytest.raises(Exception, match=words):
        lanewise.onnxruntime.session(tmp_path / "model.onnx")


def test_another_models_cache_is_refused(tmp_path):
    g = Graph(x=[2, 4])
    compiled(g.model(g.Softmax("x")), tmp_path / "model.onnx")
    shutil.copy(*FIXTURE.glob("*.lwp"), *tmp_path.glob("*.lwp"))
    with pytest.raises(Exception, match="belongs to another model"):
        lanewise.onnxruntime.session(tmp_path / "model.onnx")


def test_weights_that_are_also_inputs(tmp_path):
    g, x = Graph(x=[2, 64], c0=[64, 8]), floats(2, 64)
    expected = compiled(g.model(g.MatMul("x", floats(64, 8))), tmp_path / "model.onnx").run(
        None, {"x": x}
    )
    assert np.array_equal(run(tmp_path / "model.onnx", x), expected)


@pytest.mark.parametrize("owner", ["outer", "branch", *["nobody"] * TAKES_SUBGRAPHS])
def test_a_branch_compiles_unless_it_reads_weights(owner, tmp_path):
    g, yes, no = (
        Graph(x=[8, 8], flag=(onnx.TensorProto.BOOL, [])),
        Graph(prefix="a"),
        Graph(prefix="b"),
    )
    y = g.Softmax("x")
    weights = y if owner == "nobody" else (g if owner == "outer" else yes).name_of(floats(8, 8))
    branches = {
        "then_branch": yes.proto(yes.MatMul(y, weights)),
        "else_branch": no.proto(no.Neg(y)),
    }
    model, feed = g.model(g.If("flag", **branches)), {"x": floats(8, 8), "flag": np.array(True)}
    if owner == "nobody":
        compiled(model, tmp_path / "model.onnx")
        assert_close(
            lanewise.onnxruntime.session(tmp_path / "model.onnx").run(None, feed),
            on_cpu(model).run(None, feed),
        )
    else:
        with pytest.raises(Exception, match="If, Loop or Scan reads weights"):
            compiled(model, tmp_path / "model.onnx")
        assert list(tmp_path.iterdir()) == []
