"""Keeping each finished tile on disk, so that a stopped run can continue."""

import hashlib
import shutil
import zipfile
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from dvcnn_lib import cluster
from dvcnn_lib.apply import inference
from dvcnn_lib.apply.formats.picture import version
from dvcnn_lib.apply.inference import ModelReference, TileResult
from dvcnn_lib.apply.tiles import Tile
from dvcnn_lib.files import atomic, digest

QUIET_SECONDS = 2  # before a progress bar appears


class TileCache:
    """A folder of one run's tile results, each named after everything that decides it."""

    def __init__(self, folder: Path, model: ModelReference) -> None:
        self.folder = folder
        self.model = model
        self._paths: dict[Tile, Path] = {}

    def _name(self, tile: Tile) -> str:
        picture = tile.image.picture
        identity = {
            "model": self.model.digest,
            "region": None if tile.region is None else tile.region.digest,
            "file": picture.path and [str(picture.path), version(picture.path), picture.scene],
            "mpp": tile.image.mpp.tolist(),
            "area": tile.area,
            "points": None if tile.xy is None else hashlib.sha256(tile.xy.tobytes()).hexdigest(),
            "tissue": tile.measures_tissue,
        }
        return f"{digest(identity)}.npz"

    def _has(self, tile: Tile) -> bool:
        """Whether the tile's result is there and whole. A power cut can leave an empty file."""
        try:
            self.result(tile)
        except (OSError, EOFError, ValueError, KeyError, zipfile.BadZipFile):
            return False
        return True

    def result(self, tile: Tile) -> TileResult:
        """What a finished tile gave."""
        with self._paths[tile].open("rb") as file, np.load(file) as arrays:
            return TileResult(*(arrays[field] for field in TileResult._fields))

    def fill(self, tiles: Sequence[Tile], scheduler: str | None) -> dict[Tile, str]:
        """Analyse the tiles that are not done yet. Returns the unreadable ones, with the reason."""
        self._paths = {tile: self.folder / self._name(tile) for tile in tiles}
        to_do = [tile for tile in tiles if not self._has(tile)]
        analyse = partial(inference.analyse_tile, model=self.model)
        outcomes = cluster.each(analyse, to_do, scheduler, threads=inference.TILES_AT_ONCE)
        done = len(tiles) - len(to_do)
        progress = tqdm(
            outcomes, total=len(tiles), initial=done, unit="tile", delay=QUIET_SECONDS, smoothing=0
        )
        unreadable = {}
        with closing(outcomes):  # so that an error here stops the other threads, too
            for number, outcome in progress:
                tile = to_do[number]
                if isinstance(outcome, str):
                    unreadable[tile] = outcome
                    continue
                with atomic(self._paths[tile]) as scratch:
                    np.savez(scratch, **outcome._asdict())
        return unreadable

    def clear(self) -> None:
        """Forget the tiles, once the outputs are whole."""
        shutil.rmtree(self.folder, ignore_errors=True)
