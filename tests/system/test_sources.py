"""The layers of docs/architecture.md, and the manual's C examples and links."""

import graphlib
import re

import pytest
from builds import LIBRARY, ROOT, run
from test_install import STRICT_C

TABLES = "kernels/tables/"
# What each folder may include of the project, besides itself.
LAYERS = {
    "include": "",
    "kernels/tables": "",
    "kernels/simd": TABLES,
    "kernels/micro": f"{TABLES}|kernels/simd/",
    "kernels/ops": f"{TABLES}|lanewise/",
    "dispatch": f"{TABLES}|lanewise/|kernels/ops/",
    "api": f"{TABLES}|lanewise/|kernels/ops/|dispatch/(?!os/\\w+/)",
    "reference": "lanewise/",
    "bench": "lanewise/|reference/",
    "cli": "lanewise/|reference/|bench/",
    "adapters/blas": "lanewise/",
    "adapters/ggml": "lanewise/",
    "adapters/onnxruntime": "lanewise/",
    "adapters/python": "lanewise/",
}
LIBRARY_FOLDERS = ["kernels", "dispatch", "api"]
PER_TIER_BENCH = r"bench/(probe|peers/xsimd)_(kernels\.cpp|table\.h)"
PROJECT = r"(?:lanewise|kernels|dispatch|api|reference|bench|cli|adapters|tests)/"
# The C++ library's headers have no suffix, so any other is taken for the operating system's.
PORTABLE_HEADERS = r"\w+$|lanewise/|hwy/|stdint\.h|cpuid\.h"
OS_CALL = r"\b(getenv|getpid|mmap|posix_\w+|pthread_\w+|fopen|std::thread|std::filesystem)\b"
INTRINSIC = (
    r"\b(_mm\d*_\w+|v\w+q_[fsu]\d+|__m(?:128|256|512)\w*|hn::\w+|HWY_\w+|__AVX\w*|__ARM_\w+)"
)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def sources(folder):
    paths = [path for path in (ROOT / folder).rglob("*") if path.suffix in (".h", ".hpp", ".cpp")]
    assert paths
    return {str(path.relative_to(ROOT)): path.read_text() for path in paths}


@pytest.mark.parametrize("folder", LAYERS)
def test_a_layer_includes_only_what_it_may(folder):
    own = "lanewise/" if folder == "include" else f"{folder}/"
    for name, text in sources(folder).items():
        allowed = [
            own,
            LAYERS[folder],
            LAYERS["kernels/micro"] if re.match(PER_TIER_BENCH, name) else "",
        ]
        for included in re.findall(rf'#include [<"]({PROJECT}\S+)[>"]', text):
            assert re.match("|".join(filter(None, allowed)), included), (
                f"{name} includes {included}"
            )


@pytest.mark.parametrize("folder", LAYERS)
def test_intrinsics_are_in_one_folder(folder):
    found = {name for name, text in sources(folder).items() if re.search(INTRINSIC, text)}
    assert bool(found) == (folder == "kernels/simd"), found


@pytest.mark.parametrize("folder", LIBRARY_FOLDERS)
def test_calls_to_the_operating_system_are_in_one_folder(folder):
    for name, text in sources(folder).items():
        if not re.match(r"dispatch/os/\w+/", name):
            headers = re.findall(r"#include <(\S+)>", text)
            assert [each for each in headers if not re.match(PORTABLE_HEADERS, each)] == [], name
            assert not re.search(OS_CALL, text), name


def test_the_librarys_includes_have_no_circle():
    """A header and its source count as one."""
    needs = {}
    for folder in LIBRARY_FOLDERS:
        for name, text in sources(folder).items():
            module = name.rsplit(".", 1)[0]
            needs.setdefault(module, set()).update(
                set(re.findall(r'#include "(\S+)\.h"', text)) - {module}
            )
    assert len(list(graphlib.TopologicalSorter(needs).static_order())) > 100


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / (target or page.name)).read_text()
        titles = [
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"(?m)^#+ (.*)", text)
        ]
        assert not anchor or anchor in titles, (target, anchor)


EXAMPLES = [
    *(
        pytest.param(language, block, id=page.name)
        for page in PAGES
        for language, block in re.findall(r"(?s)```(c|cpp)\n(.*?)```", page.read_text())
    ),
    *(
        pytest.param(path.suffix[1:], path.read_text(), id=path.name)
        for path in sorted(ROOT.glob("examples/*.c*"))
        if " Prints " in path.read_text()
    ),
]


@pytest.mark.parametrize(("language", "source"), EXAMPLES)
def test_an_example_prints_what_it_says(language, source, tmp_path):
    compiler = (
        ["cc", *STRICT_C, "-xc"]
        if language == "c"
        else ["c++", "-std=c++17", *STRICT_C[1:], "-pthread", "-xc++"]
    )
    library = ["-xnone", LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}"]
    run(*compiler, f"-I{ROOT}/include", "-", *library, "-o", tmp_path / "example", input=source)
    expected = re.findall(r"(?m)(?:/\*|//) Prints (.*?)(?: \*/)?$", source)
    assert run(tmp_path / "example", cwd=tmp_path).stdout.splitlines() == expected
