"""A picture of an image with a coloured dot on each nucleus. For a slide, a map of the classes."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from dvcnn_lib.apply.inputs import Subject
from dvcnn_lib.data.colours import colours
from dvcnn_lib.errors import InputError
from dvcnn_lib.files import atomic

_LONGEST, _BLOCK, _LINE = 2000, 256, 26


def draw(path: Path, subject: Subject, tables: Iterable[pd.DataFrame], classes: list[str]) -> None:
    """Save the picture, at most 2,000 px long, with a legend below it."""
    picture = subject.picture
    bounds = np.reshape(picture.bounds or (0, 0, *picture.size), (2, 2))
    step = max(0.5, float((bounds[1] - bounds[0]).max()) / _LONGEST)
    start = (bounds[0] // step).astype(int)
    stop = np.maximum(bounds[1] // step, start + 1).astype(int)
    width, height = (stop - start).tolist()
    canvas = Image.new("RGB", (max(width, 240), height + _LINE * len(classes) + 8), "white")
    for left, top in product(range(0, width, _BLOCK), range(0, height, _BLOCK)):
        corner = np.add(start, (left, top))
        with suppress(InputError):  # an unreadable part stays white: `predict` reports it
            tissue = picture.read((*corner, *np.minimum(corner + _BLOCK, stop)), np.full(2, step))
            canvas.paste(Image.fromarray((tissue * 0.7 + 76).astype(np.uint8)), (left, top))
    pen, palette = ImageDraw.Draw(canvas), colours(classes)
    microns = 2.2 if step <= 1 else 4  # on a map, dots stand for the tissue and may cover it
    radius = max(0.5, microns / subject.mpp.mean() / step)
    for table in tables:
        for x, y, name in zip(
            table.x / step - start[0], table.y / step - start[1], table["class"], strict=True
        ):
            pen.ellipse(
                (x - radius, y - radius, x + radius, y + radius),
                palette[name],
                "black" if step <= 1 else None,
            )
    pen.rectangle((0, height, *canvas.size), "white")
    for line, (name, colour) in enumerate(palette.items()):
        y = height + 8 + _LINE * line
        pen.ellipse((8, y, 26, y + 18), colour, "black")
        pen.text((34, y - 2), name, "black", ImageFont.load_default(18))
    with atomic(path) as scratch:
        canvas.save(scratch)
