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
PATCHES_AT_ONCE = 8192
TILES_AT_ONCE = 3  # one is being read, one is being surveyed, and one is in the network

_IN_PROGRESS = threading.Semaphore(TILES_AT_ONCE)  # bounds the memory of a worker with many threads
_READING = threading.Lock()  # the readers keep one open picture
_COMPUTING = threading.Lock()  # held until the maps are read, as the next call overwrites them
_LOADING = threading.Lock()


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
    return saved, runtime.compile_network(saved, reuses_output=True)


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
        parts.append(network(*views))
    return np.concatenate(parts)


def _given(tile: Tile, xy: np.ndarray, saved: store.Saved, network: runtime.Network) -> TileResult:
    """Classify the full-resolution points `xy`, and measure the tissue if that is wanted."""
    scaled = xy / tile.image.step
    reach = maps.REACH if saved.finds_nuclei else patches.WINDOW
    area = tile.image.surroundings(scaled, reach) if len(xy) else None
    with _READING:
        seen = tissue.view(tile) if tile.measures_tissue else None
        pixels = tile.image.read(area) if area else None

    result = _nothing(tile, saved)
    if area is not None and pixels is not None:
        with _COMPUTING:
            p = classify(pixels, scaled - area.start, saved, network).round(DECIMALS)
        outlines, is_usable = np.empty((len(xy), 0, 2)), np.ones(len(xy), bool)
        result = result._replace(xy=xy, p=p, outlines=outlines, is_usable=is_usable)
    if seen is None:
        return result
    is_spoilt, tissue_mm2, unusable_mm2 = tissue.survey(tile, seen)
    is_usable = ~is_spoilt[tissue.cells_at(tile, scaled)]
    return result._replace(is_usable=is_usable, tissue_mm2=tissue_mm2, unusable_mm2=unusable_mm2)


def _search(
    pixels: np.ndarray, saved: store.Saved, network: runtime.Network
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The positions, probabilities and outlines of the nuclei in an image at the model's scale."""
    logits = maps.compute(network, pixels, len(saved.classes))
    xy = maps.find(logits, saved.card["threshold"], saved.card["peak_cells"])
    return xy, maps.classify(logits, xy, saved.card["temperature"]), maps.outline(logits, xy)


def _find(tile: Tile, saved: store.Saved, network: runtime.Network) -> TileResult:
    """Find the nuclei in the tile's usable tissue."""
    with _READING:
        seen = tissue.view(tile)
    if seen is None:
        return _nothing(tile, saved)
    is_spoilt, tissue_mm2, unusable_mm2 = tissue.survey(tile, seen)
    with _COMPUTING:
        peaks, p, outlines = _search(seen.pixels, saved, network)

    image, start = tile.image, seen.area.start
    scaled = np.clip(peaks + start, EDGE_PX, image.size - EDGE_PX)
    xy = scaled * image.step
    is_on_tile = ((scaled >= tile.area.start) & (scaled < tile.area.stop)).all(axis=1)
    is_in_tissue = (seen.is_tinted & ~is_spoilt)[tissue.cells_at(tile, scaled)]
    counts = is_on_tile & is_in_tissue & regions.contains(tile.region, xy)
    return TileResult(
        xy=xy[counts],
        p=p[counts].round(DECIMALS),
        outlines=(outlines[counts] + start) * image.step,
        is_usable=np.ones(counts.sum(), bool),
        tissue_mm2=tissue_mm2,
        unusable_mm2=unusable_mm2,
    )


def _nothing(tile: Tile, saved: store.Saved) -> TileResult:
    """What a tile of plain glass gives."""
    corners = RAYS if tile.xy is None and saved.outlines_nuclei else 0
    no_area = np.full(len(regions.names(tile.region)), 0.0 if tile.measures_tissue else np.nan)
    return TileResult(
        xy=np.empty((0, 2)),
        p=np.empty((0, len(saved.classes))),
        outlines=np.empty((0, corners, 2)),
        is_usable=np.empty(0, bool),
        tissue_mm2=no_area,
        unusable_mm2=no_area,
    )


def analyse_tile(tile: Tile, model: ModelReference) -> TileResult | str:
    """The tile's nuclei, or why its pixels cannot be used."""
    with _IN_PROGRESS:
        with _LOADING:
            saved, network = _network(model)
        try:
            if tile.xy is None:
                return _find(tile, saved, network)
            return _given(tile, tile.xy, saved, network)
        except InputError as error:
            return str(error)
