"""Enough of ggml's C API, through ctypes, to run products on its backends and on ours."""

import contextlib
import ctypes
import re
from collections.abc import Callable, Sequence
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint8, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType
from numpy.typing import NDArray

Type = GGMLQuantizationType
Handle = int  # A pointer.

FORMATS = ["q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "q4_k", "q5_k", "q6_k", "f16", "bf16"]
# Where a block's 16-bit floats start, unless there is just one, at its head.
HALVES = {Type.Q6_K: [208]} | {
    kind: [0, 2] for kind in (Type.Q4_1, Type.Q5_1, Type.Q4_K, Type.Q5_K)
}
USAGE_WEIGHTS = 1
MOST_NODES = 2048


class InitParams(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


C_TYPES: dict[str, Any] = {"p": c_void_p, "s": c_char_p, "i": c_int, "l": c_int64, "z": c_size_t}
C_TYPES |= {"b": c_bool, "u": c_uint8, "I": InitParams, "v": None}
# Each is named after "ggml_", with a letter for its result and one for each argument.
SIGNATURES = """
    version:s() init:p(I) free:v(p) tensor_overhead:z() graph_overhead:z() nbytes:z(p)
    new_tensor:p(piip) view_2d:p(ppllzz) permute:p(ppiiii)
    mul_mat:p(ppp) mul_mat_id:p(pppp) add:p(ppp)
    new_graph:p(p) build_forward_expand:v(pp)
    backend_load:p(s) backend_load_all_from_path:v(s)
    backend_reg_get_proc_address:p(ps) backend_dev_by_name:p(s) backend_dev_backend_reg:p(p)
    backend_dev_init:p(ps) backend_dev_buffer_type:p(p) backend_dev_description:s(p)
    backend_dev_supports_op:b(pp) backend_free:v(p) backend_name:s(p) backend_graph_compute:i(pp)
    backend_alloc_ctx_tensors_from_buft:p(pp) backend_buffer_set_usage:v(pi)
    backend_buffer_free:v(p) backend_buffer_get_size:z(p) backend_buffer_clear:v(pu)
    backend_tensor_set:v(ppzz) backend_tensor_get:v(ppzz) backend_tensor_memset:v(puzz)
    backend_sched_new:p(ppizbb) backend_sched_free:v(p) backend_sched_alloc_graph:b(pp)
    backend_sched_graph_compute:i(pp) backend_sched_get_tensor_backend:p(pp)
    log_set:v(pp)
"""


class Ggml:
    """Its functions are its attributes, without the prefix."""

    def __init__(self, libraries: Path) -> None:
        self._library = ctypes.CDLL(str(libraries / "libggml.so"), ctypes.RTLD_GLOBAL)
        self._functions: dict[str, Callable[..., Any]] = {}
        for name, result, arguments in re.findall(r"(\w+):(\w)\((\w*)\)", SIGNATURES):
            function = self._functions[name] = getattr(self._library, f"ggml_{name}")
            function.restype = C_TYPES[result]
            function.argtypes = [C_TYPES[letter] for letter in arguments]
        if not self.backend_dev_by_name(b"CPU"):
            self.backend_load_all_from_path(bytes(libraries))

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return self._functions[name]

    def device(self, name: str) -> Handle:
        if not (device := self.backend_dev_by_name(name.encode())):
            raise LookupError(f"ggml has no device named {name}")
        return int(device)

    def _extension(self, device: Handle, name: bytes, *types: Any) -> Callable[..., Any]:
        address = self.backend_reg_get_proc_address(self.backend_dev_backend_reg(device), name)
        return ctypes.CFUNCTYPE(*types)(address)

    def start(self, device: Handle, threads: int) -> Handle:
        backend = self.backend_dev_init(device, None)
        self._extension(device, b"ggml_backend_set_n_threads", None, c_void_p, c_int)(
            backend, threads
        )
        return int(backend)

    def repacking_buffer_types(self) -> list[Handle]:
        cpu = self.device("CPU")
        name = b"ggml_backend_dev_get_extra_bufts"
        types = self._extension(cpu, name, ctypes.POINTER(c_void_p), c_void_p)(cpu)
        found: list[Handle] = []
        while types[len(found)]:
            found.append(types[len(found)])
        return found


class Tensors(contextlib.ExitStack):
    """A ggml context, and the buffer of its tensors. Shapes are NumPy's: outermost first."""

    def __init__(self, ggml: Ggml) -> None:
        super().__init__()
        self.ggml = ggml
        size = MOST_NODES * ggml.tensor_overhead() + ggml.graph_overhead()
        self.context = ggml.init(InitParams(size, None, True))
        self.callback(ggml.free, self.context)

    def new(self, kind: Type, shape: Sequence[int]) -> Handle:
        sizes = (c_int64 * len(shape))(*reversed(shape))
        return int(self.ggml.new_tensor(self.context, kind, len(shape), sizes))

    def allocate(self, buffer_type: Handle, are_weights: bool = False) -> Handle:
        buffer = self.ggml.backend_alloc_ctx_tensors_from_buft(self.context, buffer_type)
        self.callback(self.ggml.backend_buffer_free, buffer)
        if are_weights:
            self.ggml.backend_buffer_set_usage(buffer, USAGE_WEIGHTS)
        return int(buffer)

    def graph(self, *results: Handle) -> Handle:
        graph = self.ggml.new_graph(self.context)
        for result in results:
            self.ggml.build_forward_expand(graph, result)
        return int(graph)

    def write(self, tensor: Handle, values: NDArray[Any], offset: int = 0) -> None:
        values = np.ascontiguousarray(values)
        self.ggml.backend_tensor_set(tensor, values.ctypes.data, offset, values.nbytes)

    def read(self, tensor: Handle, dtype: type[np.generic] = np.float32) -> NDArray[Any]:
        values = np.empty(self.ggml.nbytes(tensor), np.uint8)
        self.ggml.backend_tensor_get(tensor, values.ctypes.data, 0, values.nbytes)
        return values.view(dtype)


def type_named(name: str) -> Type:
    return GGMLQuantizationType[name.upper()]


def random_weights(
    kind: Type, shape: Sequence[int], random: np.random.Generator
) -> NDArray[np.uint8]:
    """Random bytes, but for the exponents of their 16-bit floats, which are modest."""
    weights, size = GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (*shape[:-1], shape[-1] // weights, size), np.uint8)
    for start in HALVES.get(kind, (0,)):
        kept, exponent = (0x80, 0x3C) if kind == Type.BF16 else (0x8F, 0x10)
        blocks[..., start + 1] = blocks[..., start + 1] & kept | exponent
    return blocks.reshape(*shape[:-1], -1)
