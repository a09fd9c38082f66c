"""From finished tiles to tables of nuclei and a summary, a piece at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

import numpy as np
import pandas as pd

from dvcnn_lib.apply.inputs import Inputs
from dvcnn_lib.apply.progress import Progress
from dvcnn_lib.apply.tiles import Tile

_CHUNK = 100_000


@dataclass(frozen=True, eq=False)
class Results:
    """What a run found or classified."""

    inputs: Inputs
    classes: list[str]
    progress: Progress
    #: By image: each finished tile, with the positions of its points in `inputs.nuclei`.
    done: dict[str, list[tuple[Tile, np.ndarray]]]

    def _table(self, known: pd.DataFrame, p: np.ndarray) -> pd.DataFrame:
        scores = {
            f"p_{name}": p[:, i].astype(float).round(4) for i, name in enumerate(self.classes)
        }
        table = known.assign(**{"class": np.take(self.classes, p.argmax(axis=1))}, **scores)
        computed = set(table.columns.str.lower())
        for name, column in (
            self.inputs.extras.loc[known.index].items() if self.inputs.nuclei is not None else ()
        ):
            label = f"input_{name}".lower() if str(name).lower() in computed else str(name)
            while label in table:
                label = f"input_{label}"
            table[label] = column
        return table

    @cached_property
    def _probabilities(self) -> np.ndarray:
        """Of the given points, row for row. NaN where the pixels could not be read."""
        p = np.full((len(self.inputs.extras), len(self.classes)), np.nan, np.float32)
        for tile, rows in (pair for pairs in self.done.values() for pair in pairs):
            p[rows] = self.progress.result(tile)["p"]
        return p

    def _found(self, image: str) -> Iterator[pd.DataFrame]:
        count = 0
        for _, band in groupby(self.done[image], key=lambda pair: pair[0].box[1]):
            results = [self.progress.result(tile) for tile, _ in band]
            xy, p = (np.concatenate([result[key] for result in results]) for key in ("xy", "p"))
            order = np.lexsort(xy.T)  # from the top down, whatever the tiles were
            x, y = xy[order].round(2).T
            ids = np.arange(count, count := count + len(xy)) + 1
            yield self._table(pd.DataFrame({"image": image, "id": ids, "x": x, "y": y}), p[order])

    def _given(self, nuclei: pd.DataFrame, image: str | None) -> Iterator[pd.DataFrame]:
        parts = [
            rows
            for name in (self.done if image is None else [image])
            for _, rows in self.done[name]
        ]
        rows = np.sort(np.concatenate([np.empty(0, int), *parts]))
        for start in range(0, max(len(rows), 1), _CHUNK):
            chunk = rows[start : start + _CHUNK]
            yield self._table(
                nuclei.iloc[chunk][["image", "id", "x", "y"]], self._probabilities[chunk]
            )

    def tables(self, image: str | None = None) -> Iterator[pd.DataFrame]:
        """The prediction table of one image or of all, in one or more pieces."""
        if self.inputs.nuclei is not None:
            yield from self._given(self.inputs.nuclei, image)
        else:
            for name in self.done if image is None else [image]:
                yield from self._found(name)

    def summary(self) -> pd.DataFrame:
        """One row per image: counts, tissue area, densities, fractions, and what went wrong."""
        rows = []
        for image in dict.fromkeys([*self.done, *self.inputs.failures]):
            row: dict[str, object] = {"image": image}
            if image in self.done:
                counts, tissue = np.zeros(len(self.classes), int), 0.0
                for tile, _ in self.done[image]:
                    result = self.progress.result(tile)
                    counts += np.bincount(result["p"].argmax(axis=1), minlength=len(self.classes))
                    tissue += float(result["tissue"])
                area, total = tissue or np.nan, counts.sum()
                row |= {
                    "nuclei": total,
                    "tissue_mm2": round(tissue, 4),
                    "nuclei_per_mm2": round(total / area, 1),
                }
                for prefix, values in (
                    ("n", counts),
                    ("per_mm2", (counts / area).round(1)),
                    ("fraction", (counts / (total or np.nan)).round(4)),
                ):
                    row |= {
                        f"{prefix}_{name}": value
                        for name, value in zip(self.classes, values, strict=True)
                    }
            rows.append(row | {"error": self.inputs.failures.get(image, "")})
        summary = pd.DataFrame(rows)
        return summary.astype(
            {name: "Int64" for name in ("nuclei", *(f"n_{name}" for name in self.classes))}
        )
