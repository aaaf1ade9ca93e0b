"""What the process around the package may do to it, for every kind of call."""

from pathlib import Path

import pytest
from helpers import ROUNDING, SMALL_STACK, cases, printed, python

PRELUDE = """
import os, sys, threading, time
import lanewise as lw, numpy as np
from helpers import floats, one_of_each

heads, square = floats(1, 4, 150, 32), floats(300, 300)
calls = [lambda layer=layer, x=x.repeat(100, 0): layer(x) for _, layer, x in one_of_each()] + [
    lambda: lw.matmul(square, square),
    lambda: lw.attention(heads, heads, heads, causal=True),
    lambda: lw.layer_norm(lw.softmax(lw.binary("add", square, square))),
]
def compute():
    return b"".join(call().tobytes() for call in calls)
def workers():
    tasks = os.listdir("/proc/self/task")
    stats = [open(f"/proc/self/task/{task}/stat").read().split() for task in tasks]
    return "".join(state for _, name, state, *_ in stats if name == "(lanewise)")
def in_threads(count):
    results = []
    def work(): results.append(compute() == expected)
    threads = [threading.Thread(target=work) for _ in range(count)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
    return results == [True] * count
assert sys.platform != "linux" or workers() == ""
expected = compute()
assert sys.platform != "linux" or len(workers()) == 2
"""
HOSTS = {
    "idle workers": """
deadline = time.monotonic() + 10
while workers() != "SS": assert time.monotonic() < deadline
""",
    "fork": """
if os.fork() == 0: os._exit(compute() != expected)
assert os.wait()[1] == 0 and compute() == expected
""",
    "many callers": "assert in_threads(200)",
    "small stack": SMALL_STACK + "assert in_threads(1)",
    "rounding mode": ROUNDING
    + """
assert libm.fesetround(upward) == 0 and compute() == expected and libm.fegetround() == upward
""",
    "no memory, and so no threads": """
import resource
weights = np.ones((4096, 4096), np.float32)
used = int(open("/proc/self/statm").read().split()[0]) * os.sysconf("SC_PAGESIZE")
resource.setrlimit(resource.RLIMIT_AS, (used + 6 * 2**20, -1))
context = lw.Context(threads=4)
assert np.array_equal(lw.matmul(square, square, context=context), lw.matmul(square, square))
assert len(workers()) < 5
try:
    lw.Dense(weights)
    sys.exit("it found memory")
except MemoryError:
    resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
assert compute() == expected
""",
    "contexts that come and go": """
for _ in range(200): lw.matmul(square, square, context=lw.Context(threads=3))
deadline = time.monotonic() + 10
while len(os.listdir("/proc/self/task")) > 3: assert time.monotonic() < deadline
""",
}


LINUX = ["idle workers", "no memory, and so no threads", "contexts that come and go"]


@pytest.mark.parametrize(
    "host", cases(HOSTS, linux=LINUX, posix=["fork"], hardware=[*LINUX, "fork", "many callers"])
)
def test_the_process_around_it(host):
    env = {"LANEWISE_THREADS": "3", "OPENBLAS_NUM_THREADS": "1"}
    assert (
        python(
            "-W", "ignore", "-c", PRELUDE + HOSTS[host], env=env, cwd=Path(__file__).parent
        ).stderr
        == b""
    )


@pytest.mark.linux
def test_the_default_threads_follow_the_affinity():
    program = (
        "import os, lanewise; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "print(lanewise.Context().threads)"
    )
    assert printed("-c", program, env={"LANEWISE_THREADS": ""}) == ["1"]
