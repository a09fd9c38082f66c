"""From finished tiles to tables of nuclei and a summary, a piece at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd

from dvcnn_lib.apply.inference import DECIMALS, TileResult
from dvcnn_lib.apply.nuclei import Nuclei
from dvcnn_lib.apply.tiles import Tile

CHUNK_ROWS = 100_000
INPUT_PREFIX = "input_"  # for a column of the user's that has a computed name


def prediction_table(known: pd.DataFrame, p: np.ndarray, classes: list[str]) -> pd.DataFrame:
    """`known` with the likeliest class, and a column for each of the (N, classes) `p`."""
    table = known.copy()
    table["class"] = np.take(classes, p.argmax(axis=1))
    for number, name in enumerate(classes):
        table[f"p_{name}"] = p[:, number].astype(float).round(DECIMALS)
    return table


def _with_extras(table: pd.DataFrame, extras: pd.DataFrame) -> pd.DataFrame:
    computed = set(table.columns.str.lower())
    names: list[str] = []
    for name in extras:
        if name.lower() in computed:
            name = INPUT_PREFIX + name.lower()
        while name in names:
            name = INPUT_PREFIX + name
        names.append(name)
    return pd.concat([table, extras.set_axis(names, axis=1)], axis=1)


@dataclass(frozen=True, eq=False)
class Predictions:
    """What a run found or classified. It may not fit in memory, so it is read in pieces."""

    classes: list[str]
    tiles: dict[str, list[Tile]]  # the finished ones of each image
    result_of: Callable[[Tile], TileResult]
    given: Nuclei | None  # None if the nuclei were found
    failures: dict[str, str]  # what could not be read, by image

    @property
    def images(self) -> list[str]:
        """The names of all the images, with the unreadable ones last."""
        return list(dict.fromkeys([*self.tiles, *self.failures]))

    def tables(self, image: str | None = None) -> Iterator[pd.DataFrame]:
        """The prediction table of one image or of all, in one or more pieces."""
        images = list(self.tiles) if image is None else [image]
        if self.given is not None:
            yield from self._classified(self.given, images)
        else:
            for name in images:
                yield from self._found(name)

    def _found(self, image: str) -> Iterator[pd.DataFrame]:
        """A piece for each row of tiles. Nuclei are numbered from the top, whatever the tiles."""
        count = 0
        bands = [list(band) for _, band in groupby(self.tiles[image], lambda tile: tile.area.top)]
        for band in bands or [[]]:  # an image without tiles still has its empty table
            results = [self.result_of(tile) for tile in band]
            xy = np.concatenate([np.empty((0, 2)), *(result.xy for result in results)])
            p = np.concatenate(
                [np.empty((0, len(self.classes))), *(result.p for result in results)]
            )
            order = np.lexsort(xy.T)
            x, y = xy[order].round(2).T
            ids = count + 1 + np.arange(len(xy))
            count += len(xy)
            known = pd.DataFrame({"image": image, "id": ids, "x": x, "y": y})
            yield prediction_table(known, p[order], self.classes)

    @cached_property
    def _given_probabilities(self) -> np.ndarray:
        """(N, classes), row for row of the given nuclei."""
        assert self.given is not None
        p = np.full((len(self.given.table), len(self.classes)), np.nan, np.float32)
        for tiles in self.tiles.values():
            for tile in tiles:
                p[tile.rows] = self.result_of(tile).p
        return p

    def _classified(self, given: Nuclei, images: list[str]) -> Iterator[pd.DataFrame]:
        parts = [tile.rows for image in images for tile in self.tiles[image]]
        rows = np.sort(np.concatenate([np.empty(0, int), *parts]))
        for chunk in np.array_split(rows, 1 + len(rows) // CHUNK_ROWS):
            known = given.table.iloc[chunk][["image", "id", "x", "y"]]
            table = prediction_table(known, self._given_probabilities[chunk], self.classes)
            yield _with_extras(table, given.extras.iloc[chunk])

    def _measures(self, image: str) -> dict[str, float]:
        counts = np.zeros(len(self.classes), int)
        tissue_mm2 = 0.0
        for tile in self.tiles[image]:
            result = self.result_of(tile)
            counts += np.bincount(result.p.argmax(axis=1), minlength=len(self.classes))
            tissue_mm2 += result.tissue_mm2.sum()
        total = counts.sum()
        densities = counts / (tissue_mm2 or np.nan)
        fractions = counts / (total or np.nan)
        return {
            "nuclei": total,
            "tissue_mm2": round(tissue_mm2, 4),
            "nuclei_per_mm2": round(total / (tissue_mm2 or np.nan), 1),
            **self._by_class("n", counts),
            **self._by_class("per_mm2", densities.round(1)),
            **self._by_class("fraction", fractions.round(4)),
        }

    def _by_class(self, prefix: str, values: np.ndarray) -> dict[str, float]:
        return {f"{prefix}_{name}": value for name, value in zip(self.classes, values, strict=True)}

    @cached_property
    def summary(self) -> pd.DataFrame:
        """One row per image: counts, tissue area, densities, fractions, and what went wrong."""
        rows = []
        for image in self.images:
            measures = self._measures(image) if image in self.tiles else {}
            rows.append({"image": image, **measures, "error": self.failures.get(image, "")})
        counts = ["nuclei", *(f"n_{name}" for name in self.classes)]
        return pd.DataFrame(rows).astype(dict.fromkeys(counts, "Int64"))
