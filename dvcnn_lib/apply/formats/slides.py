"""The slides that only OpenSlide can put together, such as NDPI, MRXS, SCN, BIF and DICOM."""

import configparser
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import openslide
from PIL import Image

from dvcnn_lib.apply.formats.colour import on_white
from dvcnn_lib.apply.formats.picture import Level, Picture, Rectangle, microscope_scale, version
from dvcnn_lib.errors import InputError

#: Makers whose files are TIFFs, but whose tiles must be stitched or placed by their own rules.
OWN_LAYOUTS = ("hamamatsu", "leica", "philips", "trestle", "ventana")
CHUNK_PX = 256


@lru_cache(maxsize=1)
def _handle(path: Path, version: tuple[int, int]) -> openslide.OpenSlide:
    return openslide.OpenSlide(path)


@dataclass(frozen=True, kw_only=True)
class Slide(Picture):
    """A picture whose tiles OpenSlide decodes on demand."""

    def stored(self, level: int, area: Rectangle) -> Image.Image:
        # OpenSlide interpolates, by where a read starts. So reads start on a fixed grid.
        assert self.path
        result = Image.new("RGB", area.size)
        try:
            slide = _handle(self.path, version(self.path))
            downsample = slide.level_downsamples[level]
            for row, column in area.grid_cells(CHUNK_PX, CHUNK_PX):
                left, top = column * CHUNK_PX, row * CHUNK_PX
                corner = round(left * downsample), round(top * downsample)
                chunk = slide.read_region(corner, level, (CHUNK_PX, CHUNK_PX))
                result.paste(on_white(chunk), (left - area.left, top - area.top))
        except (OSError, openslide.OpenSlideError) as error:
            _handle.cache_clear()  # after one error a handle refuses every read
            raise InputError(str(error)) from error
        return result


def has_own_layout(path: Path) -> bool:
    """Whether a TIFF needs OpenSlide."""
    return openslide.OpenSlide.detect_format(path) in OWN_LAYOUTS


def dicom_series(path: Path) -> str:
    """The identifier of the slide that a DICOM file is part of."""
    with openslide.OpenSlide(path) as slide:
        return slide.properties["dicom.SeriesInstanceUID"]


def companions(path: Path) -> list[Path]:
    """The files and folders beside a slide's main file that are parts of the same slide."""
    if path.suffix.lower() == ".mrxs":
        return [path.with_suffix(""), path.with_suffix(".jpg")]  # its data, and its preview
    if path.suffix.lower() in (".vms", ".vmu"):
        index = configparser.ConfigParser(interpolation=None, strict=False)
        with suppress(configparser.Error):  # opening the slide reports the damage
            index.read(path, encoding="latin-1")
        values = {value for section in index.values() for value in section.values()}
        return [file for file in path.parent.iterdir() if file.name in values]
    return []


def open_slide(path: Path) -> Slide:
    """Read a slide's size, scale, levels and bounds."""
    if path.suffix.lower() == ".mrxs" and not path.with_suffix("").is_dir():
        raise InputError(f"its folder {path.stem} is missing. Copy that to the same place")
    with openslide.OpenSlide(path) as slide:

        def number(name: str) -> float:
            return float(slide.properties.get(f"openslide.{name}", 0))

        left, top = int(number("bounds-x")), int(number("bounds-y"))
        width, height = int(number("bounds-width")), int(number("bounds-height"))
        levels = []
        for downsample, size in zip(slide.level_downsamples, slide.level_dimensions, strict=True):
            is_exact = downsample.is_integer()
            levels.append(Level(downsample, size) if is_exact else Level.of(size, slide.dimensions))
        return Slide(
            levels=tuple(levels),
            path=path,
            mpp=microscope_scale(number("mpp-x"), number("mpp-y")),
            bounds=Rectangle(left, top, left + width, top + height) if width and height else None,
            magnification=number("objective-power") or None,
        )
