"""Fills the docs between their markers.

To add a table, write a function from the CPUs to Markdown, list it in TABLES, and put
`<!-- figures: NAME -->` and `<!-- end -->` in a page. `Cpu.read` gives any file of a CPU's folder.
"""

import re
from collections.abc import Callable
from pathlib import Path

from . import layer_tables, llama_tables, model_tables
from .chart import models_chart
from .kept import ROOT, Cpu
from .markdown import table

CHART = ROOT / "docs/models.svg"
# It stops at any other marker, so that a lost end cannot swallow the prose that follows.
BLOCK = re.compile(r"(?s)<!-- figures: (\S+) -->\n(?:((?:(?!<!-- figures:).)*?)<!-- end -->)?")


def sources(cpus: list[Cpu]) -> str:
    rows = []
    for cpu in cpus:
        runs: dict[tuple[str, str], tuple[list[str], dict[str, None]]] = {}
        for part in cpu.parts():
            if context := cpu.read(part).get("context"):
                date = context["date"][:10] + ", a quick trial of a few shapes" * (
                    "quick" in context
                )
                parts, peers = runs.setdefault((date, context["lanewise"]), ([], {}))
                parts.append(part)
                peers |= {
                    f"{key[5:]} {value}": None
                    for key, value in context.items()
                    if key.startswith("peer ")
                }
        for (date, version), (parts, peers) in runs.items():
            rows.append(
                [cpu.name, cpu.folder.name, ", ".join(parts), date, version, ", ".join(peers)]
            )
    return table(["CPU", "Folder", "Parts", "Measured", "Lanewise", "Peers"], rows)


TABLES: dict[str, Callable[[list[Cpu]], str]] = {
    "sources": sources,
    "models": model_tables.whole_models,
    "llama-models": llama_tables.whole_models,
    "llama-products": llama_tables.products,
    "convolutions": layer_tables.convolutions,
    "products": layer_tables.products,
    "backward": layer_tables.backward,
    "losses": layer_tables.losses,
    "two-threads": layer_tables.two_threads,
    "many-threads": layer_tables.many_threads,
}


def _filled(page: Path, cpus: list[Cpu]) -> str:
    def fill(block: re.Match[str]) -> str:
        name = block[1]
        if name not in TABLES:
            raise SystemExit(f"{page} asks for the table {name}; there are {', '.join(TABLES)}")
        if block[2] is None:
            raise SystemExit(f"{page} has no <!-- end --> after the table {name}")
        return f"<!-- figures: {name} -->\n\n{TABLES[name](cpus)}\n\n<!-- end -->"

    return BLOCK.sub(fill, page.read_text("utf-8"))


def stale_files(cpus: list[Cpu]) -> dict[Path, str]:
    """Each file that differs from what the kept figures give, with what it should hold."""
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    wanted = {page: _filled(page, cpus) for page in pages} | {CHART: models_chart(cpus)}
    return {
        path: text
        for path, text in wanted.items()
        if not path.exists() or path.read_text("utf-8") != text
    }
