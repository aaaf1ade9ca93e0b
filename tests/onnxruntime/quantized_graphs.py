"""Small quantised models, and holding them to ONNX's reference evaluator."""

import re

import numpy as np
import onnx
from graphs import Graph, compiled, nodes_left
from onnx import helper
from onnx.reference import ReferenceEvaluator

BYTES = [np.uint8, np.int8]


class QuantizedGraph(Graph):
    """It draws its own encodings, and keeps its inputs' arrays in `feed`."""

    def __init__(self, seed, kind=np.uint8, opset=21):
        super().__init__(opset)
        self.random, self.kind, self.feed = np.random.default_rng(seed), kind, {}

    def choice(self, options):
        return options[self.random.integers(len(options))]

    def codes(self, *shape, kind=None):
        return self.random.integers(0, 256, shape, np.uint8).view(kind or self.kind)

    def encoding(self, scale=0.03):
        """The zero point leaves room on both sides."""
        middle = 128 if self.kind == np.uint8 else 0
        zero_point = self.kind(middle + self.random.integers(-60, 60))
        return np.float32(scale * self.random.uniform(0.7, 1.4)), zero_point

    def given(self, array):
        name = f"x{len(self.feed)}"
        self.feed[name] = array = np.asarray(array)
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.inputs.append(helper.make_tensor_value_info(name, kind, array.shape))
        return name

    def decoded(self, *shape):
        return self.DequantizeLinear(self.given(self.codes(*shape)), *self.encoding())

    def rounded(self, x, scale=0.03):
        encoding = self.encoding(scale)
        return self.DequantizeLinear(self.QuantizeLinear(x, *encoding), *encoding)

    def weights(self, shape, axis, depth):
        """Of either type, by tensor or by channel, and now and then with zero points."""
        kind, count = self.choice([np.int8, np.int8, np.uint8]), self.choice([(), (shape[axis],)])
        scale = np.asarray(self.random.uniform(0.5, 1, count) / 100 / depth**0.5, np.float32)
        spread = self.choice([0, 0, 20])
        middle = 128 if kind == np.uint8 else 0
        zero_point = np.asarray(middle + self.random.integers(-spread, spread + 1, count), kind)
        return self.DequantizeLinear(self.codes(*shape, kind=kind), scale, zero_point, axis=axis)

    def bias(self, count):
        integers = self.random.integers(-3000, 3000, count, np.int32)
        return self.DequantizeLinear(integers, np.float32(1e-4))

    def outputs(self, operator, count, *operands, **attributes):
        """Of a node that has several."""
        first = getattr(self, operator)(*operands, **attributes)
        self.nodes[-1].output.extend(f"{first}_{i}" for i in range(1, count))
        return list(self.nodes[-1].output)

    def ending_in(self, output, kind):
        return self.model(output, kind=helper.np_dtype_to_tensor_dtype(np.dtype(kind)))

    def quantized_model(self, x, scale=0.03):
        return self.ending_in(self.QuantizeLinear(x, *self.encoding(scale)), self.kind)


def reference(model, feed):
    return ReferenceEvaluator(onnx.load_from_string(model)).run(None, feed)[0]


def run_whole(model, feed, folder):
    """The plugin's output, and the nodes of its own that ran, by the cache of its one part."""
    assert nodes_left(model) == {}
    for old in folder.iterdir():
        old.unlink()
    result = compiled(model, folder / "model.onnx", threads=2).run(None, feed)[0]
    (cache,) = folder.glob("*.lwp")
    return result, sorted(each.decode() for each in re.findall(OWN_NODES, cache.read_bytes()))


OWN_NODES = rb"lanewise\.(Step|Dense|Conv|Product|Quantize|Dequantize|Lookup|ByteBinary)"


def assert_within_a_step(actual, expected, share=0.02):
    """Only a sum that lies at a tie may round the other way, so few do."""
    assert actual.dtype == expected.dtype and actual.shape == expected.shape
    errors = np.abs(actual.astype(int) - expected)
    assert errors.max(initial=0) <= 1
    assert np.count_nonzero(errors) <= 1 + share * errors.size
    assert len(np.unique(expected)) > min(3, expected.size // 8), "the case proves nothing"
