import lanewise as lw
import numpy as np
import pytest
from helpers import LAYOUTS, close, floats


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_every_call_takes_any_layout(layout):
    x, other, row = floats(2, 4, 5, 19), floats(2, 4, 5, 19), floats(19)
    given, second, vector = layout(x), layout(other), layout(row)
    close(lw.binary("subtract", given, vector, activation="relu"), np.maximum(x - row, 0))
    close(lw.scale_shift(given, vector, vector), x * row + row)
    close(lw.softmax(given, scale=2, mask=vector), softmax(2 * x + row))
    total = x + other
    centred = (total - total.mean(-1, keepdims=True)) / np.sqrt(total.var(-1, keepdims=True) + 1e-5)
    close(lw.layer_norm(given, vector, vector, residual=second), centred * row + row)
    close(lw.rms_norm(given, epsilon=0.5), x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.5))
    close(lw.attention(given, second, given), softmax(x @ other.swapaxes(2, 3) / 19**0.5) @ x)


def test_numbers_broadcast_views_and_empty_arrays():
    x = floats(3, 4)
    close(lw.binary("multiply", x, 2), x * 2)
    close(lw.binary("add", np.broadcast_to(np.float32(1), (3, 4)), x), x + 1)
    assert lw.softmax(floats(0, 4)).shape == (0, 4)
    assert not lw.attention(floats(1, 1, 2, 3), floats(1, 1, 0, 3), floats(1, 1, 0, 5)).any()


def test_attention_with_grouped_heads_padding_and_a_cache():
    query, key, value = floats(2, 4, 3, 8), floats(2, 2, 9, 8), floats(2, 2, 9, 5)
    counts = np.array([9, 6])
    hidden = np.arange(9) > (counts[:, None, None, None] - 3 + np.arange(3)[:, None])
    scores = np.where(hidden, -np.inf, query @ key.repeat(2, 1).swapaxes(2, 3) * 0.5)
    result = lw.attention(query, key, value, key_counts=counts, causal="last", scale=0.5)
    close(result, softmax(scores) @ value.repeat(2, 1))


@pytest.mark.parametrize(
    "call, words",
    [
        (lambda x: lw.binary("power", x, x), "operation"),
        (lambda x: lw.softmax(x.astype(np.float64)), "x has dtype float64"),
        (lambda x: lw.softmax(x, mask=floats(3, 1, 4)), r"mask.size\[0\] is 3"),
        (lambda x: lw.layer_norm(x, floats(3)), r"scale has shape \(3,\)"),
        (lambda x: lw.rms_norm(x, epsilon=0), "epsilon is 0"),
        (lambda x: lw.attention(x[:, :, :1], x, x, causal=True), "differ in number"),
        (lambda x: lw.attention(x, x, x[0]), "value.rank is 3"),
        (lambda x: lw.attention(x, x, x, key_counts=[1, 1]), "key_counts has 2 entries"),
    ],
)
def test_errors_name_the_argument(call, words):
    with pytest.raises((TypeError, ValueError), match=words):
        call(floats(1, 2, 3, 4))
