"""Times what a host can do to the library: too many threads, idleness, subnormals, large sizes."""

import os
import statistics
import time
from collections.abc import Callable

import lanewise
import numpy as np
from numpy.typing import NDArray

Call = Callable[[lanewise.Context], object]

ROUNDS = 9


def floats(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).random(shape, np.float32)


def make_calls(size: int, weight: float = 1) -> dict[str, Call]:
    """Each call's work is in proportion to `size`."""
    rows, image = floats(256 * size, 512), floats(1, 56 * size, 56, 64)
    square, kernel = (
        floats(512, 512) * np.float32(weight),
        floats(64, 64, 3, 3) * np.float32(weight),
    )
    query, keys = floats(1, 8, 256 * size, 64), floats(1, 8, 256, 64) * np.float32(weight)
    layers = {
        "dense": (lanewise.Dense(square), rows),
        "dense, q4_0": (lanewise.Dense(square, weight_format="q4_0"), rows),
        "conv, direct": (lanewise.Conv(kernel, pads=1, algorithm="direct"), image),
        "conv, winograd": (lanewise.Conv(kernel, pads=1, algorithm="winograd"), image),
    }

    def running(layer: lanewise.Layer, x: NDArray[np.float32]) -> Call:
        out = layer(x)
        return lambda context: layer(x, out=out, context=context)

    product = np.empty_like(rows)
    return {name: running(*each) for name, each in layers.items()} | {
        "matmul": lambda context: lanewise.matmul(rows, square, out=product, context=context),
        "attention": lambda context: lanewise.attention(query, keys, keys, context=context),
    }


def ratio(
    call: Call, context: lanewise.Context, usual: Call, usual_context: lanewise.Context
) -> float:
    def seconds(function: Call, where: lanewise.Context) -> float:
        function(where)
        start = time.perf_counter()
        function(where)
        return time.perf_counter() - start

    return statistics.median(
        seconds(call, context) / seconds(usual, usual_context) for _ in range(ROUNDS)
    )


def main() -> None:
    cores = len(os.sched_getaffinity(0))
    one, fitting, crowded = (lanewise.Context(threads=count) for count in (1, cores, 4 * cores))
    flushing = lanewise.Context(threads=1, flush_to_zero=True)
    usual, large, subnormal = make_calls(1), make_calls(10), make_calls(1, 1e-40)
    print(f"{'Time, over the usual':22}4x threads  weights of 1e-40  10x the work")
    for name, call in usual.items():
        print(
            f"{name:22}{ratio(call, crowded, call, fitting):9.2f}x"
            f"{ratio(subnormal[name], flushing, call, one):17.2f}x"
            f"{ratio(large[name], one, call, one):13.1f}x"
        )
    time.sleep(1)  # For any other library's workers to settle.
    usual["matmul"](fitting)
    start = time.process_time()
    time.sleep(1)
    print(
        f"CPU time in a second of sleep after a call: {(time.process_time() - start) * 1e3:.2f} ms"
    )


if __name__ == "__main__":
    main()
