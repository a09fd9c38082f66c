"""Telling tissue from glass, in cells of the network's grid."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image

from dvcnn_lib.apply import flaws, regions
from dvcnn_lib.apply.appearance import FAINT, on_white_glass
from dvcnn_lib.apply.formats.picture import Rectangle
from dvcnn_lib.apply.tiles import Tile
from dvcnn_lib.detection.maps import GRID, REACH

UM2_PER_MM2 = 1e6


class View(NamedTuple):
    """The part of a tile that is not plain glass, with its surroundings."""

    area: Rectangle  # in the model's pixels
    pixels: np.ndarray  # (height, width, 3)
    is_tinted: np.ndarray  # (rows, columns) of the tile's cells: it, or one beside it, is


class Survey(NamedTuple):
    """What a tile shows."""

    is_spoilt: np.ndarray  # (rows, columns) of its cells: ink, or tissue that is out of focus
    tissue_mm2: np.ndarray  # usable tissue, in each part of the region
    unusable_mm2: np.ndarray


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


def view(tile: Tile) -> View | None:
    """Read what a coarse look shows to be worth it. None if the tile is all glass."""
    colours = on_white_glass(_cell_colours(tile), tile.image.look().glass)
    is_tinted = np.asarray(sliding_window_view(FAINT.found_in(colours), (3, 3)).any(axis=(2, 3)))
    if not is_tinted.any():
        return None
    corners = np.argwhere(is_tinted)[:, ::-1] * GRID + tile.area.start
    area = tile.image.surroundings(corners, REACH)
    return View(area, tile.image.read(area), is_tinted)


def cells_at(tile: Tile, xy: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows and the columns of the tile's cells that are nearest to (N, 2) scaled points."""
    on_tile = np.clip(xy, tile.area.start, tile.area.stop - 1) - tile.area.start
    columns, rows = (on_tile // GRID).astype(int).T
    return rows, columns


def _mm2(tile: Tile, is_marked: np.ndarray) -> np.ndarray:
    """The area of the marked cells in each part of the tile's region."""
    image = tile.image
    corners = np.argwhere(is_marked)[:, ::-1] * GRID + tile.area.start
    sizes = np.minimum(tile.area.stop - corners, GRID)
    is_in = regions.membership(tile.region, (corners + sizes / 2) * image.step)
    return sizes.prod(axis=1) @ is_in * (image.step * image.mpp).prod() / UM2_PER_MM2


def survey(tile: Tile, seen: View) -> Survey:
    """Measure the tissue in what was `seen` of a tile."""
    pixels = Image.fromarray(seen.pixels)
    look = tile.image.look()
    colours = on_white_glass(np.asarray(pixels.reduce(GRID)), look.glass)
    has_stain = look.stained.found_in(colours)
    bare_ink, unusable = flaws.find(pixels, colours, has_stain)

    rows, columns = np.nonzero(seen.is_tinted)
    across, down = (tile.area.start - seen.area.start) // GRID
    masks = np.stack([has_stain, bare_ink | unusable, unusable])
    on_tile = np.zeros((len(masks), *seen.is_tinted.shape), bool)
    on_tile[:, rows, columns] = masks[:, rows + down, columns + across]
    is_stained, is_spoilt, is_unusable = on_tile
    return Survey(
        is_spoilt, _mm2(tile, is_stained & ~is_spoilt), _mm2(tile, is_stained & is_unusable)
    )
