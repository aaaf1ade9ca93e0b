"""The package's public interface, as a set of facts. Run as a script, this records it again unless
that would break it."""

import dataclasses
import inspect
import sys
from pathlib import Path

import lanewise
import lanewise.onnxruntime
from lanewise._weights import Options

RECORD = Path(__file__).resolve().parents[1] / "interface/python.txt"
# The extension's functions show their signatures only in its stub.
STUB = {}
exec(
    "from __future__ import annotations\n"
    + Path(lanewise.__file__).with_name("_core.pyi").read_text(),
    STUB,
)


def facts_of_function(name, function):
    yield name
    parameters = [
        each for each in inspect.signature(function).parameters.values() if each.name != "self"
    ]
    for place, each in enumerate(parameters):
        if each.kind == each.VAR_KEYWORD:
            yield from (f"{name} takes {key}" for key in Options.__annotations__)
            continue
        yield f"{name} takes {each.name}"
        if each.kind != each.KEYWORD_ONLY:
            yield f"{name} takes {each.name} in place {place}"
        yield (
            f"{name} needs {each.name}"
            if each.default is each.empty
            else f"{name} defaults {each.name} to {each.default!r}"
        )


def facts_of(name, thing):
    if not inspect.isclass(thing):
        yield from facts_of_function(name, thing) if inspect.isfunction(thing) else [name]
        return
    yield name
    yield from (
        f"{name} is a {base.__name__}" for base in thing.__mro__[1:-1] if base.__name__[0] != "_"
    )
    if dataclasses.is_dataclass(thing):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(thing))
    members = vars(STUB["Layer"]) | vars(thing) if name == "Layer" else vars(thing)
    for key, member in members.items():
        if (
            key[0] != "_"
            or key == "__call__"
            or (key == "__init__" and name not in ("Layer", "Profile"))
        ):
            yield from facts_of(f"{name}.{key}", member)


def current():
    things = {name: getattr(lanewise, name) for name in lanewise.__all__}
    things |= {
        name: STUB[name]
        for name, thing in things.items()
        if name in STUB and thing is getattr(lanewise._core, name)
    }
    things |= {
        f"onnxruntime.{name}": getattr(lanewise.onnxruntime, name)
        for name in lanewise.onnxruntime.__all__
    }
    return {fact for name, thing in things.items() for fact in facts_of(name, thing)}


def breaks(recorded, facts):
    """A parameter may gain a default, and only a new function may need a new one."""
    lost = {fact for fact in recorded - facts if " needs " not in fact}
    return lost | {
        fact for fact in facts - recorded if " needs " in fact and fact.split()[0] in recorded
    }


def recorded():
    return set(RECORD.read_text().splitlines()) if RECORD.exists() else set()


if __name__ == "__main__":
    if found := breaks(recorded(), current()):
        sys.exit(f"This would break released programs: {sorted(found)}")
    RECORD.write_text("".join(f"{fact}\n" for fact in sorted(current())))
