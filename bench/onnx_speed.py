"""Times whole models on the plugin against ONNX Runtime's CPU provider, and weighs their memory."""

import argparse
import functools
import importlib
import multiprocessing
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lanewise.onnxruntime
import numpy as np
import onnxruntime
from onnx_cliffs import CLIFFS
from onnx_models import DYNAMIC_INT8, NAMES, STATIC_INT8, Feed, make_feed, model_path

LEAST_ROUNDS = 9
TOKENS: dict[str, tuple[int, ...]] = {
    "minilm": (16, 128),
    "bert": (128,),
    "minilm_optimized": (128,),
    "minilm_fp16": (128,),
    "minilm_dynamic": (16, 128),
    "bert_dynamic": (16, 128),
}
TOKENS |= dict.fromkeys(("smollm2", "smollm2_dynamo", "smollm2_q4", "smollm2_q4_f32"), (256, 2048))
# OpenVINO's workers spin for about a millisecond after a run.
PAUSE_SECONDS = 0.003

Run = Callable[[Feed], object]


def open_session(path: Path, provider: str, threads: int, precision: str = "f32") -> Any:
    """`provider` is "cpu", or the plugin's algorithm."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    # Workers spin during a run, as by default, but not through the other session's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    if provider == "cpu":
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lanewise.onnxruntime.session(
        path, algorithm=provider, precision=precision, options=options
    )


def open_openvino(path: Path, feed: Feed, settings: dict[str, object]) -> Callable[[Feed], Any]:
    """Compiled for the feed's shapes and for latency, which is its fastest way."""
    core = importlib.import_module("openvino").Core()
    model = core.read_model(path)
    model.reshape({name: list(value.shape) for name, value in feed.items()})
    compiled = core.compile_model(model, "CPU", {"PERFORMANCE_HINT": "LATENCY", **settings})
    request = compiled.create_infer_request()
    return lambda inputs: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def feed_of(path: Path, session: Any, tokens: int) -> Feed:
    return CLIFFS[path.stem].feed() if path.stem in CLIFFS else make_feed(session, tokens=tokens)


def seconds_of(run: Run, feed: Feed, pauses: bool) -> float:
    if pauses:
        time.sleep(PAUSE_SECONDS)
    # The untimed run brings back what the other session pushed out of the caches.
    run(feed)
    start = time.perf_counter()
    run(feed)
    return time.perf_counter() - start


def compare(path: Path, threads: int, tokens: int, options: argparse.Namespace) -> str:
    sessions = [open_session(path, each, threads, options.precision) for each in ("auto", "cpu")]
    feed = feed_of(path, sessions[0], tokens)
    runs: list[Run] = [functools.partial(session.run, None) for session in sessions]
    if options.openvino:
        is_exact = options.precision == "f32" and path.stem not in STATIC_INT8 + DYNAMIC_INT8
        precision = {"INFERENCE_PRECISION_HINT": "f32"} if is_exact else {}
        runs.append(open_openvino(path, feed, {"INFERENCE_NUM_THREADS": threads, **precision}))
    rounds: list[list[float]] = []
    end = time.monotonic() + options.seconds
    while len(rounds) < LEAST_ROUNDS or time.monotonic() < end:
        rounds.append([seconds_of(run, feed, options.openvino) for run in runs])
    ours, *peers = np.array(rounds).T * 1e3
    return f"{np.median(ours):9.2f}" + "".join(
        f"{np.median(peer):13.2f}{np.median(peer / ours):7.2f}x" for peer in peers
    )


def peak_megabytes(path: Path, provider: str) -> float:
    session = open_session(path, provider, 1)
    feed = feed_of(path, session, TOKENS.get(path.stem, (0,))[-1])
    for _ in range(3):
        session.run(None, feed)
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
    parser.add_argument("--precision", choices=["f32", "int16"], default="f32", help="of ours")
    parser.add_argument(
        "--openvino", action="store_true", help="also; in f32, or its default beside integers"
    )
    parser.add_argument("--memory", action="store_true", help="peak memory, in place of time")
    options = parser.parse_args()
    if unknown := set(options.models) - set(NAMES):
        parser.error(
            f"no model is named {', '.join(sorted(unknown))}; there are {', '.join(NAMES)}"
        )

    print(f"ONNX Runtime {onnxruntime.__version__}, Lanewise on {lanewise.Context().isa}")
    heading = "threads  ours ms       CPU ms   ratio" + "  OpenVINO ms   ratio" * options.openvino
    print(f"{'model':30}{'   CPU MB   direct    auto' if options.memory else heading}")
    for name in options.models:
        try:
            path = model_path(name)
        except OSError as error:
            print(f"{name:30}skipped: {error}")
            continue
        if options.memory:
            print(f"{name:30}{weigh(path)}", flush=True)
            continue
        for tokens in TOKENS.get(name, (0,)):
            for threads in options.threads:
                label = f"{name}, {tokens} tokens" if tokens else name
                print(f"{label:30}{threads:7}{compare(path, threads, tokens, options)}", flush=True)


if __name__ == "__main__":
    main()
