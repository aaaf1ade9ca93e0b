"""Reducing, resizing, gathering and scattering along an array's axes."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arguments as arguments
from . import _core
from ._arguments import Encoding, Tensor
from ._core import Context

Array = NDArray[Any]


def _numbered(*names: str) -> dict[str, int]:
    return {name: number for number, name in enumerate(names)}


_REDUCTIONS = _numbered("sum", "mean", "sum_of_squares", "product", "min", "max")
_MODES = _numbered("nearest", "linear", "cubic")
_PLACEMENTS = _numbered(
    "half_pixel", "pytorch_half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners"
)
_ROUNDINGS = _numbered("half_down", "half_up", "down", "up")


def _axis(axis: int, x: Array) -> int:
    if not -x.ndim <= operator.index(axis) < x.ndim:
        raise ValueError(f"axis is {axis}, but the array has shape {x.shape}")
    return axis % x.ndim


def _with_size(shape: tuple[int, ...], axis: int, size: int) -> tuple[int, ...]:
    return (*shape[:axis], size, *shape[axis + 1 :])


def reduce(
    operation: str,
    x: Tensor,
    axis: int = -1,
    *,
    centre: Tensor | None = None,
    keepdims: bool = False,
    out: Tensor | None = None,
    context: Context | None = None,
) -> Array:
    """The "sum", "mean", "sum_of_squares", "product", "min" or "max" of x - centre along an axis.

    `x` is float32 or int64. `centre` broadcasts to the result that `keepdims` would give.
    """
    kind, array = arguments.choose("operation", operation, _REDUCTIONS), arguments.to_numpy(x)
    arguments.require_dtype("x", array, "float32", "int64")
    axis = _axis(axis, array)
    shape = (*array.shape[:axis], *[1][:keepdims], *array.shape[axis + 1 :])
    result = arguments.output(out, shape, array.dtype)
    _core.reduce(
        kind, axis, array, centre, result if keepdims else np.expand_dims(result, axis), context
    )
    return result


def resize(
    x: Tensor,
    shape: Sequence[int],
    mode: str = "linear",
    *,
    placement: str = "half_pixel",
    rounding: str = "half_down",
    input_encoding: Encoding | None = None,
    output_encoding: Encoding | None = None,
    out: Tensor | None = None,
    context: Context | None = None,
) -> Array:
    """Resamples a float32 array to `shape`, by the "nearest" element, "linear" or "cubic".

    `placement` is as ONNX's coordinate_transformation_mode. `rounding` picks the nearest element:
    "half_down", "half_up", "down" or "up". With an `input_encoding` x is uint8 or int8, and so is
    the result, whose encoding is the same by default.
    """
    how = (
        arguments.choose("mode", mode, _MODES),
        arguments.choose("placement", placement, _PLACEMENTS),
        arguments.choose("rounding", rounding, _ROUNDINGS),
    )
    array = arguments.to_numpy(x)
    sizes = tuple(arguments.whole("shape", size, 0) for size in shape)
    if len(sizes) != array.ndim or not sizes:
        raise ValueError(f"shape is {sizes}, but x has shape {array.shape}")
    output_encoding = output_encoding or input_encoding
    source = arguments.encoding_fields("input_encoding", input_encoding)
    target = arguments.encoding_fields("output_encoding", output_encoding)
    result = arguments.output(out, sizes, output_encoding.dtype if output_encoding else np.float32)
    axes = [axis for axis in reversed(range(array.ndim)) if sizes[axis] != array.shape[axis]]
    if not axes:
        _core.resize(0, 0, 0, 0, array, source, target, result, context)
    # Bytes would be rounded again between the axes, unless they are only moved.
    between = source if mode == "nearest" else (0, 0, 0.0)
    for axis in axes[:-1]:
        step = _with_size(array.shape, axis, sizes[axis])
        resized = np.empty(step, arguments.encoding_from(between).dtype)
        _core.resize(*how, axis, array, source, between, resized, context)
        array, source = resized, between
    for axis in axes[-1:]:
        _core.resize(*how, axis, array, source, target, result, context)
    return result


def _indices(indices: Tensor, x: Array, axis: int) -> Array:
    array = arguments.to_numpy(indices)
    if array.dtype.kind not in "iu" or not np.can_cast(array.dtype, np.int64):
        raise TypeError(f"indices has dtype {array.dtype}; it must fit int64")
    if array.ndim == 1:
        array = array.reshape(_with_size((1,) * x.ndim, axis, len(array)))
    if array.ndim != x.ndim:
        raise ValueError(f"indices has shape {array.shape}; it must have 1 axis, or as many as x")
    return array.astype(np.int64, copy=False)


def gather(
    x: Tensor,
    indices: Tensor,
    axis: int = 0,
    *,
    out: Tensor | None = None,
    context: Context | None = None,
) -> Array:
    """As NumPy's take for a vector of indices, and otherwise as its take_along_axis."""
    array = arguments.to_numpy(x)
    axis = _axis(axis, array)
    places = _indices(indices, array, axis)
    result = arguments.output(out, _with_size(array.shape, axis, places.shape[axis]), array.dtype)
    _core.move_by_index(False, axis, array, places, result, context)
    return result


def scatter(
    x: Tensor, indices: Tensor, axis: int = 0, *, out: Tensor, context: Context | None = None
) -> Array:
    """The reverse of gather: puts x's elements in `out`. The last of equal indices wins."""
    array = arguments.to_numpy(x)
    axis = _axis(axis, array)
    result = arguments.output(out, arguments.to_numpy(out).shape, array.dtype)
    _core.move_by_index(True, axis, array, _indices(indices, array, axis), result, context)
    return result
