"""A C program outside the checkout, built against what is installed."""

import pytest
from builds import DIST, NATIVE, ROOT, on_arm, run

STRICT_C = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]


def build_example(compiler, libraries, folder, is_static, *pkg_config_options):
    search = {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    options = [*pkg_config_options, "--cflags", "--libs", *(["--static"] if is_static else [])]
    flags = run("pkg-config", *options, "lanewise", env=search).stdout.split()
    flags.append("-static" if is_static else f"-Wl,-rpath,{libraries}")
    run(compiler, *STRICT_C, ROOT / "examples/dense.c", *flags, "-o", folder / "dense")
    return folder / "dense"


@pytest.mark.parametrize("is_static", [False, True])
def test_after_meson_install(tmp_path, is_static):
    run("meson", "install", "-C", NATIVE, "--no-rebuild", "--destdir", tmp_path)
    prefix = tmp_path / "usr/local"
    libraries = next(prefix.rglob("liblanewise.a")).parent
    program = build_example(
        "cc", libraries, tmp_path, is_static, f"--define-variable=prefix={prefix}"
    )
    assert run(program).stdout == "6 0\n"
    assert "Tier" in run(prefix / "bin/lanewise", "info").stdout


@pytest.mark.parametrize("is_static", [False, True])
def test_after_dev_cross(tmp_path, is_static):
    program = build_example("aarch64-linux-gnu-gcc", DIST / "lib", tmp_path, is_static)
    assert run(*on_arm(), program).stdout == "6 0\n"


def test_the_cross_built_command_is_static():
    assert "NEEDED" not in run("aarch64-linux-gnu-objdump", "-p", DIST / "lanewise").stdout


def test_the_readme_shows_the_example_as_it_is():
    assert (ROOT / "examples/dense.c").read_text() in (ROOT / "README.md").read_text()
