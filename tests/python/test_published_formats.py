"""Weights from the formats' own packages, on every tier."""

import gguf
import lanewise as lw
import numpy as np
import onnxruntime
import pytest
from ggml_api import HALVES, random_weights
from helpers import CONTEXTS, close, floats, integers
from onnx import TensorProto, helper, numpy_helper

on_every_tier = pytest.mark.parametrize("context", CONTEXTS, ids=lambda each: each.isa)
PLAIN_BLOCKS = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0"]
K_QUANTS = ["q4_k", "q5_k", "q6_k"]


def weights_of(layer, context):
    """Row by row and all at once, since those take different kernels."""
    identity = np.eye(layer.input_channels, dtype=np.float32)
    together = layer(identity, context=context)
    np.testing.assert_array_equal([layer(row, context=context) for row in identity], together)
    return together.T


@on_every_tier
@pytest.mark.parametrize("name", PLAIN_BLOCKS)
def test_gguf_blocks_decode_and_quantise_as_the_gguf_package_does(name, context):
    kind = gguf.GGMLQuantizationType[name.upper()]
    weight = floats(21, 96) * 10.0 ** np.arange(-8, 2.5, 0.5, dtype=np.float32)[:, None]
    weight[3, :32] = 0
    blocks = gguf.quants.quantize(weight, kind)
    decoded = gguf.quants.dequantize(blocks, kind)
    for source in (blocks, weight):
        layer = lw.Dense(source, weight_format=name, compute="f32")
        np.testing.assert_array_equal(weights_of(layer, context), decoded)
    # The int8 route gives each block of the input 127 steps, and so leaves these as they are.
    x = np.round(floats(5, 96) * 127)
    x[:, ::32] = 127
    close(lw.Dense(blocks, weight_format=name)(x, context=context), x @ decoded.T)


def any_finite_blocks(kind, shape):
    """Random bytes, with scales from the subnormal to the largest."""
    random = np.random.default_rng(3)
    size = gguf.GGML_QUANT_SIZES[kind][1]
    blocks = random_weights(kind, shape, random).reshape(shape[0], -1, size)
    for start in HALVES.get(kind, (0,)):
        # A row's are alike, so that none hides another.
        blocks[..., start + 1] = (
            blocks[..., start + 1] & 0x83 | np.arange(shape[0])[:, None] % 31 << 2
        )
    return blocks.reshape(shape[0], -1)


@on_every_tier
@pytest.mark.parametrize("name", PLAIN_BLOCKS + K_QUANTS)
def test_random_gguf_bytes_mean_what_the_gguf_package_says(name, context):
    kind = gguf.GGMLQuantizationType[name.upper()]
    blocks = any_finite_blocks(kind, (37, 768))
    decoded = gguf.quants.dequantize(blocks, kind)
    layer = lw.Dense(blocks, weight_format=name, compute="f32")
    np.testing.assert_array_equal(weights_of(layer, context), decoded)
    x = np.round(floats(9, 768) * 127)
    x[:, ::32] = 127
    sizes = abs(decoded).sum(axis=1) * 127
    for rows in (x[:1], x):
        found = lw.Dense(blocks, weight_format=name)(rows, context=context)
        assert (abs(found - rows @ decoded.astype("f8").T) <= 1e-6 * sizes).all()


@pytest.mark.parametrize("name", PLAIN_BLOCKS + K_QUANTS)
def test_gguf_blocks_are_saved_and_mapped_in_little_more_than_their_size(name, tmp_path):
    blocks = any_finite_blocks(gguf.GGMLQuantizationType[name.upper()], (256, 1024))
    layer, x = lw.Dense(blocks, weight_format=name), floats(3, 1024)
    layer.save(tmp_path / "layer")
    assert (tmp_path / "layer").stat().st_size <= 1.05 * blocks.size
    loaded = lw.load(tmp_path / "layer", mmap=True)
    assert loaded.weight_format == name
    assert loaded(x).tobytes() == layer(x).tobytes()


@pytest.mark.parametrize(("name", "step"), [("q4_k", 2 / 15), ("q5_k", 2 / 31), ("q6_k", 1 / 32)])
@pytest.mark.parametrize("seed", range(8))
def test_k_quants_from_floats_take_the_nearest_step(name, step, seed):
    weight = np.random.default_rng(seed).uniform(-1, 1, (21, 300)).astype(np.float32)
    weight *= 10.0 ** np.arange(-2, 3.25, 0.25, dtype=np.float32)[:, None]
    weight[3, :256] = 0
    weight[4] = abs(weight[4])
    decoded = weights_of(lw.Dense(weight, weight_format=name, compute="f32"), None)
    errors = (decoded - weight) / abs(weight).max(axis=1, keepdims=True)
    assert abs(errors).max() < 1.05 * step
    assert errors.std() < step / 12**0.5
    assert not decoded[3, :256].any()


@on_every_tier
def test_halves_round_as_numpy_and_gguf_do(context):
    ties = (np.arange(2048, 2088) * 2.0**-11, np.arange(40) * 2.0**-25, np.arange(256, 296) / 256)
    weight = np.array([*ties, floats(40) * 1e-5, floats(40) * 65519], np.float32)
    bf16 = gguf.GGMLQuantizationType.BF16
    bits = gguf.quants.quantize(weight, bf16)
    for name, source, decoded in [
        ("f16", weight.astype(np.float16), weight.astype(np.float16)),
        ("bf16", bits.view(np.uint16), gguf.quants.dequantize(bits, bf16)),
    ]:
        for each in (weight, source):
            np.testing.assert_array_equal(
                weights_of(lw.Dense(each, weight_format=name), context), decoded
            )
    beyond = np.array([[65519], [np.inf], [-np.inf], [np.nan]], np.float32)
    converted = weights_of(lw.Dense(beyond, weight_format="f16"), context)
    np.testing.assert_array_equal(converted.ravel(), [65504, np.inf, -np.inf, np.nan])


def in_onnx_runtime(x, tensors, level):
    n, _, half_block = tensors["weight"].shape
    sizes = {
        "K": x.shape[1],
        "N": n,
        "bits": 4,
        "block_size": 2 * half_block,
        "accuracy_level": level,
    }
    node = helper.make_node("MatMulNBits", ["x", *tensors], ["y"], domain="com.microsoft", **sizes)
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, None)] for name in "xy"]
    constants = [numpy_helper.from_array(value, name) for name, value in tensors.items()]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "product", *ends, constants)
    model = helper.make_model(graph, opset_imports=opsets, ir_version=9)
    options = onnxruntime.SessionOptions()
    # On ARM that library would quantise whole rows, where the engine's own kernels take blocks.
    options.add_session_config_entry("mlas.disable_kleidiai", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, {"x": x})[0]


@pytest.mark.parametrize("has_zero_points", [False, True])
@pytest.mark.parametrize("k", [40, 96, 515])
@pytest.mark.parametrize("block_size", [32, 64, 128, 256])
def test_matmul_nbits_agrees_with_onnx_runtime(block_size, k, has_zero_points):
    blocks = -(-k // block_size)
    tensors = {
        "weight": integers("u1", 19, blocks, block_size // 2),
        "weight_scales": floats(19, blocks),
    }
    if has_zero_points:
        tensors["weight_zero_points"] = integers("u1", 19, (blocks + 1) // 2)
    for m in (1, 2, 5, 40):
        x = floats(m, k)
        exact = in_onnx_runtime(x, tensors, 0)
        for context in CONTEXTS:
            for compute, share in [(None, 1e-5), ("int8", 0.02)]:
                layer = lw.Dense(
                    **tensors, weight_format="nbits4", input_channels=k, compute=compute
                )
                close(layer(x, context=context), exact, share)


def test_int8_compute_is_accuracy_level_4():
    tensors = {"weight": integers("u1", 32, 4, 16), "weight_scales": floats(32, 4)}
    x = floats(3, 128)
    close(
        lw.Dense(**tensors, weight_format="nbits4", compute="int8")(x),
        in_onnx_runtime(x, tensors, 4),
    )
