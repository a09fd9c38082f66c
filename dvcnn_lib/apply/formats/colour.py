"""From a file's samples to 8-bit RGB on white glass."""

from collections.abc import Iterable

import numpy as np
from PIL import Image

from dvcnn_lib.errors import InputError

GREYSCALE = "it is greyscale, and the models need H&E colour"
GREY_TOLERANCE = 3  # of 255: compression leaves this much colour in a grey picture
BLANK_CONTRAST = 48  # of 255: a picture with less contrast shows nothing
BRIGHT_PERCENTILE = 90  # stands for the picture's white. Hot pixels and markings lie above it
SAMPLED_PIXELS = 100_000


def spare_bits(samples: np.ndarray) -> int:
    """How many low bits to drop from (..., 3 or more) samples, to leave 8.

    Cameras put 10, 12 or 14 bits into 16-bit files, and seldom say so.
    """
    if samples.dtype == np.uint8:
        return 0
    pixels = samples.reshape(-1, samples.shape[-1])
    brightness = pixels[:: 1 + len(pixels) // SAMPLED_PIXELS, :3].max(axis=1)
    lit = brightness[brightness > 0]  # black is padding
    white = int(np.percentile(lit, BRIGHT_PERCENTILE)) if len(lit) else 0
    depth = next(bits for bits in (8, 10, 12, 14, 16) if white < 2**bits)
    return depth - 8


def to_image(samples: np.ndarray, spare: int, mode: str) -> Image.Image:
    """(height, width, 3 or more) samples as RGB, without their `spare` bits.

    `mode` is Pillow's: RGB ignores a fourth sample, RGBA takes it as alpha, and RGBa as alpha
    that the colours are already multiplied by.
    """
    samples = samples[..., : len(mode)]
    if samples.dtype != np.uint8:
        samples = np.minimum(samples >> spare, 255).astype(np.uint8)
    height, width, _ = samples.shape
    return on_white(Image.frombytes(mode, (width, height), np.ascontiguousarray(samples).data))


def on_white(image: Image.Image) -> Image.Image:
    """RGB, with what is transparent shown as empty glass."""
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    image = image if image.mode == "RGBA" else image.convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(image, mask=image)
    return white


def check_not_grey(pieces: Iterable[Image.Image]) -> None:
    """Refuse a grey picture that is stored as RGB, from pieces of it. A blank one is fine."""
    darkest, lightest = 255, 0
    for piece in pieces:
        rgb = np.asarray(piece, np.int16)
        if abs(np.diff(rgb, axis=2)).max() > GREY_TOLERANCE:
            return
        darkest = int(rgb.min(initial=darkest, where=rgb > 0))  # black is padding
        lightest = int(rgb.max(initial=lightest))
    if lightest - darkest > BLANK_CONTRAST:
        raise InputError(GREYSCALE)
