"""The fourth step: the work on one tile, which may happen on another machine."""

import threading
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dvcnn_lib.apply import regions, tissue
from dvcnn_lib.apply.tiles import Tile
from dvcnn_lib.data import patches
from dvcnn_lib.detection import maps
from dvcnn_lib.errors import InputError
from dvcnn_lib.models import runtime, store
from dvcnn_lib.models.architecture import GLOBAL, LOCAL, RAYS

DECIMALS = 4  # of a probability
EDGE_PX = 0.25  # a found nucleus lies at least this far inside its image
BATCH_SIZE = 64
PATCHES_AT_ONCE = 8192

_ONE_AT_A_TIME = threading.Lock()  # the network uses every core, and this bounds a worker's memory


class ModelReference(NamedTuple):
    """Where a worker finds a model, and how it knows that it has the right one."""

    location: str | Path  # a shipped model's name, or an absolute folder
    digest: str

    @classmethod
    def to(cls, model: str | Path, saved: store.Saved) -> "ModelReference":
        """For `saved`, which was loaded from `model`."""
        return cls(model if model in store.SHIPPED else store.locate(model), saved.digest)


class TileResult(NamedTuple):
    """The nuclei of one tile."""

    xy: np.ndarray  # (N, 2) at full resolution
    p: np.ndarray  # (N, classes)
    outlines: np.ndarray  # (N, K, 2) vertices at full resolution; K is 0 if there are none
    is_usable: np.ndarray  # (N,) False for a given nucleus in unusable tissue, which is not counted
    tissue_mm2: np.ndarray  # usable tissue, for each of the region's names; NaN if not measured
    unusable_mm2: np.ndarray  # tissue that is out of focus or under ink, likewise


@lru_cache(maxsize=1)
def _network(model: ModelReference) -> tuple[store.Saved, runtime.Network]:
    saved = store.load(model.location)
    if saved.digest != model.digest:
        raise InputError(
            f"The model {model.location} has changed since the command started, or is another one "
            "on a worker. Give every machine the same, and run the command again."
        )
    return saved, runtime.compile_network(saved)


def classify(
    pixels: np.ndarray, xy: np.ndarray, saved: store.Saved, network: runtime.Network
) -> np.ndarray:
    """(N, classes) probabilities at the (N, 2) points `xy` of an image at the model's scale."""
    if saved.finds_nuclei:
        logits = maps.compute(network, pixels, len(saved.classes))
        return maps.classify(logits, xy, saved.card["temperature"])
    parts = []
    for start in range(0, len(xy), PATCHES_AT_ONCE):
        windows = patches.cut(pixels, xy[start : start + PATCHES_AT_ONCE])
        views = patches.views(windows, [LOCAL, GLOBAL])
        parts.append(patches.classify_in_batches(network, views, BATCH_SIZE))
    return np.concatenate(parts)


def _classify_given(
    tile: Tile, xy: np.ndarray, saved: store.Saved, network: runtime.Network
) -> np.ndarray:
    scaled = xy / tile.image.step
    area = tile.image.surroundings(scaled, maps.REACH if saved.finds_nuclei else patches.WINDOW)
    return classify(tile.image.read(area), scaled - area.start, saved, network)


def _find(
    tile: Tile, worth_searching: np.ndarray, saved: store.Saved, network: runtime.Network
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The full-resolution positions, probabilities and outlines of the tile's own nuclei."""
    image = tile.image
    cell_corners = np.argwhere(worth_searching)[:, ::-1] * maps.GRID + tile.area.start
    area = image.surroundings(cell_corners, maps.REACH)
    logits = maps.compute(network, image.read(area), len(saved.classes))
    peaks = maps.find(logits, saved.card["threshold"], saved.card["peak_cells"])
    scaled = np.clip(peaks + area.start, EDGE_PX, image.size - EDGE_PX)

    is_on_tile = ((scaled >= tile.area.start) & (scaled < tile.area.stop)).all(axis=1)
    peaks, scaled = peaks[is_on_tile], scaled[is_on_tile]
    column, row = ((scaled - tile.area.start) // maps.GRID).astype(int).T
    xy = scaled * image.step
    counts = worth_searching[row, column] & regions.contains(tile.region, xy)
    p = maps.classify(logits, peaks[counts], saved.card["temperature"])
    return xy[counts], p, (maps.outline(logits, peaks[counts]) + area.start) * image.step


def _nuclei_of(tile: Tile, saved: store.Saved, network: runtime.Network) -> TileResult:
    survey = tissue.survey(tile) if tile.measures_tissue else None
    xy, p = np.empty((0, 2)), np.empty((0, len(saved.classes)))
    outlines = np.empty(
        (len(tile.rows), RAYS if tile.xy is None and saved.outlines_nuclei else 0, 2)
    )
    if tile.xy is not None and len(tile.xy):
        xy, p = tile.xy, _classify_given(tile, tile.xy, saved, network)
    elif tile.xy is None and survey and survey.worth_searching.any():
        xy, p, outlines = _find(tile, survey.worth_searching, saved, network)
    tissue_mm2 = survey.tissue_mm2 if survey else np.full(len(regions.names(tile.region)), np.nan)
    is_usable = np.ones(len(xy), bool)
    return TileResult(xy, p.round(DECIMALS), outlines, is_usable, tissue_mm2, 0 * tissue_mm2)


def analyse_tile(tile: Tile, model: ModelReference) -> TileResult | str:
    """The tile's nuclei, or why its pixels cannot be read."""
    with _ONE_AT_A_TIME:
        saved, network = _network(model)
        try:
            return _nuclei_of(tile, saved, network)
        except InputError as error:
            return str(error)
