"""Checks arguments, and restates them in the C API's terms."""

from __future__ import annotations

import math
import numbers
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

if TYPE_CHECKING:
    from ._core import _Tensor as Tensor
else:
    Tensor = Any

Activation: TypeAlias = str | tuple[str, float] | tuple[str, float, float] | None
Axes: TypeAlias = int | Sequence[int]
Path: TypeAlias = str | bytes | os.PathLike[str] | os.PathLike[bytes]
Fields: TypeAlias = dict[str, object]
T = TypeVar("T")

__all__ = ["Activation", "Axes", "Encoding", "Fields", "Path", "Tensor"]

_TYPES = ["float32", "uint8", "int8", "int32"]
# Each kind's number, and how many parameters it may be given.
_ACTIVATIONS = {
    "relu": (1, [0]),
    "relu6": (2, [0]),
    "clamp": (3, [2]),
    "leaky_relu": (4, [0, 1]),
    "hardsigmoid": (5, [0, 2]),
    "hardswish": (6, [0]),
    "sigmoid": (7, [0]),
    "tanh": (8, [0]),
    "silu": (9, [0]),
    "gelu": (10, [0]),
    "gelu_tanh": (11, [0]),
}


@dataclass(frozen=True)
class Encoding:
    """A tensor's elements: a uint8 or int8 element q stands for scale * (q - zero_point).

    An output may also be float32, or int32 for the exact sums.
    """

    dtype: DTypeLike
    scale: float = 1.0
    zero_point: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", np.dtype(self.dtype).name)
        choose("dtype", self.dtype, dict.fromkeys(_TYPES))
        if np.ndim(self.scale) != 0:
            raise ValueError(f"scale has shape {np.shape(self.scale)}; it must be one number")
        with np.errstate(over="ignore"):
            scale = float(np.float32(self.scale))
        if not 0 < scale < math.inf:
            raise ValueError(f"scale is {self.scale}; it must be positive and finite as a float32")
        object.__setattr__(self, "scale", scale)
        object.__setattr__(self, "zero_point", whole("zero_point", self.zero_point, -128, 255))


def encoding_fields(name: str, encoding: Encoding | None) -> tuple[int, int, float]:
    if encoding is None:
        return 0, 0, 0.0
    if not isinstance(encoding, Encoding):
        raise TypeError(f"{name} is a {type(encoding).__name__}; it must be a lanewise.Encoding")
    scale = 0.0 if encoding.scale == 1 else encoding.scale
    return _TYPES.index(str(encoding.dtype)), encoding.zero_point, scale


def byte_fields(name: str, encoding: Encoding) -> tuple[int, int, float]:
    fields = encoding_fields(name, encoding)
    if fields[0] not in (1, 2):
        raise ValueError(f"{name} is {encoding}; its dtype must be uint8 or int8")
    return fields


def encoding_from(fields: tuple[int, int, float]) -> Encoding:
    return Encoding(_TYPES[fields[0]], fields[2] or 1.0, fields[1])


def choose(name: str, value: object, choices: Mapping[Any, T]) -> T:
    if isinstance(value, str | bool | None) and value in choices:
        return choices[value]
    raise ValueError(f"{name} is {value!r}; it must be one of {', '.join(map(repr, choices))}")


def activation_fields(activation: Activation) -> tuple[int, float, float]:
    if activation is None:
        return 0, 0.0, 0.0
    name, *given = activation if isinstance(activation, tuple | list) else [activation]
    kind, counts = choose("activation", name, _ACTIVATIONS)
    if len(given) not in counts or not all(isinstance(x, numbers.Real) for x in given):
        need = " or ".join(map(str, counts))
        raise ValueError(
            f"activation is {activation!r}; {name} takes {need} numbers after its name"
        )
    alpha, beta = [*map(float, given), 0.0, 0.0][:2]
    if given and alpha == beta == 0:
        # Zeros would ask the library for the kind's defaults.
        return (1 if name == "leaky_relu" else 3), 0.0, 0.0
    return kind, alpha, beta


def whole(name: str, value: object, least: int, most: int = 2**62) -> int:
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} is {value!r}; it must be an integer")
    if not least <= int(value) <= most:
        bound = f"at least {least}" if int(value) < least else f"at most {most}"
        raise ValueError(f"{name} is {value}; it must be {bound}")
    return int(value)


def per_axis(name: str, value: Axes, count: int, least: int) -> list[int]:
    values = [value] * count if np.ndim(value) == 0 else list(np.asarray(value))
    if len(values) != count:
        raise ValueError(f"{name} is {value!r}; it must be an integer, or {count} of them")
    return [whole(name, each, least) for each in values]


def window_fields(kernel: Sequence[int], stride: Axes, pads: Axes | str, dilation: Axes) -> Fields:
    rank = len(kernel)
    fields: Fields = {
        "rank": rank,
        "kernel": list(kernel),
        "stride": per_axis("stride", stride, rank, 1),
        "dilation": per_axis("dilation", dilation, rank, 1),
    }
    if isinstance(pads, str):
        return fields | {"padding": choose("pads", pads, {"same": 1, "same_lower": 2, "valid": 0})}
    sides = per_axis("pads", pads, 2 * rank, 0)
    return fields | {"pad_begin": sides[:rank], "pad_end": sides[rank:]}


def pool_window(
    kernel: Axes, stride: Axes | None, pads: Axes | str, dilation: Axes, ceil_mode: bool
) -> Fields:
    rank = 2 if np.ndim(kernel) == 0 else np.size(kernel)
    if not 1 <= rank <= 3:
        raise ValueError(f"kernel is {kernel!r}; it must be an integer, or one to three of them")
    sizes = per_axis("kernel", kernel, rank, 1)
    window = window_fields(sizes, sizes if stride is None else stride, pads, dilation)
    return window | {"ceil_mode": int(bool(ceil_mode))}


def to_numpy(tensor: Any) -> NDArray[Any]:
    if isinstance(tensor, np.ndarray) and hasattr(tensor, "mask"):
        raise TypeError("an argument is a masked array; it must be plain, as filled() gives")
    if not isinstance(tensor, np.ndarray) and hasattr(tensor, "__dlpack__"):
        return np.from_dlpack(tensor)
    return np.asarray(tensor)


def require_dtype(name: str, array: NDArray[Any], *dtypes: str, reason: str = "") -> None:
    if array.dtype.name not in dtypes:
        raise TypeError(f"{name} has dtype {array.dtype}; it must be {' or '.join(dtypes)}{reason}")


def output(out: Tensor | None, shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """The caller's array, once it is checked, or else a new one."""
    if out is None:
        return np.empty(shape, np.dtype(dtype).newbyteorder("="))
    if not isinstance(out, np.ndarray) and not hasattr(out, "__dlpack__"):
        raise TypeError(f"out is a {type(out).__name__}; it must be a NumPy or DLPack array")
    array = to_numpy(out)
    require_dtype("out", array, np.dtype(dtype).name)
    if array.shape != shape:
        raise ValueError(f"out has shape {array.shape}; it must be {shape}")
    if not array.flags.writeable:
        raise ValueError("out is read-only; it must be writeable")
    return array


def native(array: NDArray[Any]) -> NDArray[Any]:
    return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])


def vector(
    name: str, tensor: Tensor | None, shape: tuple[int, ...], *dtypes: str
) -> NDArray[Any] | None:
    """An optional array for the library, which may also come flattened."""
    if tensor is None:
        return None
    array = to_numpy(tensor)
    require_dtype(name, array, *dtypes)
    if array.shape not in (shape, (math.prod(shape),)):
        raise ValueError(f"{name} has shape {array.shape}; it must be {shape}")
    return native(array)


def common_fields(activation: Activation, name: str | None) -> Fields:
    if not isinstance(name, str | None):
        raise TypeError(f"name is a {type(name).__name__}; it must be a str")
    if name and "\0" in name:
        raise ValueError(f"name is {name!r}; it must not hold a null character")
    text = (name or "").encode(errors="backslashreplace")
    return {"activation": activation_fields(activation), "name": text}


def path_bytes(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError(f"path is {path!r}; it must not hold a null character")
    return encoded
