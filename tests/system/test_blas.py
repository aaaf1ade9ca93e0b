"""The drop-in, preloaded into programs that were built for another BLAS."""

import ctypes
import re
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from builds import LANEWISE, NATIVE, run, run_json

LIBRARY = NATIVE / "adapters/blas/liblanewise_blas.so"
NETLIB = Path("/usr/lib") / sysconfig.get_config_var("MULTIARCH") / "blas"
SIZES = "0 1 2 3 7 17 32 33 65"


def run_preloaded(command, symbols, env=None, **options):
    """A preload that failed would pass silently, so this checks what the loader bound."""
    preload = {"LD_PRELOAD": str(LIBRARY), "LD_DEBUG": "bindings"}
    result = run(*command, env=preload | (env or {}), **options)
    for symbol in symbols:
        assert re.search(
            rf"to \S*liblanewise_blas.so \[0\]: normal symbol `{symbol}'", result.stderr
        )
    return result.stdout


@pytest.mark.parametrize("isa", run_json(LANEWISE, "info", "--json")["available"])
@pytest.mark.parametrize(
    ("tester", "settings", "routine", "symbol", "verdicts"),
    [
        ("xblat2s", "sblat2.in", "SGEMV", "sgemv_", 2),
        ("xblat3s", "sblat3.in", "SGEMM", "sgemm_", 2),
        ("xscblat2", "sin2", "cblas_sgemv", "cblas_sgemv", 3),
        ("xscblat3", "sin3", "cblas_sgemm", "cblas_sgemm", 3),
    ],
)
def test_netlib(tmp_path, isa, tester, settings, routine, symbol, verdicts):
    text = (NETLIB / settings).read_text()
    text = re.sub(r"(?m)^\d+\s+NUMBER OF VALUES OF N\n.*$", f"9\n{SIZES}", text)
    text = re.sub(rf"(?m)^(?!{routine} )(\w+ +)T( PUT F)", r"\1F\2", text)
    env = {"LD_LIBRARY_PATH": str(NETLIB), "LANEWISE_ISA": isa}
    report = run_preloaded([NETLIB / tester], [symbol], env, input=text, cwd=tmp_path)
    report += "".join(path.read_text() for path in tmp_path.glob("*.out"))
    assert re.search(r"FOR N\s+" + SIZES.replace(" ", r"\s+"), report)
    assert "PASSED THE TESTS OF ERROR-EXITS" in report
    assert len(re.findall(rf"{routine}\s+PASSED", report)) == verdicts
    assert "***" not in report


NUMPY_PROGRAM = """
import numpy as np
a, b = np.random.default_rng(1).standard_normal((2, 300, 300), np.float32)
for x, y in [(a, b), (a.T, b), (a, b[0]), (a.T, b[:, 1])]:
    assert np.abs(x @ y - x.astype(float) @ y.astype(float)).max() < 1e-3
"""


@pytest.mark.parametrize("env", [{}, {"LANEWISE_ISA": "misspelt"}, {"LANEWISE_THREADS": "3"}])
def test_numpy(env):
    run_preloaded([sys.executable, "-c", NUMPY_PROGRAM], ["cblas_sgemm", "cblas_sgemv"], env)


def test_it_computes_when_nothing_can_be_allocated(tmp_path):
    source = r"""
        #include <errno.h>
        #include <stdio.h>
        void cblas_sgemm(int, int, int, int, int, int, float, const float*, int, const float*, int,
                         float, float*, int);
        static int refusals;
        int posix_memalign(void** memory, size_t a, size_t size) { ++refusals; return ENOMEM; }
        static float a[90000], b[90000], c[90000];
        int main(void) {
          for (int i = 0; i < 90000; ++i) a[i] = i % 7, b[i] = i % 5, c[i] = 1;
          cblas_sgemm(101, 112, 112, 300, 300, 300, 2, a, 300, b, 300, 3, c, 300);
          fprintf(stderr, "%d", refusals);
          for (int i = 0; i < 90000; ++i) printf("%g\n", c[i]);
        }"""
    program = tmp_path / "starved"
    run(
        "cc",
        "-xc",
        "-",
        "-xnone",
        LIBRARY,
        f"-Wl,-rpath,{LIBRARY.parent}",
        "-o",
        program,
        input=source,
    )
    result = run(program)
    a, b = ((np.arange(90000) % period).reshape(300, 300) for period in (7, 5))
    assert int(result.stderr) > 0
    assert np.array_equal(np.array(result.stdout.split(), float), (2 * a.T @ b.T + 3).ravel())


def test_long_vectors_with_negative_steps():
    random = np.random.default_rng(1)
    a = random.integers(-3, 4, (1500, 1100)).astype(np.float32)
    x, y = (random.integers(-3, 4, size).astype(np.float32) for size in (2199, 4498))
    expected = y.copy()
    expected[::-3] = 2 * a @ x[::-2] - y[::-3]
    pa, px, py = (ctypes.c_void_p(array.ctypes.data) for array in (a, x, y))
    two, minus_one = ctypes.c_float(2), ctypes.c_float(-1)
    ctypes.CDLL(str(LIBRARY)).cblas_sgemv(
        101, 111, 1500, 1100, two, pa, 1100, px, -2, minus_one, py, -3
    )
    assert np.array_equal(y, expected)


@pytest.mark.parametrize("step", [1, 2])
@pytest.mark.parametrize("form", [111, 112])
def test_a_very_long_vector_loses_nothing(form, step):
    count = 2_000_000
    a, x = np.full(3 * count, 0.1, np.float32), np.full(step * count, 0.7, np.float32)
    y = np.ones(3, np.float32)
    rows, columns = (3, count) if form == 111 else (count, 3)
    pa, px, py = (ctypes.c_void_p(array.ctypes.data) for array in (a, x, y))
    one, beta = ctypes.c_float(1), ctypes.c_float(1000)
    ctypes.CDLL(str(LIBRARY)).cblas_sgemv(
        101, form, rows, columns, one, pa, columns, px, step, beta, py, 1
    )
    np.testing.assert_allclose(y, 0.07 * count + 1000, 1e-5)


@pytest.mark.parametrize(
    ("env", "threads"),
    [
        ({"OMP_NUM_THREADS": "1"}, 1),
        ({"OMP_NUM_THREADS": "3,2"}, 3),
        ({"OMP_NUM_THREADS": "1", "LANEWISE_THREADS": "4"}, 4),
    ],
)
def test_it_takes_openmps_thread_count_unless_it_has_its_own(env, threads):
    program = (
        "import numpy, os; a = numpy.ones((500, 500), 'f4'); tasks = '/proc/self/task';"
        "before = len(os.listdir(tasks)); a @ (a + 1); print(len(os.listdir(tasks)) - before + 1)"
    )
    assert int(run_preloaded([sys.executable, "-c", program], ["cblas_sgemm"], env)) == threads


def test_the_finite_check_stops_a_program_that_uses_blas():
    program = "import numpy as np; a = np.ones((9, 9), 'f4'); a[2, 3] = np.nan; a @ (a + 1)"
    env = {"LD_PRELOAD": str(LIBRARY), "LANEWISE_CHECK_FINITE": "1"}
    assert "is NaN in matmul" in run(sys.executable, "-c", program, env=env, status=-6).stderr
