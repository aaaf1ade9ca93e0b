"""conv2d, conv_transpose2d and linear for PyTorch, forwards and backwards on Lanewise's kernels.

They take the arguments of their namesakes in torch.nn.functional, as float32 tensors on the CPU.
Without a context they use as many threads as PyTorch does.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from . import _arguments as arguments
from ._axes import reduce
from ._core import Context, matmul
from ._gradients import conv_gradients, conv_transpose_gradients
from ._layers import Conv, ConvTranspose

Array = NDArray[Any]
Pair = int | Sequence[int]

__all__ = ["conv2d", "conv_transpose2d", "linear"]


@functools.lru_cache(4)
def _context_with(threads: int) -> Context:
    return Context(threads=threads)


def _chosen(context: Context | None) -> Context:
    return _context_with(torch.get_num_threads()) if context is None else context


def _check(**tensors: torch.Tensor | None) -> None:
    for name, tensor in tensors.items():
        if tensor is None and name == "bias":
            continue
        if not isinstance(tensor, torch.Tensor):
            raise TypeError(f"{name} is a {type(tensor).__name__}; it must be a torch.Tensor")
        if tensor.dtype != torch.float32 or tensor.device.type != "cpu":
            raise TypeError(
                f"{name} is {tensor.dtype} on {tensor.device}; it must be torch.float32 on the CPU"
            )


def _require_shape(name: str, tensor: torch.Tensor, is_right: bool, need: str) -> None:
    if not is_right:
        raise ValueError(f"{name} has shape {tuple(tensor.shape)}; it must be {need}")


def _array(tensor: torch.Tensor) -> Array:
    return np.asarray(tensor.numpy(force=True))


def _tensor(array: Array | None) -> torch.Tensor | None:
    return None if array is None else torch.from_numpy(array)


def _channels_last(images: torch.Tensor) -> Array:
    return _array(images.permute(0, 2, 3, 1).contiguous())


def _channels_first(images: Array) -> torch.Tensor:
    # Transposed by NumPy, since autograd lets no one write to a view that a Function returns.
    return torch.from_numpy(images.transpose(0, 3, 1, 2))


def _is_channels_last(tensor: torch.Tensor) -> bool:
    """By its strides, since one with a single channel counts as contiguous in both formats."""
    return bool(tensor.stride(1) == 1 < tensor.stride(2))


def _refuse_second_derivatives() -> None:
    # once_differentiable would let a gradient penalty through, and drop its terms.
    if torch.is_grad_enabled():
        raise RuntimeError(
            "lanewise.torch has no second derivatives, so create_graph must be False"
        )


class _Convolution(torch.autograd.Function):  # type: ignore[misc]
    """`window` has the layer's keywords, among them output_padding if it is transposed."""

    @staticmethod
    def forward(
        state: Any,
        x: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor | None,
        window: dict[str, Any],
        context: Context,
    ) -> torch.Tensor:
        state.save_for_backward(x, weight)
        state.window, state.context = window, context
        kind = ConvTranspose if "output_padding" in window else Conv
        biases = None if bias is None else _array(bias)
        layer = kind(_array(weight), biases, input_size=tuple(x.shape[2:]), **window)
        result = _channels_first(layer(_channels_last(x), context=context))
        # As PyTorch's own: callers whose tensors are contiguous may view() the result.
        return result if _is_channels_last(x) or _is_channels_last(weight) else result.contiguous()

    @staticmethod
    def backward(state: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        _refuse_second_derivatives()
        x, weight = state.saved_tensors
        gradients = conv_transpose_gradients if "output_padding" in state.window else conv_gradients
        of_x, of_weight, of_bias = gradients(
            _channels_last(x),
            _array(weight),
            _channels_last(gradient),
            wanted=state.needs_input_grad[:3],
            context=state.context,
            **state.window,
        )
        of_x = None if of_x is None else _channels_first(of_x)
        return of_x, _tensor(of_weight), _tensor(of_bias), None, None


class _Linear(torch.autograd.Function):  # type: ignore[misc]
    """`x` is a matrix."""

    @staticmethod
    def forward(
        state: Any,
        x: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor | None,
        context: Context,
    ) -> torch.Tensor:
        state.save_for_backward(x, weight)
        state.context = context
        result = matmul(_array(x), _array(weight).T, same_bits=True, context=context)
        if bias is not None:
            result += _array(bias)
        return torch.from_numpy(result)

    @staticmethod
    def backward(state: Any, gradient: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        _refuse_second_derivatives()
        x, weight = map(_array, state.saved_tensors)
        errors = _array(gradient.contiguous())
        multiply = functools.partial(matmul, same_bits=True, context=state.context)
        wants_x, wants_weight, wants_bias = state.needs_input_grad[:3]
        return (
            _tensor(multiply(errors, weight) if wants_x else None),
            _tensor(multiply(errors.T, x) if wants_weight else None),
            _tensor(reduce("sum", errors, 0, context=state.context) if wants_bias else None),
            None,
        )


def _pair(name: str, value: Pair, least: int) -> list[int]:
    """PyTorch also takes one number in a tuple."""
    is_single = isinstance(value, Sequence) and len(value) == 1
    return arguments.per_axis(name, np.squeeze(value).item() if is_single else value, 2, least)


def _convolve(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None,
    context: Context | None,
    **window: Any,
) -> torch.Tensor:
    _check(input=x, weight=weight, bias=bias)
    _require_shape("weight", weight, weight.ndim == 4, "one with four axes")
    groups = arguments.whole("groups", window["groups"], 1)
    channels = weight.shape[0] if "output_padding" in window else weight.shape[1] * groups
    is_right = x.ndim in (3, 4) and x.shape[-3] == channels
    _require_shape("input", x, is_right, f"([batch,] {channels}, height, width)")
    if x.ndim == 3:
        return _convolve(x.unsqueeze(0), weight, bias, context, **window).squeeze(0)
    try:
        return _Convolution.apply(x, weight, bias, window, _chosen(context))
    except ValueError as error:
        if not str(error).startswith(("input_size", "x has")):
            raise
        raise ValueError(f"input has shape {tuple(x.shape)}, which leaves no output") from error


def conv2d(
    input: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    stride: Pair = 1,
    padding: Pair | str = 0,
    dilation: Pair = 1,
    groups: int = 1,
    *,
    context: Context | None = None,
) -> torch.Tensor:
    """As torch.nn.functional.conv2d. Tensors in torch.channels_last are not copied."""
    return _convolve(
        input,
        weight,
        bias,
        context,
        stride=_pair("stride", stride, 1),
        pads=arguments.choose("padding", padding, {"same": "same", "valid": "valid"})
        if isinstance(padding, str)
        else 2 * _pair("padding", padding, 0),
        dilation=_pair("dilation", dilation, 1),
        groups=groups,
    )


def conv_transpose2d(
    input: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    stride: Pair = 1,
    padding: Pair = 0,
    output_padding: Pair = 0,
    groups: int = 1,
    dilation: Pair = 1,
    *,
    context: Context | None = None,
) -> torch.Tensor:
    """As torch.nn.functional.conv_transpose2d. Tensors in torch.channels_last are not copied."""
    return _convolve(
        input,
        weight,
        bias,
        context,
        stride=_pair("stride", stride, 1),
        pads=2 * _pair("padding", padding, 0),
        output_padding=_pair("output_padding", output_padding, 0),
        dilation=_pair("dilation", dilation, 1),
        groups=groups,
    )


def linear(
    input: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    *,
    context: Context | None = None,
) -> torch.Tensor:
    """As torch.nn.functional.linear, for a weight of [outputs, inputs] and a bias of [outputs]."""
    _check(input=input, weight=weight, bias=bias)
    _require_shape("weight", weight, weight.ndim == 2, "(outputs, inputs)")
    outputs, inputs = weight.shape
    _require_shape("input", input, input.shape[-1:] == (inputs,), f"(..., {inputs})")
    if bias is not None:
        _require_shape("bias", bias, bias.shape == (outputs,), f"({outputs},)")
    if input.ndim == 2:
        return _Linear.apply(input, weight, bias, _chosen(context))
    rows = input.reshape(math.prod(input.shape[:-1]), inputs)
    return _Linear.apply(rows, weight, bias, _chosen(context)).reshape(*input.shape[:-1], outputs)
