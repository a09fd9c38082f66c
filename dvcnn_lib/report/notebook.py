"""What every chapter needs: its set-up, its data, and showing text, tables and pictures."""

import io
import os
import sys
from importlib import import_module

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from IPython.display import Image, Markdown, display
from matplotlib_inline.backend_inline import set_matplotlib_formats

from dvcnn_lib.data import sources
from dvcnn_lib.data.crc import Dataset
from dvcnn_lib.report import tables
from dvcnn_lib.report.charts import WIDTH_IN

STYLE = {
    "figure.figsize": (WIDTH_IN, 3.5),
    "figure.dpi": 100,
    "figure.constrained_layout.use": True,
    "figure.titlesize": 13,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
STDERR = 2  # its file descriptor


def _import_keras_quietly() -> None:
    """TensorFlow writes notices to the terminal as it loads, and no setting stops them."""
    terminal = os.dup(STDERR)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), STDERR)
            import_module("keras").distribution.list_devices()
    finally:
        os.dup2(terminal, STDERR)
        os.close(terminal)


def set_up(needs_data: bool = True, needs_keras: bool = False) -> None:
    """Style the figures, and load Keras if it is needed. In Colab, also fetch the data set."""
    sns.set_theme(style="ticks", rc=STYLE)
    set_matplotlib_formats("retina")
    if needs_keras:
        _import_keras_quietly()
    if needs_data and "google.colab" in sys.modules and not os.getenv("DVCNN_DATA"):
        sources.verify(download=True, mirror=True)


def load_data(path: str | None = None) -> Dataset:
    """The data set, with a notice on the page if it is the stand-in."""
    data = sources.dataset(path)
    if data.synthetic:
        say(
            "> **Synthetic stand-in.** The data set was not found, so the pictures and numbers "
            "that this page makes from images are of generated ellipses, whatever the text beside "
            "them says. `dvcnn data --download` fetches the real data."
        )
    return data


def say(text: str) -> None:
    """Show a sentence whose numbers were just computed."""
    display(Markdown(text))


def show(table: pd.DataFrame | pd.Series) -> None:
    """Show a table, in a form that Jupyter, Colab and the book all render alike."""
    say(table.to_markdown(disable_numparse=True))


def show_scores(comparison: pd.DataFrame) -> None:
    """Show what `compare` gives, as a table for each metric."""
    for _, own in comparison.groupby("metric", sort=False):
        show(tables.as_text(own))


def show_photo() -> None:
    """Show the current figure as a JPEG, which for tissue is a tenth of a PNG's size."""
    jpeg = io.BytesIO()
    plt.savefig(jpeg, format="jpeg", dpi=200, pil_kwargs={"quality": 80})
    plt.close()
    display(Image(jpeg.getvalue(), retina=True))
