"""A Keras-style DCGAN's generator and discriminator, checked against NumPy and profiled.

The weights are random, in Keras's layouts. usage: python3 dcgan_inference.py [TRACE.json]
"""

import sys
from dataclasses import dataclass
from typing import Any

import lanewise
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
LEAKY = ("leaky_relu", 0.3)
random = np.random.default_rng(0)


def draw(*shape: int, mean: float = 0, spread: float = 0.05) -> Array:
    return random.normal(mean, spread, shape).astype(np.float32)


@dataclass
class Step:
    """A layer's product, then a bias or a batch norm, then its activation."""

    name: str
    kind: str
    kernel: Array  # [in, out], [y, x, in, out], or for "up" [y, x, out, in].
    activation: str | tuple[str, float] | None
    has_batch_norm: bool = False
    image: tuple[int, ...] = (-1,)  # What a dense layer's output is reshaped to.

    def __post_init__(self) -> None:
        outputs = self.kernel.shape[-2 if self.kind == "up" else -1]
        self.scale, self.bias = np.ones(outputs, np.float32), draw(outputs)
        if self.has_batch_norm:
            gamma, mean, variance = draw(outputs, mean=1), draw(outputs), draw(outputs, mean=1)
            self.scale = gamma / np.sqrt(variance + 1e-3)
            self.bias -= mean * self.scale

    def layer(self) -> lanewise.Layer:
        shared: dict[str, Any] = dict(scale=self.scale, activation=self.activation, name=self.name)
        if self.kind == "dense":
            return lanewise.Dense(self.kernel.T, self.bias, **shared)
        kind = lanewise.ConvTranspose if self.kind == "up" else lanewise.Conv
        return kind(self.kernel.transpose(3, 2, 0, 1), self.bias, stride=2, pads="same", **shared)

    def in_numpy(self, x: Array) -> Array:
        sums = x @ self.kernel if self.kind == "dense" else self._windows(x)
        y: Array = sums * self.scale + self.bias
        if self.activation == LEAKY:
            return np.maximum(y, LEAKY[1] * y)
        return np.tanh(y) if self.activation == "tanh" else y

    def _windows(self, x: Array) -> Array:
        """For 5x5 at stride 2, SAME is a margin of 1 before the larger image and 2 after it."""
        is_up = self.kind == "up"
        side = x.shape[1] if is_up else x.shape[1] // 2
        taps = [
            (i, j, np.s_[:, i : i + 2 * side : 2, j : j + 2 * side : 2])
            for i, j in np.ndindex(5, 5)
        ]
        if not is_up:
            padded = np.pad(x, [(0, 0), (1, 2), (1, 2), (0, 0)])
            return np.asarray(sum(padded[at] @ self.kernel[i, j] for i, j, at in taps))
        large = np.zeros((len(x), 2 * side + 3, 2 * side + 3, self.kernel.shape[2]))
        for i, j, at in taps:
            large[at] += x @ self.kernel[i, j].T
        return large[:, 1:-2, 1:-2]

    def shaped(self, x: Array) -> Array:
        return x.reshape(len(x), -1) if self.kind == "dense" else x

    def reshaped(self, y: Array) -> Array:
        return y.reshape(len(y), *self.image) if self.kind == "dense" else y


STEPS = [
    Step("generator/dense", "dense", draw(100, 7 * 7 * 128), LEAKY, True, (7, 7, 128)),
    Step("generator/up 1", "up", draw(5, 5, 64, 128), LEAKY, True),
    Step("generator/up 2", "up", draw(5, 5, 1, 64), "tanh"),
    Step("discriminator/down 1", "down", draw(5, 5, 1, 64), LEAKY),
    Step("discriminator/down 2", "down", draw(5, 5, 64, 128), LEAKY),
    Step("discriminator/logit", "dense", draw(7 * 7 * 128, 1), None),
]


def main(trace: str | None) -> None:
    noise = draw(16, 100, spread=1)
    layers = [step.layer() for step in STEPS]
    outputs = [noise]
    with lanewise.profile(trace) as profile:
        for step, layer in zip(STEPS, layers, strict=True):
            outputs.append(step.reshaped(layer(step.shaped(outputs[-1]))))

    expected: Array = noise.astype(np.float64)
    for step, output in zip(STEPS, outputs[1:], strict=True):
        expected = step.reshaped(step.in_numpy(step.shaped(expected)))
        error = np.abs(output - expected).max() / np.abs(expected).max()
        print(f"{step.name:22}{output.shape!s:19}differs from NumPy by {error:.1e}")
        if not error < 1e-5:
            sys.exit(f"{step.name} is wrong")
    print(f"\n{profile}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else None)
