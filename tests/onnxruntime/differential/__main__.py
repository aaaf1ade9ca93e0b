"""Builds random ONNX graphs, and compares the plugin with the CPU provider on each."""

import argparse
import itertools
import json
import math
import multiprocessing
import os
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path

import lanewise.onnxruntime
import numpy as np
import onnxruntime
from compare import Verdict, compare
from generate import generate
from shrink import shrink

FORK = multiprocessing.get_context("fork")
PATIENCE_SECONDS = 120


def operator_table():
    """The plugin's own, so that an operator is covered as soon as it has a row."""
    path = os.environ.get("LANEWISE_TEST_PLUGIN") or lanewise.onnxruntime.library_path()
    onnxruntime.register_execution_provider_library(lanewise.onnxruntime.PROVIDER, path)
    devices = onnxruntime.get_ep_devices()
    (ours,) = [each for each in devices if each.ep_name == lanewise.onnxruntime.PROVIDER]
    return ours.ep_metadata["operators"].split(",")


def verdicts(cases, folder):
    """Compares each of cases(first) in a child process, which a crash or a hang costs one case."""
    done, is_in_plugin = 0, FORK.Value("b", lock=False)

    def work(pipe):
        for case, drawn in cases(done):
            verdict = compare(case, folder, lambda: setattr(is_in_plugin, "value", True))
            is_in_plugin.value = False
            pipe.send((verdict, drawn))
        pipe.send(None)

    while True:
        ours, theirs = FORK.Pipe(duplex=False)
        child = FORK.Process(target=work, args=[theirs], daemon=True)
        child.start()
        theirs.close()
        try:
            while ours.poll(PATIENCE_SECONDS):
                if (result := ours.recv()) is None:
                    return
                done += 1
                yield result
        except EOFError:
            child.join()
        finally:
            child.kill()
            child.join()
        if child.exitcode > 0 and not is_in_plugin.value:
            raise RuntimeError("the generator failed")
        # The engine too crashes on some odd nodes, which says nothing of the plugin.
        crash = f"it crashed or hung, with status {child.exitcode}" if is_in_plugin.value else ""
        done, is_in_plugin.value = done + 1, False
        yield Verdict(crash, is_excused=not crash), set()


def explain(seed, failure, table, folder, keep_in):
    def failure_of(case):
        return next(verdicts(lambda first: [(case, set())][first:], folder))[0].failure

    case = shrink(generate(seed, table)[0], failure_of)
    print(f"\nSeed {seed}: {failure_of(case) or failure + ' (not every time)'}\n{case.describe()}")
    if keep_in:
        (target := keep_in / str(seed)).mkdir(parents=True, exist_ok=True)
        for run, feed in enumerate(case.feeds):
            np.savez(target / f"run{run}.npz", **feed)
        print(f"It is saved as {case.save(target)}, with its inputs.")
    print(f"To repeat it: ./dev fuzz graphs --seed {seed} --graphs 1", flush=True)


def read_options():
    parser = argparse.ArgumentParser("./dev fuzz graphs", description=__doc__)
    parser.add_argument("--seed", type=int, help="of the first graph; the default is random")
    parser.add_argument("--graphs", type=int, help="stop after this many")
    parser.add_argument("--seconds", type=float, default=math.inf, help="or after this long")
    parser.add_argument("--failures", type=int, default=1, help="or after this many fail")
    parser.add_argument("--keep", type=Path, help="a folder for the shrunken models that fail")
    parser.add_argument("--coverage", type=Path, help="a JSON file for what was drawn and taken")
    return parser.parse_args()


def main():
    options, table = read_options(), operator_table()
    onnxruntime.set_default_logger_severity(4)
    warnings.filterwarnings("ignore", "Lanewise took none")
    start = int.from_bytes(os.urandom(4), "little") if options.seed is None else options.seed
    deadline, counts, taken, drawn = time.monotonic() + options.seconds, Counter(), Counter(), set()

    def cases(first):
        for seed in itertools.islice(itertools.count(start), first, options.graphs):
            case, attributes = generate(seed, table)
            yield case, attributes | {("opset", case.opset)}

    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as spare:
        for seed, (verdict, attributes) in enumerate(verdicts(cases, Path(folder)), start):
            counts.update(graphs=1, compared=verdict.compared_runs > 0, runs=verdict.compared_runs)
            counts.update(taken=bool(verdict.taken), failed=bool(verdict.failure))
            counts.update(excused=verdict.is_excused)
            taken.update(verdict.taken)
            drawn |= attributes
            if verdict.failure:
                explain(seed, verdict.failure, table, Path(spare), options.keep)
            if sys.stderr.isatty():
                print(f"{counts['graphs']} graphs", end="\r", file=sys.stderr)
            if counts["failed"] >= options.failures or time.monotonic() > deadline:
                break
    print(
        f"{counts['graphs']} graphs from seed {start}: {counts['failed']} failed. The engine ran "
        f"{counts['compared']} ({counts['runs']} runs), and the plugin took nodes of "
        f"{counts['taken']}. On {counts['excused']}, the engine itself crashed or tripped over a "
        "stale shape."
    )
    if options.coverage:
        facts = {"table": table, "counts": counts, "taken": taken, "drawn": sorted(drawn, key=str)}
        options.coverage.write_text(json.dumps(facts))
    return counts["failed"] > 0


sys.exit(main())
