"""Measures one model on the CPU provider and at each of our precisions."""

import json
import math
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from .._core import Context
from . import PROVIDER, Placement, _open, register, session
from ._feed import Feed

_PRECISIONS = ("f32", "int16")
_LEAST_ROUNDS = 3
_PROFILED_RUNS = 3


@dataclass(frozen=True)
class Result:
    provider: str
    precision: str | None
    milliseconds: float
    speedup: float
    error: float | None  # None if the outputs differ in shape, or in where they are finite.


@dataclass(frozen=True)
class Part:
    milliseconds: float
    share: float


@dataclass(frozen=True)
class Left:
    operator: str
    nodes: int
    milliseconds: float
    share: float
    reason: str


@dataclass(frozen=True)
class Trial:
    model: str
    onnxruntime: str
    isa: str
    threads: int
    inputs: dict[str, list[int]]
    results: list[Result]
    nodes: int
    taken: int
    parts: list[Part]
    left: list[Left]


def _options(threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Workers spin during a run, as by default, but not through another session's turn.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return options


def _error(actual: Sequence[Any], expected: Sequence[Any]) -> float | None:
    """The norm of the difference over the norm of the CPU provider's, for the worst output."""
    worst = 0.0
    for ours, theirs in zip(actual, expected, strict=True):
        if not isinstance(theirs, np.ndarray) or theirs.dtype.kind not in "biuf":
            continue
        is_finite = np.isfinite(theirs)
        if ours.shape != theirs.shape or (np.isfinite(ours) != is_finite).any():
            return None
        wanted = theirs[is_finite].astype(np.float64)
        difference = float(np.linalg.norm(ours[is_finite] - wanted))
        worst = max(worst, difference / (float(np.linalg.norm(wanted)) or 1))
    return worst


def _time(sessions: Sequence[Any], feed: Feed, seconds: float) -> list[list[float]]:
    """The sessions take turns, so that all meet the same noise."""
    rounds: list[list[float]] = []
    end = time.monotonic() + seconds
    while len(rounds) < _LEAST_ROUNDS or time.monotonic() < end:
        rounds.append([])
        for each in sessions:
            # The untimed run brings back what the others pushed out of the caches.
            each.run(None, feed)
            start = time.perf_counter()
            each.run(None, feed)
            rounds[-1].append((time.perf_counter() - start) * 1e3)
    return rounds


def _profile(
    model: Path, feed: Feed, threads: int, exclude: Sequence[str]
) -> tuple[list[Placement], list[Part], list[Left]]:
    with tempfile.TemporaryDirectory() as folder:
        options = _options(threads)
        options.enable_profiling, options.profile_file_prefix = True, str(Path(folder, "profile"))
        profiled, placements = _open(model, options, {}, exclude)
        for _ in range(1 + _PROFILED_RUNS):
            profiled.run(None, feed)
        text = Path(profiled.end_profiling()).read_text(encoding="utf-8", errors="replace")
    events = json.loads(text, strict=False)
    first = next(event for event in events if event["name"] == "model_run")
    parts: dict[str, float] = defaultdict(float)
    others: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for event in events:
        facts = event.get("args", {})
        if "provider" in facts and event["ts"] > first["ts"] + first["dur"]:
            times = parts if facts["provider"] == PROVIDER else others[facts["op_name"]]
            times[event["name"]] += event["dur"] / 1e3 / _PROFILED_RUNS
    spent = {operator: sum(times.values()) for operator, times in others.items()}
    total = sum(parts.values()) + sum(spent.values()) or math.inf
    reasons = {
        each.operator.rpartition(".")[2]: each.reason for each in placements if not each.is_taken
    }
    made = "the engine made it from nodes that are left"
    left = [
        Left(name, len(others[name]), spent[name], spent[name] / total, reasons.get(name, made))
        for name in sorted(spent, key=lambda name: -spent[name])
    ]
    return placements, [Part(each, each / total) for each in parts.values()], left


def run_trial(
    model: Path,
    feed_for: Callable[[Sequence[Any]], Feed],
    *,
    threads: int | None,
    seconds: float,
    exclude: Sequence[str],
    progress: Callable[[str], None],
) -> Trial:
    if threads is not None and threads < 1:
        raise ValueError(f"--threads is {threads}; it must be at least 1")
    context = Context(threads=threads)
    register()  # Without the plugin, there is no point in opening the model.
    progress("Opening it on the CPU provider")
    try:
        cpu = onnxruntime.InferenceSession(
            model, _options(context.threads), ["CPUExecutionProvider"]
        )
    except Exception as error:  # The engine's errors have no common base.
        if "EPContext" in str(error):
            raise ValueError(f"{model} is compiled; try the model that it was made from") from None
        raise
    feed = feed_for(cpu.get_inputs())
    try:
        expected = cpu.run(None, feed)
    except Exception as error:  # The engine's errors have no common base.
        advice = "the CPU provider fails on these inputs; try --size or --inputs"
        raise ValueError(f"{advice}: {error}") from None

    progress("Profiling it")
    placements, parts, left = _profile(model, feed, context.threads, exclude)
    sessions, errors = [cpu], [_error(expected, expected)]
    for precision in _PRECISIONS:
        progress(f"Opening it on Lanewise, in {precision}")
        options = _options(context.threads)
        with warnings.catch_warnings(record=True) as caught:
            sessions.append(session(model, precision=precision, exclude=exclude, options=options))
        errors.append(_error(sessions[-1].run(None, feed), expected))
    for warning in caught:
        progress(f"warning: {warning.message}")
    progress(f"Timing for {seconds:g} seconds or more")
    times = np.array(_time(sessions, feed, seconds)).T
    names = [("cpu", None), *(("lanewise", precision) for precision in _PRECISIONS)]
    return Trial(
        str(model),
        onnxruntime.__version__,
        context.isa,
        context.threads,
        {name: list(array.shape) for name, array in feed.items()},
        [
            Result(*name, float(np.median(own)), float(np.median(times[0] / own)), error)
            for name, own, error in zip(names, times, errors, strict=True)
        ],
        len(placements),
        sum(each.is_taken for each in placements),
        parts,
        left,
    )
