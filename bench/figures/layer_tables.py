"""The tables of single layers: a row for each CPU and kind of work, and a column for each tier."""

import itertools
import statistics
from collections.abc import Callable, Iterable
from typing import Any

from .kept import Cpu, Row
from .markdown import flagged, table
from .measure import MANY_THREADS, TIERS

LOSS = 0.95
MANY_ROWS = 77
BACKWARD_PARTS = {"backward": "one thread", "backward-threads": "two threads"}

# A line of a table: its labels, the measurements behind it, and what sums up one tier's.
Line = tuple[list[str], list[Row], Callable[[list[Row]], str]]


def _ratio(row: Row) -> float:
    return min(row.versus.values())


def _mean_and_worst(rows: list[Row]) -> str:
    ratios = list(map(_ratio, rows))
    return f"{statistics.geometric_mean(ratios):.2f}x, {min(ratios):.2f}x"


def _by_total_time(rows: list[Row]) -> str:
    ours = [row.entry["count"] * row.entry["real_time"] for row in rows]
    theirs = sum(time * _ratio(row) for time, row in zip(ours, rows, strict=True))
    return f"{theirs / sum(ours):.2f}x"


def _with_peers(cpu: Cpu, part: str) -> list[Row]:
    return [row for row in cpu.rows(part) if row.versus]


def _shapes(rows: list[Row]) -> str:
    return str(len({(row.suite, row.shape) for row in rows}))


def _by_tier(columns: list[str], given: Iterable[Line], **options: str) -> str:
    lines = [line for line in given if line[1]]
    tiers = [tier for tier in TIERS if any(row.tier == tier for line in lines for row in line[1])]

    def cell(rows: list[Row], summary: Callable[[list[Row]], str]) -> str:
        return flagged(summary(rows), [row.is_untrusted for row in rows]) if rows else ""

    cells = [
        labels + [cell([row for row in rows if row.tier == tier], summary) for tier in tiers]
        for labels, rows, summary in lines
    ]
    return table(columns + tiers, cells, **options)


def _counted(
    cpu: Cpu, work: str, rows: list[Row], summary: Callable[[list[Row]], str] = _mean_and_worst
) -> Line:
    return [cpu.name, work, _shapes(rows)], rows, summary


def convolutions(cpus: list[Cpu]) -> str:
    lines = []
    for cpu in cpus:
        rows = _with_peers(cpu, "conv")
        for work, is_winograd in [("Those that take Winograd", True), ("The others", False)]:
            chosen = [row for row in rows if ("winograd" in row.entry["label"]) == is_winograd]
            lines.append(_counted(cpu, work, chosen))
        for suite in dict.fromkeys(row.suite for row in rows if row.suite != "assorted"):
            chosen = [row for row in rows if row.suite == suite]
            lines.append(_counted(cpu, f"{suite}, by total time", chosen, _by_total_time))
    return _by_tier(["CPU", "Convolutions, against oneDNN", "Shapes"], lines)


def products(cpus: list[Cpu]) -> str:
    lines = []
    for cpu in cpus:
        dense = _with_peers(cpu, "dense")
        tall = [row for row in dense if int(row.shape.split("x")[0]) >= MANY_ROWS]
        lines += [
            _counted(cpu, "Matmul, against the fastest peer on each", _with_peers(cpu, "matmul")),
            _counted(cpu, "Dense, against oneDNN", dense),
            _counted(cpu, f"Dense of {MANY_ROWS} rows or more", tall),
        ]
    return _by_tier(["CPU", "Products", "Shapes"], lines)


def backward(cpus: list[Cpu]) -> str:
    lines = []
    for cpu, (part, threads) in itertools.product(cpus, BACKWARD_PARTS.items()):
        rows = _with_peers(cpu, part)
        for suite in dict.fromkeys(row.suite for row in rows):
            chosen = [row for row in rows if row.suite == suite]
            lines.append(_counted(cpu, f"{suite}, {threads}", chosen))
    return _by_tier(["CPU", "Backward, against oneDNN", "Shapes"], lines)


def losses(cpus: list[Cpu]) -> str:
    lines: list[Line] = []
    for cpu in cpus:
        shapes: dict[tuple[str, str, str], list[Row]] = {}
        for part in ("matmul", "dense", "conv", "backward"):
            for row in _with_peers(cpu, part):
                if round(_ratio(row), 2) < LOSS:
                    shapes.setdefault((row.operation, row.suite, row.shape), []).append(row)
        lines += [
            ([cpu.name, *name], rows, lambda rows: f"{_ratio(rows[0]):.2f}x")
            for name, rows in shapes.items()
        ]
    return _by_tier(
        ["CPU", "Operation", "Suite", "Shape"], lines, empty="No kept shape is below that."
    )


def two_threads(cpus: list[Cpu]) -> str:
    def summary(rows: list[Row]) -> str:
        shares = [row.entry["speedup"] / row.entry["peak_speedup"] for row in rows]
        return f"{statistics.geometric_mean(shares):.0%}, {min(shares):.0%}"

    lines = [_counted(cpu, "resnet50", cpu.rows("threads"), summary) for cpu in cpus]
    return _by_tier(["CPU", "Layers", "Shapes"], lines)


def many_threads(cpus: list[Cpu]) -> str:
    def summary(plans: list[dict[str, Any]]) -> str:
        work = [plan["count"] * plan["flops"] for plan in plans]
        time = sum(each / plan["busy"] for each, plan in zip(work, plans, strict=True))
        idle = sum(plan["busy"] < 0.5 for plan in plans)
        return f"{sum(work) / time:.0%}, {idle} of {len(plans)}"

    rows = []
    columns = list(itertools.product(("f32", "int8"), MANY_THREADS))
    for cpu in cpus:
        plans = cpu.read("shares").get("plans", [])
        for suite in dict.fromkeys(plan["suite"] for plan in plans):
            cells = [
                summary([p for p in plans if (p["suite"], p["format"], p["of"]) == (suite, *each)])
                for each in columns
            ]
            rows.append([cpu.name, suite, *cells])
    return table(["CPU", "Layers", *(f"{name}, {count} threads" for name, count in columns)], rows)
