"""Released programs keep working."""

import re
import shutil

import abi
import pytest
from builds import LANEWISE, run_json


def test_the_abi_is_as_recorded(tmp_path):
    current = abi.describe(abi.HEADERS, tmp_path)
    assert abi.breaks(current, tmp_path) == []
    # What is not recorded would not be protected.
    for facts in (
        abi.constants,
        abi.members,
        lambda text: set(re.findall(r"symbol name='(\w+)'", text)),
    ):
        assert facts(current) == facts(abi.RECORD.read_text()) != set(), "run ./dev interface"


@pytest.mark.parametrize(
    ("header", "old", "new", "is_a_break"),
    [
        ("dense.h", "} lw_dense_desc;", "int64_t later; } lw_dense_desc;", False),
        ("base.h", "LW_C_END\n\n#endif", "LW_API int lw_later(void);\nLW_C_END\n#endif", False),
        ("dense.h", "  const float* scale;", "int64_t early; const float* scale;", True),
        ("dense.h", "* bias;", "* offset;", True),
        ("window.h", "} lw_window;", "int64_t later; } lw_window;", True),
        ("matmul.h", "float beta;", "int32_t beta;", True),
        ("conv.h", "LW_CONV_DIRECT = 1", "LW_CONV_DIRECT = 3", True),
        ("context.h", "lw_context_threads(", "lw_context_workers(", True),
        ("saved.h", "void* memory, size_t size);", "void* memory);", True),
    ],
)
def test_a_planted_change_is_judged_rightly(tmp_path, header, old, new, is_a_break):
    path = shutil.copytree(abi.HEADERS, tmp_path / "include") / "lanewise" / header
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    assert bool(abi.breaks(abi.describe(tmp_path / "include", tmp_path), tmp_path)) == is_a_break


def test_the_headers_know_the_version():
    numbers = re.findall(
        r"#define LW_VERSION_\w+ (\d+)", (abi.HEADERS / "lanewise/base.h").read_text()
    )
    assert ".".join(numbers) == run_json(LANEWISE, "check", "--quick", "--json")["version"]
