"""The C ABI, as abidw records it. Run as a script, this records it again, but not a break."""

import re
import sys
import tempfile
from pathlib import Path

from builds import ROOT, run

RECORD = ROOT / "tests/interface/lanewise.abi"
HEADERS = ROOT / "include"


def describe(include, folder):
    """From a library of empty functions with the headers' declarations, which needs no long build.
    test_objects.py holds the real library's exports to those same declarations."""
    text = "".join(path.read_text() for path in sorted(include.glob("lanewise/*.h")))
    bodies = "".join(f"{head} {{}}\n" for head in re.findall(r"^LW_API [^;]*", text, re.MULTILINE))
    (folder / "api.c").write_text("#include <lanewise/lanewise.h>\n" + bodies)
    flags = ["-g", "-w", "-shared", "-fPIC", "-fno-eliminate-unused-debug-types", f"-I{include}"]
    run("gcc", *flags, "api.c", "-o", "liblanewise.so", cwd=folder)
    plain = [
        "--no-architecture",
        "--no-corpus-path",
        "--no-comp-dir-path",
        "--no-show-locs",
        "--no-elf-needed",
    ]
    return run(
        "abidw", *plain, "--load-all-types", "--type-id-style", "hash", "liblanewise.so", cwd=folder
    ).stdout


def constants(abi):
    return set(re.findall(r"<enumerator name='(LW_\w+)' value='(\d+)'", abi))


def without_growth(recorded, current):
    """Cuts each struct with a struct_size back to its recorded size, as old callers see it."""
    struct = r"<class-decl name='(lw_\w+)' size-in-bits='(\d+)'(.*?)</class-decl>"
    sizes = {name: int(size) for name, size, _ in re.findall(struct, recorded, re.DOTALL)}

    def cut(found):
        name, size, body = found.groups()
        if "'struct_size'" not in body or int(size) <= sizes.get(name, int(size)):
            return found[0]
        member = r"<data-member [^>]*offset-in-bits='(\d+)'>.*?</data-member>"
        body = re.sub(
            member,
            lambda each: each[0] if int(each[1]) < sizes[name] else "",
            body,
            flags=re.DOTALL,
        )
        return f"<class-decl name='{name}' size-in-bits='{sizes[name]}'{body}</class-decl>"

    return re.sub(struct, cut, current, flags=re.DOTALL)


def members(abi):
    """abidiff takes a renamed field as harmless, but source code does not."""
    structs = re.findall(r"<class-decl name='(lw_\w+)' size(.*?)</class-decl>", abi, re.DOTALL)
    return {
        (name, field)
        for name, body in structs
        for field in re.findall(r"<var-decl name='(\w+)'", body)
    }


def breaks(current, folder):
    recorded = RECORD.read_text()
    (folder / "current.abi").write_text(without_growth(recorded, current))
    result = run("abidiff", "--no-added-syms", RECORD, folder / "current.abi", status=None)
    gone = constants(recorded) - constants(current) | members(recorded) - members(current)
    return [*sorted(gone), *([result.stdout + result.stderr] if result.returncode != 0 else [])]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        abi = describe(HEADERS, Path(scratch))
        if RECORD.exists() and (found := breaks(abi, Path(scratch))):
            sys.exit(f"This would break released programs: {found}")
        RECORD.write_text(abi)
