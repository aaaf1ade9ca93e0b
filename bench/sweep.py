"""Looks for cliffs: shapes that cost three times a neighbour for each multiplication.

Each parameter of each usual shape goes through a range, in steps of at most two times. Neighbours
take turns, so a host that changes speed affects both alike.
"""

import argparse
import functools
import itertools
import math
import re
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import lanewise
import numpy as np
from numpy.typing import NDArray

CLIFF = 3
COUNTS = (1, 2, 3, 4, 5, 7, 8, 9, 12, 13, 16, 17, 24, 32, 33, 63, 64, 65, 128, 129, 256, 257, 512)
RANGES: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("inputs", "outputs", "groups"), COUNTS[:-3]),
    **dict.fromkeys(("m", "n", "k"), (*COUNTS, 1023, 1024, 2048, 4096, 4097)),
    **dict.fromkeys(("height", "width"), COUNTS[:-4]),
    "kernel": (1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 15, 16, 17),
    "stride": (1, 2, 3, 4, 6, 8),
    "dilation": (1, 2, 3, 6, 12),
    "batch": (1, 2, 3, 4, 8),
}

Parameters = dict[str, int]


class Work(NamedTuple):
    run: Callable[..., object]  # It takes a context.
    multiplications: int


def floats(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def ready(call: Callable[..., NDArray[Any]], *operands: NDArray[Any]) -> tuple[Any, int]:
    out = call(*operands)
    return functools.partial(call, *operands, out=out), out.size


def window(kind: str, weight_format: str, p: Parameters) -> Work:
    """`inputs` and `outputs` are a group's."""
    groups, kernel, stride, dilation = p["groups"], p["kernel"], p["stride"], p["dilation"]
    x: NDArray[Any] = floats(p["batch"], p["height"], p["width"], groups * p["inputs"])
    options: dict[str, Any] = {"stride": stride, "dilation": dilation, "pads": "same"}
    if kind == "pool":
        run, outputs = ready(lanewise.MaxPool(groups, (kernel, kernel), **options), x)
        return Work(run, outputs * kernel**2)
    options |= {"groups": groups, "weight_format": weight_format}
    if weight_format == "int8":
        x = x.view(np.uint8)[..., ::4].copy()
        options["input_encoding"] = lanewise.Encoding(np.uint8, 0.1, 128)
        options["output_encoding"] = options["input_encoding"]
    sides = (p["inputs"], p["outputs"]) if kind == "transposed" else (p["outputs"], p["inputs"])
    weight = floats(groups * sides[0], sides[1], kernel, kernel)
    layer = (lanewise.ConvTranspose if kind == "transposed" else lanewise.Conv)(weight, **options)
    run, outputs = ready(layer, x)
    return Work(run, (x.size if kind == "transposed" else outputs) * weight[0].size)


def dense(weight_format: str, p: Parameters) -> Work:
    layer = lanewise.Dense(floats(p["n"], p["k"]), weight_format=weight_format)
    return Work(ready(layer, floats(p["m"], p["k"]))[0], math.prod(p.values()))


def matmul(order: str, p: Parameters) -> Work:
    a, b = floats(p["m"], p["k"]), floats(p["k"], p["n"])
    a, b = (np.asfortranarray(x) if way == "T" else x for x, way in zip((a, b), order, strict=True))
    return Work(ready(lanewise.matmul, a, b)[0], math.prod(p.values()))


def usual_shapes() -> Iterator[tuple[str, Callable[[Parameters], Work], Parameters]]:
    image = {"batch": 1, "height": 48, "width": 48, "kernel": 3, "stride": 1, "dilation": 1}
    channels = {
        "wide": (1, 48, 48),
        "stem": (1, 3, 32),
        "thin": (1, 2, 2),
        "grouped": (16, 4, 4),
        "depthwise": (96, 1, 1),
    }
    for kind, number_format in (("conv", "f32"), ("transposed", "f32"), ("conv", "int8")):
        for name, sizes in channels.items():
            shape = image | dict(zip(("groups", "inputs", "outputs"), sizes, strict=True))
            shape |= {"height": 24, "width": 24, "kernel": 4, "stride": 2} if kind != "conv" else {}
            make = functools.partial(window, kind, number_format)
            yield f"{kind} {number_format} {name}", make, shape
    pool = image | {"groups": 32, "inputs": 1}
    yield "pool", functools.partial(window, "pool", "f32"), pool
    for size in ({"m": 128, "n": 256, "k": 256}, {"m": 1, "n": 1024, "k": 1024}):
        for number_format in ("f32", "int16", "int8", "q4_0"):
            yield f"dense {number_format}", functools.partial(dense, number_format), size
        for order in ("NN", "NT", "TN"):
            yield f"matmul {order}", functools.partial(matmul, order), size


def seconds(work: Work, context: lanewise.Context) -> float:
    work.run(context=context)
    start = time.perf_counter()
    work.run(context=context)
    return time.perf_counter() - start


def cost_ratio(first: Work, second: Work, context: lanewise.Context) -> float:
    ratios = [seconds(first, context) / seconds(second, context) for _ in range(5)]
    return float(np.median(ratios)) * second.multiplications / first.multiplications


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regex, such as 'conv f32'")
    parser.add_argument("--isa", help="default: the best tier")
    options = parser.parse_args()
    context = lanewise.Context(isa=options.isa, threads=1)
    pairs = cliffs = 0
    for name, make, usual in usual_shapes():
        if not re.search(options.filter, name):
            continue
        for key in usual.keys() - ({"inputs"} if name == "pool" else set()):
            steps = ((value, make(usual | {key: value})) for value in RANGES[key])
            for (low, first), (high, second) in itertools.pairwise(steps):
                pairs += 1
                ratio = cost_ratio(first, second, context)
                if max(ratio, 1 / ratio) < CLIFF:
                    continue
                cliffs += 1
                slow, fast = (low, high) if ratio > 1 else (high, low)
                cost = f"{max(ratio, 1 / ratio):.1f}x"
                print(f"{name}, {usual}: {key} {slow} costs {cost} of {fast}", flush=True)
    print(f"{cliffs} cliffs among {pairs} pairs of neighbours on {context.isa}")


if __name__ == "__main__":
    main()
