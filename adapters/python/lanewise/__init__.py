"""CPU tensor kernels that give the same bits on every machine with FMA.

>>> layer = lanewise.Dense(weight, bias, activation="relu", weight_format="q4_0")
>>> y = layer(x)

Tensors are NumPy or DLPack arrays, channels-last. Calls release the GIL.
"""

import importlib
from types import ModuleType

from ._arguments import Encoding
from ._axes import gather, reduce, resize, scatter
from ._chain import Chain
from ._core import (
    Context,
    CorruptLayerError,
    NotFiniteError,
    UnsupportedError,
    __version__,
    available_isas,
    matmul,
)
from ._diagnostics import Profile, ProfileEntry, check_finite, profile
from ._elementwise import activate, activation_table, dequantize, lookup, quantize
from ._formula import evaluate
from ._gradients import (
    activation_gradient,
    average_pool_gradient,
    conv_gradients,
    conv_transpose_gradients,
    max_pool_gradient,
)
from ._layers import (
    AveragePool,
    Conv,
    ConvTranspose,
    Dense,
    GlobalAveragePool,
    GlobalMaxPool,
    Layer,
    MaxPool,
    from_bytes,
    load,
)
from ._tensors import attention, binary, layer_norm, rms_norm, scale_shift, softmax

__all__ = [
    "AveragePool",
    "Chain",
    "Context",
    "Conv",
    "ConvTranspose",
    "CorruptLayerError",
    "Dense",
    "Encoding",
    "GlobalAveragePool",
    "GlobalMaxPool",
    "Layer",
    "MaxPool",
    "NotFiniteError",
    "Profile",
    "ProfileEntry",
    "UnsupportedError",
    "__version__",
    "activate",
    "activation_gradient",
    "activation_table",
    "attention",
    "available_isas",
    "average_pool_gradient",
    "binary",
    "check_finite",
    "conv_gradients",
    "conv_transpose_gradients",
    "dequantize",
    "evaluate",
    "from_bytes",
    "gather",
    "layer_norm",
    "load",
    "lookup",
    "matmul",
    "max_pool_gradient",
    "profile",
    "quantize",
    "reduce",
    "resize",
    "rms_norm",
    "scale_shift",
    "scatter",
    "softmax",
]


def __getattr__(name: str) -> ModuleType:
    # On first use, since each needs the package of its name.
    if name in ("onnxruntime", "torch"):
        try:
            return importlib.import_module(f".{name}", __name__)
        except ImportError as error:
            raise AttributeError(f"lanewise.{name} needs the {name} package: {error}") from error
    raise AttributeError(f"module 'lanewise' has no attribute {name!r}")
