"""evaluate, the calls along an axis, and out=."""

import lanewise as lw
import numpy as np
import pytest
from helpers import LAYOUTS, close, floats, integers, read_only


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_every_call_takes_any_layout(layout):
    x, row, places = floats(4, 5, 19), floats(19), np.array([4, -1, 0])
    given = layout(x)
    close(
        lw.evaluate("where(x < 0, row * x, exp(x) - 1)", x=given, row=layout(row)),
        np.where(x < 0, row * x, np.exp(x) - 1),
    )
    close(lw.reduce("mean", given, 1), x.mean(1))
    close(lw.reduce("sum_of_squares", given, 0, centre=row), ((x - row) ** 2).sum(0))
    close(lw.resize(given, (4, 10, 38), "nearest"), x.repeat(2, 1).repeat(2, 2))
    close(lw.gather(given, layout(places), 1), x[:, places])


def test_types_follow_the_operands_unless_one_is_asked_for():
    a, b = integers(np.int32, 50), integers(np.uint8, 50)
    cases = [
        (lw.evaluate("a * b - 1", a=a, b=b), a.astype(np.int64) * b - 1),
        (lw.evaluate("a >= b", a=a, b=b), a >= b),
        (lw.evaluate("b / 2", b=b), b / np.float32(2)),
        (lw.evaluate("b / 3", b=b, dtype="float16"), (b / np.float32(3)).astype(np.float16)),
        (lw.evaluate("h", h=np.float16([0.1, -7])), np.float16([0.1, -7]).astype(np.float32)),
        (lw.reduce("max", a.astype(np.int64)), np.array(a.max(), np.int64)),
    ]
    for actual, expected in cases:
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_linear_resizing_follows_its_placement():
    x = np.float32([0, 4])
    assert lw.resize(x, [4]).tolist() == [0, 1, 3, 4]
    assert lw.resize(x, [5], placement="align_corners").tolist() == [0, 1, 2, 3, 4]


def test_a_tie_is_a_tie_although_the_scale_is_rounded():
    x = np.arange(7, dtype=np.float32)
    assert lw.resize(x, [8], "nearest", placement="asymmetric", rounding="half_up")[4] == 4
    assert lw.resize(x, [38], "nearest", placement="asymmetric")[19] == 3


def test_the_last_of_equal_indices_wins_and_the_rest_stays():
    out = np.full(8, 9, np.int8)[::2]
    lw.scatter(np.int8([1, 2, 3]), np.array([0, -1, 0]), out=out)
    assert out.tolist() == [3, 9, 9, 2]


CALLS = {
    "evaluate": lambda x, **out: lw.evaluate("x * x + y", x=x, y=x[..., ::-1], **out),
    "binary": lambda x, **out: lw.binary("add", x, x[0, 0, 0], **out),
    "scale_shift": lambda x, **out: lw.scale_shift(x, x[0, 0, 0], x[0, 0, 1], **out),
    "softmax": lw.softmax,
    "layer_norm": lw.layer_norm,
    "rms_norm": lw.rms_norm,
    "attention": lambda x, **out: lw.attention(x, x, x, **out),
    "gather": lambda x, **out: lw.gather(x, np.array([1, 0]), **out),
    "resize": lambda x, **out: lw.resize(x[:1], x.shape, **out),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_out_may_have_gaps_or_be_an_input(call):
    x = floats(2, 3, 4, 20)
    expected = call(x)
    for out in (np.empty_like(x), np.empty((2, 3, 4, 40), np.float32)[..., ::2], x):
        assert call(x, out=out) is out and np.array_equal(out, expected)
    for wrong in (floats(2, 3, 4, 21), read_only(x)):
        with pytest.raises(ValueError, match="out"):
            call(x, out=wrong)


@pytest.mark.parametrize(
    "call, error, words",
    [
        (lambda x: lw.evaluate("x +", x=x), ValueError, "not Python"),
        (lambda x: lw.evaluate("y", x=x), ValueError, "reads y"),
        (lambda x: lw.evaluate("tan(x)", x=x), ValueError, "the functions are"),
        (lambda x: lw.evaluate("x.T", x=x), ValueError, "holds x.T"),
        (lambda x: lw.evaluate("x" + " + x" * 40, x=x), ValueError, "step_count"),
        (lambda x: lw.evaluate("x", x=x.astype(np.float64)), TypeError, "float64"),
        (lambda x: lw.reduce("median", x), ValueError, "sum"),
        (lambda x: lw.reduce("sum", x, 2), ValueError, "axis is 2"),
        (lambda x: lw.resize(x, [3]), ValueError, "shape"),
        (lambda x: lw.gather(x, np.array([3])), ValueError, "indices"),
        (lambda x: lw.gather(x, x), TypeError, "indices"),
    ],
)
def test_a_mistake_is_named(call, error, words):
    with pytest.raises(error, match=words):
        call(floats(3, 4))
