"""Notebook cells tagged `data` are compared with their committed outputs only on the real data."""

import os
import tempfile

import pytest

from dvcnn_lib.data import sources

NOTICE = (
    "No data set (DVCNN_DATA): notebook cells that depend on it run on a synthetic stand-in and "
    "are not compared, and tests that need it are skipped."
)
COHORTS_NOTICE = "No cohorts (DVCNN_COHORTS): the study chapter runs on a synthetic stand-in."


def pytest_configure(config):
    scratch = tempfile.TemporaryDirectory()
    config.add_cleanup(scratch.cleanup)
    os.environ["DVCNN_OUT"] = scratch.name  # so the training notebook really trains


def pytest_collection_modifyitems(items):
    for item in items if sources.locate() is None else ():
        if hasattr(item, "cell") and "data" in item.cell.metadata.get("tags", []):
            item.options["check"] = False


def pytest_terminal_summary(terminalreporter):
    if sources.locate() is None:
        terminalreporter.write_line(NOTICE, yellow=True)
    if not os.getenv("DVCNN_COHORTS"):
        terminalreporter.write_line(COHORTS_NOTICE, yellow=True)


@pytest.fixture(scope="session")
def real():
    if sources.locate() is None:
        pytest.skip("needs the data set")
    return sources.dataset()
