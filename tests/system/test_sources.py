"""The layers of docs/architecture.md, and the manual's C examples and links."""

import re

import pytest
from builds import NATIVE, ROOT, run
from test_install import STRICT_C

TABLES = r"kernels/\w*table\.h"
# What each folder may include of the project, besides itself.
LAYERS = {
    "include": "",
    "kernels/simd": TABLES,
    "kernels/micro": f"{TABLES}|kernels/simd/",
    "kernels/ops": f"{TABLES}|lanewise/",
    "dispatch": f"{TABLES}|lanewise/|kernels/ops/",
    "reference": "lanewise/",
    "bench": "lanewise/|reference/",
    "cli": "lanewise/|reference/|bench/",
    "adapters/blas": "lanewise/",
    "adapters/onnxruntime": "lanewise/",
    "adapters/python": "lanewise/",
}
PER_TIER_BENCH = r"bench/(probe|peers/xsimd)_(kernels\.cpp|table\.h)"
PROJECT = r"(?:lanewise|kernels|dispatch|reference|bench|cli|adapters|tests)/"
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / (target or page.name)).read_text()
        titles = [
            re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"(?m)^#+ (.*)", text)
        ]
        assert not anchor or anchor in titles, (target, anchor)


@pytest.mark.parametrize(
    "source",
    [
        pytest.param(block, id=page.name)
        for page in PAGES
        for block in re.findall(r"(?s)```c\n(.*?)```", page.read_text())
    ],
)
def test_a_c_example_prints_what_it_says(source, tmp_path):
    library = [NATIVE / "dispatch/liblanewise.so", f"-Wl,-rpath,{NATIVE}/dispatch"]
    run(
        "cc",
        *STRICT_C,
        f"-I{ROOT}/include",
        "-xc",
        "-",
        "-xnone",
        *library,
        "-o",
        tmp_path / "example",
        input=source,
    )
    assert run(tmp_path / "example", cwd=tmp_path).stdout.splitlines() == re.findall(
        r"/\* Prints (.*) \*/", source
    )
