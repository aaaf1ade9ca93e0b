"""A short seeded run of each fuzzer, and the plugin under ASan and UBSan."""

import pytest
from builds import ROOT, SANITIZED, full, run, wheel_python

pytestmark = full
PLUGIN = SANITIZED / "adapters/onnxruntime/liblanewise_onnxruntime.so"


@pytest.mark.parametrize(
    ("target", "seeds", "runs"),
    [
        ("api", None, 40_000),
        ("compiled_part", "tests/fixtures/compiled1", 20_000),
        ("saved_layer", "tests/fixtures", 5000),
        ("shape_csv", "bench/shapes", 3000),
    ],
)
def test_a_fuzzer_finds_nothing(tmp_path, target, seeds, runs):
    folders = [tmp_path, *([ROOT / seeds] if seeds else [])]
    log = run(
        ROOT / "build/fuzz/tests/fuzz" / target, "-seed=1", f"-runs={runs}", *folders, cwd=tmp_path
    ).stderr
    assert f"Done {runs} runs" in log


def test_the_plugin():
    python = wheel_python()
    runtimes = [
        run("c++", f"-print-file-name={name}").stdout.strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    # Python and the engine keep memory until they exit.
    env = {
        "LD_PRELOAD": " ".join(runtimes),
        "ASAN_OPTIONS": "detect_leaks=0",
        "LANEWISE_TEST_PLUGIN": str(PLUGIN),
    }
    names = ("graphs", "sessions", "compiled", "halves", "odd_models", "qdq", "integer_operators")
    tests = [f"tests/onnxruntime/test_{name}.py" for name in names]
    chosen = "not (process_around or memory or one_call or in_place or one_copy or where_they_lie)"
    output = run(
        python,
        "-m",
        "pytest",
        "-s",
        *tests,
        "-k",
        chosen,
        env=env,
        cwd=ROOT,
    ).stdout
    assert " passed, 0 failed" in output and "skipped" not in output
