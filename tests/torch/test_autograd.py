"""lanewise.torch and the other gradients, against PyTorch's own in float64."""

import lanewise as lw
import numpy as np
import pytest
import torch
from helpers import CONTEXTS, close
from torch.nn import functional


def draw(random, *shape):
    return torch.from_numpy(random.uniform(-1, 1, shape).astype(np.float32))


def results_of(function, tensors, dtype, **options):
    """The output, and each tensor's gradient for a seeded one of the output."""
    leaves = [each.detach().to(dtype).requires_grad_() for each in tensors]
    y = function(*leaves, **options)
    y.backward(draw(np.random.default_rng(0), *y.shape).to(dtype))
    return [y.detach().numpy(), *(each.grad.numpy() for each in leaves)]


def expect_agreement(name, tensors, **options):
    ours = results_of(getattr(lw.torch, name), tensors, torch.float32, **options)
    theirs = results_of(getattr(functional, name), tensors, torch.float64, **options)
    for actual, expected in zip(ours, theirs, strict=True):
        close(actual, expected, 2e-5)


@pytest.mark.parametrize("name", ["conv2d", "conv_transpose2d"])
@pytest.mark.parametrize("seed", range(80))
def test_convolutions(name, seed):
    random = np.random.default_rng(seed)
    kernel, stride, dilation = random.integers(1, [[6], [4], [3]], (3, 2)).tolist()
    if seed % 5 == 0:
        kernel, stride = [3, 3], [1, 1]
    groups = int(random.choice([1, 1, 1, 2, 7]))
    inputs, outputs = random.choice([1, 3, 8, 64] if groups < 7 else [1, 2], 2)
    options = dict(stride=stride, dilation=dilation, groups=groups)
    options["padding"] = random.integers(0, 4, 2).tolist()
    weight = draw(random, groups * outputs, inputs, *kernel)
    if name == "conv_transpose2d":
        weight = draw(random, groups * inputs, outputs, *kernel)
        options["output_padding"] = random.integers(0, np.maximum(stride, dilation)).tolist()
    tensors = [draw(random, 3, groups * inputs, *random.integers(9, 15, 2)), weight]
    if seed % 2 == 0:
        tensors = [each.contiguous(memory_format=torch.channels_last) for each in tensors]
    expect_agreement(name, tensors + [draw(random, groups * outputs)] * (seed % 3 > 0), **options)


@pytest.mark.filterwarnings("ignore:Using padding")
@pytest.mark.parametrize("padding", ["same", "valid", 1, (2,)])
def test_every_spelling_of_padding_on_an_image_without_a_batch(padding):
    random = np.random.default_rng(0)
    expect_agreement("conv2d", [draw(random, 3, 8, 9), draw(random, 5, 3, 4, 3)], padding=padding)


@pytest.mark.parametrize("batch", [(), (1,), (37,), (2, 3, 4), (0,)])
@pytest.mark.parametrize("outputs", [1, 10, 70])
def test_linear(batch, outputs):
    random = np.random.default_rng(0)
    tensors = [draw(random, *batch, 300), draw(random, outputs, 300), draw(random, outputs)]
    expect_agreement("linear", tensors)
    expect_agreement("linear", tensors[:2])


def channels_last(array):
    return np.moveaxis(np.asarray(array, np.float32), 1, -1)


@pytest.mark.parametrize("rank", [1, 3])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_convolutions_of_other_ranks(rank, is_transposed):
    random = np.random.default_rng(rank)
    x, weight = draw(random, 2, 6, *[7] * rank), draw(random, 6, 3, *[3] * rank)
    window = dict(stride=2, dilation=2, groups=2)
    function = getattr(functional, f"conv{'_transpose' * is_transposed}{rank}d")
    tensors = [x, weight, draw(random, 6)]
    y, of_x, *rest = results_of(function, tensors, torch.float64, padding=1, **window)
    gradient = channels_last(draw(np.random.default_rng(0), *y.shape))
    ours = lw.conv_transpose_gradients if is_transposed else lw.conv_gradients
    actual = ours(channels_last(x), weight, gradient, pads=1, **window)
    for each, expected in zip(actual, [channels_last(of_x), *rest], strict=True):
        close(each, expected)


@pytest.mark.parametrize("seed", range(40))
def test_pools(seed):
    random = np.random.default_rng(seed)
    rank, kernel, stride = (int(each) for each in random.integers(1, [4, 5, 4]))
    # Few values, so that windows have ties.
    x = torch.round(2 * draw(random, 2, 19, *random.integers(7, 10, rank)))
    pads, shared = int(random.integers(0, kernel // 2 + 1)), dict(ceil_mode=seed % 2 == 0)
    dilation, counts = seed % 3 // 2 + 1, seed % 4 < 2
    for name, ours, their_options, our_options in [
        ("max", lw.max_pool_gradient, dict(dilation=dilation), dict(dilation=dilation)),
        (
            "avg",
            lw.average_pool_gradient,
            dict(count_include_pad=counts),
            dict(count_padding=counts),
        ),
    ]:
        function = getattr(functional, f"{name}_pool{rank}d")
        options = dict(kernel_size=kernel, stride=stride, padding=pads, **shared, **their_options)
        y, expected = results_of(function, [x], torch.float64, **options)
        gradient = channels_last(draw(np.random.default_rng(0), *y.shape))
        window = dict(stride=stride, pads=pads, **shared, **our_options)
        close(ours(channels_last(x), gradient, kernel, **window), channels_last(expected))


ACTIVATIONS = ["relu", "relu6", "leaky_relu", "hardsigmoid", "hardswish", "sigmoid", "tanh", "silu"]


@pytest.mark.parametrize("name", [*ACTIVATIONS, "gelu", "gelu_tanh"])
def test_activations_with_their_corners(name):
    x = torch.arange(-640, 641) / 64
    options = dict(approximate="tanh") if name == "gelu_tanh" else {}
    function = getattr(functional, name.removesuffix("_tanh"))
    _, expected = results_of(function, [x], torch.float64, **options)
    gradient = draw(np.random.default_rng(0), len(x))
    close(lw.activation_gradient(x, gradient, name), expected, 1e-6)


def train(context):
    """Returns the losses and the weights."""
    random = np.random.default_rng(0)
    x, target = draw(random, 40, 3, 8, 8), 1 + draw(random, 40, 5)
    shapes = [(8, 3, 3, 3), (8,), (8, 4, 2, 2), (5, 4 * 8 * 8), (5,)]
    weights = [(0.1 * draw(random, *shape)).requires_grad_() for shape in shapes]
    losses = []
    for _ in range(30):
        y = lw.torch.conv2d(x, *weights[:2], 2, 1, context=context).relu_()
        y = lw.torch.conv_transpose2d(y, weights[2], stride=2, context=context).relu_()
        error = lw.torch.linear(y.view(40, -1), *weights[3:], context=context).sub_(target)
        gradients = torch.autograd.grad(error, weights, error.detach())
        with torch.no_grad():
            for weight, gradient in zip(weights, gradients, strict=True):
                weight -= gradient / 512
        losses.append(error.detach().square().mean().item())
    return losses, b"".join(each.detach().numpy().tobytes() for each in weights)


def test_a_model_learns_the_same_weights_on_any_threads_and_tier():
    losses, weights = train(None)
    assert losses[-1] < 0.5 * losses[0]
    with_fma = [each for each in CONTEXTS if each.isa not in ("portable", "sse42")]
    assert all(train(each)[1] == weights for each in [*with_fma, lw.Context(threads=3)])


def test_frozen_tensors_cost_nothing():
    x, weight = torch.ones(2, 3, 5, 5), torch.ones(4, 3, 3, 3, requires_grad=True)
    y = lw.torch.conv2d(x, weight)
    with lw.profile() as profile:
        y.sum().backward()
    assert [entry.operation for entry in profile.entries] == ["weight_gradient"]
    assert torch.equal(weight.grad, torch.full_like(weight, 18))


@pytest.mark.parametrize("name", ["conv2d", "linear"])
def test_a_gradient_penalty_is_refused(name):
    x = torch.ones((2, 3, 4, 4) if name == "conv2d" else (2, 3), requires_grad=True)
    with pytest.raises(RuntimeError, match="no second derivatives"):
        torch.autograd.grad(getattr(lw.torch, name)(x, x).sum(), x, create_graph=True)


FORMATS = {
    "contiguous": lambda x: x,
    "cropped": lambda x: functional.pad(x, (1, 1))[..., 1:-1],
    "transposed": lambda x: x.transpose(2, 3),
    "channels last": lambda x: x.to(memory_format=torch.channels_last),
}


@pytest.mark.parametrize(("channels", "kernel"), [(1, 3), (3, 3), (3, 1)])
@pytest.mark.parametrize("of_weight", FORMATS)
@pytest.mark.parametrize("of_x", FORMATS)
def test_the_result_has_pytorchs_memory_format(of_x, of_weight, channels, kernel):
    x = FORMATS[of_x](torch.ones(2, channels, 6, 6))
    weight = FORMATS[of_weight](torch.ones(4, channels, kernel, kernel))
    assert lw.torch.conv2d(x, weight).stride() == functional.conv2d(x, weight).stride()


X, WEIGHT = torch.ones(2, 3, 5, 5), torch.ones(4, 3, 3, 3)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: lw.torch.conv2d(X.double(), WEIGHT), TypeError, "^input is torch.float64"),
        (lambda: lw.torch.conv2d(X, WEIGHT.numpy()), TypeError, "^weight is a ndarray"),
        (lambda: lw.torch.conv2d(X[:, :2], WEIGHT), ValueError, r"^input has shape \(2, 2, 5, 5\)"),
        (lambda: lw.torch.conv2d(X[..., :2], WEIGHT), ValueError, "^input has.*no output"),
        (lambda: lw.torch.conv2d(X, WEIGHT[0]), ValueError, "^weight has shape"),
        (lambda: lw.torch.conv2d(X, WEIGHT, torch.ones(3)), ValueError, "^bias has shape"),
        (lambda: lw.torch.conv2d(X, WEIGHT, padding="full"), ValueError, "^padding is"),
        (lambda: lw.torch.conv_transpose2d(X, WEIGHT), ValueError, "^input has shape"),
        (lambda: lw.torch.linear(X, torch.ones(2, 4)), ValueError, "^input has shape"),
        (
            lambda: lw.torch.linear(X, torch.ones(2, 5), torch.ones(5)),
            ValueError,
            "^bias has shape",
        ),
    ],
)
def test_a_wrong_argument_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call()
