"""Assembling images into a pyramidal TIFF: a slide whose contents are known."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from dvcnn_lib.files import atomic

_TILE, _GLASS = 256, (243, 243, 243)
Piece = tuple[np.ndarray, int, int]  # pixels, left, top


def _tiles(pieces: Sequence[Piece], size: tuple[int, int], factor: int) -> Iterator[Any]:
    shrunk = [Image.fromarray(pixels).reduce(factor) for pixels, _, _ in pieces]
    starts = np.array([(left, top) for _, left, top in pieces]).reshape(-1, 2) // factor
    stops = starts + np.array([image.size for image in shrunk]).reshape(-1, 2)
    glass = Image.new("RGB", (_TILE, _TILE), _GLASS)
    blank = imagecodecs.zlib_encode(glass.tobytes())
    for top in range(0, size[1], _TILE):
        for left in range(0, size[0], _TILE):
            touching = np.flatnonzero(
                ((starts < (left + _TILE, top + _TILE)) & (stops > (left, top))).all(axis=1)
            )
            tile = glass.copy() if len(touching) else glass
            for i in touching:
                tile.paste(shrunk[i], tuple(starts[i] - (left, top)))
            yield imagecodecs.zlib_encode(tile.tobytes(), 1) if len(touching) else blank


def write_slide(path: Path, pieces: Sequence[Piece], size: tuple[int, int], mpp: float) -> Path:
    """Write `pieces` on blank glass of `size` (width, height), losslessly, at 1, 1/4 and 1/16."""
    with atomic(path) as scratch, tifffile.TiffWriter(scratch, bigtiff=True) as tiff:
        for factor in 1, 4, 16:
            width, height = (side // factor for side in size)
            tiff.write(
                _tiles(pieces, (width, height), factor),
                shape=(height, width, 3),
                dtype=np.uint8,
                tile=(_TILE, _TILE),
                photometric="rgb",
                compression="zlib",
                subfiletype=int(factor > 1),
                resolution=(1e4 / mpp / factor,) * 2,
                resolutionunit="centimeter",
                metadata=None,
            )
    return path
