"""The third step: cut each image into tiles.

Tiles lie on the image scaled to the model's resolution. Each is read with all the surroundings
that can change its result, so no result depends on where the seams are.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dvcnn_lib.apply import appearance, regions
from dvcnn_lib.apply.formats.picture import Picture, Rectangle
from dvcnn_lib.detection.maps import GRID
from dvcnn_lib.errors import InputError

TILE_PX = 2048  # a multiple of GRID
STEP_BITS = 9  # a step with few binary digits scales every tile in exactly the same way
STEP_TOLERANCE = 0.03  # an image this near to needing no scaling, or only halving, gets just that


@dataclass(frozen=True, eq=False)
class ScaledImage:
    """A picture as a model sees it."""

    picture: Picture
    mpp: np.ndarray  # µm per full-resolution pixel, across and down
    step: np.ndarray  # full-resolution pixels per pixel of the model, across and down

    @classmethod
    def for_model(cls, picture: Picture, mpp: np.ndarray, model_mpp: float) -> "ScaledImage":
        """Scaled from its own `mpp` to the model's."""
        fraction, exponent = np.frexp(model_mpp / mpp)
        step = np.ldexp(np.round(fraction * 2**STEP_BITS), exponent - STEP_BITS)
        halvings = 2 ** np.maximum(np.round(np.log2(step)), 0)
        is_near = abs(step / halvings - 1) < STEP_TOLERANCE
        return cls(picture, mpp, np.where(is_near, halvings, step))

    @property
    def size(self) -> np.ndarray:
        """Width and height in the model's pixels."""
        return self.picture.scaled_size(self.step)

    def surroundings(self, xy: np.ndarray, reach: int) -> Rectangle:
        """All within `reach` of the (N, 2) scaled points `xy`, out to the network's grid."""
        start = (xy.min(axis=0) - reach) // GRID * GRID
        stop = (xy.max(axis=0) + reach) // GRID * GRID + GRID
        return Rectangle.between(np.maximum(start, 0), np.minimum(stop, self.size))

    @cached_property
    def _appearance(self) -> appearance.Appearance:
        return appearance.of(self.picture, self.step)

    def look(self) -> appearance.Appearance:
        """Its glass and its stain. Every reading asks, so one that is not H&E is refused here."""
        if self._appearance.objection:
            raise InputError(self._appearance.objection)
        return self._appearance

    def read(self, area: Rectangle) -> np.ndarray:
        """The (height, width, 3) uint8 pixels of `area`, which is in the model's pixels."""
        glass = self.look().glass
        return appearance.without_padding(self.picture.read(area, self.step), glass)


@dataclass(frozen=True, eq=False)
class Tile:
    """A square of an image that one worker reads and classifies, with all that it needs."""

    image: ScaledImage
    area: Rectangle  # in the model's pixels
    xy: np.ndarray | None  # (N, 2) full-resolution points to classify; None to find the nuclei
    rows: np.ndarray  # (N,) their rows in the table of given nuclei
    region: regions.Region
    measures_tissue: bool


def rows_by_tile(
    image: ScaledImage, xy: np.ndarray, side: int
) -> dict[tuple[int, int], np.ndarray]:
    """The numbers of the full-resolution points `xy` in each tile, by the tile's left and top."""
    if not len(xy):
        return {}
    corners = (np.clip(xy / image.step, 0, image.size - 1) // side).astype(int) * side
    order = np.lexsort(corners.T)
    changes = np.flatnonzero(np.diff(corners[order], axis=0).any(axis=1)) + 1
    return {tuple(corners[rows[0]].tolist()): rows for rows in np.split(order, changes)}


def _may_hold_tissue(image: ScaledImage, area: Rectangle, region: regions.Region) -> bool:
    start, stop = area.start * image.step, area.stop * image.step
    bounds = image.picture.bounds
    is_scanned = bounds is None or ((start < bounds.stop) & (stop > bounds.start)).all()
    return bool(is_scanned) and regions.touches(region, start, stop)


def _squares(image: ScaledImage) -> Iterator[Rectangle]:
    return Rectangle.between(np.zeros(2), image.size).pieces(TILE_PX)


def plan_search(image: ScaledImage, region: regions.Region) -> list[Tile]:
    """The tiles in which to find nuclei, row by row."""
    areas = [area for area in _squares(image) if _may_hold_tissue(image, area, region)]
    return [Tile(image, area, None, np.empty(0, int), region, True) for area in areas]


def plan_points(
    image: ScaledImage,
    xy: np.ndarray,
    rows: np.ndarray,
    region: regions.Region,
    measures_tissue: bool,
) -> list[Tile]:
    """The tiles that hold the points `xy`, which are `rows` of the nuclei, or tissue to measure."""
    by_tile = rows_by_tile(image, xy, TILE_PX)
    tiles = []
    for area in _squares(image):
        own = by_tile.get((area.left, area.top), np.empty(0, int))
        if len(own) or (measures_tissue and _may_hold_tissue(image, area, region)):
            tiles.append(Tile(image, area, xy[own], rows[own], region, measures_tissue))
    return tiles
