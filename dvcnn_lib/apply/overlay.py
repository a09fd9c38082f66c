"""A picture of an image with each nucleus outlined in its class's colour.

Where nuclei are too small to see, as on a whole slide, it is a map with a dot for each.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from PIL import Image, ImageDraw, PngImagePlugin

from dvcnn_lib.apply import legend
from dvcnn_lib.apply.formats.picture import Picture, Rectangle, decoding
from dvcnn_lib.apply.formats.tables import GEOMETRY
from dvcnn_lib.apply.search import log
from dvcnn_lib.data.colours import colours
from dvcnn_lib.errors import InputError
from dvcnn_lib.files import atomic

ENDINGS = (".png", ".jpg", ".jpeg")
SIGNATURE = "An overlay by dvcnn"  # the file's comment
#: The defaults take the colour out of thin lines.
JPEG_OPTIONS: dict[str, Any] = {"quality": 90, "subsampling": 0}

LONGEST_PX = 2000  # of a whole image
FINEST_STEP = 0.5  # a small image is drawn at twice its size
MAX_REGION_PIXELS = 50_000_000  # drawn at full resolution. Viewers refuse much larger pictures
MAX_REGION_SIDE_PX = 30_000
MAX_PANELS = 20
MARGIN_PX = 16  # round a region
BLOCK_PX = 512  # read at a time

COARSEST_OUTLINE_MPP = 0.8  # µm per drawn pixel. A coarser picture is a map
LINE_UM = 0.5  # the width of an outline
RING_UM = 4.5  # the radius of the ring round a nucleus that has no outline
MAP_DOT_UM = 4  # on a map, dots stand for the tissue and may cover it
MAP_FADING = 0.3  # of the tissue towards white
MIN_LINE_PX = 2  # the colour of a thinner line cannot be told
LABEL_OPACITY = 170  # of 255, so that nuclei show through a region's name


class Layout(NamedTuple):
    """What an overlay shows."""

    windows: list[Rectangle]  # at full resolution; each becomes a panel
    step: float  # full-resolution pixels per drawn pixel


def _magnified(windows: list[Rectangle]) -> float:
    """The step at which the longest side is `LONGEST_PX`, or else the finest."""
    return max(FINEST_STEP, max(max(window.size) for window in windows) / LONGEST_PX)


def _step_to_fit(windows: list[Rectangle]) -> float:
    """The finest step at which the windows, below one another, are within the limits."""
    width = max(window.size[0] for window in windows)
    height = sum(window.size[1] for window in windows)
    by_area = np.sqrt(width * height / MAX_REGION_PIXELS)
    return float(max(by_area, max(width, height) / MAX_REGION_SIDE_PX))


def _layout(picture: Picture, areas: list[Any]) -> Layout:
    """The whole picture, or the box round its region, or one round each part that lies apart."""
    whole = picture.bounds or Rectangle(0, 0, *picture.size)
    pieces = shapely.get_parts(shapely.intersection(areas, shapely.box(*whole)))
    pieces = pieces[shapely.area(pieces) > 0]
    if not len(pieces):
        return Layout([whole], _magnified([whole]))

    def window(bounds: np.ndarray) -> Rectangle:
        start = np.maximum(bounds[:2] - MARGIN_PX, whole.start)
        return Rectangle.between(start, np.minimum(bounds[2:] + MARGIN_PX, whole.stop))

    windows = [window(shapely.total_bounds(pieces))]
    groups = shapely.get_parts(shapely.union_all(shapely.envelope(pieces)))
    if _step_to_fit(windows) > 1 and len(groups) <= MAX_PANELS:
        apart = sorted(map(window, shapely.bounds(groups)), key=lambda box: (box.top, box.left))
        windows = min(windows, apart, key=_step_to_fit)
    finest = FINEST_STEP if _magnified(windows) == FINEST_STEP else 1.0
    return Layout(windows, max(finest, _step_to_fit(windows)))


class Panel:
    """One window of the picture, to draw on."""

    def __init__(self, picture: Picture, window: Rectangle, step: float, mpp: float) -> None:
        start = window.start // step
        self.area = Rectangle.between(start, np.maximum(window.stop // step, start + 1))
        self.step = step
        self.mpp = mpp * step  # of a drawn pixel
        self.is_map = self.mpp > COARSEST_OUTLINE_MPP and step > 1
        self.image = Image.new("RGB", self.area.size, "white")
        for block in self.area.pieces(BLOCK_PX):
            with suppress(InputError):  # an unreadable part stays white: `predict` reports it
                pixels = picture.read(block, np.full(2, step), rough=step > 1)
                corner = (block.left - self.area.left, block.top - self.area.top)
                self.image.paste(Image.fromarray(pixels), corner)
        if self.is_map:
            white = Image.new("RGB", self.area.size, "white")
            self.image = Image.blend(self.image, white, MAP_FADING)
        self.pen = ImageDraw.Draw(self.image)

    def _placed(self, xy: np.ndarray) -> np.ndarray:
        return np.asarray(xy / self.step - self.area.start)

    def trace(self, outline: Any, colour: str, width: int) -> None:
        """Draw the edges of a Shapely geometry."""
        for ring in shapely.get_rings(shapely.get_parts(outline)):
            corners = self._placed(shapely.get_coordinates(ring))
            self.pen.line(corners.ravel().tolist(), colour, width, "curve")

    def mark(self, table: pd.DataFrame, palette: dict[str, str]) -> None:
        """Draw the nuclei of a prediction table."""
        xy = self._placed(table[["x", "y"]].to_numpy(float))
        is_shown = ((xy >= -MARGIN_PX) & (xy <= np.add(self.area.size, MARGIN_PX))).all(axis=1)
        table, xy = table[is_shown], xy[is_shown]
        width = max(MIN_LINE_PX, round(LINE_UM / self.mpp))
        for centre, name, outline in zip(xy.tolist(), table["class"], table[GEOMETRY], strict=True):
            if self.is_map:
                self.pen.circle(centre, max(0.5, MAP_DOT_UM / self.mpp), palette[name])
            elif outline is None:
                self.pen.circle(centre, RING_UM / self.mpp, None, palette[name], width)
            else:
                self.trace(outline, palette[name], width)

    def name_region(self, name: str, area: Any, size: int) -> None:
        """Draw a region's border, and write its name at the top left of its largest piece."""
        self.trace(area, "black", MIN_LINE_PX)
        window = shapely.box(*np.multiply(self.area, self.step))
        pieces = shapely.get_parts(area.intersection(window))
        if shapely.area(pieces).sum() > 0:
            corners = self._placed(shapely.get_coordinates(pieces[shapely.area(pieces).argmax()]))
            label = legend.line(name, size)
            last_place = np.subtract(self.area.size, label.size)
            left, top = np.minimum(corners[corners.sum(axis=1).argmin()], last_place)
            opacity = Image.new("L", label.size, LABEL_OPACITY)
            self.image.paste(label, (max(0, int(left)), max(0, int(top))), opacity)


def draw(
    path: Path,
    picture: Picture,
    mpp: float,
    tables: Iterable[pd.DataFrame],
    classes: list[str],
    areas: Mapping[str, Any],
    model: str,
) -> None:
    """Save the picture with its nuclei, a scale bar and a legend.

    Args:
        path: A `.png` or `.jpg` file.
        picture: The image.
        mpp: Its µm per pixel, across.
        tables: Its nuclei, with their geometry.
        classes: The model's.
        areas: The parts of its region by name, if it has one. Then only they are shown.
        model: What to call the model.
    """
    windows, step = _layout(picture, list(areas.values()))
    if areas and step > 1:
        log.warning(
            "The region is too large for full resolution, so %s is %.1f times coarser.", path, step
        )
    panels = [Panel(picture, window, step, mpp) for window in windows]
    palette = colours(classes)
    for table in tables:
        for panel in panels:
            panel.mark(table, palette)

    width = max(panel.image.width for panel in panels)
    size = legend.text_size(width)
    parts = []
    for panel, window in zip(panels, windows, strict=True):
        for name, area in areas.items():
            panel.name_region(name, area, size)
        parts.append(panel.image)
        if areas:
            place = f"x {window.left} to {window.right}, y {window.top} to {window.bottom}"
            parts.append(legend.line(place, size))
    parts.append(legend.scale_bar(width, mpp * step))
    parts += [legend.key(name, colour, size) for name, colour in palette.items()]
    origin = f"Model {model}, image at {mpp:.4g} µm per pixel"
    parts.append(legend.line(origin, size))

    png_text = PngImagePlugin.PngInfo()
    png_text.add_text("comment", SIGNATURE)
    png_text.add_text("Description", origin)
    with atomic(path) as scratch:
        legend.stacked(parts).save(scratch, pnginfo=png_text, comment=SIGNATURE, **JPEG_OPTIONS)


def is_signed(path: Path) -> bool:
    """Whether the header of a file calls it an overlay. Quick enough to ask of every input."""
    if path.suffix.lower() in ENDINGS:
        with suppress(InputError), decoding(), Image.open(path) as image:
            return image.info.get("comment") in (SIGNATURE, SIGNATURE.encode())
    return False
