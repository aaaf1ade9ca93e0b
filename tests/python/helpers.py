import os
import subprocess
import sys

import lanewise as lw
import numpy as np
import pytest

random = np.random.default_rng(0)
CONTEXTS = [lw.Context(isa, 1) for isa in lw.available_isas()]


def floats(*shape):
    return random.uniform(-1, 1, shape).astype(np.float32)


def integers(dtype, *shape):
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def close(actual, expected, share=1e-5):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(
        actual, expected, rtol=0, atol=share * np.abs(expected).max(initial=0)
    )


def unaligned(x):
    moved = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


def read_only(x):
    x = x.copy()
    x.flags.writeable = False
    return x


def in_wider(x):
    wider = np.full([size + 3 for size in x.shape], 99, x.dtype)
    view = wider[tuple(slice(1, size + 1) for size in x.shape)]
    view[...] = x
    return view


class OnlyDLPack:
    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


# Each gives the same values in another layout.
LAYOUTS = {
    "plain": np.copy,
    "fortran": np.asfortranarray,
    "reversed": lambda x: np.flip(np.flip(x).copy()),
    "every other": lambda x: np.repeat(x, 2, -1)[..., ::2],
    "some channels": lambda x: np.concatenate([x, x], -1)[..., : x.shape[-1]],
    "inner": in_wider,
    "unaligned": unaligned,
    "swapped": lambda x: x.astype(x.dtype.newbyteorder()),
    "read-only": read_only,
    "dlpack": OnlyDLPack,
}


def python(*arguments, env=None, **options):
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, env=os.environ | (env or {}), capture_output=True, **options)
    assert result.returncode == 0, result.stderr.decode(errors="replace")
    result.stderr = result.stderr.replace(os.linesep.encode(), b"\n")
    return result


def printed(*arguments, **options):
    return python(*arguments, **options).stdout.decode().splitlines()


# For a program that `python` runs: the C library that has fesetround, and its FE_UPWARD.
ROUNDING = """
import ctypes, platform, sys
libm = ctypes.CDLL({"win32": "ucrtbase", "darwin": "libm.dylib"}.get(sys.platform, "libm.so.6"))
upward = {"x86_64": 0x800, "AMD64": 0x200}.get(platform.machine(), 0x400000)
"""
# And the smallest stack that we promise to run on, where the system allows it.
SMALL_STACK = """
import os, threading
threading.stack_size(max(65536, os.sysconf("SC_THREAD_STACK_MIN") if os.name == "posix" else 0))
"""


def cases(programs, **marks):
    """The names of `programs`, as parameters. `marks` lists the names that take each mark."""
    return [
        pytest.param(name, marks=[getattr(pytest.mark, x) for x in marks if name in marks[x]])
        for name in programs
    ]


def one_of_each():
    """Layers of every algorithm and format, each with an input."""
    u8, s8 = lw.Encoding("uint8", 0.02, 3), lw.Encoding("int8", 0.05, -4)
    static = {"weight_format": "int8", "input_encoding": u8, "output_encoding": s8}
    dense, bias = floats(18, 40), floats(18)
    int16, wide = {"weight_format": "int16"}, floats(16, 32, 3, 3)
    layers = {
        "dense": lw.Dense(dense, bias, scale=floats(18), activation="gelu", name="café"),
        "dense-dots": lw.Dense(floats(2, 70), activation=("clamp", -1, 2)),
        **{
            f"dense-{name}": lw.Dense(dense, bias, weight_format=name)
            for name in lw._weights._FORMATS
            if name != "f32"
        },
        "dense-q8_0-f32": lw.Dense(dense, weight_format="q8_0", compute="f32"),
        "dense-nbits4-zero-points": lw.Dense(
            integers(np.uint8, 5, 2, 32),
            weight_format="nbits4",
            compute="int8",
            input_channels=100,
            weight_scales=floats(5, 2),
            weight_zero_points=integers(np.uint8, 5, 1),
        ),
        "dense-static-zero-points": lw.Dense(
            integers(np.uint8, 5, 9),
            np.arange(5, dtype=np.int32),
            weight_format="int8",
            weight_zero_points=integers(np.uint8, 5),
            input_encoding=s8,
            output_encoding=lw.Encoding("int32"),
        ),
        "conv": lw.Conv(floats(6, 2, 3, 2), groups=2, stride=(2, 1), pads=(1, 0, 2, 1)),
        "conv-dots": lw.Conv(floats(1, 24, 3), dilation=2, pads="same"),
        "conv-lane-groups": lw.Conv(floats(8, 2, 2, 2, 2), groups=4),
        "conv-depthwise": lw.Conv(floats(8, 1, 3, 3), groups=8, pads=1, activation="relu6"),
        "conv-spread": lw.Conv(floats(6, 1, 3, 3), groups=2),
        "conv-winograd-2": lw.Conv(floats(3, 2, 3, 3), algorithm="winograd", input_size=4),
        "conv-winograd-4": lw.Conv(floats(3, 2, 3, 3), algorithm="winograd", input_size=66),
        "conv-int16": lw.Conv(floats(32, 33, 2, 3), stride=2, pads=1, **int16),
        "conv-int16-winograd-2": lw.Conv(wide, algorithm="winograd", input_size=4, **int16),
        "conv-int16-winograd-4": lw.Conv(wide, algorithm="winograd", input_size=66, **int16),
        "conv-int16-transpose": lw.ConvTranspose(floats(32, 16, 2, 2), stride=2, **int16),
        "conv-transpose": lw.ConvTranspose(floats(3, 2, 3, 3), stride=2, output_padding=1),
        "conv-static": lw.Conv(floats(6, 3, 3, 3), floats(6), pads=1, activation="relu", **static),
        "conv-static-depthwise": lw.Conv(floats(6, 1, 3, 3), groups=6, activation="silu", **static),
        "max-pool": lw.MaxPool(3, 3, stride=2, ceil_mode=True),
        "average-pool": lw.AveragePool(3, (2, 3), pads=1, count_padding=True),
        "global-pool": lw.GlobalAveragePool(5),
    }
    ranks = {"conv-dots": 1, "conv-lane-groups": 3}
    for name, layer in layers.items():
        shape = (9, *[6] * (0 if "dense" in name else ranks.get(name, 2)), layer.input_channels)
        dtype = layer.input_encoding.dtype
        yield name, layer, floats(*shape) if dtype == "float32" else integers(dtype, *shape)
