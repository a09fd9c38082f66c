"""A picture as another laboratory's stain, scanner and file format might give it."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageFilter
from skimage.color import hed_from_rgb, rgb_from_hed

DENSITY = -np.log((np.arange(256, dtype=np.float32) + 1) / 256)  # optical, of each 8-bit value

BLUR_CHANCE, BLUR_PX = 0.2, (0.3, 1.0)
SHARPEN_CHANCE, SHARPEN_PERCENT = 0.4, (40, 160)  # of the crops that are not blurred
JPEG_CHANCE, JPEG_QUALITY = 0.25, (55, 95)
STRENGTH = (0.2, 1)  # multiplies the stains' changes, so some crops stay near their own colours
EACH_STAIN_SIGMA = 0.25  # of the logarithm of a stain's amount
TINT_SIGMA = 0.07  # of a stain's density in each channel
LAMP = (0.93, 1.03)  # multiplies each channel


def restain(
    pixels: np.ndarray, amounts: Sequence[float] | np.ndarray, tint: np.ndarray | float = 0
) -> np.ndarray:
    """(H, W, 3) uint8 pixels with other stains.

    Args:
        pixels: (H, W, 3) uint8.
        amounts: Factors for haematoxylin, for eosin, and for what neither explains.
        tint: (3, 3), added to the three stains' optical densities in red, green and blue.
    """
    mix = hed_from_rgb @ np.diag(amounts) @ (rgb_from_hed + tint)
    density = DENSITY[pixels] @ mix.astype(np.float32)
    return np.clip(256 * np.exp(-density) - 0.5, 0, 255).astype(np.uint8)


def jpeg(pixels: np.ndarray, quality: int) -> np.ndarray:
    """(H, W, 3) uint8 pixels after saving them as a JPEG, of a quality from 1 to 95."""
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=quality)
    return np.asarray(Image.open(file))


def other_laboratory(crop: Image.Image, stain_sigma: float, rng: np.random.Generator) -> np.ndarray:
    """(H, W, 3) uint8 pixels of the crop, with a random focus, stain, lamp and compression.

    `stain_sigma` is the deviation of the logarithm of all the stains' amounts together.
    """
    if rng.random() < BLUR_CHANCE:
        crop = crop.filter(ImageFilter.GaussianBlur(rng.uniform(*BLUR_PX)))
    elif rng.random() < SHARPEN_CHANCE:
        percent = int(rng.integers(*SHARPEN_PERCENT))
        crop = crop.filter(ImageFilter.UnsharpMask(radius=1, percent=percent, threshold=0))

    strength = rng.uniform(*STRENGTH)
    log_amounts = rng.normal(0, EACH_STAIN_SIGMA, 3) + rng.normal(0, stain_sigma)
    tint = rng.normal(0, TINT_SIGMA, (3, 3))
    pixels = restain(np.asarray(crop), np.exp(strength * log_amounts), strength * tint)

    lamp = rng.uniform(*LAMP, 3).astype(np.float32)
    pixels = (pixels * lamp).clip(0, 255).astype(np.uint8)
    if rng.random() < JPEG_CHANCE:
        pixels = jpeg(pixels, int(rng.integers(*JPEG_QUALITY)))
    return pixels
