"""CPU tensor kernels that give the same bits on every machine with FMA.

>>> layer = lanewise.Dense(weight, bias, activation="relu", weight_format="q4_0")
>>> y = layer(x)

Tensors are NumPy or DLPack arrays, channels-last. Calls release the GIL.
"""

from ._arguments import Encoding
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
from ._elementwise import activate, dequantize, quantize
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

__all__ = [
    "AveragePool",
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
    "available_isas",
    "check_finite",
    "dequantize",
    "from_bytes",
    "load",
    "matmul",
    "profile",
    "quantize",
]
