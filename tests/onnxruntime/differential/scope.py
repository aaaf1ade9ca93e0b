"""A graph that grows node by node.

The engine runs each node as it is added, so nothing here has to know an operator's shapes or rules.
It also runs it on slightly wrong copies of its inputs. A node that would turn rounding into a large
error is rejected, which lets one tight tolerance serve every graph.
"""

import functools
from dataclasses import dataclass

import numpy as np
import onnx
from case import Level, agree, declare, model_of, on_engine, reads_of
from onnx import AttributeProto, helper, numpy_helper

RUNS = 3
ROUNDING = 1e-6
MOST_DRIFT = 1e-4
MOST_ELEMENTS = 60_000
SIZES = [0, *[1] * 7, *[2, 3, 4, 5] * 5, *[6, 7, 8] * 3, 9, 16, 17, 33]
ANY_ATTRIBUTE = {
    AttributeProto.INT: [0, 1, 1, -1, 2],
    AttributeProto.INTS: [[0], [1], [-1], [0, 1], [1, 2]],
    AttributeProto.FLOAT: [0.0, 1.0, 0.5, -0.75, 2.0, 1e-3],
}


class RejectedError(Exception):
    """The engine refuses the node, or no two right answers to it need be alike."""


@dataclass(eq=False)
class Value:
    name: str
    runs: dict  # For each run, its array and then the wrong copies.
    is_usable: bool = True

    @property
    def shape(self):
        return self.runs[0][0].shape

    @property
    def rank(self):
        return len(self.shape)


@functools.cache
def schema_of(operator, opset):
    """None for an operator that this opset lacks, or that is the engine's own."""
    return onnx.defs.get_schema(operator, opset) if onnx.defs.has(operator, opset) else None


class Model:
    """What all the scopes of one model share."""

    def __init__(self, random, opset):
        self.random, self.opset = random, opset
        self.numbers = np.random.default_rng(random.getrandbits(64))
        # Then its inputs hide their shapes, and its inner values declare those of one run.
        self.is_stale = random.random() < 0.3
        self.live_runs = list(range(RUNS))
        self.values, self.inputs, self.coarse, self.drawn = {}, [], set(), set()

    def add(self, prefix, runs):
        value = Value(f"{prefix}{len(self.values)}", runs)
        self.values[value.name] = value
        return value

    def blurred(self, array):
        if array.dtype != np.float32:
            return array
        sizes = np.abs(array)
        noise = self.numbers.uniform(-2, 2, array.shape) * ROUNDING
        return np.asarray(array + noise * sizes.max(initial=0.1, where=sizes < 1e30), np.float32)

    def floats(self, shape, low=-1):
        if np.prod(shape) > MOST_ELEMENTS:
            raise RejectedError
        array = self.numbers.uniform(low, 1, shape) * self.random.choice([1, 1, 1, 3])
        return np.asarray(np.round(array * 2) if self.random.random() < 0.05 else array, np.float32)


class Scope:
    def __init__(self, model, parent=None):
        self.model, self.parent, self.opset = model, parent, model.opset
        self.choice, self.between = model.random.choice, model.random.randint
        self.nodes, self.constants = [], []
        self.visible = list(parent.visible) if parent else []

    def chance(self, probability):
        return self.model.random.random() < probability

    def maybe(self, value, probability=0.5):
        return value if self.chance(probability) else None

    def size(self, least=0):
        return max(least, self.choice(SIZES))

    def axis(self, rank):
        return self.between(-rank, rank - 1) if rank else 0

    def outward(self):
        return [self, *(self.parent.outward() if self.parent else [])]

    def input(self, arrays):
        """`arrays` has one for each run."""
        blurred = self.model.blurred
        value = self.model.add("x", {run: [x, blurred(x), blurred(x)] for run, x in arrays.items()})
        self.model.inputs.append(value)
        return value

    def input_of(self, shapes, low=-1):
        value = self.input({run: self.model.floats(shape, low) for run, shape in shapes.items()})
        self.visible.append(value)
        return value

    def constant(self, array):
        """It may belong to an outer graph."""
        array = np.asarray(array, np.float32 if isinstance(array, float) else None)
        value = self.model.add("c", dict.fromkeys(range(RUNS), [array] * 3))
        self.choice(self.outward()).constants.append(value)
        return value

    def integers(self, numbers):
        """Usually a constant."""
        array = np.array(numbers, np.int64)
        if self.chance(0.85):
            return self.constant(array)
        return self.input(dict.fromkeys(self.model.live_runs, array))

    def weights(self, shape, low=-1):
        """A new constant, one that another node has, or an input."""
        alike = [
            each
            for scope in self.outward()
            for each in scope.constants
            if each.shape == tuple(shape) and each.runs[0][0].dtype == np.float32
        ]
        if alike and low < 0 and self.chance(0.4):
            return self.choice(alike)
        if self.chance(0.85):
            return self.constant(self.model.floats(shape, low))
        shapes = dict.fromkeys(self.model.live_runs, tuple(shape))
        return self.behind_a_node(self.input_of(shapes, low))

    def behind_a_node(self, x):
        """The engine checks an input's shape, so only a node's output can have a stale one."""
        return (
            self.pure(self.choice(["Max", "Atan"]), x)
            if self.model.is_stale and self.chance(0.7)
            else x
        )

    def pick(self, ranks=(0, 1, 2, 2, 3, 3, 4, 4, 4, 5, 6, 9, 10), fixed=()):
        """A recent value of one of these ranks, or a new input whose `fixed` axes never change."""
        fitting = [each for each in self.visible if each.rank in ranks]
        if fitting and self.chance(0.9):
            return fitting[-1] if self.chance(0.6) else self.choice(fitting)
        rank = self.choice(ranks)
        first = [self.size() if rank < 5 else self.choice([1, 2, 2, 3]) for _ in range(rank)]
        changes = [self.chance(0.4) and not {i, i - rank} & set(fixed) for i in range(rank)]
        shapes = {0: first}
        for run in self.model.live_runs[1:]:
            shapes[run] = [
                self.choice([0, 1, 1, 2, 3, size + 1, size + 2]) if varies else size
                for size, varies in zip(first, changes, strict=True)
            ]
            if self.chance(0.3 if self.model.is_stale else 0.05):
                shorter, longer = shapes[run][1:], [self.between(1, 2), *shapes[run]]
                shapes[run] = self.choice([shorter, longer, longer, [*shapes[run], 1]])
        return self.behind_a_node(self.input_of(shapes))

    def related(self, x, reshape):
        """A value whose shape is reshape(x's) in the first run: old, constant or a new input."""
        shape = tuple(reshape(list(x.shape)))
        alike = [each for each in self.visible if each.shape == shape]
        if alike and self.chance(0.5):
            return self.choice(alike)
        if self.chance(0.4):
            return self.weights(shape)
        shapes = {run: list(x.runs[run][0].shape) for run in self.model.live_runs}
        shapes = {run: reshape(n) if len(n) == x.rank else shape for run, n in shapes.items()}
        if self.model.is_stale and self.chance(0.3):
            shapes = {run: [2, *n] if run == RUNS - 1 else n for run, n in shapes.items()}
        return self.behind_a_node(self.input_of(shapes))

    def broadcaster(self, may_grow=True):
        """For `related`: a shape that broadcasts with the given one, in another way in each run."""
        is_same, cut = self.chance(0.35), self.choice([0, 0, 0, 1, 1, 2, 9])
        front = [self.between(1, 2)] if may_grow and cut == 0 and self.chance(0.15) else []
        ones = [not is_same and self.chance(0.5) for _ in range(20)]

        def reshape(shape):
            sizes = [1 if one else size for one, size in zip(ones, shape, strict=False)]
            grown = [2 if n == 1 and may_grow and self.chance(0.2) else n for n in shape]
            sizes = [
                new if old == 1 else n for n, old, new in zip(sizes, shape, grown, strict=True)
            ]
            return sizes if is_same else front + sizes[cut:]

        return reshape

    def node(self, operator, *inputs, outputs=1, **attributes):
        """It leaves out attributes that are None or of another opset, and draws those not named.

        `outputs` is their number, or a list of their places.
        """
        domain, _, name = operator.rpartition(".")
        if schema := schema_of(operator, self.opset):
            for key, each in sorted(schema.attributes.items()):
                if key not in attributes and (each.required or self.chance(0.4)):
                    attributes[key] = self.choice(ANY_ATTRIBUTE.get(each.type, [None]))
            attributes = {key: attributes.get(key) for key in sorted(schema.attributes)}
        operands = [self.constant(x) if isinstance(x, float | np.ndarray) else x for x in inputs]
        while operands and operands[-1] is None:
            operands.pop()
        node = helper.make_node(name, [x.name if x else "" for x in operands], [], domain=domain)
        for key, value in attributes.items():
            if value is not None:
                if isinstance(value, np.ndarray):
                    value = numpy_helper.from_array(value)
                kind = AttributeProto.INTS if value == [] else None
                node.attribute.append(helper.make_attribute(key, value, attr_type=kind))
                self.model.drawn.add((operator, key))
        places = range(outputs) if isinstance(outputs, int) else outputs
        results = [self.model.add("v", {}) for _ in places]
        names = {place: each.name for place, each in zip(places, results, strict=True)}
        node.output.extend(names.get(place, "") for place in range(places[-1] + 1))
        self.evaluate(node, results)
        self.nodes.append(node)
        self.visible += [each for each in reversed(results) if each.is_usable]
        return results[0]

    def pure(self, operator, *inputs, **attributes):
        """A node with no attributes but these."""
        schema = schema_of(operator, self.opset)
        absent = dict.fromkeys(schema.attributes if schema else [])
        return self.node(operator, *inputs, **(absent | attributes))

    def evaluate(self, node, results):
        model = self.model
        reads = [model.values[name] for name in reads_of(node)]
        if not all(each.is_usable or each.runs[0][0].dtype.kind != "f" for each in reads):
            raise RejectedError
        inputs = [declare(each.name, each.runs[0][0]) for each in reads]
        outputs = [onnx.ValueInfoProto(name=name) for name in node.output if name]
        proto = model_of(helper.make_graph([node], "one", inputs, outputs), self.opset)
        session = attempt(on_engine, proto.SerializeToString(), Level.ORT_DISABLE_ALL)
        valid = []
        for run in model.live_runs:
            feeds = [{each.name: each.runs[run][i] for each in reads} for i in range(3)]
            copies = [is_safe(node, feed) and outputs_of(session, feed) for feed in feeds]
            is_sound = all(copies) and is_defined(node, feeds[0], copies[0][0])
            if is_sound and all(map(is_steady, *copies)):
                valid.append(run)
                for result, exact, *wrong in zip(results, *copies, strict=True):
                    result.runs[run] = [exact, *map(model.blurred, wrong)]
                    result.is_usable &= exact.dtype == np.float32 and (np.abs(exact) < 1e6).all()
            elif run == 0:
                raise RejectedError
        if valid != model.live_runs and self.chance(0.4):
            raise RejectedError
        model.live_runs = valid

    def graph(self, name, inputs, outputs):
        constants = [numpy_helper.from_array(x.runs[0][0], x.name) for x in self.constants]
        results = [declare(each.name, each.runs[0][0]) for each in outputs]
        return helper.make_graph(self.nodes, name, inputs, results, constants)


def attempt(function, *arguments):
    try:
        return function(*arguments)
    except Exception:  # The engine's errors have no common base.
        return None


def outputs_of(session, feed):
    """None if the engine fails, or leaves one out."""
    outputs = session and attempt(session.run, None, feed)
    return outputs if outputs and all(each is not None for each in outputs) else None


def is_safe(node, feed):
    """The engine crashes on some empty tensors, or reads memory that it never wrote."""
    x = feed[node.input[0]]
    if node.op_type.startswith(("QLinear", "QGemm")):
        return all(each.size for each in feed.values())
    return not (node.op_type == "ConvTranspose" and x.ndim == 5 and x.size == 0)


def is_defined(node, feed, output):
    """The engine takes some inputs that do not fit, and then its answer is its own."""
    parts = [feed[name] for name in node.input if name]
    if node.op_type.startswith("Skip"):
        return attempt(np.broadcast_to, parts[1], parts[0].shape) is not None
    if node.op_type == "FusedConv" and len(node.input) == 4:
        return parts[-1].shape == output.shape
    if node.op_type == "Attention" and not node.domain and len(node.output) == 3:
        # In some opsets it hides no fresh key from a single query.
        return parts[0].shape[-2] > 1 or parts[1].shape[-2] == 1
    if node.op_type == "BatchNormalization":
        # It would divide by zero.
        has_no_epsilon = any(each.name == "epsilon" and each.f == 0 for each in node.attribute)
        return not has_no_epsilon or parts[4].all()
    if node.op_type == "QLinearSoftmax":
        # Its table overflows on a row of one.
        (axis,) = [each.i for each in node.attribute if each.name == "axis"]
        return parts[0].shape[axis] > 1
    if node.op_type != "Concat":
        return True
    return output.size == sum(x.size for x in parts) and {x.ndim for x in parts} == {output.ndim}


def is_steady(exact, *wrong):
    return exact.size <= MOST_ELEMENTS and all(agree(each, exact, MOST_DRIFT) for each in wrong)
