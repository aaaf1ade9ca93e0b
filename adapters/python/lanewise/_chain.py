"""Layers that run as one call."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from . import _core
from ._layers import Layer


class Chain(_core.Chain):
    """Up to eight layers, each on the output of the one before, with the bits of one by one.

    It takes a band of rows through them all at a time, so the tensors in between stay in the
    cache. That suits a block whose inner tensors are its widest, such as 1x1, depthwise, 1x1.
    A call raises ValueError if a layer does not take what the one before it gives.
    """

    def __init__(self, layers: Iterable[Layer]) -> None:
        self._layers = tuple(layers)
        for index, layer in enumerate(self._layers):
            if not isinstance(layer, Layer):
                raise TypeError(f"layers[{index}] is {type(layer).__name__}; it must be a layer")
        super().__init__(self._layers)

    @property
    def layers(self) -> tuple[Layer, ...]:
        """In the order in which they run."""
        return self._layers

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._layers,)

    def __repr__(self) -> str:
        return f"lanewise.Chain({list(self._layers)})"
