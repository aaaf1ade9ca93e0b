import os

import pytest

pytest.register_assert_rewrite("builds")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked full")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("full"):
        config.hook.pytest_deselected(items=[x for x in items if x.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors = (len(stats.get(kind, [])) for kind in ("passed", "failed", "error"))
    print(f"{passed} passed, {failed + errors} failed")
    if tally := os.environ.get("LANEWISE_TALLY"):  # For ./dev, which fails if none ran at all.
        with open(tally, "a") as file:
            print(passed + failed + errors, file=file)
