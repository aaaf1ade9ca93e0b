"""The tables of whole models, from the JSON of bench/onnx_speed.py."""

from typing import NamedTuple

from .kept import Cpu
from .markdown import flagged, table
from .measure import MODELS

PEERS = {"ONNX Runtime": "ONNX Runtime", "LiteRT": "XNNPACK in LiteRT"}


class Comparison(NamedTuple):
    model: str
    peer: str
    threads: int
    milliseconds: float
    ratio: float
    is_untrusted: bool


def comparisons(cpu: Cpu) -> list[Comparison]:
    found = []
    for entry in cpu.read("models").get("models", []):
        model = MODELS.get(entry["model"], entry["model"])
        model += f", {entry['tokens']} tokens" if entry["tokens"] else ""
        found += [
            Comparison(
                model,
                PEERS.get(peer, peer),
                entry["threads"],
                entry["ms"],
                figures["ratio"],
                bool(entry["doubts"]),
            )
            for peer, figures in entry["peers"].items()
        ]
    return found


def pairings(cpus: list[Cpu]) -> list[tuple[str, str]]:
    """Each model and peer that any CPU has, with a model's peers together."""
    found = list(
        dict.fromkeys((each.model, each.peer) for cpu in cpus for each in comparisons(cpu))
    )
    models = [model for model, _ in found]
    return sorted(found, key=lambda pairing: models.index(pairing[0]))


def whole_models(cpus: list[Cpu]) -> str:
    def cell(cpu: Cpu, pairing: tuple[str, str]) -> str:
        found = [each for each in comparisons(cpu) if (each.model, each.peer) == pairing]
        ratios = [flagged(f"{each.ratio:.2f}x", [each.is_untrusted]) for each in found]
        return f"{', '.join(ratios)} ({found[0].milliseconds:.1f} ms)" if found else ""

    cpus = [cpu for cpu in cpus if comparisons(cpu)]
    names = [f"{cpu.name}, {cpu.read('models')['context']['isa']}" for cpu in cpus]
    rows = [[*pairing, *(cell(cpu, pairing) for cpu in cpus)] for pairing in pairings(cpus)]
    return table(["Model", "Against", *names], rows)
