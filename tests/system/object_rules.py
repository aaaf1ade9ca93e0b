"""What an object file may contain. Each function returns the breaches that it finds."""

import re
import tempfile

from builds import run, tier_features

# A tier may use the instructions of the baseline and of the features that the dispatcher demands
# for it, and no others. The assembler knows which those are, down to operands and encodings.
# These are its names, where they differ from the dispatcher's.
ASSEMBLER_NAMES = {
    "avxvnni": "avx_vnni",
    "avx512vnni": "avx512_vnni",
    "asimd": "simd",
    "crc32": "crc",
    "atomics": "lse",
    "asimdrdm": "rdma",
    "asimddp": "dotprod",
}
# Older CPUs take the first as bsf and the second as a no-op. The last runs only once cpuid allows.
HARMLESS = ("tzcnt", "endbr64", "xgetbv")
# The encoding, and the text without the disassembler's remarks.
LINE = re.compile(r":\t([0-9a-f ]+)\t([^\n</#]*(?:#\S[^\n</#]*)*)")


def tool(name, is_arm):
    return f"aarch64-linux-gnu-{name}" if is_arm else name


def as_source(encoding, text, is_arm):
    text = text.strip()
    if is_arm:
        return re.sub(r"^(b|bl|b\.\w+|[ct]bn?z|adrp?|ldr)(\s(?:.*, )?)[0-9a-f]+$", r"\1\2.", text)
    # Prefixes that only pad, and that the assembler would refuse.
    text = re.sub(r"^((data16|cs|rex\.W) )+", "", text)
    # An instruction with two encodings would otherwise take whichever is allowed.
    is_evex = re.match(r"((2e|3e|26|36|64|65|67) )*62 ", encoding) and "{evex}" not in text
    return "{evex} " * bool(is_evex) + re.sub(r"^(j\w+|call)\s+[0-9a-f]+$", r"\1 .", text)


def mnemonic(text):
    return re.sub(r"^\{\w+\} ", "", text).split()[0]


def instructions_above(tier, path, is_arm):
    listing = run(tool("objdump", is_arm), "-d", "--insn-width=16", path).stdout
    lines = sorted({as_source(*line, is_arm) for line in set(LINE.findall(listing))})
    assert lines, f"{path} has no code"
    allowed = [ASSEMBLER_NAMES.get(name, name) for name in tier_features()[tier]]
    # The assembler has no dot products before 8.2, whose other instructions are all features here.
    base = "generic64" if not is_arm else "armv8.2-a" if "dotprod" in allowed else "armv8-a"
    march = "+".join([base, *allowed])
    with tempfile.TemporaryDirectory() as folder:
        result = run(
            tool("as", is_arm),
            f"-march={march}",
            "-o",
            f"{folder}/unused.o",
            input="\n".join([*lines, ""]),
            status=None,
        )
    refused = re.findall(r"^\{standard input\}:(\d+): Error", result.stderr, re.MULTILINE)
    assert refused or result.returncode == 0, result.stderr
    # Bytes that the disassembler does not know either would be copied through.
    unknown = {line for line in lines if line.startswith(".") or "(bad)" in line}
    return {mnemonic(lines[int(number) - 1]) for number in refused} - set(HARMLESS) | unknown


def initialisers(path, is_arm):
    sections = run(tool("objdump", is_arm), "-h", path).stdout
    return set(re.findall(r"\.(?:init_array|ctors|fini_array)", sections))


def tier_breaches(tier, path, is_arm):
    """A tier's object shares nothing with the linker but one table of constant data."""
    listing = run(tool("nm", is_arm), "--defined-only", "--extern-only", path).stdout
    symbols = [line.split()[1:] for line in listing.splitlines()]
    breaches = initialisers(path, is_arm) | instructions_above(tier, path, is_arm)
    if [kind for kind, _ in symbols] not in (["D"], ["R"]):
        breaches.add(f"symbols {symbols}")
    return breaches


def objects_of(build, target):
    """Those of the build as it is now, without any that an earlier one left in the folder."""
    listing = run("ninja", "-C", build, "-t", "targets", "all").stdout
    return [build / name for name in re.findall(rf"(?m)^({target}\.p/\S+\.o):", listing)]


def x86_inner_loops(path, function):
    """The instructions of each loop with no branch inside, in functions whose names have this."""
    listing = run("objdump", "-dC", "--no-show-raw-insn", path).stdout
    for block in listing.split("\n\n"):
        if function not in block.partition("\n")[0]:
            continue
        body = {}
        for address, text in re.findall(r"(?m)^ *([0-9a-f]+):\t(.*)", block):
            body[address] = text
            if text.startswith("j"):
                target = text.split()[1]
                if target in body:
                    yield list(body.values())[list(body).index(target) :]
                body = {}


def code_shared_by(objects):
    """For Windows and macOS: the functions that the linker could give to another tier's callers."""
    listing = run("llvm-nm", "--extern-only", "--defined-only", *objects).stdout
    assert re.search(r" [RDS] ", listing), "they have no table"
    return set(re.findall(r" [TW] (\S+)", listing))
