"""Real models in llama.cpp's own programs, which have not been changed."""

import json
import re
import signal
import socket
import subprocess
import sys
import time
import urllib.request

import gguf
import pytest
from backend import BACKEND, PROGRAMS, ROOT, SOURCES, environment, run
from gguf_models import gguf_path

# What the manual gives llama-cli and llama-server.
LOADS_BACKENDS = ["-ot", "nomatch=CPU"]
QUESTION = "What is the capital of France?"


def model(name):
    return gguf_path(*name.split("-"), PROGRAMS)


def weights_that_ran(log):
    return set(re.findall(r'lanewise: dense "(\S+)"', log))


def matrices_of(path):
    tensors = gguf.GGUFReader(path).tensors
    return {each.name for each in tensors if each.tensor_type != gguf.GGMLQuantizationType.F32}


def perplexity(path, is_ours):
    command = [PROGRAMS / "llama-perplexity", "-m", path, "-f", ROOT / "LICENSE", "--chunks", 4]
    log = run(*command, *LOADS_BACKENDS, is_ours=is_ours, LANEWISE_VERBOSE="1").stderr
    assert weights_that_ran(log) == (matrices_of(path) if is_ours else set())
    found = float(re.search(r"Final estimate: PPL = (\S+)", log)[1])
    assert found < 100  # Or the model is noise.
    return found


@pytest.mark.parametrize(
    "name", ["smollm2-Q4_0", "smollm2-Q4_K_M", "smollm2-F16", "smollm2_experts-Q4_1"]
)
def test_perplexity_is_within_a_hundredth_of_stock(name):
    assert perplexity(model(name), True) == pytest.approx(perplexity(model(name), False), rel=0.01)


@pytest.mark.parametrize("name", ["gpt2-Q4_K_M", "gpt2-Q5_K_M"])
def test_gpt2s_perplexity_is_below_stocks_and_nearer_that_of_its_weights_in_f32(name, tmp_path):
    """Stock's is far higher, since one large input coarsens the 255 that share its scale."""
    decoded = tmp_path / "decoded.gguf"
    run(
        PROGRAMS / "llama-quantize",
        "--allow-requantize",
        model(name),
        decoded,
        "F32",
        is_ours=False,
    )
    ours, stock = (perplexity(model(name), is_ours) for is_ours in (True, False))
    exact = perplexity(decoded, False)
    assert abs(ours - exact) < (stock - exact) / 2
    decoded.unlink()


@pytest.mark.parametrize("loading", [[], ["--load-mode", "none"]], ids=["mapped", "read"])
def test_llama_cli_answers(loading):
    path = model("smollm2-Q4_K_M")
    command = [PROGRAMS / "llama-cli", "-m", path, "-p", QUESTION, "-n", 24, "--temp", 0, "-st"]
    result = run(*command, *loading, *LOADS_BACKENDS, LANEWISE_VERBOSE="1")
    assert "Paris" in result.stdout
    assert weights_that_ran(result.stderr) == matrices_of(path)


def ask(port, server):
    message = {"messages": [{"role": "user", "content": QUESTION}], "temperature": 0}
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/v1/chat/completions",
        json.dumps(message | {"max_tokens": 24}).encode(),
        {"Content-Type": "application/json"},
    )
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 120
    while True:
        try:
            with direct.open(request, timeout=120) as reply:
                return json.load(reply)["choices"][0]["message"]["content"]
        except OSError:  # It is still loading.
            assert server.poll() is None and time.monotonic() < deadline
            time.sleep(0.2)


def test_llama_server_answers(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    path, log = model("smollm2-Q4_K_M"), tmp_path / "log"
    command = [PROGRAMS / "llama-server", "-m", path, "--port", str(port), *LOADS_BACKENDS]
    with log.open("w") as errors:
        server = subprocess.Popen(command, env=environment(LANEWISE_VERBOSE="1"), stderr=errors)
    try:
        assert "Paris" in ask(port, server)
    finally:
        server.terminate()
        server.wait()
    assert weights_that_ran(log.read_text()) == matrices_of(path)


def bench_with(tmp_path, source):
    """llama-bench, with some of ggml's functions replaced."""
    (tmp_path / "other.c").write_text(f"#include <ggml-backend-impl.h>\n{source}")
    folders = [f"-I{SOURCES}/ggml/{each}" for each in ("include", "src")]
    flags = ["-shared", "-fPIC", "-D_GNU_SOURCE", *folders]
    run("cc", *flags, tmp_path / "other.c", "-o", tmp_path / "other.so")
    command = [PROGRAMS / "llama-bench", "-m", model("gpt2-Q4_K_M"), "-p", 4, "-n", 0, "-r", 1]
    return run(*command, LD_PRELOAD=str(tmp_path / "other.so"), LANEWISE_VERBOSE="1")


WITHOUT_FEATURES = """
    static struct ggml_backend_feature none;
    static struct ggml_backend_feature* list(ggml_backend_reg_t reg) { return &none; }
    void* ggml_backend_reg_get_proc_address(ggml_backend_reg_t reg, const char* name) {
      if (__builtin_strcmp(name, "ggml_backend_get_features") == 0) return list;
      return reg->iface.get_proc_address(reg, name);
    }"""


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ('const char* ggml_version(void) { return "0.9.4"; }', "has version 0.9.4"),
        ('const char* ggml_op_name(enum ggml_op op) { return "ADD"; }', "has other operators"),
        (WITHOUT_FEATURES, "without OpenMP"),
    ],
    ids=["version", "operators", "threads"],
)
def test_in_another_ggml_it_says_so_and_stays_out(source, complaint, tmp_path):
    result = bench_with(tmp_path, source)
    assert re.search(f"lanewise: the backend stays out: .* {complaint}", result.stderr)
    assert "pp4" in result.stdout
    assert "Lanewise" not in result.stdout
    assert weights_that_ran(result.stderr) == set()


def test_beside_a_gpu_it_takes_nothing(tmp_path):
    source = """
        #include <dlfcn.h>
        #include <string.h>
        enum ggml_backend_dev_type ggml_backend_dev_type(ggml_backend_dev_t device) {
          /* The backend alone is told that it has a GPU beside it. */
          Dl_info caller;
          dladdr(__builtin_return_address(0), &caller);
          if (strstr(caller.dli_fname, "ggml-lanewise")) return GGML_BACKEND_DEVICE_TYPE_GPU;
          return device->iface.get_type(device);
        }"""
    result = bench_with(tmp_path, source)
    assert "Lanewise" in result.stdout
    assert weights_that_ran(result.stderr) == set()


def test_naming_it_as_a_device_says_what_to_do():
    command = [PROGRAMS / "llama-bench", "-m", model("gpt2-Q4_K_M"), "-dev", "Lanewise", "-n", 0]
    assert "Leave out -dev Lanewise" in run(*command, status=-signal.SIGABRT).stderr


def test_the_backend_exports_one_function():
    symbols = run("nm", "--dynamic", "--defined-only", "--format=just-symbols", BACKEND).stdout
    assert symbols.split() == ["ggml_backend_init"]


def test_the_benchmark_pairs_both_and_memory_stays_within_a_tenth(tmp_path):
    names = ["smollm2-Q4_K_M", "gpt2-Q4_0"]
    command = [sys.executable, ROOT / "bench/llama_speed.py", PROGRAMS, BACKEND, "q6_k", *names]
    run(*command, "--threads", 2, "--seconds", 0, "--json", tmp_path / "run.json", is_ours=False)
    entries = json.loads((tmp_path / "run.json").read_text())["work"]
    expected = [(work, rows) for work in ["q6_k", *names] for rows in (128, 1)]
    assert [(each["work"], each["rows"]) for each in entries] == expected
    assert all(each["peers"]["llama.cpp"]["ratio"] > 0 for each in entries)
    for each in entries[2:]:
        # The CPU looks tokens up in its own copy of a tied embedding.
        tensors = gguf.GGUFReader(model(each["work"])).tensors
        tied = next(tensor.n_bytes for tensor in tensors if tensor.name == "token_embd.weight")
        assert (
            each["peers"]["llama.cpp"]["peak_mb"] < 3 * model(each["work"]).stat().st_size / 2**20
        )
        assert each["peak_mb"] - tied / 2**20 <= 1.1 * each["peers"]["llama.cpp"]["peak_mb"]
