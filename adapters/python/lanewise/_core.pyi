from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

from numpy.typing import ArrayLike, NDArray

class _DLPack(Protocol):
    def __dlpack__(self, *arguments: Any, **options: Any) -> Any: ...

_Tensor: TypeAlias = ArrayLike | _DLPack
_Triple: TypeAlias = tuple[int, float, float]

__version__: str

class UnsupportedError(ValueError): ...
class CorruptLayerError(ValueError): ...
class NotFiniteError(FloatingPointError): ...

class Context:
    def __init__(
        self, isa: str | None = None, threads: int | None = None, *, flush_to_zero: bool = False
    ) -> None: ...
    @property
    def isa(self) -> str: ...
    @property
    def threads(self) -> int: ...

class Layer:
    def __init__(self, layer: Layer, /) -> None: ...
    def __call__(
        self,
        x: _Tensor,
        *,
        residual: _Tensor | None = None,
        out: _Tensor | None = None,
        context: Context | None = None,
    ) -> NDArray[Any]: ...
    def to_bytes(self) -> bytes: ...
    def _save(self, path: bytes, /) -> None: ...
    @property
    def _operation(self) -> str: ...
    @property
    def _encodings(self) -> tuple[tuple[int, int, float], tuple[int, int, float]]: ...
    @property
    def name(self) -> str: ...
    @property
    def weight_format(self) -> str: ...
    @property
    def input_channels(self) -> int: ...
    @property
    def output_channels(self) -> int: ...

class Chain:
    def __init__(self, layers: tuple[Layer, ...], /) -> None: ...
    def __call__(
        self,
        x: _Tensor,
        *,
        residual: _Tensor | None = None,
        out: _Tensor | None = None,
        context: Context | None = None,
    ) -> NDArray[Any]: ...

class Profile:
    def __init__(self) -> None: ...
    def stop(self) -> None: ...
    def table(self) -> str: ...
    def write_trace(self, path: bytes, /) -> None: ...
    def entries(self) -> list[tuple[str, str, str, str, str, int, float, float, float]]: ...

class FiniteCheck:
    def __init__(self, folder: bytes, /) -> None: ...
    def stop(self) -> None: ...

def _view_bfloat16(tensor: _Tensor, /) -> NDArray[Any] | None: ...
def _weight_formats() -> list[tuple[str, str, int, int, int, bool]]: ...
def available_isas() -> list[str]: ...
def matmul(
    a: _Tensor,
    b: _Tensor,
    *,
    out: _Tensor | None = None,
    context: Context | None = None,
    same_bits: bool = False,
) -> NDArray[Any]: ...
def activate(x: _Tensor, how: _Triple, context: Context | None) -> NDArray[Any]: ...
def quantize(x: _Tensor, how: _Triple, context: Context | None) -> NDArray[Any]: ...
def dequantize(x: _Tensor, how: _Triple, context: Context | None) -> NDArray[Any]: ...
def binary(
    operation: int, a: _Tensor, b: _Tensor, how: _Triple, out: _Tensor, context: Context | None, /
) -> None: ...
def scale_shift(
    x: _Tensor,
    scale: _Tensor | None,
    bias: _Tensor | None,
    how: _Triple,
    out: _Tensor,
    context: Context | None,
    /,
) -> None: ...
def softmax(
    x: _Tensor, scale: float, mask: _Tensor | None, out: _Tensor, context: Context | None, /
) -> None: ...
def norm(
    kind: int,
    x: _Tensor,
    residual: _Tensor | None,
    scale: _Tensor | None,
    bias: _Tensor | None,
    epsilon: float,
    out: _Tensor,
    context: Context | None,
    /,
) -> None: ...
def attention(
    query: _Tensor,
    key: _Tensor,
    value: _Tensor,
    mask: _Tensor | None,
    key_counts: list[int],
    causal: int,
    scale: float,
    compute: int,
    out: _Tensor,
    context: Context | None,
    /,
) -> None: ...
def evaluate(
    inputs: list[tuple[str, NDArray[Any]]],
    steps: list[tuple[int, list[int], float, tuple[int, float, float]]],
    out: _Tensor,
    context: Context | None,
    /,
) -> None: ...
def reduce(
    kind: int,
    axis: int,
    x: _Tensor,
    centre: _Tensor | None,
    out: _Tensor,
    context: Context | None,
    /,
) -> None: ...
def resize(
    kind: int,
    placement: int,
    rounding: int,
    axis: int,
    x: _Tensor,
    input_encoding: _Triple,
    output_encoding: _Triple,
    out: _Tensor,
    context: Context | None,
    /,
) -> None: ...
def binary_bytes(
    operation: int,
    a: _Tensor,
    b: _Tensor,
    how: _Triple,
    encodings: list[tuple[int, int, float]],
    out: _Tensor,
    context: Context | None,
    /,
) -> None: ...
def lookup(x: _Tensor, table: bytes, out: _Tensor, context: Context | None, /) -> None: ...
def move_by_index(
    scatters: bool,
    axis: int,
    x: _Tensor,
    indices: _Tensor,
    out: _Tensor,
    context: Context | None,
    /,
) -> None: ...
def conv_gradients(
    fields: Mapping[str, object],
    x: _Tensor,
    output_gradient: _Tensor,
    wants_input: bool,
    of_weight: NDArray[Any] | None,
    of_bias: NDArray[Any] | None,
    context: Context | None,
) -> NDArray[Any] | None: ...
def pool_gradient(
    fields: Mapping[str, object], x: _Tensor, output_gradient: _Tensor, context: Context | None
) -> NDArray[Any]: ...
def activation_gradient(
    x: _Tensor, output_gradient: _Tensor, how: _Triple, context: Context | None
) -> NDArray[Any]: ...
def create_dense(fields: Mapping[str, object], /) -> Layer: ...
def create_conv(fields: Mapping[str, object], /) -> Layer: ...
def create_pool(fields: Mapping[str, object], /) -> Layer: ...
def load_file(path: bytes, flags: int, /) -> Layer: ...
def load_bytes(saved: bytes, /) -> Layer: ...
