"""Each way of installing the Python package, into a new environment."""

import hashlib
import os
import re
import shutil
import sys
import tarfile

import pytest
from builds import (
    ENGINE_HEADERS,
    IS_X86,
    ROOT,
    copy_of_checkout,
    full,
    run,
    run_json,
    tiers_of,
    wheel_python,
)

PROGRAM = """
import lanewise, numpy as np
ones = np.ones((40, 64), np.float32)
print(lanewise.Context().isa, lanewise.Dense(ones, weight_format="q4_0")(ones).mean().round(2))
"""


def install(folder, *arguments):
    run(sys.executable, "-m", "venv", folder / "venv")
    run(folder / "venv/bin/pip", "install", "--quiet", *arguments, timeout=1800)
    info = run_json(folder / "venv/bin/lanewise", "info", "--json")
    assert len(info["available"]) + len(info["missing"]) == len(tiers_of(not IS_X86))
    assert run(folder / "venv/bin/python", "-c", PROGRAM, cwd="/").stdout == f"{info['isa']} 64.0\n"
    assert len(list(folder.glob("venv/lib/*/*/lanewise/liblanewise_onnxruntime.so"))) == 1
    return folder / "venv/bin"


def test_the_wheel(tmp_path):
    wheel_python()
    (wheel,) = (ROOT / "build/local-wheel").glob("lanewise-*.whl")
    programs = install(tmp_path, wheel)
    assert "NEEDED" not in run("objdump", "-p", programs / "lanewise").stdout
    if IS_X86:
        nehalem = ["qemu-x86_64", "-cpu", "Nehalem"]
        # The environment may have pinned NumPy's own BLAS to this host's CPU.
        blas = {"OPENBLAS_CORETYPE": "Nehalem"}
        assert run(*nehalem, programs / "python", "-c", PROGRAM, env=blas).stdout == "sse42 64.0\n"
        assert run_json(*nehalem, programs / "lanewise", "info", "--json")["isa"] == "sse42"


@full
@pytest.mark.parametrize("route", ["folder", "git", "sdist"])
def test_from_source(tmp_path, route):
    source = copy_of_checkout(tmp_path / "source")
    if route != "folder":
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in (["init"], ["add", "."], [*identity, "commit", "-m", "Test"]):
            run("git", *command, cwd=source)
    given = f"git+file://{source}" if route == "git" else source
    if route == "sdist":
        run(source / "dev", "wheel", "sdist")
        (given,) = source.glob("dist/*.tar.gz")
    programs = install(tmp_path, given)
    shutil.rmtree(source)
    assert run(programs / "python", "-c", PROGRAM).stdout.endswith(" 64.0\n")


class Search:
    """The `meson setup` that pip runs, where the test decides what can be found."""

    def __init__(self, folder):
        self.folder, self.source = folder, copy_of_checkout(folder / "source")
        # The wrap never leaves this machine.
        self.wrap = self.source / "subprojects/onnxruntime.wrap"
        self.set_in_wrap("source_url", (folder / "release.tgz").as_uri())
        (folder / "native.ini").write_text(f"[binaries]\npython = '{wheel_python()}'")
        self.script("micromamba", "exit 1")

    def set_in_wrap(self, key, value):
        self.wrap.write_text(re.sub(f"{key} = .*", f"{key} = {value}", self.wrap.read_text()))

    def script(self, name, text):
        (self.folder / name).write_text(f"#!/bin/sh\n{text}\n")
        (self.folder / name).chmod(0o755)

    def headers(self, *options):
        """The folder that the plugin is compiled with, if any, and the log."""
        env = {"PATH": f"{self.folder}:{os.environ['PATH']}", "PKG_CONFIG_PATH": str(self.folder)}
        options = [*options, "-Dpython=true", "-Dtiers=portable", "--auto-features=disabled"]
        build, native = self.folder / "build", f"--native-file={self.folder}/native.ini"
        log = run("meson", "setup", build, self.source, native, *options, env=env).stdout
        rules = (build / "build.ninja").read_text()
        found = re.search(r"(?s)factory\.cpp\.o: .*? -isystem(\S+)", rules)
        return found and found[1], log


def test_pip_finds_installed_headers(tmp_path):
    search = Search(tmp_path)
    package = f"prefix={tmp_path}\nName: libonnxruntime\nDescription: Headers\nVersion: 1.24.2\n"
    (tmp_path / "libonnxruntime.pc").write_text(package)
    shutil.copytree(ENGINE_HEADERS, tmp_path / "include/onnxruntime")
    assert search.headers()[0] == str(tmp_path / "include/onnxruntime")


def test_pip_fetches_the_headers_with_micromamba(tmp_path):
    search = Search(tmp_path)
    (tmp_path / "micromamba").unlink()
    assert search.headers()[0].startswith(str(tmp_path / "build"))


def test_pip_fetches_the_headers_through_the_wrap(tmp_path):
    """From an archive that is laid out as the release's is."""
    search = Search(tmp_path)
    name = re.search("directory = (.*)", search.wrap.read_text())[1]
    with tarfile.open(tmp_path / "release.tgz", "w:gz") as archive:
        archive.add(ENGINE_HEADERS, f"{name}/include")
    digest = hashlib.sha256((tmp_path / "release.tgz").read_bytes()).hexdigest()
    search.set_in_wrap("source_hash", digest)
    assert search.headers()[0] == str(search.source / "subprojects" / name / "include")


def test_pip_goes_on_without_headers_that_it_cannot_trust(tmp_path):
    search = Search(tmp_path)
    (tmp_path / "release.tgz").write_text("Not what was pinned")
    folder, log = search.headers()
    assert folder is None and "the package will have no ONNX Runtime plugin" in log


def test_a_package_without_the_plugin_says_how_to_get_it(tmp_path):
    package = next(wheel_python().parents[1].glob("lib/*/site-packages/lanewise"))
    shutil.copytree(package, tmp_path / "lanewise", ignore=shutil.ignore_patterns("liblanewise*"))
    (tmp_path / "model.onnx").touch()
    for command in (
        ["-c", "import lanewise; lanewise.onnxruntime.session('model.onnx')"],
        ["-m", "lanewise.onnxruntime", "model.onnx"],
    ):
        error = run(wheel_python(), *command, cwd=tmp_path, status=1).stderr.splitlines()[-1]
        assert "no ONNX Runtime plugin" in error and "micromamba on the PATH" in error
