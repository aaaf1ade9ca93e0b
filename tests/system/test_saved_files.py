"""Files of each format, saved on x86-64, give the same bits on every tier of both architectures."""

import hashlib
import json

import pytest
from builds import AARCH64, NATIVE, ROOT, on_arm, run

FIXTURES = ROOT / "tests/fixtures/format1"
# A change to these files, or to their digests, breaks what users have saved.
DIGESTS = json.loads((FIXTURES / "digests.json").read_text())


def test_every_file_has_its_digests():
    assert {path.stem for path in FIXTURES.glob("*.lwl")} == DIGESTS.keys()


@pytest.mark.parametrize("name", DIGESTS)
def test_format_1(name):
    path = FIXTURES / f"{name}.lwl"
    output = run(NATIVE / "tests/saved_runner", path).stdout
    output += run(*on_arm("max"), AARCH64 / "tests/saved_runner", path).stdout
    lines = [line.split() for line in output.splitlines()]
    assert {"portable", "neon", "neondot", "neoni8mm"} <= {isa for isa, _, _ in lines}
    for isa, kind, outputs in lines:
        assert hashlib.sha256(bytes.fromhex(outputs)).hexdigest()[:16] == DIGESTS[name][kind], isa
