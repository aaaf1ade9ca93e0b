import copy
import os
import pickle
import signal
import struct
import zlib
from pathlib import Path

import lanewise as lw
import numpy as np
import pytest
from helpers import floats, one_of_each, python

LAYERS = list(one_of_each())
LAYER = lw.Dense(floats(100, 100))


@pytest.mark.parametrize(("name", "layer", "x"), LAYERS, ids=[each[0] for each in LAYERS])
def test_a_layer_comes_back_whole(tmp_path, name, layer, x):
    path = tmp_path / f"{name} é名😀.lwl"
    layer.save(path)
    assert path.read_bytes() == layer.to_bytes()
    copies = [lw.load(path), lw.load(str(path), mmap=True, verify=False), copy.deepcopy(layer)]
    for loaded in [*copies, lw.from_bytes(bytearray(path.read_bytes()))]:
        assert (type(loaded), repr(loaded), loaded.output_encoding) == (
            type(layer),
            repr(layer),
            layer.output_encoding,
        )
        np.testing.assert_array_equal(loaded(x), layer(x))


WORKER = """
import pickle, sys, lanewise
results = [layer(x) for _, layer, x in pickle.load(sys.stdin.buffer)]
pickle.dump((lanewise.Context().isa, results), sys.stdout.buffer)
"""


@pytest.mark.parametrize("isa", lw.available_isas())
def test_a_pickle_runs_in_a_worker_on_another_tier(isa):
    reply = python("-c", WORKER, env={"LANEWISE_ISA": isa}, input=pickle.dumps(LAYERS)).stdout
    tier, results = pickle.loads(reply)
    assert tier == isa
    twin = lw.Context("portable" if isa in ("portable", "sse42") else lw.available_isas()[-1])
    for (name, layer, x), result in zip(LAYERS, results, strict=True):
        assert result.tobytes() == layer(x, context=twin).tobytes(), name


class Tagged(lw.Dense):
    __slots__ = ("slot",)


def test_a_pickle_keeps_a_subclass_and_its_attributes():
    layer = Tagged(floats(2, 3))
    layer.tag, layer.slot = 7, 8
    restored = pickle.loads(pickle.dumps(layer))
    assert (type(restored), restored.tag, restored.slot) == (Tagged, 7, 8)


def test_the_preamble_is_as_documented():
    saved = LAYER.to_bytes()
    preamble = (b"\x89LWL\r\n\x1a\n", 1, zlib.crc32(saved[64:]), len(saved), bytes(40))
    assert struct.unpack_from("<8sIIQ40s", saved) == preamble


@pytest.mark.parametrize("mmap", [False, True])
@pytest.mark.parametrize(
    ("damage", "error", "message"),
    [
        (lambda b: b"", lw.CorruptLayerError, "is empty"),
        (lambda b: b[:20], lw.CorruptLayerError, "is truncated"),
        (
            lambda b: b[:-64],
            lw.CorruptLayerError,
            r"is truncated: it has \d+ bytes, and should have",
        ),
        (lambda b: b + b"\n", lw.CorruptLayerError, "is too long"),
        (lambda b: b[:-1] + b"\1", lw.CorruptLayerError, "checksum does not match"),
        (lambda b: b.replace(b"\r\n", b"\n"), lw.CorruptLayerError, "as if it were text"),
        (lambda b: b"GGUF" + b, lw.CorruptLayerError, "not a saved Lanewise layer"),
        (lambda b: b[:8] + b"\3" + b[9:], lw.UnsupportedError, "has format 3.*up to 2; upgrade"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(tmp_path, damage, error, message, mmap):
    (tmp_path / "bad.lwl").write_bytes(damage(LAYER.to_bytes()))
    with pytest.raises(error, match=f"bad.lwl .*{message}"):
        lw.load(tmp_path / "bad.lwl", mmap=mmap)


def test_paths_that_are_not_files(tmp_path):
    for call in (lw.load, LAYER.save):
        with pytest.raises(FileNotFoundError, match=r"absent.a\.lwl"):
            call(tmp_path / "absent/a.lwl")
        with pytest.raises(IsADirectoryError):
            call(tmp_path)
        with pytest.raises(OSError, match="not a regular file"):
            call(os.devnull)


@pytest.mark.posix
def test_pipes_and_links_to_nothing(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for call in (lw.load, LAYER.save):
        with pytest.raises(OSError, match="not a regular file"):
            call(tmp_path / "pipe")
    (tmp_path / "link").symlink_to("absent")
    with pytest.raises(FileNotFoundError, match="a link to nothing"):
        LAYER.save(tmp_path / "link")


def test_a_long_path_is_saved_over_and_leaves_nothing_else(tmp_path):
    """Longer than the 260 characters that Windows' plain calls take."""
    path = tmp_path.joinpath("a" * 100, "é" * 100, "c" * 100, "layer.lwl")
    for_python = Path("\\\\?\\" * (os.name == "nt") + str(path))
    for_python.parent.mkdir(parents=True)
    for layer in (lw.Dense(floats(1, 1)), LAYER):
        layer.save(path)
        assert lw.load(path).to_bytes() == layer.to_bytes()
    assert list(for_python.parent.iterdir()) == [for_python]


@pytest.mark.windows
def test_a_file_that_another_program_holds_is_left_as_it_was(tmp_path):
    (path := tmp_path / "layer.lwl").write_bytes(b"old")
    with (
        path.open(),
        pytest.raises(PermissionError, match="cannot write .*layer.lwl: it is in use"),
    ):
        LAYER.save(path)
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.windows
def test_a_mapped_file_is_replaced_whole_or_not_at_all(tmp_path):
    path, other, x = tmp_path / "layer.lwl", lw.Dense(floats(1, 1)), floats(100)
    LAYER.save(path)
    mapped = lw.load(path, mmap=True)
    try:
        other.save(path)
        expected = other
    except PermissionError:  # It depends on the file system.
        expected = LAYER
    assert path.read_bytes() == expected.to_bytes() and list(tmp_path.iterdir()) == [path]
    np.testing.assert_array_equal(mapped(x), LAYER(x))


@pytest.mark.linux
def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path):
    import resource

    path = tmp_path / "layer.lwl"
    path.write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    assert signal.getsignal(signal.SIGXFSZ) == signal.SIG_IGN
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError, match="cannot write .*layer.lwl: File too large"):
            LAYER.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == b"old" and list(tmp_path.iterdir()) == [path]


@pytest.mark.linux
def test_saving_over_a_file_keeps_its_link_mode_and_mappings(tmp_path):
    path, link, x = tmp_path / "layer.lwl", tmp_path / "link", floats(100)
    LAYER.save(path)
    path.chmod(0o640)
    link.symlink_to(path.name)
    mapped = lw.load(path, mmap=True)
    with open("/proc/self/maps") as maps:
        assert [line.split()[1] for line in maps if str(path) in line] == ["r--p"]
    lw.Dense(floats(1, 1)).save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o640
    assert lw.load(path).input_channels == 1
    np.testing.assert_array_equal(mapped(x), LAYER(x))
    del mapped
    with open("/proc/self/maps") as maps:
        assert str(path) not in maps.read()
