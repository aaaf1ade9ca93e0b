"""Just enough of a training framework for dcgan.py, with the same bits on every machine with FMA.

Every sum and every function goes through Lanewise. NumPy only adds, multiplies and divides element
by element, which IEEE 754 fixes to the bit. Its own sums, exponentials and normal draws may vary.
"""

import math
from collections.abc import Sequence
from typing import Any

import lanewise
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
SPREAD = 0.02  # Of the first weights, as in Radford, Metz and Chintala's DCGAN.


class Random:
    """Draws from PCG64's raw bits, which are the same in every release of NumPy."""

    def __init__(self, seed: int) -> None:
        self.bits = np.random.PCG64(seed)

    def permutation(self, count: int) -> Array:
        return np.argsort(self.bits.random_raw(count), kind="stable")

    def normal(self, *shape: int) -> Array:
        """By the Box-Muller transform."""
        whole = (self.bits.random_raw((2, *shape)) >> np.uint64(40)) + np.uint64(1)
        u, v = whole.astype(np.float32) / np.float32(2**24)
        return lanewise.evaluate("sqrt(-2 * log(u)) * cos(6.2831853 * v)", u=u, v=v)


def channel_sums(x: Array) -> Array:
    return lanewise.reduce("sum", x.reshape(-1, x.shape[-1]), 0)


class Layer:
    """`backward` takes the gradient of the last `forward`'s result, and returns that of its input.

    If it learns, it leaves in `gradients` one for each of its weights.
    """

    weights: Sequence[Array] = ()
    gradients: Sequence[Array] = ()
    x: Array

    def forward(self, x: Array) -> Array:
        raise NotImplementedError

    def backward(self, gradient: Array, learns: bool, wants_input: bool) -> Any:
        raise NotImplementedError


class Dense(Layer):
    def __init__(self, inputs: int, outputs: int, random: Random) -> None:
        self.weights = [SPREAD * random.normal(inputs, outputs), np.zeros(outputs, np.float32)]

    def forward(self, x: Array) -> Array:
        self.x = x
        y: Array = lanewise.matmul(x, self.weights[0], same_bits=True) + self.weights[1]
        return y

    def backward(self, gradient: Array, learns: bool, wants_input: bool) -> Any:
        if learns:
            of_weight = lanewise.matmul(self.x.T, gradient, same_bits=True)
            self.gradients = [of_weight, channel_sums(gradient)]
        return lanewise.matmul(gradient, self.weights[0].T, same_bits=True) if wants_input else None


class Conv(Layer):
    """5x5 at stride 2, so it halves the image, or doubles it if it is transposed."""

    def __init__(
        self, inputs: int, outputs: int, random: Random, is_transposed: bool = False
    ) -> None:
        self.is_transposed = is_transposed
        channels = (inputs, outputs) if is_transposed else (outputs, inputs)
        self.weights = [SPREAD * random.normal(*channels, 5, 5), np.zeros(outputs, np.float32)]

    def forward(self, x: Array) -> Array:
        self.x = x
        kind = lanewise.ConvTranspose if self.is_transposed else lanewise.Conv
        return kind(self.weights[0], self.weights[1], stride=2, pads="same")(x)

    def backward(self, gradient: Array, learns: bool, wants_input: bool) -> Any:
        of = lanewise.conv_transpose_gradients if self.is_transposed else lanewise.conv_gradients
        wanted = (wants_input, learns, learns)
        of_x, *self.gradients = of(
            self.x, self.weights[0], gradient, stride=2, pads="same", wanted=wanted
        )
        return of_x


class BatchNorm(Layer):
    """Always by the batch's own mean and variance."""

    def __init__(self, channels: int) -> None:
        self.weights = [np.ones(channels, np.float32), np.zeros(channels, np.float32)]

    def forward(self, x: Array) -> Array:
        pixels = x.reshape(-1, x.shape[-1])
        mean = lanewise.reduce("mean", pixels, 0)
        squares = lanewise.reduce("sum_of_squares", pixels, 0, centre=mean)
        self.factor = lanewise.evaluate("1 / sqrt(v + 1e-5)", v=squares / len(pixels))
        self.x = lanewise.evaluate("(x - mean) * factor", x=x, mean=mean, factor=self.factor)
        return lanewise.scale_shift(self.x, self.weights[0], self.weights[1])

    def backward(self, gradient: Array, learns: bool, wants_input: bool) -> Any:
        self.gradients = [channel_sums(gradient * self.x), channel_sums(gradient)]
        slant, mean = (each / math.prod(self.x.shape[:-1]) for each in self.gradients)
        return lanewise.evaluate(
            "(gradient - mean - x * slant) * factor",
            gradient=gradient,
            mean=mean,
            x=self.x,
            slant=slant,
            factor=self.weights[0] * self.factor,
        )


class Activation(Layer):
    def __init__(self, kind: str | tuple[str, float]) -> None:
        self.kind = kind

    def forward(self, x: Array) -> Array:
        self.x = x
        return lanewise.activate(x, self.kind)

    def backward(self, gradient: Array, learns: bool, wants_input: bool) -> Any:
        return lanewise.activation_gradient(self.x, gradient, self.kind)


class Reshape(Layer):
    def __init__(self, *shape: int) -> None:
        self.shape = shape

    def forward(self, x: Array) -> Array:
        self.x = x
        return x.reshape(len(x), *self.shape)

    def backward(self, gradient: Array, learns: bool, wants_input: bool) -> Any:
        return gradient.reshape(self.x.shape)


class Network:
    def __init__(self, *layers: Layer) -> None:
        self.layers = layers
        self.weights = [each for layer in layers for each in layer.weights]

    @property
    def gradients(self) -> list[Array]:
        return [each for layer in self.layers for each in layer.gradients]

    def forward(self, x: Array) -> Array:
        for layer in self.layers:
            x = layer.forward(x)
        return x

    def backward(self, gradient: Array, learns: bool = True, wants_input: bool = True) -> Any:
        for layer in reversed(self.layers):
            gradient = layer.backward(gradient, learns, wants_input or layer is not self.layers[0])
        return gradient


class Adam:
    """Kingma and Ba's, with the DCGAN's momentum of 0.5."""

    def __init__(self, network: Network, rate: float = 4e-4) -> None:
        self.network, self.rate = network, rate
        self.means = [np.zeros_like(each) for each in network.weights]
        self.squares = [np.zeros_like(each) for each in network.weights]
        self.mean_bias = self.square_bias = 1.0

    def step(self) -> None:
        self.mean_bias *= 0.5
        self.square_bias *= 0.999
        rate = self.rate * math.sqrt(1 - self.square_bias) / (1 - self.mean_bias)
        for w, g, m, v in zip(
            self.network.weights, self.network.gradients, self.means, self.squares, strict=True
        ):
            lanewise.evaluate("0.5 * (m + g)", m=m, g=g, out=m)
            lanewise.evaluate("0.999 * v + 0.001 * g * g", v=v, g=g, out=v)
            lanewise.evaluate("w - rate * m / (sqrt(v) + 1e-8)", w=w, rate=rate, m=m, v=v, out=w)
