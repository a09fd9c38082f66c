"""Figures made from the data set's pixels."""

from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from dvcnn_lib.data.colours import colours
from dvcnn_lib.report.charts import WIDTH_IN

CREDIT = "Images: CRCHistoPhenotypes (Sirinukunwattana et al. 2016)"


def sign(figure: Figure, title: str, synthetic: bool) -> Figure:
    """Title a figure, and say beneath it where its pixels are from."""
    figure.suptitle(f"SYNTHETIC STAND-IN. {title}" if synthetic else title)
    figure.supxlabel("Generated images, not tissue" if synthetic else CREDIT, size=11, color="0.35")
    return figure


def tissue(ax: Axes, image: np.ndarray, nuclei: pd.DataFrame, column: str, title: str) -> None:
    """Draw an image with a dot at the `x` and `y` of each nucleus, coloured by `column`."""
    height, width, _ = image.shape
    ax.imshow(image, extent=(0, width, height, 0))
    for name, colour in colours(sorted(nuclei[column].unique())).items():
        own = nuclei[nuclei[column] == name]
        ax.scatter(own.x, own.y, 16, colour, edgecolors="black", linewidths=0.4, label=name)
    ax.set(title=title, xlabel="x (px)", ylabel="y (px)", xlim=(0, width), ylim=(height, 0))
    if len(nuclei):
        is_alone = len(ax.figure.axes) == 1  # and so is wide enough for two columns
        ax.legend(
            loc="upper center",
            bbox_to_anchor=(0.5, -0.1 if is_alone else -0.25),
            ncols=2 if is_alone else 1,
            handletextpad=0,
            markerscale=2,
        )


def gallery(
    rows: Mapping[str, Sequence[np.ndarray] | np.ndarray], captions: Sequence[Sequence[str]] = ()
) -> Figure:
    """A titled row of patches for each entry, with a caption beneath each patch if given.

    A patch is (side, side, 3) pixels, or a (side, side) map, which is drawn in grey.
    """
    columns = max(len(patches) for patches in rows.values())
    row_height = WIDTH_IN / columns + (0.55 if captions else 0.3)
    size = (WIDTH_IN, 0.7 + row_height * len(rows))
    figure, axes = plt.subplots(
        len(rows), columns, figsize=size, squeeze=False, layout="constrained"
    )
    for ax in axes.flat:
        ax.set(xticks=[], yticks=[], frame_on=False)
    for row, (name, patches) in enumerate(rows.items()):
        axes[row, 0].set_title(name, loc="left")
        for column, patch in enumerate(patches):
            axes[row, column].imshow(patch, cmap="gray", interpolation="nearest")
            if captions:
                axes[row, column].set_xlabel(captions[row][column], size=11)
    return figure
