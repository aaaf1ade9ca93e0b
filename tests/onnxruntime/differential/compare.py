"""Runs a case with and without the plugin."""

import re
from dataclasses import dataclass, replace

import lanewise.onnxruntime
import numpy as np
import onnxruntime
from case import Level, agree, graphs_within, on_engine
from scope import attempt, outputs_of

SHARE = 1e-3
COARSE_SHARE = 1e-1
REPORT = f"ep.{lanewise.onnxruntime.PROVIDER.lower()}.report"


@dataclass
class Verdict:
    failure: str = ""
    compared_runs: int = 0
    taken: tuple = ()
    is_excused: bool = False


def unaligned(x):
    moved = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


def find_difference(case, actual, expected):
    for output, ours, theirs in zip(case.graph.output, actual, expected, strict=True):
        if ours.shape != theirs.shape:
            return f"{output.name} has shape {ours.shape}, where the engine's has {theirs.shape}"
        if output.name in case.coarse and ours.itemsize == 1 and ours.dtype == theirs.dtype:
            ours = np.where(np.abs(ours.astype(int) - theirs) <= 1, theirs, ours)
        if not agree(ours, theirs, COARSE_SHARE if output.name in case.coarse else SHARE):
            with np.errstate(all="ignore"):
                at = np.unravel_index(np.argmax(np.abs(ours.astype(float) - theirs)), ours.shape)
            place = [int(index) for index in at]
            return f"{output.name}{place} is {ours[at]!s}, where the engine's is {theirs[at]!s}"
    return ""


def engines_answers(case, path):
    """For each run, or None where the engine fails or its own rewrites change its answer."""
    levels = (Level.ORT_ENABLE_ALL, Level.ORT_ENABLE_BASIC, Level.ORT_DISABLE_ALL)
    sessions = [attempt(on_engine, path, level) for level in levels]
    for feed in case.feeds:
        first, *others = [outputs_of(each, feed) for each in sessions]
        is_sure = first and all(each and not find_difference(case, each, first) for each in others)
        yield first if is_sure else None


def is_engines_own_failure(case, folder, error):
    """Once any provider has taken a part, the engine infers shapes and shares out buffers afresh,
    and may then trip over a stale shape that it had passed by. It may also fail to compile a
    model in which it has expanded a function."""
    if case.is_compiled and "_inlfunc" in (folder / "report.tsv").read_text():
        return not compare(replace(case, is_compiled=False), folder).failure
    honest = case.copy()
    for graph in graphs_within(honest.graph):
        graph.ClearField("value_info")
        for each in graph.input[2:] if graph is not honest.graph else []:
            each.type.tensor_type.ClearField("shape")
    is_complaint = re.search("ShapeInferenceError|re-use buffer|pre-allocated output", str(error))
    return is_complaint and honest.graph != case.graph and not compare(honest, folder).failure


def open_on_plugin(case, path):
    options, saved = onnxruntime.SessionOptions(), path.with_name("model_ctx.onnx")
    options.add_session_config_entry(REPORT, str(path.with_name("report.tsv")))
    options.add_session_config_entry("ep.context_enable", str(int(case.is_compiled)))
    options.add_session_config_entry("ep.context_embed_mode", "1")
    options.add_session_config_entry("ep.context_file_path", str(saved))
    saved.unlink(missing_ok=True)
    session = lanewise.onnxruntime.session(path, options=options, **case.settings)
    # Nothing is saved if nothing was taken.
    return lanewise.onnxruntime.session(saved, **case.settings) if saved.exists() else session


def compare(case, folder, entering=lambda: None):
    """Calls entering() before the plugin has any part, so that a crash can be blamed."""
    path = case.save(folder)
    answers = list(engines_answers(case, path))
    runs = [(feed, answer) for feed, answer in zip(case.feeds, answers, strict=True) if answer]
    if not runs:
        return Verdict()
    entering()
    try:
        session = open_on_plugin(case, path)
        for feed, expected in runs:
            move = unaligned if case.is_unaligned else np.copy
            given = {name: move(array) for name, array in feed.items()}
            if difference := find_difference(case, session.run(None, given), expected):
                return Verdict(difference)
            if not all(np.array_equal(given[name], feed[name]) for name in feed):
                return Verdict("it wrote to an input")
    except Exception as error:  # The engine's errors have no common base.
        if is_engines_own_failure(case, folder, error):
            return Verdict(is_excused=True)
        return Verdict(f"it fails where the engine does not: {error}")
    lines = [line.split("\t") for line in (folder / "report.tsv").read_text().splitlines()]
    return Verdict("", len(runs), tuple(line[1] for line in lines if line[2] == "taken"))
