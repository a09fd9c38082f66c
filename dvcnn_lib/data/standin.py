"""A generated stand-in for the data set, so that the book runs without it. It is not tissue."""

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFilter

from dvcnn_lib.data.crc import CLASSES, Dataset, checksum, manifest

CELLS_PER_SIDE = 4  # an image is a grid of cells, with one nucleus in each
CELL_PX = 40
MARGIN_PX = 8  # between a centre and its cell's edge
BACKGROUND = (230, 185, 215)
BLUR_PX = 0.7
NOISE = 6  # the standard deviation, of 255
CORNERS = 24  # of the polygon that stands for an ellipse
LOOKS = {  # the two half-axes in pixels, and the colour
    "epithelial": (7, 5, (135, 95, 175)),
    "fibroblast": (8, 2, (120, 80, 160)),
    "inflammatory": (4, 4, (65, 40, 120)),
    "others": (3, 2, (95, 45, 105)),
}


def _draw_nucleus(canvas: Image.Image, label: str, x: float, y: float, angle: float) -> None:
    long_axis, short_axis, colour = LOOKS[label]
    around = np.linspace(0, 2 * np.pi, CORNERS)
    ellipse = long_axis * np.cos(around) + 1j * short_axis * np.sin(around)  # as x + iy
    turned = ellipse * np.exp(1j * angle)
    ImageDraw.Draw(canvas).polygon([(x + point.real, y + point.imag) for point in turned], colour)


def stand_in() -> Dataset:
    """100 small images of ellipses, with the real images' names and so with their splits."""
    rng = np.random.default_rng(0)
    side = CELLS_PER_SIDE * CELL_PX
    images = {}
    rows = []
    for number, name in enumerate(manifest().index):
        canvas = Image.new("RGB", (side, side), BACKGROUND)
        for cell in range(CELLS_PER_SIDE**2):
            label = CLASSES[(cell + number) % len(CLASSES)]
            corner = np.array(divmod(cell, CELLS_PER_SIDE)) * CELL_PX
            x, y = corner + rng.uniform(MARGIN_PX, CELL_PX - MARGIN_PX, 2)
            _draw_nucleus(canvas, label, x, y, angle=rng.uniform(0, np.pi))
            rows.append((name, x, y, label))
        blurred = np.asarray(canvas.filter(ImageFilter.GaussianBlur(BLUR_PX)))
        noisy = blurred + rng.normal(0, NOISE, blurred.shape)
        images[name] = noisy.clip(0, 255).astype(np.uint8)
    nuclei = pd.DataFrame(rows, columns=["image", "x", "y", "label"]).rename_axis("nucleus")
    centres = nuclei.drop(columns="label")
    return Dataset(images, nuclei, centres, checksum(*images.values()), synthetic=True)
