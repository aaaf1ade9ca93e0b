"""The shared libraries inside a host that loads and unloads them."""

import pytest
from builds import LIBRARY, NATIVE, ROOT, run


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    program = tmp_path_factory.mktemp("host") / "host"
    run(
        "cc", ROOT / "tests/consumers/host.c", f"-I{ROOT}/include", "-lm", "-pthread", "-o", program
    )
    return program


def test_the_library_unloads_and_leaves_no_thread(host):
    assert run(host, LIBRARY, "unload").stderr == ""


@pytest.mark.parametrize("scenario", ["callers", "fork", "rounding", "reload"])
def test_the_blas_adapter(host, scenario):
    assert run(host, NATIVE / "adapters/blas/liblanewise_blas.so", scenario).stderr == ""
