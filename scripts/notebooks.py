"""Remake executed notebooks from their `.py` sources, on the real data.

    python scripts/notebooks.py [notebooks/NN_name.py ...]

It first brings the README's table up to date.
"""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient

from dvcnn_lib.data import sources
from dvcnn_lib.paths import ROOT
from dvcnn_lib.report import comparison


def remake(source: Path) -> None:
    """Execute a source into the notebook beside it. Hidden outputs, which name local paths, go."""
    notebook = jupytext.read(source)
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DVCNN_OUT"] = scratch
        client = NotebookClient(notebook, record_timing=False, coalesce_streams=True)
        client.skip_cells_with_tag = "nbval-skip"  # the batch job, which shows nothing in the book
        client.execute()
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.metadata.pop("lines_to_next_cell", None)
        if "remove-output" in cell.metadata.get("tags", []):
            cell.outputs = []
    notebook.metadata = {key: notebook.metadata[key] for key in ("kernelspec", "language_info")}
    nbformat.write(notebook, source.with_suffix(".ipynb"))


def main() -> None:
    """Remake the given notebooks, or all."""
    if sources.dataset().synthetic:
        raise SystemExit("Committed outputs come from the real data. Set DVCNN_DATA.")
    readme = ROOT / "README.md"
    table = comparison.headline().to_markdown(disable_numparse=True) + "\n"
    text = re.sub(r"\| Weighted F1.*\n(\|.*\n)+", table, readme.read_text(encoding="utf-8"))
    readme.write_text(text, encoding="utf-8")
    for source in [Path(name) for name in sys.argv[1:]] or sorted(ROOT.glob("notebooks/*.py")):
        start = time.perf_counter()
        remake(source)
        print(f"{source.name}: {time.perf_counter() - start:.0f} s", flush=True)


if __name__ == "__main__":
    main()
