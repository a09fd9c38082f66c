"""What a TIFF holds (Aperio, OME, ImageJ, generic or BigTIFF): its scenes, levels and scale."""

import logging
import re
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, RESUNIT, TiffPageSeries

from dvcnn_lib.apply.formats import colour
from dvcnn_lib.apply.formats.picture import Level, Picture, check_decodable, microscope_scale
from dvcnn_lib.apply.formats.tiff_pixels import Address, TiffPicture, open_file
from dvcnn_lib.errors import InputError

MICRONS_PER = {
    "nm": 1e-3,
    "µm": 1,
    "μm": 1,
    "um": 1,
    "\\u00b5m": 1,  # as ImageJ writes µm
    "micron": 1,
    "microns": 1,
    "micrometer": 1,
    "mm": 1e3,
    "millimeter": 1e3,
    "cm": 1e4,
    "centimeter": 1e4,
    "inch": 25_400,
}
NOT_A_SCAN = re.compile(
    r"(.* - )?(label|macro|overview|thumbnail|preview|map)( image)?", re.IGNORECASE
)
SMALLEST_STEP = 1.4  # between two levels of a pyramid
SAME_LOOK = 0.8  # the correlation of two thumbnails of the same tissue is above this
OVERVIEW_FACTOR = 3  # a picture this many times coarser than another in its file is an overview

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # we report what is wrong


def size_of(series: TiffPageSeries) -> tuple[int, int]:
    """Its width and height in pixels."""
    return series.keyframe.imagewidth, series.keyframe.imagelength


def _aperio_number(series: TiffPageSeries, name: str) -> float | None:
    """A number from Aperio's description, which reads like `|AppMag = 20|MPP = 0.4990|`."""
    found = re.search(rf"\|\s*{name} = (\d+[.,]?\d*)", series.keyframe.description)
    return float(found[1].replace(",", ".")) if found else None


def _ome_scale(xml: str, series: TiffPageSeries, number: int) -> tuple[float, float] | None:
    """The scale of the file's series `number`. The XML may describe other files' images, too."""
    root = ElementTree.fromstring(xml)
    images = root.findall("{*}Image")
    own = [image for image in images if image.findtext(".//{*}UUID") in (None, root.get("UUID"))]
    namesakes = [image for image in images if image.get("Name") == series.name]
    matching = namesakes if len(namesakes) == 1 else (own or images)[number:]
    pixels = matching[0].find("{*}Pixels") if matching else None
    if pixels is None:
        return None
    across, down = (
        float(pixels.get(key, 0)) * MICRONS_PER.get(pixels.get(f"{key}Unit", "µm"), 0)
        for key in ("PhysicalSizeX", "PhysicalSizeY")
    )
    return (across, down) if across and down else None


def _stated_scale(tiff: tifffile.TiffFile, number: int) -> tuple[float, float]:
    """µm per pixel of a series, from its maker's description or else its tags. 0 if unknown."""
    series = tiff.series[number]
    if tiff.ome_metadata and (scale := _ome_scale(tiff.ome_metadata, series, number)):
        return scale
    if mpp := _aperio_number(series, "MPP"):
        return mpp, mpp
    page = series.keyframe
    unit = (tiff.imagej_metadata or {}).get("unit") or RESUNIT(page.resolutionunit or 1).name
    microns = MICRONS_PER.get(str(unit).lower(), 0)
    across, down = page.resolution
    return (microns / across, microns / down) if across and down else (0, 0)


def _check_rgb(series: TiffPageSeries) -> None:
    """Refuse anything but one plane of 8 or 16 bit colour, of a size that we can decode."""
    page = series.keyframe
    lengths = dict(zip(series.axes, series.shape, strict=True))
    others = {axis: n for axis, n in lengths.items() if axis not in "YX" and n > 1}
    is_rgb = page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.PALETTE)
    is_jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG) and page.planarconfig == 1
    is_rgb |= page.photometric == PHOTOMETRIC.YCBCR and is_jpeg

    if not is_rgb and page.photometric > PHOTOMETRIC.MINISBLACK:
        raise InputError(f"its colours are {PHOTOMETRIC(page.photometric).name}. Save it as RGB")
    if not is_rgb and others in ({}, {"S": 2}):
        raise InputError(colour.GREYSCALE)
    is_one_plane = len(series.pages) == 1 and page.imagedepth == 1 and len(others) <= 1
    is_three_channels = others in ({"C": 3}, {"S": 3})
    if not (is_one_plane if is_rgb else is_three_channels):
        raise InputError(f"it is a stack of shape {series.shape}. Save one RGB plane of it")
    if series.dtype not in (np.uint8, np.uint16) and page.photometric != PHOTOMETRIC.PALETTE:
        raise InputError(f"it holds {series.dtype}. Save it as 8 or 16 bit RGB")
    tile = page.tilewidth, page.tilelength
    check_decodable(tile if page.is_tiled else size_of(series), page.bitspersample)


def _has_shape_of(small: TiffPageSeries, large: TiffPageSeries) -> bool:
    """Whether `small` could be `large` at a lower resolution."""
    factor = max(size_of(large)) / max(size_of(small))
    misfit = abs(np.divide(size_of(large), factor) - size_of(small)).max()
    return bool(factor > SMALLEST_STEP and misfit <= 2)


def _is_level_of(small: TiffPageSeries, large: TiffPageSeries) -> bool:
    """Whether it is a level that tifffile did not attach, as in a pyramid of uneven steps."""
    page = small.keyframe
    is_marked = page.is_tiled and page.is_reduced and not small.name
    return is_marked and small.axes == large.axes and _has_shape_of(small, large)


def _rank(tiff: tifffile.TiffFile, number: int) -> tuple[float, int]:
    """Lowest for the main scan: the finest, or else the largest."""
    scale = microscope_scale(*_stated_scale(tiff, number))
    return round(scale[0], 2) if scale else np.inf, -tiff.series[number].keyframe.size


def _picture(
    tiff: tifffile.TiffFile, path: Path, number: int, is_alone: bool = False
) -> TiffPicture:
    """The series `number`. If it is the only scene, the file's stray levels must be its own."""
    series = tiff.series[number]
    _check_rgb(series)
    sizes: dict[Address, tuple[int, int]] = {}
    for other, candidate in enumerate(tiff.series):
        if other == number or (is_alone and _is_level_of(candidate, series)):
            sizes |= {(other, n): size_of(level) for n, level in enumerate(candidate.levels)}
    addresses = sorted(sizes, key=sizes.__getitem__, reverse=True)
    return TiffPicture(
        levels=tuple(Level.of(sizes[address], size_of(series)) for address in addresses),
        addresses=tuple(addresses),
        path=path,
        mpp=microscope_scale(*_stated_scale(tiff, number)),
        magnification=_aperio_number(series, "AppMag"),
        title=series.name,
    )


def _look_alike(first: Picture, second: Picture) -> bool:
    thumbnails = [picture.thumbnail().convert("L").resize((16, 16)) for picture in (first, second)]
    one, other = (np.asarray(thumbnail).ravel() for thumbnail in thumbnails)
    return bool(np.ptp(one) and np.ptp(other) and np.corrcoef(one, other)[0, 1] > SAME_LOOK)


def _is_further_scene(tiff: tifffile.TiffFile, path: Path, number: int, main: int) -> bool:
    """Whether the series `number` is a scan in its own right, beside that in the series `main`."""
    series, scan = tiff.series[number], tiff.series[main]
    if series.keyframe.is_reduced:
        return False
    mpp, _ = _stated_scale(tiff, number)
    scan_mpp, _ = _stated_scale(tiff, main)
    if microscope_scale(scan_mpp, scan_mpp):
        is_as_fine = mpp <= OVERVIEW_FACTOR * scan_mpp if mpp else size_of(series) == size_of(scan)
    else:  # labels and overviews are small enough to be stored without tiles
        is_as_fine = series.keyframe.is_tiled or not scan.keyframe.is_tiled
    if not is_as_fine:
        return False
    try:
        picture = _picture(tiff, path, number)
        is_shrunken = _has_shape_of(series, scan)
        return not (is_shrunken and _look_alike(picture, _picture(tiff, path, main)))
    except InputError:  # a mask, for example
        return False


def _scene_numbers(tiff: tifffile.TiffFile, path: Path) -> list[int]:
    """The series that are scans."""
    numbers = [n for n, series in enumerate(tiff.series) if not NOT_A_SCAN.fullmatch(series.name)]
    numbers = numbers or list(range(len(tiff.series)))
    main = min(numbers, key=lambda n: _rank(tiff, n))
    return [n for n in numbers if n == main or _is_further_scene(tiff, path, n, main)]


def _scene_name(picture: Picture, position: int) -> str:
    is_numbered = re.fullmatch(r"Scene #?\d+", picture.title)
    return picture.title if is_numbered else f"Scene {position}"


def open_tiff(path: Path) -> tuple[list[Picture], list[str]]:
    """The file's scenes, and the names of its other pictures, such as its label."""
    with open_file(path) as tiff:
        if not tiff.series:
            raise InputError("it is damaged: it holds no picture")
        numbers = _scene_numbers(tiff, path)
        scenes = [_picture(tiff, path, number, is_alone=len(numbers) == 1) for number in numbers]
        used = {series for scene in scenes for series, _ in scene.addresses}
        unused = [s.name or f"picture {n + 1}" for n, s in enumerate(tiff.series) if n not in used]
    if len(scenes) > 1:
        scenes = [replace(scene, scene=_scene_name(scene, n + 1)) for n, scene in enumerate(scenes)]
    return list(scenes), unused
