"""Times a model with and without Lanewise, and shows what stays with ONNX Runtime."""

import argparse
import dataclasses
import io
import json
import math
import sys
from pathlib import Path
from typing import cast

import onnxruntime

from . import _names
from ._feed import make_feed, read_arrays, read_sizes
from ._trial import Trial, run_trial


def _positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not above 0")
    return float(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m lanewise.onnxruntime", description=__doc__)
    parser.add_argument("model", type=Path, help="an .onnx file")
    parser.add_argument(
        "--size",
        action="append",
        default=[],
        metavar="NAME=SIZE",
        help="of a dynamic axis, as tokens=128, or of a whole input, as image=1x3x640x640",
    )
    parser.add_argument("--inputs", type=Path, metavar="FILE.npz", help="others are made up")
    parser.add_argument("--threads", type=int, help="default: all the usable CPUs")
    parser.add_argument("--seconds", type=_positive, default=3, help="of timing; default: 3")
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="NAME,...", help="operators or nodes"
    )
    parser.add_argument("--json", action="store_true", help="in place of the tables")
    return parser


def _printable(text: str) -> str:
    """A model's names must not steer the terminal."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _tables(trial: Trial) -> list[str]:
    shapes = [f"{name} {'x'.join(map(str, shape))}" for name, shape in trial.inputs.items()]
    more = f", and {len(shapes) - 5} more" if len(shapes) > 5 else ""
    lines = [
        f"{trial.model}: ONNX Runtime {trial.onnxruntime}, Lanewise on {trial.isa}, "
        f"threads: {trial.threads}",
        f"Inputs: {', '.join(shapes[:5])}{more}",
        "",
        f"{'':16}{'time':>12}{'speed-up':>10}{'error':>10}",
    ]
    for result in trial.results:
        name = "CPU provider" if result.provider == "cpu" else f"Lanewise {result.precision}"
        error = "differs" if result.error is None else f"{result.error:.1e}"
        lines.append(f"{name:16}{result.milliseconds:9.3f} ms{result.speedup:9.2f}x{error:>10}")
    lines += ["", f"Lanewise takes {trial.taken} of {trial.nodes} nodes. Parts: {len(trial.parts)}"]
    lines += [
        f"{part.milliseconds:9.3f} ms{part.share:6.0%}  part {number}"
        for number, part in enumerate(trial.parts, 1)
    ]
    if trial.left:
        lines += ["", "Left to the CPU provider, with the number of nodes:"]
    lines += [
        f"{each.milliseconds:9.3f} ms{each.share:6.0%}  "
        f"{each.operator} ({each.nodes}): {each.reason}"
        for each in trial.left
    ]
    return lines


def main() -> int:
    options = _parser().parse_args()
    onnxruntime.set_default_logger_severity(4)

    def progress(text: str) -> None:
        print(text, file=sys.stderr, flush=True)

    try:
        if not options.model.is_file():
            raise ValueError(f"{options.model} is not a file")
        sizes = read_sizes(options.size)
        given = read_arrays(options.inputs) if options.inputs else {}
        trial = run_trial(
            options.model,
            lambda inputs: make_feed(inputs, sizes, given),
            threads=options.threads,
            seconds=options.seconds,
            exclude=_names(",".join(options.exclude)),
            progress=progress,
        )
    except Exception as error:  # The engine's errors have no common base.
        progress(f"error: {_printable(' '.join(str(error).split()))}")
        return 1
    if options.json:
        print(json.dumps(dataclasses.asdict(trial), indent=2))
    else:
        # On Windows, a file or a pipe may have an encoding that lacks some of the names' letters.
        cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")
        print("\n".join(map(_printable, _tables(trial))))
    return 0


if __name__ == "__main__":
    sys.exit(main())
