"""Programs compiled against a release's headers, on today's library and on a later one."""

import re

import pytest
from builds import LIBRARY, ROOT, copy_of_checkout, run
from test_install import STRICT_C

RELEASES = sorted(ROOT.glob("tests/vendor/lanewise-*"))
GROWING_STRUCT = r"(size_t struct_size;[^}]*)\} (lw_\w+);"


@pytest.fixture(scope="module")
def later_library(tmp_path_factory):
    """Today's, with a field added to every struct that may grow, and no other change."""
    source = copy_of_checkout(tmp_path_factory.mktemp("later"))
    grown = 0
    for header in source.glob("include/lanewise/*.h"):
        # A comment may hold a brace.
        text = re.sub(r"(?s)/\*.*?\*/", "", header.read_text())
        text, count = re.subn(GROWING_STRUCT, r"\1 int64_t later[3]; } \2;", text)
        header.write_text(text)
        grown += count
    assert grown >= 19
    build = source / "build/later"
    options = ["--auto-features=disabled", "-Dtiers=portable", "-Doptimization=0"]
    run("meson", "setup", build, source, *options)
    run("ninja", "-C", build)
    return build / "api/liblanewise.so"


@pytest.fixture(params=["today", "later"])
def library(request):
    return LIBRARY if request.param == "today" else request.getfixturevalue("later_library")


def output_of(compiler, source, release, library, folder):
    linking = [library, f"-Wl,-rpath,{library.parent}", "-o", folder / "program"]
    run(*compiler, f"-I{release}/include", ROOT / source, *linking)
    return run(folder / "program", cwd=folder).stdout


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_every_struct_of_the_c_api(release, library, tmp_path):
    source = "tests/consumers/every_struct.c"
    headers = "".join(path.read_text() for path in release.glob("include/lanewise/*.h"))
    structs = set(re.findall(r"struct (lw_\w+) \{\s*size_t struct_size", headers))
    used = set(re.findall(r"NEW\((lw_\w+)", (ROOT / source).read_text()))
    assert structs - used == {"lw_trace_event"}  # Which the library makes.
    assert output_of(["cc", *STRICT_C], source, release, library, tmp_path) == "all is well\n"


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_the_cpp_wrapper(release, library, tmp_path):
    output = output_of(["c++"], "examples/wrapper.cpp", release, library, tmp_path)
    assert output.startswith("6 0\n")
