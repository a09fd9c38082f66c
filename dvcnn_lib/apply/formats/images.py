"""Finding and opening images. Pixels are taken as stored: orientation tags are ignored."""

import filecmp
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image
from PIL.ImageFile import ImageFile

from dvcnn_lib.apply.formats.picture import Box, Picture, microscope_scale, on_white
from dvcnn_lib.errors import InputError
from dvcnn_lib.files import files_below

TIFF = (".tif", ".tiff")
SLIDES = (".svs", ".ndpi", ".mrxs", ".scn", ".vms", ".vmu", ".bif", ".svslide", ".czi", ".dcm")
ENDINGS = (".png", ".jpg", ".jpeg", ".bmp", ".webp", *TIFF, *SLIDES)
MAX_PIXELS = 250_000_000  # for 8-bit files that are decoded whole; slides have no limit
_GREY = "it is greyscale, and the models need H&E colour"


@contextmanager
def _reading() -> Iterator[None]:
    """Turn a decoder's errors into ours, and let `MAX_PIXELS` stand in for Pillow's limit."""
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # decoders raise many kinds of error on a damaged file
        raise InputError(f"it is damaged, or not an image ({error})") from error
    finally:
        Image.MAX_IMAGE_PIXELS = limit


def _eight_bit(array: np.ndarray) -> np.ndarray:
    """(height, width, 3 or 4) uint8. Cameras put 10, 12 or 14 bits into 16-bit files."""
    if array.ndim == 2 or (array.ndim == 3 and array.shape[2] < 3):
        raise InputError(_GREY)
    if (
        array.ndim != 3
        or not array.size
        or array.shape[2] > 4
        or array.dtype not in (np.uint8, np.uint16)
    ):
        raise InputError(f"it holds {array.dtype} of shape {array.shape}, not 8 or 16 bit RGB")
    if array.dtype == np.uint8:
        return array
    result = np.empty(array.shape, np.uint8)
    for channels in np.s_[..., :3], np.s_[..., 3:]:
        bits = int(array[channels].max(initial=0)).bit_length()
        np.right_shift(
            array[channels], max(0, bits + bits % 2 - 8), out=result[channels], casting="unsafe"
        )
    return result


def _bits(image: ImageFile) -> int:
    return 16 if image.format == "PNG" and ";16" in str(image.tile[0][3]) else 8


def _crop(pixels: np.ndarray | Image.Image, box: Box) -> Image.Image:
    left, top, right, bottom = box
    if isinstance(pixels, np.ndarray):
        return on_white(Image.fromarray(np.ascontiguousarray(pixels[top:bottom, left:right])))
    with _reading():
        return on_white(pixels.crop(box))


def _in_colour(pixels: np.ndarray | Image.Image) -> np.ndarray | Image.Image:
    """Refuse a grey picture that is stored as RGB. A blank one is fine."""
    width, height = pixels.shape[1::-1] if isinstance(pixels, np.ndarray) else pixels.size
    darkest, lightest = 255, 0
    for top in range(0, height, 64):
        strip = np.asarray(_crop(pixels, (0, top, width, min(top + 64, height))), np.int16)
        if abs(strip[..., :2] - strip[..., 1:]).max() > 3:
            return pixels
        darkest, lightest = min(darkest, strip.min()), max(lightest, strip.max())
    if lightest - darkest > 48:
        raise InputError(_GREY)
    return pixels


@lru_cache(maxsize=1)
def _decoded(path: Path, modified: int) -> np.ndarray | Image.Image:
    _decoded.cache_clear()  # free the last image before decoding this one
    with _reading():
        if path.suffix.lower() in TIFF:
            from dvcnn_lib.apply.formats import tiff

            return _in_colour(_eight_bit(tiff.pixels(path)))
        with path.open("rb") as file:
            image = Image.open(file)
            if Image.getmodebase(image.mode) == "L" and image.mode != "P":
                raise InputError(_GREY)
            if _bits(image) == 16:  # Pillow would drop the low byte
                from imagecodecs import png_decode

                return _in_colour(_eight_bit(png_decode(path.read_bytes())))
            image.load()
        return _in_colour(image)


@dataclass(frozen=True, eq=False)
class Plain(Picture):
    """A picture that is decoded whole: an array, or a file when it is first read."""

    path: Path | None = field(default=None, kw_only=True)
    array: np.ndarray | Image.Image | None = field(default=None, kw_only=True)

    def stored(self, level: int, box: Box) -> Image.Image:
        if self.array is not None:
            return _crop(self.array, box)
        assert self.path
        return _crop(_decoded(self.path, os.stat(self.path).st_mtime_ns), box)


def from_array(array: np.ndarray, name: str = "image") -> Picture:
    """A picture of a (height, width, 3 or 4) array."""
    try:
        pixels = _in_colour(_eight_bit(array))
    except InputError as error:
        raise InputError(f"Cannot use the array: {error}.") from None
    return Plain(name, (array.shape[1], array.shape[0]), array=pixels)


def open_image(path: Path) -> Picture:
    """Read a file's size and scale, but not yet its pixels."""
    with _reading():
        ending, tiled, mpp = path.suffix.lower(), False, None
        if ending in TIFF:
            from dvcnn_lib.apply.formats import tiff

            size, mpp, bits, tiled = tiff.header(path)
        if tiled or ending in SLIDES:
            from dvcnn_lib.apply.formats import slides

            if not tiled or slides.openslide.OpenSlide.detect_format(path):
                return slides.open_slide(path, mpp)
        elif ending not in TIFF:
            with Image.open(path) as image:
                size, bits = image.size, _bits(image)
                across, down = (
                    25400 / float(dpi or np.inf) for dpi in image.info.get("dpi", (0, 0))
                )
                mpp = microscope_scale(across, down)
    if size[0] * size[1] > (limit := MAX_PIXELS * 8 // max(bits, 8)):
        raise InputError(
            f"it has {size[0]:,} x {size[1]:,} pixels, over the limit of {limit:,}. "
            "A tiled 8-bit RGB TIFF without an orientation tag has no limit"
        )
    return Plain(path.stem, size, mpp, path=path.resolve())


def find_images(paths: Iterable[Path]) -> list[Path]:
    """The given files, and the images anywhere below the given folders. Stems are unique."""
    by_name: dict[str, Path] = {}
    for path in paths:
        for file in files_below(path, ENDINGS, "images"):
            first = by_name.setdefault(file.stem.casefold(), file)
            if first != file and not filecmp.cmp(first, file, shallow=False):
                raise InputError(
                    f"{first} and {file} would both be called {file.stem} in the "
                    "results. Rename one."
                )
    return list(by_name.values())
