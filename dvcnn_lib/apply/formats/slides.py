"""Whole slides, through OpenSlide."""

import os
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import openslide
from PIL import Image

from dvcnn_lib.apply.formats.picture import Box, Picture, microscope_scale, on_white
from dvcnn_lib.errors import InputError


@lru_cache(maxsize=1)
def _handle(path: Path, modified: int) -> openslide.OpenSlide:
    return openslide.OpenSlide(path)


@dataclass(frozen=True, eq=False)
class Slide(Picture):
    """A picture whose tiles are decoded on demand."""

    path: Path = field(kw_only=True)

    def stored(self, level: int, box: Box) -> Image.Image:
        left, top, right, bottom = box
        corner = round(left * self.levels[level]), round(top * self.levels[level])
        try:
            slide = _handle(self.path, os.stat(self.path).st_mtime_ns)
            return on_white(slide.read_region(corner, level, (right - left, bottom - top)))
        except (OSError, openslide.OpenSlideError) as error:
            _handle.cache_clear()  # after one error a handle refuses every read
            raise InputError(str(error)) from error


def open_slide(path: Path, tiff_scale: tuple[float, float] | None = None) -> Slide:
    """Read a slide's size, scale, levels and bounds."""
    with openslide.OpenSlide(path) as slide:

        def number(name: str) -> float:
            return float(slide.properties.get(f"openslide.{name}", 0))

        left, top, width, height = (
            int(number(f"bounds-{k}")) for k in ("x", "y", "width", "height")
        )
        return Slide(
            path.stem,
            slide.dimensions,
            microscope_scale(number("mpp-x"), number("mpp-y")) or tiff_scale,
            slide.level_downsamples,
            (left, top, left + width, top + height) if width and height else None,
            number("objective-power") or None,
            path=path.resolve(),
        )
