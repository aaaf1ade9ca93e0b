"""Gradients for training, in float32, with the same bits on every machine with FMA."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _arguments as arguments
from . import _core, _weights
from ._arguments import Activation, Axes, Fields, Tensor
from ._core import Context

Array = NDArray[Any]
# Each is an array, or None if it was not wanted.
Gradients = tuple[Any, Any, Any]


def _convolution(
    x: Tensor,
    weight: Tensor,
    output_gradient: Tensor,
    window: tuple[Axes, Axes | str, Axes],
    output_padding: Axes | None,
    groups: int,
    algorithm: str,
    wanted: Sequence[bool],
    context: Context | None,
) -> Gradients:
    if np.shape(wanted) != (3,):
        raise ValueError(f"wanted is {wanted!r}; it must be three flags: input, weight and bias")
    array = arguments.to_numpy(weight)
    arguments.require_dtype("weight", array, "float32")
    fields, outputs = _weights.conv_fields(array, window, output_padding, groups, algorithm)
    if array.size == 0:
        raise ValueError(f"weight has shape {array.shape}; it must not be empty")
    if len(array) % groups != 0:
        raise ValueError(
            f"weight has shape {array.shape}; groups, {groups}, must divide its length"
        )
    # The gradient takes the weight's strides, which must therefore leave no gaps.
    of_weight = np.empty_like(array, np.float32, subok=False)
    if of_weight.strides != array.strides or not (array.flags.aligned and array.dtype.isnative):
        of_weight[...] = array
        array = of_weight.copy("K")
    fields |= _weights.strided_fields(array, output_padding is not None)
    fields["output_channels"] = outputs
    results = (
        of_weight if wanted[1] else None,
        np.empty(outputs, np.float32) if wanted[2] else None,
    )
    return (
        _core.conv_gradients(fields, x, output_gradient, bool(wanted[0]), *results, context),
        *results,
    )


def conv_gradients(
    x: Tensor,
    weight: Tensor,
    output_gradient: Tensor,
    *,
    stride: Axes = 1,
    pads: Axes | str = 0,
    dilation: Axes = 1,
    groups: int = 1,
    algorithm: str = "auto",
    wanted: Sequence[bool] = (True, True, True),
    context: Context | None = None,
) -> Gradients:
    """The gradients of Conv(weight, bias, ...)(x): those of x, the weight and the bias.

    Args:
        output_gradient: The loss's gradient for each element of that call's result.
        algorithm: As Conv's, for the gradient of x. The other two are always direct.
        wanted: Which of the three to work out. The others are None.

    The other arguments are as for Conv.
    """
    window = (stride, pads, dilation)
    return _convolution(
        x, weight, output_gradient, window, None, groups, algorithm, wanted, context
    )


def conv_transpose_gradients(
    x: Tensor,
    weight: Tensor,
    output_gradient: Tensor,
    *,
    output_padding: Axes = 0,
    stride: Axes = 1,
    pads: Axes | str = 0,
    dilation: Axes = 1,
    groups: int = 1,
    algorithm: str = "auto",
    wanted: Sequence[bool] = (True, True, True),
    context: Context | None = None,
) -> Gradients:
    """As conv_gradients, for ConvTranspose."""
    window, extra = (stride, pads, dilation), 0 if output_padding is None else output_padding
    return _convolution(
        x, weight, output_gradient, window, extra, groups, algorithm, wanted, context
    )


def _pool_fields(
    x: Array,
    kernel: Axes | None,
    stride: Axes | None,
    pads: Axes | str,
    dilation: Axes,
    ceil_mode: bool,
) -> Fields:
    if not 3 <= x.ndim <= 5 or x.shape[-1] == 0:
        raise ValueError(
            f"x has shape {x.shape}; it must be (batch, *size, channels), with one to three sizes"
        )
    fields: Fields = {"channels": x.shape[-1], "rank": x.ndim - 2}
    if kernel is not None:
        sizes = arguments.per_axis("kernel", kernel, x.ndim - 2, 1)
        return fields | arguments.pool_window(sizes, stride, pads, dilation, ceil_mode)
    if (
        stride is not None
        or isinstance(pads, str)
        or np.any(pads)
        or np.any(np.not_equal(dilation, 1))
    ):
        raise ValueError("kernel is None, but a global pool takes no stride, pads or dilation")
    return fields | {"global": 1}


def max_pool_gradient(
    x: Tensor,
    output_gradient: Tensor,
    kernel: Axes | None = None,
    *,
    stride: Axes | None = None,
    pads: Axes | str = 0,
    dilation: Axes = 1,
    ceil_mode: bool = False,
    context: Context | None = None,
) -> Array:
    """The gradient of x through MaxPool, or through GlobalMaxPool if there is no kernel.

    Of a window's equal maxima, the first takes it all.
    """
    array = arguments.to_numpy(x)
    fields = _pool_fields(array, kernel, stride, pads, dilation, ceil_mode)
    return _core.pool_gradient(fields | {"kind": 0}, array, output_gradient, context)


def average_pool_gradient(
    x: Tensor,
    output_gradient: Tensor,
    kernel: Axes | None = None,
    *,
    stride: Axes | None = None,
    pads: Axes | str = 0,
    dilation: Axes = 1,
    ceil_mode: bool = False,
    count_padding: bool = False,
    context: Context | None = None,
) -> Array:
    """The gradient of x through AveragePool, or through GlobalAveragePool if there is no kernel."""
    array = arguments.to_numpy(x)
    fields = _pool_fields(array, kernel, stride, pads, dilation, ceil_mode)
    fields |= {"kind": 1, "count_padding": int(bool(count_padding))}
    return _core.pool_gradient(fields, array, output_gradient, context)


def activation_gradient(
    x: Tensor, output_gradient: Tensor, activation: Activation, *, context: Context | None = None
) -> Array:
    """The gradient of x through activate(x, activation)."""
    fields = arguments.activation_fields(activation)
    return _core.activation_gradient(x, output_gradient, fields, context)
