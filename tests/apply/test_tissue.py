"""Glass, padding, ink, blur and other stains."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFilter
from skimage.data import immunohistochemistry

from dvcnn_lib import IncompleteError, InputError, predict, train
from dvcnn_lib.apply import tiles

SIDE = 320
TISSUE_MM2 = (SIDE * 0.5e-3) ** 2
TEAL, BLUE, RED, BLACK = (60, 170, 150), (40, 80, 200), (230, 50, 60), (30, 30, 30)


@pytest.fixture(scope="module")
def tissue(synthetic):
    """With nuclei close enough together that most cells have one."""
    images = np.stack([synthetic.images[f"img{n + 1}"] for n in range(16)])
    quarters = images.reshape(4, 2, 2, 160, 160, 3).min(axis=0)
    return quarters.swapaxes(1, 2).reshape(SIDE, SIDE, 3)


def on_glass(pixels, glass=245):
    return np.pad(pixels, [(0, 0), (0, SIDE), (0, 0)], constant_values=glass)


def tinted(pixels, colour, columns=slice(None)):
    result = pixels.copy()
    result[:, columns] = pixels[:, columns] * np.divide(colour, 245)
    return result


def blurred(pixels, columns):
    blur = ImageFilter.GaussianBlur(3)
    result = pixels.copy()
    result[:, columns] = np.array(Image.fromarray(pixels).filter(blur))[:, columns]
    return result


@pytest.fixture
def measure(tmp_path):
    def run(pixels, points=None):
        nuclei = predict(pixels, points, mpp=0.5, summary=tmp_path / "s.csv")
        return nuclei, pd.read_csv(tmp_path / "s.csv").iloc[0]

    return run


def test_an_image_without_glass_is_all_tissue(tissue, measure):
    for pixels in tissue, (tissue // 4 + 184), (tissue // 2):  # as it is, faded, and dim
        _, summary = measure(pixels)
        assert (summary.tissue_mm2, summary.unusable_mm2) == (TISSUE_MM2, 0)


@pytest.mark.parametrize("glass", [(223, 215, 213), (215, 225, 235), (170, 170, 150)])
def test_tinted_glass_is_not_tissue(tissue, measure, glass):
    scanned = tinted(on_glass(tissue), glass)
    _, summary = measure(on_glass(scanned, 255))  # and beyond it, what the scanner left out
    assert (summary.tissue_mm2, summary.unusable_mm2) == (TISSUE_MM2, 0)


def test_black_padding_is_glass(tissue, measure):
    expected, _ = measure(on_glass(tissue))
    found, summary = measure(on_glass(tissue, 0))
    assert (summary.tissue_mm2, summary.unusable_mm2) == (TISSUE_MM2, 0)
    assert (expected.x > SIDE - 20).sum() > 5
    assert (found.x > SIDE - 20).sum() == pytest.approx((expected.x > SIDE - 20).sum(), abs=1)


@pytest.mark.parametrize("ink", [TEAL, BLUE, RED, BLACK])
def test_a_pen_stroke_on_glass_is_nothing(tissue, measure, ink):
    found, summary = measure(tinted(on_glass(tissue), ink, slice(416, 576)))
    assert (summary.tissue_mm2, summary.unusable_mm2) == (TISSUE_MM2, 0)
    assert found.x.max() < SIDE


@pytest.mark.parametrize("flaw", ["ink", "blur"])
def test_unusable_tissue_is_measured_and_left_out(tissue, measure, flaw, monkeypatch):
    half = slice(160, None)
    pixels = tinted(tissue, TEAL, half) if flaw == "ink" else blurred(tissue, half)
    found, summary = measure(pixels)
    assert summary.unusable_mm2 == pytest.approx(TISSUE_MM2 / 2, rel=0.15)
    assert summary.tissue_mm2 + summary.unusable_mm2 == pytest.approx(TISSUE_MM2, abs=1e-4)
    assert (found.x < 160).sum() > 30 and (found.x > 192).sum() <= 2

    given, counted = measure(pixels, pd.DataFrame({"x": [50, 250], "y": [160, 160]}))
    assert (len(given), counted.nuclei) == (2, 1)

    monkeypatch.setattr(tiles, "TILE_PX", 208)
    pd.testing.assert_series_equal(measure(pixels)[1], summary)


def test_other_stains_are_refused_with_the_cause(tissue):
    nuclear = 1 - tissue[..., :1] / tissue[..., 0].max()
    pictures = {
        "brown, like DAB": immunohistochemistry(),
        "fluorescence": (nuclear**2 * [10, 40, 255]).astype(np.uint8),
        "swapped": tissue[..., ::-1],
    }
    for cause, pixels in pictures.items():
        for points in None, pd.DataFrame({"x": [50], "y": [50]}):
            with pytest.raises(InputError, match=cause):
                predict(pixels, points, mpp=0.5)


def test_another_stain_fails_alone_and_is_not_trained_on(tissue, tmp_path):
    Image.fromarray(tissue).save(tmp_path / "a.png")
    Image.fromarray(immunohistochemistry()).save(tmp_path / "b.png")
    with pytest.raises(IncompleteError, match=r"b\.png: much of it is brown") as error:
        predict(tmp_path, mpp=0.5)
    assert set(error.value.result.image) == {"a"}

    xy = np.random.default_rng(0).uniform(0, SIDE, (2, 80))
    labels = pd.DataFrame({"image": [*"ab"] * 40, "x": xy[0], "y": xy[1], "class": [*"ppqq"] * 20})
    with pytest.raises(InputError, match="brown"):
        train(tmp_path, labels, mpp=0.5, out=tmp_path / "model")


def test_pale_collagen_is_not_taken_for_glass(measure):
    fibres = np.tile([-6] * 4 + [6] * 4, SIDE // 8)[:, None, None]  # alike in every cell
    pixels = np.broadcast_to(fibres + np.array([224, 210, 214]), (SIDE, SIDE, 3))
    assert measure(pixels.astype(np.uint8))[1].tissue_mm2 == TISSUE_MM2
