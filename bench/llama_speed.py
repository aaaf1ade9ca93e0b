"""Times the llama.cpp backend against llama.cpp alone: each format's product, and whole models."""

import argparse
import contextlib
import ctypes
import datetime
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from figures.host import cpu_name
from ggml_api import FORMATS, Ggml, Handle, Tensors, Type, random_weights, type_named
from gguf_models import MODELS, gguf_path
from paired_timing import Round, Run, end_report, play, require_writable, summarize

Entry = dict[str, Any]

PROMPT = 128
TOKENS = 32
SIDE = 4096
# A model's weights do not stay in the caches, so a turn goes through this many bytes of them.
DECODED_BYTES = 400 << 20
PROMPT_WEIGHTS = 4
WHOLE_MODELS = ["smollm2-Q4_0", "gpt2-Q4_0", "smollm2-Q4_K_M", "gpt2-Q4_K_M"]
GGML, MEMORY = "llama.cpp", "memory"


def product_run(
    tensors: contextlib.ExitStack,
    ggml: Ggml,
    place: tuple[Handle, Handle],
    weight: tuple[Type, Any],
    shape: tuple[int, int, int],
) -> Run | None:
    """On a device and in a buffer type, unless that cannot take the format."""
    (device, buffer_type), (kind, blocks), (rows, copies, threads) = place, weight, shape
    weights, others = (tensors.enter_context(Tensors(ggml)) for _ in range(2))
    matrices = [weights.new(kind, (SIDE, SIDE)) for _ in range(copies)]
    weights.allocate(buffer_type, are_weights=True)
    x = others.new(Type.F32, (rows, SIDE))
    results = [ggml.mul_mat(others.context, matrix, x) for matrix in matrices]
    if not ggml.backend_dev_supports_op(device, results[0]):
        return None
    graph = others.graph(*results)
    others.allocate(ggml.backend_dev_buffer_type(ggml.device("CPU")))
    others.write(x, np.random.default_rng(0).standard_normal((rows, SIDE), np.float32))
    for matrix in matrices:
        weights.write(matrix, blocks)
    backend = ggml.start(device, threads)
    tensors.callback(ggml.backend_free, backend)

    def run() -> None:
        if ggml.backend_graph_compute(backend, graph) != 0:
            raise RuntimeError(f"a product of {kind.name} failed")

    return run


def reading_run(pool: ThreadPoolExecutor, size: int, threads: int) -> Run:
    """The C library's search for a byte that is not there does nothing but read."""
    search = ctypes.CDLL(None).memchr
    search.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_size_t]
    parts = [np.ones(size // threads, np.uint8) for _ in range(threads)]
    return lambda: list(pool.map(lambda part: search(part.ctypes.data, 0, part.size), parts))


def time_product(ggml: Ggml, name: str, rows: int, threads: int, seconds: float) -> Entry:
    kind = type_named(name)
    blocks = random_weights(kind, (SIDE, SIDE), np.random.default_rng(0))
    copies = DECODED_BYTES // blocks.nbytes if rows == 1 else PROMPT_WEIGHTS
    ours, cpu = ggml.device("Lanewise"), ggml.device("CPU")
    places = [(device, ggml.backend_dev_buffer_type(device)) for device in (ours, cpu)]
    places += [(cpu, each) for each in ggml.repacking_buffer_types()]
    with contextlib.ExitStack() as stack:
        shape = rows, copies, threads
        runs = [product_run(stack, ggml, place, (kind, blocks), shape) for place in places]
        found = [run for run in runs if run]
        paths = len(found) - 1
        if rows == 1:
            pool = stack.enter_context(ThreadPoolExecutor(threads))
            found.append(reading_run(pool, copies * blocks.nbytes, threads))
        rounds = play(found, seconds, pauses=threads > 1)
    # ggml is given the path that was fastest over all the rounds.
    best = min(range(1, 1 + paths), key=lambda i: np.median([each.seconds[i] for each in rounds]))
    kept = [0, best, *range(1 + paths, len(found))]
    rounds = [Round([each.seconds[i] / copies for i in kept], each.lost) for each in rounds]
    return summarize(rounds, [GGML, MEMORY][: len(kept) - 1])


def run_llama_bench(
    options: argparse.Namespace, model: Path, threads: int, is_ours: bool
) -> tuple[list[float], float]:
    """The seconds for the prompt and for a token, and the peak megabytes."""
    environment = {key: value for key, value in os.environ.items() if key != "GGML_BACKEND_PATH"}
    if is_ours:
        environment["GGML_BACKEND_PATH"] = str(options.backend)
    command = [str(options.programs / "llama-bench"), "-m", str(model), "-o", "json", "-r", "3"]
    command += ["-p", str(PROMPT), "-n", str(TOKENS), "-t", str(threads)]
    # A child of this process would start from this one's peak.
    result = subprocess.run(
        ["time", "--format=%M", *command], env=environment, capture_output=True, check=False
    )
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{result.stderr.decode(errors='replace')}")
    tests = json.loads(result.stdout)
    if ("Lanewise" in tests[0]["backends"]) != is_ours:
        raise SystemExit(f"llama-bench ran on {tests[0]['backends']}")
    prompt, tokens = (float(np.median(test["samples_ns"])) / 1e9 for test in tests)
    return [prompt, tokens / TOKENS], int(result.stderr.split()[-1]) / 1024


def time_model(options: argparse.Namespace, name: str, threads: int) -> Iterator[Entry]:
    model, mix = name.split("-")
    path = gguf_path(model, mix, options.programs)
    pairs = [
        [run_llama_bench(options, path, threads, is_ours) for is_ours in (True, False)]
        for _ in range(options.rounds)
    ]
    peaks = [max(pair[side][1] for pair in pairs) for side in (0, 1)]
    for index, rows in enumerate((PROMPT, 1)):
        rounds = [Round([times[index] for times, _ in pair], 0) for pair in pairs]
        entry = {"rows": rows, **summarize(rounds, [GGML])}
        entry["peak_mb"], entry["peers"][GGML]["peak_mb"] = peaks
        yield entry


def line_of(entry: Entry) -> str:
    theirs, memory = entry["peers"][GGML], entry["peers"].get(MEMORY)
    line = f"{entry['work']:18}{entry['rows']:5}{entry['threads']:8}{entry['ms']:10.3f}"
    line += f"{theirs['ms']:14.3f}{theirs['ratio']:7.2f}x"
    line += f"   {memory['ratio']:.0%} of a plain read's speed" if memory else ""
    if "peak_mb" in entry:
        line += f"   {entry['peak_mb']:.0f} MB at the peak, against {theirs['peak_mb']:.0f}"
    return line + (f"  ! {', '.join(entry['doubts'])}" if entry["doubts"] else "")


def measure(ggml: Ggml, options: argparse.Namespace) -> Iterator[Entry]:
    for work in options.work:
        for threads in options.threads:
            labels = {"work": work, "threads": threads}
            if work not in FORMATS:
                yield from (labels | each for each in time_model(options, work, threads))
                continue
            for rows in options.rows:
                figures = time_product(ggml, work, rows, threads, options.seconds)
                yield labels | {"rows": rows} | figures


def parse_options() -> argparse.Namespace:
    def at_least(least: int) -> Any:
        def count(text: str) -> int:
            if int(text) < least:
                raise argparse.ArgumentTypeError(f"it must be at least {least}")
            return int(text)

        return count

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", type=Path, help="llama.cpp's build/bin")
    parser.add_argument("backend", type=Path, help="libggml-lanewise.so")
    every = [*FORMATS, *WHOLE_MODELS]
    parser.add_argument("work", nargs="*", default=every, help=f"default: {' '.join(every)}")
    parser.add_argument("--threads", type=at_least(1), nargs="+", default=[1, 2])
    parser.add_argument("--rows", type=at_least(1), nargs="+", default=[PROMPT, 1])
    parser.add_argument("--seconds", type=float, default=2, help="for each product")
    parser.add_argument("--rounds", type=at_least(5), default=5, help="for each model")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the times here too")
    options = parser.parse_intermixed_args()
    for work in options.work:
        if work not in FORMATS and (work.count("-") != 1 or work.split("-")[0] not in MODELS):
            parser.error(
                f"{work} is neither a format ({', '.join(FORMATS)}) nor a model "
                f"({', '.join(MODELS)}) and a mix, as in gpt2-Q4_K_M"
            )
    require_writable(parser, options.json)
    return options


def main() -> None:
    options = parse_options()
    ggml = Ggml(options.programs)
    if not ggml.backend_load(bytes(options.backend)):
        sys.exit(f"ggml did not load {options.backend}")
    quiet = ctypes.CFUNCTYPE(None)(lambda: None)
    ggml.log_set(quiet, None)
    _, version, _, isa = ggml.backend_dev_description(ggml.device("Lanewise")).decode().split()
    context = {
        "date": datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        "cpu": cpu_name(),
        "lanewise": version,
        "isa": isa,
        "peer ggml": ggml.version().decode(),
    }
    print(f"ggml {context['peer ggml']}, Lanewise on {isa}")
    print(f"{'work':18} rows threads   ours ms  llama.cpp ms   ratio")
    entries = []
    for entry in measure(ggml, options):
        entries.append(entry)
        print(line_of(entry), flush=True)
    end_report(options.json, context, "work", entries)


if __name__ == "__main__":
    main()
