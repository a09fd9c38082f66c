"""Anything with pixels, small or huge, read piece by piece at any scale."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

Box = tuple[int, int, int, int]  # left, top, right, bottom
MPP_RANGE = (0.05, 2.5)  # finer than light resolves, to coarser than nuclei show
_BLOCK = 2560  # the most stored pixels, per side, that are decoded at once


@dataclass(frozen=True, eq=False)
class Picture:
    """An image or a slide. Holds no pixels and no open file, so it can travel to a worker."""

    name: str
    size: tuple[int, int]  # width, height at full resolution
    mpp: tuple[float, float] | None = None  # µm per pixel across and down, if the file says
    levels: tuple[float, ...] = (1.0,)  # the shrinking factor of each stored resolution
    bounds: Box | None = None  # the scanned part of a slide
    magnification: float | None = None

    @property
    def origin(self) -> np.ndarray:
        """Where QuPath puts x, y = 0, 0."""
        return np.array(self.bounds[:2] if self.bounds else (0, 0))

    def stored(self, level: int, box: Box) -> Image.Image:
        """The RGB pixels of `box`, in that level's coordinates."""
        raise NotImplementedError

    def scaled_size(self, step: np.ndarray) -> np.ndarray:
        """Width and height when one pixel spans `step` (across, down) full-resolution ones."""
        return np.maximum(1, np.floor(self.size / step)).astype(int)

    def read(self, box: Box, step: np.ndarray, smooth: bool = True) -> np.ndarray:
        """(height, width, 3) uint8: the part `box` of the picture scaled by 1 / `step`.

        A pixel's value does not depend on the box it is read in, if `step` has few binary digits.
        """
        level = max(
            i for i, factor in enumerate(self.levels) if factor <= max(1, 1.03 * step.min())
        )
        limit, step = (
            np.floor(np.divide(self.size, self.levels[level]) + 0.01),
            step / self.levels[level],
        )
        method = Image.Resampling.BICUBIC if smooth else Image.Resampling.BOX
        margin = 2 * np.maximum(step, 1) if smooth else 0
        left, top, right, bottom = box
        result = np.empty((bottom - top, right - left, 3), np.uint8)
        side = max(1, int(_BLOCK / step.max()))
        for y in range(top, bottom, side):
            for x in range(left, right, side):
                end = np.minimum([x + side, y + side], [right, bottom])
                wanted = np.minimum([(x, y) * step, end * step], [limit - 1 / 256, limit])
                start = np.maximum(np.floor(wanted[0] - margin), 0).astype(int)
                stop = np.minimum(np.ceil(wanted[1] + margin), limit).astype(int)
                block = self.stored(level, (*start.tolist(), *stop.tolist()))
                x0, y0, x1, y1 = (wanted - start).ravel().tolist()
                width, height = (end - (x, y)).tolist()
                # Across, then down. Left to itself, Pillow picks the order by the block's shape.
                block = block.resize((width, block.height), method, (x0, 0, x1, block.height))
                block = block.resize((width, height), method, (0, y0, width, y1))
                result[y - top : end[1] - top, x - left : end[0] - left] = np.asarray(block)
        return result


def on_white(image: Image.Image) -> Image.Image:
    """RGB, with what is transparent shown as empty glass."""
    if not image.has_transparency_data:
        return image if image.mode == "RGB" else image.convert("RGB")
    image = image if image.mode == "RGBA" else image.convert("RGBA")
    white = Image.new("RGB", image.size, "white")
    white.paste(image, mask=image)
    return white


def microscope_scale(across: float, down: float) -> tuple[float, float] | None:
    """The scale in µm per pixel, unless it is a screen's or a printer's, like 72 dpi."""
    plausible = all(MPP_RANGE[0] <= value <= 5 for value in (across, down))
    return (float(across), float(down)) if plausible else None
