"""Trains a 784-512-512-10 perceptron with lanewise.matmul, then serves it in three formats.

It reads Debian's dataset-fashion-mnist (Zalando Research's images and labels).
"""

import argparse
import gzip
import itertools
import time
from pathlib import Path
from typing import Any

import lanewise
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
BATCH = 128
DATA = Path("/usr/share/datasets/fashion-mnist")


def read(folder: Path, part: str) -> tuple[Array, Array]:
    def values(kind: str, header_bytes: int) -> Array:
        packed = (folder / f"{part}-{kind}-ubyte.gz").read_bytes()
        return np.frombuffer(gzip.decompress(packed), np.uint8, offset=header_bytes)

    images = values("images-idx3", 16).reshape(-1, 784)
    return images.astype(np.float32) / 255, values("labels-idx1", 8)


def gradients(weights: list[Array], biases: list[Array], x: Array, labels: Array) -> list[Array]:
    """Of the mean cross-entropy: each weight's, and then each bias's."""
    inputs = []
    for weight, bias in zip(weights, biases, strict=True):
        inputs.append(np.maximum(x, 0))
        x = lanewise.matmul(inputs[-1], weight.T, same_bits=True) + bias
    error = lanewise.softmax(x)
    error[np.arange(len(labels)), labels] -= 1
    error /= len(labels)

    of_weights, of_biases = [], []
    for layer in reversed(range(len(weights))):
        of_weights.append(lanewise.matmul(error.T, inputs[layer], same_bits=True))
        of_biases.append(lanewise.reduce("sum", error, 0))
        if layer > 0:
            error = lanewise.matmul(error, weights[layer], same_bits=True) * (inputs[layer] > 0)
    return of_weights[::-1] + of_biases[::-1]


def train(images: Array, labels: Array, epochs: int) -> tuple[list[Array], list[Array]]:
    random = np.random.default_rng(0)
    sizes = list(itertools.pairwise([784, 512, 512, 10]))
    weights = [random.normal(0, (2 / k) ** 0.5, (n, k)).astype(np.float32) for k, n in sizes]
    biases = [np.zeros(n, np.float32) for _, n in sizes]
    squares = [np.zeros_like(each) for each in weights + biases]
    steps = len(images) // BATCH
    for epoch in range(epochs):
        order = random.permutation(len(images))[: steps * BATCH]
        for step, rows in enumerate(order.reshape(steps, BATCH)):
            rate = 1e-3 * (1 - (epoch * steps + step) / (epochs * steps))
            slopes = gradients(weights, biases, images[rows], labels[rows])
            for values, square, slope in zip(weights + biases, squares, slopes, strict=True):
                # RMSprop. The floor keeps a dead unit's mean square clear of slow subnormals.
                square += 0.1 * (slope * slope + 1e-14 - square)
                values -= rate * slope / np.sqrt(square)
        print(f"epoch {epoch + 1} of {epochs}", flush=True)
    return weights, biases


def serve(layers: list[lanewise.Dense], images: Array, batch: int) -> tuple[Array, float]:
    """The predictions, and how many were made a second."""
    start = time.perf_counter()
    logits = []
    for first in range(0, len(images), batch):
        x = images[first : first + batch]
        for layer in layers:
            x = layer(x)
        logits.append(x)
    return np.concatenate(logits).argmax(axis=1), len(images) / (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--epochs", type=int, default=5)
    options = parser.parse_args()
    if not options.data.is_dir():
        parser.error(f"{options.data} is missing; install dataset-fashion-mnist, or pass --data")

    weights, biases = train(*read(options.data, "train"), options.epochs)
    images, labels = read(options.data, "t10k")
    print(f"\nformat  accuracy  images/s: one at a time, and {BATCH}")
    for name in ["f32", "int8", "q4_0"]:
        layers = [
            lanewise.Dense(weight, bias, activation=activation, weight_format=name)
            for weight, bias, activation in zip(
                weights, biases, ["relu", "relu", None], strict=True
            )
        ]
        predictions, batched = serve(layers, images, BATCH)
        single = serve(layers, images[:2000], 1)[1]
        print(f"{name:6}{np.mean(predictions == labels):10.2%}{single:25.0f}{batched:9.0f}")


if __name__ == "__main__":
    main()
