"""Makes a failing case smaller, one step at a time, for as long as it still fails."""

import onnx
from case import Level, declare, graphs_within, model_of, on_engine, reads_of
from scope import attempt, outputs_of


def keep(items, wanted):
    for i in reversed(range(len(items))):
        if not wanted(items[i]):
            del items[i]


def prune(case):
    """Drops what no output needs."""
    for graph in reversed(list(graphs_within(case.graph))):
        needed = {each.name for each in graph.output}
        for i in reversed(range(len(graph.node))):
            if needed.isdisjoint(graph.node[i].output):
                del graph.node[i]
            else:
                needed.update(reads_of(graph.node[i]))
        for items in (graph.initializer, graph.value_info):
            keep(items, lambda each, needed=needed: each.name in needed)
    keep(case.graph.input, lambda each: each.name in needed)
    case.feeds = [{name: x for name, x in feed.items() if name in needed} for feed in case.feeds]
    weights = {each.name for graph in graphs_within(case.graph) for each in graph.initializer}
    case.external = {name: gap for name, gap in case.external.items() if name in weights}
    return case


def inner_values(case):
    """For each run, the engine's value of each node's outputs."""
    model = model_of(case.graph, case.opset)
    names = [name for node in case.graph.node for name in node.output if name]
    model.graph.ClearField("output")
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    session = attempt(on_engine, model.SerializeToString(), Level.ORT_DISABLE_ALL)
    results = [outputs_of(session, feed) for feed in case.feeds]
    return [dict(zip(names, each, strict=True)) for each in results] if all(results) else []


def without_one(case, lists_of, least=0):
    for which, items in enumerate(lists_of(case)):
        for i in range(len(items) if len(items) > least else 0):
            smaller = case.copy()
            del lists_of(smaller)[which][i]
            yield smaller


def with_earlier_outputs(case):
    for which, graph in enumerate(graphs_within(case.graph)):
        outputs = {each.name for each in graph.output}
        for name in [node.output[0] for node in graph.node if node.output[0] not in outputs]:
            smaller = case.copy()
            last = list(graphs_within(smaller.graph))[which].output[-1]
            last.CopyFrom(onnx.ValueInfoProto(name=name))
            yield smaller


def with_nodes_as_inputs(case):
    runs, outputs = inner_values(case), {each.name for each in case.graph.output}
    for i, node in enumerate(case.graph.node if runs else []):
        if outputs.isdisjoint(node.output):
            smaller, names = case.copy(), [name for name in node.output if name]
            del smaller.graph.node[i]
            smaller.graph.input.extend(declare(name, runs[0][name]) for name in names)
            keep(smaller.graph.value_info, lambda each, names=names: each.name not in names)
            for feed, values in zip(smaller.feeds, runs, strict=True):
                feed |= {name: values[name] for name in names}
            yield smaller


def simpler(case):
    def graphs(of):
        return list(graphs_within(of.graph))

    for name, plain in {
        "external": {},
        "is_unaligned": False,
        "is_compiled": False,
        "settings": {},
    }.items():
        if getattr(case, name):
            smaller = case.copy()
            setattr(smaller, name, plain)
            yield smaller
    yield from without_one(case, lambda of: [of.feeds, of.graph.output], least=1)
    yield from with_earlier_outputs(case)
    yield from with_nodes_as_inputs(case)
    yield from without_one(case, lambda of: [each.value_info for each in graphs(of)])
    yield from without_one(case, lambda of: [n.attribute for g in graphs(of) for n in g.node])


def shrink(case, fails):
    while smaller := next(filter(fails, map(prune, simpler(case))), None):
        case = smaller
    return case
