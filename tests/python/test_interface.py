"""Released programs keep working."""

import re

import lanewise as lw
import pytest
import signatures


def test_the_signatures_are_as_recorded():
    assert signatures.breaks(signatures.recorded(), signatures.current()) == set()
    assert signatures.current() == signatures.recorded(), "run ./dev interface"


@pytest.mark.parametrize(
    "changed, is_a_break",
    [
        (lambda path, mode=0, extra=1: None, False),
        (lambda path=None, mode=0: None, False),
        (lambda path, extra, mode=0: None, True),
        (lambda path, mode=0, *, extra: None, True),
        (lambda file, mode=0: None, True),
        (lambda path, mode=1: None, True),
    ],
)
def test_a_planted_change_is_judged_rightly(changed, is_a_break):
    before, after = (
        set(signatures.facts_of("f", each)) for each in (lambda path, mode=0: None, changed)
    )
    assert bool(signatures.breaks(before, after)) == is_a_break


@pytest.mark.parametrize("name", ["matmul", "Context.__init__", "Layer.__call__"])
def test_the_stub_has_the_extensions_parameters(name):
    real, stub = (eval(name, vars(lw._core)), eval(name, signatures.STUB))
    names = [
        fact.split()[2]
        for fact in signatures.facts_of(name, stub)
        if re.fullmatch(r"\S+ takes \S+", fact)
    ]
    assert re.findall(r"(\w+): ", real.__nb_signature__[0][0]) == names
