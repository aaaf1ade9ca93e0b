"""Options, errors, reports, and the process around a session."""

import ctypes
import gc
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import lanewise as lw
import numpy as np
import onnxruntime
import pytest
from graphs import Graph, assert_close, floats, on_cpu
from helpers import ROUNDING, SMALL_STACK, cases, printed, python

WEIGHTS = floats(32, 32, 3, 3)


def convolution(name="stem"):
    """Its second output is the engine's."""
    g = Graph(x=["n", "c", "h", "w"])
    return g.model(g.Conv("x", WEIGHTS, name=name), g.Sign("x"))


@pytest.mark.linux
@pytest.mark.hardware
def test_it_exports_two_functions_and_links_nothing_of_the_engine():
    def output(*command):
        return subprocess.check_output([*command, lw.onnxruntime.library_path()], text=True)

    assert output("nm", "-Dj", "--defined-only").split() == [
        "CreateEpFactories",
        "ReleaseEpFactory",
    ]
    assert "NEEDED               libonnx" not in output("objdump", "-p")
    assert "Ort" not in output("nm", "-Dj", "--undefined-only")


@pytest.mark.parametrize("isa", lw.available_isas())
@pytest.mark.parametrize("algorithm", ["auto", "direct"])
def test_it_gives_the_librarys_bits(isa, algorithm):
    x = floats(2, 32, 20, 20)
    y, _ = lw.onnxruntime.session(convolution(), isa=isa, algorithm=algorithm).run(None, {"x": x})
    expected = lw.Conv(WEIGHTS, algorithm=algorithm)(
        x.transpose(0, 2, 3, 1), context=lw.Context(isa)
    )
    assert np.array_equal(y.transpose(0, 2, 3, 1), expected)


def test_many_callers_with_different_sizes():
    session, reference = lw.onnxruntime.session(convolution(), threads=2), on_cpu(convolution())
    feeds = [{"x": floats(1 + i % 2, 32, 3 + i % 23, 19)} for i in range(400)]
    with ThreadPoolExecutor(200) as pool:
        results = list(pool.map(lambda feed: session.run(None, feed), feeds))
    for feed, result in zip(feeds, results, strict=True):
        assert_close(result, reference.run(None, feed))


@pytest.mark.linux
def test_it_starts_no_thread():
    before = len(os.listdir("/proc/self/task"))
    session = lw.onnxruntime.session(convolution(), threads=1)
    session.run(None, {"x": floats(4, 32, 64, 64)})
    assert len(os.listdir("/proc/self/task")) <= before


@pytest.mark.parametrize(
    "shape, words",
    [((1, 5, 9, 9), "stem.*takes 32 channels"), ((1, 32, 2, 9), "stem.*empty output")],
)
def test_a_bad_input_is_an_error_and_the_next_run_works(shape, words):
    session = lw.onnxruntime.session(convolution())
    with pytest.raises(Exception, match=words):
        session.run(None, {"x": floats(*shape)})
    assert session.run(None, {"x": floats(1, 32, 3, 3)})[0].shape == (1, 32, 1, 1)


@pytest.mark.parametrize(
    "settings, words",
    [
        ({"isa": "avx3"}, "available: portable"),
        ({"algorithm": "fft"}, "auto or direct"),
        ({"threads": "2x"}, "whole number"),
        ({"thread": "2"}, "the options are"),
        ({"report": "/no/such/folder"}, "cannot write the report /no/such/folder"),
    ],
)
def test_a_bad_option_is_an_error(settings, words):
    lw.onnxruntime.session(convolution())
    options = onnxruntime.SessionOptions()
    devices = [
        each for each in onnxruntime.get_ep_devices() if each.ep_name == lw.onnxruntime.PROVIDER
    ]
    options.add_provider_for_devices(devices, settings)
    with pytest.raises(Exception, match=words):
        onnxruntime.InferenceSession(convolution(), options, enable_fallback=False)


def test_options_serve_one_session():
    options = onnxruntime.SessionOptions()
    lw.onnxruntime.session(convolution(), options=options)
    with pytest.raises(ValueError, match="already opened"):
        lw.onnxruntime.session(convolution(), options=options)


def test_the_report_keeps_any_name():
    name = "café\ttaken\n\x1b[2J\\x41" + "long" * 100
    left, taken = sorted(lw.onnxruntime.report(convolution(name)), key=lambda node: node.is_taken)
    assert taken == lw.onnxruntime.Placement(name, "Conv", True, "")
    assert (left.operator, left.is_taken, left.reason) == (
        "Sign",
        False,
        "Lanewise has no such operator",
    )


def two_layers():
    g = Graph(x=[2, 4])
    first = g.MatMul("x", floats(4, 4), name="first, with a comma")
    return g.model(g.FusedMatMul(g.Softmax(first), floats(4, 4), domain="com.microsoft"))


@pytest.mark.parametrize(
    "exclude, left",
    [
        ("Softmax", ["Softmax"]),
        (" Softmax , FusedMatMul,", ["Softmax", "com.microsoft.FusedMatMul"]),
        (["first, with a comma"], ["MatMul"]),
    ],
)
def test_operators_and_nodes_can_be_excluded(exclude, left):
    model, feed = two_layers(), {"x": floats(2, 4)}
    report = lw.onnxruntime.report(model, exclude=exclude)
    assert [node.operator for node in report if "exclude" in node.reason] == left
    assert sum(node.is_taken for node in report) == 3 - len(left)
    ours = lw.onnxruntime.session(model, exclude=exclude)
    assert_close(ours.run(None, feed), on_cpu(model).run(None, feed))


def test_it_warns_of_a_misspelt_exclusion_and_of_taking_nothing():
    with pytest.warns(UserWarning, match="'softmax', which is no node"):
        lw.onnxruntime.session(two_layers(), exclude="softmax")
    with pytest.warns(UserWarning, match="took none.*the option exclude"):
        lw.onnxruntime.session(two_layers(), exclude="MatMul,Softmax,FusedMatMul")


@pytest.mark.filterwarnings("error")
def test_it_is_quiet_when_it_takes_something():
    assert lw.onnxruntime.session(convolution()).get_providers()[0] == lw.onnxruntime.PROVIDER


BY_NAME = """
import lanewise, onnxruntime, sys
name = lanewise.onnxruntime.register()
assert [name] == [lanewise.onnxruntime.register()] == lanewise.onnxruntime.get_ep_names()
if onnxruntime.__version__.startswith("1.24"):
    options = onnxruntime.SessionOptions()
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == name]
    options.add_provider_for_devices(devices, {})
    session = onnxruntime.InferenceSession(sys.argv[1], options)
else:
    session = onnxruntime.InferenceSession(sys.argv[1], providers=[name, "CPUExecutionProvider"])
assert session.get_providers()[0] == name
"""


def test_a_wrapper_can_name_it_and_the_engines_log_says_if_it_took_nothing(tmp_path):
    g = Graph(x=[2])
    for model, is_idle in [(two_layers(), False), (g.model(g.Sign("x")), True)]:
        (tmp_path / "model.onnx").write_bytes(model)
        log = python("-c", BY_NAME, tmp_path / "model.onnx").stderr
        # On Windows the engine logs in UTF-16.
        assert (b"Lanewise took none" in log.replace(b"\0", b"")) == is_idle


def test_without_the_engine_the_package_has_no_such_attribute():
    hide = "import sys; sys.modules['onnxruntime'] = None; import lanewise; "
    assert printed("-c", hide + "print(hasattr(lanewise, 'onnxruntime'))") == ["False"]


def resident_megabytes():
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)  # Or memory that is free would count.
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20


@pytest.mark.linux
@pytest.mark.hardware
def test_the_engine_drops_its_weights_and_smaller_shapes_take_no_more_memory(tmp_path):
    g = Graph(x=["n", 4096])
    (tmp_path / "model.onnx").write_bytes(g.model(g.MatMul("x", floats(4096, 4096))))
    lw.onnxruntime.session(convolution())
    before = resident_megabytes()
    session = lw.onnxruntime.session(tmp_path / "model.onnx", threads=1)
    assert session.run(None, {"x": floats(1, 4096)})[0].shape == (1, 4096)
    assert resident_megabytes() - before < 64 * 1.3

    session = lw.onnxruntime.session(convolution(), threads=1)
    session.run(None, {"x": floats(1, 32, 12, 12)})
    before = resident_megabytes()
    for i in range(10_000):
        session.run(None, {"x": np.ones((1, 32, 3 + i % 3, 3 + i % 7), np.float32)})
    assert resident_megabytes() - before < 2


AROUND = """
import lanewise, numpy as np, onnxruntime, os, sys, threading
feed = {"x": np.ones((1, 32, 40, 40), np.float32)}
def compute():
    return lanewise.onnxruntime.session(sys.argv[1], threads=1).run(None, feed)[0]
onnxruntime.set_default_logger_severity(4)
expected = compute()
"""
HOSTS = {
    "unloading": """
for _ in range(200):
    onnxruntime.unregister_execution_provider_library(lanewise.onnxruntime.PROVIDER)
    assert np.array_equal(compute(), expected)
""",
    "fork": """
session = lanewise.onnxruntime.session(sys.argv[1], threads=1)
if os.fork() == 0:
    os._exit(not np.array_equal(session.run(None, feed)[0], expected))
assert os.wait()[1] == 0 and np.array_equal(session.run(None, feed)[0], expected)
""",
    "small stack": SMALL_STACK
    + """
session, results = lanewise.onnxruntime.session(sys.argv[1], threads=2), []
thread = threading.Thread(target=lambda: results.extend(session.run(None, feed)))
thread.start(), thread.join()
assert np.array_equal(results[0], expected)
""",
    "rounding mode": ROUNDING
    + """
session = lanewise.onnxruntime.session(sys.argv[1], threads=2)
assert libm.fesetround(upward) == 0
assert np.array_equal(session.run(None, feed)[0], expected) and libm.fegetround() == upward
""",
    "no memory": """
import resource
session = lanewise.onnxruntime.session(sys.argv[1], threads=1)
large = np.ones((1, 32, 2000, 1000), np.float32)
used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGESIZE")
resource.setrlimit(resource.RLIMIT_AS, (used + 2**26, -1))
try:
    session.run(None, {"x": large})
    sys.exit("it found memory")
except Exception as error:
    assert "Lanewise ran out of memory" in str(error), error
assert np.array_equal(session.run(None, feed)[0], expected)
""",
}


@pytest.mark.parametrize(
    "host", cases(HOSTS, linux=["no memory"], posix=["fork"], hardware=["no memory"])
)
def test_the_process_around_it(host, tmp_path):
    (tmp_path / "model.onnx").write_bytes(convolution())
    log = python("-W", "ignore", "-c", AROUND + HOSTS[host], tmp_path / "model.onnx").stderr
    # The engine says this on a Windows without graphics.
    assert log.replace(b"Failed to create DXGI factory.\n", b"") == b""
