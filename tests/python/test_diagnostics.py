import json
import os
import re
import threading

import lanewise as lw
import numpy as np
import pytest
from helpers import floats, python

NAME = 'a"\\\n\x1b[2J</script>%s%n 名前 ../..'


def test_a_profile_sums_sorts_and_traces(tmp_path):
    named, x = lw.Dense(floats(50, 60), name=NAME), floats(7, 60)
    with lw.profile(tmp_path / "trace.json") as profile:
        for _ in range(3):
            named(x)
        lw.matmul(x, x.T)
        with pytest.raises(RuntimeError, match="still recording"):
            str(profile)
    named(x)

    seconds = [entry.seconds for entry in profile.entries]
    assert seconds == sorted(seconds, reverse=True)
    dense, product = sorted(profile.entries)
    assert (dense.name, dense.calls, dense.flops) == (NAME, 3, 3 * 2 * 7 * 50 * 60)
    assert (product.shape, product.bytes) == ("7x60 @ 60x7T", 4 * (2 * 7 * 60 + 7 * 7))
    assert product.gflops == pytest.approx(product.flops / product.seconds / 1e9)
    assert len(str(profile).splitlines()) == 4 and "\x1b" not in str(profile)

    events = json.loads((tmp_path / "trace.json").read_bytes())["traceEvents"]
    assert [event["name"] for event in events] == [NAME] * 3 + ["matmul"]
    ids = {(event["ph"], event["pid"], event["tid"]) for event in events}
    assert ids == {("X", os.getpid(), threading.get_native_id())}
    assert sum(event["dur"] for event in events) == pytest.approx(1e6 * sum(seconds))
    assert all(a["ts"] + a["dur"] <= b["ts"] for a, b in zip(events, events[1:], strict=False))


def test_an_empty_profile(tmp_path):
    with lw.profile(tmp_path / "trace.json") as profile:
        pass
    assert profile.entries == []
    assert json.loads((tmp_path / "trace.json").read_bytes())["traceEvents"] == []


def test_the_finite_check_dumps_the_first_bad_call(tmp_path):
    first, second = lw.Dense(floats(4, 3)), lw.Dense(np.full((2, 4), 3e38, "f4"), name=NAME)
    x = np.ones((5, 9), np.float32)[:, 2:6]
    with lw.check_finite(tmp_path / "dumps"):
        first(floats(3))
        with pytest.raises(lw.NotFiniteError) as caught:
            second(x)
        with pytest.raises(FloatingPointError, match=r"input\[0, 1\] is NaN in dense \[") as later:
            first(np.array([0, np.nan, 0], "f4"))
    (folder,) = (tmp_path / "dumps").iterdir()
    name = re.search(r'output\[0, 0\] is Inf in dense (".*") \[5x4 > 5x2\]', str(caught.value))[1]
    assert json.loads(name) == NAME and str(caught.value).endswith(str(folder))
    assert "tensors are in" not in str(later.value)
    np.testing.assert_array_equal(np.load(folder / "input.npy"), x)
    np.testing.assert_array_equal(lw.load(folder / "layer.lwl")(x), np.load(folder / "output.npy"))
    assert np.isinf(second(x)).all()


def test_an_outer_check_still_dumps_and_a_failed_dump_keeps_the_finding(tmp_path):
    bad = np.array([np.nan], "f4")
    with lw.check_finite(tmp_path / "a/b"), lw.check_finite(), pytest.raises(lw.NotFiniteError):
        lw.activate(bad, "relu")
    assert len(list(tmp_path.glob("a/b/*/input.npy"))) == 1
    with lw.check_finite(tmp_path / "c"), pytest.raises(lw.NotFiniteError, match="NaN.*no dump"):
        (tmp_path / "c").rmdir()
        lw.activate(bad, "relu")


def test_the_check_names_the_outer_batch_of_a_product():
    a = floats(2, 2, 2, 3, 4)
    a[1, 0, 1, 2, 3] = np.nan
    message = r"a\[0, 1, 2, 3\] is NaN .* flat index 1 of the outer"
    with lw.check_finite(), pytest.raises(lw.NotFiniteError, match=message):
        lw.matmul(a, floats(2, 2, 2, 4, 5))


def test_bad_paths_are_refused_before_the_run(tmp_path):
    (tmp_path / "file").touch()
    for manager in (lw.profile(tmp_path / "absent/a.json"), lw.check_finite(tmp_path / "file")):
        with pytest.raises(OSError, match="cannot write"):
            manager.__enter__()


PROGRAM = """
import os, sys, lanewise, numpy as np
layer = lanewise.Dense(np.ones((2, 3), "f4"), name="head\\n")
layer(np.ones((4, 3), "f4"))
os.chdir("/")
if os.name == "posix":
    os.wait() if os.fork() else sys.exit()
try:
    lanewise.matmul(np.ones((2, 2), "f4"), np.array([[1, 2], [np.nan, 4]], "f4").T)
except lanewise.NotFiniteError:
    print("stopped")
"""


@pytest.mark.parametrize("value", [None, "", "0"])
def test_nothing_is_printed_unless_asked(value):
    names = ["LANEWISE_VERBOSE", "LANEWISE_PROFILE", "LANEWISE_CHECK_FINITE"]
    result = python(
        "-W", "ignore", "-c", PROGRAM, env={} if value is None else dict.fromkeys(names, value)
    )
    assert result.stdout == result.stderr == b""


def test_verbose_logs_each_call():
    log = python("-W", "ignore", "-c", PROGRAM, env={"LANEWISE_VERBOSE": "1"}).stderr.decode()
    end = lw.Context().isa + r" [\w-]+ \d+\.\d us\n"
    lines = [r'lanewise: dense "head\\u000a" \[4x3 > 4x2\] ', r"lanewise: matmul \[2x2 @ 2x2T\] "]
    assert re.fullmatch(end.join(lines) + end, log)


def test_a_profile_of_a_program_that_cannot_be_changed(tmp_path):
    result = python(
        "-W", "ignore", "-c", PROGRAM, env={"LANEWISE_PROFILE": "名前-%p.json"}, cwd=tmp_path
    )
    assert result.stderr.count(b"GFLOP/s") == 1 and b"2x2 @ 2x2T" in result.stderr
    (trace,) = tmp_path.iterdir()
    events = json.loads(trace.read_bytes())["traceEvents"]
    assert len(events) == 2 and trace.name == f"名前-{events[0]['pid']}.json"


def test_a_finite_check_of_a_program_that_cannot_be_changed(tmp_path):
    folder = tmp_path / "données/名前"
    result = python("-W", "ignore", "-c", PROGRAM, env={"LANEWISE_CHECK_FINITE": str(folder)})
    assert (
        result.stdout.split() == [b"stopped"]
        and b"lanewise: b[0, 1] is NaN in matmul" in result.stderr
    )
    np.testing.assert_array_equal(np.load(next(folder.glob("*/b.npy"))), [[1, np.nan], [2, 4]])
