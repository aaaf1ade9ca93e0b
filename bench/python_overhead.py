"""Times calls so small that nearly all of their time is overhead."""

import statistics
import timeit

import lanewise
import numpy as np

CALLS = 2000


def main() -> None:
    a = np.ones((2, 2), np.float32)
    names = {
        "lanewise": lanewise,
        "np": np,
        "a": a,
        "out": a.copy(),
        "image": a.reshape(1, 1, 2, 2),
        "dense": lanewise.Dense(a),
        "conv": lanewise.Conv(a.reshape(2, 2, 1, 1)),
    }
    statements = [
        "lanewise.matmul(a, a)",
        "lanewise.matmul(a, a, out=out)",
        "dense(a)",
        "dense(a, out=out)",
        "conv(image)",
        "np.matmul(a, a)",
    ]
    timers = {statement: timeit.Timer(statement, globals=names) for statement in statements}
    rounds = [{name: timer.timeit(CALLS) for name, timer in timers.items()} for _ in range(101)]
    for name in statements:
        print(f"{name:32}{statistics.median(each[name] for each in rounds) / CALLS * 1e6:6.2f} us")


if __name__ == "__main__":
    main()
