"""An overlay shows the nuclei, and says what is needed to judge them."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageColor
from shapely import box

from dvcnn_lib.apply import legend, overlay
from dvcnn_lib.apply.formats import plain
from dvcnn_lib.data.colours import CLASS_COLOURS

TISSUE = (200, 120, 180)
BLUE = ImageColor.getrgb(CLASS_COLOURS["inflammatory"])


def drawn(path, size, outlines, areas):
    picture = plain.from_memory(np.full((size[1], size[0], 3), TISSUE, np.uint8))
    table = pd.DataFrame({"x": [40, 100], "y": 40, "class": "inflammatory", "geometry": outlines})
    overlay.draw(path, picture, 0.5, [table], ["inflammatory"], areas, "m@1")
    return np.asarray(Image.open(path))


def test_outlines_and_rings_leave_the_nuclei_visible(tmp_path):
    pixels = drawn(tmp_path / "o.png", (300, 100), [box(34, 34, 46, 46), None], {})
    assert (pixels[72:89, 72:89] == TISSUE).all()
    assert (pixels[70:91, 190:211] == TISSUE).all()
    assert tuple(pixels[80, 68]) == tuple(pixels[80, 182]) == BLUE


def test_a_region_is_drawn_at_full_resolution(tmp_path):
    areas = {"Tumor": box(16, 0, 2484, 90)}
    pixels = drawn(tmp_path / "o.png", (3000, 120), [None, box(95, 60, 105, 70)], areas)
    assert pixels.shape[1] == 2500
    assert (pixels[40:90, 2484] == 0).all()  # the region's border


def test_parts_that_lie_far_apart_get_a_panel_each(tmp_path, monkeypatch):
    monkeypatch.setattr(overlay, "MAX_REGION_PIXELS", 300_000)
    picture = plain.from_memory(np.zeros((900, 900, 3), np.uint8))
    layout = overlay._layout(picture, [box(800, 800, 950, 850), box(20, 20, 80, 80)])
    assert layout == ([(4, 4, 96, 96), (784, 784, 900, 866)], 0.5)


@pytest.mark.parametrize(("width", "mpp", "length_px"), [(1000, 0.5, 200), (2000, 12.5, 400)])
def test_the_scale_bar_has_a_round_length(width, mpp, length_px):
    bar = np.asarray(legend.scale_bar(width, mpp).convert("L"))
    middle = bar[len(bar) // 2]
    start = middle.argmin()
    assert (middle[start:] > 0).argmax() == length_px


@pytest.mark.parametrize("names", [("опухоль", "стромаа"), ("ورم", "نسج"), ("肿瘤", "间质")])
def test_class_names_in_any_script_can_be_told_apart(names):
    first, second = (legend.line(name, 20) for name in names)
    assert first.tobytes() != second.tobytes()
