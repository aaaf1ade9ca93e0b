"""Calls that take each element on its own, and return a new array of the same shape."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arguments as arguments
from . import _core
from ._arguments import Activation, Encoding, Tensor


def activate(
    x: Tensor, activation: Activation, *, context: _core.Context | None = None
) -> NDArray[Any]:
    """Applies one of the activations that Dense lists to a float32 array."""
    return _core.activate(x, arguments.activation_fields(activation), context)


def quantize(
    x: Tensor, encoding: Encoding, *, context: _core.Context | None = None
) -> NDArray[Any]:
    """round(x / scale) + zero_point, with ties to even, saturated. NaN gives the zero point."""
    return _core.quantize(x, arguments.byte_fields("encoding", encoding), context)


def dequantize(
    x: Tensor, encoding: Encoding, *, context: _core.Context | None = None
) -> NDArray[Any]:
    """scale * (x - zero_point), as float32."""
    return _core.dequantize(x, arguments.byte_fields("encoding", encoding), context)


def activation_table(
    activation: Activation, input_encoding: Encoding, output_encoding: Encoding
) -> NDArray[Any]:
    """For `lookup`: each byte's activation. With None, it only changes the encoding."""
    arguments.byte_fields("input_encoding", input_encoding)
    codes = np.arange(256, dtype=np.uint8).view(input_encoding.dtype)
    return quantize(activate(dequantize(codes, input_encoding), activation), output_encoding)


def lookup(
    x: Tensor, table: Tensor, *, out: Tensor | None = None, context: _core.Context | None = None
) -> NDArray[Any]:
    """table[x], where x and the table's 256 entries are uint8 or int8."""
    array, entries = arguments.to_numpy(x), arguments.to_numpy(table)
    arguments.require_dtype("x", array, "uint8", "int8")
    arguments.require_dtype("table", entries, "uint8", "int8")
    if entries.shape != (256,):
        raise ValueError(f"table has shape {entries.shape}; it must be (256,)")
    result = arguments.output(out, array.shape, entries.dtype)
    _core.lookup(array, entries.tobytes(), result, context)
    return result
