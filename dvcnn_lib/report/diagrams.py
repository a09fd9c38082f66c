"""The method in pictures: on a real nucleus, and from the shapes of a real Keras model."""

import re
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from dvcnn_lib.data.colours import colours
from dvcnn_lib.data.crc import CLASSES, Dataset
from dvcnn_lib.models.architecture import GLOBAL, LOCAL, regions
from dvcnn_lib.report import example, pictures
from dvcnn_lib.report.charts import WIDTH_IN

PLAIN, MARKED, LINE = "#E8EEF4", "#FBE3C3", "#555555"
SURROUNDINGS_PX = 100  # of tissue on each side of the nucleus
CELL_PX = 4  # a cell of P stands for this many pixels, after two poolings
LAYER_WORDS = {"conv": "convolution, ReLU, norm.", "pool": "max pooling"}


def class_bars(ax: Axes, probabilities: np.ndarray, title: str = "") -> None:
    """Draw one nucleus's (classes,) probabilities as bars in the classes' colours."""
    names = list(CLASSES)
    sns.barplot(x=probabilities, y=names, hue=names, palette=colours(names), saturation=1, ax=ax)
    for bars in ax.containers:
        ax.bar_label(bars, fmt="%.2f", padding=3)  # type: ignore[arg-type]
    ax.set(title=title, xlim=(0, 1.15), xticks=[0, 0.5, 1], xlabel="probability")


def in_tissue(ax: Axes, data: Dataset) -> None:
    """Draw the tissue round the example nucleus, with its labels and a frame for each view."""
    ((_, x, y, _),) = example.nucleus(data).to_numpy()
    own = data.nuclei[data.nuclei.image == example.IMAGE]
    pictures.tissue(ax, data.images[example.IMAGE], own, "label", "")
    for side in (LOCAL, GLOBAL):
        corner = (int(x) - side // 2, int(y) - side // 2)
        ax.add_patch(Rectangle(corner, side, side, fill=False, color="black", linewidth=1.5))
    ax.set_xlim(x - SURROUNDINGS_PX, x + SURROUNDINGS_PX)
    ax.set_ylim(y + SURROUNDINGS_PX, y - SURROUNDINGS_PX)
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), handletextpad=0, markerscale=2)


def _patch(ax: Axes, patch: np.ndarray, caption: str) -> None:
    """Draw a patch at the same scale, whatever its size."""
    half = len(patch) / 2
    ax.imshow(patch, interpolation="nearest", extent=(-half, half, half, -half))
    ax.set(xlim=(-GLOBAL / 2, GLOBAL / 2), ylim=(GLOBAL / 2, -GLOBAL / 2), xlabel=caption)
    ax.set(xticks=[], yticks=[], frame_on=False)


def overview(data: Dataset, probabilities: np.ndarray) -> Figure:
    """From tissue to the (classes,) `probabilities` of the example nucleus, in four steps."""
    figure = plt.figure(figsize=(WIDTH_IN, 9), layout="constrained")
    steps: Any = figure.subfigures(4, height_ratios=[3.2, 1.9, 1.7, 2])
    titles = [
        "1. Nuclei of four classes. Which is the framed one?",
        "2. Two views of it, each for a network of its own",
        "3. Each network reads five crops of its feature map",
        "4. The mean of the two networks is the answer",
    ]
    for step, title in zip(steps, titles, strict=True):
        step.suptitle(title, x=0.01, ha="left", weight="bold", size=12)

    tissue = steps[0].subplots()
    in_tissue(tissue, data)
    tissue.axis("off")

    (local,), (global_,) = example.views(data)
    left, right = steps[1].subplots(ncols=2)
    _patch(left, local, f"local, {LOCAL} px")
    _patch(right, global_, f"global, {GLOBAL} px")

    words = ("top left", "top right", "bottom left", "bottom right", "whole")
    squares = regions(GLOBAL // CELL_PX).values()
    for ax, word, square in zip(steps[2].subplots(ncols=5), words, squares, strict=True):
        y, x, side = np.multiply(square, CELL_PX)
        opacity = np.full((GLOBAL, GLOBAL), 50, np.uint8)
        opacity[y : y + side, x : x + side] = 255
        _patch(ax, np.dstack([global_, opacity]), word)
        ax.xaxis.label.set_size(11)

    class_bars(steps[3].subplots(), probabilities)
    return pictures.sign(figure, "", data.synthetic)


def _box(ax: Axes, x: float, y: float, words: str, tensor: Any, colour: str) -> None:
    shape = " × ".join(map(str, tensor.shape[1:]))
    style = {"boxstyle": "round,pad=0.3", "facecolor": colour, "edgecolor": LINE}
    ax.text(x, y, f"{words}\n{shape}", ha="center", va="center", size=11, bbox=style, zorder=3)


def _steps(branch: Any) -> list[tuple[str, Any, str]]:
    """The words, the output and the colour of each box of a branch."""
    steps = [(f"{branch.name}: the patch", branch.input, PLAIN)]
    for layer in branch.layers:
        in_trunk = re.fullmatch(r"(conv|pool)\d+", layer.name)
        if in_trunk:
            steps.append((LAYER_WORDS[in_trunk[1]], layer.output, PLAIN))
    steps.append(("multi-crop module", branch.get_layer("Z").output, MARKED))
    steps.append(("dense, softmax", branch.output, PLAIN))
    return steps


def flowchart(dual: Any) -> Figure:
    """The paper's Fig. 1, of a Keras `dual`: each step with the shape of what it gives."""
    figure, ax = plt.subplots(figsize=(WIDTH_IN, 7.5), layout="constrained")
    arrow = {"arrowstyle": "-|>", "color": LINE, "shrinkA": 0, "shrinkB": 0}
    for x, name in enumerate(("local-mc", "global-mc")):
        steps = _steps(dual.get_layer(name))
        for y, (words, tensor, colour) in enumerate(steps):
            _box(ax, x, y, words, tensor, colour)
            to_x = x if y < len(steps) - 1 else 0.35 + 0.3 * x
            ax.annotate("", (to_x, y + 0.68), (x, y + 0.3), arrowprops=arrow)
    _box(ax, 0.5, len(steps), "mean of the two branches", dual.output, MARKED)
    ax.set(xlim=(-0.5, 1.5), ylim=(len(steps) + 0.5, -0.5), title="The dual-view network")
    ax.axis("off")
    return figure
