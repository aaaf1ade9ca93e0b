"""Times whole models on the plugin against ONNX Runtime's CPU provider, and weighs their memory."""

import argparse
import multiprocessing
import re
import statistics
import time
from pathlib import Path
from typing import Any

import lanewise.onnxruntime
import onnxruntime
from onnx_models import NAMES, Feed, make_feed, model_path

LEAST_ROUNDS = 9


def open_session(path: Path, provider: str, threads: int) -> Any:
    """`provider` is "cpu", or the plugin's algorithm."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Workers spin during a run, as by default, but not through the other session's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if provider == "cpu":
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lanewise.onnxruntime.session(path, algorithm=provider, options=options)


def seconds_of(session: Any, feed: Feed) -> float:
    # The untimed run brings back what the other session pushed out of the caches.
    session.run(None, feed)
    start = time.perf_counter()
    session.run(None, feed)
    return time.perf_counter() - start


def compare(path: Path, threads: int, tokens: int, seconds: float) -> str:
    theirs, ours = (open_session(path, provider, threads) for provider in ("cpu", "auto"))
    feed = make_feed(theirs, tokens=tokens)
    pairs: list[tuple[float, float]] = []
    end = time.monotonic() + seconds
    while len(pairs) < LEAST_ROUNDS or time.monotonic() < end:
        pairs.append((seconds_of(theirs, feed), seconds_of(ours, feed)))
    cpu, plugin = (statistics.median(times) * 1e3 for times in zip(*pairs, strict=True))
    return f"{cpu:9.2f}{plugin:9.2f}{statistics.median(a / b for a, b in pairs):7.2f}x"


def peak_megabytes(path: Path, provider: str) -> float:
    session = open_session(path, provider, 1)
    for _ in range(3):
        session.run(None, make_feed(session))
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def weigh(path: Path) -> str:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        cpu, direct, auto = (
            pool.apply(peak_megabytes, (path, each)) for each in ("cpu", "direct", "auto")
        )
    return f"{cpu:9.0f}{direct / cpu:8.2f}x{auto / cpu:7.2f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=NAMES, help=f"default: {' '.join(NAMES)}")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=float, default=4, help="for each comparison")
    parser.add_argument("--memory", action="store_true", help="peak memory, in place of time")
    options = parser.parse_args()
    if unknown := set(options.models) - set(NAMES):
        parser.error(
            f"no model is named {', '.join(sorted(unknown))}; there are {', '.join(NAMES)}"
        )

    print(f"ONNX Runtime {onnxruntime.__version__}, Lanewise on {lanewise.Context().isa}")
    heading = (
        "   CPU MB   direct    auto" if options.memory else "threads   CPU ms  ours ms   ratio"
    )
    print(f"{'model':22}{heading}")
    for name in options.models:
        try:
            path = model_path(name)
        except OSError as error:
            print(f"{name:22}skipped: {error}")
            continue
        if options.memory:
            print(f"{name:22}{weigh(path)}", flush=True)
            continue
        for tokens in (16, 128) if name == "minilm" else (0,):
            for threads in options.threads:
                label = f"{name}, {tokens} tokens" if tokens else name
                print(
                    f"{label:22}{threads:7}{compare(path, threads, tokens, options.seconds)}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
