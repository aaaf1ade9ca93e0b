"""Runs clang-tidy: python3 scripts/tidy.py BUILD ONNXRUNTIME_HEADERS GGML_BUILD."""

import json
import os
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy

ROOT = Path(__file__).resolve().parent.parent
GCC_ONLY = {
    "-mno-stv",
    "-fira-region=one",
    "-fno-schedule-fusion",
    "-fno-peephole2",
    "-Wno-restrict",
}
# The tiers compile the same sources, so the plainest and one over Highway stand for all.
LINTED_TIERS = {"-DLW_TIER=portable", "-DLW_TIER=avx512", "-DLW_TIER=avx512vnni", "-DLW_TIER=neon"}


def compiled(build: Path, folder: Path) -> list[list[str]]:
    """For those of a build's sources that lie in the folder."""
    found = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = (build / entry["file"]).resolve()
        words = shlex.split(entry["command"])
        flags = words[next(i for i, word in enumerate(words) if word.startswith("-")) :]
        flags = [flag for flag in flags[: flags.index("-MD")] if flag not in GCC_ONLY]
        tiers = {flag for flag in flags if flag.startswith("-DLW_TIER=")}
        is_ours = folder in source.parents and ROOT / "subprojects" not in source.parents
        if is_ours and build not in source.parents and tiers <= LINTED_TIERS:
            place = f"-working-directory={build}"
            found.append(["clang-tidy", "--quiet", str(source), "--", place, *flags])
    return found


def matching(patterns: list[str]) -> set[Path]:
    return {source for pattern in patterns for source in ROOT.glob(pattern)}


def commands(build: Path, engine_headers: str, ggml_build: Path) -> list[list[str]]:
    found = [
        [
            "clang-tidy",
            "--quiet",
            str(source),
            "--",
            f"-I{ROOT}/include",
            f"-isystem{engine_headers}",
        ]
        for source in matching(["examples/*.c", "tests/consumers/*.c"])
    ]
    # These are in other builds than the native one.
    nanobind = Path(sysconfig.get_path("purelib")) / "nanobind/include"
    folders = [nanobind, numpy.get_include(), sysconfig.get_path("include"), engine_headers]
    patterns = ["adapters/python/*.cpp", "adapters/onnxruntime/**/*.cpp", "tests/fuzz/*.cpp"]
    patterns.append("tests/part_runner.cpp")
    flags = ["-std=c++20", f"-I{ROOT}", f"-I{ROOT}/include", *(f"-isystem{at}" for at in folders)]
    windows = ["dispatch/os/windows/*.cpp", "*/os/windows.cpp", "adapters/*/os/windows.cpp"]
    windows += ["cli/main.cpp", "tests/*/*windows*.cpp"]
    # Debian's headers for GoogleTest and the like serve any target.
    for_windows = ["--target=x86_64-w64-mingw32", "-DNOMINMAX", "-idirafter/usr/include"]
    library = next(Path("/usr/lib/gcc/x86_64-w64-mingw32").glob("*-posix/include/c++"))
    for_windows += [f"-isystem{library}", f"-isystem{library}/x86_64-w64-mingw32"]
    for_macos = [f"-isystem{ROOT}/scripts/darwin", "-include", "sys/sysctl.h"]
    for sources, system in [
        (matching(patterns) - matching(windows), []),
        (matching(windows), for_windows),
        (matching(["dispatch/os/macos/*.cpp"]), for_macos),
    ]:
        found += [["clang-tidy", "--quiet", str(x), "--", *flags, *system] for x in sorted(sources)]
    return found + compiled(build, ROOT) + compiled(ggml_build, ROOT / "adapters/ggml")


def main() -> int:
    build = Path(sys.argv[1]).resolve()

    def run(command: list[str]) -> bool:
        result = subprocess.run(command, cwd=build, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passes = list(pool.map(run, commands(build, sys.argv[2], Path(sys.argv[3]).resolve())))
    return 0 if all(passes) else 1


if __name__ == "__main__":
    sys.exit(main())
