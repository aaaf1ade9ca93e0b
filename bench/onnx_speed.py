"""Times whole models on the plugin against ONNX Runtime's CPU provider, and weighs their memory."""

import argparse
import datetime
import functools
import importlib.metadata
import multiprocessing
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lanewise.onnxruntime
import onnxruntime
from figures.host import cpu_name
from onnx_cliffs import CLIFFS
from onnx_models import DYNAMIC_INT8, NAMES, STATIC_INT8, Feed, make_feed, model_path
from paired_timing import Run, end_report, play, require_writable, summarize

TOKENS: dict[str, tuple[int, ...]] = {
    "minilm": (16, 128),
    "bert": (128,),
    "minilm_optimized": (128,),
    "minilm_fp16": (128,),
    "minilm_dynamic": (16, 128),
    "bert_dynamic": (16, 128),
}
TOKENS |= dict.fromkeys(("smollm2", "smollm2_dynamo", "smollm2_q4", "smollm2_q4_f32"), (256, 2048))
CPU, OPENVINO, LITERT = "ONNX Runtime", "OpenVINO", "LiteRT"
PACKAGES = {OPENVINO: "openvino", LITERT: "ai-edge-litert"}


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


def open_peers(path: Path, feed: Feed, threads: int, options: argparse.Namespace) -> dict[str, Run]:
    session = open_session(path, "cpu", threads)
    runs: dict[str, Run] = {CPU: functools.partial(session.run, None, feed)}
    if options.openvino:
        is_exact = options.precision == "f32" and path.stem not in STATIC_INT8 + DYNAMIC_INT8
        precision = {"INFERENCE_PRECISION_HINT": "f32"} if is_exact else {}
        infer = open_openvino(path, feed, {"INFERENCE_NUM_THREADS": threads, **precision})
        runs[OPENVINO] = functools.partial(infer, feed)
    if options.litert:
        import litert_peer  # Only this option needs its package.

        try:
            runs[LITERT] = litert_peer.open_litert(path, feed, threads, session.run(None, feed)[0])
        except NotImplementedError as error:
            print(f"{path.name} is not timed in LiteRT: {error}", file=sys.stderr)
    return runs


def compare(path: Path, threads: int, tokens: int, options: argparse.Namespace) -> dict[str, Any]:
    session = open_session(path, "auto", threads, options.precision)
    feed = feed_of(path, session, tokens)
    peers = open_peers(path, feed, threads, options)
    runs: list[Run] = [functools.partial(session.run, None, feed), *peers.values()]
    # Only ONNX Runtime can be told to stop its workers after a run.
    rounds = play(runs, options.seconds, pauses=threads > 1 and len(peers) > 1)
    return summarize(rounds, list(peers))


def line_of(entry: dict[str, Any], peers: list[str]) -> str:
    label = entry["model"] + (f", {entry['tokens']} tokens" if entry["tokens"] else "")
    line = f"{label:30}{entry['threads']:7}{entry['ms']:9.2f}"
    for figures in map(entry["peers"].get, peers):
        line += (
            f"{figures['ms']:17.2f}{figures['ratio']:7.2f}x" if figures else f"{'-':>17}{'-':>8}"
        )
    return line + (f"  ! {', '.join(entry['doubts'])}" if entry["doubts"] else "")


def describe_run(peers: list[str], precision: str) -> dict[str, str]:
    """With the names that `lanewise bench` gives to the same facts."""
    context = {
        "date": datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        "cpu": cpu_name(),
        "lanewise": importlib.metadata.version("lanewise"),
        "isa": lanewise.Context().isa,
        "precision": precision,
        f"peer {CPU}": onnxruntime.__version__,
    }
    return context | {
        f"peer {peer}": importlib.metadata.version(PACKAGES[peer]) for peer in peers[1:]
    }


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


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=NAMES, help=f"default: {' '.join(NAMES)}")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--seconds", type=float, default=4, help="for each comparison")
    parser.add_argument("--precision", choices=["f32", "int16"], default="f32", help="of ours")
    parser.add_argument(
        "--openvino", action="store_true", help="also; in f32, or its default beside integers"
    )
    parser.add_argument(
        "--litert", action="store_true", help="also, with XNNPACK; for models such as mobilenetv2"
    )
    outputs = parser.add_mutually_exclusive_group()
    outputs.add_argument("--memory", action="store_true", help="peak memory, in place of time")
    outputs.add_argument("--json", type=Path, metavar="FILE", help="write the times here too")
    options = parser.parse_args()
    if unknown := set(options.models) - set(NAMES):
        parser.error(
            f"no model is named {', '.join(sorted(unknown))}; there are {', '.join(NAMES)}"
        )
    require_writable(parser, options.json)
    return options


def main() -> None:
    options = parse_options()
    peers = [CPU, *[OPENVINO] * options.openvino, *[LITERT] * options.litert]
    try:
        context = describe_run(peers, options.precision)
    except importlib.metadata.PackageNotFoundError as error:
        sys.exit(f"This needs the package {error.name}.")
    entries = []
    print(f"ONNX Runtime {onnxruntime.__version__}, Lanewise on {context['isa']}")
    heading = "threads  ours ms" + "".join(f"{peer:>14} ms   ratio" for peer in peers)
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
                figures = compare(path, threads, tokens, options)
                entries.append({"model": name, "tokens": tokens, "threads": threads, **figures})
                print(line_of(entries[-1], peers), flush=True)
    end_report(options.json, context, "models", entries)


if __name__ == "__main__":
    main()
