"""One colour per class, in every figure and export: Okabe and Ito's colour-blind-safe palette."""

from collections.abc import Iterable
from itertools import cycle

CLASS_COLOURS = {
    "epithelial": "#D55E00",
    "fibroblast": "#009E73",
    "inflammatory": "#0072B2",
    "others": "#F0E442",
}
PALETTE = (*CLASS_COLOURS.values(), "#56B4E9", "#E69F00", "#CC79A7", "#000000")


def colours(classes: Iterable[str]) -> dict[str, str]:
    """Each class's hex colour. The data set's classes keep theirs, and others take the rest."""
    fixed = {name: CLASS_COLOURS.get(name.lower()) for name in classes}
    spare = cycle(colour for colour in PALETTE if colour not in fixed.values())
    return {name: colour or next(spare) for name, colour in fixed.items()}
