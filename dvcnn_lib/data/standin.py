"""A generated stand-in for the data set, so that the book runs without it. It is not tissue."""

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFilter

from dvcnn_lib.data.crc import CLASSES, Dataset, checksum, manifest

_SIDE = 160
_LOOKS = {  # half-axes in pixels, colour
    "epithelial": ((7, 5), (135, 95, 175)),
    "fibroblast": ((8, 2), (120, 80, 160)),
    "inflammatory": ((4, 4), (65, 40, 120)),
    "others": ((3, 2), (95, 45, 105)),
}


def stand_in() -> Dataset:
    """100 small images of ellipses, with the real images' names and so with their splits."""
    rng, rows = np.random.default_rng(0), []
    images: dict[str, np.ndarray] = {}
    ring = np.exp(1j * np.linspace(0, 2 * np.pi, 24))
    for name in manifest().index:
        canvas = Image.new("RGB", (_SIDE, _SIDE), (230, 185, 215))
        for cell in range(16):
            label = CLASSES[(cell + len(images)) % 4]
            (long, short), colour = _LOOKS[label]
            x, y = np.array(divmod(cell, 4)) * 40 + rng.uniform(8, 32, 2)
            outline = (long * ring.real + 1j * short * ring.imag) * np.exp(
                1j * rng.uniform(0, np.pi)
            )
            ImageDraw.Draw(canvas).polygon([(x + z.real, y + z.imag) for z in outline], colour)
            rows.append((name, x, y, label))
        noisy = np.asarray(canvas.filter(ImageFilter.GaussianBlur(0.7))) + rng.normal(
            0, 6, (_SIDE, _SIDE, 3)
        )
        images[name] = noisy.clip(0, 255).astype(np.uint8)
    nuclei = pd.DataFrame(rows, columns=["image", "x", "y", "label"]).rename_axis("nucleus")
    return Dataset(
        images, nuclei, nuclei.drop(columns="label"), checksum(*images.values()), synthetic=True
    )
