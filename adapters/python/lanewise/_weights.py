"""Restates a layer's weights, in any format, in the C API's terms."""

from __future__ import annotations

from typing import Any, NamedTuple, TypedDict

import numpy as np
from numpy.typing import NDArray

from . import _arguments as arguments
from . import _core
from ._arguments import Axes, Encoding, Fields, Tensor


class _Format(NamedTuple):
    """A row of the library's own table, as lw_weight_format_info describes it."""

    name: str
    element_type: str
    kept_as: int
    block_size: int
    bytes: int
    has_scale_arrays: bool


_ROWS = [_Format(*row) for row in _core._weight_formats()]
_FORMATS = {row.name: row for number, row in enumerate(_ROWS) if row.kept_as == number}


class Options(TypedDict, total=False):
    """The keywords that every layer with weights takes. Dense documents them."""

    scale: Tensor | None
    weight_scales: Tensor | None
    weight_zero_points: Tensor | None
    input_encoding: Encoding | None
    output_encoding: Encoding | None
    residual_encoding: Encoding | None


def _source_formats(weight_format: str) -> dict[str, int]:
    """The formats that it can be made from, by their dtypes."""
    number = arguments.choose("weight_format", weight_format, _FORMATS).kept_as
    # Any can be made from float32, and one that is never a source itself from any float.
    floats = ["f32"] if _ROWS[number].element_type else ["f32", "f16", "bf16"]
    own = [i for i, row in enumerate(_ROWS) if row.kept_as == number and row.element_type]
    numbers = [_FORMATS[name].kept_as for name in floats] + sorted(own, key=lambda i: i != number)
    return {_ROWS[i].element_type: i for i in numbers}


def dense_array(weight: Tensor, weight_format: str) -> NDArray[Any]:
    """NumPy has no bfloat16, so such weights also come as bytes, or through DLPack."""
    try:
        array = arguments.to_numpy(weight)
    except (BufferError, RuntimeError):
        if (bits := _core._view_bfloat16(weight)) is None:
            raise
        if "bfloat16" not in _source_formats(weight_format):
            raise TypeError(
                "weight has dtype bfloat16, which needs weight_format='bf16' or 'int16'"
            ) from None
        return bits
    if weight_format != "bf16" or array.dtype != np.uint8:
        return array
    if array.ndim != 2 or array.shape[1] % 2 != 0:
        raise ValueError(
            f"weight has shape {array.shape}; as bf16 bytes it must be (outputs, 2 * inputs)"
        )
    return np.ascontiguousarray(array).view("<u2")


def format_fields(weight: NDArray[Any], weight_format: str) -> Fields:
    sources = _source_formats(weight_format)
    if "bfloat16" in sources:
        sources["uint16"] = sources["bfloat16"]  # NumPy has no such dtype of its own.
    reason = f" for weight_format={weight_format!r}"
    arguments.require_dtype("weight", weight, *sources, reason=reason)
    number = _FORMATS[weight_format].kept_as
    return {"weight_format": number, "source_format": sources[weight.dtype.name]}


def strided_fields(weight: NDArray[Any], is_transposed: bool = False) -> Fields:
    """The library takes any order of the axes, so most views need no copy."""
    if not (weight.flags.aligned and weight.dtype.isnative and min(weight.strides) > 0):
        weight = arguments.native(weight)
    first, second, *kernel = (max(stride // weight.itemsize, 1) for stride in weight.strides)
    return {
        "weights": weight,
        "weight_output_stride": second if is_transposed else first,
        "weight_input_stride": first if is_transposed else second,
        "weight_kernel_stride": kernel,
    }


def conv_fields(
    weight: NDArray[Any],
    window: tuple[Axes, Axes | str, Axes],
    output_padding: Axes | None,
    groups: int,
    algorithm: str,
) -> tuple[Fields, int]:
    """A convolution's geometry, and its outputs. Only a transposed one has an output_padding."""
    is_transposed = output_padding is not None
    if not 3 <= weight.ndim <= 5:
        need = "inputs, outputs" if is_transposed else "outputs, inputs"
        raise ValueError(
            f"weight has shape {weight.shape}; it must be ({need} / groups, *kernel), "
            "with one to three kernel axes"
        )
    first, second, *kernel = weight.shape
    second *= arguments.whole("groups", groups, 1, 2**31)
    inputs, outputs = (first, second) if is_transposed else (second, first)
    algorithms = {"auto": 0, "direct": 1, "winograd": 2}
    extra = 0 if output_padding is None else output_padding
    return {
        "input_channels": inputs,
        "groups": int(groups),
        "transposed": int(is_transposed),
        "algorithm": arguments.choose("algorithm", algorithm, algorithms),
        "output_padding": arguments.per_axis("output_padding", extra, len(kernel), 0),
        **arguments.window_fields(kernel, *window),
    }, outputs


def channel_fields(
    weight: NDArray[Any],
    bias: Tensor | None,
    options: Options,
    outputs: int,
    blocks: int = 0,
    codes_per_byte: int = 1,
) -> Fields:
    """`blocks` is the number in each row of a source whose scales come apart."""
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    given = [
        name for name in ("weight_scales", "weight_zero_points") if options.get(name) is not None
    ]
    if given and weight.dtype.name not in ("int8", "uint8"):
        raise ValueError(
            f"{given[0]} is given, so weight must be int8 or uint8, not {weight.dtype}"
        )
    bias_types = ["float32", "int32"] if options.get("input_encoding") else ["float32"]
    biases = arguments.vector("bias", bias, (outputs,), *bias_types)
    scales = (outputs, blocks) if blocks else (outputs,)
    zero_points = (outputs, -(-blocks // codes_per_byte)) if blocks else (outputs,)
    return {
        "output_channels": outputs,
        "integer_bias" if biases is not None and biases.dtype == np.int32 else "bias": biases,
        "scale": arguments.vector("scale", options.get("scale"), (outputs,), "float32"),
        "weight_scales": arguments.vector(
            "weight_scales", options.get("weight_scales"), scales, "float32"
        ),
        "weight_zero_points": arguments.vector(
            "weight_zero_points", options.get("weight_zero_points"), zero_points, weight.dtype.name
        ),
        "input": arguments.encoding_fields("input_encoding", options.get("input_encoding")),
        "output": arguments.encoding_fields("output_encoding", options.get("output_encoding")),
        "residual": arguments.encoding_fields(
            "residual_encoding", options.get("residual_encoding")
        ),
    }


def _measure_blocks(weight: NDArray[Any], weight_format: str) -> tuple[int, int]:
    """The blocks in each row, and the weights in each block."""
    row = _FORMATS[weight_format]
    if row.has_scale_arrays:
        need = f"(outputs, blocks, block_size / {row.block_size // row.bytes})"
        if weight.ndim == 3 and weight.shape[1] * weight.shape[2] > 0:
            return weight.shape[1], weight.shape[2] * row.block_size // row.bytes
    else:
        need = f"(outputs, blocks * {row.bytes})"
        if weight.ndim == 2 and weight.shape[1] % row.bytes == 0:
            return weight.shape[1] // row.bytes, row.block_size
    raise ValueError(f"weight has shape {weight.shape}; as {weight_format} bytes it must be {need}")


def dense_fields(
    weight: NDArray[Any],
    bias: Tensor | None,
    weight_format: str,
    block_size: int | None,
    input_channels: int | None,
    options: Options,
) -> Fields:
    fields = format_fields(weight, weight_format)
    row = _FORMATS[weight_format]
    if weight.dtype == np.uint8 and row.block_size > 0:
        blocks, size = _measure_blocks(weight, weight_format)
        if block_size not in (None, size):
            raise ValueError(f"block_size is {block_size}, but weight has blocks of {size}")
        fields |= {"weights": arguments.native(weight), "block_size": size}
        fewest, most = max((blocks - 1) * size + 1, 0), blocks * size
        scaled_blocks = blocks if row.has_scale_arrays else 0
    elif weight.ndim == 2:
        fields |= strided_fields(weight)
        if block_size is not None:
            fields["block_size"] = arguments.whole("block_size", block_size, 1, 2**30)
        fewest = most = weight.shape[1]
        scaled_blocks = 0
    else:
        raise ValueError(f"weight has shape {weight.shape}; it must be (outputs, inputs)")
    inputs = most if input_channels is None else input_channels
    fields["input_channels"] = arguments.whole("input_channels", inputs, fewest, most)
    codes_per_byte = row.block_size // row.bytes
    return fields | channel_fields(
        weight, bias, options, len(weight), scaled_blocks, codes_per_byte
    )
