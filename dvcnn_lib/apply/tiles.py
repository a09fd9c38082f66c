"""Cutting an image into tiles, and the work on one tile, which may happen on another machine.

Tiles lie on the image scaled to the model's resolution. Each is read with all the surroundings
that can change its result, so no result depends on where the seams are.
"""

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dvcnn_lib.apply.formats.picture import Box, Picture
from dvcnn_lib.apply.inputs import Subject
from dvcnn_lib.data import patches
from dvcnn_lib.detection import maps
from dvcnn_lib.detection.maps import GRID
from dvcnn_lib.errors import InputError
from dvcnn_lib.models import runtime, store
from dvcnn_lib.models.architecture import GLOBAL, LOCAL

TILE = 2048  # a multiple of GRID
_BATCH = 64
_ONE_AT_A_TIME = threading.Lock()  # the network uses every core, and this bounds a worker's memory

Result = dict[str, np.ndarray]  # xy (N, 2) at full resolution, p (N, classes), tissue in mm²


@dataclass(frozen=True, eq=False)
class Tile:
    """A piece of work."""

    picture: Picture
    mpp: np.ndarray
    step: np.ndarray  # full-resolution pixels per pixel of the model
    box: Box
    xy: np.ndarray | None = None  # the points to classify; None to find the nuclei
    region: Any = None  # a Shapely geometry outside which nothing counts
    measure: bool = True  # whether the area of tissue is wanted


def step_for(subject: Subject, model_mpp: float) -> np.ndarray:
    """The scaling to a model's resolution, to 9 binary digits. Within 2% of it, there is none."""
    fraction, exponent = np.frexp(model_mpp / subject.mpp)
    step = np.ldexp(np.round(fraction * 512) / 512, exponent)
    return np.where(abs(step - 1) < 0.02, 1.0, step)


def plan(
    subject: Subject,
    model_mpp: float,
    xy: np.ndarray | None,
    region: Any,
    measure: bool,
    side: int = TILE,
) -> Iterator[tuple[Tile, np.ndarray]]:
    """The tiles that have work, row by row, each with the numbers of its points."""
    picture, step = subject.picture, step_for(subject, model_mpp)
    size = picture.scaled_size(step)
    measure = measure or xy is None  # finding nuclei surveys the tissue anyway
    owned: dict[tuple[int, int], np.ndarray] = {}
    if xy is not None and len(xy):
        cells = (np.clip(xy / step, 0, size - 1) // side).astype(int)
        order = np.lexsort(cells.T)
        for rows in np.split(order, np.flatnonzero(np.diff(cells[order], axis=0).any(axis=1)) + 1):
            owned[tuple(cells[rows[0]])] = rows
    for top in range(0, size[1], side):
        for left in range(0, size[0], side):
            rows = owned.get((left // side, top // side), np.empty(0, int))
            box = left, top, min(left + side, int(size[0])), min(top + side, int(size[1]))
            if len(rows) or (measure and _wanted(np.tile(step, 2) * box, picture, region)):
                yield (
                    Tile(
                        picture,
                        subject.mpp,
                        step,
                        box,
                        None if xy is None else xy[rows],
                        region,
                        measure,
                    ),
                    rows,
                )


def _wanted(box: np.ndarray, picture: Picture, region: Any) -> bool:
    if picture.bounds and not (
        (box[:2] < picture.bounds[2:]).all() and (box[2:] > picture.bounds[:2]).all()
    ):
        return False
    if region is None:
        return True
    import shapely

    return bool(region.intersects(shapely.box(*box)))


def inside(region: Any, xy: np.ndarray) -> np.ndarray:
    """Which points lie in `region`. All do if it is None."""
    if region is None:
        return np.ones(xy.shape[:-1], bool)
    import shapely

    shapely.prepare(region)
    return shapely.intersects_xy(region, xy[..., 0], xy[..., 1])


def _survey(tile: Tile) -> tuple[np.ndarray, float]:
    """Which 16 px cells of the tile may hold a nucleus, and its area of tissue in mm²."""
    box = np.array(tile.box).reshape(2, 2)
    first, last = box[0] // GRID, -(-box[1] // GRID)
    start, stop = (
        np.maximum(first - 1, 0),
        np.minimum(last + 1, -(-tile.picture.scaled_size(tile.step) // GRID)),
    )
    coarse = tile.picture.read((*start, *stop), tile.step * GRID, smooth=False)
    coarse = np.pad(
        coarse, [*zip((start - first + 1)[::-1], (last + 1 - stop)[::-1], strict=True), (0, 0)]
    )
    darkest, colour = coarse.min(axis=2), np.ptp(coarse, axis=2)
    # A lone nucleus tints its cell faintly, so anything tinted is searched, with its neighbours.
    search = sliding_window_view((darkest < 240) & (colour >= 5), (3, 3)).any(axis=(2, 3))
    x, y = (np.arange(a, b, GRID) for a, b in box.T)
    counted = inside(tile.region, (np.stack(np.meshgrid(x, y), axis=-1) + GRID / 2) * tile.step)
    tissue = ((darkest < 225) & (colour >= 10))[1:-1, 1:-1] & counted
    pixels = np.minimum(box[1, 1] - y, GRID) @ tissue @ np.minimum(box[1, 0] - x, GRID)
    return np.asarray(search), float(pixels * (tile.step * tile.mpp).prod() / 1e6)


def surroundings(tile: Tile, xy: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
    """The scaled pixels within `reach` of the scaled points `xy`, and the corner they start at."""
    size = tile.picture.scaled_size(tile.step)
    start = np.maximum((xy.min(axis=0) - reach) // GRID * GRID, 0).astype(int)
    stop = np.minimum(((xy.max(axis=0) + reach) // GRID + 1) * GRID, size).astype(int)
    return tile.picture.read((*start, *stop), tile.step), start


@lru_cache(maxsize=1)
def _network(folder: Path, modified: int) -> tuple[store.Saved, runtime.Network]:
    saved = store.load(folder)
    return saved, runtime.compile_network(saved)


def classify(
    pixels: np.ndarray, xy: np.ndarray, saved: store.Saved, network: runtime.Network
) -> np.ndarray:
    """(N, classes) probabilities at `xy`, in an image at the model's scale."""
    if saved.finds_nuclei:
        return maps.classify(maps.compute(network, pixels), xy, saved.card["temperature"])
    parts = []
    for start in range(0, len(xy), 8192):
        views = patches.views(patches.cut(pixels, xy[start : start + 8192]), [LOCAL, GLOBAL])
        parts.append(patches.classify_in_batches(network, views, _BATCH))
    return np.concatenate(parts)


def _find(tile: Tile, search: np.ndarray, saved: store.Saved, network: runtime.Network) -> Result:
    cells = np.argwhere(search)[:, ::-1] * GRID + tile.box[:2]
    pixels, corner = surroundings(tile, cells, maps.REACH)
    output = maps.compute(network, pixels)
    local = maps.find(output, saved.card["threshold"])
    xy = np.minimum(local + corner, tile.picture.scaled_size(tile.step) - 0.25).clip(0.25)
    keep = ((xy >= tile.box[:2]) & (xy < tile.box[2:])).all(axis=1)
    column, row = ((xy[keep] - tile.box[:2]) // GRID).astype(int).T
    keep[keep] = search[row, column] & inside(tile.region, xy[keep] * tile.step)
    return {
        "xy": xy[keep] * tile.step,
        "p": maps.classify(output, local[keep], saved.card["temperature"]),
    }


def work(tile: Tile, model: str | Path) -> Result | str:
    """The tile's nuclei, or why its pixels cannot be read."""
    with _ONE_AT_A_TIME:
        folder = store.locate(model)
        saved, network = _network(folder, (folder / "card.json").stat().st_mtime_ns)
        result = {"xy": np.empty((0, 2)), "p": np.empty((0, len(saved.classes)))}
        try:
            search, tissue = _survey(tile) if tile.measure else (np.empty(0), np.nan)
            if tile.xy is None and search.any():
                result = _find(tile, search, saved, network)
            elif tile.xy is not None and len(tile.xy):
                xy = tile.xy / tile.step
                pixels, corner = surroundings(
                    tile, xy, maps.REACH if saved.finds_nuclei else patches.WINDOW
                )
                result = {"xy": tile.xy, "p": classify(pixels, xy - corner, saved, network)}
        except (InputError, OSError) as error:
            return str(error)
        return result | {"tissue": np.array(tissue)}
