"""Building the book's site from executed notebooks."""

import shutil
import subprocess
import sys
from pathlib import Path

from dvcnn_lib.errors import InputError


def build(source: Path, out: Path) -> Path:
    """Build offline, with warnings as errors, into `out/html`. Returns the first page."""
    options = ["build", str(source), "--path-output", str(out), "--all", "-W", "-n", "--keep-going"]
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", *options]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise InputError(f"The book did not build:\n{result.stderr[-4000:]}")
    shutil.copytree(out / "_build" / "html", out / "html", dirs_exist_ok=True)
    shutil.rmtree(out / "_build")
    return out / "html" / "index.html"
