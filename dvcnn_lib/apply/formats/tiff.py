"""TIFF files: their scale, and their pixels at full depth. The orientation tag is ignored."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile

from dvcnn_lib.apply.formats.picture import microscope_scale
from dvcnn_lib.errors import InputError

_MICRONS = {
    "nm": 1e-3,
    "µm": 1,
    "μm": 1,
    "um": 1,
    "\\u00b5m": 1,
    "micron": 1,
    "microns": 1,
    "mm": 1e3,
    "cm": 1e4,
    "inch": 25400,
}
_RESOLUTION_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}


def scale(tiff: tifffile.TiffFile) -> tuple[float, float] | None:
    """µm per pixel, from OME metadata or else from the resolution tags."""
    if tiff.ome_metadata:
        pixels = ElementTree.fromstring(tiff.ome_metadata).find(".//{*}Pixels")
        if pixels is not None and pixels.get("PhysicalSizeX") and pixels.get("PhysicalSizeY"):
            across, down = (
                float(pixels.attrib[key]) * _MICRONS.get(pixels.get(f"{key}Unit", "µm"), 0)
                for key in ("PhysicalSizeX", "PhysicalSizeY")
            )
            return microscope_scale(across, down)
    page = tiff.pages.first
    unit = (tiff.imagej_metadata or {}).get("unit") or _RESOLUTION_UNITS.get(
        page.resolutionunit, ""
    )
    across, down = (_MICRONS.get(unit.lower(), 0) / (dots or np.inf) for dots in page.resolution)
    return microscope_scale(across, down)


def header(path: Path) -> tuple[tuple[int, int], tuple[float, float] | None, int, bool]:
    """Size, scale, bits per channel, and whether OpenSlide would read it faithfully."""
    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        upright = page.tags.valueof("Orientation", 1) == 1
        plain_rgb = page.bitspersample == 8 and page.samplesperpixel == 3 and page.planarconfig == 1
        # libtiff refuses uncompressed tiles unless they are a whole number of kilobytes.
        sound = page.compression != 1 or page.tilewidth * page.tilelength % 1024 == 0
        size = page.imagewidth, page.imagelength
        return (
            size,
            scale(tiff),
            page.bitspersample,
            page.is_tiled and upright and plain_rgb and sound,
        )


def pixels(path: Path) -> np.ndarray:
    """(height, width) or (height, width, channels), in the file's own number type."""
    with tifffile.TiffFile(path) as tiff:
        series, page = tiff.series[0], tiff.pages.first
        others = series.axes.replace("Y", "").replace("X", "")
        if others not in ("", "S", "C"):
            raise InputError(f"it is a stack of shape {series.shape}. Save one RGB plane of it")
        array = series.asarray()
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None:
            colours = page.colormap.T
            return (colours >> (8 if colours.max() > 255 else 0)).astype(np.uint8)[array]
        if page.photometric not in (0, 1, 2) and not (
            page.photometric == 6 and page.compression in (6, 7)
        ):
            raise InputError(
                f"its colours are {tifffile.PHOTOMETRIC(page.photometric).name}. Save it as RGB"
            )
        return np.moveaxis(array, series.axes.index(others), -1) if others else array
