"""Turns an expression into the steps of a formula, which passes over memory once."""

import ast
import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _arguments as arguments
from . import _core
from ._arguments import Tensor

Step = tuple[int, list[int], float, tuple[int, float, float]]

_CONSTANT, _ACTIVATE, _SELECT, _TO_FLOAT, _TO_INTEGER = 0, 1, 15, 29, 30
# Each one's kind of step, how many operands it has, and whether they may be integers.
_FUNCTIONS = {
    "add": (2, 2, True),
    "subtract": (3, 2, True),
    "multiply": (4, 2, True),
    "divide": (5, 2, False),
    "fma": (6, 3, False),
    "minimum": (7, 2, True),
    "maximum": (8, 2, True),
    "power": (9, 2, False),
    "prelu": (10, 2, False),
    "equal": (11, 2, True),
    "not_equal": (12, 2, True),
    "less": (13, 2, True),
    "less_equal": (14, 2, True),
    "where": (_SELECT, 3, True),
    "negative": (16, 1, True),
    "abs": (17, 1, True),
    "sqrt": (18, 1, False),
    "exp": (19, 1, False),
    "log": (20, 1, False),
    "log1p": (21, 1, False),
    "erf": (22, 1, False),
    "sin": (23, 1, False),
    "cos": (24, 1, False),
    "floor": (25, 1, False),
    "ceil": (26, 1, False),
    "round": (27, 1, False),
    "half": (28, 1, False),
    "float": (_TO_FLOAT, 1, True),
    "int": (_TO_INTEGER, 1, True),
}
_SIGNS: dict[type[ast.AST], str] = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.USub: "negative",
    ast.Eq: "equal",
    ast.NotEq: "not_equal",
    ast.Lt: "less",
    ast.Gt: "less",
    ast.LtE: "less_equal",
    ast.GtE: "less_equal",
}
_COMPARISONS = ("equal", "not_equal", "less", "less_equal")
_ACTIVATIONS = ("relu", "relu6", "hardswish", "sigmoid", "tanh", "silu", "gelu", "gelu_tanh")


@dataclass(frozen=True)
class _Value:
    number: int
    dtype: str  # "float32", "int64" or "bool".


@dataclass
class _Formula:
    inputs: dict[str, _Value]
    steps: list[Step] = field(default_factory=list)

    def step(
        self, kind: int, operands: list[_Value], dtype: str, number: float = 0, name: str = ""
    ) -> _Value:
        activation = arguments.activation_fields(name or None)
        self.steps.append((kind, [each.number for each in operands], number, activation))
        return _Value(len(self.inputs) + len(self.steps) - 1, dtype)

    def convert(self, operand: _Value | float, to_integer: bool) -> _Value:
        if not isinstance(operand, _Value):
            if to_integer and abs(operand) > 2**24:
                raise ValueError(f"the integer {operand} is over 2**24; pass it as an operand")
            operand = self.step(_CONSTANT, [], "float32", operand)
        if (operand.dtype == "int64") == to_integer:
            return operand
        kind, dtype = (_TO_INTEGER, "int64") if to_integer else (_TO_FLOAT, "float32")
        return self.step(kind, [operand], dtype)

    def call(self, name: str, operands: list[_Value | float]) -> _Value:
        if name not in _FUNCTIONS and name not in _ACTIVATIONS:
            known = ", ".join([*_FUNCTIONS, *_ACTIVATIONS])
            raise ValueError(f"the expression calls {name}; the functions are {known}")
        kind, count, takes_integers = _FUNCTIONS.get(name, (_ACTIVATE, 1, False))
        if len(operands) != count:
            raise ValueError(f"{name} takes {count} operands, and is given {len(operands)}")
        if kind in (_TO_FLOAT, _TO_INTEGER):
            value = self.convert(operands[0], kind == _TO_INTEGER)
            return _Value(value.number, "float32") if kind == _TO_FLOAT else value
        first = [self.convert(operands.pop(0), False)] if kind == _SELECT else []
        dtypes = {each.dtype if isinstance(each, _Value) else type(each) for each in operands}
        are_integers = takes_integers and "int64" in dtypes and not dtypes & {"float32", float}
        dtype = "bool" if name in _COMPARISONS else "int64" if are_integers else "float32"
        values = first + [self.convert(each, are_integers) for each in operands]
        return self.step(kind, values, dtype, name=name if kind == _ACTIVATE else "")

    def read(self, node: ast.expr) -> _Value | float:
        match node:
            case ast.Name(id=name):
                if name not in self.inputs:
                    raise ValueError(f"the expression reads {name}, which is not an operand")
                return self.inputs[name]
            case ast.Constant(value=int() | float() as number):
                return number
            case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _SIGNS:
                return self.call(_SIGNS[type(sign)], [self.read(operand)])
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]) if (
                type(sign) in _SIGNS
            ):
                pair = [right, left] if isinstance(sign, ast.Gt | ast.GtE) else [left, right]
                return self.call(_SIGNS[type(sign)], [self.read(each) for each in pair])
            case ast.Call(func=ast.Name(id=name), args=operands, keywords=[]):
                return self.call(name, [self.read(each) for each in operands])
        raise ValueError(f"the expression holds {ast.unparse(node)}, which a formula cannot")


@functools.lru_cache(256)
def _compile(expression: str, inputs: tuple[tuple[str, str], ...]) -> tuple[list[Step], str]:
    formula = _Formula({name: _Value(i, dtype) for i, (name, dtype) in enumerate(inputs)})
    try:
        tree = ast.parse(expression.strip(), mode="eval")
    except SyntaxError as error:
        raise ValueError(f"the expression {expression!r} is not Python: {error.msg}") from None
    result = formula.read(tree.body)
    if not isinstance(result, _Value):
        result = formula.convert(result, False)
    if result.number != len(inputs) + len(formula.steps) - 1:
        formula.step(_TO_INTEGER if result.dtype == "int64" else _TO_FLOAT, [result], result.dtype)
    return formula.steps, result.dtype


def evaluate(
    expression: str,
    /,
    *,
    dtype: DTypeLike | None = None,
    out: Tensor | None = None,
    context: _core.Context | None = None,
    **operands: Tensor,
) -> NDArray[Any]:
    """Evaluates an element-wise expression over up to 8 arrays, in one pass over memory.

    >>> lanewise.evaluate("where(x < 0, slope * x, exp(x))", x=x, slope=0.1)

    Arrays broadcast together. Arithmetic is float32, or int64 where all its operands are integers.
    The result has that type, or bool for a comparison, unless `dtype` or `out` has another.
    """
    arrays = [
        np.array(x, np.float32) if type(x) is float else arguments.to_numpy(x)
        for x in operands.values()
    ]
    kinds = [{"b": "bool", "i": "int64", "u": "int64"}.get(x.dtype.kind, "float32") for x in arrays]
    steps, own_dtype = _compile(expression, tuple(zip(operands, kinds, strict=True)))
    if dtype is None:
        dtype = own_dtype if out is None else arguments.to_numpy(out).dtype
    result = arguments.output(out, np.broadcast_shapes(*(x.shape for x in arrays)), dtype)
    _core.evaluate(list(zip(operands, arrays, strict=True)), steps, result, context)
    return result
