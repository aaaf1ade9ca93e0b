"""Models the compiled NEON inner loops with llvm-mca: python3 bench/model_neon.py BUILD/kernels.

The figures are modelled, not measured: every load hits L1, and branches cost nothing.
"""

import re
import subprocess
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Tile:
    tier: str
    pattern: str  # Matches a function's name; its groups are the rows and the width.
    columns: int  # For each unit of that width.
    peaks: dict[str, int]  # Vector multiply-adds a cycle, by core.


# The peaks are llvm-mca's own limits, except that it would let an A55 issue two fmla, which the
# core does only for 64-bit vectors.
TILES = {
    "neon": Tile(
        "neon",
        r"::tile<(\d), (\d), [^>]*BForm\)0>",
        4,
        {"cortex-a53": 1, "cortex-a55": 1, "cortex-a72": 1, "neoverse-n1": 2},
    ),
    "neon-int16": Tile(
        "neon",
        r"::int16_tile<(\d), (\d)>",
        4,
        {"cortex-a53": 1, "cortex-a55": 1, "cortex-a72": 1, "neoverse-n1": 1, "neoverse-v2": 2},
    ),
    "neondot": Tile("neondot", r"Int8Tile, (\d), (\d)>", 16, {"cortex-a55": 1, "neoverse-n1": 2}),
    "neoni8mm": Tile("neoni8mm", r"MmlaTile, (\d), (\d)>", 16, {"neoverse-v2": 4}),
}


@dataclass(frozen=True)
class Pass:
    """A loop, which does `size` of its `unit` for each instruction of `marks`."""

    tier: str
    source: str
    function: str
    marks: tuple[str, ...]
    unit: str
    size: int = 16
    folder: str = "quantized"


# An smlal makes four products, and an sdot sixteen.
PASSES = {
    "depthwise": Pass("neon", "int8", "DepthwiseStrip<4>", ("smlal",), "products", 4),
    "depthwise, dots": Pass("neondot", "int8", "DepthwiseStrip<4>", ("sdot",), "products"),
    "Winograd": Pass("neon", "int8_winograd", "PairTile, 3, 1>", ("smlal",), "products", 4),
    "add": Pass("neon", "bytes", "::add(", ("sqxtun2",), "outputs"),
    "multiply": Pass("neon", "bytes", "::multiply(", ("sqxtun2",), "outputs"),
    "table": Pass("neon", "bytes", "::lookup(", ("tbl",), "outputs", 4),
    "max pool": Pass("neon", "bytes", "Largest>(", ("umax",), "taps"),
    "average pool": Pass("neon", "bytes", "Mean>(", ("bic",), "taps"),
    "resize": Pass("neon", "bytes", "::blend(", ("fsub",), "taps", 4),
}
# These are counted in vector multiply-adds, of which the tiles' peaks hold.
PASSES |= {
    f"f32 {name}": Pass("neon", "window", function, ("fmla",), "fmla", 1, "conv")
    for name, function in {
        **{
            f"depthwise {taps} s{stride}": f"DepthwiseTile<{taps}, {stride}, 7>::run("
            for taps in (3, 5, 7)
            for stride in (1, 2)
        },
        **{
            f"stem of {channels} s{stride}": f"StemTile<{channels}, {stride}, 4>::run("
            for channels in (1, 2, 3)
            for stride in (1, 2)
        },
        "pixel lanes": "GatheredProduct, 8, (lw::(anonymous namespace)::Gathering)0>",
        "shuffled lanes": "GatheredProduct, 8, (lw::(anonymous namespace)::Gathering)1>",
    }.items()
}
PASS_CORES = ["cortex-a53", "cortex-a55", "cortex-a72", "neoverse-n1", "neoverse-v2"]
CORES_WITHOUT_DOTS = ["cortex-a53", "cortex-a72"]
MULTIPLIES = ("fmla", "smlal", "sdot", "smmla")
INSTRUCTION = re.compile(r"^\s+([0-9a-f]+):\t([^\n</]*)", re.MULTILINE)
BRANCH = re.compile(r"(b|b\.\w+|cbn?z|tbn?z|ret)\b")


@dataclass(frozen=True)
class Loop:
    instructions: list[str]

    @property
    def multiplies(self) -> int:
        return self.count(MULTIPLIES)

    def count(self, marks: tuple[str, ...]) -> int:
        return sum(line.startswith(marks) for line in self.instructions)

    @property
    def spills(self) -> int:
        return sum("[sp" in line for line in self.instructions)


def cycles(instructions: list[str], core: str) -> float:
    iterations = 200
    report = subprocess.run(
        ["llvm-mca-19", "-mtriple=aarch64", f"-mcpu={core}", f"-iterations={iterations}"],
        input="\n".join(instructions),
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0]) / iterations


def code_of(function: str) -> dict[int, str]:
    return {int(address, 16): text.strip() for address, text in INSTRUCTION.findall(function)}


def loop_through(code: dict[int, str], start: int) -> Loop:
    """The shortest way round, which prefetches nothing. It is empty if there is none."""

    def successors(address: int) -> list[int]:
        text = code[address]
        if not BRANCH.match(text):
            return [address + 4]
        taken = [] if text == "ret" else [int(text.split()[-1], 16)]
        return taken if text.split()[0] in ("b", "ret") else [*taken, address + 4]

    paths, seen = [[start]], set()
    for path in paths:
        for address in successors(path[-1]):
            if address == start:
                return Loop([_without_target(code[at]) for at in path])
            if address in code and address not in seen:
                seen.add(address)
                paths.append([*path, address])
    return Loop([])


def inner_loop(function: str) -> Loop:
    """The loop with the most multiplies."""
    code = code_of(function)
    multiplies = [at for at in code if code[at].startswith(MULTIPLIES)]
    loop = loop_through(code, max(multiplies, key=lambda at: _multiplies_before_branch(code, at)))
    if not loop.instructions:
        raise ValueError("the function has no loop")
    return loop


def _multiplies_before_branch(code: dict[int, str], address: int) -> int:
    count = 0
    while address in code and not BRANCH.match(code[address]):
        count += code[address].startswith(MULTIPLIES)
        address += 4
    return count


def _without_target(text: str) -> str:
    return re.sub(r"[0-9a-f]+$", ".", text) if BRANCH.match(text) else text


def functions_in(path: str) -> dict[str, str]:
    listing = subprocess.check_output(
        ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", path], text=True
    )
    return {function.split("\n")[0]: function for function in listing.split("\n\n")}


def packed_tiles(folder: str, name: str) -> dict[tuple[int, int], Loop]:
    """The loops over packed weights, by rows and columns."""
    tile = TILES[name]
    return {
        (int(shape[1]), tile.columns * int(shape[2])): inner_loop(function)
        for title, function in functions_in(f"{folder}/libtier_{tile.tier}.a").items()
        if (shape := re.search(tile.pattern, title))
    }


def expected_loop(code: dict[int, str], start: int) -> Loop:
    """The way round that takes only the branch back. It is empty if there is none."""
    path = [start]
    while path[-1] in code and code[path[-1]].split()[0] not in ("b", "ret"):
        text = code[path[-1]]
        target = int(text.split()[-1], 16) if BRANCH.match(text) else path[-1] + 4
        following = target if target <= start else path[-1] + 4
        if following == start:
            return Loop([_without_target(code[at]) for at in path])
        if following in path:
            break
        path.append(following)
    return Loop([])


def main_loop(folder: str, work: Pass) -> Loop:
    """Of a function's loops, the densest in the marks. The rest are for edges."""
    path = f"{folder}/libtier_{work.tier}.a.p/micro_{work.folder}_{work.source}.cpp.o"
    (code,) = [
        code_of(text) for title, text in functions_in(path).items() if work.function in title
    ]
    loops = [expected_loop(code, at) for at in code if code[at].startswith(work.marks)]
    return max(
        (loop for loop in loops if loop.instructions),
        key=lambda loop: loop.count(work.marks) / len(loop.instructions),
    )


def units_a_cycle(loop: Loop, work: Pass, core: str) -> float:
    return work.size * loop.count(work.marks) / cycles(loop.instructions, core)


def multiplies_a_cycle(loop: Loop, core: str) -> float:
    return loop.multiplies / cycles(loop.instructions, core)


def main() -> None:
    print("Vector multiply-adds a cycle, modelled by llvm-mca")
    for name, tile in TILES.items():
        print(f"\n{name}\ntile  spills" + "".join(f"{core:>13}" for core in tile.peaks))
        print("peak        " + "".join(f"{peak:13.2f}" for peak in tile.peaks.values()))
        for (rows, columns), loop in sorted(packed_tiles(sys.argv[1], name).items()):
            if rows * columns >= 48:
                rates = "".join(f"{multiplies_a_cycle(loop, core):13.2f}" for core in tile.peaks)
                print(f"{rows}x{columns:<4}{loop.spills:6}{rates}")
    print("\nOther loops, in units a cycle")
    print(f"{'loop':20}{'unit':9}spills" + "".join(f"{core:>13}" for core in PASS_CORES))
    for name, work in PASSES.items():
        loop = main_loop(sys.argv[1], work)
        rates = "".join(
            " " * 13
            if work.tier != "neon" and core in CORES_WITHOUT_DOTS
            else f"{units_a_cycle(loop, work, core):13.2f}"
            for core in PASS_CORES
        )
        print(f"{name:20}{work.unit:9}{loop.spills:6}{rates}")


if __name__ == "__main__":
    main()
