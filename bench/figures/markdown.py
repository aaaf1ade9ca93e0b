"""Figures as Markdown."""

import re
from collections.abc import Iterable, Sequence

MARK = "†"
FOOTNOTE = (
    f"{MARK} The host disturbed this measurement, so it cannot be trusted."
    " A number counts such shapes among those that the cell sums up."
)


def escaped(text: str) -> str:
    """A lone ">" is harmless inside a line, and every convolution's name has one."""
    return re.sub(r"([\\`*\[\]<|&~$]|\b_|_\b)", r"\\\1", " ".join(text.split()))


def flagged(text: str, untrusted: Sequence[bool]) -> str:
    """`untrusted` has an element for each measurement behind `text`."""
    if not any(untrusted):
        return text
    return f"{text} {MARK}{sum(untrusted) if len(untrusted) > 1 else ''}"


def table(
    columns: Sequence[str], rows: Iterable[Sequence[str]], empty: str = "No figures are kept."
) -> str:
    lines = ["| " + " | ".join(map(escaped, cells)) + " |" for cells in [columns, *rows]]
    if len(lines) == 1:
        return empty
    lines.insert(1, "|---" * len(columns) + "|")
    if any(MARK in line for line in lines):
        lines += ["", FOOTNOTE]
    return "\n".join(lines)
