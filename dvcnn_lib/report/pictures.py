"""Figures made from the data set's pixels."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from dvcnn_lib.data.colours import colours

CREDIT = "Images: CRCHistoPhenotypes (Sirinukunwattana et al. 2016)"


def finish(title: str, synthetic: bool) -> None:
    """Title the current figure, say where its pixels are from, and show it."""
    plt.suptitle(f"SYNTHETIC STAND-IN. {title}" if synthetic else title)
    plt.gcf().supxlabel("Generated images, not tissue" if synthetic else CREDIT, size=8)
    plt.show()


def tissue(ax: Axes, image: np.ndarray, nuclei: pd.DataFrame, column: str, title: str) -> None:
    """An image with a dot on each nucleus, coloured by `column`."""
    height, width, _ = image.shape
    ax.imshow(image, extent=(0, width, height, 0))
    for name, colour in colours(sorted(nuclei[column].unique())).items():
        own = nuclei[nuclei[column] == name]
        ax.scatter(own.x, own.y, 20, colour, edgecolors="black", linewidths=0.5, label=name)
    ax.set(title=title, xlabel="x (px)", ylabel="y (px)", xlim=(0, width), ylim=(height, 0))
    if len(nuclei):
        ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=2, fontsize=9)


def gallery(rows: dict[str, np.ndarray], captions: Sequence[Sequence[str]] = ()) -> np.ndarray:
    """A labelled row of patches for each entry. Returns the grid of axes."""
    columns = max(map(len, rows.values()))
    size = (1 + 0.8 * columns, 0.7 + (1.05 if captions else 0.8) * len(rows))
    _, axes = plt.subplots(len(rows), columns, figsize=size, squeeze=False)
    for ax in axes.flat:
        ax.set(xticks=[], yticks=[], frame_on=False)
    for r, (name, patches) in enumerate(rows.items()):
        axes[r, 0].set_ylabel(name, rotation=0, ha="right", va="center")
        for c, patch in enumerate(patches):
            axes[r, c].imshow(patch, interpolation="nearest")
            axes[r, c].set_title(captions[r][c] if captions else "", size=7, pad=2)
    return axes
