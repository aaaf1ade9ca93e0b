"""A random case from a seed."""

import contextlib
import functools
import random

import lanewise
import numpy as np
import onnx
import operators
import tensor_operators  # noqa: F401
import transformer_operators  # noqa: F401
from case import Case, Level, declare, graphs_within, model_of, on_engine, reads_of
from onnx import helper
from patterns import PATTERNS
from scope import Model, RejectedError, Scope, attempt

OLDEST_OPSET = 7
# Their later outputs are seldom used, and would keep them from being taken.
STATISTICS = ("BatchNormalization", "LayerNormalization", "MaxPool")


@functools.cache
def opsets():
    """All that this engine reads."""
    empty = helper.make_graph([], "empty", *[[declare("x", np.float32(0))]] * 2)
    return [
        opset
        for opset in range(OLDEST_OPSET, onnx.defs.onnx_opset_version() + 1)
        if attempt(on_engine, model_of(empty, opset).SerializeToString(), Level.ORT_DISABLE_ALL)
    ]


def pattern(s):
    """Its inner values are usually hidden, since any other reader would break it up."""
    first = len(s.nodes)
    s.choice(PATTERNS)(s)
    inner = {node.output[0] for node in s.nodes[first:-1]} if s.chance(0.8) else set()
    s.visible[:] = [each for each in s.visible if each.name not in inner]


def grow(s, table, steps):
    for _ in range(steps):
        with contextlib.suppress(RejectedError):
            if len(s.outward()) < 3 and s.chance(0.06):
                s.choice([branch, loop])(s, table)
            elif s.chance(0.35):
                pattern(s)
            else:
                operators.draw(s, s.choice(table))


def result_of(s, table):
    grow(s, table, s.between(1, 3))
    made = {name for node in s.nodes for name in node.output}
    own = [each for each in s.visible if each.name in made]
    if not own:
        raise RejectedError
    return own[-1]


def each_run(s, draw):
    return s.input({run: np.array(draw()) for run in s.model.live_runs})


def branch(s, table):
    graphs = {}
    for name in ("then_branch", "else_branch"):
        inner = Scope(s.model, s)
        graphs[name] = inner.graph(name, [], [result_of(inner, table)])
    s.node("If", each_run(s, lambda: s.chance(0.5)), **graphs)


def loop(s, table):
    """What it carries may change its shape from one turn to the next."""
    start, inner = s.pick(), Scope(s.model, s)
    turn, going = (
        s.model.add("t", {run: [np.array(first)] * 3 for run in s.model.live_runs})
        for first in (0, True)
    )
    carried = s.model.add("t", start.runs)
    inner.visible.append(carried)
    results = [result_of(inner, table)]
    if s.chance(0.3):
        results.append(inner.pure("Identity", results[0]))
    inputs = [declare(each.name, each.runs[0][0], []) for each in (turn, going)]
    inputs.append(declare(carried.name, start.runs[0][0], s.maybe(start.shape, 0.3)))
    body = inner.graph("body", inputs, [inner.pure("Identity", going), *results])
    turns = each_run(s, lambda: s.between(1, 3))
    s.node("Loop", turns, np.array(True), start, outputs=len(results), body=body)


def true_shape(s, value):
    """As much of it as holds in every run, or less."""
    shapes = [value.runs[run][0].shape for run in s.model.live_runs]
    if len({len(shape) for shape in shapes}) > 1 or s.chance(0.7 if s.model.is_stale else 0.2):
        return None
    is_vague = s.chance(0.3)
    return [
        sizes[0]
        if len(set(sizes)) == 1 and not (is_vague and s.chance(0.6))
        else s.maybe("n" + "_".join(map(str, sizes)))
        for sizes in zip(*shapes, strict=True)
    ]


def stale_shape(s, value, run):
    """What an earlier version of the model may have had."""
    shape = list(value.runs[run][0].shape)
    if shape and s.chance(0.15):
        shape[s.axis(len(shape))] = s.size(1)
    if s.chance(0.08):
        shape = shape[1:] if s.chance(0.5) else [1, *shape]
    return shape


def declare_inner_shapes(s, graph):
    run, share = s.choice(s.model.live_runs), s.choice([0.3, 0.7, 1])
    for inner in graphs_within(graph):
        results = {each.name for each in inner.output}
        for name in [
            name for node in inner.node for name in node.output if name not in {"", *results}
        ]:
            if s.chance(share):
                value = s.model.values[name]
                shape = stale_shape(s, value, run) if s.model.is_stale else true_shape(s, value)
                inner.value_info.append(declare(name, value.runs[0][0], shape))


def generate(seed, table):
    """Also gives the attributes that it drew. Seeds in a row visit each operator and opset."""
    chooser = random.Random(seed)
    first = table[seed % len(table)]
    fitting = [n for n in opsets() if onnx.defs.has(first, n)] or opsets()
    model = Model(chooser, fitting[(seed + seed // len(table)) % len(fitting)])
    s = Scope(model)
    for _ in range(10):
        with contextlib.suppress(RejectedError):
            operators.draw(s, first)
            break
        s.visible.clear()
    if model.is_stale and s.chance(0.6):
        # It is patterns that make most use of declared shapes, and a new input that varies most.
        s.visible.clear()
        with contextlib.suppress(RejectedError):
            pattern(s)
    grow(s, table, s.between(0, 6))
    while not s.nodes:
        grow(s, table, 1)
    if s.chance(0.5):
        # Cheap nodes are taken only beside such a one.
        with contextlib.suppress(RejectedError):
            operators.draw(s, "Softmax")

    read = {name for node in s.nodes for name in reads_of(node)}
    extra = s.choice([0, 0, 0.2])
    outputs = [
        model.values[name]
        for node in s.nodes
        for i, name in enumerate(node.output)
        if name
        and ((name not in read and (i == 0 or node.op_type not in STATISTICS)) or s.chance(extra))
    ]
    given = [each for each in model.inputs if each.name in read]
    inputs = [declare(each.name, each.runs[0][0], true_shape(s, each)) for each in given]
    s.constants = [each for each in s.constants if each.name in read]
    if s.chance(0.05):
        # As older exports list them.
        inputs += [declare(each.name, each.runs[0][0], each.shape) for each in s.constants]
    graph = s.graph("random", inputs, outputs)
    if model.is_stale or s.chance(0.2):
        declare_inner_shapes(s, graph)

    runs = [*model.live_runs, 0][: 2 * len(model.live_runs) - 1]
    feeds = [{each.name: each.runs[run][0] for each in given} for run in runs]
    isas = lanewise.available_isas()  # Drawn so that a seed gives the same graph on any host.
    settings = {"threads": s.choice([1, 1, 1, 3]), "isa": isas[chooser.getrandbits(16) % len(isas)]}
    case = Case(graph, model.opset, feeds, settings, {}, s.chance(0.1), coarse=model.coarse)
    case.is_compiled = len(list(graphs_within(graph))) == 1 and s.chance(0.25)
    if s.chance(0.2):
        tensors = [each for inner in graphs_within(graph) for each in inner.initializer]
        case.external = {
            each.name: s.choice([0, 0, 0, 1, 6])
            for each in tensors
            if each.raw_data and each.data_type != onnx.TensorProto.INT64 and s.chance(0.8)
        }
    return case, model.drawn
