"""Every small window on every small image. Random graphs meet these edges too rarely."""

import itertools

import lanewise.onnxruntime
import numpy as np
import onnxruntime
import pytest
from graphs import Graph, assert_agrees, compiled, floats

pytestmark = pytest.mark.filterwarnings("ignore:Lanewise took none")
PADS = ["SAME_UPPER", "SAME_LOWER", "VALID", *itertools.product(range(3), repeat=2)]


def windows():
    for kernel, stride, dilation, pads in itertools.product([1, 2, 3], [1, 2, 4], [1, 3], PADS):
        if isinstance(pads, str) or max(pads) < kernel:
            padding = (
                {"auto_pad": pads} if isinstance(pads, str) else {"pads": [0, pads[0], 0, pads[1]]}
            )
            dilations = {"dilations": [1, dilation]} if dilation > 1 else {}
            yield {"kernel_shape": [1, kernel], "strides": [1, stride], **padding, **dilations}


def compare(model, channels):
    """Returns how many of the images the engine takes."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        theirs = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except Exception:  # This opset lacks an attribute.
        return 0
    ours, count = lanewise.onnxruntime.session(model, threads=1), 0
    for width in range(1, 9):
        feed = {"x": floats(1, channels, 2, width)}
        try:
            (expected,) = theirs.run(None, feed)
        except Exception:  # The image is too small.
            continue
        np.testing.assert_allclose(ours.run(None, feed)[0], expected, 0, 1e-5, strict=True)
        count += 1
    return count


# With 16 channels, the engine may use other kernels.
@pytest.mark.parametrize("channels", [3, 16])
@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize(
    "operator, opset, options",
    [
        ("MaxPool", 12, {}),
        *[("AveragePool", n, {"count_include_pad": i}) for n in (11, 19) for i in (0, 1)],
    ],
)
def test_a_pool(operator, opset, options, ceil_mode, channels):
    compared = 0
    for window in windows():
        g = Graph(opset, x=[1, channels, 2, "w"])
        node = getattr(g, operator)("x", **window, **options, ceil_mode=ceil_mode)
        compared += compare(g.model(node), channels)
    assert compared > 300


@pytest.mark.parametrize("channels", [3, 16])
@pytest.mark.parametrize("operator", ["Conv", "ConvTranspose"])
def test_a_convolution(operator, channels):
    compared = 0
    for window in windows():
        g = Graph(x=[1, channels, 2, "w"])
        weights = floats(channels, channels, *window["kernel_shape"])
        compared += compare(g.model(getattr(g, operator)("x", weights, **window)), channels)
    assert compared > 300


@pytest.mark.parametrize("image", [(37,), (9, 13), (1, 1), (2, 3, 4)])
@pytest.mark.parametrize(("inputs", "outputs"), [(2, 1), (4, 1), (8, 3)])
def test_narrow_pointwise_groups_on_planes_match_channels_last(inputs, outputs, image, tmp_path):
    weights, bias = floats(5 * outputs, inputs, *[1] * len(image)), floats(5 * outputs)

    def model(reads_planes):
        g = Graph(x=[None] * (2 + len(image)))
        return g.model(g.Conv("x" if reads_planes else g.Abs("x"), weights, bias, group=5))

    feed = {"x": np.abs(floats(2, 5 * inputs, *image))}
    assert_agrees(model(True), feed)
    compiled(model(True), tmp_path / "compiled.onnx")
    ours = lanewise.onnxruntime.session(str(tmp_path / "compiled.onnx"))
    (expected,) = lanewise.onnxruntime.session(model(False)).run(None, feed)
    assert np.array_equal(ours.run(None, feed)[0], expected)
    assert ours.run(None, {"x": feed["x"][:0]})[0].shape == (0, *expected.shape[1:])
    with pytest.raises(Exception, match=f"takes {5 * inputs} channels"):
        ours.run(None, {"x": feed["x"][:, 1:]})


def test_a_transposed_convolution_with_a_long_stride_is_taken():
    g = Graph(x=[1, 6, 50])
    model = g.model(g.ConvTranspose("x", floats(6, 1, 128), strides=[32]))
    assert_agrees(model, {"x": floats(1, 6, 50)})
