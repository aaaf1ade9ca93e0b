"""Layers: packed once, immutable, and the same on every machine."""

from __future__ import annotations

from types import MemberDescriptorType
from typing import TYPE_CHECKING, Any, ClassVar

from . import _arguments as arguments
from . import _core, _weights
from ._arguments import Activation, Axes, Encoding, Fields, Path, Tensor

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Layer(_core.Layer):
    """Any layer. Call it on an array, from any number of threads. It can be saved and pickled."""

    def save(self, path: Path) -> None:
        """Writes a file that `load` reads on any machine. The write is atomic."""
        self._save(arguments.path_bytes(path))

    @property
    def input_encoding(self) -> Encoding:
        """The elements that it takes."""
        return arguments.encoding_from(self._encodings[0])

    @property
    def output_encoding(self) -> Encoding:
        """The elements that it gives."""
        return arguments.encoding_from(self._encodings[1])

    def __reduce__(self) -> tuple[Any, ...]:
        state = self.__getstate__() if hasattr(self, "__getstate__") else _state_of(self)
        return _unpickle, (type(self), self.to_bytes()), state

    def __repr__(self) -> str:
        name = f" {self.name!r}" if self.name else ""
        channels = f"{self.input_channels} > {self.output_channels} {self.weight_format}"
        return f"<lanewise.{type(self).__name__}{name} {channels.strip()}>"


def _state_of(layer: Layer) -> Any:
    """What object.__getstate__ gives, from Python 3.11 on: a subclass's attributes and slots."""
    slots = {
        name: getattr(layer, name)
        for kind in type(layer).__mro__
        if "__slots__" in vars(kind)
        for name, member in vars(kind).items()
        if isinstance(member, MemberDescriptorType) and hasattr(layer, name)
    }
    return (vars(layer) or None, slots) if slots else vars(layer) or None


class Dense(Layer):
    """activation(x @ weight.T * scale + bias + residual), over the last axis of x.

    Args:
        weight: [outputs, inputs] in float32, which is converted to `weight_format`; or already in
            that format: float16; bfloat16 or its bits as uint16; int8 or uint8; GGUF's bytes,
            [outputs, bytes], for bf16 too; or MatMulNBits's, [outputs, blocks, a block's bytes].
        bias: [outputs]. With `input_encoding` it may be int32, and is then added to the sums.
        activation: "relu", "relu6", "leaky_relu", "hardsigmoid", "hardswish", "sigmoid", "tanh",
            "silu", "gelu" or "gelu_tanh"; or ("leaky_relu", slope), ("hardsigmoid", slope, offset)
            or ("clamp", low, high).
        weight_format: "f32", "int16", "f16", "bf16", "int8"; GGUF's "q4_0", "q4_1", "q5_0", "q5_1",
            "q8_0", "q4_k", "q5_k" or "q6_k"; or MatMulNBits's "nbits4" or "nbits8". "int16" is
            16-bit fixed point, made from any floats. Unless `input_encoding` is given, "int8"
            quantises each row of x as it comes.
        compute: "f32" or "int8", for blocks. The default is "int8", but "f32" for MatMulNBits's.
        block_size: 32, 64, 128 or 256, for "nbits4" and "nbits8".
        input_channels: For weights given as blocks, if the last block is not full.
        name: Shown in logs, profiles and errors.
        scale: [outputs].
        weight_scales: [outputs] for 8-bit weights, and [outputs, blocks] for MatMulNBits's.
        weight_zero_points: [outputs] for 8-bit weights, and MatMulNBits's nibbles or bytes.
        input_encoding: For static "int8", the Encoding of x.
        output_encoding: With `input_encoding`, the result's Encoding. The default is float32.
        residual_encoding: The Encoding of an 8-bit residual. The default is the output's.
    """

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None = None,
        *,
        activation: Activation = None,
        weight_format: str = "f32",
        compute: str | None = None,
        block_size: int | None = None,
        input_channels: int | None = None,
        name: str | None = None,
        **options: Unpack[_weights.Options],
    ) -> None:
        array = _weights.dense_array(weight, weight_format)
        fields = _weights.dense_fields(
            array, bias, weight_format, block_size, input_channels, options
        )
        fields["compute"] = arguments.choose("compute", compute, {None: 0, "f32": 1, "int8": 2})
        super().__init__(_core.create_dense(fields | arguments.common_fields(activation, name)))


class _Convolution(Layer):
    def _create(
        self,
        weight: Tensor,
        bias: Tensor | None,
        window: tuple[Axes, Axes | str, Axes],
        output_padding: Axes | None,
        groups: int,
        weight_format: str,
        algorithm: str,
        input_size: Axes | None,
        fields: Fields,
        options: _weights.Options,
    ) -> None:
        array = arguments.to_numpy(weight)
        geometry, outputs = _weights.conv_fields(array, window, output_padding, groups, algorithm)
        hint = 0 if input_size is None else input_size
        fields |= {
            "input_size_hint": arguments.per_axis("input_size", hint, array.ndim - 2, 0),
            **geometry,
            **_weights.format_fields(array, weight_format),
            **_weights.strided_fields(array, output_padding is not None),
            **_weights.channel_fields(array, bias, options, outputs),
        }
        super().__init__(_core.create_conv(fields))


class Conv(_Convolution):
    """Convolution in one to three dimensions, of x shaped [batch, *size, channels].

    Args:
        weight: [outputs, inputs / groups, *kernel]. A transposed view of another order will do.
        stride, dilation: An integer, or one for each axis.
        pads: An integer; all the begins and then all the ends, as in ONNX; or "same", which puts an
            odd pad at the end, "same_lower" or "valid".
        weight_format: "f32"; "int16", which stays "f32" where it cannot pay, as `weight_format`
            then says; or "int8" with an 8-bit `input_encoding`.
        algorithm: "auto", "direct" or "winograd".
        input_size: The usual image size, to guide "auto". Any size still runs.

    The other arguments are as for Dense.
    """

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None = None,
        *,
        stride: Axes = 1,
        pads: Axes | str = 0,
        dilation: Axes = 1,
        groups: int = 1,
        activation: Activation = None,
        weight_format: str = "f32",
        algorithm: str = "auto",
        input_size: Axes | None = None,
        name: str | None = None,
        **options: Unpack[_weights.Options],
    ) -> None:
        window, common = (stride, pads, dilation), arguments.common_fields(activation, name)
        how = (groups, weight_format, algorithm, input_size)
        self._create(weight, bias, window, None, *how, common, options)


class ConvTranspose(_Convolution):
    """Transposed convolution. Pads crop its output, and "same" makes that size * stride.

    Args:
        weight: [inputs, outputs / groups, *kernel].
        output_padding: Extra outputs at the end of each axis.

    The other arguments are as for Conv.
    """

    def __init__(
        self,
        weight: Tensor,
        bias: Tensor | None = None,
        *,
        output_padding: Axes = 0,
        stride: Axes = 1,
        pads: Axes | str = 0,
        dilation: Axes = 1,
        groups: int = 1,
        activation: Activation = None,
        weight_format: str = "f32",
        algorithm: str = "auto",
        input_size: Axes | None = None,
        name: str | None = None,
        **options: Unpack[_weights.Options],
    ) -> None:
        window, common = (stride, pads, dilation), arguments.common_fields(activation, name)
        how = (groups, weight_format, algorithm, input_size)
        extra = 0 if output_padding is None else output_padding
        self._create(weight, bias, window, extra, *how, common, options)


class _Pool(Layer):
    _KIND: ClassVar[int]

    def _create(
        self, channels: int, fields: Fields, source: Encoding | None, target: Encoding | None
    ) -> None:
        fields["input"] = arguments.encoding_fields("input_encoding", source)
        fields["output"] = arguments.encoding_fields("output_encoding", target or source)
        fields |= {"channels": arguments.whole("channels", channels, 1), "kind": self._KIND}
        super().__init__(_core.create_pool(fields))


class MaxPool(_Pool):
    """The largest value in each window of x, which is [batch, *size, channels].

    Args:
        kernel: An integer for a square in two dimensions, or one for each axis.
        stride: The default is the kernel's size.
        ceil_mode: Round the output's size up.
        input_encoding: For a uint8 or int8 x. The activation must then be a clamp, or none.
        output_encoding: uint8 or int8 too. The default is the input's.

    The other arguments are as for Conv.
    """

    _KIND = 0

    def __init__(
        self,
        channels: int,
        kernel: Axes,
        *,
        stride: Axes | None = None,
        pads: Axes | str = 0,
        dilation: Axes = 1,
        ceil_mode: bool = False,
        activation: Activation = None,
        name: str | None = None,
        input_encoding: Encoding | None = None,
        output_encoding: Encoding | None = None,
    ) -> None:
        window = arguments.pool_window(kernel, stride, pads, dilation, ceil_mode)
        self._create(
            channels,
            window | arguments.common_fields(activation, name),
            input_encoding,
            output_encoding,
        )


class AveragePool(_Pool):
    """The mean of each window, as MaxPool. `count_padding` counts the pads in the divisor."""

    _KIND = 1

    def __init__(
        self,
        channels: int,
        kernel: Axes,
        *,
        stride: Axes | None = None,
        pads: Axes | str = 0,
        dilation: Axes = 1,
        ceil_mode: bool = False,
        count_padding: bool = False,
        activation: Activation = None,
        name: str | None = None,
        input_encoding: Encoding | None = None,
        output_encoding: Encoding | None = None,
    ) -> None:
        window = arguments.pool_window(kernel, stride, pads, dilation, ceil_mode)
        window["count_padding"] = int(bool(count_padding))
        self._create(
            channels,
            window | arguments.common_fields(activation, name),
            input_encoding,
            output_encoding,
        )


class _GlobalPool(_Pool):
    def __init__(
        self,
        channels: int,
        *,
        rank: int = 2,
        activation: Activation = None,
        name: str | None = None,
        input_encoding: Encoding | None = None,
        output_encoding: Encoding | None = None,
    ) -> None:
        fields: Fields = {"rank": arguments.whole("rank", rank, 1, 3), "global": 1}
        self._create(
            channels,
            fields | arguments.common_fields(activation, name),
            input_encoding,
            output_encoding,
        )


class GlobalMaxPool(_GlobalPool):
    """Each channel's largest value over the image's `rank` axes, which stay with size 1."""

    _KIND = 0


class GlobalAveragePool(_GlobalPool):
    """Each channel's mean over the image's `rank` axes, which stay with size 1."""

    _KIND = 1


_CLASSES: dict[str, type[Layer]] = {
    "dense": Dense,
    "conv": Conv,
    "conv_transpose": ConvTranspose,
    "max_pool": MaxPool,
    "average_pool": AveragePool,
    "global_max_pool": GlobalMaxPool,
    "global_average_pool": GlobalAveragePool,
}


def _wrap(packed: _core.Layer, cls: type[Layer] | None = None) -> Layer:
    cls = cls or _CLASSES[packed._operation]
    layer = cls.__new__(cls)
    _core.Layer.__init__(layer, packed)
    return layer


# Pickles name this function, so it must keep its name and place.
def _unpickle(cls: type[Layer], saved: bytes) -> Layer:
    return _wrap(_core.load_bytes(saved), cls)


def load(path: Path, *, mmap: bool = False, verify: bool = True) -> Layer:
    """Reads a saved layer. Damage raises CorruptLayerError, and a newer format UnsupportedError.

    Args:
        mmap: Run from a read-only mapping, which processes share. The file may then be replaced,
            as `save` does, but not written to.
        verify: Read every byte, to verify the checksum.
    """
    flags = (1 if mmap else 0) | (0 if verify else 2)
    return _wrap(_core.load_file(arguments.path_bytes(path), flags))


def from_bytes(saved: bytes | bytearray | memoryview) -> Layer:
    """Reads what `Layer.to_bytes` gave, or the contents of a saved file."""
    return _wrap(_core.load_bytes(saved if isinstance(saved, bytes) else bytes(memoryview(saved))))
