"""Where the book's sources and committed records are."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent

#: A wheel carries the book inside the package. In a checkout it lies beside it.
ROOT = PACKAGE / "project" if (PACKAGE / "project").is_dir() else PACKAGE.parent
RESULTS = ROOT / "results"
