"""Times whole runs in turns, and says when the host disturbed them."""

import argparse
import contextlib
import json
import os
import statistics
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

Run = Callable[[], object]

LEAST_ROUNDS = 9
# As in bench/trust.cpp.
MOST_LOST = 0.1
MOST_SPREAD = 0.2


class Round(NamedTuple):
    seconds: Sequence[float]  # Ours first.
    lost: float  # The largest share of a turn in which a thread was kept off the CPUs.


def _waits() -> dict[str, float]:
    """The seconds for which each thread has been ready to run but had no CPU."""
    waits = {}
    for path in Path("/proc/self/task").glob("*/schedstat"):
        with contextlib.suppress(OSError):  # The thread has ended.
            waits[path.parent.name] = int(path.read_text().split()[1]) / 1e9
    return waits


def _let_workers_sleep() -> None:
    """A library's idle threads would spin through the next one's turn."""
    pause = 0.003
    for _ in range(100):
        busy = time.process_time()
        time.sleep(pause)
        if time.process_time() - busy < pause / 4:
            return


def _turn(run: Run, pauses: bool) -> tuple[float, float]:
    if pauses:
        _let_workers_sleep()
    waits, busy, begun = _waits(), time.process_time(), time.perf_counter()
    # The untimed run brings back what the others pushed out of the caches.
    run()
    start = time.perf_counter()
    run()
    end = time.perf_counter()
    idle = end - begun - (time.process_time() - busy)
    waited = [wait - waits[thread] for thread, wait in _waits().items() if thread in waits]
    return end - start, max([idle, *waited]) / (end - begun)


def _calm(rounds: list[Round]) -> list[Round]:
    return [each for each in rounds if each.lost <= MOST_LOST]


def wants_more(rounds: list[Round], elapsed: float, seconds: float) -> bool:
    """Disturbed rounds are made up for, until the time and the rounds have both doubled."""
    if len(rounds) < LEAST_ROUNDS or elapsed < seconds:
        return True
    has_patience = len(rounds) < 2 * LEAST_ROUNDS or elapsed < 2 * seconds
    return len(_calm(rounds)) < LEAST_ROUNDS and has_patience


def play(runs: Sequence[Run], seconds: float, pauses: bool) -> list[Round]:
    rounds: list[Round] = []
    start = time.monotonic()
    while wants_more(rounds, time.monotonic() - start, seconds):
        times, losses = zip(*(_turn(run, pauses) for run in runs), strict=True)
        rounds.append(Round(times, max(losses)))
    return rounds


def summarize(rounds: list[Round], peers: list[str]) -> dict[str, Any]:
    """The medians of the undisturbed rounds, or of all if too few were."""
    is_busy = 2 * len(_calm(rounds)) <= LEAST_ROUNDS
    kept = rounds if is_busy else _calm(rounds)
    ours, *others = zip(*(each.seconds for each in kept), strict=True)
    figures = {}
    for peer, theirs in zip(peers, others, strict=True):
        ratios = [their / our for their, our in zip(theirs, ours, strict=True)]
        low, ratio, high = statistics.quantiles(ratios)
        spread = (high - low) / 2 / ratio
        figures[peer] = {"ms": statistics.median(theirs) * 1e3, "ratio": ratio, "spread": spread}
    is_unsteady = any(each["spread"] > MOST_SPREAD for each in figures.values())
    return {
        "ms": statistics.median(ours) * 1e3,
        "rounds": len(kept),
        "peers": figures,
        "doubts": ["busy"] * is_busy + ["unsteady"] * is_unsteady,
    }


def require_writable(parser: argparse.ArgumentParser, path: Path | None) -> None:
    """Before the timing, which would otherwise be lost."""
    if path and (path.is_dir() or not os.access(path.parent, os.W_OK)):
        parser.error(f"cannot write {path}")


def end_report(
    path: Path | None, context: dict[str, Any], name: str, entries: list[dict[str, Any]]
) -> None:
    if any(entry["doubts"] for entry in entries):
        print("Warning: the rows marked ! cannot be trusted. Run them again on a quieter host.")
    if path:
        path.write_text(json.dumps({"context": context, name: entries}, indent=2) + "\n", "utf-8")
