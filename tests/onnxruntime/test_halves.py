"""Models in fp16, whose arithmetic is f32."""

import lanewise
import lanewise.onnxruntime
import numpy as np
from graphs import Graph, assert_agrees, compiled, floats
from onnx import TensorProto

HALF = TensorProto.FLOAT16


def halves(*shape):
    return floats(*shape).astype(np.float16)


def test_weights_stay_in_16_bits_and_only_the_output_is_rounded(tmp_path):
    g, x, weights = Graph(x=(HALF, ["n", 512])), halves(3, 512), halves(512, 256)
    model = g.model(g.Tanh(g.MatMul("x", weights)), kind=HALF)
    (y,) = compiled(model, tmp_path / "model.onnx").run(None, {"x": x})
    layer = lanewise.Dense(weights.T.astype(np.float32), weight_format="f16", activation="tanh")
    np.testing.assert_array_equal(y, layer(x.astype(np.float32)).astype(np.float16), strict=True)
    (cache,) = tmp_path.glob("*.lwp")
    assert cache.stat().st_size < 1.05 * weights.nbytes


def test_a_cast_to_half_still_rounds():
    g = Graph(x=[1, 2])
    y = g.Cast(g.Cast(g.MatMul("x", np.eye(2, dtype=np.float32)), to=HALF), to=TensorProto.FLOAT)
    session = lanewise.onnxruntime.session(g.model(g.Neg(y)))
    assert session.run(None, {"x": np.float32([[2049, 1e5]])})[0].tolist() == [[-2048, -np.inf]]


def test_an_image_network():
    g = Graph(x=(HALF, ["n", 8, 6, 6]))
    y = g.PRelu(g.Conv("x", halves(16, 8, 3, 3), halves(16), pads=[1] * 4), halves(16, 1, 1))
    y = g.InstanceNormalization(g.Concat(y, "x", axis=1), halves(24), halves(24))
    y = g.Resize(g.MaxPool(y, kernel_shape=[2, 2]), "", np.float32([1, 1, 2, 2]))
    model = g.model(g.Softmax(g.Pad(y, np.array([0, 0, 1, 1] * 2)), axis=1), kind=HALF)
    assert_agrees(model, {"x": halves(2, 8, 6, 6)}, share=1e-2)


def test_a_decoders_step_with_its_cache():
    g = Graph(token=(TensorProto.INT64, [1, 1]), past=(HALF, [1, 1, "past", 32]))
    x = g.LayerNormalization(g.Gather(halves(99, 32), "token"), halves(32), halves(32))
    fresh = g.Unsqueeze(g.MatMul(x, halves(32, 32) / 4), [1])
    present = g.Concat("past", fresh, axis=2)
    weights = g.Softmax(g.MatMul(fresh, g.Transpose(present, perm=[0, 1, 3, 2])))
    model = g.model(g.MatMul(weights, present), present, kind=HALF)
    feeds = [{"token": np.array([[7]]), "past": halves(1, 1, n, 32)} for n in (0, 1, 200)]
    assert_agrees(model, *feeds, share=1e-2)
