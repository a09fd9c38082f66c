"""Pictures that are decoded whole: PNG, JPEG, BMP and the like, and those given in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from dvcnn_lib.apply.formats import colour
from dvcnn_lib.apply.formats.picture import (
    Level,
    Picture,
    Rectangle,
    check_decodable,
    decoding,
    microscope_scale,
    version,
)
from dvcnn_lib.errors import InputError

MICRONS_PER_INCH = 25_400
GREY_CHECK_PX = 256  # the side of the pieces in which colour is looked for

type Cropper = Callable[[Rectangle], Image.Image]  # gives any part of a decoded picture, as RGB


def _crop_array(samples: np.ndarray, spare: int, mode: str, area: Rectangle) -> Image.Image:
    return colour.to_image(samples[area.top : area.bottom, area.left : area.right], spare, mode)


def _crop_image(image: Image.Image, area: Rectangle) -> Image.Image:
    with decoding():
        return colour.on_white(image.crop(area))


def _in_colour(crop: Cropper, size: tuple[int, int]) -> Cropper:
    colour.check_not_grey(map(crop, Rectangle(0, 0, *size).pieces(GREY_CHECK_PX)))
    return crop


def _array_cropper(samples: np.ndarray) -> Cropper:
    if samples.ndim == 2 or (samples.ndim == 3 and samples.shape[2] < 3):
        raise InputError(colour.GREYSCALE)
    is_rgb = samples.ndim == 3 and samples.shape[2] <= 4 and samples.size > 0
    if not is_rgb or samples.dtype not in (np.uint8, np.uint16):
        raise InputError(f"it holds {samples.dtype} of shape {samples.shape}, not 8 or 16 bit RGB")
    height, width, channels = samples.shape
    mode = "RGBA" if channels == 4 else "RGB"
    crop = partial(_crop_array, samples, colour.spare_bits(samples), mode)
    return _in_colour(crop, (width, height))


def _image_cropper(image: Image.Image) -> Cropper:
    if Image.getmodebase(image.mode) == "L" and image.mode != "P":
        raise InputError(colour.GREYSCALE)
    image.load()
    return _in_colour(partial(_crop_image, image), image.size)


def _bits(image: ImageFile) -> int:
    return 16 if image.format == "PNG" and ";16" in str(image.tile[0].args) else 8


@lru_cache(maxsize=1)
def _file_cropper(path: Path, version: tuple[int, int]) -> Cropper:
    _file_cropper.cache_clear()  # free the last image before decoding this one
    with path.open("rb") as file:
        image = Image.open(file)
        if _bits(image) == 8:
            return _image_cropper(image)
    from imagecodecs import png_decode  # Pillow would drop the low byte

    return _array_cropper(png_decode(path.read_bytes()))


@dataclass(frozen=True, kw_only=True)
class PlainFile(Picture):
    """A file that is decoded when it is first read."""

    def stored(self, level: int, area: Rectangle) -> Image.Image:
        assert self.path
        with decoding():
            return _file_cropper(self.path, version(self.path))(area)


@dataclass(frozen=True, eq=False, kw_only=True)
class InMemory(Picture):
    """An array or a Pillow image."""

    crop: Cropper

    def stored(self, level: int, area: Rectangle) -> Image.Image:
        return self.crop(area)


def _scale(image: Image.Image) -> tuple[float, float] | None:
    across, down = image.info.get("dpi", (0, 0))
    if not (across and down):
        return None
    return microscope_scale(MICRONS_PER_INCH / float(across), MICRONS_PER_INCH / float(down))


def open_plain(path: Path) -> Picture:
    """Read a file's size and scale, but not yet its pixels."""
    with Image.open(path) as image:
        check_decodable(image.size, _bits(image))
        is_photo_with_preview = image.format == "MPO"
        if getattr(image, "is_animated", False) and not is_photo_with_preview:
            raise InputError("it is a stack of several frames. Save one RGB frame of it")
        return PlainFile(levels=(Level(1, image.size),), path=path, mpp=_scale(image))


def from_memory(pixels: np.ndarray | Image.Image) -> Picture:
    """A picture of a Pillow image, or of a (height, width, 3 or 4) array."""
    try:
        with decoding():
            if isinstance(pixels, Image.Image):
                crop = _image_cropper(pixels)
                return InMemory(levels=(Level(1, pixels.size),), mpp=_scale(pixels), crop=crop)
            crop = _array_cropper(pixels)
            return InMemory(levels=(Level(1, (pixels.shape[1], pixels.shape[0])),), crop=crop)
    except InputError as error:
        raise InputError(f"Cannot use the image: {error}.") from None
