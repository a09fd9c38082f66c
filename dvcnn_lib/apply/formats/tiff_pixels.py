"""The pixels of a TIFF, tile by tile or strip by strip. The orientation tag is ignored."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from dvcnn_lib.apply.formats import colour
from dvcnn_lib.apply.formats.picture import Picture, Rectangle, decoding, version
from dvcnn_lib.errors import InputError

# A picture's bit depth and colour are judged from about so many pixels, in so many chunks or more.
SAMPLED_PIXELS = 1_000_000
SAMPLED_CHUNKS = 8
ALPHA_MODES = {EXTRASAMPLE.UNASSALPHA: "RGBA", EXTRASAMPLE.ASSOCALPHA: "RGBa"}

type Address = tuple[int, int]  # of a level in its file: tifffile's series, and its level in that


def open_file(path: Path) -> tifffile.TiffFile:
    """This file alone. One that refers to others would bring their pictures a second time."""
    return tifffile.TiffFile(path, _multifile=False)


class Chunks:
    """The tiles or strips of one level. Red, green and blue may each have their own."""

    def __init__(self, path: Path, series: tifffile.TiffPageSeries) -> None:
        page: Any = series.keyframe
        self.path = path
        self.width = page.tilewidth or page.imagewidth
        self.height = page.tilelength or page.rowsperstrip
        self.columns = -(-page.imagewidth // self.width)
        count = self.columns * -(-page.imagelength // self.height)

        # (planes, chunks): where each chunk starts in the file, and its length in bytes
        pages: list[Any] = list(series.pages)
        self.offsets = np.reshape([plane.dataoffsets for plane in pages], (-1, count))
        self.lengths = np.reshape([plane.databytecounts for plane in pages], (-1, count))

        self.decode = page.decode
        # Every area needs whole strips, so strips are decoded once and kept. Tiles are not.
        self.kept: dict[int, np.ndarray | None] | None = None if page.is_tiled else {}
        self.jpeg_tables = page.jpegtables
        self.palette = _palette(page) if page.photometric == PHOTOMETRIC.PALETTE else None
        has_fourth = page.photometric == PHOTOMETRIC.RGB and page.extrasamples
        self.mode = ALPHA_MODES.get(page.extrasamples[0], "RGB") if has_fourth else "RGB"

    def samples(self, number: int) -> np.ndarray | None:
        """(height, width, samples) of one chunk, or None if the scanner left it out."""
        if self.kept is None:
            return self._decoded(number)
        if number not in self.kept:
            self.kept[number] = self._decoded(number)
        return self.kept[number]

    def _decoded(self, number: int) -> np.ndarray | None:
        if not self.lengths[:, number].all():
            return None
        planes = []
        with self.path.open("rb") as file:
            for offset, length in zip(
                self.offsets[:, number], self.lengths[:, number], strict=True
            ):
                file.seek(offset)
                encoded = file.read(length)
                if len(encoded) < length:
                    raise InputError("it is cut short. Copy it again")
                decoded, _, _ = self.decode(encoded, number, jpegtables=self.jpeg_tables)
                planes.append(decoded[0])
        if self.palette is not None:
            return self.palette[planes[0][..., 0].astype(int)]
        return planes[0] if len(planes) == 1 else np.dstack(planes)

    def assemble(self, area: Rectangle, spare: int, times: int = 1) -> Image.Image:
        """The RGB pixels of `area`, so many `times` smaller. A chunk that was left out is white."""
        width, height = area.size
        result = Image.new("RGB", (width // times, height // times), "white")
        for row, column in area.grid_cells(self.width, self.height):
            samples = self.samples(row * self.columns + column)
            if samples is None:
                continue
            corner = np.array([column * self.width, row * self.height])
            left, top = np.maximum(area.start - corner, 0)
            right, bottom = area.stop - corner
            piece = colour.to_image(samples[top:bottom, left:right], spare, self.mode)
            place = np.maximum(corner - area.start, 0) // times
            result.paste(piece.reduce(times) if times > 1 else piece, tuple(place.tolist()))
        return result

    def most_detailed(self) -> Iterator[np.ndarray]:
        """A bounded sample of the chunks that compress worst, and so show tissue."""
        shuffled = np.random.default_rng(0).permutation(self.lengths.shape[1])  # breaks ties
        by_length = shuffled[np.argsort(-self.lengths[0, shuffled], kind="stable")]
        pixels = self.width * self.height
        stride = max(1, int(np.sqrt(SAMPLED_CHUNKS * pixels / SAMPLED_PIXELS)))
        for number in by_length[: max(SAMPLED_CHUNKS, SAMPLED_PIXELS // pixels)]:
            with suppress(Exception):  # a damaged chunk is reported where it is needed
                samples = self.samples(int(number))
                if samples is not None:
                    yield samples[::stride, ::stride]


def _palette(page: Any) -> np.ndarray:
    """(colours, 3) uint8. Most programs write 16 bits, and some 8."""
    colours = np.transpose(page.colormap)
    return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)


def _checked_spare_bits(chunks: Chunks) -> int:
    """One bit depth for the whole picture. A grey picture is refused here, too."""
    sample = list(chunks.most_detailed())
    if not sample:
        return 0
    pixels = np.concatenate([chunk.reshape(-1, chunk.shape[-1]) for chunk in sample])
    spare = colour.spare_bits(pixels)
    colour.check_not_grey(colour.to_image(chunk, spare, chunks.mode) for chunk in sample)
    return spare


@lru_cache(maxsize=1)
def _prepared(
    path: Path, version: tuple[int, int], addresses: tuple[Address, ...]
) -> tuple[list[Chunks], int]:
    """The chunks of each level of the picture that is being read, and its spare bits."""
    _prepared.cache_clear()  # free the last picture's strips first
    with open_file(path) as tiff:
        levels = [Chunks(path, tiff.series[series].levels[level]) for series, level in addresses]
    return levels, _checked_spare_bits(levels[0])


@dataclass(frozen=True, kw_only=True)
class TiffPicture(Picture):
    """One scene of a TIFF."""

    addresses: tuple[Address, ...]  # of each level

    def _chunks(self, level: int) -> tuple[Chunks, int]:
        assert self.path
        levels, spare = _prepared(self.path, version(self.path), self.addresses)
        return levels[level], spare

    def stored(self, level: int, area: Rectangle) -> Image.Image:
        with decoding():
            chunks, spare = self._chunks(level)
            return chunks.assemble(area, spare)

    def shrunken(self, level: int, area: Rectangle, times: int) -> Image.Image:
        """Chunk by chunk where that gives the same, as a chunk fits in the processor's cache."""
        with decoding():
            chunks, spare = self._chunks(level)
            is_within = (area.stop <= self.levels[level].size).all()
            if times > 1 and is_within and chunks.width % times == chunks.height % times == 0:
                return chunks.assemble(area, spare, times)
        return super().shrunken(level, area, times)
