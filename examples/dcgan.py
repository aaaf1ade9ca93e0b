"""Trains a DCGAN on Fashion-MNIST, and draws a sheet of the clothes that it makes up.

It reads Debian's dataset-fashion-mnist (Zalando Research's images), and needs tqdm and Pillow.
The digest that it prints is the same on any number of threads, and on every machine with FMA.
"""

import argparse
import hashlib
import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import dcgan_inference
import fashion_mnist
import lanewise
import numpy as np
from PIL import Image
from tqdm import trange
from training import Activation, Adam, Array, BatchNorm, Conv, Dense, Network, Random, Reshape

NOISE = 100
SHEET = 10  # Samples along each side of the picture.
LEAKY = ("leaky_relu", 0.2)


def make_generator(random: Random) -> Network:
    return Network(
        Dense(NOISE, 7 * 7 * 128, random),
        Reshape(7, 7, 128),
        BatchNorm(128),
        Activation(LEAKY),
        Conv(128, 64, random, is_transposed=True),
        BatchNorm(64),
        Activation(LEAKY),
        Conv(64, 1, random, is_transposed=True),
        Activation("tanh"),
    )


def make_discriminator(random: Random) -> Network:
    return Network(
        Conv(1, 64, random),
        Activation(LEAKY),
        Conv(64, 128, random),
        Activation(LEAKY),
        Reshape(7 * 7 * 128),
        Dense(7 * 7 * 128, 1, random),
    )


def batches(images: Array, size: int, random: Random) -> Iterator[Array]:
    """Without end, and scaled to the range of tanh."""
    while True:
        order = random.permutation(len(images))
        for first in range(0, len(images) - size + 1, size):
            yield images[order[first : first + size]].reshape(size, 28, 28, 1) * 2 - 1


def cross_entropy(logits: Array, targets: Array) -> tuple[float, Array]:
    """The mean loss, which is only shown, and its gradient."""
    loss = np.mean(np.logaddexp(0, logits) - targets * logits)
    return float(loss), (lanewise.activate(logits, "sigmoid") - targets) / len(logits)


def train(
    generator: Network, discriminator: Network, real: Iterator[Array], steps: int, random: Random
) -> None:
    generator_adam, discriminator_adam = Adam(generator), Adam(discriminator)
    with trange(steps, desc="training", unit="step") as progress:
        for images in itertools.islice(real, steps):
            fakes = generator.forward(random.normal(len(images), NOISE))
            ones = np.ones((len(images), 1), np.float32)

            logits = discriminator.forward(np.concatenate([images, fakes]))
            # A target of 0.9 for real images keeps the discriminator from growing too sure.
            judging, gradient = cross_entropy(logits, np.concatenate([0.9 * ones, 0 * ones]))
            discriminator.backward(gradient, wants_input=False)
            discriminator_adam.step()

            fooling, gradient = cross_entropy(discriminator.forward(fakes), ones)
            generator.backward(discriminator.backward(gradient, learns=False), wants_input=False)
            generator_adam.step()

            losses = f"discriminator {judging:.2f}, generator {fooling:.2f}"
            progress.set_postfix_str(losses, refresh=False)
            progress.update()


def draw_sheet(generator: Network, random: Random) -> Image.Image:
    samples = generator.forward(random.normal(SHEET * SHEET, NOISE))
    pixels = np.rint((samples + 1) * 127.5).astype(np.uint8).reshape(SHEET, SHEET, 28, 28)
    return Image.fromarray(pixels.transpose(0, 2, 1, 3).reshape(SHEET * 28, SHEET * 28))


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", nargs="?", help="do not train, but run dcgan_inference.py TRACE")
    parser.add_argument("--data", type=Path, default=fashion_mnist.DATA)
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--batch", type=int, default=64)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--picture", type=Path, default=Path("dcgan.png"), help="a PNG to write")
    options = parser.parse_args()
    if options.trace is not None:
        return options
    if not options.data.is_dir():
        parser.error(f"{options.data} is missing; install dataset-fashion-mnist, or pass --data")
    if min(options.steps, options.seed) < 0 or not 2 <= options.batch <= 4096:
        parser.error("--steps and --seed must be at least 0, and --batch from 2 to 4096")
    try:
        options.picture.open("ab").close()  # Now, so that a long run cannot end with nowhere to go.
    except OSError as error:
        parser.error(f"--picture cannot be written: {error}")
    return options


def main() -> None:
    options = read_options()
    if options.trace is not None:
        return dcgan_inference.main(options.trace)
    images, _ = fashion_mnist.read(options.data, "train")
    if len(images) < options.batch:
        raise SystemExit(f"{options.data} has {len(images)} images, which is less than a batch")
    random = Random(options.seed)
    generator, discriminator = make_generator(random), make_discriminator(random)

    start = time.perf_counter()
    train(generator, discriminator, batches(images, options.batch, random), options.steps, random)
    seconds = time.perf_counter() - start
    weights = b"".join(each.tobytes() for each in generator.weights + discriminator.weights)
    draw_sheet(generator, random).save(options.picture, "PNG")
    print(f"{options.steps} steps took {seconds:.1f} s on {lanewise.Context()}")
    print(f"digest of the weights: {hashlib.sha256(weights).hexdigest()[:16]}")
    print(f"samples: {options.picture}")
    return None


if __name__ == "__main__":
    main()
