"""What every chapter needs: its set-up, its data, and showing text and tables."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import Markdown, display

from dvcnn_lib.data import sources
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.errors import InputError
from dvcnn_lib.experiments import records
from dvcnn_lib.report import tables, verdict
from dvcnn_lib.report.scores import NOT_RUN

_IPYTHON_NAMES = {"In", "Out", "exit", "quit", "get_ipython", "open"}


def set_up(needs_data: bool = True) -> None:
    """Style the figures. In Colab, also fetch the data set's public copy."""
    plt.rcParams.update({"figure.dpi": 90, "figure.constrained_layout.use": True, "font.size": 10})
    plt.rcParams.update(
        {"axes.spines.top": False, "axes.spines.right": False, "legend.frameon": False}
    )
    if needs_data and "google.colab" in sys.modules and not os.getenv("DVCNN_DATA"):
        sources.verify(download=True, mirror=True)


def say(text: str) -> None:
    """Show a sentence whose numbers were just computed."""
    display(Markdown(text))


def show(table: pd.DataFrame | pd.Series) -> None:
    """Show a table, in a form that Jupyter, Colab and the book all render alike."""
    say(table.to_markdown(disable_numparse=True))


def load_data(path: str | None = None) -> Dataset:
    """The data set, with a notice on the page if it is the stand-in."""
    data = sources.dataset(path)
    if data.synthetic:
        say(
            "> **Synthetic stand-in.** The data set was not found, so the pictures and "
            "numbers that "
            "this page makes from images are of generated ellipses, whatever the text beside them "
            "says. `dvcnn data --download` fetches the real data."
        )
    return data


def check_parameters(names: Iterable[str], known: Iterable[str]) -> None:
    """Stop if papermill injected a name that is not a parameter. It would only warn."""
    known = list(known)
    if unknown := sorted(
        n for n in set(names) - {*known, *_IPYTHON_NAMES} if not n.startswith("_")
    ):
        raise InputError(
            f"Unknown parameter {', '.join(unknown)}. The parameters are: {', '.join(known)}."
        )


def output_folder(out: str | Path | None, profile: str) -> Path:
    """`out`, or else DVCNN_OUT, or else `runs/<profile>`."""
    return Path(str(out or os.getenv("DVCNN_OUT") or f"runs/{profile}")).expanduser().resolve()


def show_this_run(experiment: str) -> None:
    """In a book that `dvcnn reproduce` builds, show its own runs of `experiment`."""
    if (folder := os.getenv("DVCNN_THIS_RUN")) and (runs := records.find(Path(folder), experiment)):
        say("**The runs made for this copy of the book**, beside the committed ones.")
        show(tables.this_run(runs))


def show_own_verdict() -> None:
    """In such a book, judge its own runs too. Shortened ones get no verdict, and are listed."""
    if not (folder := os.getenv("DVCNN_THIS_RUN")):
        return
    own = verdict.table(Path(folder))
    if (own == NOT_RUN).all(axis=None):
        show_this_run("four-class")
    else:
        say("**The same verdict, from the runs made for this copy of the book alone.**")
        show(own)
