"""Writes the docs' tables and the README's chart from the figures in bench/results."""

import argparse

from .host import cpu_name, cpu_slug
from .kept import RESULTS, ROOT, Cpu, kept_cpus
from .measure import PART_NAMES, measure
from .pages import stale_files


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev figures", description=__doc__)
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--check", action="store_true", help="write nothing, and fail if stale")
    modes.add_argument("--measure", action="store_true", help="first time the parts on this CPU")
    group = parser.add_argument_group("with --measure")
    group.add_argument("parts", nargs="*", metavar="PART", help=f"default: {' '.join(PART_NAMES)}")
    group.add_argument("--peers", metavar="PREFIX", help="where oneDNN, OpenBLAS and MKL are")
    group.add_argument("--onnx", metavar="PYTHON", help="has the wheel, so that none is built")
    group.add_argument("--llama", metavar="CHECKOUT", help="a built one, in place of the pinned")
    group.add_argument("--name", help="of this CPU in the tables; it is remembered")
    group.add_argument("--rounds", type=int, default=5, help="for each layer; default: 5")
    group.add_argument("--quick", action="store_true", help="a few shapes, to try the set-up")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PART_NAMES):
        parser.error(
            f"no part is named {', '.join(sorted(unknown))}; there are {', '.join(PART_NAMES)}"
        )
    if not options.measure and any(
        [options.parts, options.peers, options.onnx, options.llama, options.name, options.quick]
    ):
        parser.error("parts and their options need --measure")
    return options


def main() -> None:
    options = parse_options()
    if options.measure:
        cpu = Cpu(RESULTS / cpu_slug())
        if options.name or not cpu.read("cpu"):
            cpu.write("cpu", {"name": options.name or cpu_name()})
        for part in options.parts or PART_NAMES:
            measure(cpu, part, options)
    stale = stale_files(kept_cpus())
    names = ", ".join(str(path.relative_to(ROOT)) for path in stale)
    if options.check and stale:
        raise SystemExit(f"These differ from bench/results: {names}. Run ./dev figures.")
    for path, text in stale.items():
        path.write_text(text, "utf-8")
    print(f"Wrote {names}." if stale else "The docs agree with bench/results.")


if __name__ == "__main__":
    main()
