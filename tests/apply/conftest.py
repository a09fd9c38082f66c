import logging

import pytest


@pytest.fixture(autouse=True)
def _messages_reach_caplog(monkeypatch):
    """The command line takes the logger over, and a test before this one may have run it."""
    monkeypatch.setattr(logging.getLogger("dvcnn"), "propagate", True)
    monkeypatch.setattr(logging.getLogger("dvcnn"), "handlers", [])
