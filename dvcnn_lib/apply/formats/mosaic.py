"""Assembling images into a pyramidal TIFF: a slide whose contents are known."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from dvcnn_lib.files import atomic

TILE_PX = 256
GLASS = (243, 243, 243)
LEVEL_FACTORS = (1, 4, 16)
MICRONS_PER_CM = 10_000

type Piece = tuple[np.ndarray, int, int]  # (height, width, 3) pixels, left, top


def _compressed_tiles(pieces: Sequence[Piece], size: tuple[int, int], factor: int) -> Iterator[Any]:
    """The tiles of the level of this `size` and shrinking `factor`, row by row."""
    shrunk = [Image.fromarray(pixels).reduce(factor) for pixels, _, _ in pieces]
    starts = np.reshape([(left, top) for _, left, top in pieces], (-1, 2)) // factor
    stops = starts + np.reshape([image.size for image in shrunk], (-1, 2))
    glass = Image.new("RGB", (TILE_PX, TILE_PX), GLASS)
    blank = imagecodecs.zlib_encode(glass.tobytes())
    for top in range(0, size[1], TILE_PX):
        for left in range(0, size[0], TILE_PX):
            corner = np.array([left, top])
            touches = ((starts < corner + TILE_PX) & (stops > corner)).all(axis=1)
            if not touches.any():
                yield blank
                continue
            tile = glass.copy()
            for number in np.flatnonzero(touches):
                tile.paste(shrunk[number], tuple(starts[number] - corner))
            yield imagecodecs.zlib_encode(tile.tobytes(), level=1)


def write_slide(path: Path, pieces: Sequence[Piece], size: tuple[int, int], mpp: float) -> Path:
    """Write `pieces` on blank glass of `size` (width, height), losslessly, at 1, 1/4 and 1/16."""
    with atomic(path) as scratch, tifffile.TiffWriter(scratch, bigtiff=True) as tiff:
        for factor in LEVEL_FACTORS:
            width, height = size[0] // factor, size[1] // factor
            pixels_per_cm = MICRONS_PER_CM / mpp / factor
            tiff.write(
                _compressed_tiles(pieces, (width, height), factor),
                shape=(height, width, 3),
                dtype=np.uint8,
                tile=(TILE_PX, TILE_PX),
                photometric="rgb",
                compression="zlib",
                subfiletype=int(factor > 1),
                resolution=(pixels_per_cm, pixels_per_cm),
                resolutionunit="centimeter",
                metadata=None,
            )
    return path
