import os
import sys

import pytest

pytest.register_assert_rewrite("builds")


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="also run the tests marked full")


def pytest_collection_modifyitems(config, items):
    applies = {
        "full": config.getoption("full"),
        "linux": sys.platform == "linux",
        "posix": os.name == "posix",
        "windows": os.name == "nt",
    }

    def is_wanted(item):
        return all(applies.get(mark.name, True) for mark in item.iter_markers())

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


def pytest_unconfigure(config):
    stats = config.pluginmanager.get_plugin("terminalreporter").stats
    passed, failed, errors = (len(stats.get(kind, [])) for kind in ("passed", "failed", "error"))
    print(f"{passed} passed, {failed + errors} failed")
    if tally := os.environ.get("LANEWISE_TALLY"):  # For ./dev, which fails if none ran at all.
        with open(tally, "a") as file:
            print(passed + failed + errors, file=file)
