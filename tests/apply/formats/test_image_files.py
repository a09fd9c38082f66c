"""Every kind of image file gives the same pixels and the right scale."""

import imagecodecs
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dvcnn_lib import InputError
from dvcnn_lib.apply.formats import images, picture, plain
from dvcnn_lib.apply.formats.picture import Level, Rectangle

RGB = np.random.default_rng(0).integers(6, size=(40, 70, 3), dtype=np.uint8) * 51
DEEP = RGB.astype(np.uint16)
TURNED = Image.Exif()
TURNED[274] = 6
MIRRORED = [(274, "H", 1, 2, True)]


TILED = {"tile": (16, 16)}
PLANES = RGB.transpose(2, 0, 1)
OPAQUE = np.full(RGB.shape[:2], 255, np.uint8)
HOT = DEEP * 16
HOT[0, 0] = 65535


def opened(path):
    (scene,), _ = images.open_image(path)
    return scene


def whole(scene, step=1.0):
    steps = np.full(2, step)
    return scene.read(Rectangle(0, 0, *scene.scaled_size(steps).tolist()), steps)


def pixels(path):
    return whole(opened(path))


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
    "planar_tiles.ome.tif": lambda path: tifffile.imwrite(
        path, PLANES, photometric="rgb", planarconfig=2, **TILED
    ),
    "channels.ome.tif": lambda path: tifffile.imwrite(
        path, PLANES, photometric="minisblack", metadata={"axes": "CYX"}, **TILED
    ),
    "jpeg2000.tif": lambda path: tifffile.imwrite(
        path, RGB, compression="jpeg2000", compressionargs={"reversible": True}, **TILED
    ),
    "zstd.btf": lambda path: tifffile.imwrite(path, RGB, compression="zstd", bigtiff=True, **TILED),
    "strips.tif": lambda path: tifffile.imwrite(path, RGB, rowsperstrip=7, compression="zlib"),
    "big_endian.tif": lambda path: tifffile.imwrite(path, DEEP * 256, byteorder=">"),
    "fourth_sample.tif": lambda path: tifffile.imwrite(
        path, np.dstack([RGB, 0 * OPAQUE]), photometric="rgb", extrasamples=["unspecified"]
    ),
    "really_a_png.tif": lambda path: Image.fromarray(RGB).save(path, "PNG"),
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
    assert opened(tmp_path / name).mpp is None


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
    assert opened(tmp_path / "a.tif").mpp == (mpp and pytest.approx(mpp))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp"])
def test_the_scale_of_other_files(tmp_path, name):
    Image.fromarray(RGB).save(tmp_path / name, dpi=(50800, 50800))
    assert opened(tmp_path / name).mpp == pytest.approx((0.5, 0.5), rel=1e-4)


def test_the_size_limit(files, monkeypatch):
    monkeypatch.setattr(picture, "MAX_PIXELS", 1000)
    with pytest.raises(InputError, match="320 x 160 pixels, over the limit"):
        images.open_image(files[0])


@pytest.mark.parametrize("options", [{}, TILED])
def test_one_hot_pixel_does_not_darken_a_deep_image(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", HOT, **options)
    assert (pixels(tmp_path / "a.tif")[1:] == RGB[1:]).all()
    assert (whole(plain.from_memory(HOT))[1:] == RGB[1:]).all()


def test_colours_that_are_multiplied_by_alpha(tmp_path):
    half = np.dstack([RGB // 2, OPAQUE // 2 + 1])
    tifffile.imwrite(tmp_path / "a.tif", half, photometric="rgb", extrasamples=["assocalpha"])
    assert abs(pixels(tmp_path / "a.tif") - (RGB / 2 + 127)).max() <= 2


@pytest.mark.parametrize("options", [{}, TILED])
@pytest.mark.parametrize(
    ("array", "layout", "message"),
    [
        (np.stack([RGB, RGB]), {"photometric": "rgb"}, "a stack"),
        (np.stack([RGB[..., 0]] * 4), {"photometric": "minisblack"}, "a stack"),
        (RGB[..., [0, 0, 0]], {}, "greyscale"),
        (RGB[..., 0], {}, "greyscale"),
        (RGB.astype(np.float32), {"photometric": "rgb"}, "float32"),
        (np.dstack([RGB, OPAQUE]), {"photometric": "separated"}, "SEPARATED"),
    ],
)
def test_tiles_and_strips_pass_the_same_checks(tmp_path, options, array, layout, message):
    tifffile.imwrite(tmp_path / "a.tif", array, **layout, **options)
    with pytest.raises(InputError, match=message):
        pixels(tmp_path / "a.tif")


def test_an_animation_is_a_stack(tmp_path):
    frames = [Image.fromarray(RGB), Image.fromarray(255 - RGB)]
    frames[0].save(tmp_path / "a.png", save_all=True, append_images=frames[1:])
    with pytest.raises(InputError, match="a stack"):
        opened(tmp_path / "a.png")


def test_jpeg_tiles_that_are_tagged_as_rgb(scene, tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, scene[0], tile=(64, 64), compression="jpeg")
    rightly_tagged = pixels(path)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        assert tiff.pages[0].photometric == tifffile.PHOTOMETRIC.YCBCR
        tiff.pages[0].tags["PhotometricInterpretation"].overwrite(2)
    assert (pixels(path) == rightly_tagged).all()
    assert abs(rightly_tagged - scene[0].astype(int)).mean() < 5


def test_missing_tiles_are_glass_and_give_no_bounds(tmp_path):
    tiles = [b"", b"", b"", imagecodecs.zlib_encode(RGB[:16, :16].tobytes())]
    tifffile.imwrite(
        tmp_path / "a.tif",
        iter(tiles),
        shape=(32, 32, 3),
        dtype="uint8",
        compression="zlib",
        **TILED,
    )
    assert opened(tmp_path / "a.tif").bounds is None
    assert (pixels(tmp_path / "a.tif")[:16] == 255).all()
    assert (pixels(tmp_path / "a.tif")[16:, 16:] == RGB[:16, :16]).all()


@pytest.mark.parametrize(
    ("name", "first", "factors"),
    [("a.ome.tif", {"subifds": 2}, [2, 4]), ("a.tif", {}, [2, 4]), ("uneven.tif", {}, [4, 8])],
)
def test_pyramids_have_whole_factors(tmp_path, name, first, factors):
    full = np.tile(RGB, (4, 2, 1))[:159, :139]
    with tifffile.TiffWriter(tmp_path / name) as tiff:
        tiff.write(full, **first, **TILED)
        for factor in factors:
            tiff.write(full[:-factor:factor, :-factor:factor], subfiletype=1, **TILED)
    scene = opened(tmp_path / name)
    assert [level.factor for level in scene.levels] == [1, *factors]
    assert (whole(scene, 4.0) == full[:-4:4, :-4:4]).all()


def test_a_level_that_is_no_whole_fraction():
    assert Level.of((1110, 1483), (2220, 2967)).factor == 2
    assert Level.of((400, 400), (1000, 1000)).factor == 2.5


@pytest.mark.parametrize("half_mpp", [1.0, 0.5])
def test_scenes_labels_and_overviews(scene, tmp_path, half_mpp):
    tissue = scene[0]
    series = [
        ("coarse", tissue[::4, ::4], 2.0),
        ("left", tissue, 0.5),
        ("a.vsi - label", tissue[:, :30], 0.5),
        ("half", tissue[::2, ::2], half_mpp),  # some programs give each level the same scale
        ("mask", tissue[..., 0], 0.5),
        ("right", tissue[:80, :160], 0.5),
    ]
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        for name, array, mpp in series:
            tiff.write(array, metadata={"Name": name, "PhysicalSizeX": mpp, "PhysicalSizeY": mpp})
    (left, right), others = images.open_image(tmp_path / "a.ome.tif")
    assert others == ["coarse", "a.vsi - label", "half", "mask"]
    assert (left.scene, left.title, right.scene) == ("Scene 1", "left", "Scene 2")
    assert (whole(right) == tissue[:80, :160]).all()


def test_aperio_states_its_scale_in_words(tmp_path):
    description = "Aperio Image Library\n70x40|AppMag = 40|MPP = 0.2525"
    tifffile.imwrite(tmp_path / "a.svs", RGB, description=description, metadata=None, **TILED)
    scene = opened(tmp_path / "a.svs")
    assert (scene.mpp, scene.magnification) == ((0.2525, 0.2525), 40)


def test_a_mirax_file_without_its_folder(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.mrxs", "JPEG")
    with pytest.raises(InputError, match="its folder a is missing"):
        opened(tmp_path / "a.mrxs")


@given(st.integers(100, 700), st.integers(0, 12), st.integers(0, 8), st.integers(8, 40))
def test_a_scaled_pixel_does_not_depend_on_how_it_is_read(steps, left, top, block):
    scene, step = plain.from_memory(RGB), np.full(2, steps / 256)
    expected = whole(scene, steps / 256)[top:, left:]
    area = Rectangle(left, top, *scene.scaled_size(step).tolist())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(picture, "BLOCK_PX", block)
        assert (scene.read(area, step) == expected).all()


@pytest.fixture(scope="module")
def tiled(tmp_path_factory):
    path = tmp_path_factory.mktemp("tiled") / "a.tif"
    tifffile.imwrite(path, RGB, tile=(16, 32))
    return opened(path)


@given(st.integers(0, 69), st.integers(0, 39), st.integers(1, 70), st.integers(1, 40))
def test_any_area_of_a_tiled_file(tiled, left, top, width, height):
    area = Rectangle(left, top, min(left + width, 70), min(top + height, 40))
    assert (tiled.read(area, np.ones(2)) == RGB[top : area.bottom, left : area.right]).all()
