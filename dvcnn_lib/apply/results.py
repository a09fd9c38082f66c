"""From finished tiles to tables of nuclei, a piece at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd
import shapely

from dvcnn_lib.apply import regions
from dvcnn_lib.apply.formats import outlines
from dvcnn_lib.apply.formats.tables import AREA, GEOMETRY, REGION
from dvcnn_lib.apply.inference import DECIMALS, TileResult
from dvcnn_lib.apply.nuclei import Nuclei
from dvcnn_lib.apply.tiles import ScaledImage, Tile

CHUNK_ROWS = 20_000
INPUT_PREFIX = "input_"  # for a column of the user's that has a computed name
AREA_DECIMALS = 2  # of µm²
MPP_DECIMALS = 6


def _with_classes(known: pd.DataFrame, p: np.ndarray, classes: list[str]) -> pd.DataFrame:
    """`known` with the likeliest class, and a column for each of the (N, classes) `p`."""
    table = known.copy()
    table["class"] = np.take(classes, p.argmax(axis=1))
    for number, name in enumerate(classes):
        table[f"p_{name}"] = p[:, number].astype(float).round(DECIMALS)
    return table


def _with_extras(table: pd.DataFrame, extras: pd.DataFrame) -> pd.DataFrame:
    computed = {*table.columns.str.lower(), GEOMETRY}
    names: list[str] = []
    for name in extras:
        if name.lower() in computed:
            name = INPUT_PREFIX + name.lower()
        while name in names:
            name = INPUT_PREFIX + name
        names.append(name)
    return pd.concat([table, extras.set_axis(names, axis=1)], axis=1)


def _chunks(rows: np.ndarray) -> list[np.ndarray]:
    """`rows` in one or more pieces, whose outlines and text take little memory."""
    return np.array_split(rows, 1 + len(rows) // CHUNK_ROWS)


def _corners(result: TileResult, image: ScaledImage) -> np.ndarray:
    """(N, K, 2): the outlines of found nuclei as they are written, cut at the image's edge."""
    return np.clip(result.outlines.astype(float), 0, image.picture.size).round(outlines.DECIMALS)


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a run found or classified. It may not fit in memory, so it is read in pieces."""

    model: str  # its name and version
    classes: list[str]
    scaled: dict[str, ScaledImage]
    regions: dict[str, regions.Parts]  # by image; empty if whole images count
    tiles: dict[str, list[Tile]]  # the finished ones of each image
    result_of: Callable[[Tile], TileResult]
    given: Nuclei | None  # None if the nuclei were found
    has_outlines: bool
    failures: dict[str, str]  # what could not be read, by image

    @property
    def images(self) -> list[str]:
        """The names of all the images, with the unreadable ones last."""
        return list(dict.fromkeys([*self.tiles, *self.failures]))

    def mpp(self, image: str) -> float:
        """µm per pixel. Of pixels that are not square, the side of a square of their area."""
        return round(float(np.sqrt(self.scaled[image].mpp.prod())), MPP_DECIMALS)

    def tables(self, image: str | None = None, geometry: bool = False) -> Iterator[pd.DataFrame]:
        """The prediction table of one image or of all, in one or more pieces.

        With `geometry`, a last column of that name has each nucleus's outline, or None.
        """
        images = list(self.tiles) if image is None else [image]
        if self.given is not None:
            yield from self._classified(self.given, images, geometry)
        else:
            for name in images:
                yield from self._found(name, geometry)

    def areas_px2(self, tile: Tile, result: TileResult) -> np.ndarray:
        """(N,) areas of a tile's nuclei, which are NaN for those without an outline."""
        if not self.has_outlines or not len(result.xy):
            return np.full(len(result.xy), np.nan)
        if self.given is not None:
            return np.asarray(shapely.area(self.given.outlines[tile.rows]))
        return outlines.areas(_corners(result, tile.image))

    def _table(
        self, known: pd.DataFrame, xy: np.ndarray, p: np.ndarray, areas_px2: np.ndarray
    ) -> pd.DataFrame:
        """All the computed columns of the nuclei whose image, id, x and y are `known`."""
        mpp = np.zeros(len(known))
        region = np.full(len(known), "", object)
        for image, rows in known.groupby("image").indices.items():
            mpp[rows] = self.mpp(str(image))
            parts = self.regions.get(str(image))
            part = regions.membership(parts, xy[rows]).argmax(axis=1)
            region[rows] = np.array(regions.names(parts), object)[part]

        table = _with_classes(known, p, self.classes)
        if self.has_outlines:
            table[AREA] = (areas_px2 * mpp**2).round(AREA_DECIMALS)
        if self.regions:
            table[REGION] = region
        return table.assign(mpp=mpp, model=self.model)

    def _found(self, image: str, geometry: bool) -> Iterator[pd.DataFrame]:
        """By rows of tiles. Nuclei are numbered from the top, whatever the tiles."""
        count = 0
        for _, band in groupby(self.tiles[image], lambda tile: tile.area.top):
            results = [result for result in map(self.result_of, band) if len(result.xy)]
            if not results:
                continue
            xy = np.concatenate([result.xy for result in results])
            p = np.concatenate([result.p for result in results])
            corners = np.concatenate([_corners(result, self.scaled[image]) for result in results])
            for rows in _chunks(np.lexsort(xy.T)):
                yield self._numbered(image, count, xy[rows], p[rows], corners[rows], geometry)
                count += len(rows)
        if not count:
            xy, p = np.empty((0, 2)), np.empty((0, len(self.classes)))
            yield self._numbered(image, count, xy, p, np.empty((0, 0, 2)), geometry)

    def _numbered(
        self,
        image: str,
        count: int,
        xy: np.ndarray,
        p: np.ndarray,
        corners: np.ndarray,
        geometry: bool,
    ) -> pd.DataFrame:
        """The table of found nuclei that follow the image's first `count`."""
        x, y = xy.round(outlines.DECIMALS).T
        known = pd.DataFrame({"image": image, "id": count + 1 + np.arange(len(xy)), "x": x, "y": y})
        table = self._table(known, xy, p, outlines.areas(corners))
        if geometry:
            table[GEOMETRY] = outlines.from_corners(corners)
        return table

    @cached_property
    def _given_probabilities(self) -> np.ndarray:
        """(N, classes), row for row of the given nuclei."""
        assert self.given is not None
        p = np.full((len(self.given.table), len(self.classes)), np.nan, np.float32)
        for tiles in self.tiles.values():
            for tile in tiles:
                p[tile.rows] = self.result_of(tile).p
        return p

    def _classified(
        self, given: Nuclei, images: list[str], geometry: bool
    ) -> Iterator[pd.DataFrame]:
        parts = [tile.rows for image in images for tile in self.tiles[image]]
        for rows in _chunks(np.sort(np.concatenate([np.empty(0, int), *parts]))):
            known = given.table.iloc[rows][["image", "id", "x", "y"]]
            xy = known[["x", "y"]].to_numpy(float)
            areas_px2 = shapely.area(given.outlines[rows])
            table = self._table(known, xy, self._given_probabilities[rows], areas_px2)
            table = _with_extras(table, given.extras.iloc[rows])
            if geometry:
                table[GEOMETRY] = given.outlines[rows]
            yield table
