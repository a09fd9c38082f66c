"""Finding ink and blur, in cells of the network's grid.

A cell is judged by a square of cells round it, which lies within the network's reach. So the
verdict does not depend on the tiles.
"""

from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from dvcnn_lib.apply.appearance import density, extremes
from dvcnn_lib.detection.maps import GRID

WINDOW_CELLS = 7  # 56 µm; a smaller flaw is not looked for
MOST = 0.6  # of a window's cells

SHRINKS = (2, 4)  # the second is for blur so strong that only noise is left at the first
BLURRED_BELOW = 0.35  # fine detail over coarse detail; a blur of 1.5 µm leaves about 0.3

# Haematoxylin and eosin absorb green most. Blue and green inks absorb red most.
INK_RED_RATIO = 1.35  # of the optical densities
INK_RED_EXCESS = 0.3
BLACK_INK_BELOW = 40  # of 255
DEEP_COLOUR = 0.7  # optical density
FEATURELESS_BELOW = 0.2  # coarse detail, in levels of 255
TEXTURED_FROM = 0.6


class Flaws(NamedTuple):
    """(rows, columns) masks of cells. None is in both."""

    bare_ink: np.ndarray  # with no tissue to be seen under it
    unusable: np.ndarray  # tissue that is out of focus or under ink


def _details(green: Image.Image, shrink: int) -> tuple[np.ndarray, np.ndarray]:
    """How much each cell varies over about 3 and about 7 pixels of the shrunken picture."""
    pixels = np.asarray(green.reduce(shrink), np.float32)
    smooth = ndimage.uniform_filter(pixels, 3)
    smoother = ndimage.uniform_filter(smooth, 7)
    fine, coarse = (Image.fromarray(abs(band)) for band in (pixels - smooth, smooth - smoother))
    return np.asarray(fine.reduce(GRID // shrink)), np.asarray(coarse.reduce(GRID // shrink))


def _is_usual(is_marked: np.ndarray) -> np.ndarray:
    """Where most cells of a window are marked."""
    return ndimage.uniform_filter(is_marked.astype(float), WINDOW_CELLS, mode="constant") > MOST


def _patches(is_marked: np.ndarray) -> np.ndarray:
    """The large patches of marked cells, with their holes filled and their edges kept."""
    inside = _is_usual(is_marked)
    return inside | (is_marked & ndimage.maximum_filter(inside, WINDOW_CELLS))


def find(pixels: Image.Image, colours: np.ndarray, is_stained: np.ndarray) -> Flaws:
    """The flaws of a picture at the model's scale.

    `colours` (rows, columns, 3) are its cells' as on white glass, and `is_stained` marks those
    that have the tint of tissue.
    """
    green_channel = pixels.getchannel("G")
    details = [_details(green_channel, shrink) for shrink in SHRINKS]
    is_soft = np.any([fine < BLURRED_BELOW * coarse for fine, coarse in details], axis=0)
    _, texture = details[0]

    densities = density(colours)
    red, green, _ = np.moveaxis(densities, -1, 0)
    is_blue_or_green = (red > INK_RED_RATIO * green) | (red > green + INK_RED_EXCESS)
    darkest, lightest = extremes(colours)
    is_black = (lightest < BLACK_INK_BELOW) & (darkest > lightest - BLACK_INK_BELOW / 2)
    is_paint = (extremes(densities)[1] > DEEP_COLOUR) & (texture < FEATURELESS_BELOW)
    ink = _patches((is_blue_or_green & is_stained) | is_black)
    ink |= ndimage.maximum_filter(_patches(is_paint), 3)  # its rim is not featureless

    under_ink = ink & _patches(ink & (texture >= TEXTURED_FROM))
    return Flaws(ink & ~under_ink, under_ink | (_patches(is_soft & is_stained & ~ink) & ~ink))
