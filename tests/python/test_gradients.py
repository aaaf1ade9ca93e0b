import lanewise as lw
import numpy as np
import pytest
from helpers import CONTEXTS, LAYOUTS, close


def draw(random, *shape):
    return random.uniform(-1, 1, shape).astype(np.float32)


def in_float64(fine, weight, coarse, stride, pads, dilation, groups):
    """For each of the three, the gradient of sum(conv(fine, weight) * coarse)."""
    rank = fine.ndim - 2
    padded = np.pad(
        fine.astype(float), [(0, 0), *zip(pads[:rank], pads[rank:], strict=True), (0, 0)]
    )
    of_padded, of_weight, of_coarse = (np.zeros(each.shape) for each in (padded, weight, coarse))
    by_group = coarse.astype(float).reshape(-1, groups, len(weight) // groups)
    for tap in np.ndindex(weight.shape[2:]):
        axes = zip(tap, dilation, coarse.shape[1:-1], stride, strict=True)
        under = (slice(None), *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, n, s in axes))
        pixels = padded[under].reshape(-1, groups, weight.shape[1])
        filters = weight[(..., *tap)].reshape(groups, -1, weight.shape[1])
        of_padded[under] += np.einsum("pgo,goi->pgi", by_group, filters).reshape(
            padded[under].shape
        )
        of_weight[(..., *tap)] = np.einsum("pgo,pgi->goi", by_group, pixels).reshape(
            len(weight), -1
        )
        of_coarse += np.einsum("pgi,goi->pgo", pixels, filters).reshape(coarse.shape)
    inside = (slice(p, p + n) for p, n in zip(pads, fine.shape[1:-1], strict=False))
    return of_padded[(slice(None), *inside)], of_weight, of_coarse


@pytest.mark.parametrize("seed", range(60))
def test_both_kinds_agree_with_float64(seed):
    random = np.random.default_rng(seed)
    rank, groups = seed % 3 + 1, int(random.choice([1, 1, 2, 9]))
    kernel, stride, dilation = random.integers(1, 4, (3, rank))
    pads, extra = random.integers(0, 3, 2 * rank), random.integers(0, stride)
    size = random.integers(5, 10 - rank, rank)
    fine_size = (
        (size - 1) * stride + (kernel - 1) * dilation + 1 + extra - pads[:rank] - pads[rank:]
    )
    outputs, inputs = random.choice([1, 2, 5, 33] if groups < 9 else [1, 2], 2)
    weight = draw(random, groups * outputs, inputs, *kernel)
    fine, coarse = draw(random, 3, *fine_size, groups * inputs), draw(random, 3, *size, len(weight))
    window = dict(stride=stride, pads=pads, dilation=dilation, groups=groups)
    of_fine, of_weight, of_coarse = in_float64(fine, weight, coarse, **window)
    spatial = tuple(range(rank + 1))
    for context in CONTEXTS:
        ordinary = lw.conv_gradients(fine, weight, coarse, **window, context=context)
        transposed = lw.conv_transpose_gradients(
            coarse, weight, fine, output_padding=extra, **window, context=context
        )
        expected = [of_fine, of_weight, coarse.sum(spatial, float)]
        expected += [of_coarse, of_weight, fine.sum(spatial, float)]
        for actual, right in zip(ordinary + transposed, expected, strict=True):
            assert actual.dtype == np.float32
            close(actual, right)


RANDOM = np.random.default_rng(1)
X, WEIGHT, GRADIENT = draw(RANDOM, 2, 6, 7, 4), draw(RANDOM, 5, 4, 3, 2), draw(RANDOM, 2, 4, 6, 5)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_same_bits(layout):
    lay = LAYOUTS[layout]
    actual = lw.conv_gradients(lay(X), lay(WEIGHT), lay(GRADIENT))
    assert all(map(np.array_equal, actual, lw.conv_gradients(X, WEIGHT, GRADIENT)))
    for gradient, arguments in [
        (lw.activation_gradient, (X, -X, "gelu")),
        (lw.max_pool_gradient, (X, X[:, ::2, :3].copy(), 2)),
    ]:
        laid = gradient(lay(arguments[0]), lay(arguments[1]), arguments[2])
        assert np.array_equal(laid, gradient(*arguments))


def test_broadcast_operands_are_taken_as_they_read():
    weight, ones = np.broadcast_to(WEIGHT[:1], WEIGHT.shape), np.broadcast_to(X.max(), (2, 4, 6, 5))
    actual = lw.conv_gradients(X, weight, ones)
    assert all(map(np.array_equal, actual, lw.conv_gradients(X, weight.copy(), ones.copy())))


@pytest.mark.parametrize("only", range(3))
def test_only_what_is_wanted_is_worked_out(only):
    with lw.profile() as profile:
        results = lw.conv_gradients(X, WEIGHT, GRADIENT, wanted=np.arange(3) == only)
    assert [each is not None for each in results] == [i == only for i in range(3)]
    assert np.array_equal(results[only], lw.conv_gradients(X, WEIGHT, GRADIENT)[only])
    names = ["input_gradient", "weight_gradient", "bias_gradient"]
    assert [entry.operation for entry in profile.entries] == [names[only]]


def test_same_pads_are_those_of_the_layer():
    gradient = draw(np.random.default_rng(2), 2, 3, 4, 5)
    same = lw.conv_gradients(X, WEIGHT, gradient, stride=2, pads="same")
    explicit = lw.conv_gradients(X, WEIGHT, gradient, stride=2, pads=(0, 0, 1, 1))
    assert all(map(np.array_equal, same, explicit))


def test_an_empty_batch_gives_zeros():
    of_x, of_weight, of_bias = lw.conv_gradients(X[:0], WEIGHT, GRADIENT[:0])
    assert of_x.shape == X[:0].shape and not of_weight.any() and not of_bias.any()


def test_a_finite_check_names_the_gradient():
    with (
        lw.check_finite(),
        pytest.raises(lw.NotFiniteError, match=r"output_gradient\[0, 0, 0, 0\]"),
    ):
        lw.conv_gradients(X, WEIGHT, GRADIENT * np.inf)


def test_global_pools():
    gradient = draw(np.random.default_rng(3), 2, 1, 1, 4)
    is_largest = X.max((1, 2), keepdims=True) == X
    assert np.array_equal(lw.max_pool_gradient(X, gradient), is_largest * gradient)
    assert np.array_equal(lw.average_pool_gradient(X, gradient), np.ones_like(X) * (gradient / 42))


@pytest.mark.parametrize("counts", [False, True])
def test_an_average_pools_gradient_is_its_adjoint(counts):
    window = dict(stride=2, pads=1, ceil_mode=True, count_padding=counts)
    y = lw.AveragePool(4, 3, **window)(X)
    assert np.sum(lw.average_pool_gradient(X, y, 3, **window) * X) == pytest.approx(np.sum(y * y))


def test_same_bits_products_follow_from_their_own_row_and_column():
    random = np.random.default_rng(4)
    a, b = draw(random, 20, 700), draw(random, 700, 40)
    whole = lw.matmul(a, b, same_bits=True)
    assert np.array_equal(whole, lw.Dense(b.T)(a))
    for left, right in [(a, b), (np.asfortranarray(a), np.asfortranarray(b))]:
        assert np.array_equal(lw.matmul(left[3], right, same_bits=True), whole[3])
        assert np.array_equal(lw.matmul(left, right[:, 7].copy(), same_bits=True), whole[:, 7])
        assert np.array_equal(lw.matmul(left, right[:, :3], same_bits=True), whole[:, :3])


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (dict(x=X[0]), ValueError, r"^x has shape \(6, 7, 4\).*\(batch, height, width, 4\)"),
        (dict(x=X[..., :3]), ValueError, r"^x has shape"),
        (dict(x=X[:, :2]), ValueError, r"^x has shape \(2, 2, 7, 4\).*the window fits"),
        (dict(x=X[:, :0]), ValueError, r"^x has shape"),
        (dict(x=X.astype(float)), TypeError, "^x has dtype float64"),
        (dict(x=None), TypeError, "^x has dtype object"),
        (dict(weight=WEIGHT[0, 0]), ValueError, r"^weight has shape \(3, 2\)"),
        (dict(weight=WEIGHT[:0]), ValueError, r"^weight has shape \(0, 4, 3, 2\)"),
        (dict(weight=WEIGHT.astype(float)), TypeError, "^weight has dtype float64"),
        (dict(groups=2), ValueError, "^weight has shape.*groups, 2"),
        (dict(output_gradient=GRADIENT[:1]), ValueError, r"^output_gradient has.*\(2, 4, 6, 5\)$"),
        (dict(output_gradient=GRADIENT[..., 0]), ValueError, "^output_gradient has shape"),
        (dict(output_gradient=GRADIENT.astype("f2")), TypeError, "^output_gradient has dtype"),
        (dict(stride=2), ValueError, r"^output_gradient has.*\(2, 2, 3, 5\)$"),
        (dict(stride=0), ValueError, "^stride is 0"),
        (dict(pads=(1, 1, 1)), ValueError, "^pads is"),
        (dict(dilation=2**40), ValueError, "dilation"),
        (dict(wanted="xwb"), ValueError, "^wanted is"),
        (dict(algorithm="winograd"), lw.UnsupportedError, "^algorithm is"),
    ],
)
def test_a_wrong_argument_is_named(change, error, message):
    with pytest.raises(error, match=message):
        lw.conv_gradients(**dict(x=X, weight=WEIGHT, output_gradient=GRADIENT) | change)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lw.activation_gradient(X, X[0], "relu"), "^output_gradient has shape"),
        (lambda: lw.max_pool_gradient(X, X, 2), r"^output_gradient has.*\(2, 3, 3, 4\)$"),
        (lambda: lw.max_pool_gradient(X, X, (2, 2, 2)), "^kernel is"),
        (lambda: lw.max_pool_gradient(X, X, 9), "^x has shape"),
        (lambda: lw.max_pool_gradient(X, X, stride=2), "^kernel is None"),
        (lambda: lw.average_pool_gradient(X[0, 0], X), "^x has shape"),
    ],
)
def test_so_is_one_of_a_pool_or_an_activation(call, message):
    with pytest.raises(ValueError, match=message):
        call()
