"""Working through tiles, with each finished one on disk, so that a stopped run can continue."""

import hashlib
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from dvcnn_lib import cluster
from dvcnn_lib.apply.tiles import Result, Tile, work
from dvcnn_lib.files import atomic, digest
from dvcnn_lib.models import store


def _stamp(path: Path | None) -> list[str | int] | None:
    return [str(path), path.stat().st_size, path.stat().st_mtime_ns] if path else None


class Progress:
    """A folder of tile results, each named after everything that decides it."""

    def __init__(self, folder: Path, model: str | Path, region: Any) -> None:
        self.folder = folder
        self.model = model if model in store.SHIPPED else store.locate(model)
        self._stamps = [_stamp(store.locate(model) / name) for name in ("card.json", "weights.npz")]
        self._region = None if region is None else hashlib.sha256(region.wkb).hexdigest()

    def _path(self, tile: Tile) -> Path:
        points = None if tile.xy is None else hashlib.sha256(tile.xy.tobytes()).hexdigest()
        source = _stamp(getattr(tile.picture, "path", None))
        identity = [
            self._stamps,
            source,
            tile.mpp.tolist(),
            tile.box,
            points,
            self._region,
            tile.measure,
        ]
        return self.folder / f"{digest(identity)}.npz"

    def run(self, tiles: Sequence[Tile], scheduler: str | None) -> dict[Tile, str]:
        """Do the tiles that are not done yet. Returns the unreadable ones, with the reason."""
        todo = [(tile, path) for tile in tiles if not (path := self._path(tile)).exists()]
        results = cluster.each(
            partial(work, model=self.model), [tile for tile, _ in todo], scheduler
        )
        failed = {}
        for number, result in tqdm(
            results,
            total=len(tiles),
            initial=len(tiles) - len(todo),
            unit="tile",
            delay=2,
            smoothing=0,
        ):
            tile, path = todo[number]
            if isinstance(result, str):
                failed[tile] = result
            else:
                with atomic(path) as scratch:
                    np.savez(
                        scratch, xy=result["xy"], p=result["p"].round(4), tissue=result["tissue"]
                    )
        return failed

    def result(self, tile: Tile) -> Result:
        """What a finished tile gave."""
        with np.load(self._path(tile)) as file:
            return dict(file)

    def clear(self) -> None:
        """Forget the tiles, once the outputs are whole."""
        shutil.rmtree(self.folder, ignore_errors=True)
