import re
import sys
import threading
import tracemalloc

import lanewise as lw
import numpy as np
import pytest
from helpers import CONTEXTS, LAYOUTS, OnlyDLPack, close, floats, integers, python

SHAPES = [
    ((5, 7), (7, 3)),
    ((7,), (7, 3)),
    ((5, 7), (7,)),
    ((7,), (7,)),
    ((7,), (2, 7, 3)),
    ((2, 4, 5, 7), (7,)),
    ((2, 4, 5, 7), (7, 3)),
    ((2, 1, 5, 7), (4, 7, 3)),
    ((2, 1, 3, 1, 5, 7), (1, 2, 3, 2, 7, 3)),
    ((3, 1, 1), (3, 1, 1)),
    ((5, 0), (0, 3)),
    ((0, 7), (7, 3)),
    ((2, 0, 5, 7), (7, 3)),
]


@pytest.mark.parametrize(("left", "right"), SHAPES, ids=str)
def test_it_broadcasts_as_numpy_does_in_every_layout(left, right):
    codes = integers("u1", *left), integers("i1", *right)
    # Sums of such floats are exact, however much their terms cancel.
    for a, b in [codes, [each.astype(np.float32) / 128 for each in codes]]:
        expected = a.astype(np.float64) @ b
        for first in LAYOUTS.values():
            for second in LAYOUTS.values():
                result = lw.matmul(first(a), second(b))
                assert result.dtype == (np.float32 if a.dtype == np.float32 else np.int32)
                assert np.isscalar(result) == np.isscalar(expected)
                close(result, expected, 0)


@pytest.mark.parametrize("layout", LAYOUTS.keys() - {"read-only", "dlpack"})
@pytest.mark.parametrize("shape", [(5, 7), (2, 5, 7), (7,)], ids=str)
def test_out_in_any_layout(layout, shape):
    a, b = floats(*shape), floats(7, 3)
    out = LAYOUTS[layout](np.zeros_like(a @ b))
    assert lw.matmul(a, b, out=out) is out
    close(out, a @ b)


def test_out_may_be_an_operand_or_dlpack():
    a, b = floats(40, 40), floats(40, 40)
    expected = a @ b
    lw.matmul(a, b, out=OnlyDLPack(a))
    close(a, expected)


def test_an_operand_may_repeat_its_rows():
    a, b = np.broadcast_to(floats(7), (2, 5, 7)), np.broadcast_to(floats(7, 1), (7, 3))
    close(lw.matmul(a, b), a @ b)


@pytest.mark.parametrize("layout", ["plain", "fortran", "inner", "read-only", "dlpack"])
def test_nothing_is_copied(layout):
    a, b, out = LAYOUTS[layout](floats(300, 300)), floats(300, 300).T, floats(300, 300)
    tracemalloc.start()
    lw.matmul(a, b, out=out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < out.nbytes / 10


@pytest.mark.parametrize("context", CONTEXTS, ids=lambda each: each.isa)
def test_integer_sums_are_exact(context):
    a, b = np.full((20, 64), 255, np.uint8), np.full((64, 20), -128, np.int8)
    assert (lw.matmul(a, b, context=context) == -2_088_960).all()
    assert (lw.matmul(b.T, b, context=context) == 1_048_576).all()


A, B = floats(2, 3), floats(3, 4)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (
            lambda: lw.matmul(A.astype(float), B),
            TypeError,
            "a has dtype float64; it must be float32,",
        ),
        (lambda: lw.matmul(A, B.astype("i1")), TypeError, "b has dtype int8; it must be float32"),
        (lambda: lw.matmul(A.astype("u1"), B), TypeError, "float32; it must be int8 or uint8"),
        (lambda: lw.matmul(np.ma.array(A), B), TypeError, "a is a masked array"),
        (lambda: lw.matmul(A, 2.0), ValueError, "b has shape (); it must be a vector"),
        (lambda: lw.matmul(A, A), ValueError, "(2, 3); it must be one with 3 rows, since a has"),
        (lambda: lw.matmul(floats(2, 2, 3), floats(3, 3, 4)), ValueError, "batch broadcasts"),
        (lambda: lw.matmul(A, B, out=A), ValueError, "out has shape (2, 3); it must be (2, 4)"),
        (lambda: lw.matmul(A, B, out=np.zeros((2, 4))), TypeError, "out has dtype float64"),
        (lambda: lw.matmul(A, B, out=[]), TypeError, "out is a list"),
        (lambda: lw.matmul(A, B, out=LAYOUTS["read-only"](A @ B)), ValueError, "read-only"),
        (lambda: lw.matmul(A, B, context="avx2"), TypeError, "it must be a lanewise.Context"),
        (lambda: lw.Context("avx-2"), ValueError, "not a tier; available: portable"),
        (lambda: lw.Context(threads=0), ValueError, "threads is 0"),
        (lambda: lw.matmul(*[np.zeros(70000, "i1")] * 2), lw.UnsupportedError, "limit is 65793"),
    ],
)
def test_errors_name_what_came_and_what_is_needed(call, error, message):
    with pytest.raises(error, match=re.escape(message)):
        call()


@pytest.mark.parametrize("kind", ["matmul", "layer"])
def test_the_gil_is_released(kind):
    a, context = floats(300, 300), lw.Context(threads=1)
    layer = lw.Dense(a)
    go, has_run = threading.Event(), []
    other = threading.Thread(target=lambda: has_run.append(go.wait()))
    other.start()
    interval = sys.getswitchinterval()
    # Python now never takes the GIL away, so the other thread runs only if a call gives it up.
    sys.setswitchinterval(1000)
    try:
        go.set()
        for _ in range(2000):
            if not has_run:
                lw.matmul(a, a, context=context) if kind == "matmul" else layer(a, context=context)
        assert has_run
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_python_exits_cleanly_while_daemon_threads_compute():
    program = """
import threading, time, lanewise, numpy
def work(a=numpy.ones((64, 64), "f4")):
    while True:
        lanewise.matmul(a, a)
for _ in range(2):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
"""
    assert python("-c", program, timeout=60).stderr == b""
