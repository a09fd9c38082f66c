"""One colour per class, in every figure and export: Okabe and Ito's colour-blind-safe palette."""

from collections.abc import Iterable
from itertools import cycle

_FIXED = {
    "epithelial": "#D55E00",
    "fibroblast": "#009E73",
    "inflammatory": "#0072B2",
    "others": "#F0E442",
}
_PALETTE = (*_FIXED.values(), "#56B4E9", "#E69F00", "#CC79A7", "#000000")


def colours(classes: Iterable[str]) -> dict[str, str]:
    """Hex colours. The data set's classes keep theirs, and others take the rest in order."""
    classes = list(classes)
    taken = {_FIXED.get(name.lower()) for name in classes}
    spare = cycle(colour for colour in _PALETTE if colour not in taken)
    return {name: _FIXED.get(name.lower()) or next(spare) for name in classes}
