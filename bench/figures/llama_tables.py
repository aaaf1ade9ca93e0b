"""The tables of the llama.cpp backend, from the JSON of bench/llama_speed.py."""

from .kept import Cpu, Json
from .markdown import flagged, table

PEER = "llama.cpp"
MODELS = {"smollm2": "SmolLM2-135M", "gpt2": "GPT-2"}


def _works(cpus: list[Cpu], are_models: bool) -> list[tuple[str, str, list[Json]]]:
    """The CPU, the work, and its entries."""
    found: dict[tuple[str, str], list[Json]] = {}
    for cpu in cpus:
        run = cpu.read("llama")
        for entry in run.get("work", []):
            if ("peak_mb" in entry) == are_models:
                name = f"{cpu.name}, {run['context']['isa']}"
                found.setdefault((name, entry["work"]), []).append(entry)
    return [(*key, entries) for key, entries in found.items()]


def _ratios(entries: list[Json], is_decode: bool, peer: str = PEER, form: str = "{:.2f}x") -> str:
    return ", ".join(
        flagged(form.format(each["peers"][peer]["ratio"]), [bool(each["doubts"])])
        for each in entries
        if (each["rows"] == 1) == is_decode
    )


def whole_models(cpus: list[Cpu]) -> str:
    rows = []
    for cpu, work, entries in _works(cpus, are_models=True):
        model, mix = work.split("-")
        peak = max(entries, key=lambda each: each["peak_mb"])
        memory = f"{peak['peak_mb']:.0f} MB, {peak['peers'][PEER]['peak_mb']:.0f} MB"
        ratios = [_ratios(entries, is_decode) for is_decode in (False, True)]
        rows.append([cpu, f"{MODELS.get(model, model)}, {mix}", *ratios, memory])
    return table(
        ["CPU", "Model", "Prompt of 128", "Decoding", "Peak memory with and without"], rows
    )


def products(cpus: list[Cpu]) -> str:
    rows = [
        [
            cpu,
            work.upper(),
            _ratios(entries, is_decode=False),
            _ratios(entries, is_decode=True),
            _ratios(entries, True, "memory", "{:.0%}"),
        ]
        for cpu, work, entries in _works(cpus, are_models=False)
    ]
    return table(["CPU", "Format", "128 rows", "One row", "One row, against a plain read"], rows)
