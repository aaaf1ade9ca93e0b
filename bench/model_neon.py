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
MULTIPLIES = ("fmla", "smlal", "sdot", "smmla")
INSTRUCTION = re.compile(r"^\s+([0-9a-f]+):\t([^\n</]*)", re.MULTILINE)
BRANCH = re.compile(r"(b|b\.\w+|cbn?z|tbn?z|ret)\b")


@dataclass(frozen=True)
class Loop:
    instructions: list[str]

    @property
    def multiplies(self) -> int:
        return sum(line.startswith(MULTIPLIES) for line in self.instructions)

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


def inner_loop(function: str) -> Loop:
    """The shortest way round the loop with the most multiplies, which prefetches nothing."""
    code = {int(address, 16): text.strip() for address, text in INSTRUCTION.findall(function)}

    def successors(address: int) -> list[int]:
        text = code[address]
        if not BRANCH.match(text):
            return [address + 4]
        taken = [] if text == "ret" else [int(text.split()[-1], 16)]
        return taken if text.split()[0] in ("b", "ret") else [*taken, address + 4]

    multiplies = [at for at in code if code[at].startswith(MULTIPLIES)]
    start = max(multiplies, key=lambda at: _multiplies_before_branch(code, at))
    paths, seen = [[start]], set()
    for path in paths:
        for address in successors(path[-1]):
            if address == start:
                return Loop([_without_target(code[at]) for at in path])
            if address in code and address not in seen:
                seen.add(address)
                paths.append([*path, address])
    raise ValueError("the function has no loop")


def _multiplies_before_branch(code: dict[int, str], address: int) -> int:
    count = 0
    while address in code and not BRANCH.match(code[address]):
        count += code[address].startswith(MULTIPLIES)
        address += 4
    return count


def _without_target(text: str) -> str:
    return re.sub(r"[0-9a-f]+$", ".", text) if BRANCH.match(text) else text


def packed_tiles(folder: str, name: str) -> dict[tuple[int, int], Loop]:
    """The loops over packed weights, by rows and columns."""
    tile = TILES[name]
    archive = f"{folder}/libtier_{tile.tier}.a"
    listing = subprocess.check_output(
        ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", archive], text=True
    )
    tiles = {}
    for function in listing.split("\n\n"):
        if shape := re.search(tile.pattern, function.split("\n")[0]):
            tiles[int(shape[1]), tile.columns * int(shape[2])] = inner_loop(function)
    return tiles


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


if __name__ == "__main__":
    main()
