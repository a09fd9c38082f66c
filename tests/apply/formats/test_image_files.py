"""Every kind of image file gives the same pixels and the right scale."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dvcnn_lib import InputError
from dvcnn_lib.apply.formats import images, picture

RGB = np.random.default_rng(0).integers(6, size=(40, 70, 3), dtype=np.uint8) * 51
DEEP = RGB.astype(np.uint16)
TURNED = Image.Exif()
TURNED[274] = 6
MIRRORED = [(274, "H", 1, 2, True)]


def pixels(path):
    opened = images.open_image(path)
    return opened.read((0, 0, *opened.size), np.ones(2))


WRITERS = {
    "a.BMP": Image.fromarray(RGB).save,
    "a.webp": lambda path: Image.fromarray(RGB).save(path, lossless=True),
    "palette.png": Image.fromarray(RGB).quantize(256).save,
    "palette.tif": Image.fromarray(RGB).quantize(256).save,
    "alpha.png": Image.fromarray(RGB).convert("RGBA").save,
    "turned.png": lambda path: Image.fromarray(RGB).save(path, exif=TURNED),
    "16.png": lambda path: path.write_bytes(imagecodecs.png_encode(DEEP * 257)),
    "12.png": lambda path: path.write_bytes(imagecodecs.png_encode(DEEP * 16)),
    "16.tif": lambda path: tifffile.imwrite(path, DEEP * 257, compression="lzw"),
    "12.tif": lambda path: tifffile.imwrite(path, DEEP * 16, tile=(16, 16)),
    "planar.tif": lambda path: tifffile.imwrite(
        path, RGB.transpose(2, 0, 1), photometric="rgb", planarconfig=2
    ),
    "tiled.tif": lambda path: tifffile.imwrite(path, RGB, tile=(16, 16)),
    "mirrored.tif": lambda path: tifffile.imwrite(path, RGB, extratags=MIRRORED),
    "mirrored_tiles.tif": lambda path: tifffile.imwrite(
        path, RGB, tile=(16, 16), extratags=MIRRORED
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_the_same_pixels(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert (pixels(tmp_path / name) == RGB).all()
    assert images.open_image(tmp_path / name).mpp is None


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_transparency_is_glass(tmp_path, name):
    rgba = np.dstack([RGB, np.full(RGB.shape[:2], 255, np.uint8)])
    rgba[:10] = 0
    Image.fromarray(rgba).save(tmp_path / name)
    assert (pixels(tmp_path / name)[:10] == 255).all()


@pytest.mark.parametrize(
    ("mode", "name"), [("L", "a.jpg"), ("I;16", "a.png"), ("L", "a.tif"), ("RGB", "a.png")]
)
def test_greyscale_is_refused(tmp_path, mode, name):
    Image.fromarray(RGB[..., 0]).convert(mode).save(tmp_path / name)
    with pytest.raises(InputError, match="H&E colour"):
        pixels(tmp_path / name)


@pytest.mark.parametrize(
    ("options", "mpp"),
    [
        ({"resolution": (40000, 20000), "resolutionunit": "centimeter"}, (0.25, 0.5)),
        ({"resolution": ((101600, 2), (101600, 2)), "resolutionunit": "inch"}, (0.5, 0.5)),
        ({"resolution": (2, 2), "imagej": True, "metadata": {"unit": "\\u00B5m"}}, (0.5, 0.5)),
        ({"ome": True, "metadata": {"PhysicalSizeX": 0.3, "PhysicalSizeY": 0.3}}, (0.3, 0.3)),
        ({"resolution": (72, 72), "resolutionunit": "inch"}, None),
        ({"resolution": (96, 96), "resolutionunit": "inch", "tile": (16, 16)}, None),
    ],
)
def test_the_scale_of_a_tiff(tmp_path, options, mpp):
    tifffile.imwrite(tmp_path / "a.tif", RGB, **options)
    assert images.open_image(tmp_path / "a.tif").mpp == (mpp and pytest.approx(mpp))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp"])
def test_the_scale_of_other_files(tmp_path, name):
    Image.fromarray(RGB).save(tmp_path / name, dpi=(50800, 50800))
    assert images.open_image(tmp_path / name).mpp == pytest.approx((0.5, 0.5), rel=1e-4)


def test_the_size_limit(files, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="320 x 160 pixels, over the limit"):
        images.open_image(files[0])


@given(st.integers(100, 700), st.integers(0, 12), st.integers(0, 8), st.integers(8, 40))
def test_a_scaled_pixel_does_not_depend_on_how_it_is_read(steps, left, top, block):
    opened, step = images.from_array(RGB), np.full(2, steps / 256)
    size = opened.scaled_size(step)
    whole = opened.read((0, 0, *size), step)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(picture, "_BLOCK", block)
        assert (opened.read((left, top, *size), step) == whole[top:, left:]).all()
