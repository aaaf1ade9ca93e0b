"""Calls that take each element on its own, and return a new array of the same shape."""

from typing import Any

from numpy.typing import NDArray

from . import _arguments as arguments
from . import _core
from ._arguments import Activation, Encoding, Tensor


def activate(
    x: Tensor, activation: Activation, *, context: _core.Context | None = None
) -> NDArray[Any]:
    """Applies one of the activations that Dense lists to a float32 array."""
    return _core.activate(x, arguments.activation_fields(activation), context)


def _byte_fields(encoding: Encoding) -> tuple[int, int, float]:
    fields = arguments.encoding_fields("encoding", encoding)
    if fields[0] not in (1, 2):
        raise ValueError(f"encoding is {encoding}; its dtype must be uint8 or int8")
    return fields


def quantize(
    x: Tensor, encoding: Encoding, *, context: _core.Context | None = None
) -> NDArray[Any]:
    """round(x / scale) + zero_point, with ties to even, saturated. NaN gives the zero point."""
    return _core.quantize(x, _byte_fields(encoding), context)


def dequantize(
    x: Tensor, encoding: Encoding, *, context: _core.Context | None = None
) -> NDArray[Any]:
    """scale * (x - zero_point), as float32."""
    return _core.dequantize(x, _byte_fields(encoding), context)
