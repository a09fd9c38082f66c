"""Anything with pixels, small or huge, read piece by piece at any scale."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from dvcnn_lib.errors import InputError

MPP_RANGE = (0.05, 2.5)  # µm per pixel: finer than light resolves, to coarser than nuclei show
COARSEST_MICROSCOPE_MPP = 5  # a coarser scale in a file is a screen's or a printer's, like 72 dpi
MAX_PIXELS = 250_000_000  # that are decoded in one piece, at 8 bits
BLOCK_PX = 4800  # the most stored pixels, per side, that are scaled at once
LEVEL_TOLERANCE = 1.03  # a level may be this much coarser than the scale that is asked for
BICUBIC_REACH_PX = 2
THUMBNAIL_PX = 64


class Rectangle(NamedTuple):
    """Whole pixels, from `left` and `top` up to but not including `right` and `bottom`."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def between(cls, start: np.ndarray, stop: np.ndarray) -> "Rectangle":
        """From its two corners, each an x and a y."""
        return cls(int(start[0]), int(start[1]), int(stop[0]), int(stop[1]))

    @property
    def start(self) -> np.ndarray:
        """The top-left corner's x and y."""
        return np.array([self.left, self.top])

    @property
    def stop(self) -> np.ndarray:
        """The bottom-right corner's x and y."""
        return np.array([self.right, self.bottom])

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.right - self.left, self.bottom - self.top

    def pieces(self, side: int) -> Iterator["Rectangle"]:
        """The squares that cover it, row by row. The last ones are cut to fit."""
        for top in range(self.top, self.bottom, side):
            for left in range(self.left, self.right, side):
                right = min(left + side, self.right)
                yield Rectangle(left, top, right, min(top + side, self.bottom))

    def grid_cells(self, width: int, height: int) -> Iterator[tuple[int, int]]:
        """The row and column of each cell that it touches, in a grid of cells of this size."""
        rows = range(self.top // height, (self.bottom - 1) // height + 1)
        columns = range(self.left // width, (self.right - 1) // width + 1)
        return product(rows, columns)


class Level(NamedTuple):
    """One of the resolutions that a file stores."""

    factor: float  # full-resolution pixels per pixel of this level
    size: tuple[int, int]  # width, height

    @classmethod
    def of(cls, size: tuple[int, int], full_size: tuple[int, int]) -> "Level":
        """A level of this size. Halving 2,967 px gives 1,483: the factor is 2, and not 2.0007."""
        factor = max(full_size) / max(size)
        whole = max(1, round(factor))
        is_whole = (abs(np.divide(full_size, whole) - size) <= 1).all()
        return cls(whole if is_whole else factor, size)


@dataclass(frozen=True, eq=False, kw_only=True)
class Picture:
    """An image or a slide. One from a file holds no pixels, so it can travel to a worker."""

    levels: tuple[Level, ...]  # full resolution first
    path: Path | None = None  # absolute; None for an array
    mpp: tuple[float, float] | None = None  # µm per pixel across and down, if the file says
    bounds: Rectangle | None = None  # the scanned part of a slide
    magnification: float | None = None  # of the objective
    scene: str = ""  # such as "Scene 2", if its file holds several pictures
    title: str = ""  # what its file calls it

    @property
    def size(self) -> tuple[int, int]:
        """Width and height at full resolution."""
        return self.levels[0].size

    @property
    def origin(self) -> np.ndarray:
        """Where QuPath puts x, y = 0, 0."""
        return self.bounds.start if self.bounds else np.zeros(2, int)

    def stored(self, level: int, area: Rectangle) -> Image.Image:
        """The RGB pixels of `area`, in that level's coordinates."""
        raise NotImplementedError

    def shrunken(self, level: int, area: Rectangle, times: int) -> Image.Image:
        """As `stored`, with one pixel for each square of `times`, on whose grid `area` lies."""
        pixels = self._extended(level, area)
        return pixels.reduce(times) if times > 1 else pixels

    def scaled_size(self, step: np.ndarray) -> np.ndarray:
        """Width and height when one pixel spans `step` (across, down) full-resolution ones."""
        return np.maximum(1, np.floor(self.size / step)).astype(int)

    def read(self, area: Rectangle, step: np.ndarray, rough: bool = False) -> np.ndarray:
        """(height, width, 3) uint8: the part `area` of the picture scaled by 1 / `step`.

        A pixel's value does not depend on the area it is read in, if `step` has few binary digits.
        A `rough` reading is for overviews: it takes plain means, and makes no such promise.
        """
        level = self.level_for(step, rough)
        side = max(1, int(BLOCK_PX * self.levels[level].factor / step.max()))
        if max(area.size) <= side:
            return np.asarray(self._scaled(level, area, step, rough))
        result = Image.new("RGB", area.size)
        for block in area.pieces(side):
            scaled = self._scaled(level, block, step, rough)
            result.paste(scaled, (block.left - area.left, block.top - area.top))
        return np.asarray(result)

    def thumbnail(self) -> Image.Image:
        """The whole picture, about `THUMBNAIL_PX` long."""
        step = np.full(2, max(1, max(self.size) // THUMBNAIL_PX), float)
        whole = Rectangle.between(np.zeros(2), self.scaled_size(step))
        return Image.fromarray(self.read(whole, step, rough=True))

    def level_for(self, step: np.ndarray, rough: bool) -> int:
        """The coarsest level that is fine enough. Only powers of two divide `step` exactly."""
        best = 0
        for number, level in enumerate(self.levels):
            is_exact = np.log2(level.factor).is_integer()
            if level.factor <= LEVEL_TOLERANCE * step.min() and (is_exact or rough):
                best = number
        return best

    def _extended(self, level: int, area: Rectangle) -> Image.Image:
        """As `stored`, with the last row and column repeated where `area` goes beyond them."""
        size = np.array(self.levels[level].size)
        within = Rectangle.between(np.minimum(area.start, size - 1), np.minimum(area.stop, size))
        pixels = self.stored(level, within)
        if within == area:
            return pixels
        across, down = np.subtract(area.size, within.size)
        padded = np.pad(np.asarray(pixels), [(0, down), (0, across), (0, 0)], "edge")
        return Image.fromarray(padded)

    def _scaled(self, level: int, block: Rectangle, step: np.ndarray, rough: bool) -> Image.Image:
        factor = self.levels[level].factor
        start, stop = block.start * step / factor, block.stop * step / factor
        across, down = (step / factor).tolist()
        if across == down and across >= 1 and np.log2(across).is_integer():
            # Plain means, as between a pyramid's own levels, take a tenth of the time.
            return self.shrunken(level, Rectangle.between(start, stop), int(across))

        # A level's size is rounded down. Squeezing a block into it would move all of its pixels.
        end = np.maximum(np.divide(self.size, factor), stop)
        margin = 0 if rough else BICUBIC_REACH_PX * np.maximum(step / factor, 1)
        needed = Rectangle.between(
            np.floor(np.maximum(start - margin, 0)), np.ceil(np.minimum(stop + margin, end))
        )
        pixels = self._extended(level, needed)

        left, top = (start - needed.start).tolist()
        right, bottom = (stop - needed.start).tolist()
        width, height = block.size
        method = Image.Resampling.BOX if rough else Image.Resampling.BICUBIC
        # Across, then down. Left to itself, Pillow picks the order by the block's shape.
        pixels = pixels.resize((width, pixels.height), method, (left, 0, right, pixels.height))
        return pixels.resize((width, height), method, (0, top, width, bottom))


def microscope_scale(across: float, down: float) -> tuple[float, float] | None:
    """The scale in µm per pixel, unless no microscope would give it."""
    if MPP_RANGE[0] <= min(across, down) and max(across, down) <= COARSEST_MICROSCOPE_MPP:
        return float(across), float(down)
    return None


def check_decodable(size: tuple[int, int], bits: int) -> None:
    """Refuse a picture that is too large to decode in one piece."""
    limit = MAX_PIXELS * 8 // max(bits, 8)
    if size[0] * size[1] > limit:
        raise InputError(
            f"it has {size[0]:,} x {size[1]:,} pixels, over the limit of {limit:,}. "
            "Save it as a tiled TIFF, which has no limit"
        )


@contextmanager
def decoding() -> Iterator[None]:
    """Turn a decoder's errors into ours, and let `MAX_PIXELS` stand in for Pillow's limit."""
    pillows_limit = Image.MAX_IMAGE_PIXELS
    Image.MAX_IMAGE_PIXELS = None
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise InputError(str(error.strerror).lower()) from error
    except Exception as error:  # decoders raise many kinds of error on a damaged file
        raise InputError(f"it is damaged, or not an image ({error})") from error
    finally:
        Image.MAX_IMAGE_PIXELS = pillows_limit


def version(path: Path) -> tuple[int, int]:
    """Two numbers that change when a file does: its size and its time."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns
