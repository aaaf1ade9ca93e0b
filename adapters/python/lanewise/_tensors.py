"""Arithmetic, softmax, norms and attention on float32 arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arguments as arguments
from . import _core
from ._arguments import Activation, Encoding, Tensor
from ._core import Context

Array = NDArray[Any]

_OPERATIONS = {"add": 0, "subtract": 1, "multiply": 2, "divide": 3}
_CAUSAL = {False: 0, "last": 1, "first": 2, True: 2}


def _operand(x: Tensor) -> Array:
    return np.array(x, np.float32) if type(x) in (int, float) else arguments.to_numpy(x)


def _by_column(name: str, given: Tensor | None, x: Array) -> Array | None:
    if given is None:
        return None
    array = arguments.to_numpy(given)
    if array.shape != x.shape[-1:]:
        raise ValueError(f"{name} has shape {array.shape}; it must be {x.shape[-1:]}")
    return array


def _non_zero(name: str, value: float) -> float:
    if np.float32(value) == 0:
        raise ValueError(f"{name} is {value}; it must not be 0 in float32")
    return value


def binary(
    operation: str,
    a: Tensor,
    b: Tensor,
    *,
    activation: Activation = None,
    encodings: tuple[Encoding, Encoding, Encoding] | None = None,
    out: Tensor | None = None,
    context: Context | None = None,
) -> Array:
    """activation(a `operation` b), broadcast: "add", "subtract", "multiply" or "divide".

    With `encodings`, which are those of a, b and the result, all three are uint8 or int8. There is
    then no "divide", and no activation but a clamp.
    """
    code = arguments.choose("operation", operation, _OPERATIONS)
    left, right = _operand(a), _operand(b)
    shape = np.broadcast_shapes(left.shape, right.shape)
    how = arguments.activation_fields(activation)
    if encodings is not None:
        if len(encodings) != 3:
            raise ValueError(f"encodings has {len(encodings)} entries; it must have 3")
        fields = [arguments.byte_fields("an entry of encodings", each) for each in encodings]
        result = arguments.output(out, shape, encodings[2].dtype)
        _core.binary_bytes(code, left, right, how, fields, result, context)
        return result
    result = arguments.output(out, shape, np.float32)
    _core.binary(code, left, right, how, result, context)
    return result


def scale_shift(
    x: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    activation: Activation = None,
    out: Tensor | None = None,
    context: Context | None = None,
) -> Array:
    """activation(x * scale + bias), with a scale and a bias for each index of the last axis."""
    array = arguments.to_numpy(x)
    result = arguments.output(out, array.shape, np.float32)
    scale, bias = _by_column("scale", scale, array), _by_column("bias", bias, array)
    _core.scale_shift(array, scale, bias, arguments.activation_fields(activation), result, context)
    return result


def softmax(
    x: Tensor,
    *,
    scale: float = 1.0,
    mask: Tensor | None = None,
    out: Tensor | None = None,
    context: Context | None = None,
) -> Array:
    """softmax(x * scale + mask) along the last axis. A row that is all -inf gives zeros."""
    array = arguments.to_numpy(x)
    result = arguments.output(out, array.shape, np.float32)
    _core.softmax(array, _non_zero("scale", scale), mask, result, context)
    return result


def _norm(
    kind: int,
    x: Tensor,
    scale: Tensor | None,
    bias: Tensor | None,
    residual: Tensor | None,
    epsilon: float,
    out: Tensor | None,
    context: Context | None,
) -> Array:
    array = arguments.to_numpy(x)
    result = arguments.output(out, array.shape, np.float32)
    scale, bias = _by_column("scale", scale, array), _by_column("bias", bias, array)
    # The library's own default, since rounding ours to float32 would follow the caller's mode.
    epsilon = 0 if epsilon == 1e-5 else _non_zero("epsilon", epsilon)
    _core.norm(kind, array, residual, scale, bias, epsilon, result, context)
    return result


def layer_norm(
    x: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    residual: Tensor | None = None,
    epsilon: float = 1e-5,
    out: Tensor | None = None,
    context: Context | None = None,
) -> Array:
    """Gives x + residual mean 0 and variance 1 along the last axis, then scales and shifts it."""
    return _norm(0, x, scale, bias, residual, epsilon, out, context)


def rms_norm(
    x: Tensor,
    scale: Tensor | None = None,
    bias: Tensor | None = None,
    *,
    residual: Tensor | None = None,
    epsilon: float = 1e-5,
    out: Tensor | None = None,
    context: Context | None = None,
) -> Array:
    """As layer_norm, but it divides by the root mean square and leaves the mean."""
    return _norm(1, x, scale, bias, residual, epsilon, out, context)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    *,
    mask: Tensor | None = None,
    key_counts: Sequence[int] | None = None,
    causal: bool | str = False,
    scale: float | None = None,
    compute: str = "f32",
    out: Tensor | None = None,
    context: Context | None = None,
) -> Array:
    """softmax(query @ key.T * scale + mask) @ value, on [batch, heads, tokens, depth] arrays.

    Keys and values may have fewer heads. `key_counts` says how many of each batch's keys are not
    padding. With `causal="first"`, query i sees keys 0 to i; with "last", the last query sees the
    last key. True serves where there are as many queries as keys. `scale` defaults to
    1 / sqrt(depth). `compute="int16"` does both products in 16-bit fixed point, which pays with
    many queries.
    """
    query, value = arguments.to_numpy(query), arguments.to_numpy(value)
    counts = [] if key_counts is None else [arguments.whole("key_counts", n, 0) for n in key_counts]
    if key_counts is not None and (len(counts),) != query.shape[:1]:
        raise ValueError(f"key_counts has {len(counts)} entries, but query has shape {query.shape}")
    result = arguments.output(out, query.shape[:-1] + value.shape[-1:], np.float32)
    if causal is True and query.shape[-2:-1] != value.shape[-2:-1]:
        raise ValueError(
            'causal is True, but queries and keys differ in number; say "first" or "last"'
        )
    # Queries past the count are padding too, so True must not line the last one up with it.
    mode = arguments.choose("causal", causal, _CAUSAL)
    factor = 0 if scale is None else _non_zero("scale", scale)
    arithmetic = arguments.choose("compute", compute, {"f32": 1, "int16": 3})
    _core.attention(query, key, value, mask, counts, mode, factor, arithmetic, result, context)
    return result
