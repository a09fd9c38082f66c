"""The paper's Figs. 1 and 2, drawn from the shapes of a real Keras model."""

from typing import Any

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

_PLAIN, _MARKED = "#E8EEF4", "#FBE3C3"


def _shape(tensor: Any) -> str:
    return "×".join(map(str, tensor.shape[1:]))


def _box(ax: Axes, x: float, y: float, text: str, colour: str = _PLAIN) -> None:
    style = {"boxstyle": "round,pad=0.4", "facecolor": colour, "edgecolor": "#555555"}
    ax.text(x, y, text, ha="center", va="center", size=9, bbox=style, zorder=3)


def _arrow(ax: Axes, start: tuple[float, float], end: tuple[float, float]) -> None:
    ax.annotate(
        "",
        end,
        start,
        arrowprops={"arrowstyle": "-|>", "color": "#555555", "shrinkA": 0, "shrinkB": 0},
    )


def flowchart(dual: Any) -> None:
    """Fig. 1: both branches from patch to fused scores."""
    _, ax = plt.subplots(figsize=(7.5, 6.5))
    words = {"conv": "3×3 convolution, ReLU, norm.", "pool": "2×2 max pooling"}
    for x, branch in enumerate(layer for layer in dual.layers if hasattr(layer, "layers")):
        steps = [(f"{branch.name}: patch", branch.input, _PLAIN)]
        steps += [
            (words[s.name[:4]], s.output, _PLAIN)
            for s in branch.layers
            if s.name[:4] in words and s.name[4:].isdigit()
        ]
        steps += [
            ("multi-crop module", branch.get_layer("Z").output, _MARKED),
            ("dense, softmax", branch.output, _PLAIN),
        ]
        for y, (text, tensor, colour) in enumerate(steps):
            _box(ax, x, y, f"{text} → {_shape(tensor)}", colour)
            _arrow(ax, (x, y + 0.25), (x if y < len(steps) - 1 else 0.3 + 0.4 * x, y + 0.75))
    _box(ax, 0.5, len(steps), f"mean of the two branches' scores → {_shape(dual.output)}", _MARKED)
    ax.set(xlim=(-0.5, 1.5), ylim=(len(steps) + 0.5, -0.5), title="Fig. 1. The dual-view network")
    ax.axis("off")
    plt.show()


def multi_crop(branch: Any) -> None:
    """Fig. 2: the five regions of P, and what becomes of each."""
    _, ax = plt.subplots(figsize=(8, 4.3))
    crops = [layer for layer in branch.layers if layer.name.startswith("crop_")]
    for x, crop in enumerate(crops):
        name, cells = crop.name.removeprefix("crop_"), crop.input.shape[1]
        (top, left, side), unit = crop.box, 0.7 / cells
        for row in range(cells):
            for column in range(cells):
                colour = (
                    "#E69F00"
                    if top <= row < top + side and left <= column < left + side
                    else _PLAIN
                )
                ax.add_patch(
                    Rectangle(
                        (x - 0.35 + column * unit, row * unit),
                        unit,
                        unit,
                        facecolor=colour,
                        edgecolor="white",
                    )
                )
        ax.text(x, -0.06, f"{name}: {_shape(crop.output)}", ha="center")
        _arrow(ax, (x, 0.72), (x, 0.98))
        _box(
            ax,
            x,
            1.25,
            "3×3 convolution\nnorm., ReLU\naverage → "
            f"{_shape(branch.get_layer(f'F_{name}').output)}",
        )
        _arrow(ax, (x, 1.5), (2 + (x - 2) * 0.25, 1.95))
    _box(
        ax, 2, 2.08, f"Z: the five, concatenated → {_shape(branch.get_layer('Z').output)}", _MARKED
    )
    ax.set(
        xlim=(-0.5, 4.5),
        ylim=(2.3, -0.3),
        aspect="equal",
        title=f"Fig. 2. The multi-crop module of {branch.name}",
    )
    ax.axis("off")
    plt.show()
