"""Files of each format, saved on x86-64, give the same bits on every tier of both architectures."""

import hashlib
import json

import pytest
from builds import ROOT, on_each_machine, program_on, run, tiers_on

FIXTURES = ROOT / "tests/fixtures"
# A change to these files, or to their digests, breaks what users have saved.
DIGESTS = {
    f"{path.parent.name}/{name}": digests
    for path in FIXTURES.glob("format*/digests.json")
    for name, digests in json.loads(path.read_text()).items()
}


def test_every_file_has_its_digests():
    files = {f"{path.parent.name}/{path.stem}" for path in FIXTURES.glob("format*/*.lwl")}
    assert files == DIGESTS.keys() >= {"format1/dense", "format2/dense-int16"}


def expect_known_outputs(runner, name, tiers):
    output = run(*runner, FIXTURES / f"{name}.lwl").stdout
    lines = [line.split() for line in output.splitlines()]
    assert tiers == {isa for isa, _, _ in lines}
    for isa, kind, outputs in lines:
        assert hashlib.sha256(bytes.fromhex(outputs)).hexdigest()[:16] == DIGESTS[name][kind], isa


@on_each_machine
@pytest.mark.parametrize("name", DIGESTS)
def test_a_saved_file(name, is_emulated):
    expect_known_outputs(program_on(is_emulated, "tests/saved_runner"), name, tiers_on(is_emulated))
