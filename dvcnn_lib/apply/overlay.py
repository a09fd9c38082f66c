"""A picture of an image with a coloured dot on each nucleus. For a slide, a map of the classes."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont, PngImagePlugin

from dvcnn_lib.apply.formats.picture import Picture, Rectangle, decoding
from dvcnn_lib.data.colours import colours
from dvcnn_lib.errors import InputError
from dvcnn_lib.files import atomic

ENDINGS = (".png", ".jpg", ".jpeg")
SIGNATURE = "An overlay by dvcnn"  # the file's comment

LONGEST_PX = 2000
MIN_WIDTH_PX = 240  # which leaves room for the legend
FINEST_STEP = 0.5  # a small image is drawn at twice its size
BLOCK_PX = 256  # read at a time
FADING = 0.3  # of the tissue towards white
DOT_UM = 2.2  # the radius of a dot on a nucleus
MAP_DOT_UM = 4  # on a map, dots stand for the tissue and may cover it

# The legend has a line for each class: a key, which is a large dot, and the name.
MARGIN_PX = 8
KEY_PX = 18
LINE_PX = KEY_PX + MARGIN_PX
KEY_TOLERANCE = 8  # the mean change in brightness, of 255, that JPEG may bring to a key


def _faded_tissue(picture: Picture, area: Rectangle, step: float) -> Image.Image:
    tissue = Image.new("RGB", area.size, "white")
    for block in area.pieces(BLOCK_PX):
        with suppress(InputError):  # an unreadable part stays white: `predict` reports it
            pixels = picture.read(block, np.full(2, step), rough=step > 1)
            tissue.paste(Image.fromarray(pixels), (block.left - area.left, block.top - area.top))
    return Image.blend(tissue, Image.new("RGB", area.size, "white"), FADING)


def _key(colour: str | tuple[int, ...]) -> Image.Image:
    """The start of a line of the legend."""
    key = Image.new("RGB", (KEY_PX + 2 * MARGIN_PX - 2, LINE_PX), "white")
    ImageDraw.Draw(key).ellipse((MARGIN_PX, 0, MARGIN_PX + KEY_PX, KEY_PX), colour, "black")
    return key


def _with_legend(tissue: Image.Image, palette: dict[str, str]) -> Image.Image:
    height = tissue.height + MARGIN_PX + LINE_PX * len(palette)
    canvas = Image.new("RGB", (max(tissue.width, MIN_WIDTH_PX), height), "white")
    canvas.paste(tissue)
    pen, font = ImageDraw.Draw(canvas), ImageFont.load_default(KEY_PX)
    for line, (name, colour) in enumerate(palette.items()):
        top = tissue.height + MARGIN_PX + LINE_PX * line
        canvas.paste(_key(colour), (0, top))
        pen.text((KEY_PX + 2 * MARGIN_PX, top - 2), name, "black", font)
    return canvas


def draw(
    path: Path, picture: Picture, mpp: float, tables: Iterable[pd.DataFrame], classes: list[str]
) -> None:
    """Save the picture, at most 2,000 px long, with the nuclei of `tables` and a legend."""
    bounds = picture.bounds or Rectangle(0, 0, *picture.size)
    step = max(FINEST_STEP, max(bounds.size) / LONGEST_PX)
    start = bounds.start // step
    area = Rectangle.between(start, np.maximum(bounds.stop // step, start + 1))
    tissue = _faded_tissue(picture, area, step)

    is_map = step > 1
    radius = max(0.5, (MAP_DOT_UM if is_map else DOT_UM) / mpp / step)
    edge = None if is_map else "black"
    pen, palette = ImageDraw.Draw(tissue), colours(classes)
    for table in tables:
        xy = table[["x", "y"]].to_numpy(float) / step - start
        for (x, y), name in zip(xy.tolist(), table["class"], strict=True):
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), palette[name], edge)

    png_text = PngImagePlugin.PngInfo()
    png_text.add_text("comment", SIGNATURE)
    with atomic(path) as scratch:
        _with_legend(tissue, palette).save(scratch, pnginfo=png_text, comment=SIGNATURE)


def is_signed(path: Path) -> bool:
    """Whether the header of a file calls it an overlay. Quick enough to ask of every input."""
    if path.suffix.lower() in ENDINGS:
        with suppress(InputError), decoding(), Image.open(path) as image:
            return image.info.get("comment") in (SIGNATURE, SIGNATURE.encode())
    return False


def has_legend(path: Path) -> bool:
    """Whether a file ends in our legend. Before replacing a picture, we look at it."""
    if path.suffix.lower() in ENDINGS:
        with suppress(InputError), decoding(), Image.open(path) as image:
            if image.width > LONGEST_PX + 1:
                return False
            width, height = _key("white").size
            corner = image.convert("RGB").crop((0, image.height - height, width, image.height))
            colour = np.asarray(corner)[KEY_PX // 2, MARGIN_PX + KEY_PX // 2]
            expected = _key(tuple(colour.tolist()))
            change = np.asarray(corner.convert("L"), float) - np.asarray(expected.convert("L"))
            return bool(abs(change).mean() < KEY_TOLERANCE)
    return False
