"""Building the book's site from executed notebooks."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from dvcnn_lib.errors import InputError


def build(source: Path, out: Path) -> Path:
    """Build offline, with warnings as errors, into `out/html`. Returns the first page."""
    with tempfile.TemporaryDirectory() as scratch:
        options = [
            "build",
            str(source),
            "--path-output",
            scratch,
            "--all",
            "-W",
            "-n",
            "--keep-going",
        ]
        command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()", *options]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode:
            raise InputError(f"The book did not build:\n{result.stderr[-4000:]}")
        shutil.copytree(Path(scratch, "_build", "html"), out / "html", dirs_exist_ok=True)
    return out / "html" / "index.html"
