"""The code, libraries and hardware that are running, for a record or a model's card."""

import platform
import subprocess
from importlib import import_module
from importlib.metadata import version
from typing import Any

import keras

from dvcnn_lib.models import hardware
from dvcnn_lib.paths import ROOT


def _commit() -> str | None:
    if not (ROOT / ".git").exists():
        return None
    describe = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--abbrev=40"]
    return subprocess.run(describe, capture_output=True, text=True, check=False).stdout.strip()


def provenance() -> dict[str, Any]:
    """The commit, back end, precision, versions and hardware, ready for JSON."""
    backend = keras.backend.backend()
    versions = {"python": platform.python_version(), "scikit-learn": version("scikit-learn")}
    for library in ("keras", backend, "numpy"):
        versions[library] = import_module(library).__version__
    return {
        "commit": _commit(),
        "backend": backend,
        "precision": hardware.fast_precision(),
        "versions": versions,
        "hardware": hardware.describe(),
    }
