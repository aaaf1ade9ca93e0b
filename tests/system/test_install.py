"""A C program outside the checkout, built against what is installed."""

import re
import shutil

import pytest
from builds import DIST, NATIVE, ROOT, copy_of_checkout, dev, on_arm, run

STRICT_C = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]


def build_example(compiler, libraries, folder, is_static, *pkg_config_options):
    search = {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    options = [*pkg_config_options, "--cflags", "--libs", *(["--static"] if is_static else [])]
    flags = run("pkg-config", *options, "lanewise", env=search).stdout.split()
    flags.append("-static" if is_static else f"-Wl,-rpath,{libraries}")
    run(compiler, *STRICT_C, ROOT / "examples/dense.c", *flags, "-o", folder / "dense")
    return folder / "dense"


@pytest.fixture
def prefix(tmp_path):
    run("meson", "install", "-C", NATIVE, "--no-rebuild", "--destdir", tmp_path)
    return tmp_path / "usr/local"


def consumer(name, folder):
    shutil.copytree(ROOT / "tests/consumers" / name, folder)
    shutil.copy(ROOT / "examples/dense.c", folder)
    return folder


@pytest.mark.parametrize("is_static", [False, True])
def test_through_pkg_config(tmp_path, prefix, is_static):
    libraries = next(prefix.rglob("liblanewise.a")).parent
    program = build_example(
        "cc", libraries, tmp_path, is_static, f"--define-variable=prefix={prefix}"
    )
    assert run(program).stdout == "6 0\n"


def test_through_cmake(tmp_path, prefix):
    source, build = consumer("cmake", tmp_path / "source"), tmp_path / "build"
    run("cmake", "-GNinja", "-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", build)
    assert run(build / "shared").stdout == run(build / "static").stdout == "6 0\n"
    assert "liblanewise.so.0\n" in run("objdump", "-p", build / "shared").stdout
    assert "liblanewise" not in run("objdump", "-p", build / "static").stdout


def test_as_a_meson_subproject(tmp_path):
    source, build = consumer("meson", tmp_path / "source"), tmp_path / "source/build"
    copy_of_checkout(source / "subprojects/lanewise")
    options = ["--force-fallback-for=lanewise", "-Dlanewise:tiers=portable", "-Doptimization=0"]
    run("meson", "setup", build, source, *options)
    run("ninja", "-C", build)
    assert run(build / "dense").stdout == "6 0\n"
    assert not (build / "subprojects/lanewise/cli").exists()


def test_the_installed_command_needs_no_library_path(prefix):
    assert "Tier" in run(prefix / "bin/lanewise", "info", env={"LD_LIBRARY_PATH": ""}).stdout


@pytest.mark.parametrize("is_static", [False, True])
def test_after_dev_cross(tmp_path, is_static):
    dev("cross")
    program = build_example("aarch64-linux-gnu-gcc", DIST / "lib", tmp_path, is_static)
    assert run(*on_arm(), program).stdout == "6 0\n"


def test_the_cross_built_command_is_static():
    dev("cross")
    assert "NEEDED" not in run("aarch64-linux-gnu-objdump", "-p", DIST / "lanewise").stdout


def test_meson_runs_the_unit_tests():
    output = run(
        "meson", "test", "-C", NATIVE, "--no-rebuild", "unit", "--test-args=--gtest_filter=Growth.*"
    ).stdout
    assert re.search(r"Ok: +1\b", output)


def test_the_readme_shows_the_example_as_it_is():
    assert (ROOT / "examples/dense.c").read_text() in (ROOT / "README.md").read_text()
