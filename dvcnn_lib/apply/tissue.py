"""Telling tissue from glass, in cells of the network's grid, from a coarse look at a tile."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dvcnn_lib.apply import regions
from dvcnn_lib.apply.formats.picture import Rectangle
from dvcnn_lib.apply.tiles import Tile
from dvcnn_lib.detection.maps import GRID

UM2_PER_MM2 = 1e6


class Tint(NamedTuple):
    """How far a cell's mean colour must be from glass, in levels of 255."""

    darkest_below: int  # its darkest channel
    spread_from: int  # its lightest channel less its darkest

    def found_in(self, cells: np.ndarray) -> np.ndarray:
        """Which of the (rows, columns, 3) cells have this tint or more."""
        is_dark = cells.min(axis=2) < self.darkest_below
        return is_dark & (np.ptp(cells, axis=2) >= self.spread_from)


FAINT = Tint(240, 5)  # what a lone nucleus gives its cell
STAINED = Tint(225, 10)


class Survey(NamedTuple):
    """What a coarse look at a tile shows."""

    worth_searching: np.ndarray  # (rows, columns) of cells that may hold a nucleus
    tissue_mm2: np.ndarray


def _cell_colours(tile: Tile) -> np.ndarray:
    """(rows + 2, columns + 2, 3): the tile's cells and a ring round them, black off the image."""
    image = tile.image
    start = tile.area.start // GRID - 1
    stop = np.ceil(tile.area.stop / GRID).astype(int) + 1
    on_image = Rectangle.between(np.maximum(start, 0), np.minimum(stop, np.ceil(image.size / GRID)))
    cells = image.picture.read(on_image, image.step * GRID, rough=True)
    left, top = on_image.start - start
    right, bottom = stop - on_image.stop
    return np.pad(cells, [(top, bottom), (left, right), (0, 0)])


def survey(tile: Tile) -> Survey:
    """Where the tile may hold nuclei, and its area of tissue within the region."""
    area, image = tile.area, tile.image
    cells = _cell_colours(tile)
    with_neighbours = sliding_window_view(FAINT.found_in(cells), (3, 3))

    lefts = np.arange(area.left, area.right, GRID)
    tops = np.arange(area.top, area.bottom, GRID)
    centres = (np.stack(np.meshgrid(lefts, tops), axis=-1) + GRID / 2) * image.step
    is_tissue = STAINED.found_in(cells[1:-1, 1:-1])
    widths = np.minimum(area.right - lefts, GRID)
    heights = np.minimum(area.bottom - tops, GRID)
    pixels = np.tensordot(
        np.outer(heights, widths) * is_tissue, regions.membership(tile.region, centres)
    )
    pixel_um2 = (image.step * image.mpp).prod()
    return Survey(np.asarray(with_neighbours.any(axis=(2, 3))), pixels * pixel_um2 / UM2_PER_MM2)
